"""Runs a routine for a command: progress on standard error, the result on standard output."""

import contextlib
import signal
import sys
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import NoReturn

import typer
from rich import progress
from rich.text import Text

from planloop.agent.runner import perform
from planloop.agent.setup import SetupError
from planloop.cli.output import terminal
from planloop.cli.output.progress import follow
from planloop.core.event import Event
from planloop.routines import Routine
from planloop.routines.batch.results import Results, RowResult, Summary
from planloop.routines.batch.rows import rows_from
from planloop.routines.batch.runner import Batching, Options
from planloop.routines.run.runner import Runner
from planloop.trace.stores import default_store
from planloop.util.files import home
from planloop.util.terminal import is_interactive
from planloop.util.threads import run_sync
from planloop.util.values import as_text, counted, digest, shorten

_STATUSES = {"cancelled": 130, "paused": 4, "errored": 3}
_STYLES = {"passed": "green", "pending": "dim", "errored": "red"}
_LISTED = 20
_NEXT = {
    "unknown": "see what took effect. Then run this again with --done ROW for each that did, and "
    "--unknown retry for the rest.",
    "errored": "mend the cause, and run this again.",
    "failed": "nothing was changed. Mend the rows or the routine, and run this again.",
    "pending": "run this again.",
}


def once(
    routine: Routine, runner: Runner, inputs: dict[str, str], *, dry_run: bool, as_json: bool
) -> NoReturn:
    setup, job = runner.prepare(inputs)
    if dry_run:
        if problem := runner.problem_with(inputs):
            raise SetupError(problem)
        if as_json:
            terminal.print_json({"task": job.task})
        else:
            terminal.console().print(terminal.line(f"Would run: {job.task}"))
        raise typer.Exit

    async def start(listener: Callable[[Event], None]) -> None:
        _offer(routine, routine.mended(await perform(setup, default_store(), job, listener)))

    follow(setup, start, as_json=as_json)


def batch(
    routine: Routine,
    runner: Runner,
    shared: dict[str, str],
    files: tuple[Path, Path],
    options: Options,
    *,
    as_json: bool,
) -> NoReturn:
    """`shared` holds the inputs that are the same for every row; `files` the rows and results."""
    script = runner.source.script
    with terminal.showing_notices():
        rows, results = rows_from(files[0], script, dict(shared)), Results(files[1], script)
    counts: Counter[str] = Counter()
    errors = terminal.console(stderr=True)
    asks = is_interactive() and runner.setup.approve is not None  # a bar would hide the question
    bar = progress.Progress(
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TextColumn("{task.description}"),
        progress.TimeRemainingColumn(),
        progress.TextColumn("left"),
        console=errors,
        transient=True,
        disable=not errors.is_terminal or asks or options.dry_run,
    )
    counter = bar.add_task("", total=None)

    def show(row: RowResult) -> None:
        counts[row.outcome] += 1
        bar.update(counter, advance=1, description=_counted(counts))
        with contextlib.suppress(OSError, SystemExit):  # a closed pipe must not end the batch
            if bar.disable or row.outcome != "passed":
                errors.print(_line(row))

    batching = Batching(runner, rows, default_store(), results, replace(options, on_row=show))
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    interrupted = False
    try:
        with terminal.showing_notices(), contextlib.redirect_stdout(sys.stderr), bar:
            run_sync(batching.go(lambda: bar.update(counter, total=batching.planned)))
    except KeyboardInterrupt:
        interrupted = True
    done = batching.batch
    if interrupted:
        done = replace(done, status="cancelled", reason="The batch was interrupted.")
    diff = _offer(routine, routine._with(batching.runner.source))
    if as_json:
        record = {name: getattr(done, name) for name in ("status", "reason", "ran", "llm_calls")}
        record |= {"counts": done.counts, "results": str(files[1]), "diff": diff}
        terminal.print_json(record | {"rows": [asdict(row) for row in done.rows]})
    else:
        _summarise(done, files[1], batching.planned if options.dry_run else None)
    has_failed = done.status == "stopped" or "failed" in done.counts
    raise typer.Exit(_STATUSES.get(done.status, int(has_failed)))


def _counted(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {outcome}" for outcome, count in counts.items())


def _line(row: RowResult) -> Text:
    values = shorten(", ".join(" ".join(as_text(one).split()) for one in row.inputs.values()), 100)
    reason = f": {shorten(' '.join(row.reason.split()), 400)}" if row.reason else ""
    outcome = (row.outcome, _STYLES.get(row.outcome, "yellow"))
    return terminal.line(f"row {row.number} ({values}) ", outcome, reason)


def _summarise(done: Summary, results: Path, would_run: int | None) -> None:
    errors, out = terminal.console(stderr=True), terminal.console()
    if done.reason:
        errors.print(terminal.line((done.reason, "yellow")))
    if unknown := [row for row in done.rows if row.outcome == "unknown"]:
        for row in unknown[:_LISTED]:
            see = f"See: planloop show {row.run}" if row.run else ""
            errors.print(_line(row), terminal.line((see, "dim")))
    counts = _counted(done.counts)
    if would_run is None:
        ran = f"{done.ran:,} run now, with {counted(done.llm_calls, 'model call')}"
        said = f"{done.status}: {counts} ({ran}). Results: {results}"
    else:
        said = f"Dry run: {counts}. {counted(would_run, 'row')} would be tried."
    out.print(terminal.line(said))
    for outcome, advice in _NEXT.items() if would_run is None else ():
        if count := done.counts.get(outcome):
            errors.print(terminal.line(f"For the {counted(count, f'{outcome} row')}: {advice}"))


def _offer(routine: Routine, mended: Routine | None) -> str | None:
    """Show the mended routine as a diff, and keep that beside the traces."""
    if mended is None:
        return None
    diff, errors = routine.diff(mended), terminal.console(stderr=True)
    errors.print()
    for text in diff.splitlines():
        errors.print(terminal.line((text, {"+": "green", "-": "red"}.get(text[:1], "dim"))))
    name = routine._source.name
    file = home() / "mended" / f"{digest(str(mended))[:8]}-{Path(name).name}"
    try:
        file.parent.mkdir(exist_ok=True)
        file.write_text(str(mended), "utf-8")
        errors.print(terminal.line(f"To keep the mended routine, copy {file} over {name}."))
    except OSError as error:
        terminal.warn(f"The mended routine cannot be kept in {file.parent}: {error.strerror}.")
    return diff
