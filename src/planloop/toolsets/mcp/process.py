"""A server that is a child process, and the end of its standard error."""

import os
import sys
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from mcp.client.stdio import StdioServerParameters, stdio_client

from planloop.toolsets.mcp.address import Address
from planloop.util.text import clean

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
        if os.name == "posix":  # on Windows, the SDK's job object does the keeper's work
            keeper = str(Path(__file__).with_name("keeper.py"))
            command = [sys.executable, "-I", "-S", keeper, str(os.getpid()), *command]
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
