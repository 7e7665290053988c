"""HTTP for providers: one POST, with limits and retries."""

import asyncio
import json
import random
import urllib.request
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, TypeVar
from urllib.parse import urlsplit

from planloop.core.model import ModelError
from planloop.core.status import describe
from planloop.core.values import Json, JsonObject, encode
from planloop.models.faults import PassingFault, fault_of

if TYPE_CHECKING:
    import aiohttp

ATTEMPTS = 4
FIRST_WAIT = 0.5
MAX_WAIT = 120.0
CONNECT_SECONDS = 30.0
REQUEST_SECONDS = 600.0
MAX_BODY_BYTES = 32 * 1024 * 1024

T = TypeVar("T")


class Endpoint:
    """One address that takes JSON. Whatever it fails with, the key is not in the text."""

    def __init__(self, session: "aiohttp.ClientSession", url: str, key: str | None) -> None:
        self._session, self._url, self._key = session, url, key
        self._host = urlsplit(url).netloc
        self._proxy = _proxy_for(url)
        self._headers = {"Content-Type": "application/json"}
        if key:
            self._headers["Authorization"] = f"Bearer {key}"

    async def post(self, body: JsonObject, read: Callable[[list[Json]], T]) -> T:
        """Send `body`, and give `read` the reply's JSON: one document, or one for each event.

        `read` may raise a PassingFault too, for a reply that is worth asking for again.
        """
        data = encode(body)
        attempt = 1
        while True:
            try:
                return read(await self._once(data))
            except PassingFault as fault:
                backoff = FIRST_WAIT * 2 ** (attempt - 1) * random.uniform(0.75, 1)
                wait = backoff if fault.wait is None else fault.wait
                if wait > MAX_WAIT:
                    raise self._final(
                        f"{fault} It asks for a wait of {wait:.0f} seconds."
                    ) from None
                if attempt == ATTEMPTS:
                    raise self._final(f"{fault} It was tried {attempt} times.") from None
            except ModelError as fault:
                raise self._final(str(fault)) from None
            await asyncio.sleep(wait)
            attempt += 1

    def _final(self, text: str) -> ModelError:
        return ModelError(self._without_key(text))

    def _without_key(self, text: str) -> str:
        # A placeholder such as "x" is no secret, and replacing it would garble every word.
        return text.replace(self._key, "[key]") if self._key and len(self._key) > 5 else text

    async def _once(self, data: bytes) -> list[Json]:
        import aiohttp

        try:
            async with self._session.post(
                self._url,
                data=data,
                headers=self._headers,
                proxy=self._proxy,
                allow_redirects=False,
            ) as response:
                body = bytearray()
                async for chunk in response.content.iter_any():
                    body += chunk
                    if len(body) > MAX_BODY_BYTES:
                        raise ModelError(f"The reply is over {MAX_BODY_BYTES:,} bytes long.")
        except aiohttp.ClientSSLError as error:
            raise ModelError(f"No secure connection to {self._host}: {error}") from None
        except aiohttp.ClientError as error:
            raise PassingFault(f"{self._host} could not be reached ({describe(error)}).") from None
        except TimeoutError:
            raise ModelError(f"{self._host} did not finish its reply in time.") from None
        return self._documents(
            response.status, response.headers, body.decode("utf-8-sig", "replace")
        )

    def _documents(self, status: int, headers: Mapping[str, str], text: str) -> list[Json]:
        if status != 200:
            # Before anything is shortened, which could leave half of the key behind.
            raise fault_of(status, headers, _json_or_text(self._without_key(text)))
        streamed = "text/event-stream" in headers.get("content-type", "")
        documents = [_json_or_text(part) for part in (_events(text) if streamed else [text])]
        for document in documents:
            if not isinstance(document, dict):
                raise PassingFault(f"{self._host} sent a reply that is not a JSON object.")
            if document.get("error"):
                raise fault_of(200, headers, json.loads(self._without_key(json.dumps(document))))
        return documents


@asynccontextmanager
async def open_endpoint(
    url: str, key: str | None, seconds: float | None = REQUEST_SECONDS
) -> AsyncIterator[Endpoint]:
    import aiohttp

    timeout = aiohttp.ClientTimeout(total=seconds, sock_connect=CONNECT_SECONDS)
    async with aiohttp.ClientSession(timeout=timeout) as session:
        yield Endpoint(session, url, key)


def _proxy_for(url: str) -> str | None:
    """The proxy that the environment names. aiohttp would look it up anew for each request."""
    parts = urlsplit(url)
    if parts.hostname in ("localhost", "127.0.0.1", "::1"):
        return None
    proxy = urllib.request.getproxies().get(parts.scheme)
    return None if not proxy or urllib.request.proxy_bypass(parts.netloc) else proxy


def _json_or_text(text: str) -> Json:
    try:
        return json.loads(text, parse_constant=str)
    except (ValueError, RecursionError):
        return text


def _events(text: str) -> list[str]:
    """The data of each server-sent event."""
    found = []
    for event in text.replace("\r\n", "\n").split("\n\n"):
        data = "\n".join(line[5:].strip() for line in event.split("\n") if line.startswith("data:"))
        if data and data != "[DONE]":
            found.append(data)
    return found
