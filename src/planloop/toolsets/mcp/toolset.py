"""The MCP toolset. The SDK is slow to import, so that waits until a server is started."""

import asyncio
import importlib
import importlib.util
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from planloop.core.tools import DEFAULT_TIMEOUT
from planloop.core.toolset import Environment, Toolset
from planloop.toolsets.mcp.address import Address, Command
from planloop.util.files import home
from planloop.util.terminal import is_interactive
from planloop.util.threads import in_thread

if TYPE_CHECKING:
    from httpx2 import Auth

    from planloop.toolsets.mcp.connection import Connection

_MAX_NAME = 64


class MCP(Toolset):
    """The tools of a Model Context Protocol server.

    Args:
        command_or_url: A command, as text or a list, which is run without a shell; or an http(s)
            URL that speaks streamable HTTP.
        env: Variables for a command. Of yours, it gets only a few, such as PATH and HOME.
        headers: Sent with each request to a URL.
        auth: For a URL: `"oauth"` to sign in through your browser, or one of the SDK's own
            objects, such as `mcp.client.oauth.ClientCredentialsAuth`.
        timeout: Seconds to wait for the server to start, and for each call; `math.inf` lifts it.
        prefix: Put before the name of each of its tools.
    """

    def __init__(
        self,
        command_or_url: Command,
        *,
        env: Mapping[str, str] | None = None,
        headers: Mapping[str, str] | None = None,
        auth: "Auth | Literal['oauth'] | None" = None,
        timeout: float = DEFAULT_TIMEOUT,
        prefix: str = "",
    ) -> None:
        super().__init__(prefix=prefix)
        if importlib.util.find_spec("mcp") is None:
            raise ImportError('MCP servers need an extra: pip install ".[mcp]"')
        if not timeout > 0:
            raise ValueError(f"An MCP server's timeout is more than 0 seconds, not {timeout!r}.")
        self._address = Address(command_or_url, env, headers)
        if auth is not None and (
            not self._address.url or (isinstance(auth, str) and auth != "oauth")
        ):
            raise ValueError('auth= is for a URL, and takes "oauth" or an httpx2.Auth.')
        self._auth, self._timeout = auth, timeout
        #: No run has used the connection, so its list of tools is new.
        self._is_fresh = False
        self._connection: Connection | None = None

    def __str__(self) -> str:
        return self._address.shown

    async def start(self) -> None:
        await self._connected()

    async def stop(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            await connection.close()

    @asynccontextmanager
    async def open(self, folder: Path) -> AsyncIterator[Environment]:
        async with self:
            connection = await self._reconnected()
            is_fresh, self._is_fresh = self._is_fresh, False
            if not is_fresh:
                with suppress(TimeoutError):
                    await asyncio.wait_for(connection.relist(), min(self._timeout, 30))
                connection = await self._reconnected()
            from planloop.toolsets.mcp.tools import Server

            longest_prefix = f"{self._clash_word}99_" if self._clash_word else self.prefix
            yield Server(
                connection, self._reconnected, _MAX_NAME - len(longest_prefix), self._timeout
            )

    async def _reconnected(self) -> "Connection":
        async with self._alone():
            return await self._connected()

    def _authorisation(self) -> "Auth | None":
        """A person at a terminal is asked to sign in if the server demands it."""
        has_key = any(name.lower() == "authorization" for name in self._address.headers)
        may_ask = self._auth is None and self._address.url and not has_key and is_interactive()
        if not isinstance(self._auth, str) and not may_ask:
            return self._auth
        from mcp.client.oauth import BrowserAuth, FileOAuthStore

        return BrowserAuth("planloop", store=FileOAuthStore(home() / "oauth", encryption_key=None))

    async def _connected(self) -> "Connection":
        """The shared connection. A server that died under an earlier run is started again."""
        if self._connection and not self._connection.lost:
            return self._connection
        await self.stop()
        await in_thread(importlib.import_module, f"{__package__}.tools")  # other runs go on
        from planloop.toolsets.mcp.connection import Connection

        connection = Connection(self._address, self._authorisation())
        await connection.open(self._timeout)
        self._connection, self._is_fresh = connection, True
        return connection
