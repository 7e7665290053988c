"""Finds a stored run, and goes on with it."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias, get_args

from pydantic import ValidationError

from planloop._version import VERSION
from planloop.agent.runner import Job, Parted, carry_out, share
from planloop.agent.setup import Setup, SetupError
from planloop.agent.work import Work
from planloop.core.approval import Unknown
from planloop.core.briefing import Output
from planloop.core.budget import Budget, Usage, from_record
from planloop.core.context import Context
from planloop.core.event import Event
from planloop.core.run import Check, Run
from planloop.core.status import CONCLUDED, Status, Stop, Verdict
from planloop.trace.events import Resumed, RunEnded
from planloop.trace.index import active_seconds
from planloop.trace.recording import Recording
from planloop.trace.store import FolderStore, TraceError, TraceFile

#: An id or a unique part of one, a trace file, or the run itself.
RunName: TypeAlias = str | os.PathLike[str] | Run


@contextmanager
def as_setup_error() -> Iterator[None]:
    try:
        yield
    except TraceError as error:
        raise SetupError(str(error)) from None


def trace_of(run: RunName, store: FolderStore | None) -> Path:
    if not isinstance(run, str | os.PathLike | Run):
        raise TypeError(f"A run is named by its id or its trace file, not {run!r}.")
    name = run.id if isinstance(run, Run) else os.fspath(run)
    if isinstance(run, os.PathLike) or name.endswith(".jsonl"):
        if store is None or Path(name).is_file():
            return Path(name).absolute()
    elif store is None:
        raise SetupError(f"This agent has no store= in which to look for the run {name}.")
    with as_setup_error():
        return store.find(name)


def require_output(recording: Recording, output: Output | None) -> None:
    if recording.manifest.output is not None and output is None:
        raise SetupError("This run has a typed answer: pass the same type as output=.")


@dataclass(frozen=True, kw_only=True)
class Resumption:
    """What the user says on resuming."""

    approve: bool | None = None
    unknown: Unknown | None = None
    budget: Budget | None = None
    check: Check | None = None
    check_timeout: float = 0
    output: Output | None = None
    #: False for a strategy with no model, which could not be told what has been done.
    may_restart: bool = True

    def __post_init__(self) -> None:
        if self.approve is not None and not isinstance(self.approve, bool):
            raise TypeError(f"On a resume, approve= takes True or False, not {self.approve!r}.")
        if self.unknown is not None and self.unknown not in get_args(Unknown):
            raise SetupError(f'unknown= takes "retry" or "skip", not {self.unknown!r}.')
        if self.budget is not None and not isinstance(self.budget, Budget):
            raise TypeError(f"budget= takes a Budget, not {self.budget!r}.")


async def resume(
    setup: Setup, trace: Path, said: Resumption, listener: Callable[[Event], None] | None = None
) -> Run:
    """Only a mistake in set-up, such as a run that is still going, or a cancellation is raised."""
    with as_setup_error():
        file = TraceFile.reopen(trace)
    try:
        recording = Recording(file.earlier)
        manifest, ending = recording.manifest, recording.ending
        job = Job(
            task=manifest.task,
            check=said.check,
            check_timeout=said.check_timeout,
            output=said.output,
            may_restart=said.may_restart,
        )
        if ending and is_settled(ending, has_check=bool(job.check)):
            return _as_it_ended(recording, ending, said.output)
        require_output(recording, said.output)
        setup = setup.with_budget(_budget(setup.budget, recording, said.budget))
        setup.require_ready()
        go_on = partial(_go_on, file, recording, said, listener)
        try:
            return await go_on(setup, job, None)
        except Parted as parted:
            job = replace(job, may_restart=False)
            if ending and ending.status in CONCLUDED:  # it needs only its check
                over = _as_it_ended(recording, ending, said.output)
                setup = replace(setup, strategy=partial(_end_as, over), custom=False)
            return await go_on(setup, job, str(parted))
    finally:
        file.close()


async def _go_on(
    file: TraceFile,
    recording: Recording,
    said: Resumption,
    listener: Callable[[Event], None] | None,
    setup: Setup,
    job: Job,
    parted_at: str | None,
) -> Run:
    shared = share(file, listener, recording=recording, unknown=said.unknown, parted_at=parted_at)
    seconds, budget = round(active_seconds(recording.events), 6), asdict(setup.budget)
    shared.recorder.add(
        Resumed(planloop=VERSION, model=setup.model.name, budget=budget, seconds=seconds)
    )
    if said.approve is not None:
        shared.approvals.answer(said.approve)
    work = Work(
        setup=setup,
        task=job.task,
        shared=shared,
        folder=file.path.with_suffix(""),
        output=job.output,
        earlier=recording.manifest.earlier,
    )
    return await carry_out(work, job, recording.manifest.id)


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


def _as_it_ended(recording: Recording, ending: RunEnded, output: Output | None) -> Run:
    answer: Any = ending.answer
    if output and ending.status == Status.FINISHED:
        try:
            answer = output.validate(answer)
        except ValidationError:
            raise SetupError(f"This run's answer is not of the type {output.shape}.") from None
    return Run(
        id=recording.manifest.id,
        task=recording.manifest.task,
        answer=answer,
        status=Status(ending.status),
        reason=ending.reason,
        verdict=Verdict(ending.verdict),
        verdict_reason=ending.verdict_reason,
        usage=from_record(Usage, ending.usage),
        trace=recording.events,
    )
