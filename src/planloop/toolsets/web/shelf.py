"""Finds passages in a few documents that are held in memory, ranked as a folder's are."""

import datetime
import sqlite3
import threading
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from typing_extensions import TypedDict

from planloop.core.results import ErrorKind, ToolResult, failure
from planloop.toolsets.documents import ranking
from planloop.toolsets.documents.document import split
from planloop.toolsets.web.pages import Page
from planloop.util.fulltext import words
from planloop.util.schemas import Prose


class Found(TypedDict):
    source: str
    title: str
    text: Prose
    date: str | None
    start: int


@dataclass(frozen=True)
class Hit:
    source: str
    title: str
    text: str
    date: datetime.date | None = None
    #: Where its passage begins in the page.
    start: int = 0

    @property
    def record(self) -> Found:
        day = self.date.isoformat() if self.date else None
        return Found(
            source=self.source, title=self.title, text=self.text, date=day, start=self.start
        )

    def __str__(self) -> str:
        notes = [str(self.date or ""), f"start={self.start}" if self.start else ""]
        after = ", ".join(filter(None, notes))
        return f"[{self.source}] {self.text}" + (f" ({after})" if after else "")


class Shelf:
    """Its methods block, and any thread may call them."""

    def __init__(self, pages: Iterable[Page]) -> None:
        self._pages = {page.source: page for page in pages}
        self._lock = threading.Lock()
        self._connection = sqlite3.connect(":memory:", check_same_thread=False)
        ranking.create_tables(self._connection)
        for page in self._pages.values():
            for passage in split(page.document):
                entry = ranking.Entry(passage, words(passage.title or page.source))
                entry.add_to(self._connection, page.source)

    def search(self, query: str) -> list[Hit]:
        with self._lock:
            found = ranking.search(self._connection, query)
        pages = self._pages
        return [
            Hit(h.source, h.passage.title, h.text, pages[h.source].date, h.passage.start)
            for h in found
        ]

    def close(self) -> None:
        with self._lock:
            self._connection.close()


def best_passages(pages: Iterable[Page], query: str) -> list[Hit]:
    shelf = Shelf(pages)
    try:
        return shelf.search(query)
    finally:
        shelf.close()


def search_result(
    hits: Sequence[Hit], *, failures: Sequence[str] = (), older: int = 0, note: str = ""
) -> ToolResult:
    """With no hits it is `empty` only if nothing failed: the answer may lie in what did."""
    if failures and not hits:
        return failure(
            f"The search failed: {'; '.join(failures)}.",
            ErrorKind.UNAVAILABLE,
            failures=list(failures),
        )
    parts = [note, *map(str, hits)] if hits else ["Nothing was found."]
    if older:
        parts.append(f"Sources left out as too old: {older}.")
    if failures:
        parts.append(f"Part of the search failed: {'; '.join(failures)}.")
    facts = {"failures": list(failures), "older": older}
    return ToolResult(
        [hit.record for hit in hits],
        text="\n\n".join(filter(None, parts)),
        facts={name: value for name, value in facts.items() if value},
    )


def read_result(page: Page, start: int, since: datetime.date | None) -> ToolResult:
    text = page.document.text
    if since and page.date and page.date < since:
        return ToolResult("", text=f"It is from {page.date}, before {since}.", outcome="empty")
    if not 0 <= start < max(len(text), 1):
        return failure(
            f"start must be from 0 to {max(len(text) - 1, 0)} for {page.source}.",
            ErrorKind.BAD_ARGUMENTS,
        )
    day = page.date and page.date.isoformat()
    facts = {"source": page.source, "title": page.document.title, "date": day}
    return ToolResult(text[start:], facts=facts)
