"""Runs an agent for a command: progress on standard error, the result on standard output."""

import contextlib
import os
import shlex
import signal
import sys
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NoReturn, TypeAlias

import typer

from planloop.agent.runner import Job, perform
from planloop.agent.setup import Setup, SetupError
from planloop.cli.output import terminal
from planloop.cli.output.patch import is_fix, print_fix
from planloop.cli.output.timeline import Timeline
from planloop.core.event import Event
from planloop.trace.events import (
    ApprovalRequested,
    CutShort,
    ModelFailed,
    ModelReplied,
    ModelRequested,
    RunEnded,
    RunStarted,
)
from planloop.trace.store import FolderStore, Summary
from planloop.util.files import home
from planloop.util.terminal import printable
from planloop.util.threads import run_sync
from planloop.util.values import as_text, counted


def tracebacks_of(trace: Path) -> Path:
    return trace.with_suffix("") / "tracebacks.log"


def keep_traceback(trace: Path, text: str) -> None:
    """Raises OSError."""
    file = tracebacks_of(trace)
    file.parent.mkdir(mode=0o700, exist_ok=True)
    with open(file, "ab", opener=lambda path, flags: os.open(path, flags, 0o600)) as log:
        log.write(f"{text}\n\n".encode("utf-8", "backslashreplace"))


Start: TypeAlias = Callable[[Callable[[Event], None]], Coroutine[Any, Any, object]]


@dataclass(frozen=True)
class Attended:
    events: list[Event]
    interrupted: bool = False
    #: What was wrong with the set-up, if that ended it.
    mistake: str | None = None


class _Progress:
    def __init__(self, *, spin: bool, earlier: Sequence[Event], trace: Path | None) -> None:
        self.events = list(earlier)
        self._trace = trace
        self._tracebacks = 0
        self._console = terminal.console(stderr=True)
        self._timeline = Timeline(live=True)
        for event in earlier:  # so that it knows which calls are still open
            self._timeline.lines(event)
        self._timeline.close()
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
                self._trace = FolderStore(home()).file_for(event.id)
                about = f"run {event.id} · model {event.model} · strategy {event.strategy}"
                self._console.print(terminal.line((about, "dim")))
            for text in self._timeline.lines(event):
                self._console.print(text)
            if self._spinner and isinstance(event, ModelRequested):
                self._spinner.start()

    def keep_traceback(self, text: str) -> bool:
        if self._trace is None:
            return False
        try:
            keep_traceback(self._trace, text)
        except OSError:
            return False
        self._tracebacks += 1
        return True

    def point_to_tracebacks(self) -> None:
        if self._trace and self._tracebacks:
            stored = self._trace.parent == FolderStore(home()).folder
            run = self._trace.stem if stored else shlex.quote(str(self._trace))
            said = (
                f"To see {counted(self._tracebacks, 'traceback')}: planloop show {run} --tracebacks"
            )
            with contextlib.suppress(OSError, SystemExit):
                self._console.print(terminal.line((said, "dim")))


def watch(setup: Setup, job: Job, *, as_json: bool) -> NoReturn:
    follow(setup, partial(perform, setup, FolderStore(home()), job), as_json=as_json)


def follow(
    setup: Setup,
    start: Start,
    *,
    as_json: bool,
    earlier: Sequence[Event] = (),
    trace: Path | None = None,
) -> NoReturn:
    """Show the events that `start` gives to its listener, then the result.

    A resumed run has `earlier` events, which are in the file `trace`.
    """
    seen = attend(setup, start, earlier, trace)
    if seen.mistake:
        terminal.refuse(seen.mistake)
    if not seen.events:
        raise typer.Exit(130)
    summary = Summary.of(seen.events)
    hint = how_to_go_on(summary, seen.events)
    report(summary, as_json=as_json, hint=hint, interrupted=seen.interrupted, events=seen.events)


def attend(
    setup: Setup, start: Start, earlier: Sequence[Event] = (), trace: Path | None = None
) -> Attended:
    """Show the events that `start` gives to its listener."""
    try:
        setup.require_ready()
    except (ValueError, ImportError) as error:
        terminal.refuse(str(error))
    spin = sys.stderr.isatty() and setup.model.name != "human"
    progress = _Progress(spin=spin, earlier=earlier, trace=trace)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        # What a tool prints is progress too, and must not get into the result.
        with (
            terminal.showing_notices(progress.keep_traceback),
            contextlib.redirect_stdout(sys.stderr),
        ):
            run_sync(start(progress.show))
    except SetupError as error:
        return Attended(progress.events, mistake=str(error))
    except KeyboardInterrupt:
        return Attended(progress.events, interrupted=True)
    finally:
        progress.point_to_tracebacks()
    return Attended(progress.events)


def report(
    summary: Summary,
    *,
    as_json: bool,
    hint: str = "",
    interrupted: bool = False,
    events: Sequence[Event] = (),
) -> NoReturn:
    errors = terminal.console(stderr=True)
    errors.print()
    refused = False
    if is_fix(summary):
        refused = print_fix(summary, events, as_json=as_json)
    elif as_json:
        terminal.print_json(summary.record)
    elif summary.end.answer is not None:
        print(printable(as_text(summary.end.answer)), flush=True)
        errors.print()
    for text in terminal.ending_lines(summary.end):
        errors.print(text)
    if hint:
        errors.print(terminal.line((hint, "dim")))
    raise typer.Exit(130 if interrupted else terminal.exit_status(summary.end) or int(refused))


def how_to_go_on(summary: Summary, events: Sequence[Event]) -> str:
    command = f"To go on: planloop resume {summary.start.id}"
    if summary.end.status == "paused":
        asked = (e for e in reversed(events) if isinstance(e, ApprovalRequested | CutShort))
        if isinstance(next(asked, None), CutShort):
            return (
                "That write may have taken effect, and making it again could double it. "
                f"Check whether it did.\n{command} --unknown skip (it did: take it as done), "
                "or --unknown retry (it did not: make it again)"
            )
        return f"{command} --approve, or --refuse"
    hints = {"cancelled": command, "budget": f"{command}, with a higher limit"}
    return hints.get(summary.end.status, "")
