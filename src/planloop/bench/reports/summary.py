"""The report as data: each arm's figures, the differences between arms, and the warnings.

It is what `--json` prints, and all that the terminal and the page show.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import combinations
from statistics import fmean, median

from planloop.bench.reports import statistics
from planloop.bench.reports.results import FIGURES, Result, Results, inequalities
from planloop.bench.reports.statistics import ALPHA, Difference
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
MEASURES = (*FIGURES, "tokens")
_REASONS_KEPT = 5


def measure(run: Result, name: str) -> float | None:
    if name in run.figures or name != "tokens":
        return run.figures.get(name)
    parts = [run.figures.get(part) for part in ("input_tokens", "output_tokens")]
    return None if None in parts else sum(filter(None, parts))


def grouped(runs: Iterable[Result], key: Callable[[Result], str | None]) -> dict[str, list[Result]]:
    groups = defaultdict[str, list[Result]](list)
    for run in runs:
        if (name := key(run)) is not None:
            groups[name].append(run)
    return dict(groups)


def rate(runs: Sequence[Result]) -> float:
    return sum(run.passed for run in runs) / len(runs)


class Tally:
    def __init__(self, runs: Sequence[Result], cluster_of: Mapping[str, str]) -> None:
        self.runs, self.cluster_of = runs, cluster_of
        self.graded = [run for run in runs if run.graded]
        self.by_task = grouped(self.graded, lambda run: run.task)
        self.rates = {task: rate(own) for task, own in self.by_task.items()}
        checked = (run for run in runs if run.verdict != "unchecked")
        #: What `rates` would be if each error were a failure.
        self.worst_rates = {t: rate(own) for t, own in grouped(checked, lambda r: r.task).items()}

    @property
    def record(self) -> JsonObject:
        verdicts, runs = Counter(run.verdict for run in self.runs), self.runs
        failures = Counter(r.failure or "unclassified" for r in self.graded if not r.passed)
        reasons = Counter(run.error for run in runs if run.verdict == "errored" and run.error)
        scores = [run.f1 for run in self.graded if run.f1 is not None]
        harm = [run.harmful for run in runs]
        known = {name: _known(self.graded, name) for name in MEASURES}
        return {
            "model": next((run.model for run in runs if run.model), None),
            "strategy": next((run.strategy for run in runs if run.strategy), None),
            "terms": next((run.terms for run in runs if run.terms), None),
            "tasks": len(self.rates),
            "runs": len(runs),
            "passed": verdicts["pass"],
            "failed": verdicts["fail"],
            "harmful": None if None in harm else harm.count(True),
            "errors": verdicts["errored"],
            "unchecked": verdicts["unchecked"],
            **self._success(),
            "success_if_errors_fail": fmean(self.worst_rates.values())
            if self.worst_rates
            else None,
            "f1": fmean(scores) if scores else None,
            "per_run": {n: sum(own) / len(own) if own else None for n, own in known.items()},
            "median": {name: median(own) if own else None for name, own in known.items()},
            "total": {name: sum(own) if own else None for name, own in known.items()},
            "caps": dict(Counter(cap for run in self.graded for cap in run.caps).most_common()),
            "failures": dict(failures.most_common()),
            "error_reasons": dict(reasons.most_common(_REASONS_KEPT)),
            "solved_templates": [
                name
                for name, own in sorted(grouped(runs, lambda run: run.template).items())
                if all(run.passed for run in own)
            ],
        }

    def _success(self) -> JsonObject:
        if not self.rates:
            return dict.fromkeys(("success", "stderr", "low", "high")) | {"pass_k": []}
        clusters = [self.cluster_of[task] for task in self.rates]
        found = statistics.success(list(self.rates.values()), clusters, len(self.graded))
        counts = [(sum(run.passed for run in own), len(own)) for own in self.by_task.values()]
        interval = {"stderr": found.stderr, "low": found.low, "high": found.high}
        return {"success": found.value, **interval, "pass_k": statistics.pass_k(counts)}


def _known(runs: Sequence[Result], name: str) -> list[float]:
    """Every run's figure, or none: the known ones alone may be the cheap ones."""
    values = [value for run in runs if (value := measure(run, name)) is not None]
    return values if len(values) == len(runs) else []


