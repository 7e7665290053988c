"""One connection to a server, which runs on any event loop can share.

It has a thread and a loop of its own: the SDK's scopes must be entered and left in one task, and
the run that started the server may end, along with its loop, while others still use it.
"""

import asyncio
import base64
import concurrent.futures
import contextlib
import json
import logging
import os
import re
import threading
from collections.abc import AsyncIterator, Callable, Coroutine, Sequence
from contextlib import asynccontextmanager
from typing import Any, TypeAlias

import anyio
import httpx2
from mcp import Client, types
from mcp.client.stdio import StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError

from planloop._version import VERSION
from planloop.core.messages import MAX_IMAGE_BYTES, image_type
from planloop.core.results import MAY_HAVE_WORKED, ErrorKind, ToolResult, failure
from planloop.core.status import describe
from planloop.toolsets.mcp.address import Address
from planloop.util.reaper import reaped
from planloop.util.text import clean
from planloop.util.threads import in_thread, new_loop
from planloop.util.values import Json, as_text, is_blank, shorten

_KEPT_BYTES = 16_384
_SHOWN_CHARACTERS = 1000


class Process:
    def __init__(self, address: Address) -> None:
        self._address = address
        self._tail = b""
        #: Set once nothing is left that could write to its standard error.
        self.ended = threading.Event()

    @asynccontextmanager
    async def streams(self) -> AsyncIterator[Any]:
        command = self._address.command
        if os.name == "posix":  # on Windows, the SDK's job object does the reaper's work
            command = reaped(command, server=True)
        server = StdioServerParameters(command=command[0], args=command[1:], env=self._address.env)
        reading, writing = os.pipe()
        threading.Thread(target=self._listen, args=(reading,), daemon=True).start()
        with os.fdopen(writing, "w") as errors:
            async with stdio_client(server, errors) as streams:
                errors.close()  # the child has its own copy
                yield streams

    def last_words(self) -> str:
        """A sentence with the end of its standard error, if there is any. It may block briefly."""
        self.ended.wait(1.5)
        text = self._address.scrub(clean(self._tail.decode(errors="replace"))).strip()
        return f" Its standard error ends: {text[-_SHOWN_CHARACTERS:]}" if text else ""

    def _listen(self, pipe: int) -> None:
        while chunk := os.read(pipe, _KEPT_BYTES):
            self._tail = (self._tail + chunk)[-_KEPT_BYTES:]
        os.close(pipe)
        self.ended.set()


def failed(text: str, kind: ErrorKind, *, read_only: bool) -> ToolResult:
    """A call that was sent. A server does not say how far a write had come when it failed."""
    if read_only:
        return failure(text, kind, effect="none")
    return failure(f"{text}\n{MAY_HAVE_WORKED}", kind, effect="unknown")


def read_blocks(blocks: Sequence[types.ContentBlock]) -> ToolResult:
    parts = [_read_block(block) for block in blocks]
    text = "\n".join(part for part in parts if isinstance(part, str))
    return ToolResult(text or None, images=tuple(part for part in parts if isinstance(part, bytes)))


def read_result(reply: types.CallToolResult, *, read_only: bool) -> ToolResult:
    said, data = read_blocks(reply.content), reply.structured_content
    text: str = said.value or ""
    if reply.is_error:
        text = text.strip() or as_text(data or "The tool failed, and gave no reason.")
        return failed(text, ErrorKind.TOOL_ERROR, read_only=read_only)
    if data is None:
        return said
    # Structured content is an object, so servers wrap even nothing: {"result": []}.
    hollow = isinstance(data, dict) and all(map(is_blank, data.values())) and not said.images
    if text and not hollow and not _is_told(data, text):
        text = f"{text}\n{as_text(data)}"
    return ToolResult(data, text=text, images=said.images, outcome="empty" if hollow else "ok")


def _is_told(data: Json, text: str) -> bool:
    """Whether the text is the data over again, as the protocol advises, and not a summary of it."""
    (inner,) = data.values() if isinstance(data, dict) and len(data) == 1 else (data,)
    bare = re.sub(r"\s", "", text)
    forms = (
        [data, inner, "".join(map(as_text, inner))] if isinstance(inner, list) else [data, inner]
    )
    written = (one for form in forms for one in (as_text(form), json.dumps(form)))
    return any(re.sub(r"\s", "", one) in bare for one in written)


