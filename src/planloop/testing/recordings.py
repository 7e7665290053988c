"""The recordings of one test."""

import os
import re
from pathlib import Path
from typing import Unpack

import pytest

from planloop.agent.agent import Agent
from planloop.agent.options import RunOptions, job_for
from planloop.agent.replay import replay
from planloop.agent.runner import Job, perform
from planloop.core.run import Run
from planloop.core.status import Status
from planloop.runtime.differences import changed
from planloop.trace.folder import read_trace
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

    def run(self, agent: Agent, task: str, **options: Unpack[RunOptions]) -> Run:
        """Like `agent.run`. A replay runs no tool and no check, and has the recorded verdict."""
        __tracebackhide__ = True
        return _or_fail(run_sync(self._run(agent, job_for(task, options), self._next_file())))

    async def arun(self, agent: Agent, task: str, **options: Unpack[RunOptions]) -> Run:
        """Like `run`, on the caller's event loop."""
        __tracebackhide__ = True
        return _or_fail(await self._run(agent, job_for(task, options), self._next_file()))

    def _next_file(self) -> Path:
        self._count += 1
        number = f".{self._count}" if self._count > 1 else ""
        return self._folder / f"{self._name}{number}.jsonl"

    async def _run(self, agent: Agent, job: Job, file: Path) -> Run | str:
        """The run, or why the test fails."""
        if not self._afresh and file.exists():  # noqa: ASYNC240
            return await _replay(agent, job, file)
        if not self._afresh and os.environ.get("CI", "").lower() not in ("", "0", "false"):
            return f"CI is set, and there is no recording {file}. Make it locally, and commit it."
        run = await perform(agent._setup, agent._store, job)
        if run.status != Status.ERROR:  # an outage is not worth replaying for ever
            _save(run, file)
        return run


async def _replay(agent: Agent, job: Job, file: Path) -> Run | str:
    try:
        events = read_trace(file)
    except StoreError as error:
        return f"{error} Record it again: pytest --planloop-record"
    manifest = events[0].data
    if manifest["task"] != job.task:
        return f"{file}: {changed('the task', manifest['task'], job.task)}\n{_AGAIN}"
    if manifest["output"] is not None and job.output is None:
        return f"{file}: the answer no longer has a type.\n{_AGAIN}"
    replayed = await replay(agent._setup, events, job.output, job.deps)
    return f"{file}: {replayed.run.reason}\n{_AGAIN}" if replayed.differs else replayed.run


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
