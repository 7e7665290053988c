"""Makes parallel branches take their answers in an order that a replay can repeat."""

import asyncio
from collections import OrderedDict, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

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
