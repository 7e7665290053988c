"""A whole run: from its manifest, through its work and its check, to its ending."""

import asyncio
import logging
import re
import secrets
import shutil
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from planloop._version import VERSION
from planloop.agent.conversation import Earlier
from planloop.agent.setup import Setup, SetupError
from planloop.agent.work import Work
from planloop.core.approval import Unknown
from planloop.core.briefing import Output
from planloop.core.event import Event
from planloop.core.messages import Attachment, AttachmentLike
from planloop.core.run import Check, Run, judge
from planloop.core.status import CONCLUDED, HaltFlag, Status, Stop, describe
from planloop.runtime.approval import Approvals, BadEdit
from planloop.runtime.playback import Diverged, Playback
from planloop.runtime.recorder import Recorder, with_spans
from planloop.runtime.scope import current_scope
from planloop.runtime.session import Shared
from planloop.trace import writer as writers
from planloop.trace.conversation import Conversation
from planloop.trace.events import RunEnded, RunStarted, new_run_id, usage_of
from planloop.trace.index import active_seconds
from planloop.trace.questions import pending_in
from planloop.trace.recording import Recording
from planloop.trace.store import Traces
from planloop.trace.writer import Writer
from planloop.util.threads import being_cancelled, in_thread
from planloop.util.values import JsonObject, encode, to_json

logger = logging.getLogger("planloop")

MAX_METADATA_BYTES = 16_000


@dataclass(frozen=True, kw_only=True)
class Job:
    """What one run is asked to do."""

    task: str
    check: Check | None = None
    check_timeout: float = 0
    output: Output | None = None
    after: Run | str | None = None
    deps: Any = None
    metadata: Mapping[str, Any] | None = None
    attachments: Iterable[AttachmentLike] = ()
    #: The stored form of the `RunSpec`, for the manifest.
    spec: JsonObject | None = None
    #: Have replies streamed, and their pieces given to the listener.
    streams: bool = False
    #: In a resume, a strategy that no longer follows its record may begin again from it.
    may_restart: bool = False
    #: Take the model's replies from this, and do all else for real.
    replies: Recording | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.task, str):
            raise TypeError(f"A task is text, not {type(self.task).__name__}.")
        if not self.task.strip():
            raise SetupError("The task is empty.")
        if self.check is not None and not callable(self.check):
            raise TypeError(f"check= takes a function of the run, not {self.check!r}.")
        if not isinstance(self.after, Run | str | None):
            raise TypeError(f"after= takes an earlier Run or its id, not {self.after!r}.")
        if self.metadata is not None:
            checked_metadata(self.metadata)
        if not 0 <= self.check_timeout < float("inf"):
            raise SetupError(f"The check's timeout is 0 or more seconds, not {self.check_timeout}.")


def checked_metadata(metadata: Mapping[str, Any]) -> JsonObject:
    """Flat, so that every store compares it in the same way."""
    if not isinstance(metadata, Mapping):
        raise TypeError(f"metadata= takes a mapping, not a {type(metadata).__name__}.")
    plain: JsonObject = to_json(metadata)
    for name, value in plain.items():
        if isinstance(value, list | dict):
            raise SetupError(f"The metadata {name!r:.80} must be text, a number, a bool or None.")
        if re.search("[\0\ud800-\udfff]", f"{name}{value}"):
            raise SetupError(f"The metadata {name!r:.80} holds a character that is not text.")
    if len(encode(plain)) > MAX_METADATA_BYTES:
        raise SetupError(f"The metadata is over the limit of {MAX_METADATA_BYTES:,} bytes.")
    return plain


