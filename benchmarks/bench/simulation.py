"""How often the report's intervals hold the truth, and how often it tells equal arms apart.

Usage: python benchmarks/bench/simulation.py [--trials N]

Each trial draws new tasks of unequal difficulty. The truth is the mean over all possible tasks.
"""

import argparse
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from planloop.bench.reports import statistics

#: In log-odds: how far tasks differ, and how far one task suits one arm better than another.
SPREAD, AFFINITY = 2.0, 0.5
POINTS, WEIGHTS = np.polynomial.hermite_e.hermegauss(80)


@dataclass(frozen=True)
class Design:
    clusters: int
    repeats: int
    #: Tasks in a cluster. With more than one, a cluster is a template.
    instances: int = 1
    #: In log-odds. None draws it anew for each trial.
    ease: float | None = 0.5


DESIGNS = [
    Design(20, 1),
    Design(20, 1, ease=None),
    Design(20, 3),
    Design(20, 10),
    Design(50, 1),
    Design(50, 4),
    Design(50, 4, ease=2.5),
    Design(200, 3),
    Design(30, 2, instances=4),
]


def rates(
    random: np.random.Generator, design: Design, ease: float, leads: list[float]
) -> np.ndarray:
    """For each arm, with its lead in log-odds, each task's share of runs passed."""
    shared = random.normal(ease, SPREAD, design.clusters).repeat(design.instances)
    own = random.normal(0, AFFINITY, (len(leads), design.clusters)).repeat(design.instances, axis=1)
    chance = expit(shared + own + np.array(leads)[:, None])
    return random.binomial(design.repeats, chance) / design.repeats


def true_success(ease: float) -> float:
    return float(np.average(expit(ease + POINTS * np.hypot(SPREAD, AFFINITY)), weights=WEIGHTS))


def measure(design: Design, trials: int, seed: int = 0) -> dict[str, float]:
    random, lead = np.random.default_rng(seed), 0.6
    clusters = [str(n) for n in range(design.clusters) for _ in range(design.instances)]
    hits = np.zeros(5)
    for _ in range(trials):
        ease = random.uniform(-2, 2) if design.ease is None else design.ease
        truth = true_success(ease)
        gap = true_success(ease + lead) - truth
        better, *equal = rates(random, design, ease, [lead, 0, 0, 0, 0])
        success = statistics.success(equal[0], clusters, len(clusters) * design.repeats)
        ahead = statistics.difference(better - equal[0], clusters)
        # One arm uses 70% of the other's tokens, and hard tasks take many more in both.
        size = random.lognormal(0, 0.6, design.clusters).repeat(design.instances)
        used = size * random.lognormal(0, 0.4, (2, design.repeats, len(size))).mean(axis=1)
        saved = statistics.saving(0.7 * used[0], used[1], clusters)
        pairs = [(a, b) for a in range(4) for b in range(a)]
        ps = [statistics.difference(equal[a] - equal[b], clusters).p for a, b in pairs]
        hits += [
            success.low <= truth <= success.high,
            ahead.low <= gap <= ahead.high,
            saved.low <= 0.3 <= saved.high,
            ps[0] < statistics.ALPHA,
            min(statistics.holm(ps)) < statistics.ALPHA,
        ]
    names = ("success", "difference", "saving", "two equal", "four equal")
    return dict(zip(names, hits / trials, strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=10_000)
    trials = parser.parse_args().trials
    print("Covered by the 95% interval; then equal arms that are called different")
    for design in DESIGNS:
        found = ", ".join(f"{name} {share:.1%}" for name, share in measure(design, trials).items())
        truth = "varied" if design.ease is None else f"{true_success(design.ease):.0%}"
        print(f"{design}, true success {truth}: {found}", flush=True)


if __name__ == "__main__":
    main()
