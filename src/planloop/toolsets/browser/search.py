"""Finds the passages of a page that a query is about."""

import math
from collections import Counter

from planloop.toolsets.browser.grounding.vocabulary import FILLER
from planloop.toolsets.browser.grounding.words import stems_of
from planloop.toolsets.browser.observation import Line, View

_MOST_HITS = 40
_LONGEST_HIT = 1200


def passages(view: View, query: str, room: int) -> tuple[list[str], list[str], int]:
    """The lines that match, with their neighbours and in page order.

    Gives all of them, whole; the best, as far as they fit the room; and how many hits did not fit.
    """
    hits = _hits(view, query)
    every = sorted({n for index in hits for n in _around(view, index)})
    chosen: dict[int, str] = {}
    taken = 0
    for index in hits[:_MOST_HITS]:
        around = {n: _excerpt(view, n, query) for n in _around(view, index) if n not in chosen}
        size = sum(len(text) + 1 for text in around.values())
        if size > room and chosen:
            break
        chosen |= around
        room, taken = room - size, taken + 1
    whole = [_excerpt(view, n, query, math.inf) for n in every]
    return whole, [chosen[index] for index in sorted(chosen)], len(hits) - taken


def _hits(view: View, query: str) -> list[int]:
    every = set(stems_of(query))
    wanted = every - FILLER or every
    texts = [
        " ".join([text, *(line.element.options or ())])
        for line, text in zip(view.lines, view.texts, strict=True)
    ]
    found = [wanted.intersection(stems_of(text)) for text in texts]
    counts = Counter(stem for stems in found for stem in stems)
    # An identifier that is not on the page must not be answered with its neighbours.
    if any(not counts[stem] and any(map(str.isdigit, stem)) for stem in wanted):
        return []
    phrase = query.strip("\"' ").casefold()
    scores = [
        sum(math.log(1 + len(found) / counts[stem]) for stem in stems)
        * (1.5 if phrase in text.casefold() else 1)
        for stems, text in zip(found, texts, strict=True)
    ]
    if not counts:  # part of a word, a symbol, or a script that has no spaces
        return [n for n, text in enumerate(texts) if phrase and phrase in text.casefold()]
    least = max(scores) * 0.7
    return sorted((n for n, score in enumerate(scores) if score >= least), key=lambda n: -scores[n])


def _around(view: View, index: int) -> list[int]:
    """A row needs its table's header; a heading or a label, the lines after it."""
    line = view.lines[index]
    row = next((e for e in (line.element, *line.element.ancestors()) if e.role == "row"), None)
    if row:
        table = next((e for e in row.ancestors() if e.role == "table"), None)
        start = view.places.get(table, index - 1)
        has_header = any(e.role == "header" for e in view.lines[start + 1].element.walk())
        return [start + 1, index] if has_header else [index]
    after = 3 if line.element.role == "heading" else 1 if _is_label(line) else 0
    return list(range(index, min(index + after + 1, len(view.lines))))


def _is_label(line: Line) -> bool:
    if line.element.tag == "dt" or line.text.endswith(":"):
        return True
    return len(line.text) < 40 and not line.element.is_item and ":" not in line.text


def _excerpt(view: View, index: int, query: str, longest: float = _LONGEST_HIT) -> str:
    text = view.lines[index].text
    folded, wanted = text.casefold(), stems_of(query)
    options = view.lines[index].element.options or []
    if unseen := [o for o in options if o not in text and set(wanted) & set(stems_of(o))]:
        return f"{text} (also: {' | '.join(unseen[:20])})"
    if len(text) <= longest:
        return text
    places = [folded.find(part) for part in (query.casefold(), *sorted(wanted, key=len)[::-1])]
    start = max(next((place for place in places if place >= 0), 0) - _LONGEST_HIT // 3, 0)
    return f"…{text[start : start + _LONGEST_HIT]}…"
