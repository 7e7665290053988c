"""Whether quoted text matches as a whole: "srv-104" is not srv-1040, nor "Lamp" a Lamp Shade."""

import re
from collections.abc import Collection, Sequence
from functools import lru_cache

from planloop.toolsets.browser.elements import TOGGLES, Element, is_header
from planloop.toolsets.browser.grounding.phrase import ANYTHING, read_phrase
from planloop.toolsets.browser.grounding.vocabulary import LINKING, PICTURES, VERBS
from planloop.toolsets.browser.grounding.words import fold, is_identifier, stems_of

EXACT, WITHIN = 2, 1

_TRIMMINGS = " :*.…!?›»→>‹«←<×•·|-\"'"
_COUNT = re.compile(r"\s*\(\d+\)$")
_ENDS_A_PART = re.compile(r"\s*$|\s*([,;:|·•()\[\]\"!?…]|[.'](\s|$)|[-/]\s|[$€£¥#]\d|\s[^\w\s&+])")
_STARTS_A_PART = re.compile(r"(^|[,;:|·•()\[\]\"!?#]|(^|\s)'|[.]\s|\s[-/]|^\W+)\s*$")


def _bare(text: str) -> str:
    folded = fold(text.replace(ANYTHING, ""))
    return folded.strip(_TRIMMINGS).lstrip("+ ") or folded


@lru_cache(maxsize=256)
def _pattern(quote: str) -> re.Pattern[str]:
    return re.compile(rf"(?<!\w)(?<!\w[-.@_]){re.escape(quote)}(?![\w+#]|[-.@_/]\w)")


def match_quote(quote: str, text: str, said: Collection[str] = ()) -> int:
    """EXACT if it is the whole text, WITHIN if it is a whole part of it, and else 0.

    Args:
        said: The target's other words. "Delete Buy milk" holds "Buy milk" if "delete" is one.
    """
    wanted, folded = _bare(quote), fold(text)
    if ANYTHING in quote:
        fits = folded.startswith if quote.endswith(ANYTHING) else folded.endswith
        return EXACT if fits(wanted) else 0
    if wanted not in folded:
        return 0
    if wanted in (_bare(text), _bare(_COUNT.sub("", text))):
        return EXACT
    for found in _pattern(wanted).finditer(folded):
        before, after = folded[: found.start()], folded[found.end() :]
        if " " not in wanted and is_identifier(wanted) and not wanted.isdigit():
            return WITHIN
        last, following = stems_of(before[-40:])[-1:], stems_of(after[:40])[:1]
        starts = _STARTS_A_PART.search(before) or any(
            word in said or word in LINKING or word in VERBS for word in last
        )
        ends = _ENDS_A_PART.match(after) or any(w in said and w not in LINKING for w in following)
        if starts and ends:
            return WITHIN
    return 0


def holding_quotes(words: str, elements: Sequence[Element]) -> list[Element]:
    """The elements that a target's quotations leave open. This binds every grounder.

    Each quotation must stand whole in the element, its row, or the page outside all other rows.
    """
    phrase = read_phrase(words)
    kept = list(elements)
    for quote in phrase.quotes if elements else ():
        root = elements[0].root
        wanted = _bare(quote.text)
        places = [
            element
            for element in root.walk()
            if any(
                wanted in fold(text) and match_quote(quote.text, text, phrase.stems)
                for text in (*element.names, element.text, element.value, _short(element))
            )
            and not any(wanted in fold(c.content) and c.children for c in element.children)
        ]
        rows = {one for place in places for one in (place, *place.ancestors()) if one.is_item}
        loose = any(not (one.item and one.item.controls) or _is_a_title(one) for one in places)
        kept = [
            one
            for one in kept
            if loose
            or one in places
            or any(around in rows for around in (one, *one.ancestors()))
            or _may_depict(one, quote.text)
        ]
    return kept


def _is_a_title(place: Element) -> bool:
    """Of a column or a group of fields, or a field's label. None of them names a record."""
    around = (place, *place.ancestors())
    row = (place.item or place).walk()
    is_label = place.labelling and not any(one.role in TOGGLES for one in row)
    return is_label or any(one.tag in ("legend", "caption") or is_header(one) for one in around)


def _may_depict(element: Element, quote: str) -> bool:
    """An icon has no text to quote, and a symbol may be drawn in many ways."""
    is_symbol = not any(map(str.isalnum, quote)) or quote in ("x", "X")
    is_meaning = all(stem in PICTURES or stem in VERBS for stem in stems_of(quote))
    return is_symbol or (is_meaning and element.is_icon)


def _short(group: Element) -> str:
    """The text of a group that is only a few pieces of text, as with a highlighted match."""
    is_text = len(group.children) > 1 and not any(child.children for child in group.children)
    return group.content if is_text else ""
