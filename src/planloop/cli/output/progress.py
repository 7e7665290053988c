"""Runs an agent for a command: progress on standard error, the result on standard output."""

import contextlib
import os
import shlex
import signal
import sys
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import asdict, dataclass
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
    ModelFailed,
    ModelReplied,
    ModelRequested,
    RunEnded,
    RunStarted,
)
from planloop.trace.folder import file_of
from planloop.trace.questions import pending_in
from planloop.trace.store import StoredRun, StoreError, Summary, Traces
from planloop.trace.stores import default_store
from planloop.util.terminal import printable
from planloop.util.threads import run_sync
from planloop.util.values import as_text, counted


def tracebacks_of(run: StoredRun) -> Path:
    return run.files / "tracebacks.log"


def keep_traceback(run: StoredRun, text: str) -> None:
    """Raises OSError."""
    file = tracebacks_of(run)
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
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
    def __init__(self, *, spin: bool, earlier: Sequence[Event], trace: StoredRun | Traces) -> None:
        self.events = list(earlier)
        self._trace = trace if isinstance(trace, StoredRun) else None
        self._store = trace.traces if isinstance(trace, StoredRun) else trace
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
                self._trace = StoredRun(self._store, event.id)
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
            file = file_of(self._trace)
            is_outside = file and str(self._store) != str(default_store())
            run = shlex.quote(str(file)) if is_outside else self._trace.key
            said = (
                f"To see {counted(self._tracebacks, 'traceback')}: planloop show {run} --tracebacks"
            )
            with contextlib.suppress(OSError, SystemExit):
                self._console.print(terminal.line((said, "dim")))


def watch(setup: Setup, job: Job, *, as_json: bool, address: str | None = None) -> NoReturn:
    with terminal.setting_up():
        store = default_store(address)
    follow(setup, partial(perform, setup, store, job), as_json=as_json, trace=store)


def follow(
    setup: Setup,
    start: Start,
    *,
    as_json: bool,
    earlier: Sequence[Event] = (),
    trace: StoredRun | Traces | None = None,
) -> NoReturn:
    """Show the events that `start` gives to its listener, then the result.

    A resumed run has `earlier` events, and `trace` is that run. Otherwise it is the store.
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
    setup: Setup,
    start: Start,
    earlier: Sequence[Event] = (),
    trace: StoredRun | Traces | None = None,
) -> Attended:
    """Show the events that `start` gives to its listener."""
    try:
        setup.require_ready()
    except (ValueError, ImportError) as error:
        terminal.refuse(str(error))
    spin = sys.stderr.isatty() and setup.model.name != "human"
    progress = _Progress(spin=spin, earlier=earlier, trace=trace or default_store())
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        # What a tool prints is progress too, and must not get into the result.
        with (
            terminal.showing_notices(progress.keep_traceback),
            contextlib.redirect_stdout(sys.stderr),
        ):
            run_sync(start(progress.show))
    except (SetupError, StoreError) as error:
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
        waiting = [asdict(call) for call in pending_in(events)] if events else []
        terminal.print_json(summary.record | ({"pending": waiting} if waiting else {}))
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
    if summary.end.status == "paused" and (pending := pending_in(events)):
        call = pending[-1]
        if call.kind == "unknown":
            return (
                "That write may have taken effect, and making it again could double it. "
                f"Check whether it did.\n{command} {call.id} --unknown skip (it did: take it as "
                "done), or --unknown retry (it did not: make it again)"
            )
        if call.kind == "question":
            return f"{command} {call.id} --answer TEXT"
        return f"{command} --approve {call.id}, or --refuse {call.id}"
    hints = {"cancelled": command, "budget": f"{command}, with a higher limit"}
    return hints.get(summary.end.status, "")
