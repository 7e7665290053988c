"""What every format is read into, and its passages, which joined together give its text back."""

import bisect
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple


class UnreadableError(Exception):
    """A file has no text to give. The message completes "NAME was not read: ..."."""


class Heading(NamedTuple):
    start: int
    end: int
    level: int
    text: str


@dataclass(frozen=True)
class Document:
    text: str
    title: str = ""
    headings: list[Heading] = field(default_factory=list)
    #: Where the text of each link starts and ends.
    links: list[tuple[int, int]] = field(default_factory=list)
    #: Where each table starts and ends. It has a row a line, and the first names its columns.
    tables: list[tuple[int, int]] = field(default_factory=list)
    #: Why a part of the file is not in `text`, if one is not.
    missing: str = ""


SHORTEST, USUAL, LONGEST = 200, 520, 600
_LONGEST_HEADING = 70
_LONGEST_ROW = 3000

# Where to cut, best first: after a paragraph, a line that ends a sentence, a sentence, a line...
_BREAKS = [
    re.compile(rf".*{ending}", re.DOTALL)
    for ending in (
        r"\n\s*\n",
        r"[.!?。]\n",
        r"(?:[.!?][\"”)]? (?![a-z])|[。！？])",
        r"\n",
        r"[\s，、]",
    )
]
_SPACE = re.compile(r"\s*")


class Passage(NamedTuple):
    start: int
    text: str
    #: How much of `text` is the heading that opens it.
    lead: int
    title: str
    heading: str
    #: The share of it that is links. A table of contents is nearly all links.
    linked: float
    #: If it is in a table, or runs into one, that table's first row.
    columns: str = ""


def split(document: Document) -> Iterator[Passage]:
    title = _shorten(document.title)
    for start, body, end, heading in _sections(document):
        while start < end:
            stop = _cut(document.text, body, end)
            at = bisect.bisect(document.tables, (stop,))
            top, bottom = document.tables[at - 1] if at else (0, 0)
            columns = ""
            if bottom > start:
                columns = document.text[top : min(top + LONGEST, bottom)].partition("\n")[0]
                stop = _after_row(document.text, body, stop, min(bottom, end), end)
            linked = _linked(document.links, start, stop) / (stop - start)
            yield Passage(
                start, document.text[start:stop], body - start, title, heading, linked, columns
            )
            start = body = stop


def _sections(document: Document) -> Iterator[tuple[int, int, int, str]]:
    """For each section: where it starts, where its body starts, its end, and its heading."""
    text = document.text
    start = body = 0
    stack: list[Heading] = []
    names: list[str] = []
    for heading in document.headings:
        # A heading with nothing under it stays with the next one.
        if text[body : heading.start].strip() or len(names) > 2:
            cut = _skip_space(text, heading.start, heading.end)
            yield start, body, cut, _trail(stack, names, document.title)
            start, names = cut, []
        stack = [*(above for above in stack if above.level < heading.level), heading]
        names.append(heading.text)
        # An overlong one is in truth text, and must be cut and shown like text.
        body = heading.end if len(heading.text) <= SHORTEST else max(start, body)
    yield start, body, len(text), _trail(stack, names, document.title)


def _trail(stack: list[Heading], names: list[str], title: str) -> str:
    """The nearest headings, down to the section's own."""
    above = [heading.text for heading in stack[-2:] if heading.text not in names]
    return " > ".join(_shorten(name) for name in above + names if name != title)


def _shorten(heading: str) -> str:
    heading = " ".join(heading.split())
    if len(heading) <= _LONGEST_HEADING:
        return heading
    return heading[:_LONGEST_HEADING].rsplit(" ", 1)[0] + "…"


def _cut(text: str, start: int, end: int) -> int:
    start = _skip_space(text, start, end)
    if end - start <= LONGEST:
        return end
    for pattern in _BREAKS:
        if match := pattern.match(text, start + SHORTEST, start + USUAL):
            return _skip_space(text, match.end(), end)
    return start + USUAL


def _after_row(text: str, start: int, cut: int, bottom: int, end: int) -> int:
    """A cut inside a table, moved to the end of a row."""
    if cut >= bottom or text[cut - 1] == "\n":
        return cut
    if (before := text.rfind("\n", _skip_space(text, start, end), cut)) >= 0:
        return before + 1
    if (after := text.find("\n", cut, min(start + _LONGEST_ROW, end))) >= 0:
        return _skip_space(text, after, end)
    return end if end <= start + _LONGEST_ROW else cut


def _skip_space(text: str, start: int, end: int) -> int:
    space = _SPACE.match(text, start, end)
    return space.end() if space else start


def _linked(links: list[tuple[int, int]], start: int, end: int) -> int:
    within = links[bisect.bisect(links, (start,)) : bisect.bisect(links, (end,))]
    return sum(min(last, end) - first for first, last in within)
