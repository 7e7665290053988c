"""The report's sections as text and tables, for both the terminal and the page."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

from planloop.util.values import JsonObject, counted

FAILURES = {
    "loop": "loop",
    "cap": "cap",
    "bad_format": "bad format",
    "plan_cut_off": "plan or program cut off",
    "program_rejected": "program rejected before running",
    "program_raised": "program raised",
    "program_stopped": "program stopped at a limit",
    "bad_call": "wrong tool or arguments",
    "failed_call": "failed call",
    "empty_search": "empty search",
    "gave_up": "gave up",
    "unsupported": "answer found in no observation",
    "near_miss": "near miss of the label",
    "false_claim": "false claim of success",
    "wrong_answer": "other wrong answer",
}
COSTS = {"usd": "dollars", "tokens": "tokens", "llm_calls": "model calls", "seconds": "seconds"}
_SAVED = {"llm_calls": "calls", "tokens": "tokens", "usd": "cost", "seconds": "time"}
_USED = {
    "llm_calls": "Model calls",
    "tool_calls": "Tool calls",
    "input_tokens": "Tokens in",
    "output_tokens": "Tokens out",
    "usd": "Dollars",
    "seconds": "Seconds",
}
_NONE = "–"


@dataclass(frozen=True)
class Section:
    title: str
    head: list[str] = field(default_factory=list)
    rows: list[list[str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    #: How many columns at the left hold names rather than figures.
    names: int = 1
    #: The plot of cost against success belongs here.
    has_plot: bool = False


def title_of(summary: JsonObject) -> str:
    counts = {"task": summary["tasks"], "arm": len(summary["arms"]), "run": summary["runs"]}
    sizes = ", ".join(counted(count, noun) for noun, count in counts.items())
    return f"{summary['suite'] or 'Results'}: {sizes}"


def sections(summary: JsonObject) -> Iterator[Section]:
    if summary["arms"]:
        outcomes, costs = (_success, _differences, _reliability), (_usage, _totals, _savings)
        found = [part(summary) for part in (*outcomes, *costs, _failures, _errors)]
        found += [_breakdown(summary, kind) for kind in ("site", "template")]
        yield from (section for section in found if section.rows)


def cost_measure(summary: JsonObject) -> str | None:
    """The first kind of cost that is known for every graded arm, and is not nothing."""
    used = [arm["per_run"] for arm in summary["arms"].values() if arm["success"] is not None]
    known = (name for name in COSTS if all(own[name] is not None for own in used))
    return next((name for name in known if any(own[name] for own in used)), None)


def amount(value: float | None) -> str:
    if value is None:
        return _NONE
    if value >= 100 or not value:
        return f"{value:,.0f}"
    return f"{value:.1f}" if value >= 1 else f"{value:.{1 - math.floor(math.log10(value))}f}"


def _percent(fraction: float | None) -> str:
    return _NONE if fraction is None else f"{fraction:.1%}"


def _success(summary: JsonObject) -> Section:
    arms = summary["arms"]
    has_f1 = any(arm["f1"] is not None for arm in arms.values())
    rows = [
        [
            name,
            _percent(arm["success"]),
            _NONE if arm["low"] is None else f"{arm['low']:.1%} to {arm['high']:.1%}",
            *(
                "unknown" if arm[count] is None else f"{arm[count]:,}"
                for count in ("passed", "failed", "harmful", "errors")
            ),
            *[_NONE if arm["f1"] is None else f"{arm['f1']:.2f}"] * has_f1,
        ]
        for name, arm in arms.items()
    ]
    head = ["Arm", "Success", "95% interval", "Passed", "Failed", "Harmful", "Errors"]
    head += ["F1"] * has_f1
    notes = [
        "A harmful run is one that failed and changed something.",
        f"Intervals are clustered by {summary['cluster']}.",
    ]
    models: dict[str, list[str]] = {}
    for name, arm in arms.items():
        models.setdefault(arm["model"], []).append(name)
    for model, names in models.items():
        whose = "The model" if len(models) == 1 else f"The model of {', '.join(names)}"
        notes += [f"{whose} is {model}."] if model else []
    for name, arm in arms.items():
        notes += [f"{name} runs {arm['strategy']}."] if arm["strategy"] not in (None, name) else []
    return Section("Success", head, rows, [" ".join(notes)])


def _differences(summary: JsonObject) -> Section:
    rows, notes = [], []
    for pair in summary["pairs"]:
        figures = [_NONE] * 3
        if pair["difference"] is not None:
            gap, low, high = (f"{pair[n] * 100:+z.1f}" for n in ("difference", "low", "high"))
            figures = [
                gap,
                f"{low} to {high}",
                "<0.001" if pair["p"] < 0.001 else f"{pair['p']:.3f}",
            ]
        rows.append([f"{pair['a']} − {pair['b']}", *figures])
        named = "" if pair["different"] else f"{pair['a']} and {pair['b']}: "
        notes.append(f"{named}{pair['words']}.")
    head = ["Pair", "Points", "95% interval", "p (Holm)" if len(rows) > 1 else "p"]
    return Section("Paired differences", head, rows, notes)


def _reliability(summary: JsonObject) -> Section:
    most = max(len(arm["pass_k"]) for arm in summary["arms"].values())
    ks = sorted({k for k in (1, 2, 3, 4, 5, 8, 10, most) if 1 <= k <= most})
    rows = [
        [name, *(_percent(arm["pass_k"][k - 1] if k <= len(arm["pass_k"]) else None) for k in ks)]
        for name, arm in summary["arms"].items()
    ]
    title = "pass^k: all of k runs of a task pass"
    return Section(title, ["Arm", *(f"k={k}" for k in ks)], rows if most > 1 else [])


def _usage(summary: JsonObject) -> Section:
    used = {name: arm["per_run"] for name, arm in summary["arms"].items()}
    shown = [figure for figure in _USED if any(own[figure] for own in used.values())]
    rows = [[name, *(amount(own[figure]) for figure in shown)] for name, own in used.items()]
    head = ["Arm", *(_USED[figure] for figure in shown)]
    return Section("Cost of a run", head, rows if shown else [], has_plot=True)


def _totals(summary: JsonObject) -> Section:
    columns = {
        "Model calls, median": ("median", "llm_calls"),
        "Model calls, total": ("total", "llm_calls"),
        "Tokens in, total": ("total", "input_tokens"),
        "Tokens out, total": ("total", "output_tokens"),
        "Dollars, total": ("total", "usd"),
    }
    arms = summary["arms"]
    figures = {head: [arm[how][n] for arm in arms.values()] for head, (how, n) in columns.items()}
    shown = {head: list(map(_count, own)) for head, own in figures.items() if any(own)}
    rows = [list(row) for row in zip(arms, *shown.values(), strict=True)]
    return Section("Cost of all graded runs", ["Arm", *shown], rows if shown else [])


def _count(value: float | None) -> str:
    return f"{value:,.0f}" if value is not None and value % 1 == 0 else amount(value)


def _savings(summary: JsonObject) -> Section:
    rows = []
    for pair in summary["pairs"]:
        scopes = pair["savings"]["all"], pair["savings"]["both_solved"]
        figures = [figure for figure in _SAVED if scopes[0][figure]]
        if figures:
            counts = (counted(own["pairs"], "pair") for own in scopes)
            rows.append([f"{pair['a']} against {pair['b']}", *counts])
        rows += [[f"  {_SAVED[f]}", *(_saved(own[f]) for own in scopes)] for f in figures]
    note = "Each has its 95% interval. Under 0%, the first arm uses more. An arm that fails early "
    note += "looks cheap over all runs."
    return Section("Savings", ["", "All runs", "Both solved"], rows, [note])


def _saved(found: JsonObject | None) -> str:
    if found is None:
        return _NONE
    if (found["low"] or 0) < -10:  # as with two or three pairs
        return f"{found['saving']:z.0%} (very uncertain)"
    interval = "" if found["low"] is None else f" ({found['low']:z.0%} to {found['high']:z.0%})"
    return f"{found['saving']:z.0%}{interval}"


def _failures(summary: JsonObject) -> Section:
    counts = [arm["failures"] for arm in summary["arms"].values()]
    seen = dict.fromkeys(kind for own in counts for kind in own)
    kinds = [kind for kind in FAILURES | seen if kind in seen and list(seen) != ["unclassified"]]
    rows = [[FAILURES.get(k, k), *(f"{own.get(k, 0):,}" for own in counts)] for k in kinds]
    return Section("Failures by kind", ["Kind", *summary["arms"]], rows)


def _errors(summary: JsonObject) -> Section:
    rows = [
        [name, reason, f"{count:,}"]
        for name, arm in summary["arms"].items()
        for reason, count in arm["error_reasons"].items()
    ]
    return Section("Commonest errors", ["Arm", "Cause", "Runs"], rows, names=2)


def _breakdown(summary: JsonObject, kind: str) -> Section:
    arms, groups = summary["arms"], summary[f"{kind}s"]
    rows = [
        [name, *(f"{own[a]['passed']}/{own[a]['graded']}" if a in own else _NONE for a in arms)]
        for name, own in groups.items()
    ]
    notes = []
    for name, arm in arms.items() if kind == "template" else ():
        solved = arm["solved_templates"]
        listing = f": {'; '.join(solved[:12])}{'; …' * (len(solved) > 12)}" if solved else ""
        tally = f"{name} solved every instance of {len(solved)} of {len(groups)} templates"
        notes.append(f"{tally}{listing}".rstrip(".") + ".")
    return Section(f"Passed, by {kind}", [kind.title(), *arms], rows, notes)
