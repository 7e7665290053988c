"""One tool call on its way: from the recording if it is there, else through every guard."""

import asyncio
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from planloop.core.addresses import within
from planloop.core.budget import WAITED
from planloop.core.context import Veto
from planloop.core.effects import Write, combined, list_writes
from planloop.core.hints import Injected
from planloop.core.model import stop_for
from planloop.core.results import ErrorKind, ToolResult, default_text, failure, refusal, without_key
from planloop.core.status import Halt, Status
from planloop.core.tools import Refusal, Tool, bind, no_such_tool
from planloop.core.window import holds_cut_mark
from planloop.runtime.differences import changed
from planloop.runtime.dispatch import invoke
from planloop.runtime.playback import Playback
from planloop.runtime.scope import Scope, current_scope
from planloop.runtime.session import Session
from planloop.trace.conversation import is_in_doubt
from planloop.trace.events import CutShort, ModelReplied, ToolCalled, ToolReturned
from planloop.trace.index import Call, ToolUse
from planloop.util.threads import abandoned
from planloop.util.values import JsonObject, shorten, show_call, to_json

MAX_DEPTH = 8

_SKIPPED = (
    "The run was interrupted during this call, and the user chose to go on without repeating it. "
    "Take it as done; its result is not known."
)
_NOT_REPEATED = (
    "This call was made before with an unknown effect, and the user chose not to repeat it. "
    "Take it as done; its result is not known."
)
_IN_DOUBT = "Not run: the same call was made before, and may have taken effect."
_IN_EARLIER_TURN = (
    "Not run: an earlier turn of this conversation has this very call: {}\n"
    "Make it again only if the user wants it done once more."
)
_COPIED_CUT = (
    "Not run: an argument holds the mark of a result that was cut, so it is not the whole value. "
    "Read the rest first."
)
_GONE = "It was interrupted, and its tool no longer exists. What waited inside it was not run."
_HAD_MADE = "It had made these writes, which must not be made again:"
CUT_SHORT = failure("It was cut short.", ErrorKind.TIMEOUT, effect="unknown")


