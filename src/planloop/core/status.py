"""How a run ended, and whether it worked: two separate facts."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from typing import NoReturn


class Status(StrEnum):
    FINISHED = "finished"
    INFEASIBLE = "infeasible"
    BUDGET = "budget"
    STUCK = "stuck"
    PAUSED = "paused"
    CANCELLED = "cancelled"
    ERROR = "error"
    #: Only on a run that was loaded: it is still going, or its process was killed.
    UNFINISHED = "unfinished"


#: Endings that the strategy came to by itself, and would come to again.
CONCLUDED = (Status.FINISHED, Status.INFEASIBLE, Status.STUCK)


class Verdict(StrEnum):
    PASS = "pass"
    FAIL = "fail"
    ERRORED = "errored"
    UNCHECKED = "unchecked"


class Stop(BaseException):
    """Ends a run without an answer.

    Like a cancellation it is not an `Exception`, so that the `except Exception` of a tool or a
    custom strategy cannot swallow a spent budget.
    """

    def __init__(self, status: Status, reason: str, limit: str | None = None) -> None:
        super().__init__(reason)
        self.status = status
        self.reason = reason
        #: The field of the budget that was spent, if one was.
        self.limit = limit


class Halt(Stop):
    """Ends the whole run, from whichever branch or sub-agent it comes."""


class HaltFlag:
    """Keeps a run's first Halt, so that no other branch goes on and no strategy can swallow it."""

    halt: Halt | None = None

    def set(self, halt: Halt) -> NoReturn:
        self.halt = self.halt or halt
        raise self.halt

    def check(self) -> None:
        if self.halt:
            raise self.halt


@contextmanager
def unwrapping_stops() -> Iterator[None]:
    """Let a Stop that was raised inside a user's `asyncio.TaskGroup` come out as itself."""
    try:
        yield
    except BaseExceptionGroup as group:
        found: BaseException | None = group.subgroup(Stop)
        while isinstance(found, BaseExceptionGroup):
            found = found.exceptions[0]
        if found is None:
            raise
        raise found from None


def describe(error: BaseException) -> str:
    """An exception as one line that names its kind."""
    try:
        text = str(error).strip()
    except Exception:  # a broken __str__ must not hide the fault it describes
        text = ""
    return f"{type(error).__name__}: {text}" if text else type(error).__name__
