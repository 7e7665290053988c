"""HTTP for providers: one POST, with limits and retries, and its server-sent events."""

import asyncio
import json
import random
import ssl
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import TYPE_CHECKING
from urllib.parse import parse_qsl, urlsplit

from planloop.core.model import ModelError, Outage
from planloop.core.status import describe
from planloop.models.credentials import Credentials
from planloop.models.replies import PassingFault, Reader, Reading, error_in, fault_of
from planloop.util.network import proxy_for, tls_for
from planloop.util.redaction import KEY_MASK
from planloop.util.threads import Slots
from planloop.util.values import Json

ATTEMPTS = 4
#: For a server that says it is busy. The waits add up to about a minute.
ATTEMPTS_IF_BUSY = 9
ATTEMPTS_WITH_FALLBACK = 2
FIRST_WAIT = 0.5
MAX_WAIT = 120.0
MAX_WAIT_WITH_FALLBACK = 5.0
CONNECT_SECONDS = 30.0
REQUEST_SECONDS = 600.0
STREAM_SECONDS = 3600.0
STALL_SECONDS = 300.0
HANG_UP_SECONDS = 0.05
MAX_BODY_BYTES = 32 * 1024 * 1024
# A stream wraps each token in a few hundred bytes.
MAX_STREAM_BYTES = 64 * 1024 * 1024


class EventStream:
    def __init__(self) -> None:
        self._line = bytearray()
        self._data: list[str] = []

    def feed(self, chunk: bytes) -> list[str]:
        """The data of each event that this chunk completes."""
        self._line += chunk
        if b"\n" not in chunk:
            return []
        *lines, self._line = self._line.split(b"\n")
        events = []
        for raw in lines:
            line = raw.decode("utf-8", "replace").removeprefix("\ufeff").rstrip("\r")
            if line.startswith("data:"):
                self._data.append(line[5:].strip())
            elif not line:
                events.append("\n".join(self._data))
                self._data = []
        return [data for data in events if data]

    def close(self) -> list[str]:
        """The last event, from a server that leaves out the blank line after it."""
        return self.feed(b"\n\n")


if TYPE_CHECKING:
    import aiohttp


