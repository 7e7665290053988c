"""The MCP toolset. The SDK is slow to import, so that waits until a server is started."""

import importlib
import importlib.util
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from planloop.core.tools import DEFAULT_TIMEOUT
from planloop.core.toolset import Environment, Toolset
from planloop.toolsets.mcp.address import Address, Command
from planloop.util.threads import in_thread

if TYPE_CHECKING:
    from planloop.toolsets.mcp.connection import Connection

_MAX_NAME = 64


class MCP(Toolset):
    """The tools of a Model Context Protocol server.

    Args:
        command_or_url: A command, as text or a list, which is run without a shell; or an http(s)
            URL that speaks streamable HTTP.
        env: Variables for a command. Of yours, it gets only a few, such as PATH and HOME.
        headers: Sent with each request to a URL.
        timeout: Seconds to wait for the server to start, and for each call; `math.inf` lifts it.
        prefix: Put before the name of each of its tools.
    """

    def __init__(
        self,
        command_or_url: Command,
        *,
        env: Mapping[str, str] | None = None,
        headers: Mapping[str, str] | None = None,
        timeout: float = DEFAULT_TIMEOUT,
        prefix: str = "",
    ) -> None:
        super().__init__(prefix=prefix)
        if importlib.util.find_spec("mcp") is None:
            raise ImportError('MCP servers need an extra: pip install ".[mcp]"')
        if not timeout > 0:
            raise ValueError(f"An MCP server's timeout is more than 0 seconds, not {timeout!r}.")
        self._address = Address(command_or_url, env, headers)
        self._timeout = timeout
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
            async with self._alone():
                connection = await self._connected()
            from planloop.toolsets.mcp.tools import Server

            longest_prefix = f"{self._clash_word}99_" if self._clash_word else self.prefix
            yield Server(connection, _MAX_NAME - len(longest_prefix), self._timeout)

    async def _connected(self) -> "Connection":
        """The shared connection. A server that died under an earlier run is started again."""
        if self._connection and not self._connection.lost:
            return self._connection
        await self.stop()
        await in_thread(importlib.import_module, f"{__package__}.tools")  # other runs go on
        from planloop.toolsets.mcp.connection import Connection

        connection = Connection(self._address)
        await connection.open(self._timeout)
        self._connection = connection
        return connection
