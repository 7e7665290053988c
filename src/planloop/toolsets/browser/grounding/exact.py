"""Exact quotations, written ⟦so⟧. A routine puts its inputs in them: they come from a spreadsheet,
may hold any character, and must never be taken for a part of a longer name.
"""

import re
import unicodedata
from collections.abc import Iterable

from planloop.toolsets.browser.elements import Element

#: A closing mark inside one is doubled.
EXACT_QUOTE = re.compile(r"⟦((?:[^⟧]|⟧⟧)+)⟧")


def exactly(text: str) -> str:
    return f"⟦{text.replace('⟧', '⟧⟧')}⟧"


def exact_quotes(words: str) -> list[str]:
    return [quote.replace("⟧⟧", "⟧") for quote in EXACT_QUOTE.findall(words)]


def as_compared(text: str) -> str:
    """Only case and spacing make no difference."""
    return unicodedata.normalize("NFC", " ".join(text.split()).casefold())


def texts_in(scope: Element) -> Iterable[str]:
    """What a field holds is left out: a search box shows any name, whether or not it exists."""
    for one in scope.walk():
        is_part = one.role == "text" and one.parent and _is_one_text(one.parent)
        if not is_part:
            yield from map(as_compared, (*one.names, one.label, one.text))
        if _is_one_text(one):
            yield as_compared(one.content)


def _is_one_text(group: Element) -> bool:
    """Whether it is one run of text in several pieces, as where a search's match is marked."""
    pieces = group.children
    return len(pieces) > 1 and all(p.role == "text" and not (p.block or p.apart) for p in pieces)
