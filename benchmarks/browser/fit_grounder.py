"""Fits the default grounder's weights, and sets its threshold on sites left out of the fit.

Usage: python benchmarks/browser/fit_grounder.py [--write]

Each site is scored by costs that were fitted on the others. The threshold is the lowest at which
the share of wrong elements is then under 1%, with 95% confidence. `--write` then fits on every
site, and writes weights.json.
"""

import argparse
import gc
import json
import random
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
from captured import Case, cases_of
from cases.check import HELD_OUT, SETS, site_of
from drills import drills, without
from scipy import sparse
from scipy.optimize import minimize
from scipy.stats import binomtest

from planloop.toolsets.browser.binding import ground, usable
from planloop.toolsets.browser.elements import Element
from planloop.toolsets.browser.grounding.context import ContextGrounder, described, distinct
from planloop.toolsets.browser.grounding.phrase import read_phrase
from planloop.toolsets.browser.grounding.positions import is_position
from planloop.toolsets.browser.grounding.scorer import WEIGHTS, Scorer
from planloop.toolsets.browser.grounding.surroundings import is_record

MOST_WRONG = 0.01
THRESHOLDS = (0.7, 0.8, 0.9, 0.93, 0.95)
DECAY, PRIOR, NOISE, LEAST_SEEN = 0.5, 0.2, 0.001, 3
#: The least that a doubt costs, where a mistake is worse than the cases can show.
FLOORS = {
    "its verb unsaid": 1.5,
    "one word for another": 1.5,
    "each has a word that the other lacks": 1,
    "half of its row's name": 2,
    "telling|only a piece": 2.5,
}
#: Beside a labelled case, which counts 1.
WEIGHT_OF = {"labelled": 1.0, "ranked": 0.3, "removed": 0.2, "drill": 0.3}
#: The share of cases that are also fitted with their right element taken away.
REMOVED = 0.5
#: In elements. A larger page gives no made-up examples, which would take most of the time.
LARGEST_PAGE = 1500


@dataclass
class Example:
    site: str
    kind: str
    features: list[tuple[str, ...]]
    #: None of them, if "none" is right.
    right: list[bool]


def example(
    site: str, kind: str, words: str, action: str, elements: list[Element], right: set[Element]
) -> Example | None:
    phrase = read_phrase(words)
    found = described(phrase, action, usable(words, action, elements), every=kind == "ranked")
    wanted = [one for one in found if one.element in right]
    if not found or (kind == "ranked" and not wanted):
        return None
    if any(map(is_position, phrase.terms)):
        # The scores find those that are alike, and the position then chooses among them.
        if not wanted:
            return None
        wanted = [one for one in found if any(map(one.is_twin_of, wanted))]
    if not wanted:
        # Twins are refused as a tie, however well they fit.
        alike = Counter(frozenset(one.features) for one in found if one.naming.says)
        kept = set(distinct([one.element for one in found]))
        apart = Counter(frozenset(one.features) for one in found if one.element in kept)
        found = [one for one in found if min(alike[k := frozenset(one.features)], apart[k]) < 2]
    return Example(site, kind, [one.features for one in found], [one in wanted for one in found])


def examples_of(
    case: Case, elements: list[Element], chance: random.Random
) -> Iterator[Example | None]:
    words, action = case.given["words"], case.given["action"]
    right = {one for one in elements if one.address in case.acceptable}
    yield example(case.site, "labelled", words, action, elements, right)
    if right and len(elements) < LARGEST_PAGE:
        yield example(case.site, "ranked", words, action, elements, right)
        row = chance.random() < 0.5 and any(is_record(one.item) for one in right)
        if chance.random() < REMOVED and (rest := without(case, row, chance.random() < 0.5)):
            yield example(case.site, "removed", words, action, rest, set())