@dataclass(kw_only=True, slots=True)
class Invocation:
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
    again: bool
    #: Makes the context for a tool that takes one.
    context_for: Callable[[Scope], Injected]
    #: The same call, from before a resume.
    past: Call | None = None
    #: How long it ran, now or when it was recorded.
    seconds: float = 0.0
    threads: list[asyncio.Future[Any]] = field(default_factory=list)
    _earlier: tuple[Write | None, bool] | None = None

    async def result(self) -> ToolResult:
        playback = self.session.shared.playback
        return await self._with_recording(playback) if playback else await self._live()

    def _keep(self, result: ToolResult) -> None:
        if not (self.tool and self.tool.composite):
            self._keep_if_write(self.path, self.event, result, self.plan)

    def _keep_if_write(
        self, path: str, call: ToolCalled, result: ToolResult, plan: int | None = None
    ) -> None:
        if result.effect != "none":
            write = call.as_write(result)
            self.session.shared.keep(replace(write, path=path, plan=plan, _threads=self.threads))

    async def _with_recording(self, playback: Playback) -> ToolResult:
        tool, path = self.tool, self.path
        past = self.past = playback.match(path, self.event, self.event.hash)
        if past and past.counted and tool is None:
            if playback.parted_at is None or past.answer:
                playback.differ(f"there is no longer a tool {self.event.tool}.", path)
            return self._give_up(playback, past)
        if isinstance(past, ToolUse) and past.answer:
            if past.start.proposed is not None:
                self._edit(past.start.args)
            self.seconds = past.answer.seconds
            result = playback.recording.result(past)
            return await self._recorded(playback, past, result)
        if past and tool and tool.composite and (past.counted or tool.built_in):
            return await self._take_up(playback, tool)
        if past:
            playback.pass_over(path)
            if failed := playback.failure_through(path):
                raise stop_for(failed.error, failed.context_full)
        await playback.catch_up(self.scope, path, self.event)
        return await self._live()

    def _give_up(self, playback: Playback, past: Call) -> ToolResult:
        """End a call that was interrupted, since a deploy has taken its tool away."""
        assert isinstance(past, ToolUse)
        playback.pass_over(self.path)
        result = failure(_GONE, ErrorKind.NO_SUCH_TOOL, effect=past.effect)
        self._record(result, time.monotonic())
        return result

    async def _recorded(self, playback: Playback, past: Call, result: ToolResult) -> ToolResult:
        if self.tool and self._runs_again(self.tool, playback, result):
            again = await self._run(self.tool, bind(self.tool, self.event.args))
            self.session.shared.halt_flag.check()
            playback.require_used(self.path)
            if again.text != result.text:
                what = f"the result of {self.event.tool}"
                playback.differ(changed(what, result.text, again.text), self.path)
        else:
            playback.pass_over(self.path)
            self._take_in_inner_calls(playback)
        await self.session.shared.hand_over(self.scope, past)
        self._keep(result)
        return result

    def _take_in_inner_calls(self, playback: Playback) -> None:
        """Leave behind what the calls inside a tool would have, had it run again."""
        recording = playback.recording
        for call in recording.inside(self.path):
            if isinstance(call, ToolUse) and call.answer:
                path, result = call.path, recording.result(call)
                if call.counted and path not in recording.opened:
                    self._keep_if_write(path, call.start, result)
                if playback.is_own(path, self.path):
                    self.session.window.cut(result, path)
            elif isinstance(call, ToolUse) and call.path not in recording.opened:
                self._keep_if_write(call.path, call.start, replace(CUT_SHORT, effect=call.effect))

    @staticmethod
    def _runs_again(tool: Tool, playback: Playback, result: ToolResult) -> bool:
        """A built-in step leaves state in its strategy, and a replay checks a sub-agent."""
        if not tool.composite or result.facts.get("refused"):
            return False
        return tool.built_in or (not playback.goes_on and result.outcome != "error")

    async def _take_up(self, playback: Playback, tool: Tool) -> ToolResult:
        """Go on with a sub-agent or a built-in step that had not finished."""
        async with self.scope.lock.turn(read_only=tool.read_only):
            started = time.monotonic()
            try:
                result = await self._run(tool, self._allowed(tool))
            except Refusal as refused:
                result = refused.result
            playback.require_used(self.path)
            await playback.catch_up(self.scope, self.path, None)
            self._record(result, started)
        await self.session.shared.hand_over(self.scope)
        return result

    async def _live(self) -> ToolResult:
        async with self.scope.lock.turn(read_only=self.event.read_only):
            started = time.monotonic()
            if self.tool:  # before anything is stored, so that a mistaken edit changes nothing
                fits = partial(self._allowed, self.tool)
                self.session.shared.approvals.require_fitting(self.event, self.path, fits)
            result = self._settle_cut_short() if self._was_cut_short else self._settle_repeat()
            if result is None:
                cleared = await self._clear()
                if isinstance(cleared, ToolResult):
                    self.session.admit(self.scope, self.path)
                    self.session.recorder.add(self.event, self.path)
                    result = replace(cleared, effect="none")
                else:
                    started = time.monotonic()
                    result = self._with_edit_told(await self._start(*cleared))
            self._record(result, started)
            self._keep(result)  # within its turn, or the next write would not know of it
        await self.session.shared.hand_over(self.scope)
        return result

    def _edit(self, args: JsonObject) -> None:
        self.event.proposed, self.event.args = self.event.args, args

    def _with_edit_told(self, result: ToolResult) -> ToolResult:
        if self.event.proposed is None:
            return result
        call = show_call(self.event.tool, self.event.args)
        told = f"The user changed this call, and it ran as {call}.\n"
        facts = result.facts | {"edited": True}
        if "snapshot_at" in facts:
            facts["snapshot_at"] += len(told)
        return replace(result, text=told + result.text, facts=facts)

    @property
    def _was_cut_short(self) -> bool:
        start = self.past.start if self.past else None
        if not isinstance(start, ToolCalled) or not start.counted:
            return False
        return not (start.read_only and self.event.read_only)

    def _settle_cut_short(self) -> ToolResult | None:
        """A write that started and did not finish runs again only if the user says so."""
        playback = self.session.shared.playback
        choice = playback.consent(self.path) if playback else "pause"
        self._decide(choice, "was cut short, so its outcome is unknown")
        return _skipped(_SKIPPED) if choice == "skip" else None

    def _settle_repeat(self) -> ToolResult | None:
        """Nor is a write of unknown effect made again at another place without the user's word."""
        tool, shared = self.tool, self.session.shared
        if tool is None or tool.read_only or (earlier := self._in_doubt(tool)) is None:
            return None
        # With no trace to resume from, there is no way to ask.
        if earlier.result.facts.get("skipped") or not shared.recorder.is_stored:
            self.session.admit(self.scope, self.path)
            result = refusal(_IN_DOUBT, ErrorKind.REPEAT)
        else:
            choice = shared.playback.consent(self.path) if shared.playback else "pause"
            self._decide(choice, "was made before, and its outcome is unknown")
            if choice == "retry":
                return None
            result = _skipped(_NOT_REPEATED)
        shared.recorder.add(self.event, self.path)
        return result

    def _in_doubt(self, tool: Tool) -> Write | None:
        """The last time that the run made this call, if its effect is unknown."""
        shared, args = self.session.shared, self.event.args
        last = self._in_earlier_turn(tool)[0]
        if last or any(write.is_call(tool, args) for write in shared.doubts):
            own = (write for write in reversed(shared.writes) if write.is_call(tool, args))
            last = next(own, last if last and is_in_doubt(last) else None)
        if last is None or last.result.effect != "unknown":
            return None
        # What the user said to take as done is repeated as freely as any write that was.
        meant = tool.situated or (self.plan is not None and last.plan == self.plan)
        return None if meant and last.result.facts.get("skipped") else last

    def _in_earlier_turn(self, tool: Tool) -> tuple[Write | None, bool]:
        """The last time that an earlier turn made this call, and whether the model was shown it."""
        if self._earlier is None:
            conversation = self.session.shared.conversation
            found = conversation.last_write(tool, self.event.args) if conversation else None
            self._earlier = found or (None, False)
        return self._earlier

    def _reminder(self, tool: Tool) -> ToolResult | None:
        """Hold a write back until the model has heard that an earlier turn made it."""
        if tool.read_only or tool.situated or self.again or self.past:
            return None
        write, was_shown = self._in_earlier_turn(tool)
        if write is None or was_shown or is_in_doubt(write):
            return None
        told = False
        for event in self.session.recorder.events:
            if told and isinstance(event, ModelReplied):
                return None
            told |= (
                isinstance(event, ToolReturned) and event.facts.get("reminds") == self.event.hash
            )
        return refusal(_IN_EARLIER_TURN.format(write), ErrorKind.REPEAT, reminds=self.event.hash)

    def _decide(self, choice: str, doubt: str) -> None:
        shared, call = self.session.shared, self.event
        self.session.admit(self.scope, self.path)
        start = self.past.start if self.past else None
        args = start.args if isinstance(start, ToolCalled) else call.args  # it may have been edited
        decided = CutShort(
            tool=call.tool, args=args, choice=choice, program=call.program, line=call.line
        )
        shared.recorder.add(decided, self.path)
        if choice == "pause":
            shown = shorten(show_call(call.tool, args), 300)
            shared.halt_flag.set(Halt(Status.PAUSED, f"{shown} {doubt}: retry it or skip it."))

    async def _clear(self) -> tuple[Tool, dict[str, Any]] | ToolResult:
        """The tool and its keywords if the call may run, else the result that it has instead."""
        session, tool, event, path = self.session, self.tool, self.event, self.path
        if tool is None:
            return refusal(no_such_tool(event.tool, self.tools), ErrorKind.NO_SUCH_TOOL)
        try:
            keywords = self._allowed(tool)
        except Refusal as refused:
            return refused.result
        approvals = session.shared.approvals
        if tool.asks_user:
            return approvals.answer_to(event, path, keywords["question"])
        if denied := approvals.refusal(event, path):
            return denied
        if not approvals.was_asked(event, path) and (reminder := self._reminder(tool)):
            return reminder
        if barred := await session.lost_environments.bar(tool.name, path, self.depth, self.plan):
            return without_key(barred, session.recorder.redactor)
        if approvers := approvals.approvers_of(tool, event, path, session.approvers):
            # Nobody is asked about a call that the budget would stop.
            session.admit(
                self.scope, path, session.meter.require_tool_call if self._counts else None
            )
            propose = partial(self._propose, tool, keywords)
            fits = partial(self._allowed, tool)
            if instead := await approvals.seek(
                event, path, approvers, propose, fits, session.meter
            ):
                return instead
            if (args := approvals.edited(event, path)) is not None:
                self._edit(args)
                keywords = self._allowed(tool)
        return tool, keywords

    @property
    def _counts(self) -> bool:
        """Whether starting it is charged to the budget. A call that is made again is paid for."""
        return bool(self.tool and not self.tool.built_in and not (self.past and self.past.counted))

    def _allowed(self, tool: Tool, edited: JsonObject | None = None) -> dict[str, Any]:
        """The keywords to call it with. Raises Refusal."""
        args = self.event.args if edited is None else edited
        keywords = bind(tool, args)
        if tool.context_parameter and self.depth >= MAX_DEPTH:
            raise Refusal(f"Not run: agents and tools nest at most {MAX_DEPTH} deep.")
        if tool.read_only:
            return keywords
        if not tool.built_in and holds_cut_mark(args):
            raise Refusal(_COPIED_CUT)
        for veto in self.vetoes:
            if reason := veto(tool, args, self.again):
                raise Refusal(f"Not run: {reason}")
        return keywords

    async def _propose(self, tool: Tool, keywords: dict[str, Any]) -> ToolResult:
        if tool.propose is None:
            return ToolResult()
        looking = replace(tool, function=tool.propose, is_async=True, read_only=True)
        return without_key(await invoke(looking, keywords), self.session.recorder.redactor)

    async def _start(self, tool: Tool, keywords: dict[str, Any]) -> ToolResult:
        session = self.session
        self.event.counted = not tool.built_in
        session.admit(
            self.scope, self.path, session.meter.start_tool_call if self._counts else None
        )
        session.recorder.add(self.event, self.path)
        if tool.read_only or tool.composite:
            session.recorder.require_written()
        else:
            await session.recorder.sync()
        token = abandoned.set(self.threads)
        try:
            return await self._run(tool, keywords)
        except asyncio.CancelledError:  # the run may go on, as when the tool around it timed out
            if not tool.read_only:
                self._keep(CUT_SHORT)
            raise
        finally:
            abandoned.reset(token)

    async def _run(self, tool: Tool, keywords: dict[str, Any]) -> ToolResult:
        inside = self.scope.inside(self.path)
        if tool.context_parameter:
            keywords[tool.context_parameter] = self.context_for(inside)
        writes = self.session.shared.writes
        token, before = current_scope.set(inside), len(writes)
        try:
            result = without_key(await invoke(tool, keywords), self.session.recorder.redactor)
        finally:
            current_scope.reset(token)
        if not tool.context_parameter:
            return result
        made = [write for write in writes[before:] if within(write.path, self.path)]
        effects = [write.result.effect for write in made]
        if not tool.composite or result.error_kind == ErrorKind.TIMEOUT:
            effects.append(result.effect)
        if made and result.outcome == "error":
            # Its caller must hear what it changed, or it would have the whole task done again.
            result = replace(result, text=f"{result.text}\n{_HAD_MADE}\n{list_writes(made)}")
        facts = result.facts | ({WAITED: True} if inside.repeats.has_waited else {})
        return replace(result, effect=combined(effects), facts=facts)

    def _record(self, result: ToolResult, started: float) -> None:
        recorder = self.session.recorder
        self.seconds = round(time.monotonic() - started, 6)
        plain = result.text == default_text(result.value, result.outcome)
        event = ToolReturned(
            tool=self.event.tool,
            outcome=result.outcome,
            value=to_json(result.value),  # a copy, since the strategy may change its own
            text=None if plain else result.text,
            images=recorder.images(result.images),
            facts=result.facts,
            seconds=self.seconds,
            effect=result.effect,
            error_kind=result.error_kind,
        )
        recorder.add(event, self.path)


def _skipped(text: str) -> ToolResult:
    return ToolResult(text=text, effect="unknown", facts={"skipped": True})