class Endpoint:
    """One address that takes JSON. Whatever it fails with, the key is not in the text."""

    def __init__(
        self,
        session: "aiohttp.ClientSession",
        url: str,
        credentials: Credentials,
        slots: Slots,
        timed: bool,
    ) -> None:
        self._session, self._url, self._slots, self._timed = session, url, slots, timed
        self._host, self._credentials = urlsplit(url).netloc, credentials
        self._proxy = proxy_for(url)  # once: aiohttp would look it up anew for each request
        self._secrets = _secrets(url, self._proxy)

    async def post(
        self,
        data: bytes,
        new_reader: Callable[[], Reader],
        stream: bool,
        has_fallback: bool = False,
    ) -> Reading:
        """Send `data` until a reader makes a reply of the answer. Raises ModelError."""
        attempt = 1
        while True:
            try:
                async with self._slots:  # not held through a wait
                    return await self._once(data, new_reader(), stream)
            except PassingFault as fault:
                backoff = FIRST_WAIT * 2 ** min(attempt - 1, 5) * random.uniform(0.85, 1.1)
                wait = backoff if fault.wait is None else fault.wait
                text = self._redacted(str(fault))
                most = ATTEMPTS_IF_BUSY if fault.is_busy and fault.wait is None else ATTEMPTS
                if wait > (MAX_WAIT_WITH_FALLBACK if has_fallback else MAX_WAIT):
                    raise Outage(f"{text} It asks for a wait of {wait:.0f} seconds.") from None
                if attempt >= (ATTEMPTS_WITH_FALLBACK if has_fallback else most):
                    raise Outage(f"{text} It was tried {attempt} times.") from None
            except ModelError as fault:
                raise type(fault)(self._redacted(str(fault))) from None
            await asyncio.sleep(wait)
            attempt += 1

    async def _once(self, data: bytes, reader: Reader, stream: bool) -> Reading:
        import aiohttp

        total, stall = (STREAM_SECONDS, STALL_SECONDS) if stream else (REQUEST_SECONDS, None)
        timeout = aiohttp.ClientTimeout(total, sock_read=stall, sock_connect=CONNECT_SECONDS)
        try:
            async with self._session.post(
                self._url,
                data=data,
                headers=await self._credentials.headers(),
                proxy=self._proxy,
                ssl=self._tls(),
                allow_redirects=False,
                timeout=timeout if self._timed else aiohttp.ClientTimeout(),
            ) as response:
                if response.status == 200 and response.content_type == "text/event-stream":
                    await self._read_stream(response, reader)
                else:
                    await self._read_whole(response, reader)
        except aiohttp.ClientSSLError as error:
            advice = "Add your authority's certificate to the system's store, or set SSL_CERT_FILE."
            raise ModelError(f"No secure connection to {self._host}: {error}. {advice}") from None
        except aiohttp.ClientHttpProxyError as error:
            raise PassingFault(f"The proxy answered with HTTP {error.status}.") from None
        except aiohttp.SocketTimeoutError:
            raise PassingFault(f"{self._host} stalled for {STALL_SECONDS:g} seconds.") from None
        except aiohttp.ClientPayloadError:
            raise PassingFault(f"{self._host} broke off its reply.") from None
        except aiohttp.ClientError as error:
            why = describe(error)
            raise PassingFault(f"{self._host} could not be reached ({why}).") from None
        except TimeoutError:
            raise Outage(f"{self._host} did not finish its reply in {total:g} s.") from None
        return reader.result()

    def _tls(self) -> "ssl.SSLContext | bool":
        try:
            return tls_for(self._url)
        except OSError as error:
            raise ModelError(f"The bundle of certificates cannot be read: {error}.") from None

    async def _read_whole(self, response: "aiohttp.ClientResponse", reader: Reader) -> None:
        body = bytearray()
        while chunk := await response.content.readany():
            body += chunk
            _limit(len(body), MAX_BODY_BYTES)
        text = body.decode("utf-8-sig", "replace")
        if response.status != 200:
            raise self._fault(response, _json_or_text(text))
        self._feed(reader, text, response)

    async def _read_stream(self, response: "aiohttp.ClientResponse", reader: Reader) -> None:
        import aiohttp

        events, size = EventStream(), 0
        while not reader.done:
            chunk = await response.content.readany()
            size += len(chunk)
            _limit(size, MAX_STREAM_BYTES)
            for data in events.feed(chunk) if chunk else events.close():
                if data == "[DONE]":
                    reader.done = True
                elif not reader.done:
                    self._feed(reader, data, response)
            if not chunk:
                return
        # Only a connection that was read to its end is used again.
        with suppress(TimeoutError, aiohttp.ClientError):
            async with asyncio.timeout(HANG_UP_SECONDS):
                await response.content.wait_eof()

    def _feed(self, reader: Reader, text: str, response: "aiohttp.ClientResponse") -> None:
        document = _json_or_text(text)
        if not isinstance(document, dict):
            raise PassingFault(f"{self._host} sent a reply that is not a JSON object.")
        if error := error_in(document):
            raise self._fault(response, error)
        reader.feed(document)

    def _fault(self, response: "aiohttp.ClientResponse", body: Json) -> ModelError:
        # Before anything is shortened, which could leave half of the key behind.
        text = self._redacted(body if isinstance(body, str) else json.dumps(body))
        return fault_of(response.status, response.headers, _json_or_text(text))

    def _redacted(self, text: str) -> str:
        for secret in (*self._credentials.secrets, *self._secrets):
            text = text.replace(secret, KEY_MASK).replace(json.dumps(secret)[1:-1], KEY_MASK)
        return text


@asynccontextmanager
async def open_endpoint(
    url: str, credentials: Credentials, slots: Slots, *, timed: bool = True
) -> AsyncIterator[Endpoint]:
    import aiohttp

    # `slots` is the one limit on connections.
    async with aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0),
        cookie_jar=aiohttp.DummyCookieJar(),
        headers={"Content-Type": "application/json"},
    ) as session:
        yield Endpoint(session, url, credentials, slots, timed)


def _limit(size: int, most: int) -> None:
    if size > most:
        raise ModelError(f"The reply is over {most:,} bytes long.")


def _secrets(url: str, proxy: str | None) -> list[str]:
    query = urlsplit(url).query
    found = [query, urlsplit(proxy or "").password]
    found += [value for _, value in parse_qsl(query)]
    # A placeholder such as "x" is no secret, and replacing it would garble every word.
    return [secret for secret in found if secret and len(secret) > 5]


def _json_or_text(text: str) -> Json:
    try:
        return json.loads(text, parse_constant=str)
    except (ValueError, RecursionError):
        return text
