"""What a program gets when it reaches for the clock, random numbers, a file or a module."""

import random
from datetime import tzinfo
from typing import Any

from planloop.core.interface import Context
from planloop.strategies.program.sandbox import HostCall, Raise

#: The most that a program may sleep with no call of a tool between.
MAX_SLEEP = 600

_MAX_RANDOM_BYTES = 2**16


class Overslept(Exception):
    """A program would sleep for longer than it may."""


class System:
    """Sleeps are put off until they could be noticed, so an endless loop of them ends at once."""

    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._owed = self._idle = 0.0
        self.slept = False

    async def answer(self, call: HostCall) -> Any:
        """Raises Raise or Overslept."""
        if call.name in ("time.sleep", "asyncio.sleep"):
            self._owed += call.args[0]
            self._idle += call.args[0]
            if self._idle > MAX_SLEEP:
                raise Overslept(f"It would sleep for over {MAX_SLEEP} seconds between two calls.")
            return None
        if call.name in ("time.time", "datetime.now", "date.today"):
            await self.catch_up()
            return await self._time(call)
        if call.name == "os.urandom" and call.args[0] <= _MAX_RANDOM_BYTES:
            return random.Random(await self._ctx.random_seed()).randbytes(call.args[0])
        raise denied(call)

    async def catch_up(self) -> None:
        owed, self._owed = self._owed, 0.0
        if owed:
            self.slept = True
            await self._ctx.sleep(owed)

    async def before_tool(self) -> None:
        self._idle = 0.0
        await self.catch_up()

    async def _time(self, call: HostCall) -> Any:
        now = await self._ctx.now()
        if call.name == "time.time":
            return now.timestamp()
        if call.name == "date.today":
            return now.date()
        zone = call.args[0] if call.args else None
        return now.astimezone(zone) if isinstance(zone, tzinfo) else now.replace(tzinfo=None)


def denied(call: HostCall) -> Raise:
    if not call.is_system:
        return Raise(NameError(f"name {call.name!r} is not defined"))
    if call.name == "import":
        return Raise(ModuleNotFoundError(f"No module named {call.args[0]!r}"))
    return Raise(PermissionError("A program has no files, network, environment or processes."))
