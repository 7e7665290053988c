"""Makes what parallel branches do depend on the order of their answers, and on nothing else."""

import asyncio
from collections import deque

# Turns of the event loop within which a branch that can go on has done so.
_QUIET_TURNS = 4


class Pacer:
    """Hands answers to branches one at a time, each once the last has had its whole effect.

    The trace holds that order, so a replay can repeat it. It does not hold how an answer was
    timed against the start or the end of a `gather`, so that must not matter.
    """

    def __init__(self) -> None:
        self._line: deque[asyncio.Future[None]] = deque()
        self._countdown = 0
        self._ticking = False

    def stir(self) -> None:
        """Note that a branch has just begun or ended."""
        self._countdown = _QUIET_TURNS

    async def turn(self) -> None:
        loop = asyncio.get_running_loop()
        self._line.append(mine := loop.create_future())
        if not self._ticking:
            self._ticking = True
            self.stir()
            loop.call_soon(self._tick)
        await mine

    def _tick(self) -> None:
        self._countdown -= 1
        if not self._countdown:
            if not (first := self._line.popleft()).cancelled():
                first.set_result(None)
            self.stir()
        self._ticking = bool(self._line)
        if self._ticking:
            asyncio.get_running_loop().call_soon(self._tick)
