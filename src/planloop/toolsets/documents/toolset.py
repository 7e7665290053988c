"""The Documents toolset and its two tools."""

import difflib
import os
import sqlite3
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TypeVar

from typing_extensions import TypedDict

from planloop.core.results import MAX_RESULT_CHARACTERS, ErrorKind, ToolResult, failure
from planloop.core.tools import tool
from planloop.core.toolset import Toolset
from planloop.toolsets.documents import ranking
from planloop.toolsets.documents.index import Index, sources, text_of
from planloop.util.schemas import Prose
from planloop.util.text import clean
from planloop.util.threads import in_thread

T = TypeVar("T")


class Found(TypedDict):
    source: str
    text: Prose
    start: int


class Documents(Toolset):
    """Search and read the text, Markdown, HTML, PDF, CSV and Office files under a folder.

    Args:
        folder: It is only read. Its index is cached elsewhere, and follows its changes.
        prefix: Put before the name of each of its tools.
    """

    tool_names = ("search", "read")
    _reads_as_prose = True
    _keeps_index = True

    def __init__(self, folder: str | os.PathLike[str], *, prefix: str = "") -> None:
        super().__init__(prefix=prefix)
        root = Path(os.path.realpath(Path(folder).expanduser()))
        # An empty name, as from an unset variable, would otherwise mean the current folder.
        if folder == "" or not root.exists():
            raise FileNotFoundError(f"There is no folder of documents at {os.fspath(folder)!r}.")
        if not root.is_dir():
            raise NotADirectoryError(f"Documents needs a folder, and {folder} is a file.")
        self._index = Index(root, kept=self._keeps_index)

    @asynccontextmanager
    async def open(self, folder: Path) -> AsyncIterator["Reader"]:
        async with self:
            reader = Reader(self._index)
            try:
                await in_thread(reader.catch_up)
                yield reader
            finally:
                reader.close()

    async def stop(self) -> None:
        await in_thread(self._index.close)


class Reader:
    """One run's tools and warnings."""

    def __init__(self, index: Index) -> None:
        self.tools: list[Callable[..., ToolResult]] = [self.search, self.read]
        self.warnings: list[str] = []
        self._index = index
        self._closed = threading.Event()
        self._warning_lock = threading.Lock()

    @tool(read_only=True, returns=list[Found])
    def search(self, query: str) -> ToolResult:
        """Find passages in the documents."""
        hits = self._consult(lambda connection, _: ranking.search(connection, query))
        return ToolResult(
            [Found(source=hit.source, text=hit.text, start=hit.passage.start) for hit in hits],
            text="\n\n".join(map(_paragraph, hits)),
        )

    @tool(read_only=True, returns=Prose)
    def read(self, source: str, start: int = 0) -> ToolResult:
        """Read a document that search named."""
        return self._consult(
            lambda connection, problems: _read(connection, problems, source, start)
        )

    def catch_up(self) -> None:
        if not self._consult(lambda connection, problems: sources(connection) or problems):
            self.warnings.append("The folder of documents has no file of a kind that can be read.")

    def close(self) -> None:
        """Stop any indexing that is under way for this run, once its current file is done."""
        self._closed.set()

    def _consult(self, question: Callable[[sqlite3.Connection, dict[str, str]], T]) -> T:
        answer, warnings = self._index.consult(question, self._closed)
        with self._warning_lock:
            known = set(self.warnings)
            self.warnings += [warning for warning in warnings if warning not in known]
        return answer


def _paragraph(hit: ranking.Hit) -> str:
    place = f" (start={hit.passage.start})" if hit.passage.start else ""
    return f"[{hit.source}] {hit.text}{place}"


def _read(
    connection: sqlite3.Connection, problems: dict[str, str], source: str, start: int
) -> ToolResult:
    # A source is only ever looked up in the index, never opened, so no path can lead elsewhere.
    known = {*sources(connection), *problems}
    tidied = clean(source).strip().removeprefix("[").removesuffix("]").replace("\\", "/")
    spellings = (source, clean(source), tidied.removeprefix("./"))
    name = next((spelling for spelling in spellings if spelling in known), None)
    if name is None:
        close = ", ".join(_closest(tidied, known))
        advice = f"Close names: {close}" if close else "Use search to find its source."
        return failure(f"There is no document {source[:200]!r}. {advice}", ErrorKind.NOT_FOUND)
    if name in problems:
        return failure(f"{name} cannot be read: {problems[name]}.", ErrorKind.UNAVAILABLE)
    text = text_of(connection, name)
    if not 0 <= start < max(len(text), 1):
        return failure(
            f"start must be from 0 to {max(len(text) - 1, 0)} for {name}.", ErrorKind.BAD_ARGUMENTS
        )
    if len(text) - start > MAX_RESULT_CHARACTERS:
        end = start + MAX_RESULT_CHARACTERS - 100
        return ToolResult(text[start:end], text=f"{text[start:end]}\n[Read on with start={end}.]")
    return ToolResult(text[start:])


def _closest(wanted: str, known: set[str]) -> list[str]:
    """Models often drop a name's folder or extension, so names are compared without them too."""

    def stem(source: str) -> str:
        return source.rpartition("/")[2].rsplit(".", 1)[0].lower()

    wanted = wanted[-200:]
    stems = difflib.get_close_matches(stem(wanted), {stem(source) for source in known}, n=3)
    close = [source for source in sorted(known) if stem(source) in stems]
    return difflib.get_close_matches(wanted, close, n=3, cutoff=0)
