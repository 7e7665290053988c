"""Gives a run its verdict."""

import asyncio
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from planloop.core.run import Run
from planloop.core.status import Verdict, describe
from planloop.core.threads import being_cancelled, call_any
from planloop.core.toolset import Toolset

Check: TypeAlias = Callable[[Run], object]

CHECK_SECONDS = 600.0
_POLL_SECONDS = 0.25


class Watchful(ABC):
    """A check that has to see the run from its start, and that gives its reasons."""

    @abstractmethod
    async def watch(self, environments: Sequence[tuple[Toolset, Any]]) -> None:
        """Called once they are open, before the model is asked anything."""

    @abstractmethod
    async def conclude(self, run: Run) -> tuple[Verdict, str | None]: ...

    async def __call__(self, run: Run) -> Verdict:
        return (await self.conclude(run))[0]


async def judge(run: Run, check: Check, timeout: float) -> None:
    """Set the run's verdict, trying the check again until it passes or `timeout` is up."""
    deadline = time.monotonic() + timeout
    while True:
        run.verdict, run.verdict_reason = await _try(run, check, max(timeout, CHECK_SECONDS))
        left = deadline - time.monotonic()
        if run.verdict == Verdict.PASS or left <= 0:
            return
        await asyncio.sleep(min(_POLL_SECONDS, left))


async def _try(run: Run, check: Check, seconds: float) -> tuple[Verdict, str | None]:
    timer = asyncio.timeout(seconds)
    try:
        async with timer:
            if isinstance(check, Watchful):
                return await check.conclude(run)
            return _read(await call_any(check, run))
    except (Exception, SystemExit, asyncio.CancelledError) as error:
        if being_cancelled():
            raise
        if timer.expired():
            return Verdict.ERRORED, f"The check had not returned after {seconds:g} seconds."
        return Verdict.ERRORED, f"The check raised {describe(error)}"


def _read(found: object) -> tuple[Verdict, str | None]:
    # "fail" and (False, "why") are true values in Python, and must not read as a pass.
    if isinstance(found, str) and found.lower() in list(Verdict):
        return Verdict(found.lower()), None
    pair = isinstance(found, tuple) and bool(found) and isinstance(found[0], bool)
    if pair or (isinstance(found, str) and found):
        return Verdict.ERRORED, f"The check returned {found!r:.80}; return True or False."
    return Verdict.PASS if found else Verdict.FAIL, None
