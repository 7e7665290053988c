"""Where in a run a call is made. This gives each call its stable address."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace

from planloop.core.repeats import Repeats
from planloop.core.status import Stop

MAX_PARALLEL_READS = 32


class ReadWriteLock:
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


@dataclass
class Scope:
    """One line of calls: the run's own, a branch of a `gather`, or the inside of a tool.

    Calls are numbered in order, so `2.1/0` is the first call of the second branch of the run's
    third call, and `3/0` is the first call made inside its fourth.
    """

    #: The run that it belongs to. A tool may start another run, which has scopes of its own.
    owner: object
    prefix: str = ""
    lock: ReadWriteLock = field(default_factory=ReadWriteLock)
    repeats: Repeats = field(default_factory=Repeats)
    #: One list for each `gather` that this is inside; a branch that stops adds its Stop.
    halts: tuple[list[Stop], ...] = ()
    ordinal: int = 0

    @property
    def here(self) -> str:
        """The address of the next call."""
        return f"{self.prefix}{self.ordinal}"

    def next_path(self) -> str:
        path = self.here
        self.ordinal += 1
        return path

    def branch(self, path: str, index: int, halt: list[Stop]) -> "Scope":
        return replace(self, prefix=f"{path}.{index}/", halts=(*self.halts, halt), ordinal=0)

    def inside(self, path: str) -> "Scope":
        # A gate of its own, since the tool holds its turn at the outer one.
        return Scope(self.owner, f"{path}/", halts=self.halts)

    def raise_if_halted(self) -> None:
        for halt in self.halts:
            if halt:
                raise halt[0]


current_scope: ContextVar[Scope | None] = ContextVar("planloop_scope", default=None)
