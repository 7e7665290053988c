"""A run as its caller sees it, and the check that gives it a verdict."""

import asyncio
import time
import traceback
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from planloop.core.approval import Pending
from planloop.core.budget import Usage
from planloop.core.effects import Write
from planloop.core.event import Event
from planloop.core.results import ErrorKind
from planloop.core.status import Status, Verdict, describe
from planloop.core.toolset import Toolset
from planloop.util.redaction import mask_credentials
from planloop.util.threads import being_cancelled, call_any
from planloop.util.values import shorten, show_call


@dataclass(kw_only=True)
class Run:
    """What came of a task.

    Attributes:
        answer: Text, or a value of the `output=` type. None unless the status is `finished`.
        status: How the loop ended.
        reason: Why, for every status but `finished`.
        verdict: What the check found.
        verdict_reason: The reason that the check gave, or why it gave no verdict.
        trace: Every event, so it holds the work so far however the run ended.
        pending: The calls that wait for a person's decision.
        metadata: What it was given as `metadata=`, over that of the turn before it.
        conversation: The id of the first turn: its own, unless it was given `after=`.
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
    pending: list[Pending] = field(default_factory=list)
    metadata: dict[str, Any] = field(default_factory=dict)
    conversation: str = ""
    #: The name of the store that it is in.
    _store: str | None = field(default=None, repr=False, compare=False)
    #: The traces of its earlier turns that are not in that store.
    _unstored: Mapping[str, Sequence[Event]] = field(
        default_factory=dict, repr=False, compare=False
    )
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
#: How long a check waits for a write that timed out, unless its own time-out is longer.
LATE_WRITE_SECONDS = 10.0
_POLL_SECONDS = 0.25
_MAX_REASON = 2000


class Watchful(ABC):
    """A check that has to see the run from its start, and that gives its reasons."""

    @abstractmethod
    async def watch(self, environments: Sequence[tuple[Toolset, Any]]) -> None:
        """Called once they are open, before the model is asked anything."""

    @abstractmethod
    async def conclude(self, run: Run) -> tuple[Verdict, str | None]: ...

    async def __call__(self, run: Run) -> Verdict:
        return (await self.conclude(run))[0]


async def judge(run: Run, check: Check, timeout: float, writes: Sequence[Write] = ()) -> None:
    """Set the run's verdict, trying the check again until it passes or `timeout` is up."""
    if late := await _still_under_way(writes, max(timeout, LATE_WRITE_SECONDS)):
        call = shorten(show_call(late.tool, late.args), 200)
        run.verdict = Verdict.ERRORED
        run.verdict_reason = f"No check was made: {call} timed out, and may still take effect."
        return
    deadline = time.monotonic() + timeout
    while True:
        run.verdict, run.verdict_reason = await _try(run, check, max(timeout, CHECK_SECONDS))
        left = deadline - time.monotonic()
        if run.verdict == Verdict.PASS or left <= 0:
            return
        await asyncio.sleep(min(_POLL_SECONDS, left))


async def _still_under_way(writes: Sequence[Write], seconds: float) -> Write | None:
    """A write that timed out, and was not seen to end. A request goes on at its server."""
    late = [
        write
        for index, write in enumerate(writes)
        if write.result.effect == "unknown" and write.result.error_kind == ErrorKind.TIMEOUT
        if not write.result.facts.get("killed")
        # It comes again only on the word of a person, who has looked at what became of it.
        if write._threads
        or all((w.tool, w.args) != (write.tool, write.args) for w in writes[index + 1 :])
    ]
    if threads := [thread for write in late for thread in write._threads]:
        await asyncio.wait(threads, timeout=seconds)
    return next((w for w in late if not w._threads or not all(map(_returned, w._threads))), None)


def _returned(thread: asyncio.Future[Any]) -> bool:
    return thread.done() and thread.result()[1] is None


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
        if isinstance(error, AssertionError):
            line = traceback.extract_tb(error.__traceback__)[-1].line
            return Verdict.FAIL, _as_reason(str(error) or line or "An assertion failed.")
        return Verdict.ERRORED, _as_reason(f"The check raised {describe(error)}")


def _as_reason(text: str) -> str:
    return shorten(mask_credentials(text.strip()[: 10 * _MAX_REASON]), _MAX_REASON)


def _read(found: object) -> tuple[Verdict, str | None]:
    """Much that means "no" is a true value in Python, such as "fail" or `(False, "why")`."""
    match found:
        case (outcome, str() as reason) if _is_outcome(outcome):
            return _read(outcome)[0], _as_reason(reason) or None
        case (bool() | Verdict() as outcome, None):
            return _read(outcome)
        case str() if found.lower() in list(Verdict):
            return Verdict(found.lower()), None
        case None:
            return Verdict.FAIL, "The check returned None. To pass, it has to return True."
        case str() | Iterator() if found:
            pass
        case [*parts] if any(_is_bool(part) and not part for part in parts):
            pass
        case _:
            return Verdict.PASS if found else Verdict.FAIL, None
    advice = 'return True, False or (False, "why")'
    return Verdict.ERRORED, _as_reason(f"The check returned {found!r:.80}; {advice}.")


def _is_outcome(first: object) -> bool:
    """Whether a pair that starts with this is a verdict and its reason, and not a table's row."""
    return _is_bool(first) or not first or (isinstance(first, str) and first in list(Verdict))


def _is_bool(value: object) -> bool:
    return type(value).__name__ in ("bool", "bool_")  # NumPy's own is no subclass of Python's
