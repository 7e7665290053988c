"""`planloop show`."""

import time
from typing import Annotated

import typer

from planloop.cli import options, printing
from planloop.cli.printing import line
from planloop.cli.timeline import Timeline
from planloop.core.events import Warned
from planloop.core.store import Store, Summary, TraceError, home, read_trace
from planloop.core.values import as_text


def show(
    run: options.RunName,
    full: Annotated[
        bool, typer.Option("--full", help="Add every prompt and reply, and cut nothing.")
    ] = False,
    as_json: printing.JsonFlag = False,
) -> None:
    """Show a stored run, step by step."""
    try:
        file = Store(home()).find(run)
        events = read_trace(file)
    except TraceError as error:
        printing.refuse(str(error))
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
    out.print()
    if end.answer is not None:
        out.print(line(("answer: ", "bold"), as_text(end.answer)))
    for text in printing.ending_lines(end):
        out.print(text)
