"""Runs a benchmark for the command: progress on standard error, the report on standard output."""

import contextlib
import signal
import sys
import time
from collections import Counter
from collections.abc import Callable
from typing import Any, NoReturn

import typer
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from planloop.bench.api import PAGE, report
from planloop.bench.reports.terminal import print_report
from planloop.bench.runner.benchmark import Benchmark, obstacle
from planloop.bench.runner.ledger import Ledger
from planloop.bench.suites.tasks import Suite
from planloop.cli.output import terminal
from planloop.cli.output.terminal import line, refusing_mistakes
from planloop.util.threads import run_sync
from planloop.util.values import JsonObject, counted, shorten

_LOG_SECONDS = 10
_ERRORS_SHOWN = 5


def show(summary: JsonObject, *, as_json: bool) -> None:
    if as_json:
        terminal.print_json(summary)
    else:
        print_report(terminal.console(), summary)


def list_tasks(suite: Suite, *, has_judge: bool, as_json: bool) -> NoReturn:
    records = [
        {"id": task.id, "task": task.task, "template": task.template, "site": task.site}
        | {"graders": task._graders, "left_out": obstacle(task, has_judge=has_judge)}
        for task in suite.tasks
    ]
    if as_json:
        terminal.print_json(records)
        raise typer.Exit
    out = terminal.console()
    for task, record in zip(suite.tasks, records, strict=True):
        why = record["left_out"]
        how = (f"cannot be graded: {why}", "yellow") if why else (", ".join(task._graders), "dim")
        wording = shorten(" ".join(task.task.split()), 80)
        out.print(line((task.id, "bold"), f"  {wording}  ", (f"[{how[0]}]", how[1])))
    gradable = sum(not record["left_out"] for record in records)
    out.print(f"\n{counted(len(records), 'task')}; {gradable:,} can be graded.")
    raise typer.Exit


class _Bar:
    """Where there is no terminal to draw on, it writes a line now and then."""

    def __init__(self, ledger: Ledger, total: int, done: int, *, drawn: bool) -> None:
        self._ledger, self._total, self._done = ledger, total, done
        self._verdicts: Counter[str] = Counter()
        self._console, self._logged = terminal.console(stderr=True), time.monotonic()
        columns = BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
        self.progress = Progress(
            *columns,
            TextColumn("{task.description}", markup=False),
            console=self._console,
            transient=True,
            speed_estimate_period=3600,
            disable=not (drawn and self._console.is_terminal),
        )
        self._task = self.progress.add_task("", total=total, completed=done)

    def advance(self, result: JsonObject) -> None:
        self._done += 1
        verdicts = self._verdicts
        verdicts[result["verdict"]] += 1
        said = f"{verdicts['pass']} passed · {verdicts['fail']} failed · "
        said += counted(verdicts["errored"], "error") + f" · ${self._ledger.usd:.4f}" * bool(
            self._ledger.usd
        )
        self.progress.update(self._task, advance=1, description=said)
        with contextlib.suppress(OSError, SystemExit):  # a closed pipe must not end the benchmark
            if "error" in result and verdicts["errored"] <= _ERRORS_SHOWN:
                where = f"error in {result['arm']}, task {result['task']}: "
                self._console.print(line((where, "red"), result["error"]))
            if not self._console.is_terminal and time.monotonic() - self._logged > _LOG_SECONDS:
                self._logged = time.monotonic()
                self._console.print(f"{self._done:,} of {self._total:,} runs · {said}")


def watch(
    benchmark: Benchmark,
    *,
    cluster: Any,
    as_json: bool,
    conclude: Callable[[JsonObject], None] | None = None,
) -> NoReturn:
    """`conclude` shows the report of a finished benchmark, in place of the usual way."""

    def tell(text: str) -> None:
        terminal.console(stderr=True).print(line((text, "dim")))

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    interrupted = False
    with refusing_mistakes(), benchmark.open() as ledger:
        tell(benchmark.outline)
        done = benchmark.total - benchmark.runs_left(ledger)
        if done:
            tell(
                f"{done:,} of its runs are in {benchmark.folder} already. -o names another folder."
            )
        bar = _Bar(ledger, benchmark.total, done, drawn="human" not in benchmark.model_kinds)
        try:
            with bar.progress, terminal.showing_notices(), contextlib.redirect_stdout(sys.stderr):
                run_sync(benchmark.run(ledger, bar.advance))
        except KeyboardInterrupt:
            interrupted = True
        left = benchmark.runs_left(ledger, retrying=False)
    with refusing_mistakes():
        summary = report(benchmark.folder, cluster=cluster, html=benchmark.folder / PAGE)
    if conclude and not left:
        conclude(summary)
    else:
        show(summary, as_json=as_json)
    tell(f"\nResults: {summary['results']}\nReport:  {benchmark.folder / PAGE}")
    if interrupted:
        tell("Interrupted. The same command goes on from here.")
        raise typer.Exit(130)
    if left:
        tell(f"Stopped at the spending cap, after ${ledger.usd:.4f}. A higher --total-usd goes on.")
    errors = any(arm["errors"] for arm in summary["arms"].values())
    if errors:
        tell("Add --retry-errors to do the errored runs again.")
    raise typer.Exit(3 if errors else int(bool(left)))
