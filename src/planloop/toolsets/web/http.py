"""HTTP for pages and search services: one request, with a limit on its size, and its errors."""

import asyncio
import json
import socket
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import TYPE_CHECKING, Any

from planloop._version import VERSION
from planloop.core.results import ErrorKind
from planloop.core.status import describe
from planloop.util.network import proxy_for, tls_for
from planloop.util.values import JsonObject, shorten


class WebError(Exception):
    """A page or a search gave no answer. That is never the same as an answer with nothing in it."""

    def __init__(self, text: str, kind: str = ErrorKind.UNAVAILABLE) -> None:
        super().__init__(text)
        self.kind = kind


if TYPE_CHECKING:
    import aiohttp
    from yarl import URL

AGENT = f"planloop/{VERSION}"
REDIRECTS = (301, 302, 303, 307, 308)
SERVICE_BYTES = 20_000_000
SERVICE_TRIES = 3
FIRST_WAIT = 1.0

_PASSING = (429, 502, 503, 504)


@dataclass(frozen=True)
class Response:
    status: int
    #: With names in lower case.
    headers: Mapping[str, str]
    body: bytes

    @property
    def document(self) -> JsonObject:
        """The body, if it is a JSON object."""
        with suppress(ValueError, RecursionError):
            if isinstance(found := json.loads(self.body), dict):
                return found
        return {}


async def request(
    url: "URL",
    *,
    max_bytes: int,
    headers: Mapping[str, str],
    body: JsonObject | None = None,
    addresses: Sequence[str] | None = None,
) -> Response:
    """GET, or POST `body`. It follows no redirect, and the caller limits its time."""
    import aiohttp

    proxy = proxy_for(str(url))
    resolver: Any = _Pinned(addresses) if addresses and not proxy else None
    try:
        async with (
            aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(resolver=resolver),
                timeout=aiohttp.ClientTimeout(),
                max_field_size=65_536,  # large sites send long security policies
            ) as session,
            session.request(
                "GET" if body is None else "POST",
                url,
                json=body,
                headers={"User-Agent": AGENT, **headers},
                proxy=proxy,
                ssl=tls_for(str(url)),
                allow_redirects=False,
            ) as response,
        ):
            named = {name.lower(): value for name, value in response.headers.items()}
            data = b"" if response.status in REDIRECTS else await _read(response, max_bytes)
            return Response(response.status, named, data)
    except aiohttp.ClientSSLError as error:
        raise WebError(f"no secure connection to {url.host} could be made ({error})") from None
    except aiohttp.ClientPayloadError:
        raise WebError(f"{url.host} broke off its reply", ErrorKind.DISCONNECTED) from None
    except aiohttp.ClientHttpProxyError as error:  # its own text holds the proxy's password
        raise WebError(f"the proxy answered with HTTP {error.status}") from None
    except (aiohttp.ClientError, OSError, ValueError) as error:
        why = shorten(describe(error), 200)
        raise WebError(
            f"{url.host_port_subcomponent} could not be reached ({why})", ErrorKind.DISCONNECTED
        ) from None


async def _read(response: "aiohttp.ClientResponse", max_bytes: int) -> bytes:
    too_large = WebError(f"it is over the limit of {max_bytes:,} bytes")
    if (response.content_length or 0) > max_bytes and response.status == 200:
        raise too_large
    data = bytearray()
    async for chunk in response.content.iter_chunked(65_536):  # counted once it is decompressed
        data += chunk
        if len(data) > max_bytes:
            raise too_large
    return bytes(data)


async def ask_service(
    url: "URL", *, seconds: float, headers: Mapping[str, str], body: JsonObject | None = None
) -> Response:
    """Ask a service that the user chose, and again if it is busy, for `seconds` in all."""
    deadline = time.monotonic() + seconds
    headers = {"Accept": "application/json", **headers}
    try:
        async with asyncio.timeout(seconds):
            for tries in range(1, SERVICE_TRIES + 1):
                response = await request(url, max_bytes=SERVICE_BYTES, headers=headers, body=body)
                wait = _wait(response.headers.get("retry-after", ""), FIRST_WAIT * tries)
                late = tries == SERVICE_TRIES or time.monotonic() + wait >= deadline
                if response.status not in _PASSING or late:
                    break
                await asyncio.sleep(wait)
    except TimeoutError:
        raise WebError(
            f"{url.host} did not answer in {seconds:g} seconds", ErrorKind.TIMEOUT
        ) from None
    if response.status in REDIRECTS:  # following it could hand the key to another host
        moved = shorten(response.headers.get("location", "").partition("?")[0], 200)
        raise WebError(f"{url.host} redirects to {moved}: give that address instead")
    return response


def _wait(asked: str, usual: float) -> float:
    if asked.isdecimal():
        return float(asked)
    try:
        return max(parsedate_to_datetime(asked).timestamp() - time.time(), 0)
    except (ValueError, OverflowError):
        return usual


@dataclass(frozen=True)
class _Pinned:
    """An aiohttp resolver that gives the addresses which the guard has cleared."""

    addresses: Sequence[str]

    async def resolve(self, host: str, port: int = 0, family: int = 0) -> list[JsonObject]:
        common = {"hostname": host, "port": port, "proto": 0, "flags": socket.AI_NUMERICHOST}
        return [
            common | {"host": ip, "family": socket.AF_INET6 if ":" in ip else socket.AF_INET}
            for ip in self.addresses
        ]

    async def close(self) -> None:
        pass
