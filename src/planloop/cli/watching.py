"""Runs an agent for a command: progress on standard error, the result on standard output."""

import contextlib
import signal
import sys
from typing import NoReturn

import typer

from planloop.agent.running import Job, perform
from planloop.agent.setup import Setup, SetupError
from planloop.cli import printing
from planloop.cli.timeline import Timeline
from planloop.core.events import (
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


class _Progress:
    def __init__(self, *, spin: bool) -> None:
        self.events: list[Event] = []
        self._console = printing.console(stderr=True)
        self._timeline = Timeline()
        self._spinner = self._console.status("waiting for the model") if spin else None

    def show(self, event: Event) -> None:
        self.events.append(event)
        # A closed pipe must not end a run part-way through its writes.
        with contextlib.suppress(OSError, SystemExit):
            if self._spinner and isinstance(event, ModelReplied | ModelFailed | RunEnded):
                self._spinner.stop()
            if isinstance(event, RunStarted):
                about = f"run {event.id} · model {event.model} · strategy {event.strategy}"
                self._console.print(printing.line((about, "dim")))
            for text in self._timeline.lines(event):
                self._console.print(text)
            if self._spinner and isinstance(event, ModelRequested):
                self._spinner.start()


def watch(setup: Setup, job: Job, *, as_json: bool) -> NoReturn:
    progress = _Progress(spin=sys.stderr.isatty() and setup.model.name != "human")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    interrupted = False
    try:
        # What a tool prints is progress too, and must not get into the result.
        with printing.showing_notices(), contextlib.redirect_stdout(sys.stderr):
            run_sync(perform(setup, Store(home()), job, progress.show))
    except SetupError as error:
        printing.refuse(str(error))
    except KeyboardInterrupt:
        interrupted = True
        if not progress.events:
            raise typer.Exit(130) from None
    summary = Summary.of(progress.events)
    errors = printing.console(stderr=True)
    errors.print()
    if as_json:
        printing.print_json(summary.record)
    elif summary.end.answer is not None:
        print(printable(as_text(summary.end.answer)), flush=True)
        errors.print()
    for text in printing.ending_lines(summary.end):
        errors.print(text)
    raise typer.Exit(130 if interrupted else printing.exit_status(summary.end))
