"""The search services. Each has its own way of making a failure look like no results."""

import asyncio
import html
import importlib.util
import os
import re
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from datetime import date
from typing import ClassVar

from planloop.toolsets.web.dates import date_in
from planloop.toolsets.web.guard import users_address
from planloop.toolsets.web.http import Response, WebError, ask_service
from planloop.toolsets.web.shelf import Hit
from planloop.util.text import clean
from planloop.util.threads import in_thread
from planloop.util.values import Json, JsonObject, as_text, shorten

MAX_QUERY_CHARACTERS, MAX_QUERY_WORDS = 400, 50

_ASKED_FOR = 10
_SNIPPET_CHARACTERS = 1000
_HIGHLIGHT = re.compile(r"</?(?:strong|b|em|span)\b[^<>]{0,80}>")
_DAYS = {"day": 1, "week": 7, "month": 30, "year": 365}


@dataclass(frozen=True)
class Found:
    hits: list[Hit]
    #: The parts of the service that did not answer.
    failures: list[str] = field(default_factory=list)


class Engine(ABC):
    #: What `engine_named` takes to make it again. It holds no key.
    name: str

    @abstractmethod
    async def search(self, query: str, since: date | None, seconds: float) -> Found:
        """Raises WebError."""


class SearXNG(Engine):
    def __init__(self, address: str) -> None:
        url = users_address(address, "SearXNG's address")
        self.name = f"searxng@{url.with_query(None)}"
        self._url = url.with_path(url.path.rstrip("/").removesuffix("/search") + "/search")

    async def search(self, query: str, since: date | None, seconds: float) -> Found:
        # A word that starts so is a command: `!!g` redirects, and `:fr` changes the language.
        asked = {"q": re.sub(r"(?<!\S)[!:?<]+", "", query).strip() or "-", "format": "json"}
        if period := _period(since, "day", "month", "year"):
            found = await self._ask(asked | {"time_range": period}, seconds)
            # It passes over engines that know no dates, and does not say so.
            if found.hits or found.failures:
                return found
        return await self._ask(asked, seconds)

    async def _ask(self, asked: dict[str, str], seconds: float) -> Found:
        response = await ask_service(self._url.with_query(asked), seconds=seconds, headers={})
        if response.status == 403:
            raise WebError("SearXNG refused JSON: add `json` to `search.formats` in its settings")
        reply = _reply("SearXNG", response, response.document.get("error"), "results")
        failures = [
            f"SearXNG's engine {shorten(': '.join(map(str, _listed(entry))), 120)}"
            for entry in _listed(reply.get("unresponsive_engines"))
        ]
        return Found(_hits(reply["results"], "url", "content", "publishedDate"), failures)


class _Keyed(Engine):
    variable: ClassVar[str]
    home: ClassVar[str]
    path: ClassVar[str]

    def __init__(self, address: str, key: str | None) -> None:
        kind = type(self).__name__
        self._key = (key or os.environ.get(self.variable, "")).strip()
        if not self._key:
            raise ValueError(f"Searching with {kind} needs a key: set {self.variable}.")
        if not re.fullmatch(r"[!-~]+", self._key):
            raise ValueError(f"The key for {kind} has a space or a character that no key has.")
        base = users_address(address or self.home, f"{kind}'s address").with_query(None)
        self.name = kind.lower() + (f"@{base}" if address else "")
        self._url = base.with_path(base.path.rstrip("/").removesuffix(self.path) + self.path)

    def _checked(self, response: Response, said: Json, needed: str, *, bad_key: bool) -> JsonObject:
        kind = type(self).__name__
        if bad_key:
            raise WebError(f"{kind} refused the key: check {self.variable}")
        return _reply(kind, response, as_text(said or "").replace(self._key, "[key]"), needed)


class Brave(_Keyed):
    variable, home, path = "BRAVE_API_KEY", "https://api.search.brave.com", "/res/v1/web/search"

    async def search(self, query: str, since: date | None, seconds: float) -> Found:
        asked = {"q": query, "count": str(_ASKED_FOR), "text_decorations": "false"}
        if since:
            asked["freshness"] = f"{since}to{date.today()}"
        headers = {"X-Subscription-Token": self._key}
        response = await ask_service(self._url.with_query(asked), seconds=seconds, headers=headers)
        error = response.document.get("error")
        # A bad key gives the same status as a bad parameter.
        bad_key = _part(error, "code") == "SUBSCRIPTION_TOKEN_INVALID"
        reply = self._checked(response, _part(error, "detail"), "", bad_key=bad_key)
        return Found(_hits(_part(reply.get("web"), "results"), "url", "description", "page_age"))


class Tavily(_Keyed):
    variable, home, path = "TAVILY_API_KEY", "https://api.tavily.com", "/search"

    async def search(self, query: str, since: date | None, seconds: float) -> Found:
        asked: JsonObject = {"query": query, "max_results": _ASKED_FOR, "search_depth": "basic"}
        if period := _period(since, *_DAYS):
            asked["time_range"] = period
        headers = {"Authorization": f"Bearer {self._key}"}
        response = await ask_service(self._url, seconds=seconds, headers=headers, body=asked)
        said = _part(response.document.get("detail"), "error")
        reply = self._checked(response, said, "results", bad_key=response.status == 401)
        return Found(_hits(reply["results"], "url", "content", "published_date"))


