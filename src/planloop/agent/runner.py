"""A whole run: from its manifest, through its work and its check, to its ending."""

import asyncio
import logging
import secrets
import shutil
import tempfile
from collections.abc import Callable
from contextlib import AsyncExitStack
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from planloop._version import VERSION
from planloop.agent.setup import Setup, SetupError
from planloop.agent.work import Work, turns_up_to
from planloop.core.approval import Unknown
from planloop.core.briefing import Output
from planloop.core.event import Event
from planloop.core.run import Check, Run, judge
from planloop.core.status import HaltFlag, Status, Stop, describe
from planloop.runtime.approval import Approvals
from planloop.runtime.playback import Diverged, Playback
from planloop.runtime.recorder import Recorder, with_spans
from planloop.runtime.scope import current_scope
from planloop.runtime.session import Shared
from planloop.trace.events import RunEnded, RunStarted, new_run_id, usage_of
from planloop.trace.index import active_seconds
from planloop.trace.recording import Recording
from planloop.trace.store import FolderStore, TraceFile
from planloop.util.threads import being_cancelled
from planloop.util.values import JsonObject, to_json

logger = logging.getLogger("planloop")


@dataclass(frozen=True, kw_only=True)
class Job:
    """What one run is asked to do."""

    task: str
    check: Check | None = None
    check_timeout: float = 0
    output: Output | None = None
    after: Run | None = None
    #: The stored form of the `RunSpec`, for the manifest.
    spec: JsonObject | None = None
    #: Have replies streamed, and their pieces given to the listener.
    streams: bool = False
    #: In a resume, a strategy that no longer follows its record may begin again from it.
    may_restart: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.task, str):
            raise TypeError(f"A task is text, not {type(self.task).__name__}.")
        if not self.task.strip():
            raise SetupError("The task is empty.")
        if self.check is not None and not callable(self.check):
            raise TypeError(f"check= takes a function of the run, not {self.check!r}.")
        if self.after is not None and not isinstance(self.after, Run):
            raise TypeError(f"after= takes an earlier Run, not {self.after!r}.")
        if not 0 <= self.check_timeout < float("inf"):
            raise SetupError(f"The check's timeout is 0 or more seconds, not {self.check_timeout}.")

    def earlier(self, setup: Setup) -> list[JsonObject]:
        return turns_up_to(self.after, setup.reading_window) if self.after else []


async def perform(
    setup: Setup,
    store: FolderStore | None,
    job: Job,
    listener: Callable[[Event], None] | None = None,
) -> Run:
    """Do a job. Only a mistake in set-up, or a cancellation, is raised."""
    setup.require_ready()
    run_id = new_run_id()
    earlier = job.earlier(setup)
    manifest = _manifest(setup, job, run_id, earlier)
    shared = share(_new_file(store, run_id) if store else None, listener, streams=job.streams)
    scratch = Path(tempfile.gettempdir(), f"planloop-{secrets.token_hex(16)}")
    work = Work(
        setup=setup,
        task=job.task,
        shared=shared,
        folder=store.folder / run_id if store else scratch,
        output=job.output,
        earlier=earlier,
    )
    try:
        shared.recorder.add(manifest)
        return await carry_out(work, job, run_id)
    finally:
        shared.recorder.close()
        if not store:
            shutil.rmtree(scratch, ignore_errors=True)


def share(
    file: TraceFile | None,
    listener: Callable[[Event], None] | None,
    *,
    streams: bool = False,
    recording: Recording | None = None,
    unknown: Unknown | None = None,
    parted_at: str | None = None,
) -> Shared:
    """Start a run. With a recording it is a resume, or, if there is no file to add to, a replay."""
    halt_flag = HaltFlag()
    earlier = recording.events if recording else ()
    if file or not recording:  # a replay does no work, so it makes no spans
        listener = with_spans(listener, earlier)
    recorder = Recorder(file, listener, streams=streams, earlier=earlier)
    playback = None
    if recording:
        playback = Playback(
            recording, halt_flag, goes_on=file is not None, unknown=unknown, parted_at=parted_at
        )
    return Shared(
        recorder=recorder,
        halt_flag=halt_flag,
        approvals=Approvals(recorder, halt_flag),
        playback=playback,
    )


def _new_file(store: FolderStore, run_id: str) -> TraceFile:
    try:
        return TraceFile.create(store.file_for(run_id))
    except OSError as error:
        raise SetupError(f"Traces cannot be kept in {store.folder}: {error.strerror}.") from None


