"""Gives a run its verdict."""

import asyncio
import time
from collections.abc import Callable
from typing import TypeAlias

from planloop.core.run import Run
from planloop.core.status import Verdict, describe
from planloop.core.threads import being_cancelled, call_any

Check: TypeAlias = Callable[[Run], object]

_POLL_SECONDS = 0.25


async def judge(run: Run, check: Check, timeout: float) -> None:
    """Set the run's verdict, trying the check again until it passes or `timeout` is up."""
    deadline = time.monotonic() + timeout
    while True:
        run.verdict, run.verdict_reason = await _try(run, check)
        left = deadline - time.monotonic()
        if run.verdict == Verdict.PASS or left <= 0:
            return
        await asyncio.sleep(min(_POLL_SECONDS, left))


async def _try(run: Run, check: Check) -> tuple[Verdict, str | None]:
    try:
        found = await call_any(check, run)
        # "fail" is a true value in Python, and must not read as a pass.
        if isinstance(found, str) and found in list(Verdict):
            return Verdict(found), None
        return Verdict.PASS if found else Verdict.FAIL, None
    except (Exception, SystemExit, asyncio.CancelledError) as error:
        if being_cancelled():
            raise
        return Verdict.ERRORED, f"The check raised {describe(error)}"
