"""Answers calls from a recording: all of them in a replay, the old ones in a resume."""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import NoReturn

from planloop.core.addresses import enclosing, follows, within
from planloop.core.approval import Unknown
from planloop.core.model import Request
from planloop.core.status import CONCLUDED, Halt, HaltFlag, Status, Stop
from planloop.core.tools import Tool
from planloop.runtime import differences
from planloop.runtime.scope import RecordedOrder, Scope
from planloop.trace.events import ModelFailed, ModelRequested, Opened, ToolCalled
from planloop.trace.index import Call, ToolUse
from planloop.trace.recording import Recording
from planloop.util.values import Json

# A run that ended in one of these ways had more calls to make.
_INTERRUPTED = (Status.BUDGET, Status.PAUSED, Status.CANCELLED)


class Diverged(Halt):
    """The strategy no longer does what was recorded."""


class Playback:
    """Nothing new runs until every recorded call has come round again.

    A replay compares everything. A resume compares the calls of tools, and takes the model's
    replies by their address, so that a reworded prompt strands no run.
    """

    def __init__(
        self,
        recording: Recording,
        halt_flag: HaltFlag,
        *,
        goes_on: bool,
        doubts: Mapping[str, Unknown] | None = None,
        parted_at: str | None = None,
    ) -> None:
        self.recording = recording
        #: This is a resume: what was not recorded is done for real.
        self.goes_on = goes_on
        #: What a person has said to do with writes of unknown effect, by their addresses.
        self._doubts = doubts or {}
        #: Where the strategy parted from the record. If set, no call is expected to come round.
        self.parted_at = parted_at
        self._halt_flag = halt_flag
        self._waiting = {
            path: call
            for path, call in recording.waiting.items()
            if goes_on and not recording.precedes_restart(path)
        }
        self._calls = dict(recording.calls)
        self._samples = {key: iter(values) for key, values in recording.samples.items()}
        #: Tools that run afresh. Unlike a strategy, a tool need not make the same calls each time.
        self._rerun: set[str] = set()
        retries = goes_on and not (recording.ending and recording.ending.status in CONCLUDED)
        for path, call in recording.calls.items():
            failed = call.answer
            if retries and isinstance(failed, ModelFailed) and not recording.went_on_from(failed):
                self._calls[path] = replace(call, answer=None)  # it is worth another try
        expected = (c for path, c in self._calls.items() if not recording.precedes_restart(path))
        self.order = RecordedOrder(seq for c in expected for seq in c.seqs if parted_at is None)

    def match(
        self, path: str, new: Request | ToolCalled, hashed: str, purpose: str | None = None
    ) -> Call | None:
        """The recorded call at this address. Raises Diverged if it was a different one."""
        self._require_same()
        call, waiting = self._calls.get(path), self._waiting.pop(path, None)
        if waiting and waiting.hash != hashed and self._rerun.isdisjoint(enclosing(path)):
            self.differ(differences.between_calls(self.recording, waiting, new), path)
        if call and call.start.hash != hashed and not self._is_reworded(call, purpose):
            if self._forget_around(path):
                return None
            self.differ(differences.between_calls(self.recording, call.start, new), path)
        if call:
            self.order.mark_done(call.first)
        return call

    def _is_reworded(self, call: Call, purpose: str | None) -> bool:
        """Not inside a tool that runs afresh, which may be asking something else altogether."""
        start = call.start
        same_step = isinstance(start, ModelRequested) and start.purpose == purpose
        return self.goes_on and same_step and self._rerun.isdisjoint(enclosing(start.path))

    def unfinished(self, agent: str) -> list[ToolCalled]:
        """An agent's own writes and sub-agents that were cut short, and its calls that wait."""
        recording = self.recording
        started = [
            call.start
            for call in recording.inside(agent)
            if isinstance(call, ToolUse) and call.counted and not call.answer
            if not call.start.read_only or call.path in recording.opened
            if not recording.precedes_restart(call.path)
        ]
        waiting = [call for path, call in self._waiting.items() if within(path, agent)]
        # What is inside one of the agent's tools is for that tool to take up.
        tools = {call.path for call in recording.inside(agent) if call.counted}
        calls = (c for c in (*started, *waiting) if tools.isdisjoint(enclosing(c.path)))
        return sorted(calls, key=lambda call: call.seq)

    @asynccontextmanager
    async def turn_of(self, call: Call) -> AsyncIterator[None]:
        """Wait until its answer is the next one."""
        assert call.answer is not None
        try:
            await self.order.reach(call.answer.seq)
            self._require_same()
            yield
        finally:
            self.order.mark_done(call.answer.seq)

    def consent(self, path: str) -> str:
        """What to do here with a write of unknown effect. A word holds until the write starts."""
        said, call = self.recording.doubts.get(path), self.recording.calls.get(path)
        is_unused = said and said.choice != "pause" and not (call and call.start.seq > said.seq)
        return said.choice if said and is_unused else self._doubts.get(path, "pause")

    def sample(self, path: str, source: str) -> Json:
        """The next recorded sample at this address. Raises StopIteration if there is none."""
        return next(self._samples.get((path, source), iter(())))

    def start_at(self, path: str) -> ModelRequested | ToolCalled | None:
        call = self._calls.get(path)
        return call.start if call else None

    def opening_of(self, path: str) -> Opened | None:
        """How the run, or the sub-agent at `path`, began."""
        return self.recording.opened.get(path) if not path or path in self._calls else None

    def require_toolsets(self, opened: Opened, names: list[str]) -> None:
        if names != (recorded := [toolset["name"] for toolset in opened.toolsets]):
            lists = (", ".join(some) or "none" for some in (recorded, names))
            self.differ(differences.changed("the list of toolsets", *lists), opened.path)

    def require_guards(self, opened: Opened, tools: Sequence[Tool]) -> None:
        """No prompt shows them, and approvals come from the trace, so nothing else would differ."""
        asking = [tool.name for tool in tools if tool.needs_approval]
        if problem := differences.between_guards(opened, [t.record for t in tools], asking):
            self.differ(problem, opened.path)

    def pass_over(self, path: str) -> None:
        """Stop expecting the calls that were made inside a tool call."""
        self.order.mark_done(*(seq for call in self.recording.inside(path) for seq in call.seqs))
        self._rerun.add(path)

    def is_own(self, inner: str, path: str) -> bool:
        """Whether a call inside a tool call was made by the same agent, not by a sub-agent."""
        agents = self.recording.opened.keys() - {"", *enclosing(path)}
        return agents.isdisjoint(enclosing(inner))

    def failure_through(self, path: str) -> ModelFailed | None:
        """The model's failure that ended an unanswered tool call, if the run went on from it."""
        inside = self.recording.inside(path)
        last = inside[-1].answer if inside else None
        if not isinstance(last, ModelFailed):
            return None
        return last if self.recording.went_on_from(last, since=path) else None

    async def catch_up(self, scope: Scope, path: str, new: Request | ToolCalled | None) -> None:
        """Return once something may be done for real. In a replay, raise the run's ending."""
        if self.order.pending or not self.goes_on:
            await self.order.drain(lambda: bool(self._halt_flag.halt) or any(scope.halts))
            self._halt_flag.check()
            scope.raise_if_halted()
            self._stop_if_unwound(path)
            self.require_used("")
        else:
            await self.order.drain(lambda: False)  # behind those that were waiting
        if self.goes_on:
            return
        ending = self.recording.ending
        if ending is None:
            self._halt_flag.set(Halt(Status.ERROR, "The recording stops here, with no ending."))
        if new is None or path in self._calls or ending.status in _INTERRUPTED:
            self._halt_flag.set(Halt(Status(ending.status), ending.reason or ""))
        self.differ(f"{differences.name_of(new)} is new.", path)

    def _stop_if_unwound(self, path: str) -> None:
        """The run may have been stopped at this call, and made more in a `finally` block."""
        ending, pending = self.recording.ending, self.order.pending
        if not ending or ending.status not in _INTERRUPTED:
            return
        ahead = [other for other, call in self._calls.items() if call.first in pending]
        # A call here that has only moved to another address is a change, not a stop.
        if ahead and all(follows(other, path) for other in ahead):
            if self.goes_on:
                self.differ(
                    "it made more calls after this one was stopped, so it cannot go on.", path
                )
            raise Stop(Status(ending.status), ending.reason or "")

    def require_used(self, path: str) -> None:
        """Raise Diverged if a recorded call of this agent's has not come round."""
        for call in self.recording.inside(path) if self.order.pending else ():
            if call.first in self.order.pending:
                problem = f"{differences.name_of(call.start)} is no longer made."
                self.differ(problem, call.path)

    def require_settled(self, agent: str) -> None:
        """Raise Diverged if the agent is ending without having come to a call that waits."""
        for path, call in self._waiting.items():
            if within(path, agent) and self._rerun.isdisjoint(enclosing(path)):
                self.differ(f"{differences.name_of(call)} is no longer made.", path)

    def differ(self, problem: str, path: str = "") -> NoReturn:
        where = f" at call {path}" if path else ""
        self.order.abandon_order()
        self._halt_flag.set(
            Diverged(Status.ERROR, f"The run differs from its trace{where}: {problem}")
        )

    def _require_same(self) -> None:
        if isinstance(self._halt_flag.halt, Diverged):
            raise self._halt_flag.halt

    def _forget_around(self, path: str) -> bool:
        """Let a tool that runs afresh go its own way, unless that might repeat a write."""
        outer = next((outer for outer in enclosing(path) if outer in self._rerun), None)
        starts = [call.start for call in self.recording.inside(outer)] if outer else []
        if not starts or not all(isinstance(s, ModelRequested) or s.read_only for s in starts):
            return False
        for start in starts:
            self._calls.pop(start.path, None)
        return True
