"""Fetches a page or a PDF, and reads its text."""

import asyncio
import re
from dataclasses import dataclass
from datetime import date
from typing import TYPE_CHECKING

from planloop.core.results import ErrorKind, kind_of_status
from planloop.toolsets.documents.document import Document, UnreadableError
from planloop.toolsets.documents.formats import read_document
from planloop.toolsets.web import cache
from planloop.toolsets.web.dates import date_in, declared_date
from planloop.toolsets.web.guard import Guard, web_address
from planloop.toolsets.web.http import REDIRECTS, Response, WebError, request
from planloop.util.text import NotTextError, decode
from planloop.util.threads import in_thread

if TYPE_CHECKING:
    from yarl import URL

MAX_REDIRECTS = 5

_ACCEPT = {"Accept": "text/html,application/xhtml+xml,application/pdf,text/*;q=0.9,*/*;q=0.5"}
_CHARSET = re.compile(r"charset=[\"']?([\w-]+)")


@dataclass(frozen=True)
class Page:
    #: Where it was found, after any redirects.
    source: str
    document: Document
    date: date | None


async def fetch(url: "URL", guard: Guard, *, max_bytes: int, seconds: float) -> Page:
    """Raises WebError."""
    try:
        async with asyncio.timeout(seconds):
            for _ in range(MAX_REDIRECTS + 1):
                response = await _get(url, await guard.clear(url), max_bytes)
                if response.status not in REDIRECTS or "location" not in response.headers:
                    break
                url = web_address(response.headers["location"], url)
            else:
                raise WebError(f"it redirects more than {MAX_REDIRECTS} times")
            if response.status != 200:
                raise WebError(
                    f"the server answered with HTTP {response.status}",
                    kind_of_status(response.status, ErrorKind.UNAVAILABLE),
                )
            return await in_thread(_read, str(url), response)
    except TimeoutError:
        raise WebError(f"it took over {seconds:g} seconds", ErrorKind.TIMEOUT) from None


async def _get(url: "URL", addresses: list[str] | None, max_bytes: int) -> Response:
    kept = await in_thread(cache.load, str(url))
    if kept and len(kept.body) > max_bytes:
        kept = None
    headers = _ACCEPT | cache.conditions(kept)
    response = await request(url, max_bytes=max_bytes, headers=headers, addresses=addresses)
    if kept and response.status == 304:
        return kept
    if response.status == 200:
        await in_thread(cache.keep, str(url), response)
    return response


def _read(source: str, response: Response) -> Page:
    kind, data = response.headers.get("content-type", "").lower(), response.body
    if kind.startswith(("image/", "audio/", "video/", "font/")):
        raise WebError(f"it is {kind.partition(';')[0][:40]}, not text, HTML or PDF")
    try:
        if (charset := _CHARSET.search(kind)) and not data.lstrip().startswith(b"%PDF-"):
            data = decode(data, declared=charset[1]).encode()
        document = read_document("page.html" if "html" in kind else "page", data)
    except (UnreadableError, NotTextError) as error:
        raise WebError(str(error)) from None
    return Page(
        source, document, declared_date(data) or date_in(response.headers.get("last-modified"))
    )
