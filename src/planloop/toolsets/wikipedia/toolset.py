"""The Wikipedia toolset: `search` and `lookup` as in the ReAct paper, and `read`."""

import asyncio
import json
import os
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import asdict, dataclass, replace
from datetime import date
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit

from planloop.core.results import ErrorKind, ToolResult, failure, refusal
from planloop.core.tools import DEFAULT_TIMEOUT, make_tool, tool
from planloop.core.toolset import Toolset
from planloop.toolsets.documents.terms import fold
from planloop.toolsets.web.dates import is_older, read_since
from planloop.toolsets.web.engines import fitted
from planloop.toolsets.web.pages import Page
from planloop.toolsets.web.problems import WebError
from planloop.toolsets.web.shelf import Found, Hit, best_passages, read_result, search_result
from planloop.toolsets.web.toolset import TIMEOUT
from planloop.toolsets.wikipedia.wiki import Wiki, api_address
from planloop.util.schemas import Prose
from planloop.util.threads import in_thread
from planloop.util.values import dump, shorten

OPENING_SENTENCES = 5
SIMILAR_TITLES = 5
PAGES_READ = 3

_LONGEST_TEXT = 1500
_MAX_QUERY_CHARACTERS = 300  # Wikipedia refuses a longer one
# Not after an initial, as in "Richard M. Nixon" and "U.S. Army".
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\b[A-Z]\.) +(?![a-z])|(?<=[。！？])|\n+")


class Wikipedia(Toolset):
    """Search and read Wikipedia, or any MediaWiki that needs no login.

    Args:
        site: A Wikipedia's language code, or the address of a wiki's `api.php`.
        contact: An email or web address of yours, which Wikimedia asks clients to send.
        since: Leave out pages last edited before this: a date, `7d` or `2w`.
        timeout: Seconds for one request.
        prefix: Put before the name of each of its tools.
    """

    tool_names = ("search", "lookup", "read")
    _reads_as_prose = True

    def __init__(
        self,
        site: str = "en",
        *,
        contact: str | None = None,
        since: date | str | None = None,
        timeout: float = TIMEOUT,
        prefix: str = "",
    ) -> None:
        super().__init__(prefix=prefix)
        contact = contact or os.environ.get("PLANLOOP_CONTACT") or "no contact given"
        if not re.fullmatch(r"[ -~]{1,200}", contact):
            raise ValueError("The contact goes in a header, so it is up to 200 ASCII characters.")
        if not timeout > 0:
            raise ValueError(f"The timeout is more than 0 seconds, not {timeout!r}.")
        self._api, self._since = api_address(site), read_since(since)
        self._contact, self._timeout = contact, timeout

    @asynccontextmanager
    async def open(self, folder: Path) -> AsyncIterator["Reader"]:
        wiki = Wiki(self._api, self._contact, self._timeout)
        yield Reader(wiki, self._since, folder / "place.json", self._timeout)


@dataclass
class _Place:
    """The page that is open, and how far `lookup` has come in it."""

    title: str = ""
    keyword: str = ""
    shown: int = 0


