"""Hands recorded answers out in the order in which they first came."""

import asyncio
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

#: Seconds to wait for a call that is next in the recording, while others are held up for it.
PATIENCE = 3.0
# Turns of the event loop that must pass with no branch moving before the next is let go.
_HOPS = 6


class Turnstile:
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

    def strike(self, *seqs: int) -> None:
        for seq in seqs:
            self.pending.pop(seq, None)
        self.stir()

    async def reach(self, seq: int) -> None:
        """Wait until everything before this has come round."""
        if self._ordered and seq in self.pending and seq != next(iter(self.pending)):
            turn = self._in_line[seq] = asyncio.get_running_loop().create_future()
            self.stir()
            try:
                await turn
            finally:
                del self._in_line[seq]

    async def drain(self, unless: Callable[[], bool]) -> None:
        """Wait until nothing is pending, `unless` holds, or nothing more comes round."""
        if (self.pending or self._at_the_end) and not unless():
            turn = asyncio.get_running_loop().create_future()
            self._at_the_end[turn] = unless
            self.stir()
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
            self.stir()

    def abandon_order(self) -> None:
        self._ordered = False
        _wake(self._in_line.values())
        self.stir()

    def stir(self) -> None:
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
