"""The programs in a trace, for those who show one."""

import re

from planloop.core.event import Event
from planloop.trace.events import (
    ApprovalRequested,
    CutShort,
    ProgramEnded,
    ProgramStarted,
    Restarted,
    ToolCalled,
)
from planloop.trace.transcript import scopes_around

#: The events that say which line of which program they come from.
FromLine = ToolCalled | ApprovalRequested | CutShort

_ENDINGS = {
    "finished": "gave the answer",
    "ended": "ran to its end",
    "invalid": "failed before it ran",
    "raised": "failed",
    "repeat": "stopped at a repeated write",
    "misfit": "gave an answer of the wrong type",
    "limit": "met a limit",
    "crashed": "crashed",
}


class Programs:
    """Takes a run's events in order. Each agent numbers its own programs."""

    def __init__(self) -> None:
        self._started: dict[tuple[str, int], ProgramStarted] = {}
        self._running: dict[str, ProgramStarted] = {}

    def take(self, event: Event) -> None:
        agent = event.path.rpartition("/")[0]
        if isinstance(event, ProgramStarted):
            self._started[agent, event.number] = self._running[agent] = event
        elif isinstance(event, ProgramEnded | Restarted):
            self._running.pop(agent, None)

    def of(self, event: Event) -> ProgramStarted | None:
        """The program that an event names. For other events, the one that is running there.

        A call names an earlier program if it is made in a function that was defined there.
        """
        if not isinstance(event, FromLine | ProgramEnded):
            return self.running_at(event.path)
        number = event.number if isinstance(event, ProgramEnded) else event.program
        found = (self._started.get((scope, number or 0)) for scope in scopes_around(event.path))
        return next(filter(None, found), None)

    def running_at(self, path: str) -> ProgramStarted | None:
        return next(filter(None, map(self._running.get, scopes_around(path))), None)


def source_lines(program: ProgramStarted) -> list[str]:
    """As Python counts them. `splitlines` would also break at a form feed or U+2028."""
    return re.split(r"\r\n?|\n", program.source.rstrip())


def source_line(program: ProgramStarted, number: int | None) -> str:
    lines = source_lines(program)
    return lines[number - 1] if number and 0 < number <= len(lines) else ""


def went_wrong(end: ProgramEnded) -> bool:
    return end.state not in ("finished", "ended")


def describe_ending(end: ProgramEnded) -> str:
    """Words that follow "program 2"."""
    return _ENDINGS.get(end.state, f"ended as {end.state}")
