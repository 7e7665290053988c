"""The toolsets that a report draws on.

Recent documents are chosen before they are ranked: among the best few hits of a whole archive, this
week's file may not appear at all.
"""

import datetime
import os
import re
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, fields
from pathlib import Path

from planloop.agent.setup import SetupError, ToolLike, free_prefix, known_names
from planloop.core.results import ErrorKind, ToolResult, failure
from planloop.core.tools import tool
from planloop.core.toolset import Toolset
from planloop.toolsets.documents import Documents
from planloop.toolsets.documents.document import UnreadableError
from planloop.toolsets.documents.folder import File, cause, scan
from planloop.toolsets.documents.formats import extension, read_document
from planloop.toolsets.web import Web
from planloop.toolsets.web.dates import date_in, declared_date
from planloop.toolsets.web.pages import Page
from planloop.toolsets.web.shelf import Found, Shelf, read_result, search_result
from planloop.toolsets.wikipedia import Wikipedia
from planloop.util.threads import in_thread
from planloop.util.values import JsonObject

_DATE_LINE = re.compile(rb"^\W{0,4}(?:date|updated)\W{0,2}:.{0,80}", re.IGNORECASE | re.MULTILINE)
_HEAD_BYTES = 1000

#: How many of a web search's hits are fetched. A snippet alone is thin evidence.
FETCHED_HITS = 3


class RecentDocuments(Toolset):
    tool_names = Documents.tool_names

    def __init__(self, folder: str, since: datetime.date) -> None:
        super().__init__()
        Documents(folder)  # raises if there is no such folder
        self._root, self._since = Path(os.path.realpath(Path(folder).expanduser())), since

    @asynccontextmanager
    async def open(self, folder: Path) -> AsyncIterator["_Reader"]:
        reader = await in_thread(_Reader, self._root, self._since)
        try:
            yield reader
        finally:
            await in_thread(reader.shelf.close)


class _Reader:
    def __init__(self, root: Path, since: datetime.date) -> None:
        listing = scan(root)
        self._pages: dict[str, Page] = {}
        self._older = 0
        for source, file in listing.files.items():
            try:
                if page := _if_recent(source, file, since):
                    self._pages[source] = page
                else:
                    self._older += 1
            except (OSError, UnreadableError) as error:
                listing.problems[source] = cause(error)
        self.shelf = Shelf(self._pages.values())
        self.tools = [self.search, self.read]
        self.warnings = [f"{name} was not read: {why}." for name, why in listing.problems.items()]
        self.warnings += [
            f"{name} was read only in part: {page.document.missing}."
            for name, page in self._pages.items()
            if page.document.missing
        ]

    @tool(read_only=True, returns=list[Found])
    def search(self, query: str) -> ToolResult:
        """Find passages in the documents."""
        return search_result(self.shelf.search(query), older=self._older)

    @tool(read_only=True, returns=str)
    def read(self, source: str, start: int = 0) -> ToolResult:
        """Read a document that search named."""
        if source not in self._pages:
            return failure(f"There is no recent document {source[:200]!r}.", ErrorKind.NOT_FOUND)
        return read_result(self._pages[source], start, None)


def _if_recent(source: str, file: File, since: datetime.date) -> Page | None:
    """A file's own time comes last, since a checkout or a copy makes every file new."""
    named = next(filter(None, map(date_in, reversed(source.split("/")))), None)
    if named and named < since:
        return None
    data = file.read()
    lines = (date_in(line.decode("latin-1")) for line in _DATE_LINE.findall(data[:_HEAD_BYTES]))
    declared = declared_date(data) if "htm" in extension(source) else None
    day = named or declared or max(filter(None, lines), default=None)
    if (day or datetime.date.fromtimestamp(file.status.st_mtime)) < since:
        return None
    return Page(source, read_document(source, data), day)


@dataclass(frozen=True, kw_only=True)
class Sources:
    docs: Sequence[str] = ()
    urls: Sequence[str] = ()
    wikis: Sequence[str] = ()
    #: The search engine, if the open web was asked for.
    web: str | None = None
    allow_private: Sequence[str] = ()

    @classmethod
    def from_record(cls, record: JsonObject) -> "Sources":
        return cls(**{field.name: record[field.name] for field in fields(cls)})


def equip(
    sources: Sources, own: Sequence[ToolLike], since: datetime.date | None
) -> tuple[list[ToolLike], str | None]:
    """The user's own tools and a toolset for each source; and the search engine, if one is used."""
    named: list[tuple[str, Toolset]] = [
        ("docs", RecentDocuments(folder, since) if since else Documents(folder))
        for folder in sources.docs
    ]
    allowed, engine = sources.allow_private, None
    if sources.urls:
        named.append(("pages", Web(pages=sources.urls, since=since, allow_private=allowed)))
    named += [("wiki", Wikipedia(site, since=since)) for site in sources.wikis]
    if sources.web or not (named or own):
        web = Web(sources.web, since=since, fetch=FETCHED_HITS, allow_private=allowed)
        named.append(("web", web))
        engine = str(web)
    elif allowed and not sources.urls:
        raise SetupError("Allowing private hosts has no effect without the web or given pages.")
    tools = list(own)
    for word, toolset in named:
        names = toolset.tool_names  # counted as taken, so that each name says its source
        toolset.prefix = free_prefix(word, names, [*known_names(tools), *names])
        tools.append(toolset)
    return tools, engine
