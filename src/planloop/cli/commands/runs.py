"""`planloop runs`, `show` and `prune`: the stored runs."""

import math
import time
from pathlib import Path
from typing import Annotated

import typer
from rich.table import Table

from planloop.cli.options.agent import read_params
from planloop.cli.options.groups import JsonFlag, Many, RunName, StoreAddress
from planloop.cli.output import terminal
from planloop.cli.output.progress import how_to_go_on, tracebacks_of
from planloop.cli.output.terminal import line
from planloop.cli.output.timeline import Timeline
from planloop.core.status import Status
from planloop.trace.deletion import prune as prune_store
from planloop.trace.events import Warned
from planloop.trace.folder import file_of
from planloop.trace.questions import pending_in
from planloop.trace.store import Query, StoreError, Summary, Traces
from planloop.trace.stores import default_store, find_run
from planloop.util.values import as_text, counted, shorten

_SHOWN = 20


def runs(
    limit: Annotated[
        int | None,
        typer.Option(min=1, help=f"How many to list. By default {_SHOWN}, or all with --json."),
    ] = None,
    status: Annotated[Status | None, typer.Option(help="Only those that ended so.")] = None,
    metadata: Annotated[
        Many, typer.Option(metavar="KEY=VALUE", help="Only those with it. VALUE is JSON, or text.")
    ] = None,
    address: StoreAddress = None,
    as_json: JsonFlag = False,
) -> None:
    """List the stored runs, newest first."""
    with terminal.setting_up():
        store = default_store(address)
        query = Query(status and status.value, read_params(metadata, "--metadata"))
        found = store.summaries(terminal.warn, query)
    if as_json:
        terminal.print_json([summary.record for summary in found[:limit]])
        return
    shown = [one for one in found[: limit or _SHOWN] if _is_whole(one, store)]
    notes = terminal.console(stderr=True)
    if not shown:
        empty = f"There are no runs in {store} yet. Start one: planloop run TASK"
        notes.print(line("No run matches." if status or metadata else empty))
        return
    out = terminal.console()
    if not out.is_terminal:
        out.width = 200
    out.print(_table(shown, out.width), soft_wrap=False)
    if len(found) > len(shown):
        notes.print(line((f"{len(found) - len(shown):,} older runs: see --limit.", "dim")))


def _is_whole(summary: Summary, store: Traces) -> bool:
    """A summary comes from the two ends of a trace, and what is between them may be damaged."""
    try:
        return not store.has(summary.start.id) or bool(store.events(summary.start.id))
    except StoreError as error:
        terminal.warn(str(error))
        return False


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
            line((end.status, terminal.status_style(end))),
            line("-" if end.verdict == "unchecked" else end.verdict),
            str(usage["llm_calls"]),
            "-" if None in tokens else f"{sum(tokens):,}",
            f"{usage['seconds']:.1f} s",
            line(shorten(" ".join(start.task.split()), max(width - (84 if roomy else 68), 12))),
        )
    return table


def show(
    run: RunName,
    full: Annotated[
        bool, typer.Option("--full", help="Add every prompt and reply, and cut or fold nothing.")
    ] = False,
    tracebacks: Annotated[
        bool, typer.Option("--tracebacks", help="Show only the tracebacks of its tools.")
    ] = False,
    address: StoreAddress = None,
    as_json: JsonFlag = False,
) -> None:
    """Show a stored run, step by step."""
    with terminal.setting_up():
        stored = find_run(run, default_store(address))
        events = stored.events()
    if tracebacks:
        _print_tracebacks(tracebacks_of(stored), as_json=as_json)
        return
    summary = Summary.of(events)
    if as_json:
        terminal.print_json(summary.record)
        return
    start, end, out = summary.start, summary.end, terminal.console()
    started = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(start.time))
    out.print(line(("task: ", "bold"), start.task))
    out.print(line((f"{started} · model {start.model} · strategy {start.strategy}", "dim")))
    out.print(line((f"{file_of(stored) or stored.traces}\n", "dim")))
    timeline = Timeline(full=full)
    for event in events:
        if isinstance(event, Warned):
            out.print(line(("warning: ", "yellow"), event.text))
        for text in timeline.lines(event):
            out.print(text)
    for text in timeline.close():
        out.print(text)
    if tracebacks_of(stored).is_file():
        out.print(line(("Add --tracebacks to see the tracebacks of its tools.", "dim")))
    out.print()
    if end.answer is not None:
        out.print(line(("answer: ", "bold"), as_text(end.answer)))
    for text in terminal.ending_lines(end):
        out.print(text)
    if pending_in(events):
        out.print(line((how_to_go_on(summary, events), "dim")))


def _print_tracebacks(file: Path, *, as_json: bool) -> None:
    try:
        text = file.read_text("utf-8", "replace").rstrip()
    except FileNotFoundError:
        text = ""
        terminal.warn("This run has no tracebacks. Only a command that shows its steps keeps them.")
    except OSError as error:
        terminal.refuse(f"{file} cannot be read: {error.strerror}.")
    if as_json:
        terminal.print_json({"tracebacks": text})
    elif text:
        terminal.console().print(line(text))


def prune(
    older_than: Annotated[
        float | None,
        typer.Option(metavar="DAYS", min=0, help="Delete runs that have been idle for this long."),
    ] = None,
    keep: Annotated[
        int | None, typer.Option(metavar="N", min=0, help="Keep the N latest runs.")
    ] = None,
    waiting_too: Annotated[
        bool, typer.Option("--all", help="Delete paused and unfinished runs too.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="List the runs, and delete nothing.")
    ] = False,
    address: StoreAddress = None,
    as_json: JsonFlag = False,
) -> None:
    """Delete old runs: their traces and their files."""
    if (older_than is None and keep is None) or math.isnan(older_than or 0):
        terminal.refuse("Say which runs to delete: --older-than DAYS, --keep N, or both.")
    with terminal.setting_up():
        deleted = prune_store(
            default_store(address),
            days=older_than,
            keep=keep,
            waiting_too=waiting_too,
            dry_run=dry_run,
            warn=terminal.warn,
        )
    if as_json:
        terminal.print_json(deleted)
        return
    for run_id in deleted:
        terminal.console().print(terminal.line(run_id))
    done = "would be deleted" if dry_run else "deleted"
    terminal.console(stderr=True).print(f"{counted(len(deleted), 'run')} {done}.")