def _read_block(block: types.ContentBlock) -> str | bytes:
    """Its text or its image. What a model cannot take is named, so that it is not missed."""
    content = block.resource if isinstance(block, types.EmbeddedResource) else block
    if isinstance(content, types.TextContent | types.TextResourceContents):
        return content.text
    if isinstance(content, types.ResourceLink):
        return f"[{content.name}]({content.uri})"
    try:
        data = base64.b64decode(
            content.blob if isinstance(content, types.BlobResourceContents) else content.data
        )
    except ValueError:
        return "[Left out: damaged data.]"
    if image_type(data) and len(data) <= MAX_IMAGE_BYTES:
        return data
    return f"[Left out: {len(data):,} bytes of {content.mime_type or 'binary data'}.]"


_MAX_PAGES = 1000
_THREAD = "planloop-mcp"
#: The protocol's errors for a request that was not carried out.
_TURNED_AWAY = {
    types.METHOD_NOT_FOUND: ErrorKind.NO_SUCH_TOOL,
    types.INVALID_PARAMS: ErrorKind.BAD_ARGUMENTS,
}


def _without_traceback(record: logging.LogRecord) -> bool:
    """Servers often print a banner among their messages. That is worth one line, not a trace."""
    if record.threadName == _THREAD:
        record.exc_info = None
    return True


logging.getLogger("mcp.client.stdio").addFilter(_without_traceback)


Asking: TypeAlias = Callable[[Client], Coroutine[Any, Any, ToolResult]]