async def perform(
    setup: Setup,
    store: Traces | None,
    job: Job,
    listener: Callable[[Event], None] | None = None,
) -> Run:
    """Do a job. Only a mistake in set-up, or a cancellation, is raised."""
    if not job.replies:
        setup.require_ready()
    setup, attachments = await setup.for_deps(job.deps), await _attachments(setup, job)
    manifest = _manifest(setup, job)
    manifest.attachments = [file.name for file in attachments]
    earlier, conversation = Earlier.up_to(job.after, store), None
    if manifest.after is not None:
        before = await earlier.manifest(manifest.after)
        conversation = await earlier.conversation(manifest.after, setup)
        manifest.conversation, manifest.searches_turns = before.first_turn, conversation.is_cut
        manifest.metadata = before.metadata | manifest.metadata
    writer = await writers.create(store, manifest.id) if store else None
    scratch = Path(tempfile.gettempdir(), f"planloop-{secrets.token_hex(16)}")
    try:
        work = Work(
            setup=setup,
            task=job.task,
            shared=share(writer, listener, job, conversation=conversation),
            folder=store.files(manifest.id) if store else scratch,
            output=job.output,
            manifest=manifest,
        )
        _begin(work, manifest, attachments)
        return await carry_out(work, job, earlier)
    finally:
        if writer:
            await writer.close()
        else:
            shutil.rmtree(scratch, ignore_errors=True)


async def _attachments(setup: Setup, job: Job) -> Sequence[Attachment]:
    if job.attachments in ((), [], None):
        return ()
    from planloop.agent.attachments import read_attachments

    files = await in_thread(read_attachments, job.attachments)
    if not setup.model.takes_images and (seen := [one.name for one in files if one.images]):
        raise SetupError(f"The model {setup.model.name} cannot see images, so not {seen[0]}.")
    return files


def _begin(work: Work, manifest: RunStarted, attachments: Sequence[Attachment]) -> None:
    """Record what the run was given. It works on that record, as its resume and replay will."""
    recorder = work.recorder
    work.learn_secrets()
    recorder.add(manifest)
    redact = recorder.redactor.redact
    work.task = redact(manifest.task)
    work.attachments = [replace(file, text=redact(file.text)) for file in attachments]
    for file in work.attachments:
        recorder.attach(file)
    if work.task != manifest.task:
        recorder.warn("The task holds a model's API key. The model is shown [key] in its place.")


def share(
    writer: Writer | None,
    listener: Callable[[Event], None] | None,
    job: Job,
    *,
    conversation: Conversation | None = None,
    recording: Recording | None = None,
    doubts: Mapping[str, Unknown] | None = None,
    parted_at: str | None = None,
) -> Shared:
    """Start a run. With a recording it is a resume, or, if it has no writer, a replay."""
    halt_flag = HaltFlag()
    earlier = recording.events if recording else ()
    if writer or not recording:  # a replay does no work, so it makes no spans
        listener = with_spans(listener, earlier)
    recorder = Recorder(writer, listener, streams=job.streams, earlier=earlier)
    playback = None
    if recording:
        playback = Playback(
            recording, halt_flag, goes_on=writer is not None, doubts=doubts, parted_at=parted_at
        )
    return Shared(
        recorder=recorder,
        halt_flag=halt_flag,
        approvals=Approvals(recorder, halt_flag, job.deps),
        playback=playback,
        replies=job.replies,
        deps=job.deps,
        conversation=conversation,
    )


class Parted(Exception):
    """A resume's strategy no longer follows its record. Nothing was done or recorded."""


async def carry_out(work: Work, job: Job, earlier: Earlier) -> Run:
    """Do the work, check it, and record how it ended. Raises Parted."""
    outer_scope = current_scope.set(None)
    run: Run | None = None
    work.check = job.check
    if (conversation := work.shared.conversation) and conversation.missing:
        work.recorder.warn(
            f"The earlier turn {conversation.missing} is not in the store, so the model is shown "
            "neither it nor those before it."
        )
    try:
        async with AsyncExitStack() as stack:
            run = await work_to_ending(work, stack)
            if job.check and not _found_changed(work):
                await judge(run, job.check, job.check_timeout, work.shared.writes)
    except SetupError as error:
        await _end(work, _ended(work, Status.ERROR, str(error)), earlier)
        raise
    except BaseException as error:
        if run is None or not isinstance(error, Exception):
            await _end(
                work, run or _ended(work, Status.CANCELLED, "The run was cancelled."), earlier
            )
            raise
        work.recorder.warn(f"A toolset did not close cleanly: {describe(error)}")
    finally:
        current_scope.reset(outer_scope)
    assert run is not None
    if job.may_restart and run.status == Status.ERROR and _found_changed(work):
        raise Parted(run.reason)
    if isinstance(halt := work.shared.halt_flag.halt, BadEdit):
        if work.recorder.held is None:  # another branch has done something meanwhile
            await _end(work, run, earlier)
        raise SetupError(halt.reason)
    await _end(work, run, earlier)
    return run


