"""Gives a run its verdict."""

import asyncio
import time
from collections.abc import Callable
from typing import TypeAlias

from planloop.core.run import Run
from planloop.core.status import Verdict, describe
from planloop.core.threads import being_cancelled, call_any

Check: TypeAlias = Callable[[Run], object]

CHECK_SECONDS = 600.0
_POLL_SECONDS = 0.25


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
