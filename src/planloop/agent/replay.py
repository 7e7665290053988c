"""Runs a strategy again over a recording, with no model, toolset or tool."""

from collections.abc import Sequence
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from planloop.agent.resume import require_output
from planloop.agent.runner import Job, share, work_to_ending
from planloop.agent.setup import Setup
from planloop.agent.work import Work
from planloop.core.briefing import Output
from planloop.core.budget import Usage, from_record
from planloop.core.event import Event
from planloop.core.run import Run
from planloop.core.status import CONCLUDED, Status, Verdict
from planloop.runtime.differences import changed
from planloop.runtime.playback import Diverged
from planloop.runtime.scope import current_scope
from planloop.trace.events import RunEnded, usage_of
from planloop.trace.index import active_seconds
from planloop.trace.questions import pending_in
from planloop.trace.recording import Recording
from planloop.util.values import as_text, to_json


@dataclass(frozen=True)
class Replayed:
    run: Run
    #: It stopped at a difference, which is its run's reason.
    differs: bool


async def replay(
    setup: Setup,
    events: Sequence[Event],
    output: Output | None,
    deps: Any = None,
) -> Replayed:
    recording = Recording(events)
    manifest, ending = recording.manifest, recording.ending
    require_output(recording, output)
    if deps is None and not isinstance(setup.instructions, str):
        setup = replace(setup, instructions=manifest.instructions)
    shared = share(None, None, Job(task=manifest.task, deps=deps), recording=recording)
    playback = shared.playback
    assert playback is not None
    work = Work(
        setup=await setup.for_deps(deps),
        task=manifest.task,
        shared=shared,
        folder=Path(),  # nothing is opened, so nothing uses it
        output=output,
        manifest=manifest,
    )
    outer_scope = current_scope.set(None)
    try:
        async with AsyncExitStack() as stack:
            run = await work_to_ending(work, stack)
    finally:
        current_scope.reset(outer_scope)

    if not shared.halt_flag.halt:
        with suppress(Diverged):
            if ending and (problem := _how_endings_differ(ending, run)):
                playback.differ(problem)
            playback.require_used("")
    usage = usage_of(recording.events, active_seconds(recording.events))
    run = replace(run, trace=recording.events, usage=usage, pending=pending_in(recording.events))
    if isinstance(halt := shared.halt_flag.halt, Diverged):
        return Replayed(replace(run, status=halt.status, reason=halt.reason, answer=None), True)
    if ending:
        run.verdict, run.verdict_reason = Verdict(ending.verdict), ending.verdict_reason
        run.usage = from_record(Usage, ending.usage)
        if run.status != ending.status:  # it was interrupted after its last call
            run.status, run.reason, run.answer = Status(ending.status), ending.reason, None
    return Replayed(run, False)


def _how_endings_differ(recorded: RunEnded, run: Run) -> str | None:
    crashed = run.status == Status.ERROR
    if recorded.status not in (*CONCLUDED, Status.ERROR) and not crashed:
        return None
    if run.status != recorded.status or (crashed and run.reason != recorded.reason):
        endings = (f"{end.status}. {end.reason or ''}" for end in (recorded, run))
        return changed("the ending", *endings)
    if (answer := to_json(run.answer)) != recorded.answer:
        return changed("the answer", as_text(recorded.answer), as_text(answer))
    return None