async def _end(work: Work, run: Run, earlier: Earlier) -> None:
    recorder = work.recorder
    if _found_changed(work):
        recorder.leave_no_mark()
    run.reason, run.verdict_reason = recorder.redactor.redact([run.reason, run.verdict_reason])
    run._store, run._unstored = str(earlier.store) if earlier.store else None, earlier.unstored
    ending = ending_record(run)
    ending.run = run
    announce = await recorder.end(ending)
    if recorder.fault and run.status == Status.PAUSED:  # no worker could take up its decision
        run.status, run.reason, run.pending = Status.ERROR, recorder.fault, []
        ending.status, ending.reason = run.status.value, run.reason
    elif recorder.fault and run.reason != recorder.fault:
        logger.warning("%s", recorder.fault)
    announce()


def _found_changed(work: Work) -> bool:
    """Whether this is a resume by code that does not fit the trace, and so must leave no mark."""
    playback = work.shared.playback
    if not playback or work.recorder.held is None:
        return False
    crashed = work.began and bool(playback.order.pending)
    return crashed or isinstance(work.shared.halt_flag.halt, Diverged)


async def work_to_ending(work: Work, stack: AsyncExitStack) -> Run:
    try:
        answer = await work.do(stack)
        to_json(answer)  # an answer that the trace cannot hold is the strategy's fault
    except Stop as stop:
        return _ended(work, stop.status, stop.reason)
    except (Exception, asyncio.CancelledError) as error:
        if isinstance(error, SetupError) or being_cancelled():
            raise
        logger.debug("A run failed.", exc_info=True)
        if halt := work.shared.halt_flag.halt:
            return _ended(work, halt.status, halt.reason)
        culprit = "The strategy raised" if work.began else "A toolset could not be opened:"
        return _ended(work, Status.ERROR, f"{culprit} {describe(error)}")
    return _ended(work, Status.FINISHED, None, answer)


def _ended(work: Work, status: Status, reason: str | None, answer: Any = None) -> Run:
    playback = work.shared.playback
    earlier = active_seconds(playback.recording.events) if playback else 0.0
    manifest, events = work.recorder.events[0], work.recorder.events
    assert isinstance(manifest, RunStarted)
    return Run(
        id=manifest.id,
        metadata=dict(manifest.metadata),
        conversation=manifest.first_turn,
        pending=[] if status in CONCLUDED else pending_in(events),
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


def _manifest(setup: Setup, job: Job) -> RunStarted:
    return RunStarted(
        id=new_run_id(),
        planloop=VERSION,
        task=job.task,
        model=setup.model.name,
        params=setup.params,
        price=asdict(setup.model.price) if setup.model.price else None,
        small=setup.model.traits.small,
        context_tokens=setup.model.context_tokens,
        strategy=setup.strategy_name,
        protocol=setup.protocol,
        instructions=str(setup.instructions),
        budget=asdict(setup.budget),
        reading_window=setup.reading_window,
        output=job.output.schema if job.output else None,
        after=job.after.id if isinstance(job.after, Run) else job.after,
        metadata=checked_metadata(job.metadata or {}),
        has_deps=job.deps is not None,
        spec=job.spec,
        prompts=dict(setup.prompts),
        examples=[asdict(example) for example in setup.examples],
    )
