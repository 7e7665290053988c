"""What a row's run came to, read from its trace."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from functools import lru_cache

from planloop.agent.spec import RunSpec
from planloop.core.event import Event
from planloop.core.status import CONCLUDED, Status, Verdict
from planloop.routines.batch.results import Outcome, RowResult
from planloop.routines.format.program import Program
from planloop.routines.format.yaml_file import read
from planloop.routines.run.steps import has_committed
from planloop.trace import writer as writers
from planloop.trace.events import RunEnded, RunStarted, usage_of
from planloop.trace.index import active_seconds, ending_of
from planloop.trace.store import StoredRun, StoreError, Traces
from planloop.util.threads import in_thread
from planloop.util.values import encode

CUT_SHORT = "It was cut short, so it may or may not have taken effect."


def result_of(row: RowResult, trace: Sequence[Event]) -> RowResult:
    start, end = trace[0], ending_of(trace)
    assert isinstance(start, RunStarted)
    outcome, reason = _outcome_of(start, end, trace)
    return replace(row, outcome=outcome, reason=reason, answer=end and end.answer, run=start.id)


def _outcome_of(
    start: RunStarted, end: RunEnded | None, trace: Sequence[Event]
) -> tuple[Outcome, str | None]:
    judged = end is not None and end.status == Status.FINISHED and end.verdict != Verdict.ERRORED
    if end and judged and end.verdict != Verdict.FAIL:
        return "passed", None
    spec = RunSpec.from_manifest(start)
    committed = has_committed(_program(spec.options["text"]) if spec else None, trace)
    if end is None:
        return ("unknown", CUT_SHORT) if committed else ("pending", None)
    failed = (
        f"Its check failed: {end.verdict_reason}" if end.verdict_reason else "Its check failed."
    )
    reason = failed if judged else end.reason or end.verdict_reason
    if committed:
        return "unknown", f"{reason} It may have taken effect, in whole or in part."
    if judged:
        return "failed", reason
    if end.status in (Status.CANCELLED, Status.PAUSED):
        return "pending", reason
    return "errored" if end.status in (Status.ERROR, Status.FINISHED) else "failed", reason


@lru_cache(maxsize=8)
def _program(text: str) -> Program:
    return read(text, "The routine").program


def as_it_stands(row: RowResult, store: Traces | None) -> RowResult | None:
    """From its stored run, which a resume may have taken further. None if there is none."""
    with suppress(StoreError):
        if store and row.run:
            return result_of(row, store.events(row.run))
    return None


async def close(row: RowResult, store: Traces | None) -> RowResult:
    """End the row's last run for good, or a later resume of it would do the row a second time.

    Returns the row as that run has left it. Raises StoreError if the run is being resumed.
    """
    if not (store and row.run):
        return row
    if not await in_thread(store.has, row.run):
        return row
    writer = await writers.reopen(StoredRun(store, row.run))
    try:
        events = await in_thread(store.events, row.run)
        end, now = ending_of(events), result_of(row, events)
        if now.outcome in (row.outcome, "pending") and not (end and end.status in CONCLUDED):
            ending = RunEnded(
                type=RunEnded.kind,
                status=Status.STUCK,
                reason="Its batch ran the row again.",
                answer=None,
                verdict=Verdict.ERRORED,
                usage=asdict(usage_of(events, active_seconds(events))),
            )
            ending.seq, ending.time = len(events), time.time()
            writer.append([encode(ending.record)])
            await writer.sync()
        return now
    finally:
        await writer.close()
