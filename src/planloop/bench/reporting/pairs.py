"""Compares arms two at a time, on the tasks that both were graded on."""

import math
from collections.abc import Mapping, Sequence
from itertools import combinations

from planloop.bench.reporting import statistics
from planloop.bench.reporting.statistics import ALPHA, Difference
from planloop.bench.reporting.tallies import MEASURES, Tally, measure
from planloop.bench.results import Result
from planloop.util.values import JsonObject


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
