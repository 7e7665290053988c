"""Picks by position: "the second Add to cart", "at the bottom", the item above "Tea"."""

import re
from collections.abc import Callable, Sequence

from planloop.toolsets.browser.elements import FIELDS, TOGGLES, Element, is_header
from planloop.toolsets.browser.grounding.phrase import Kind, Phrase, Term, position_of, read_phrase
from planloop.toolsets.browser.grounding.surroundings import Surroundings
from planloop.toolsets.browser.grounding.vocabulary import LOOSE, SERIES, VERBS

#: For each word, the coordinate that it goes by, and whether the least of it wins.
SIDES = {
    "top": (1, True),
    "upper": (1, True),
    "bottom": (1, False),
    "lower": (1, False),
    "left": (0, True),
    "right": (0, False),
}
CHROME = ("navigation", "banner", "contentinfo", "complementary")


def is_position(term: Term) -> bool:
    return term.kind is Kind.ORDINAL or term.text in SIDES


def by_position(phrase: Phrase, left: Sequence[Term], tied: list[Element]) -> list[Element]:
    """Narrow equally good elements by the terms that their names do not account for."""
    for term in reversed(left):
        if term.kind is Kind.ORDINAL:
            counts_rows = term.clause > 0 or any(t.text in SERIES for t in phrase.after(term))
            # In "the second post by Ann", only her posts are counted.
            among_tied = any(
                other.clause >= max(term.clause, 1) for other in phrase.terms if other.is_exact
            )
            tied = _in_nth_row(tied, position_of(term), counts_rows and not among_tied)
        elif term.text in SIDES and len(tied) > 1:
            axis, least = SIDES[term.text]
            edge = (min if least else max)(element.box[axis] for element in tied)
            tied = [element for element in tied if abs(element.box[axis] - edge) < 8]
    return tied


def _in_nth_row(tied: list[Element], position: int, counts_rows: bool) -> list[Element]:
    rows = [row for row in map(_row_of, tied) if row]
    if not (counts_rows and rows):
        return _nth(tied, position)
    # Rows are counted whether or not they have such a control.
    wanted = {
        row for one in {r.parent for r in rows} if one for row in _nth(_series(one), position)
    }
    return [element for element in tied if _row_of(element) in wanted]


def _nth(elements: list[Element], position: int) -> list[Element]:
    return [elements[position]] if -len(elements) <= position < len(elements) else []


def _row_of(element: Element) -> Element | None:
    rows = [one for one in (element, *element.ancestors()) if one.is_item and not is_header(one)]
    # A row's own parts may pass for a short series, and the columns of a page for another.
    return max(rows, key=lambda row: len(_series(row.parent)) if row.parent else 0, default=None)


def is_in_header(element: Element) -> bool:
    return any(map(is_header, element.ancestors()))


def _series(group: Element) -> list[Element]:
    return [child for child in group.children if child.is_item and not is_header(child)]


def nth_of_a_series(phrase: Phrase, action: str, elements: Sequence[Element]) -> list[Element]:
    """For "the first result": the main link of that item, if it is clear which list is meant."""
    ordinal = next((term for term in phrase.terms if term.kind is Kind.ORDINAL), None)
    words = [term for term in phrase.terms if term.kind in (Kind.WORD, Kind.LOOSE)]
    if not ordinal or not words or phrase.quotes or not elements:
        return []
    roles_said = {term.text for term in phrase.terms if term.kind is Kind.ROLE}
    if roles_said and (roles_said != {"link"} or SERIES.isdisjoint(phrase.stems)):
        return []
    if any(term.text in VERBS - {"search", "order"} for term in words):
        return []
    roles = {"link", "clickable", "option", "menuitem"} | ({"text"} if action == "point" else set())
    lists: dict[Element, dict[Element, list[Element]]] = {}
    for element in elements:
        row = _row_of(element) if element.role in roles else None
        if (
            row
            and row.parent
            and not is_in_header(element)
            and not any(a.role in CHROME for a in row.ancestors())
        ):
            lists.setdefault(row.parent, {}).setdefault(row, []).append(element)

    around = Surroundings(phrase, elements[0].root)
    sizes = {group: sum(len(row.content) for row in rows) for group, rows in lists.items()}

    def is_meant(group: Element) -> bool:
        link = next(iter(lists[group].values()))[0]
        places = {term: around.place(link, term) for term in words}
        found = [term for term, place in places.items() if place.is_around]
        strange = (term for term in words if not (term in found or around.is_topic(term)))
        if any(term.kind is Kind.WORD and term.text != "search" for term in strange):
            return False
        # Bare links are as likely a menu, unless the list itself says what they are.
        near = any(p.scope and p.scope.controls < 2 * group.controls + 3 for p in places.values())
        return near or "item" in phrase.stems or all(row.leaves > 1 for row in lists[group])

    ranked = sorted(filter(is_meant, lists), key=sizes.__getitem__, reverse=True)
    if not ranked or (ranked[1:] and sizes[ranked[0]] < 2 * sizes[ranked[1]]):
        return []
    series = _series(ranked[0])
    others = (one for one in ranked[0].children if one.controls and not one.is_item)
    if any(one.box[2] == row.box[2] < ranked[0].box[2] / 2 for one in others for row in series[:1]):
        return []  # a card that was not taken for one would put the count out
    rows = _nth(series, position_of(ordinal))
    links = lists[ranked[0]].get(rows[0], []) if rows else []
    titled = [link for link in links if link.content and link.content == rows[0].title]
    return titled[:1] or links[:1]


_RELATION = re.compile(
    r"""(?P<head>(?:[^"⟦]|"[^"]*"|⟦(?:[^⟧]|⟧⟧)*+⟧)+?)\s(?:(?:just|directly|right|immediately)\s)?(?:(?:to|on)\sthe\s)?
    (?P<side>above|below|before|after|left\sof|right\sof|next\sto|beside)\s(?P<anchor>.+)""",
    re.IGNORECASE | re.VERBOSE,
)
#: For each side, the axis that it lies along, and its direction.
_DIRECTIONS = {"above": (1, -1), "below": (1, 1), "left of": (0, -1), "right of": (0, 1)}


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
    # "The field beside Town" is the one that Town labels.
    is_its_label = anchor.role in FIELDS and read_phrase(words).goes_by_role
    if len(plain) == 1 and (plain[0] is not anchor or is_its_label):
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
    axis, direction = _DIRECTIONS.get(side, (0, 1 if apart[0] > 0 else -1))
    in_line = gaps[1 - axis] < -2
    return gaps[axis] if in_line and apart[axis] * direction > 0 and gaps[axis] > -5 else None
