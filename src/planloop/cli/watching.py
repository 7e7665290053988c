"""Runs an agent for a command: progress on standard error, the result on standard output."""

import contextlib
import signal
import sys
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NoReturn, TypeAlias

import typer

from planloop.agent.running import Job, perform
from planloop.agent.setup import Setup, SetupError
from planloop.cli import printing
from planloop.cli.fix_report import is_fix, print_fix
from planloop.cli.timeline import Timeline
from planloop.core.events import (
    ApprovalRequested,
    CutShort,
    Event,
    ModelFailed,
    ModelReplied,
    ModelRequested,
    RunEnded,
    RunStarted,
)
from planloop.core.store import Store, Summary, home
from planloop.core.terminal import printable
from planloop.core.threads import run_sync
from planloop.core.values import as_text

Start: TypeAlias = Callable[[Callable[[Event], None]], Coroutine[Any, Any, object]]


@dataclass(frozen=True)
class Attended:
    events: list[Event]
    interrupted: bool = False
    #: What was wrong with the set-up, if that ended it.
    mistake: str | None = None


class _Progress:
    def __init__(self, *, spin: bool, earlier: Sequence[Event]) -> None:
        self.events = list(earlier)
        self._console = printing.console(stderr=True)
        self._timeline = Timeline()
        for event in earlier:  # so that it knows which calls are still open
            self._timeline.lines(event)
        self._spinner = self._console.status("waiting for the model") if spin else None

    def show(self, event: Event) -> None:
        self.events.append(event)
        # A closed pipe must not end a run part-way through its writes.
        with contextlib.suppress(OSError, SystemExit):
            if self._spinner and isinstance(
                event, ModelReplied | ModelFailed | RunEnded | ApprovalRequested
            ):
                self._spinner.stop()
            if isinstance(event, RunStarted):
                about = f"run {event.id} · model {event.model} · strategy {event.strategy}"
                self._console.print(printing.line((about, "dim")))
            for text in self._timeline.lines(event):
                self._console.print(text)
            if self._spinner and isinstance(event, ModelRequested):
                self._spinner.start()


def watch(setup: Setup, job: Job, *, as_json: bool) -> NoReturn:
    follow(setup, partial(perform, setup, Store(home()), job), as_json=as_json)


def follow(setup: Setup, start: Start, *, as_json: bool, earlier: Sequence[Event] = ()) -> NoReturn:
    """Show the events that `start` gives to its listener, then the result."""
    seen = attend(setup, start, earlier)
    if seen.mistake:
        printing.refuse(seen.mistake)
    if not seen.events:
        raise typer.Exit(130)
    summary = Summary.of(seen.events)
    hint = how_to_go_on(summary, seen.events)
    report(summary, as_json=as_json, hint=hint, interrupted=seen.interrupted, events=seen.events)


def attend(setup: Setup, start: Start, earlier: Sequence[Event] = ()) -> Attended:
    """Show the events that `start` gives to its listener."""
    try:
        setup.require_ready()
    except (ValueError, ImportError) as error:
        printing.refuse(str(error))
    progress = _Progress(spin=sys.stderr.isatty() and setup.model.name != "human", earlier=earlier)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        # What a tool prints is progress too, and must not get into the result.
        with printing.showing_notices(), contextlib.redirect_stdout(sys.stderr):
            run_sync(start(progress.show))
    except SetupError as error:
        return Attended(progress.events, mistake=str(error))
    except KeyboardInterrupt:
        return Attended(progress.events, interrupted=True)
    return Attended(progress.events)


def report(
    summary: Summary,
    *,
    as_json: bool,
    hint: str = "",
    interrupted: bool = False,
    events: Sequence[Event] = (),
) -> NoReturn:
    errors = printing.console(stderr=True)
    errors.print()
    refused = False
    if is_fix(summary):
        refused = print_fix(summary, events, as_json=as_json)
    elif as_json:
        printing.print_json(summary.record)
    elif summary.end.answer is not None:
        print(printable(as_text(summary.end.answer)), flush=True)
        errors.print()
    for text in printing.ending_lines(summary.end):
        errors.print(text)
    if hint:
        errors.print(printing.line((hint, "dim")))
    raise typer.Exit(130 if interrupted else printing.exit_status(summary.end) or int(refused))


def how_to_go_on(summary: Summary, events: Sequence[Event]) -> str:
    command = f"To go on: planloop resume {summary.start.id}"
    if summary.end.status == "paused":
        asked = (e for e in reversed(events) if isinstance(e, ApprovalRequested | CutShort))
        if isinstance(next(asked, None), CutShort):
            return f"{command} --unknown retry (run it again), or --unknown skip (take it as done)"
        return f"{command} --approve, or --refuse"
    hints = {"cancelled": command, "budget": f"{command}, with a higher limit"}
    return hints.get(summary.end.status, "")