class Parted(Exception):
    """A resume's strategy no longer follows its record. Nothing was done or recorded."""


async def carry_out(work: Work, job: Job, run_id: str) -> Run:
    """Do the work, check it, and record how it ended. Raises Parted."""
    outer_scope = current_scope.set(None)
    run: Run | None = None
    work.check = job.check
    try:
        async with AsyncExitStack() as stack:
            run = await work_to_ending(work, stack, run_id)
            if job.check and not _found_changed(work):
                await judge(run, job.check, job.check_timeout, work.shared.writes)
    except SetupError as error:
        run = _ended(work, run_id, Status.ERROR, str(error))
        _end(work, run)
        raise
    except BaseException as error:
        if run is None or not isinstance(error, Exception):
            _end(work, run or _ended(work, run_id, Status.CANCELLED, "The run was cancelled."))
            raise
        work.recorder.warn(f"A toolset did not close cleanly: {describe(error)}")
    finally:
        current_scope.reset(outer_scope)
    assert run is not None
    if job.may_restart and run.status == Status.ERROR and _found_changed(work):
        raise Parted(run.reason)
    _end(work, run)
    return run


def _end(work: Work, run: Run) -> None:
    if _found_changed(work):
        work.recorder.close()  # so that only the listener hears of it
    work.recorder.release()
    _record_ending(work.recorder, run)


def _found_changed(work: Work) -> bool:
    """Whether this is a resume by code that does not fit the trace, and so must leave no mark."""
    playback = work.shared.playback
    if not playback or work.recorder.held is None:
        return False
    crashed = work.began and bool(playback.order.pending)
    return crashed or isinstance(work.shared.halt_flag.halt, Diverged)


async def work_to_ending(work: Work, stack: AsyncExitStack, run_id: str) -> Run:
    try:
        answer = await work.do(stack)
        to_json(answer)  # an answer that the trace cannot hold is the strategy's fault
    except Stop as stop:
        return _ended(work, run_id, stop.status, stop.reason)
    except (Exception, asyncio.CancelledError) as error:
        if isinstance(error, SetupError) or being_cancelled():
            raise
        logger.debug("The run %s failed.", run_id, exc_info=True)
        if halt := work.shared.halt_flag.halt:
            return _ended(work, run_id, halt.status, halt.reason)
        culprit = "The strategy raised" if work.began else "A toolset could not be opened:"
        return _ended(work, run_id, Status.ERROR, f"{culprit} {describe(error)}")
    return _ended(work, run_id, Status.FINISHED, None, answer)


def _ended(work: Work, run_id: str, status: Status, reason: str | None, answer: Any = None) -> Run:
    playback = work.shared.playback
    earlier = active_seconds(playback.recording.events) if playback else 0.0
    return Run(
        id=run_id,
        task=work.task,
        answer=answer,
        status=status,
        reason=reason,
        usage=usage_of(work.recorder.events, work.meter.seconds if work.meter else earlier),
        trace=work.recorder.events,
        _environments=work.equipment.environments,
    )


def ending_record(run: Run) -> RunEnded:
    return RunEnded(
        status=run.status.value,
        reason=run.reason,
        answer=to_json(run.answer),
        verdict=run.verdict.value,
        verdict_reason=run.verdict_reason,
        usage=asdict(run.usage),
    )


def _record_ending(recorder: Recorder, run: Run) -> None:
    ending = ending_record(run)
    ending.run = run
    recorder.add(ending)
    recorder.close()
    if recorder.fault and run.reason != recorder.fault:
        logger.warning("%s", recorder.fault)


def _manifest(setup: Setup, job: Job, run_id: str, earlier: list[JsonObject]) -> RunStarted:
    return RunStarted(
        id=run_id,
        planloop=VERSION,
        task=job.task,
        model=setup.model.name,
        params=setup.params,
        price=asdict(setup.model.price) if setup.model.price else None,
        small=setup.model.traits.small,
        context_tokens=setup.model.context_tokens,
        strategy=setup.strategy_name,
        protocol=setup.protocol,
        instructions=setup.instructions,
        budget=asdict(setup.budget),
        reading_window=setup.reading_window,
        output=job.output.schema if job.output else None,
        earlier=earlier,
        spec=job.spec,
        prompts=dict(setup.prompts),
        examples=[asdict(example) for example in setup.examples],
    )
