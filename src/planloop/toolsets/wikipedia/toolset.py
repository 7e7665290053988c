"""The Wikipedia toolset, on MediaWiki's API: ReAct's `search` and `lookup`, and `read`."""

import asyncio
import json
import os
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import asdict, dataclass, replace
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import parse_qs, unquote, urlsplit

from planloop.core.results import ErrorKind, ToolResult, failure, refusal
from planloop.core.tools import DEFAULT_TIMEOUT, make_tool, tool
from planloop.core.toolset import Toolset
from planloop.toolsets.documents.document import Document, Heading, UnreadableError
from planloop.toolsets.documents.html import read_html
from planloop.toolsets.web.dates import date_in, is_older, read_since
from planloop.toolsets.web.engines import fitted
from planloop.toolsets.web.guard import users_address
from planloop.toolsets.web.http import AGENT, WebError, ask_service
from planloop.toolsets.web.pages import Page
from planloop.toolsets.web.shelf import Found, Hit, best_passages, read_result, search_result
from planloop.toolsets.web.toolset import TIMEOUT
from planloop.util.fulltext import fold
from planloop.util.schemas import Prose
from planloop.util.text import clean
from planloop.util.threads import RateLimiter, in_thread
from planloop.util.values import Json, JsonObject, dump, shorten

if TYPE_CHECKING:
    from yarl import URL

#: The most that Wikimedia asks a client to have in flight.
AT_ONCE = 3

_LANGUAGE = re.compile(r"simple|[a-z]{2,3}(-[a-z]{2,10}){0,2}")
_HEADING = re.compile(r"^(={2,6}) *(.+?) *\1$", re.MULTILINE)
_NOT_IN_TITLES = re.compile(r"[#<>\[\]|{}]")


def api_address(site: str) -> "URL":
    if isinstance(site, str) and _LANGUAGE.fullmatch(site):
        site = f"https://{site}.wikipedia.org/w/api.php"
    url = users_address(site, "The wiki's address").with_query(None)
    if url.path.endswith("api.php"):
        return url
    folder = url.path.removesuffix("index.php").rstrip("/")
    usual = "/w" if not folder and (url.host or "").endswith(".wikipedia.org") else folder
    return url.with_path(f"{usual}/api.php")


_NO_CONTACT = "no contact given"
_WIKIMEDIA = re.compile(
    r"(^|\.)(wik(tionary|i(pedia|media|data|books|news|quote|source|voyage|versity))|mediawiki)\.org$"
)
# What Wikimedia allows a client in a minute, by whether it says how to reach its owner.
_LIMITS = {False: RateLimiter(10, 60), True: RateLimiter(200, 60)}


class Wiki:
    """One run's connection. Its methods raise WebError."""

    def __init__(self, api: "URL", contact: str, seconds: float) -> None:
        import aiohttp

        self._api, self._seconds = api, seconds
        self._headers = {"User-Agent": f"{AGENT} ({contact}) aiohttp/{aiohttp.__version__}"}
        is_limited = _WIKIMEDIA.search(api.host or "")
        self._limit = _LIMITS[contact != _NO_CONTACT] if is_limited else None
        self._slots = asyncio.Semaphore(AT_ONCE)
        self._pages: dict[str, Page | None] = {}

    async def titles(self, query: str, count: int) -> dict[str, date | None]:
        """The pages that match, best first, each with the day of its last edit."""
        # Without `srwhat`, a stock wiki searches only titles.
        reply = await self._ask(
            "query", list="search", srsearch=query, srwhat="text", srlimit=str(count)
        )
        found = _objects(reply, "search")
        return {str(hit.get("title")): date_in(hit.get("timestamp")) for hit in found}

    async def page(self, title: str) -> Page | None:
        """The page of that title, or the one that it redirects to."""
        if _NOT_IN_TITLES.search(title) or not title.strip():
            return None
        if title not in self._pages:
            self._pages[title] = await self._fetch(title)
        return self._pages[title]

    async def _fetch(self, title: str) -> Page | None:
        reply = await self._ask(
            "query",
            titles=title,
            redirects="1",
            prop="extracts|info|revisions",
            explaintext="1",
            inprop="url",
            rvprop="timestamp",
        )
        found = next((page for page in _objects(reply, "pages") if page.get("pageid")), None)
        if found is None:
            return None
        title = str(found.get("title", title))
        text = found.get("extract")
        document = _outlined(text) if isinstance(text, str) and text else await self._parsed(title)
        edited = next((date_in(r.get("timestamp")) for r in _objects(found, "revisions")), None)
        return Page(str(found.get("fullurl", title)), replace(document, title=title), edited)

    async def _parsed(self, title: str) -> Document:
        """For a wiki without the TextExtracts extension, and for a page that is only a table."""
        reply = await self._ask(
            "parse", page=title, prop="text", disableeditsection="1", disabletoc="1"
        )
        try:
            return await in_thread(read_html, str(reply.get("text", "")).encode())
        except UnreadableError:
            return Document("")

    async def _ask(self, action: str, **asked: str) -> JsonObject:
        url = self._api.with_query(action=action, format="json", formatversion="2", **asked)
        async with self._slots:
            if self._limit:
                await self._limit.wait()
            response = await ask_service(url, seconds=self._seconds, headers=self._headers)
        reply = response.document
        if isinstance(error := reply.get("error"), dict):  # these come with HTTP 200
            said = shorten(f"{error.get('info')} ({error.get('code')})", 200)
            raise WebError(f"the wiki said: {said}")
        if response.status not in (200, 404):
            raise WebError(f"the wiki answered with HTTP {response.status}")
        if not isinstance(answer := reply.get(action), dict):
            raise WebError(f"{self._api} is not a MediaWiki API: give the address of its api.php")
        return answer


def _objects(reply: JsonObject, name: str) -> list[JsonObject]:
    found: Json = reply.get(name)
    return [item for item in found if isinstance(item, dict)] if isinstance(found, list) else []


def _outlined(extract: str) -> Document:
    text = clean(extract).strip()
    headings = [Heading(*m.span(), len(m[1]), m[2]) for m in _HEADING.finditer(text)]
    return Document(text, headings=headings)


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
        contact: An email or web address of yours, which Wikimedia asks clients to send. Without
            one, it allows only 10 requests a minute.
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
        contact = contact or os.environ.get("PLANLOOP_CONTACT") or _NO_CONTACT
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
