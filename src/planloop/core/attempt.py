"""One tool call on its way: from the recording if it is there, else through every guard."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias

from planloop.core.differences import changed
from planloop.core.dispatch import Refusal, bind, invoke, no_such_tool
from planloop.core.events import CutShort, ToolCalled, ToolReturned
from planloop.core.model import stop_for
from planloop.core.playback import Playback
from planloop.core.recording import Call
from planloop.core.results import ToolResult, default_text, failure, without_key
from planloop.core.scope import Scope, current_scope
from planloop.core.session import Session, Unsettled
from planloop.core.status import Halt, Status
from planloop.core.tools import Injected, Tool
from planloop.core.values import JsonObject, shorten, show_call, to_json

MAX_DEPTH = 8

_SKIPPED = (
    "The run was interrupted during this call, and the user chose to go on without repeating it. "
    "Take it as done; its result is not known."
)

#: Sees a writing call before it runs, and returns a reason if it may not.
Veto: TypeAlias = Callable[[Tool, JsonObject], str | None]


@dataclass(kw_only=True, slots=True)
class Attempt:
    session: Session
    #: None if there is no tool of that name.
    tool: Tool | None
    tools: Mapping[str, Tool]
    event: ToolCalled
    scope: Scope
    path: str
    depth: int
    #: The number of the plan that it is a step of.
    plan: int | None
    vetoes: Sequence[Veto]
    #: Makes the context for a tool that takes one.
    context_for: Callable[[Scope], Injected]
    #: The same call, from before a resume.
    past: Call | None = None

    async def result(self) -> ToolResult:
        playback = self.session.shared.playback
        result = await self._with_recording(playback) if playback else await self._live()
        self._take_in(self.tool, self.event, result)
        return result

    def _take_in(self, tool: Tool | None, call: ToolCalled, result: ToolResult) -> None:
        if tool and not tool.read_only:
            if result.facts.get("timed_out"):
                self.session.unsettled.append(Unsettled(tool, call.args))
            elif result.facts.get("skipped") and not tool.situated:
                self.session.unsettled.append(Unsettled(tool, call.args, self.plan))

    async def _with_recording(self, playback: Playback) -> ToolResult:
        tool, path = self.tool, self.path
        past = self.past = playback.match(path, self.event, self.event.hash)
        if past and past.counted and tool is None:
            playback.differ(f"there is no longer a tool {self.event.tool}.", path)
        if past and isinstance(past.answer, ToolReturned):
            return await self._recorded(playback, past, playback.recording.result(past.answer))
        if past and tool and tool.composite and (past.counted or tool.built_in):
            return await self._take_up(playback, tool)
        if past:
            playback.pass_over(path)
            if failed := playback.failure_through(path):
                raise stop_for(failed.error, failed.context_full)
        await playback.catch_up(self.scope, path, self.event)
        return await self._live()

    async def _recorded(self, playback: Playback, past: Call, result: ToolResult) -> ToolResult:
        if self.tool and self._runs_again(self.tool, playback, result):
            again = await self._run(self.tool, bind(self.tool, self.event.args))
            self.session.shared.brake.check()
            playback.require_used(self.path)
            if again.text != result.text:
                what = f"the result of {self.event.tool}"
                playback.differ(changed(what, result.text, again.text), self.path)
        else:
            playback.pass_over(self.path)
            for call, returned in playback.results_inside(self.path):
                inner = playback.recording.result(returned)
                self._take_in(self.tools.get(call.tool), call, inner)
                self.session.window.cut(inner, call.path)
        await self.session.shared.hand_over(self.scope, past)
        return result

    @staticmethod
    def _runs_again(tool: Tool, playback: Playback, result: ToolResult) -> bool:
        """A built-in step leaves state in its strategy, and a replay checks a sub-agent."""
        if not tool.composite or result.facts.get("refused"):
            return False
        return tool.built_in or (not playback.goes_on and result.outcome != "error")

    async def _take_up(self, playback: Playback, tool: Tool) -> ToolResult:
        """Go on with a sub-agent or a built-in step that had not finished."""
        async with self.scope.gate.turn(read_only=tool.read_only):
            started = time.monotonic()
            try:
                result = await self._run(tool, self._allowed(tool))
            except Refusal as refusal:
                result = failure(str(refusal), refused=True)
            playback.require_used(self.path)
            await playback.catch_up(self.scope, self.path, None)
            self._record(result, started)
        await self.session.shared.hand_over(self.scope)
        return result

    async def _live(self) -> ToolResult:
        async with self.scope.gate.turn(read_only=self.event.read_only):
            started = time.monotonic()
            result = self._settle_cut_short()
            if result is None:
                cleared = await self._clear()
                if isinstance(cleared, ToolResult):
                    self.session.admit(self.scope, self.path)
                    self.session.recorder.add(self.event, self.path)
                    result = cleared
                else:
                    started = time.monotonic()
                    result = await self._start(*cleared)
            self._record(result, started)
        await self.session.shared.hand_over(self.scope)
        return result

    def _settle_cut_short(self) -> ToolResult | None:
        """A write that started and did not finish runs again only if the user says so."""
        start = self.past.start if self.past else None
        if not isinstance(start, ToolCalled) or not start.counted:
            return None
        if start.read_only and self.event.read_only:
            return None
        shared = self.session.shared
        choice = (shared.playback.unknown if shared.playback else None) or "pause"
        self.session.admit(self.scope, self.path)
        shared.recorder.add(CutShort(tool=start.tool, args=start.args, choice=choice), self.path)
        if choice == "pause":
            shown = shorten(show_call(start.tool, start.args), 300)
            reason = f"{shown} was cut short, so its outcome is unknown: retry it or skip it."
            shared.brake.pull(Halt(Status.PAUSED, reason))
        return ToolResult(text=_SKIPPED, facts={"skipped": True}) if choice == "skip" else None

    async def _clear(self) -> tuple[Tool, dict[str, Any]] | ToolResult:
        """The tool and its keywords if the call may run, else the result that it has instead."""
        session, tool, event, path = self.session, self.tool, self.event, self.path
        if tool is None:
            return failure(no_such_tool(event.tool, self.tools), refused=True)
        try:
            keywords = self._allowed(tool)
        except Refusal as refusal:
            return failure(str(refusal), refused=True)
        approvals = session.shared.approvals
        if refused := approvals.refusal(event, path):
            return refused
        if barred := await session.losses.bar(tool.name, path, self.depth, self.plan):
            return without_key(barred, session.model.key)
        if approvers := approvals.approvers_of(tool, event, path, session.approvers):
            # Nobody is asked about a call that the budget would stop.
            session.admit(
                self.scope, path, session.meter.require_tool_call if self._counts else None
            )
            propose = partial(self._propose, tool, keywords)
            if instead := await approvals.seek(event, path, approvers, propose, session.meter):
                return instead
        return tool, keywords

    @property
    def _counts(self) -> bool:
        """Whether starting it is charged to the budget. A call that is made again is paid for."""
        return bool(self.tool and not self.tool.built_in and not (self.past and self.past.counted))

    def _allowed(self, tool: Tool) -> dict[str, Any]:
        """The keywords to call it with. Raises Refusal."""
        keywords, args = bind(tool, self.event.args), self.event.args
        if tool.context_parameter and self.depth >= MAX_DEPTH:
            raise Refusal(f"Not run: agents and tools nest at most {MAX_DEPTH} deep.")
        if tool.read_only:
            return keywords
        for write in self.session.unsettled:
            planned = write.plan is not None and write.plan == self.plan
            if write.tool is tool and not planned and tool.same_call(write.args, args):
                raise Refusal("Not run: the same call was cut short, and may have taken effect.")
        for veto in self.vetoes:
            if reason := veto(tool, args):
                raise Refusal(f"Not run: {reason}")
        return keywords

    async def _propose(self, tool: Tool, keywords: dict[str, Any]) -> ToolResult:
        if tool.propose is None:
            return ToolResult()
        looking = replace(tool, function=tool.propose, is_async=True, read_only=True)
        return without_key(await invoke(looking, keywords), self.session.model.key)

    async def _start(self, tool: Tool, keywords: dict[str, Any]) -> ToolResult:
        session = self.session
        self.event.counted = not tool.built_in
        session.admit(
            self.scope, self.path, session.meter.start_tool_call if self._counts else None
        )
        session.recorder.add(self.event, self.path)
        session.recorder.require_written()
        return await self._run(tool, keywords)

    async def _run(self, tool: Tool, keywords: dict[str, Any]) -> ToolResult:
        inside = self.scope.inside(self.path)
        if tool.context_parameter:
            keywords[tool.context_parameter] = self.context_for(inside)
        token = current_scope.set(inside)
        try:
            return without_key(await invoke(tool, keywords), self.session.model.key)
        finally:
            current_scope.reset(token)

    def _record(self, result: ToolResult, started: float) -> None:
        recorder = self.session.recorder
        plain = result.text == default_text(result.value, result.outcome)
        event = ToolReturned(
            tool=self.event.tool,
            outcome=result.outcome,
            value=to_json(result.value),  # a copy, since the strategy may change its own
            text=None if plain else result.text,
            images=recorder.images(result.images),
            facts=result.facts,
            seconds=round(time.monotonic() - started, 6),
        )
        recorder.add(event, self.path)