class Ddgs(Engine):
    name = "ddgs"
    #: Any engine has results for this, and no encyclopedia has a page of that name.
    CONTROL = "weather forecast for next week"

    def __init__(self) -> None:
        if importlib.util.find_spec("ddgs") is None:
            raise ImportError(
                "Searching the web needs SEARXNG_URL, BRAVE_API_KEY or TAVILY_API_KEY, or else an "
                'extra: pip install ".[research]"'
            )

    async def search(self, query: str, since: date | None, seconds: float) -> Found:
        period = _period(since, *_DAYS)
        try:
            async with asyncio.timeout(seconds):
                results = await in_thread(self._ask, query, period and period[0], seconds)
                # It reports being blocked as no results. A search that cannot be empty tells.
                if not results and not await in_thread(self._ask, self.CONTROL, None, seconds):
                    raise WebError("ddgs finds nothing at all, so it is probably being blocked")
        except TimeoutError:
            raise WebError(f"ddgs did not answer in {seconds:g} seconds") from None
        return Found(_hits(results, "href", "body", "date"))

    @staticmethod
    def _ask(query: str, period: str | None, seconds: float) -> Json:
        import ddgs
        from ddgs.exceptions import DDGSException

        try:
            searcher = ddgs.DDGS(timeout=max(int(seconds / 4), 1))  # it waits on engines in turn
            return searcher.text(query, timelimit=period, max_results=_ASKED_FOR)
        except DDGSException as error:
            if str(error) == "No results found.":
                return []
            raise WebError(f"ddgs said: {shorten(str(error), 200)}") from None


def engine_named(name: str, key: str | None) -> Engine:
    """`searxng@URL`, `brave`, `tavily`, `ddgs`, or `auto` for the first of them that is set up."""
    kind, _, address = name.strip().partition("@")
    if kind == "auto" and not address:
        if key:
            raise ValueError("api_key needs an engine to go with it: brave or tavily.")
        variables = {"searxng": "SEARXNG_URL", "brave": Brave.variable, "tavily": Tavily.variable}
        kind = next((k for k, variable in variables.items() if os.environ.get(variable)), "ddgs")
    if kind == "searxng":
        if not (address := address or os.environ.get("SEARXNG_URL", "")):
            raise ValueError("SearXNG needs an address: use searxng@URL, or set SEARXNG_URL.")
        return SearXNG(address)
    if kind in ("brave", "tavily"):
        return (Brave if kind == "brave" else Tavily)(address, key)
    if kind == "ddgs" and not address:
        return Ddgs()
    raise ValueError(f"There is no search engine {kind!r}. Use searxng@URL, brave, tavily or ddgs.")


def fitted(query: str) -> str:
    """The query within the limits of Brave and Tavily, which refuse a longer one."""
    text = clean(query).encode(errors="ignore").decode()
    return " ".join(text.split()[:MAX_QUERY_WORDS])[:MAX_QUERY_CHARACTERS]


def _period(since: date | None, *offered: str) -> str | None:
    """The shortest period that reaches back far enough."""
    days = (date.today() - since).days if since else None
    return next((name for name in offered if days is not None and days <= _DAYS[name]), None)


def _reply(kind: str, response: Response, said: Json, needed: str) -> JsonObject:
    if response.status != 200 or said:
        why = f": {shorten(as_text(said), 200).rstrip('.')}" if said else ""
        raise WebError(f"{kind} answered with HTTP {response.status}{why}")
    reply = response.document
    if not reply or (needed and not isinstance(reply.get(needed), list)):
        raise WebError(f"the reply from {kind} is not a list of search results")
    return reply


def _part(value: Json, name: str) -> Json:
    return value.get(name) if isinstance(value, dict) else None


def _listed(value: Json) -> list[Json]:
    return value if isinstance(value, list) else [value] if value else []


def _hits(results: Json, address: str, snippet: str, day: str) -> list[Hit]:
    hits: dict[str, Hit] = {}
    for result in _listed(results):
        source = _part(result, address)
        if isinstance(source, str) and re.fullmatch(r"https?://\S{1,2000}", source):
            title = shorten(plain(result.get("title")), 200)
            text = ": ".join(filter(None, [title, plain(result.get(snippet))]))
            hit = Hit(source, title, shorten(text, _SNIPPET_CHARACTERS), date_in(result.get(day)))
            hits.setdefault(source, hit)
    return list(hits.values())


def plain(snippet: Json) -> str:
    """A snippet on one line, without the marks around its matching words."""
    text = html.unescape(_HIGHLIGHT.sub("", snippet)) if isinstance(snippet, str) else ""
    return " ".join(clean(text).split())
