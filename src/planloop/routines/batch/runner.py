"""Runs a routine for many rows, and never twice for one without consent."""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack, ExitStack
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

from planloop.agent.runner import perform
from planloop.core.context import Context
from planloop.core.event import Event
from planloop.core.status import Status, Stop, describe
from planloop.routines.batch.identity import earlier_results, keys_of
from planloop.routines.batch.outcomes import CUT_SHORT, as_it_stands, close, result_of
from planloop.routines.batch.results import DONE, BatchStatus, Results, RowResult, Summary
from planloop.routines.batch.rows import Row
from planloop.routines.run.mending import mended_source
from planloop.routines.run.runner import Runner
from planloop.routines.run.steps import is_signed_out
from planloop.trace.events import RunEnded, RunStarted
from planloop.trace.store import StoreError, Traces
from planloop.util.threads import call_any, in_thread
from planloop.util.values import Json

MAX_CONCURRENCY = 32
#: So many unknown outcomes in a row mean that something is broken for every row.
MAX_UNKNOWN = 3

Choice: TypeAlias = Literal["retry", "skip"]
Settling: TypeAlias = Choice | Callable[[RowResult], Choice | None] | None

_UNTOLD = (
    "It failed under an earlier release, which did not record whether it had changed anything."
)


@dataclass(frozen=True, kw_only=True)
class Options:
    dry_run: bool = False
    limit: int | None = None
    max_failures: int | None = None
    concurrency: int = 1
    unknown: Settling = None
    #: The numbers of the rows of unknown outcome that did take effect.
    done: Sequence[int] = ()
    on_row: Callable[[RowResult], object] | None = None

    def __post_init__(self) -> None:
        for name in ("limit", "max_failures", "concurrency"):
            number = getattr(self, name)
            if (number is not None or name == "concurrency") and not (
                type(number) is int and number > 0
            ):
                raise ValueError(f"A batch's {name} is a whole number above 0, not {number!r}.")
        if self.concurrency > MAX_CONCURRENCY:
            raise ValueError(f"A batch runs at most {MAX_CONCURRENCY} rows at once.")
        if not (callable(self.unknown) or self.unknown in (None, "retry", "skip")):
            raise ValueError(f'unknown= takes "retry", "skip" or a function, not {self.unknown!r}.')