def fit(examples: list[Example], threshold: float = 1) -> Scorer:
    """Maximises the chance of a right element, or of "none", under a softmax for each example."""
    seen = Counter(f for one in examples for f in {f for each in one.features for f in each})
    index = {f: n for n, f in enumerate(sorted(f for f in seen if seen[f] >= LEAST_SEEN))}
    distinct_rows: dict[tuple[str, ...] | None, int] = {}
    entries = []
    for number, one in enumerate(examples):
        alike = Counter(zip(one.features, one.right, strict=True))
        if one.kind != "ranked":
            alike[None, not any(one.right)] = 1
        for (features, is_right), count in alike.items():
            row = distinct_rows.setdefault(features, len(distinct_rows))
            entries.append((number, row, is_right, count))
    owner, row, right, counts = np.array(entries).T
    rows = [[index[f] for f in features or () if f in index] for features in distinct_rows]
    columns, ends = np.concatenate(rows).astype(int), np.cumsum([0, *map(len, rows)])
    ones = np.ones(len(columns))
    matrix = sparse.csr_matrix((ones, columns, ends), (len(rows), len(index)))
    worth = np.array([WEIGHT_OF[one.kind] for one in examples])
    is_element = np.array([features is not None for features in distinct_rows])

    def loss(given):
        certain, costs = given[0], given[1:]
        odds = counts * np.exp(np.clip((certain * is_element - matrix @ costs)[row], -200, 200))
        total, good = np.bincount(owner, odds), np.bincount(owner, odds * right)
        # A few labels are wrong, and must not weigh more the surer the scores are.
        chance = good / total
        trust = chance / (chance + NOISE)
        slopes = (worth * trust)[owner] * odds * (1 / total[owner] - right / good[owner])
        slopes = np.bincount(row, slopes, len(rows))
        value = -worth @ np.log(chance + NOISE) + DECAY * (costs - PRIOR) @ (costs - PRIOR)
        return value, np.r_[slopes @ is_element, 2 * DECAY * (costs - PRIOR) - matrix.T @ slopes]

    start, bounds = np.r_[3, np.full(len(index), 0.1)], [(0, None)] * (len(index) + 1)
    certain, *costs = minimize(loss, start, jac=True, bounds=bounds).x.round(2).tolist()
    # Raised afterwards, or the fit would make up for them by lowering others.
    raised = {f: max(cost, FLOORS.get(f, 0)) for f, cost in zip(index, costs, strict=True)}
    return Scorer({f: cost for f, cost in raised.items() if cost}, certain, threshold)


def outcome(case: Case, elements: list[Element], scorer: Scorer) -> str:
    chosen = ground(ContextGrounder(scorer), case.given["words"], case.given["action"], elements)
    return case.outcome(chosen)


def with_wordings(name: str) -> Iterator[Case]:
    """A set's cases, and each again in the other words that were written for it."""
    here = Path(__file__).parent
    files = [here / folder / f"{name}.jsonl" for folder in ("cases", "wordings")]
    given, more = (
        [json.loads(line) for line in file.read_text("utf-8").splitlines()] if file.exists() else []
        for file in files
    )
    by_number = {one["case"]: one for one in more}
    for case in cases_of(name):
        yield case
        other = by_number.get(given.index(case.given) + 1, {})
        for words in other.get("same", ()):
            yield replace(case, given=case.given | {"words": words})
        for words in other.get("none", ()):
            nothing = case.given | {"words": words, "element": None}
            yield replace(case, given=nothing, acceptable=set())


def gather() -> tuple[list[Case], list[Example]]:
    names = [name for name in SETS if site_of(name) not in HELD_OUT]
    cases = [case for name in names for case in with_wordings(name)]
    chance, pages = random.Random(0), {id(case.report): case for case in cases}
    elements = {key: case.snapshot().elements for key, case in pages.items()}
    made = [one for case in cases for one in examples_of(case, elements[id(case.report)], chance)]
    for key, case in pages.items():
        for drill in drills(elements[key], chance) if len(elements[key]) < LARGEST_PAGE else ():
            made.append(example(case.site, "drill", *drill))
    return cases, list(filter(None, made))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", action="store_true")
    options = parser.parse_args()
    sys.setrecursionlimit(10_000)
    gc.disable()  # the pages are kept to the end, and scanning them would double the time
    cases, examples = gather()
    counts = {threshold: Counter() for threshold in THRESHOLDS}
    for site in dict.fromkeys(case.site for case in cases):
        scorer, pages = fit([one for one in examples if one.site != site]), {}
        for case in (case for case in cases if case.site == site):
            page = pages.get(id(case.report)) or pages.setdefault(id(case.report), case.snapshot())
            for threshold, count in counts.items():
                count[outcome(case, page.elements, replace(scorer, threshold=threshold))] += 1
    print(f"{len(cases)} cases, each on a site left out\nthreshold   right   wrong refused")
    for threshold, count in counts.items():
        shares = (f"{count[name] / len(cases):7.1%}" for name in ("right", "wrong", "refused"))
        print(f"{threshold:9}", *shares)
    bounds = {t: binomtest(n["wrong"], len(cases)).proportion_ci().high for t, n in counts.items()}
    threshold = next((t for t, bound in bounds.items() if bound < MOST_WRONG), THRESHOLDS[-1])
    print(f"The threshold is {threshold}.")
    if options.write:
        write(fit(examples, threshold))


def write(scorer: Scorer) -> None:
    WEIGHTS.write_text(json.dumps(asdict(scorer), indent=1) + "\n", "utf-8")


if __name__ == "__main__":
    main()
