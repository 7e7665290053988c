"""Estimates in which a cluster of runs, not a run, is the independent observation.

Runs of one task tend to succeed or fail together. Counting each as independent would give
intervals that are too narrow. docs/bench-reports.md has the methods and their measured coverage.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri, stdtr, stdtrit

ALPHA, POWER = 0.05, 0.8
_Z = float(ndtri(1 - ALPHA / 2))

Numbers: TypeAlias = NDArray[np.float64]
#: For each value, the name of its cluster.
Clusters: TypeAlias = Sequence[str]


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float
    #: None with only one cluster, which shows nothing of the spread.
    stderr: float | None = None


@dataclass(frozen=True)
class Difference(Estimate):
    p: float = 1.0
    clusters: int = 1
    #: The clusters in which the two arms did not do alike.
    differing: int = 0


def _totals(values: Sequence[float] | Numbers, clusters: Clusters) -> Numbers:
    numbers: dict[str, int] = {}
    index = [numbers.setdefault(name, len(numbers)) for name in clusters]
    return np.bincount(index, weights=values).astype(np.float64)


def _stderr(deviations: Numbers) -> float:
    """Given each cluster's share of the estimate's error."""
    count = len(deviations)
    spread = math.sqrt(count / (count - 1) * float(deviations @ deviations))
    return spread if spread > 1e-12 else 0.0


def _quantile(clusters: int, level: float = 1 - ALPHA / 2) -> float:
    return float(stdtrit(clusters - 1, level))


def success(rates: Sequence[float], clusters: Clusters, runs: int) -> Estimate:
    """The mean of the tasks' rates, with Wilson's interval at the effective number of runs."""
    mean, count = float(np.mean(rates)), len(set(clusters))
    if count < 2:
        return Estimate(mean, 0, 1)
    stderr = _stderr(_totals(np.subtract(rates, mean), clusters) / len(rates))
    if stderr:
        effective = min(mean * (1 - mean) / stderr**2, runs)
        z = _Z * _quantile(count) / _quantile(runs)  # wider for having few clusters
    else:  # no spread was seen, which does not show that there is none
        effective, z = count, _Z
    centre = (mean + z**2 / (2 * effective)) / (1 + z**2 / effective)
    half = z * math.sqrt(effective * mean * (1 - mean) + z**2 / 4) / (effective + z**2)
    return Estimate(
        mean, max(min(centre - half, mean), 0), min(max(centre + half, mean), 1), stderr
    )


def difference(gaps: Sequence[float], clusters: Clusters) -> Difference:
    """A paired t test on the tasks' differences in success, held to what few tasks can show."""
    mean, totals = float(np.mean(gaps)), _totals(gaps, clusters)
    mean, count = mean if abs(mean) > 1e-12 else 0.0, len(totals)
    if count < 2:
        return Difference(mean, -1, 1)
    stderr = _stderr(_totals(np.subtract(gaps, mean), clusters) / len(gaps))
    # Even if every cluster that differs leans one way, that is no rarer than so many heads.
    differing = int(np.count_nonzero(np.abs(totals) > 1e-12))
    p = min(2.0 ** (1 - differing), 1)
    low, high = (mean + side * _quantile(count) * stderr for side in (-1, 1))
    if p >= ALPHA or not stderr:
        # Too little spread was seen to go by: this share of clusters could go another way, unseen.
        unseen = 1 - ALPHA ** (1 / count)
        low, high = min(low, mean - unseen * (1 + mean)), max(high, mean + unseen * (1 - mean))
    if stderr:
        p = max(p, float(2 * stdtr(count - 1, -abs(mean) / stderr)))
    if p >= ALPHA:
        low, high = min(low, 0), max(high, 0)
    return Difference(mean, max(low, -1), min(high, 1), stderr, p, count, differing)


def detectable(found: Difference, comparisons: int) -> float | None:
    """The true difference that a suite like this would show four times in five, if any."""
    alpha, count = ALPHA / comparisons, found.clusters
    fewest = math.floor(math.log2(2 / alpha)) + 1  # clusters that have to differ
    if count < fewest or found.stderr is None:
        return None
    size = (_quantile(count, 1 - alpha / 2) + _quantile(count, POWER)) * found.stderr
    if found.differing < fewest or not size:  # the spread that was seen is too little to go by
        size = max(size, (fewest + math.sqrt(fewest)) / count)
    return size if size <= 1 else None


def holm(ps: Sequence[float]) -> list[float]:
    """The p-values, corrected so that any false finding among them has a chance of ALPHA."""
    corrected, highest = [1.0] * len(ps), 0.0
    for rank, index in enumerate(sorted(range(len(ps)), key=ps.__getitem__)):
        highest = corrected[index] = min(max(highest, ps[index] * (len(ps) - rank)), 1)
    return corrected


def pass_k(counts: Sequence[tuple[int, int]]) -> list[float]:
    """For k from 1, the chance that k runs of a task all pass, given (passed, runs) by task."""
    passed, runs = np.array(counts, dtype=np.float64).T
    chance, found = np.ones(len(runs)), []
    for k in range(int(np.sort(runs)[len(runs) // 2])):
        chance *= np.maximum(passed - k, 0) / np.maximum(runs - k, 1)
        found.append(float(chance[runs > k].mean()))
    return found


def saving(ours: Sequence[float], theirs: Sequence[float], clusters: Clusters) -> Estimate | None:
    """One less the ratio of the totals, with the interval of that ratio's logarithm."""
    a, b = _totals(ours, clusters), _totals(theirs, clusters)
    if not b.sum():
        return None
    ratio = float(a.sum() / b.sum())
    if len(a) < 2:
        return Estimate(1 - ratio, math.nan, math.nan)
    if not ratio:
        return Estimate(1, 1, 1)
    # Costs are skewed, and a dear cluster pulls the ratio its way and so hides its own error.
    a, b = a / a.sum(), b / b.sum()
    stderr = _stderr((a - b) / np.maximum(1 - (a + b) / 2, 1e-9) * (1 - 1 / len(a)))
    factor = math.exp(min(_quantile(len(a)) * stderr, 50))
    return Estimate(1 - ratio, 1 - ratio * factor, 1 - ratio / factor)
