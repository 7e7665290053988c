"""The Web toolset and its two tools."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING

from planloop.core.results import ErrorKind, ToolResult, failure, refusal
from planloop.core.tools import DEFAULT_TIMEOUT, tool
from planloop.core.toolset import Toolset
from planloop.toolsets.browser.sites import Site
from planloop.toolsets.web.dates import is_older, read_since
from planloop.toolsets.web.engines import Engine, engine_named, fitted
from planloop.toolsets.web.guard import Guard, users_address, web_address
from planloop.toolsets.web.http import WebError
from planloop.toolsets.web.pages import Page, fetch
from planloop.toolsets.web.shelf import Found, Hit, Shelf, best_passages, read_result, search_result
from planloop.util.schemas import Prose
from planloop.util.threads import in_thread
from planloop.util.values import shorten

if TYPE_CHECKING:
    from yarl import URL

MAX_HITS = 5
MAX_PAGES = 50
MAX_PAGE_BYTES = 10_000_000
TIMEOUT = 30.0

_AT_ONCE = 8


@dataclass(frozen=True, kw_only=True)
class _Settings:
    engine: Engine | None
    pages: Sequence["URL"]
    since: date | None
    fetch: int
    guard: Guard
    max_bytes: int
    timeout: float


class Web(Toolset):
    """Search the web, or only some given pages, and read pages and PDFs.

    Args:
        engine: `searxng@URL`, `brave`, `tavily` or `ddgs`. By default, the first that
            SEARXNG_URL, BRAVE_API_KEY or TAVILY_API_KEY sets up, else `ddgs`.
        pages: Search and read only these addresses, with no engine.
        api_key: The key for Brave or Tavily, if it is not in the environment.
        since: Leave out what is known to be older than this: a date, `7d` or `2w`.
        fetch: For this many of each search's best hits, give passages in place of snippets.
        allow_private: Private or loopback hosts that may be read, such as `wiki.corp:8080`, or `*`.
        max_bytes: The largest page or PDF.
        timeout: Seconds for one page or one search.
        prefix: Put before the name of each of its tools.
    """

    tool_names = ("search", "read")
    _reads_as_prose = True

    def __init__(
        self,
        engine: str | None = None,
        *,
        pages: Iterable[str] | None = None,
        api_key: str | None = None,
        since: date | str | None = None,
        fetch: int = 0,
        allow_private: Iterable[str] = (),
        max_bytes: int = MAX_PAGE_BYTES,
        timeout: float = TIMEOUT,
        prefix: str = "",
    ) -> None:
        super().__init__(prefix=prefix)
        if not isinstance(engine, str | None):
            raise TypeError(f"An engine is a name such as brave or searxng@URL, not {engine!r}.")
        given = [users_address(page, "The page") for page in texts(pages or (), "pages")]
        if pages is not None and engine:
            raise ValueError("Web takes an engine or pages. For both, make two, one with a prefix.")
        if pages is not None and not 0 < len(given) <= MAX_PAGES:
            raise ValueError(f"Web takes 1 to {MAX_PAGES} pages, not {len(given)}.")
        if fetch not in range(MAX_HITS + 1):
            raise ValueError(f"fetch is from 0 to {MAX_HITS}, not {fetch!r}.")
        if not (max_bytes > 0 and timeout > 0):
            raise ValueError("max_bytes and timeout are more than 0.")
        self._settings = _Settings(
            pages=list(dict.fromkeys(given)),
            since=read_since(since),
            fetch=fetch,
            guard=Guard(map(Site.named, texts(allow_private, "allow_private"))),
            max_bytes=max_bytes,
            timeout=timeout,
            engine=None if given else engine_named(engine or "auto", api_key),
        )

    def __str__(self) -> str:
        return self._settings.engine.name if self._settings.engine else "pages"

    @asynccontextmanager
    async def open(self, folder: Path) -> AsyncIterator["Surfer"]:
        surfer = Surfer(self._settings)
        try:
            yield surfer
        finally:
            await surfer.close()


def texts(given: Iterable[str], name: str) -> list[str]:
    """A list of texts, for which one text may stand."""
    listed = [given] if isinstance(given, str) or not isinstance(given, Iterable) else list(given)
    if not all(isinstance(item, str) for item in listed):
        raise TypeError(f"{name} takes a list of texts, not {given!r}.")
    return listed


class Surfer:
    """One run's tools. It asks for each page once, so that a run sees one version of it."""

    def __init__(self, settings: _Settings) -> None:
        self._settings = settings
        self._pages: dict[URL, asyncio.Task[Page | WebError]] = {}
        self._shelf: asyncio.Task[Shelf] | None = None
        self._slots = asyncio.Semaphore(_AT_ONCE)
        self.warnings: list[str] = []
        # Each request has its own limit, but may first wait its turn.
        seconds = DEFAULT_TIMEOUT + settings.timeout * MAX_PAGES / _AT_ONCE
        where = "the web" if settings.engine else "the given pages"
        self.tools = [
            tool(
                self.search,
                read_only=True,
                timeout=seconds,
                description=f"Search {where}.",
                returns=list[Found],
            ),
            tool(self.read, read_only=True, timeout=seconds, returns=Prose),
        ]

    async def search(self, query: str) -> ToolResult:
        if not (query := fitted(query)):
            return refusal("The query is empty.", ErrorKind.BAD_ARGUMENTS)
        if engine := self._settings.engine:
            return await self._search_web(engine, query)
        return await self._search_pages(query)

    async def read(self, source: str, start: int = 0) -> ToolResult:
        """Read the page or PDF at an address."""
        try:
            url = web_address(source.strip().removeprefix("[").removesuffix("]"))
        except WebError as error:
            return failure(f"{shorten(source, 200)} was not read: {error}.", error.kind)
        if given := self._settings.pages:
            pages = dict(zip(given, await self._given_pages(), strict=True))
            pages |= {web_address(p.source): p for p in pages.values() if isinstance(p, Page)}
            if url not in pages:
                return failure(
                    f"Only the given pages can be read: {', '.join(map(str, given))}",
                    ErrorKind.REFUSED,
                )
            page = pages[url]
        else:
            page = await self._page(url)
        if isinstance(page, WebError):
            return failure(f"{page}.", page.kind)
        return read_result(page, start, self._settings.since)

    async def close(self) -> None:
        tasks = [*self._pages.values(), *filter(None, [self._shelf])]
        for task in tasks:
            task.cancel()
        for result in await asyncio.gather(*tasks, return_exceptions=True):
            if isinstance(result, Shelf):
                result.close()

    async def _search_web(self, engine: Engine, query: str) -> ToolResult:
        settings = self._settings
        try:
            async with self._slots:
                found = await engine.search(query, settings.since, settings.timeout)
        except WebError as error:
            return search_result([], failures=[str(error)])
        recent = [hit for hit in found.hits if not is_older(hit.date, settings.since)]
        best, rest = recent[: settings.fetch], recent[settings.fetch : MAX_HITS]
        opened = await asyncio.gather(*(self._opened(hit, query) for hit in best))
        hits = [hit for some in opened for hit in some] + rest
        older = len(found.hits) - len(recent) + opened.count([])
        return search_result(hits, failures=found.failures, older=older)

    async def _opened(self, hit: Hit, query: str) -> list[Hit]:
        """The best passages of a hit's page; else its snippet; or nothing if the page is old."""
        try:
            page = await self._page(web_address(hit.source))
        except WebError:
            return [hit]
        if isinstance(page, WebError):
            self._warn(f"{page}. Its snippet was used.")
            return [hit]
        page = replace(page, date=hit.date or page.date)
        if is_older(page.date, self._settings.since):
            return []
        return (await in_thread(best_passages, [page], query))[:2] or [hit]

    async def _search_pages(self, query: str) -> ToolResult:
        fetched = await self._given_pages()
        pages = [page for page in fetched if isinstance(page, Page)]
        recent = [page for page in pages if not is_older(page.date, self._settings.since)]
        self._shelf = self._shelf or asyncio.create_task(in_thread(Shelf, recent))
        hits = await in_thread((await asyncio.shield(self._shelf)).search, query)
        failures = [str(page) for page in fetched if isinstance(page, WebError)]
        return search_result(hits, failures=failures, older=len(pages) - len(recent))

    async def _given_pages(self) -> list[Page | WebError]:
        return await asyncio.gather(*map(self._page, self._settings.pages))

    async def _page(self, url: "URL") -> Page | WebError:
        if url not in self._pages:
            self._pages[url] = asyncio.create_task(self._fetch(url))
        task = self._pages[url]
        page = await asyncio.shield(task)  # other calls may be waiting for it too
        if isinstance(page, WebError) and self._settings.engine and self._pages.get(url) is task:
            del self._pages[url]  # it may be asked for again
        return page

    async def _fetch(self, url: "URL") -> Page | WebError:
        settings = self._settings
        guard = settings.guard.trusting(url) if url in settings.pages else settings.guard
        try:
            async with self._slots:
                page = await fetch(
                    url, guard, max_bytes=settings.max_bytes, seconds=settings.timeout
                )
        except WebError as error:
            return WebError(f"{shorten(str(url), 200)} was not read: {error}", error.kind)
        if page.document.missing:
            self._warn(f"{page.source} was read only in part: {page.document.missing}.")
        return page

    def _warn(self, text: str) -> None:
        if text not in self.warnings:
            self.warnings.append(text)
