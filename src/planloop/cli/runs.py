"""`planloop runs`."""

import time
from typing import Annotated

import typer
from rich.table import Table

from planloop.cli import printing
from planloop.cli.printing import line
from planloop.trace.store import Store, Summary
from planloop.util.files import home
from planloop.util.values import shorten

_SHOWN = 20


def runs(
    limit: Annotated[
        int | None,
        typer.Option(min=1, help=f"How many to list. By default {_SHOWN}, or all with --json."),
    ] = None,
    as_json: printing.JsonFlag = False,
) -> None:
    """List the stored runs, newest first."""
    store = Store(home())
    found = store.summaries(printing.warn)
    if as_json:
        printing.print_json([summary.record for summary in found[:limit]])
        return
    shown = found[: limit or _SHOWN]
    notes = printing.console(stderr=True)
    if not shown:
        notes.print(line(f"There are no runs in {store.folder} yet. Start one: planloop run TASK"))
        return
    out = printing.console()
    if not out.is_terminal:
        out.width = 200
    out.print(_table(shown, out.width), soft_wrap=False)
    if len(found) > len(shown):
        notes.print(line((f"{len(found) - len(shown):,} older runs: see --limit.", "dim")))


def _table(summaries: list[Summary], width: int) -> Table:
    roomy = width >= 120
    table = Table(box=None, pad_edge=False, header_style="bold")
    for title in ("run", "started", "status", "check", "calls", "tokens", "time", "task"):
        figure = title in ("calls", "tokens", "time")
        table.add_column(title, no_wrap=True, justify="right" if figure else "left")
    for summary in summaries:
        start, end, usage = summary.start, summary.end, summary.end.usage
        tokens = usage["input_tokens"], usage["output_tokens"]
        table.add_row(
            line(start.id if roomy else start.id[-8:]),  # its end is enough for `show`
            time.strftime("%b %d %H:%M", time.localtime(start.time)),
            line((end.status, printing.status_style(end))),
            line("-" if end.verdict == "unchecked" else end.verdict),
            str(usage["llm_calls"]),
            "-" if None in tokens else f"{sum(tokens):,}",
            f"{usage['seconds']:.1f} s",
            line(shorten(" ".join(start.task.split()), max(width - (84 if roomy else 68), 12))),
        )
    return table
