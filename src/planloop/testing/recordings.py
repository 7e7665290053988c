"""The recordings of one test."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Unpack

import pytest

from planloop.agent.agent import Agent
from planloop.agent.options import RunOptions, job_for
from planloop.agent.replay import replay
from planloop.agent.runner import Job, perform
from planloop.core.run import Run
from planloop.core.status import Status, Verdict
from planloop.runtime.differences import between_guards, changed, name_of
from planloop.trace.folder import read_trace
from planloop.trace.index import ToolUse
from planloop.trace.recording import Recording
from planloop.trace.store import StoreError
from planloop.util.files import replacement
from planloop.util.threads import run_sync
from planloop.util.values import digest, encode

_AGAIN = "If that is intended, record it again: pytest --planloop-record"


class Recordings:
    """Keeps a test's runs in `folder`, numbered in the order in which it starts them."""

    def __init__(self, folder: Path, test: str, *, afresh: bool) -> None:
        self._folder, self._afresh = folder, afresh
        # Names that differ only in case or punctuation must not share a file on any system.
        plain = re.sub(r"[^a-z0-9_]+", "-", test.lower()).strip("-")[:100]
        self._name = plain if plain == test else f"{plain}-{digest(test)[:8]}"
        self._count = 0

    def run(
        self, agent: Agent, task: str, *, real_tools: bool = False, **options: Unpack[RunOptions]
    ) -> Run:
        """Like `agent.run`. A replay runs no tool and no check, and has the recorded verdict.

        Args:
            real_tools: Replay only the model's replies, and run the tools and the check.
        """
        __tracebackhide__ = True
        job = job_for(task, options)
        return _or_fail(run_sync(self._run(agent, job, self._next_file(), real_tools)))

    async def arun(
        self, agent: Agent, task: str, *, real_tools: bool = False, **options: Unpack[RunOptions]
    ) -> Run:
        """Like `run`, on the caller's event loop."""
        __tracebackhide__ = True
        job = job_for(task, options)
        return _or_fail(await self._run(agent, job, self._next_file(), real_tools))

    def _next_file(self) -> Path:
        self._count += 1
        number = f".{self._count}" if self._count > 1 else ""
        return self._folder / f"{self._name}{number}.jsonl"

    async def _run(self, agent: Agent, job: Job, file: Path, real_tools: bool) -> Run | str:
        """The run, or why the test fails."""
        if not self._afresh and file.exists():  # noqa: ASYNC240
            return await _replay(agent, job, file, real_tools)
        if not self._afresh and os.environ.get("CI", "").lower() not in ("", "0", "false"):
            return f"CI is set, and there is no recording {file}. Make it locally, and commit it."
        run = await perform(agent._setup, agent._store, job)
        if run.status != Status.ERROR:  # an outage is not worth replaying for ever
            _save(run, file)
        return run


async def _replay(agent: Agent, job: Job, file: Path, real_tools: bool) -> Run | str:
    try:
        events = read_trace(file)
    except StoreError as error:
        return f"{error} Record it again: pytest --planloop-record"
    manifest = events[0].data
    if manifest["task"] != job.task:
        return f"{file}: {changed('the task', manifest['task'], job.task)}\n{_AGAIN}"
    if manifest["output"] is not None and job.output is None:
        return f"{file}: the answer no longer has a type.\n{_AGAIN}"
    recording = Recording(events)
    if recording.opened[""].has_approver and agent._setup.approve is None:
        return f"{file}: the agent no longer has an approver.\n{_AGAIN}"
    if real_tools:
        run = await perform(agent._setup, agent._store, replace(job, replies=recording))
        problem = next(_differences(recording, Recording(run.trace)), None)
        return f"{file}: {problem}\n{_AGAIN}" if problem else run
    replayed = await replay(agent._setup, events, job.output, job.deps)
    return f"{file}: {replayed.run.reason}\n{_AGAIN}" if replayed.differs else replayed.run


def _differences(old: Recording, new: Recording) -> Iterator[str]:
    """Between a recording and a run that had its replies, in what the tools and the check did."""
    for path, opened in new.opened.items():
        before = old.opened.get(path, opened)
        if problem := between_guards(before, opened.tools, opened.need_approval or ()):
            yield problem
    # Results may hold ids and times. Where no check says what matters, though, all of it does.
    judged = bool(old.ending and old.ending.verdict in (Verdict.PASS, Verdict.FAIL))
    for path, was in old.calls.items():
        now = new.calls.get(path)
        if isinstance(was, ToolUse) and was.counted and was.answer:
            name = name_of(was.start)
            if not isinstance(now, ToolUse) or now.start.tool != was.start.tool or not now.answer:
                yield f"{name} is no longer made."
            elif now.answer.outcome != was.answer.outcome or (
                not judged and now.answer.value != was.answer.value
            ):
                yield changed(f"the result of {name}", *(r.result().text for r in (was, now)))
    endings = [recording.ending for recording in (old, new)]
    if len({end and (end.status, end.verdict) for end in endings}) > 1:
        said = [
            f"{end.status}, {end.verdict}. {end.verdict_reason or end.reason or ''}" if end else ""
            for end in endings
        ]
        yield changed("the ending", *said)


def _save(run: Run, file: Path) -> None:
    """Whole or not at all, so that an interrupted test leaves the old recording as it was."""
    file.parent.mkdir(parents=True, exist_ok=True)
    with replacement(file) as draft:
        draft.write_bytes(b"".join(encode(event.record) + b"\n" for event in run.trace))


def _or_fail(outcome: Run | str) -> Run:
    __tracebackhide__ = True
    if isinstance(outcome, str):
        pytest.fail(outcome, pytrace=False)
    return outcome