class Batching:
    """One call of a batch. What it knows can be read at any time, after a cancel too."""

    def __init__(
        self,
        runner: Runner,
        rows: Sequence[Row],
        store: Traces | None,
        results: Results | None,
        options: Options,
    ) -> None:
        self.runner, self._store, self._file, self._options = runner, store, results, options
        self._given = dict(zip(keys_of(rows), rows, strict=True))
        self._rows = {
            k: RowResult(number=r.number, inputs=r.inputs) for k, r in self._given.items()
        }
        self._waiting: deque[str] = deque()
        self._ending: tuple[BatchStatus, str] | None = None
        self._file_fault: str | None = None
        self._ran = self._failures = self._llm_calls = self._unknown_in_turn = 0
        #: The keys of records that a row has taken over under a new one.
        self._gone: set[str] = set()
        #: How many rows this call means to run.
        self.planned = 0

    @property
    def batch(self) -> Summary:
        rows = list(self._rows.values())
        unknown = [row for row in rows if row.outcome == "unknown"]
        status, reason = self._ending or ("finished", None)
        if unknown and not self._ending:
            status, reason = "paused", _about_unknown(unknown)
        return Summary(
            status=status, reason=reason, rows=rows, ran=self._ran, llm_calls=self._llm_calls
        )

    async def go(self, on_start: Callable[[], object] = lambda: None) -> None:
        """Only a mistake in set-up, or a cancellation, is raised."""
        file, options = self._file, self._options
        self.runner.require_fit()
        if options.dry_run:
            return await self._rehearse()
        self.runner.setup.require_ready()
        with ExitStack() as stack:
            if file:
                stack.enter_context(file.held())
            await self._line_up()
            if file:
                self._rewrite(file, first=True)
                stack.callback(self._rewrite, file)
            on_start()
            try:
                await self._run_all()
            except asyncio.CancelledError:
                self._ending = "cancelled", "The batch was interrupted."
                raise

    async def _rehearse(self) -> None:
        if self._file:
            self._file.read()
        await self._line_up()
        for key in self._waiting:
            row = self._rows[key]
            problem = self.runner.problem_with(row.inputs)
            self._rows[key] = replace(
                row, outcome="failed" if problem else "pending", reason=problem, run=None
            )
            if self._options.on_row:
                await call_any(self._options.on_row, self._rows[key])

    async def _line_up(self) -> None:
        if self._file:
            await in_thread(self._recall, self._file)
        unsure = {
            row.number for row in self._rows.values() if row.outcome in ("unknown", "skipped")
        }
        if wrong := set(self._options.done) - unsure:  # the row that was meant would be retried
            raise ValueError(f"The outcome of row {min(wrong)} is not unknown: check its number.")
        choose, again = self._options.unknown, set()
        for key, row in self._rows.items():
            if row.outcome == "unknown":
                choice = await call_any(choose, row) if callable(choose) else choose
                if choice == "skip" or row.number in self._options.done:
                    reason = "Its outcome was unknown, and it was taken as done."
                    self._rows[key] = replace(row, outcome="skipped", reason=reason)
                elif choice == "retry":
                    again.add(key)
        # Rows that have failed go last, so that a limit is not spent on the same ones each time.
        waits = (*DONE, "unknown")
        due = [key for key, row in self._rows.items() if row.outcome not in waits or key in again]
        if doubt := next(filter(None, (self._given[key].doubt for key in due)), None):
            raise ValueError(f"Nothing was run: {doubt}")
        due.sort(key=lambda key: (key not in again, self._rows[key].outcome == "failed"))
        self._waiting = deque(due[: self._options.limit])
        self.planned = len(self._waiting)

    def _recall(self, file: Results) -> None:
        found = earlier_results(self._given, file.records, self.runner.source.script.inputs)
        for key, earlier in zip(self._given, found, strict=True):
            row, record = earlier.result, file.records.get(earlier.key or "", {})
            if earlier.key and earlier.key != key:
                self._gone.add(earlier.key)
            if row.run and row.outcome not in DONE:
                if now := as_it_stands(row, self._store):
                    row = now
                elif record["format"] == 1 and row.outcome == "failed":
                    row = replace(row, outcome="unknown", reason=f"{_UNTOLD} {row.reason}")
            self._rows[key] = row

    async def _run_all(self) -> None:
        async with AsyncExitStack() as stack:
            try:
                for toolset in self.runner.setup.toolsets if self._waiting else ():
                    await stack.enter_async_context(toolset)
            except Exception as error:
                self._end("errored", f"A toolset could not be opened: {describe(error)}")
            # One row goes first alone: it meets an expired login, or has a step mended, for all.
            await self._work(rows=1)
            workers = [asyncio.create_task(self._work()) for _ in range(self._options.concurrency)]
            try:
                await asyncio.gather(*workers)
            finally:
                for worker in workers:
                    worker.cancel()
                await asyncio.wait(workers)

    async def _work(self, rows: float = float("inf")) -> None:
        while self._waiting and not self._ending and (rows := rows - 1) >= 0:
            key = self._waiting.popleft()
            await self._run(key)
            self._take_in(row := self._rows[key])
            if self._options.on_row:
                await call_any(self._options.on_row, row)

    async def _run(self, key: str) -> None:
        row, runner = self._rows[key], self.runner
        try:
            now = await close(row, self._store)
        except StoreError as error:
            return self._keep(key, replace(row, outcome="unknown", reason=str(error)))
        if now.outcome != row.outcome and now.outcome in ("passed", "unknown"):
            return self._keep(key, now)  # it was resumed while it waited its turn
        row = RowResult(number=row.number, inputs=row.inputs)
        self._ran += 1
        try:
            setup, job = runner.prepare(row.inputs)
        except ValueError as error:
            return self._keep(key, replace(row, outcome="failed", reason=str(error)))

        # A cancelled run raises, and gives its ending only to a listener.
        def listen(event: Event) -> None:
            if isinstance(event, RunStarted):
                self._keep(key, replace(row, outcome="unknown", reason=CUT_SHORT, run=event.id))
            elif isinstance(event, RunEnded):
                self._llm_calls += event.run.usage.llm_calls
                self._keep(key, result_of(row, [*event.run.trace, event]))

        async def once_recorded(ctx: Context, task: str) -> Json:
            if self._file_fault:
                raise Stop(Status.ERROR, self._file_fault)
            return await setup.strategy(ctx, task)

        run = await perform(replace(setup, strategy=once_recorded), self._store, job, listen)
        if self.runner is runner and (source := mended_source(runner.source, run)):
            self.runner = replace(runner, source=source)
        if run.status == Status.PAUSED:
            self._end("paused", f"Row {row.number}: {run.reason}")
        elif is_signed_out(run):
            self._end("errored", f"Row {row.number}: {self._rows[key].reason}")
        return None

    def _keep(self, key: str, row: RowResult) -> None:
        self._rows[key] = row
        try:
            if self._file:
                self._file.add(key, self._given[key].given, row)
        except OSError as error:
            self._file_fault = f"The results cannot be written: {error.strerror}."
            self._end("errored", self._file_fault)

    def _rewrite(self, file: Results, *, first: bool = False) -> None:
        try:
            file.rewrite(
                {key: row.given for key, row in self._given.items()}, self._rows, self._gone
            )
        except OSError as error:
            problem = f"The results cannot be written: {error.strerror}."
            if first:
                raise ValueError(problem) from None
            self._end("errored", problem)

    def _take_in(self, row: RowResult) -> None:
        self._failures += row.outcome == "failed"
        self._unknown_in_turn = self._unknown_in_turn + 1 if row.outcome == "unknown" else 0
        most = self._options.max_failures
        if row.outcome == "errored":
            self._end("errored", f"Row {row.number}: {row.reason}")
        elif self._unknown_in_turn >= MAX_UNKNOWN and self._waiting:
            stopped = f"{MAX_UNKNOWN} rows in turn had an unknown outcome, so no more were started."
            self._end("paused", f"{stopped} Row {row.number}: {row.reason}")
        elif most and self._failures >= most and self._waiting:
            self._end("stopped", f"The limit on failed rows, {most:,}, was reached.")

    def _end(self, status: BatchStatus, reason: str) -> None:
        self._ending = self._ending or (status, reason)


def _about_unknown(rows: Sequence[RowResult]) -> str:
    listed = ", ".join(str(row.number) for row in rows[:20]) + ", …" * (len(rows) > 20)
    said = f"The outcome of row{'s' * (len(rows) > 1)} {listed} is unknown."
    why = f" {rows[0].reason}" if len(rows) == 1 else ""
    return f"{said}{why} See what took effect, then retry or skip."
