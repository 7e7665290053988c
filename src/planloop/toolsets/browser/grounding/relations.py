"""Picks by where one element lies from another: the item above "Tea"."""

import re
from collections.abc import Callable, Sequence

from planloop.toolsets.browser.elements import FIELDS, TOGGLES, Element
from planloop.toolsets.browser.grounding.phrase import Kind, read_phrase
from planloop.toolsets.browser.grounding.vocabulary import LOOSE

_RELATION = re.compile(
    r"""(?P<head>(?:[^"⟦]|"[^"]*"|⟦(?:[^⟧]|⟧⟧)*+⟧)+?)\s(?:(?:just|directly|right|immediately)\s)?(?:(?:to|on)\sthe\s)?
    (?P<side>above|below|before|after|left\sof|right\sof|next\sto|beside)\s(?P<anchor>.+)""",
    re.IGNORECASE | re.VERBOSE,
)
#: For each side, the axis that it lies along, and its direction.
_SIDES = {"above": (1, -1), "below": (1, 1), "left of": (0, -1), "right of": (0, 1)}


def by_relation(
    words: str, elements: Sequence[Element], best: Callable[[str], list[Element]]
) -> list[Element] | None:
    """None if the words name no such relation, or if the anchor's row or section settles it."""
    found = _RELATION.fullmatch(words.strip())
    if not found:
        return None
    side, anchors = found["side"].lower(), best(found["anchor"])
    if len(anchors) != 1 or anchors[0].role in TOGGLES:
        return None
    anchor, plain = anchors[0], best(words)
    if len(plain) == 1 and (plain[0] is not anchor or anchor.role in FIELDS):
        return None
    if all(t.text in LOOSE or t.kind is Kind.FILLER for t in read_phrase(found["head"]).terms):
        rivals = [one for one in elements if (one.role, one.tag) == (anchor.role, anchor.tag)]
    else:
        rivals = [one for one in plain if one is not anchor]
        row = anchor.item
        rivals = rivals or [one for one in best(found["head"]) if not row or row in one.ancestors()]
    distances = {one: _distance(anchor, one, side) for one in rivals if one is not anchor}
    near = {one: distance for one, distance in distances.items() if distance is not None}
    return [one for one, distance in near.items() if distance < min(near.values()) + 3]


def _distance(anchor: Element, other: Element, side: str) -> float | None:
    """How far it lies in that direction; None if it lies elsewhere."""
    if side in ("before", "after"):
        ahead = (other.order - anchor.order) * (1 if side == "after" else -1)
        return ahead * 10 if ahead > 0 else None
    apart = [
        (other.box[n] + other.box[n + 2] / 2) - (anchor.box[n] + anchor.box[n + 2] / 2)
        for n in (0, 1)
    ]
    gaps = [abs(apart[n]) - (anchor.box[n + 2] + other.box[n + 2]) / 2 for n in (0, 1)]
    axis, direction = _SIDES.get(side, (0, 1 if apart[0] > 0 else -1))
    in_line = gaps[1 - axis] < -2
    return gaps[axis] if in_line and apart[axis] * direction > 0 and gaps[axis] > -5 else None
