"""Where in a run a call is made, and in which order: what resume and replay depend on."""

import asyncio
from collections import OrderedDict, deque
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace

from planloop.core.budget import Repeats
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


#: Seconds to wait for a call that is next in the recording, while others are held up for it.
PATIENCE = 3.0
# Turns of the event loop that must pass with no branch moving before the next is let go.
_HOPS = 6


class RecordedOrder:
    """Holds the `seq` of each recorded start and answer that has not come round again.

    Answers are found by address, not by order. But parallel branches share state (the count of
    repeats, a list that a custom strategy adds to), so they must also finish in the old order.
    """

    def __init__(self, order: Iterable[int]) -> None:
        self.pending = OrderedDict.fromkeys(sorted(order))
        self._in_line: dict[int, asyncio.Future[None]] = {}
        self._at_the_end: dict[asyncio.Future[None], Callable[[], bool]] = {}
        self._next: asyncio.Handle | None = None
        self._ordered = True
        self._busy = 0

    def mark_done(self, *seqs: int) -> None:
        for seq in seqs:
            self.pending.pop(seq, None)
        self.note_activity()

    async def reach(self, seq: int) -> None:
        """Wait until everything before this has come round."""
        if self._ordered and seq in self.pending and seq != next(iter(self.pending)):
            turn = self._in_line[seq] = asyncio.get_running_loop().create_future()
            self.note_activity()
            try:
                await turn
            finally:
                del self._in_line[seq]

    async def drain(self, unless: Callable[[], bool]) -> None:
        """Wait until nothing is pending, `unless` holds, or nothing more comes round."""
        if (self.pending or self._at_the_end) and not unless():
            turn = asyncio.get_running_loop().create_future()
            self._at_the_end[turn] = unless
            self.note_activity()
            try:
                await turn
            finally:
                del self._at_the_end[turn]

    @contextmanager
    def busy(self) -> Iterator[None]:
        """Marks slow work that leads to a pending call, such as opening a sub-agent's toolsets."""
        self._busy += 1
        try:
            yield
        finally:
            self._busy -= 1
            self.note_activity()

    def abandon_order(self) -> None:
        self._ordered = False
        _wake(self._in_line.values())
        self.note_activity()

    def note_activity(self) -> None:
        if self._next:
            self._next.cancel()
            self._next = None
        if self._in_line or self._at_the_end:
            self._settle(_HOPS)

    def _settle(self, hops: int) -> None:
        loop = asyncio.get_running_loop()
        if hops:
            self._next = loop.call_soon(self._settle, hops - 1)
            return
        _wake(turn for turn, unless in self._at_the_end.items() if not self.pending or unless())
        if (first := next(iter(self.pending), None)) in self._in_line:
            _wake([self._in_line[first]])
        elif self.pending and not self._busy:
            self._next = loop.call_later(PATIENCE, self._give_up)

    def _give_up(self) -> None:
        if self._busy:
            return
        if self._in_line:
            self.abandon_order()
        else:
            _wake(self._at_the_end)


def _wake(turns: Iterable[asyncio.Future[None]]) -> None:
    for turn in turns:
        if not turn.done():
            turn.set_result(None)


# Turns of the event loop within which a branch that can go on has done so.
_QUIET_TURNS = 4


class BranchScheduler:
    """Hands answers to branches one at a time, each once the last has had its whole effect.

    The trace holds that order, so a replay can repeat it. It does not hold how an answer was
    timed against the start or the end of a `gather`, so that must not matter.
    """

    def __init__(self) -> None:
        self._line: deque[asyncio.Future[None]] = deque()
        self._countdown = 0
        self._ticking = False

    def note_activity(self) -> None:
        """Note that a branch has just begun or ended."""
        self._countdown = _QUIET_TURNS

    async def turn(self) -> None:
        loop = asyncio.get_running_loop()
        self._line.append(mine := loop.create_future())
        if not self._ticking:
            self._ticking = True
            self.note_activity()
            loop.call_soon(self._tick)
        await mine

    def _tick(self) -> None:
        self._countdown -= 1
        if not self._countdown:
            if not (first := self._line.popleft()).cancelled():
                first.set_result(None)
            self.note_activity()
        self._ticking = bool(self._line)
        if self._ticking:
            asyncio.get_running_loop().call_soon(self._tick)
