"""Runs a routine for a command: progress on standard error, the result on standard output."""

import contextlib
import signal
import sys
from collections.abc import Callable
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
from planloop.routines.batch.rows import Results, Row, RowResult, Summary, read_rows
from planloop.routines.batch.runner import Batching, Options
from planloop.routines.run.runner import Runner
from planloop.trace.stores import default_store
from planloop.util.files import home
from planloop.util.terminal import is_interactive
from planloop.util.threads import run_sync
from planloop.util.values import as_text, counted, digest, shorten

_STATUSES = {"cancelled": 130, "paused": 4, "errored": 3}
_STYLES = {"passed": "green", "pending": "dim", "errored": "red"}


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
    rows, results = _rows(routine, files[0], shared), Results(files[1], runner.source.script)
    errors = terminal.console(stderr=True)
    asks = is_interactive() and runner.setup.approve is not None  # a bar would hide the question
    bar = progress.Progress(
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
        console=errors,
        transient=True,
        disable=not errors.is_terminal or asks or options.dry_run,
    )
    counter = bar.add_task("", total=None)

    def show(row: RowResult) -> None:
        bar.advance(counter)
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


def _rows(routine: Routine, file: Path, shared: dict[str, str]) -> list[Row]:
    if unknown := [name for name in shared if name not in routine.inputs]:
        raise SetupError(f"The routine has no input {unknown[0]!r}.")
    if not (names := [name for name in routine.inputs if name not in shared]):
        raise SetupError("No input is left for the rows to give, so each would do the same.")
    return [replace(row, inputs=row.inputs | shared) for row in read_rows(file, names)]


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
        for row in unknown:
            errors.print(_line(row), terminal.line((f"See: planloop show {row.run}", "dim")))
        hint = (
            "To go on, add --done ROW for each that took effect, and --unknown retry for the rest."
        )
        errors.print(terminal.line((hint, "dim")))
    counts = ", ".join(f"{count:,} {outcome}" for outcome, count in done.counts.items())
    if would_run is None:
        ran = f"{done.ran:,} run now, with {counted(done.llm_calls, 'model call')}"
        said = f"{done.status}: {counts} ({ran}). Results: {results}"
    else:
        said = f"Dry run: {counts}. {counted(would_run, 'row')} would be tried."
    out.print(terminal.line(said))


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
