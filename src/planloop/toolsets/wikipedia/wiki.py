"""MediaWiki's action API."""

import asyncio
import re
from dataclasses import replace
from datetime import date
from typing import TYPE_CHECKING

from planloop.toolsets.documents.document import Document, Heading, UnreadableError
from planloop.toolsets.documents.html import read_html
from planloop.toolsets.web.dates import date_in
from planloop.toolsets.web.guard import users_address
from planloop.toolsets.web.http import AGENT, ask_service
from planloop.toolsets.web.pages import Page
from planloop.toolsets.web.problems import WebError
from planloop.util.text import clean
from planloop.util.threads import in_thread
from planloop.util.values import Json, JsonObject, shorten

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


class Wiki:
    """One run's connection. Its methods raise WebError."""

    def __init__(self, api: "URL", contact: str, seconds: float) -> None:
        import aiohttp

        self._api, self._seconds = api, seconds
        self._headers = {"User-Agent": f"{AGENT} ({contact}) aiohttp/{aiohttp.__version__}"}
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
