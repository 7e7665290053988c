"""A run as its caller sees it, and the check that gives it a verdict."""

import asyncio
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from planloop.core.budget import Usage
from planloop.core.event import Event
from planloop.core.status import Status, Verdict, describe
from planloop.core.toolset import Toolset
from planloop.util.threads import being_cancelled, call_any


@dataclass(kw_only=True)
class Run:
    """What came of a task.

    Attributes:
        answer: Text, or a value of the `output=` type. None unless the status is `finished`.
        status: How the loop ended.
        reason: Why, for every status but `finished`.
        verdict: What the check found.
        verdict_reason: What the check raised, or the reason that a built-in check gave.
        trace: Every event, so it holds the work so far however the run ended.
    """

    id: str
    task: str
    answer: Any
    status: Status
    reason: str | None
    verdict: Verdict = Verdict.UNCHECKED
    verdict_reason: str | None = None
    usage: Usage
    trace: list[Event] = field(repr=False)
    _environments: list[tuple[Toolset, Any]] = field(default_factory=list, repr=False)

    def environment(self, toolset: Toolset | type[Toolset]) -> Any:
        """This run's instance of a toolset, given the toolset or its class.

        It is open while the check runs, and closed afterwards.
        """
        for owner, environment in self._environments:
            if owner is toolset or (isinstance(toolset, type) and isinstance(owner, toolset)):
                return environment
        raise LookupError(f"This run did not open the toolset {toolset!r}.")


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
