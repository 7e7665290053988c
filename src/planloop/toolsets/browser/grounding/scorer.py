"""Turns the doubts about a page's candidates into chances."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

WEIGHTS = Path(__file__).with_name("weights.json")


@dataclass(frozen=True)
class Scorer:
    """A softmax over a page's candidates and "none of them", whose score is 0."""

    #: What each doubt costs. None is negative.
    costs: Mapping[str, float]
    #: The score of an element with no doubt.
    certain: float
    #: The chance from which an element is bound. It is set on sites that took no part in fitting.
    threshold: float

    def scores(self, described: Sequence[tuple[str, ...]]) -> list[float]:
        cost = self.costs.get
        return [self.certain - sum(cost(doubt, 0) for doubt in doubts) for doubts in described]

    def chances(self, described: Sequence[tuple[str, ...]], *, or_none: bool = True) -> list[float]:
        scores = self.scores(described)
        top = max([0.0, *scores])
        odds = [math.exp(score - top) for score in scores]
        total = sum(odds) + math.exp(-top) * or_none
        return [odd / total for odd in odds]


@cache
def fitted() -> Scorer:
    return Scorer(**json.loads(WEIGHTS.read_text("utf-8")))
