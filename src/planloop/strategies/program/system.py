"""What a program gets when it reaches for the clock, random numbers, a file or a module."""

import random
from datetime import datetime, tzinfo
from typing import Any

from planloop.core.context import Context
from planloop.strategies.program.sandbox import HostCall, Raise

#: The most that a program may sleep with no call of a tool between.
MAX_SLEEP = 600
#: Readings of the clock with no call of a tool between.
MAX_READINGS = 10_000

# After this many readings in a row the clock stands still, so that they do not fill the trace.
_FRESH_READINGS = 100
_CLOCK = ("time.time", "datetime.now", "date.today")
_MAX_RANDOM_BYTES = 2**16


class Idle(Exception):
    """A program waits for longer than it may."""


class System:
    """Sleeps are put off until they could be noticed, so an endless loop of them ends at once."""

    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._owed = self._idle = 0.0
        self._readings = 0
        self._now: datetime | None = None
        self.slept = False

    async def answer(self, call: HostCall) -> Any:
        """Raises Raise or Idle."""
        if call.name in ("time.sleep", "asyncio.sleep"):
            self._owed += call.args[0]
            self._idle += call.args[0]
            if self._idle > MAX_SLEEP:
                raise Idle(f"It would sleep for over {MAX_SLEEP} seconds between two calls.")
            return None
        if reads_clock(call):
            await self.catch_up()
            return await self._time(call)
        if call.name == "os.urandom" and call.args[0] <= _MAX_RANDOM_BYTES:
            return random.Random(await self._ctx.random_seed()).randbytes(call.args[0])
        raise denied(call)

    async def catch_up(self) -> None:
        owed, self._owed = self._owed, 0.0
        if owed:
            self.slept, self._now = True, None
            await self._ctx.sleep(owed)

    async def before_tool(self) -> None:
        self._idle, self._readings = 0.0, 0
        await self.catch_up()

    async def _time(self, call: HostCall) -> Any:
        self._readings += 1
        if self._readings > MAX_READINGS:
            raise Idle(f"It read the clock over {MAX_READINGS:,} times in a row: use time.sleep.")
        if self._now is None or self._readings <= _FRESH_READINGS:
            self._now = await self._ctx.now()
        now = self._now
        if call.name == "time.time":
            return now.timestamp()
        if call.name == "date.today":
            return now.date()
        zone = call.args[0] if call.args else None
        return now.astimezone(zone) if isinstance(zone, tzinfo) else now.replace(tzinfo=None)


def reads_clock(call: HostCall) -> bool:
    return call.is_system and call.name in _CLOCK


def denied(call: HostCall) -> Raise:
    if not call.is_system:
        return Raise(NameError(f"name {call.name!r} is not defined"))
    if call.name == "import":
        return Raise(ModuleNotFoundError(f"No module named {call.args[0]!r}"))
    return Raise(PermissionError("A program has no files, network, environment or processes."))
