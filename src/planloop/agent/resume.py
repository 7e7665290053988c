"""Finds a stored run, and goes on with it."""

import os
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import Any, TypeAlias

from pydantic import ValidationError

from planloop._version import VERSION
from planloop.agent.conversation import Earlier
from planloop.agent.decisions import Decisions, Settlement
from planloop.agent.runner import Job, Parted, carry_out, share
from planloop.agent.setup import Setup, SetupError
from planloop.agent.work import Work
from planloop.core.briefing import Output
from planloop.core.budget import Budget, Usage, from_record
from planloop.core.context import Context
from planloop.core.event import Event
from planloop.core.run import Check, Run
from planloop.core.status import CONCLUDED, Status, Stop, Verdict
from planloop.runtime.recorder import Listener
from planloop.trace import writer as writers
from planloop.trace.events import Resumed, RunEnded
from planloop.trace.index import active_seconds, ending_of
from planloop.trace.questions import pending_in
from planloop.trace.recording import Recording
from planloop.trace.store import StoredRun, Summary, Traces
from planloop.trace.stores import find_run
from planloop.trace.writer import Writer
from planloop.util.threads import in_thread

#: An id or a unique part of one, a trace file, or the run itself.
RunName: TypeAlias = str | os.PathLike[str] | Run


def stored_run(run: RunName, store: Traces | None) -> StoredRun:
    """It blocks, and raises StoreError."""
    if not isinstance(run, str | os.PathLike | Run):
        raise TypeError(f"A run is named by its id or its trace file, not {run!r}.")
    return find_run(run.id if isinstance(run, Run) else run, store)


def require_output(recording: Recording, output: Output | None) -> None:
    if recording.manifest.output is not None and output is None:
        raise SetupError("This run has a typed answer: pass the same type as output=.")


@dataclass(frozen=True, kw_only=True)
class Resumption:
    """What the user says on resuming."""

    decisions: Decisions = field(default_factory=Decisions)
    deps: Any = None
    budget: Budget | None = None
    check: Check | None = None
    check_timeout: float = 0
    output: Output | None = None
    streams: bool = False

    def __post_init__(self) -> None:
        if self.budget is not None and not isinstance(self.budget, Budget):
            raise TypeError(f"budget= takes a Budget, not {self.budget!r}.")


async def resume(
    setup: Setup, run: StoredRun, said: Resumption, listener: Listener | None = None
) -> Run:
    """Only a mistake in set-up, such as a run that is still going, or a cancellation is raised."""
    if not await in_thread(run.traces.has, run.key):  # or its lock would leave a file behind
        raise run.traces.no_run(run.key)
    writer = await writers.reopen(run)
    try:
        recording = Recording(await in_thread(run.events))
        settlement, ending = said.decisions.settle(recording), recording.ending
        if ending and (
            is_settled(ending, has_check=bool(said.check))
            or (settlement.is_repeat and ending.status == Status.PAUSED)
        ):
            await writer.close()
            return _unchanged(loaded(recording.events, run.traces, said.output), listener)
        return await _take_up(setup, run, said, listener, writer, recording, settlement)
    finally:
        await writer.close()


def _unchanged(run: Run, listener: Listener | None) -> Run:
    if listener and (ending := ending_of(run.trace)):
        ending.run = run
        listener(ending)
    return run


async def _take_up(
    setup: Setup,
    run: StoredRun,
    said: Resumption,
    listener: Listener | None,
    writer: Writer,
    recording: Recording,
    settlement: Settlement,
) -> Run:
    manifest, ending = recording.manifest, recording.ending
    require_output(recording, said.output)
    if manifest.has_deps and said.deps is None:
        raise SetupError("This run was given deps=, which are never stored: pass them again.")
    setup = await setup.for_deps(said.deps)
    setup = setup.with_budget(_budget(setup.budget, recording, said.budget))
    setup.require_ready()
    earlier = Earlier.up_to(said.decisions.seen, run.traces)
    conversation = await earlier.conversation(manifest.after, setup) if manifest.after else None
    same = ("check", "check_timeout", "output", "deps", "streams")
    job = Job(task=manifest.task, may_restart=True, **{name: getattr(said, name) for name in same})

    async def go_on(setup: Setup, job: Job, parted_at: str | None) -> Run:
        shared = share(
            writer,
            listener,
            job,
            conversation=conversation,
            recording=recording,
            doubts=settlement.doubts,
            parted_at=parted_at,
        )
        seconds, budget = round(active_seconds(recording.events), 6), asdict(setup.budget)
        shared.recorder.add(
            Resumed(planloop=VERSION, model=setup.model.name, budget=budget, seconds=seconds)
        )
        for path, decided in settlement.approvals.items():
            shared.approvals.settle(path, decided)
        work = Work(
            setup=setup,
            task=job.task,
            shared=shared,
            folder=run.files,
            output=job.output,
            manifest=manifest,
        )
        return await carry_out(work, job, earlier)

    try:
        return await go_on(setup, job, None)
    except Parted as parted:
        if ending and ending.status in CONCLUDED:  # it needs only its check
            over = loaded(recording.events, run.traces, said.output)
            setup = replace(setup, strategy=partial(_end_as, over), custom=False)
        return await go_on(setup, replace(job, may_restart=False), str(parted))


async def _end_as(over: Run, ctx: Context, task: str) -> Any:
    if over.status != Status.FINISHED:
        raise Stop(over.status, over.reason or "")
    return over.answer


def is_settled(ending: RunEnded, *, has_check: bool) -> bool:
    """Whether a resume has nothing to do: the run is over, and needs no verdict."""
    return ending.status in CONCLUDED and not (has_check and ending.verdict == Verdict.UNCHECKED)


def _budget(own: Budget, recording: Recording, given: Budget | None) -> Budget:
    """The limits given now; else the agent's, if they are new; else those that it last had."""
    first = from_record(Budget, recording.manifest.budget)
    chosen = given or (own if own != first else from_record(Budget, recording.budget))
    return replace(chosen, plan_tokens=first.plan_tokens)  # it is part of each recorded request


def loaded(events: list[Event], store: Traces, output: Output | None) -> Run:
    """A stored run as it stands."""
    summary = Summary.of(events)
    manifest, ending = summary.start, summary.end
    answer: Any = ending.answer
    if output and ending.status == Status.FINISHED:
        try:
            answer = output.validate(answer)
        except ValidationError:
            raise SetupError(f"This run's answer is not of the type {output.shape}.") from None
    return Run(
        id=manifest.id,
        task=manifest.task,
        answer=answer,
        status=Status(ending.status),
        reason=ending.reason,
        verdict=Verdict(ending.verdict),
        verdict_reason=ending.verdict_reason,
        usage=from_record(Usage, ending.usage),
        trace=events,
        pending=pending_in(events),
        metadata=dict(manifest.metadata),
        conversation=manifest.first_turn,
        _store=str(store),
    )