class Connection:
    def __init__(self, address: Address, auth: httpx2.Auth | None) -> None:
        self.listed: list[types.Tool] = []
        self.name = self.instructions = ""
        self.has_resources = self.has_prompts = False
        #: The server has said that its tools have changed since they were listed.
        self.is_stale = False
        #: The server has forgotten this session, and would give another.
        self.has_expired = False
        self._auth = auth
        self._address = address
        self._process = Process(address) if address.command else None
        self._loop = new_loop()
        self._ready: concurrent.futures.Future[Client] = concurrent.futures.Future()
        self._closing = asyncio.Event()
        self._closed: concurrent.futures.Future[None] = concurrent.futures.Future()
        self._lost = False
        self._http_status = 0

    @property
    def lost(self) -> bool:
        """Whether it is known that no call can succeed any more."""
        return self._lost or bool(self._process and self._process.ended.is_set())

    async def open(self, timeout: float) -> None:
        """Connect and list the tools. Raises ConnectionError, and then leaves nothing running."""
        threading.Thread(target=self._run, name=_THREAD, daemon=True).start()
        ready = asyncio.wrap_future(self._ready)
        ready.add_done_callback(lambda done: done.cancelled() or done.exception())
        try:
            await asyncio.wait([ready], timeout=timeout)
        except BaseException:
            await self.close()
            raise
        if ready.done() and not ready.exception():
            return
        error = ready.exception() if ready.done() else None
        cause = self._cause(error) if error else f"it gave no answer in {timeout:g} seconds"
        if self._http_status >= 400:
            cause += f" (HTTP {self._http_status})"
        await self.close()
        text = f"The MCP server {self._address.shown} did not start: {cause}."
        raise ConnectionError(text + await self._last_words())

    async def close(self) -> None:
        """Wait until the server has gone. If this wait is cancelled, it goes all the same."""
        self._lost = True
        with contextlib.suppress(RuntimeError):  # the loop has closed already
            self._loop.call_soon_threadsafe(self._closing.set)
        await asyncio.shield(asyncio.wrap_future(self._closed))

    async def relist(self) -> None:
        """If that fails, the tools stay as they were, and their calls say what is wrong."""

        async def listing(client: Client) -> ToolResult:
            self.listed = await every_page(client, "tools")
            return ToolResult()

        self.is_stale = False
        await self.ask(listing, read_only=True)

    async def ask(self, asking: Asking, *, read_only: bool) -> ToolResult:
        if self.lost:
            text = f"Not run: the MCP server has stopped.{await self._last_words()}"
            return failure(text, ErrorKind.DISCONNECTED, effect="none")
        calling = asking(self._ready.result())
        try:
            return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(calling, self._loop))
        except SessionNotFoundError:
            self._lost = self.has_expired = True
            text = "Not run: the MCP server has ended this session. The next call starts another."
            return failure(text, ErrorKind.DISCONNECTED, effect="none")
        except ConnectionClosedError as error:
            self._lost |= self._process is not None  # over HTTP, the next call may get through
            text = f"The MCP server stopped answering: {self._cause(error)}."
            last_words = await self._last_words()
            return failed(text + last_words, ErrorKind.DISCONNECTED, read_only=read_only)
        except MCPError as error:
            text = f"The MCP server gave an error: {self._cause(error)}."
            if kind := _TURNED_AWAY.get(error.code):
                return failure(text, kind, effect="none")
            return failed(text, ErrorKind.TOOL_ERROR, read_only=read_only)

    def _run(self) -> None:
        try:
            with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
                runner.run(self._hold())
        finally:
            self._closed.set_result(None)

    async def _hold(self) -> None:
        # Cancelled through anyio, because the SDK shields its clean-up only from that.
        async with anyio.create_task_group() as group:
            group.start_soon(self._connect)
            await self._closing.wait()
            group.cancel_scope.cancel()

    async def _connect(self) -> None:
        try:
            async with Client(
                self._process.streams() if self._process else self._http_streams(),
                client_info=types.Implementation(name="planloop", version=VERSION),
                cache=None,
                message_handler=self._take_notice,
                # A write that happened must not be called a failure for the shape of its reply.
                validate_tool_results=False,
            ) as client:
                await self._get_to_know(client)
                async with contextlib.AsyncExitStack() as listening:
                    changes = await _subscription(client, listening)
                    self._ready.set_result(client)
                    with contextlib.suppress(Exception):  # each run lists the tools anyway
                        while changes and await anext(changes):
                            self.is_stale = True
                    await anyio.sleep_forever()
        except Exception as error:
            if not self._ready.done():
                self._ready.set_exception(error)
        finally:
            self._lost = True

    async def _get_to_know(self, client: Client) -> None:
        self.listed, offers = await every_page(client, "tools"), client.server_capabilities
        self.name = client.server_info.name if client.server_info else ""
        self.instructions = (client.instructions or "").strip()
        # Many servers claim these and have none, and a tool costs tokens in every prompt.
        with contextlib.suppress(MCPError):
            self.has_prompts = bool(offers.prompts and (await client.list_prompts()).prompts)
        with contextlib.suppress(MCPError):
            self.has_resources = bool(offers.resources) and bool(
                (await client.list_resources()).resources
                or (await client.list_resource_templates()).resource_templates
            )

    async def _take_notice(self, message: object) -> None:
        self.is_stale |= isinstance(message, types.ToolListChangedNotification)

    @contextlib.asynccontextmanager
    async def _http_streams(self) -> AsyncIterator[Any]:
        async def note(response: httpx2.Response) -> None:  # the SDK's errors leave the status out
            self._http_status = response.status_code

        async with (
            httpx2.AsyncClient(
                headers=self._address.headers,
                auth=self._auth,
                timeout=httpx2.Timeout(30, read=None),  # each call has its own limit
                event_hooks={"response": [note]},
            ) as http,
            streamable_http_client(
                self._address.url,
                http_client=http,
                keep_open_on_network_error=True,
                max_sse_event_size=64 * 2**20,  # room for the largest result that a run keeps
            ) as streams,
        ):
            yield streams

    def _cause(self, error: BaseException) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, ConnectionClosedError):
            text = describe(error.__cause__) if error.__cause__ else "it closed the connection"
        else:
            text = error.message if isinstance(error, MCPError) else describe(error)
        return shorten(self._address.scrub(text), 2000).rstrip(".")

    async def _last_words(self) -> str:
        return await in_thread(self._process.last_words) if self._process else ""


async def _subscription(client: Client, stack: contextlib.AsyncExitStack) -> Any:
    """The present protocol tells of changes only those who ask. The earlier ones tell everyone."""
    tools = client.server_capabilities.tools
    with contextlib.suppress(Exception):
        if tools and tools.list_changed:
            return await stack.enter_async_context(client.listen(tools_list_changed=True))
    return None


async def every_page(client: Client, kind: str) -> list[Any]:
    """All of a server's `tools`, `resources`, `resource_templates` or `prompts`."""
    listed: dict[str, Any] = {}
    cursors: list[str | None] = [None]
    while len(cursors) <= _MAX_PAGES:
        try:
            page = await getattr(client, f"list_{kind}")(cursor=cursors[-1])
        except MCPError as error:
            is_claimed = kind == "tools" and client.server_capabilities.tools
            if error.code == types.METHOD_NOT_FOUND and not is_claimed:
                return []
            raise
        listed |= {str(getattr(item, "uri", item.name)): item for item in getattr(page, kind)}
        if (page.next_cursor or None) in cursors:
            return list(listed.values())
        cursors.append(page.next_cursor)
    raise ValueError(f"its list of {kind} goes on for over {_MAX_PAGES:,} pages")
