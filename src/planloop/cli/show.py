"""`planloop show`."""

import time
from pathlib import Path
from typing import Annotated

import typer

from planloop.cli import options, printing
from planloop.cli.printing import line
from planloop.cli.timeline import Timeline
from planloop.cli.tracebacks import tracebacks_of
from planloop.trace.events import Warned
from planloop.trace.store import Store, Summary, TraceError, read_trace
from planloop.util.files import home
from planloop.util.values import as_text


def show(
    run: options.RunName,
    full: Annotated[
        bool, typer.Option("--full", help="Add every prompt and reply, and cut or fold nothing.")
    ] = False,
    tracebacks: Annotated[
        bool, typer.Option("--tracebacks", help="Show only the tracebacks of its tools.")
    ] = False,
    as_json: printing.JsonFlag = False,
) -> None:
    """Show a stored run, step by step."""
    try:
        file = Store(home()).find(run)
        events = read_trace(file)
    except TraceError as error:
        printing.refuse(str(error))
    if tracebacks:
        _print_tracebacks(tracebacks_of(file), as_json=as_json)
        return
    summary = Summary.of(events)
    if as_json:
        printing.print_json(summary.record)
        return
    start, end, out = summary.start, summary.end, printing.console()
    started = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(start.time))
    out.print(line(("task: ", "bold"), start.task))
    out.print(line((f"{started} · model {start.model} · strategy {start.strategy}", "dim")))
    out.print(line((f"{file}\n", "dim")))
    timeline = Timeline(full=full)
    for event in events:
        if isinstance(event, Warned):
            out.print(line(("warning: ", "yellow"), event.text))
        for text in timeline.lines(event):
            out.print(text)
    for text in timeline.close():
        out.print(text)
    if tracebacks_of(file).is_file():
        out.print(line(("Add --tracebacks to see the tracebacks of its tools.", "dim")))
    out.print()
    if end.answer is not None:
        out.print(line(("answer: ", "bold"), as_text(end.answer)))
    for text in printing.ending_lines(end):
        out.print(text)


def _print_tracebacks(file: Path, *, as_json: bool) -> None:
    try:
        text = file.read_text("utf-8", "replace").rstrip()
    except FileNotFoundError:
        text = ""
        printing.warn("This run has no tracebacks. Only a command that shows its steps keeps them.")
    except OSError as error:
        printing.refuse(f"{file} cannot be read: {error.strerror}.")
    if as_json:
        printing.print_json({"tracebacks": text})
    elif text:
        printing.console().print(line(text))
