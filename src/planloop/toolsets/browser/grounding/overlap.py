"""The baseline: the element whose name shares the most words with the target."""

from collections.abc import Sequence

from planloop.toolsets.browser.elements import Element
from planloop.toolsets.browser.grounding.base import Grounder
from planloop.toolsets.browser.grounding.vocabulary import FILLER
from planloop.toolsets.browser.grounding.words import stems_of


class OverlapGrounder(Grounder):
    def choose(self, words: str, action: str, elements: Sequence[Element]) -> Sequence[Element]:
        said = set(stems_of(words)) - FILLER
        scores = [overlap(said, f"{one.role} {one.name or one.label}") for one in elements]
        best = max(scores, default=0)
        return [one for one, score in zip(elements, scores, strict=True) if score == best > 0]


def overlap(said: set[str], text: str) -> float:
    own = set(stems_of(text)) - FILLER
    return len(said & own) / len(said | own) if own else 0.0


def nearest(words: str, elements: Sequence[Element], count: int) -> list[Element]:
    """The near misses, to list when nothing fits."""
    said = set(stems_of(words)) - FILLER
    starts = {word[:4] for word in said}

    def nearness(element: Element) -> float:
        own = f"{' '.join(element.names[:2])[:200]} {element.label}"
        around = f"{own} {element.item.title if element.item else ''}"
        alike = len(starts & {word[:4] for word in stems_of(around)}) / 10
        return 2 * overlap(said, own) + overlap(said, f"{element.role} {around}") + alike

    scored = [(nearness(one), one) for one in elements]
    likely = [(score, one) for score, one in scored if one.is_control or score > 0.5]
    return [one for _, one in sorted(likely, key=lambda pair: -pair[0])[:count]]