class Reader:
    """One run's tools. Calls may overlap, but each moves the place in the order asked."""

    def __init__(self, wiki: Wiki, since: date | None, file: Path, timeout: float) -> None:
        self._wiki, self._since, self._file = wiki, since, file
        self._place = _Place()
        with suppress(OSError, ValueError, TypeError):  # it is there if this is a resume
            self._place = _Place(**json.loads(file.read_bytes()))
        self._last = asyncio.Event()
        self._last.set()
        self._titles: dict[str, str] = {}
        seconds = DEFAULT_TIMEOUT + 4 * timeout
        search, lookup, read = (
            make_tool(tool(method, read_only=True, timeout=seconds, returns=shape))
            for method, shape in (
                (self.search, list[Found]),
                (self.lookup, Prose),
                (self.read, Prose),
            )
        )
        self.tools = [search, replace(lookup, situated=True), read]

    async def search(self, query: str) -> ToolResult:
        """Open the wiki's page of this title and give its start; else find similar pages."""
        if not (query := fitted(query)[:_MAX_QUERY_CHARACTERS]):
            return refusal("The query is empty.", ErrorKind.BAD_ARGUMENTS)
        async with self._in_line() as ahead:
            try:
                hits, similar, older = await self._find(query)
            except WebError as error:
                await self._open("", ahead)
                return search_result([], failures=[str(error)])
            await self._open(hits[0].title if hits else "", ahead)
        note = f"No page has that title. Similar: {dump(similar)}" if similar else ""
        return search_result(hits, older=older, note=note)

    async def lookup(self, keyword: str) -> ToolResult:
        """Give the next sentence that has the keyword, in the page that was last opened."""
        async with self._in_line() as ahead:
            await ahead.wait()
            place, wanted = self._place, " ".join(fold(keyword).split())
            try:
                page = await self._wiki.page(place.title)
            except WebError as error:
                return failure(f"{place.title} was not read: {error}.", error.kind)
            if page is None or not wanted:
                problem = "No page is open: search first." if wanted else "The keyword is empty."
                return refusal(problem, ErrorKind.NOT_FOUND if wanted else ErrorKind.BAD_ARGUMENTS)
            found = [text for text in _sentences(page) if wanted in " ".join(fold(text).split())]
            shown = place.shown if place.keyword == wanted else 0
            if shown >= len(found):
                text = f"No {'more ' * bool(found)}results in {place.title}."
                return ToolResult("", text=text, outcome="empty")
            self._move(_Place(place.title, wanted, shown + 1))
        sentence = shorten(found[shown], _LONGEST_TEXT)
        facts = {"source": page.source, "title": place.title, "date": str(page.date or "")}
        return ToolResult(
            sentence, text=f"(Result {shown + 1} / {len(found)}) {sentence}", facts=facts
        )

    async def read(self, source: str, start: int = 0) -> ToolResult:
        """Read a whole page of the wiki, given its title or its address."""
        source = source.strip().removeprefix("[").removesuffix("]")
        async with self._in_line() as ahead:
            try:
                page = await self._wiki.page(self._titles.get(source) or _title_in(source))
            except (WebError, ValueError) as error:
                kind = error.kind if isinstance(error, WebError) else ErrorKind.BAD_ARGUMENTS
                return failure(f"{shorten(source, 200)} was not read: {error}.", kind)
            if page is None:
                return failure(
                    f"There is no page {shorten(source, 200)!r}. Use search to find it.",
                    ErrorKind.NOT_FOUND,
                )
            if not is_older(page.date, self._since):
                await self._open(page.document.title, ahead)
        return read_result(page, start, self._since)

    async def _find(self, query: str) -> tuple[list[Hit], list[str], int]:
        """The hits, the similar titles if none was the query, and how many were too old."""
        exact = await self._wiki.page(query)
        if exact and not is_older(exact.date, self._since):
            pages, similar, older = [exact], [], 0
            hits = [_opening(exact)]
        else:
            edited = await self._wiki.titles(query, 50 if self._since else SIMILAR_TITLES)
            recent = [title for title, day in edited.items() if not is_older(day, self._since)]
            similar, older = recent[:SIMILAR_TITLES], len(edited) - len(recent)
            pages = list(
                filter(None, await asyncio.gather(*map(self._wiki.page, recent[:PAGES_READ])))
            )
            hits = await in_thread(best_passages, pages, query) or list(map(_opening, pages))
        titles = {page.source: page.document.title for page in pages}
        self._titles |= titles
        return [replace(hit, title=titles[hit.source]) for hit in hits], similar, older

    @asynccontextmanager
    async def _in_line(self) -> AsyncIterator[asyncio.Event]:
        """Yield what is set once the call before this one is done."""
        ahead = self._last
        mine = self._last = asyncio.Event()
        try:
            yield ahead
            await ahead.wait()
        finally:
            mine.set()

    async def _open(self, title: str, ahead: asyncio.Event) -> None:
        await ahead.wait()
        self._move(_Place(title))

    def _move(self, place: _Place) -> None:
        self._place = place
        with suppress(OSError):  # a resume then says that no page is open
            self._file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._file.write_text(json.dumps(asdict(place)))


def _sentences(page: Page) -> list[str]:
    text, parts, start = page.document.text, [], 0
    for heading in page.document.headings:
        parts.append(text[start : heading.start])
        start = heading.end
    pieces = _SENTENCE_END.split("\n".join([*parts, text[start:]]))
    return [piece.strip() for piece in pieces if piece.strip()]


def _opening(page: Page) -> Hit:
    title, start = page.document.title, " ".join(_sentences(page)[:OPENING_SENTENCES])
    return Hit(page.source, title, shorten(f"{title}: {start}", _LONGEST_TEXT), page.date)


def _title_in(source: str) -> str:
    """Only the title is taken from an address, so no other host is ever asked."""
    if not re.match(r"https?://", source):
        return fitted(source)
    parts = urlsplit(source)
    path = re.sub(r"^.*?/(wiki|index\.php)/|^/", "", parts.path, count=1)
    return parse_qs(parts.query).get("title", [unquote(path)])[0].replace("_", " ")
