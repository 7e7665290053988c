"""The report as data. It is what `--json` prints, and all that the other two forms show."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping

from planloop.bench.reports.figures import Tally, compare_pairs, grouped
from planloop.bench.reports.results import Result, Results, inequalities
from planloop.util.values import JsonObject, counted

MAX_ARMS = 50
#: The share of its runs in which an arm has to meet a cap for that to be worth a warning.
OFTEN = 0.1
_FEW_CLUSTERS = 10
_CAPS = {
    "llm_calls": "its limit of model calls",
    "tool_calls": "its limit of tool calls",
    "tokens": "its limit of tokens",
    "usd": "its limit of dollars",
    "seconds": "its time limit",
    "plan_tokens": "the limit on the length of a plan or program",
    "max_tokens": "the limit on a reply's length",
    "context_tokens": "the model's context window",
    "reading_window": "the end of its reading window",
}


def summarise(
    results: Results, manifest: JsonObject, baseline: str | None, cluster: str
) -> JsonObject:
    """Of the manifest it takes only what no line can say: order, baseline, what was left out."""
    runs = results.runs
    by_arm = grouped(runs, lambda run: run.arm)
    if len(by_arm) > MAX_ARMS:
        raise ValueError(f"The results have {len(by_arm):,} arms; a report takes {MAX_ARMS}.")
    if baseline is not None and baseline not in by_arm:
        raise ValueError(f"The baseline {baseline} is not among the arms: {', '.join(by_arm)}.")
    baseline = baseline or (manifest["baseline"] if manifest.get("baseline") in by_arm else None)
    order = [name for name in dict.fromkeys([*manifest.get("arms", ()), *by_arm]) if name in by_arm]
    cluster_of = _clusters(runs, cluster)
    # Sorted, so that no figure depends on the order in which runs happened to finish.
    tallies = {
        name: Tally(sorted(by_arm[name], key=lambda run: (run.task, run.repeat)), cluster_of)
        for name in order
    }
    retried = Counter(run.arm for run in results.retried)
    arms: JsonObject = {
        name: tally.record | {"retried": retried[name]} for name, tally in tallies.items()
    }
    summary = {
        "suite": ", ".join(sorted({run.suite for run in runs if run.suite}))
        or manifest.get("suite"),
        "tasks": len(cluster_of),
        "runs": len(runs),
        "cluster": cluster,
        "clusters": len(set(cluster_of.values())),
        "baseline": baseline,
        "unequal": inequalities(_terms(tallies)),
        "judged": dict(Counter(run.judge for run in runs if run.judge and run.graded)),
        "left_out": manifest.get("left_out", {}),
        "arms": arms,
        "pairs": compare_pairs(tallies, baseline),
        "sites": _by(tallies, lambda run: run.site),
        "templates": _by(tallies, lambda run: run.template),
    }
    warnings = [*_about_the_whole(summary, results, manifest), *_about_arms(summary, tallies)]
    return summary | {"warnings": warnings}


def _terms(tallies: Mapping[str, Tally]) -> dict[str, JsonObject]:
    """By arm; or, where joined files give one arm several, by where each is first seen."""
    terms = {}
    for arm, tally in tallies.items():
        firsts = {id(run.terms): run for run in reversed(tally.runs) if run.terms}.values()
        for run in firsts:
            terms[f"{arm} (line {run.line})" if len(firsts) > 1 else arm] = run.terms or {}
    return terms


def _clusters(runs: list[Result], cluster: str) -> dict[str, str]:
    if cluster not in ("task", "template"):
        raise ValueError(f"Runs are clustered by task or by template, not by {cluster!r}.")
    templates = {run.task: run.template for run in runs if run.template and cluster == "template"}
    if cluster == "template" and runs and not templates:
        raise ValueError("These results have no templates to cluster by.")
    return {
        run.task: f"template {templates[run.task]}" if run.task in templates else f"task {run.task}"
        for run in runs
    }


def _by(tallies: Mapping[str, Tally], key: Callable[[Result], str | None]) -> JsonObject:
    table: JsonObject = {}
    for arm, tally in tallies.items():
        for name, runs in grouped(tally.runs, key).items():
            passed, graded = sum(r.passed for r in runs), sum(r.graded for r in runs)
            table.setdefault(name, {})[arm] = {
                "passed": passed,
                "graded": graded,
                "errors": sum(run.verdict == "errored" for run in runs),
                "success": passed / graded if graded else None,
            }
    return {name: table[name] for name in sorted(table, key=natural)}


def natural(name: str) -> list[str]:
    """A sort key that puts task-9 before task-10."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"([0-9]+)", name)]


def _about_the_whole(summary: JsonObject, results: Results, manifest: JsonObject) -> Iterator[str]:
    if unequal := summary["unequal"]:
        yield (
            f"UNEQUAL ARMS: {'; '.join(unequal)}. A difference between them may come from that, "
            "and not from their strategy or model."
        )
    for judge, count in summary["judged"].items():
        yield f"A MODEL JUDGE ({judge}) graded {count:,} of the {summary['runs']:,} runs."
    if summary["runs"] < manifest.get("runs", 0):
        yield f"Unfinished: {summary['runs']:,} of {manifest['runs']:,} runs are done."
    if results.torn:
        yield f"Line {results.torn} was cut short, as by a crash, and is not counted."
    if left_out := summary["left_out"]:
        yield f"Tasks left out, as they cannot be graded: {len(left_out):,}. --list says why."
    if 0 < summary["clusters"] < _FEW_CLUSTERS:
        few = counted(summary["clusters"], summary["cluster"])
        yield f"With only {few}, the intervals are rough."


def _about_arms(summary: JsonObject, tallies: Mapping[str, Tally]) -> Iterator[str]:
    for name, arm in summary["arms"].items():
        graded = tallies[name].graded
        for cap, count in arm["caps"].items():
            if count >= OFTEN * len(graded):
                failed = sum(cap in run.caps and not run.passed for run in graded)
                limit = (arm["terms"] or {}).get(cap)
                setting = f" ({cap} {limit:,g})" if isinstance(limit, int | float) else ""
                yield (
                    f"{name} ran into {_CAPS.get(cap, cap)}{setting} in {count:,} of "
                    f"{len(graded):,} runs, and failed {failed:,} of those."
                )
        if arm["errors"]:
            yield (
                f"{name} had errors of the harness or provider in {arm['errors']:,} of "
                f"{arm['runs']:,} runs. They are not failures; if they were, its success would be "
                f"{arm['success_if_errors_fail']:.1%}."
            )
        if arm["retried"]:
            yield f"{name}: runs that were done again after an error: {arm['retried']:,}."
        if arm["unchecked"]:
            yield f"{name}: runs with no verdict, which count in no rate: {arm['unchecked']:,}."
    for pair in summary["pairs"]:
        both = f"{pair['a']} and {pair['b']}"
        if pair["hangs_on_errors"]:
            yield f"The finding for {both} would change if errors counted as failures."
        if 0 < pair["tasks"] < max(summary["arms"][pair[side]]["tasks"] for side in "ab"):
            yield f"{both} are compared only on the {pair['tasks']:,} tasks graded in both."
