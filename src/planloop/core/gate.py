"""Keeps tool calls in order: reads overlap, and a write runs alone."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

MAX_PARALLEL_READS = 32


class Gate:
    """Admits calls strictly in the order in which they arrive."""

    def __init__(self) -> None:
        self._line = asyncio.Lock()
        self._left = asyncio.Event()
        self._inside = 0

    @asynccontextmanager
    async def turn(self, *, read_only: bool) -> AsyncIterator[None]:
        async with self._line:
            while self._inside >= (MAX_PARALLEL_READS if read_only else 1):
                self._left.clear()
                await self._left.wait()
            if not read_only:
                yield  # a write holds up the line
                return
            self._inside += 1
        try:
            yield
        finally:
            self._inside -= 1
            self._left.set()