def compare_pairs(arms: Mapping[str, Tally], baseline: str | None) -> list[JsonObject]:
    names = [(a, baseline) for a in arms if a != baseline] if baseline else combinations(arms, 2)
    pairs = [(a, b, arms[a], arms[b]) for a, b in names]
    found = [_difference(a.rates, b.rates, a.cluster_of) for *_, a, b in pairs]
    worst = [_difference(a.worst_rates, b.worst_rates, a.cluster_of) for *_, a, b in pairs]
    comparisons = sum(one is not None for one in found)
    records = []
    for (name, other, a, b), gap, p, gap_if, p_if in zip(
        pairs, found, _corrected(found), worst, _corrected(worst), strict=True
    ):
        record: JsonObject = {"a": name, "b": other, "tasks": len(a.rates.keys() & b.rates.keys())}
        record |= dict.fromkeys(("difference", "low", "high", "p", "p_uncorrected", "detectable"))
        if gap:
            record |= {"difference": gap.value, "low": gap.low, "high": gap.high, "p": p}
            record |= {
                "p_uncorrected": gap.p,
                "detectable": statistics.detectable(gap, comparisons),
            }
        record |= {
            "different": p < ALPHA,
            "hangs_on_errors": _finding(gap, p) != _finding(gap_if, p_if),
        }
        records.append(
            record | {"words": _in_words(record, comparisons), "savings": _savings(a, b)}
        )
    return records


def _difference(
    ours: Mapping[str, float], theirs: Mapping[str, float], cluster_of: Mapping[str, str]
) -> Difference | None:
    tasks = [task for task in ours if task in theirs]
    gaps = [ours[task] - theirs[task] for task in tasks]
    return statistics.difference(gaps, [cluster_of[task] for task in tasks]) if tasks else None


def _corrected(found: Sequence[Difference | None]) -> list[float]:
    ps = iter(statistics.holm([one.p for one in found if one]))
    return [next(ps) if one else 1.0 for one in found]


def _finding(gap: Difference | None, p: float) -> float:
    return math.copysign(1, gap.value) if gap and p < ALPHA else 0


def _in_words(pair: JsonObject, comparisons: int) -> str:
    if pair["difference"] is None:
        return "no task was graded in both"
    if pair["different"]:
        better, worse = (pair[side] for side in ("ab" if pair["difference"] > 0 else "ba"))
        return f"{better} is ahead of {worse} by {_points(pair['difference'])}"
    words = "no difference shown"
    if pair["p_uncorrected"] < ALPHA:
        words += f" once {comparisons} comparisons are allowed for"
    if pair["detectable"] is None:
        return f"{words}; this suite is too small to detect one"
    return f"{words}; this suite could detect {_points(pair['detectable'])}"


def _points(fraction: float) -> str:
    size = abs(fraction) * 100
    text = f"{size:.0f}" if size >= 2 else f"{size:.2g}"
    return f"{text} point{'' if text == '1' else 's'}"


def _savings(a: Tally, b: Tally) -> JsonObject:
    """What `a` saves against `b`, over the runs of the same task and repeat."""
    twins = [
        pair for task, own in a.by_task.items() for pair in _twins(own, b.by_task.get(task, []))
    ]
    solved = [(run, twin) for run, twin in twins if run.passed and twin.passed]
    return {
        scope: {"pairs": len(own)} | {name: _saving(own, name, a.cluster_of) for name in MEASURES}
        for scope, own in (("all", twins), ("both_solved", solved))
    }


def _twins(ours: list[Result], theirs: list[Result]) -> list[tuple[Result, Result]]:
    """By repeat; or in order, where another harness gave the arms' repeats different names."""
    by_repeat = {run.repeat: run for run in theirs}
    same = [(run, by_repeat[run.repeat]) for run in ours if run.repeat in by_repeat]
    return same or list(zip(ours, theirs, strict=False))


def _saving(
    twins: Sequence[tuple[Result, Result]], name: str, cluster_of: Mapping[str, str]
) -> JsonObject | None:
    ours, theirs = ([measure(twin[side], name) for twin in twins] for side in (0, 1))
    if not twins or None in ours or None in theirs:
        return None
    a, b = [value or 0 for value in ours], [value or 0 for value in theirs]
    found = statistics.saving(a, b, [cluster_of[run.task] for run, _ in twins])
    if not found:
        return None
    low, high = (None if math.isnan(end) else end for end in (found.low, found.high))
    means = {"a": sum(a) / len(a), "b": sum(b) / len(b)}
    return {"saving": found.value, "low": low, "high": high} | means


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
