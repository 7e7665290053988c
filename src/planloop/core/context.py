"""The context: the only door through which a strategy reaches the model and the tools."""

import asyncio
import copy
import time
from collections.abc import Awaitable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from types import MappingProxyType
from typing import Any, TypeVar

from planloop.core.attempt import Attempt, Veto
from planloop.core.events import Event, ModelFailed, ModelReplied, Nudged, Stopped, ToolCalled
from planloop.core.examples import Example
from planloop.core.interface import Context
from planloop.core.messages import Message, image_id
from planloop.core.model import ContextFull, ModelError, Overflow, Reply, Request, stop_for
from planloop.core.output import Output
from planloop.core.playback import Playback
from planloop.core.repeats import DEAD_END, MAX_REFUSALS, NUDGE_AT, STUCK_AT, nudge
from planloop.core.results import ToolResult
from planloop.core.scope import Scope, current_scope
from planloop.core.session import Session
from planloop.core.status import Status, Stop
from planloop.core.tools import Tool
from planloop.core.values import Json, JsonObject, digest, encode, shorten, show_call, to_json

__all__ = ["Briefing", "Overflow", "RunContext", "StepLabel", "Veto"]

T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class Briefing:
    """What an agent knows before its first call, apart from the task and the tools."""

    instructions: str = ""
    #: Earlier turns and the toolsets' opening observations.
    background: str = ""
    #: The opening observations that a compaction drops, along with the images.
    snapshot: str = ""
    images: tuple[bytes, ...] = ()
    output: Output | None = None
    prompts: Mapping[str, str] = field(default_factory=dict)
    examples: Sequence[Example] = ()
    #: What a ReAct step's thought is to hold; None for no thoughts.
    thought: str | None = "what to do next"
    protocol: str
    small: bool
    plan_tokens: int


@dataclass(frozen=True)
class StepLabel:
    """Marks a call as a step of a plan."""

    plan: int
    step: str


class RunContext(Context):
    """The context itself. What it adds to `Context` serves the built-in strategies only."""

    def __init__(
        self,
        session: Session,
        briefing: Briefing,
        tools: Mapping[str, Tool],
        parent: "RunContext | None" = None,
    ) -> None:
        self.session = session
        self.briefing = briefing
        self._tools = dict(tools)
        self._home: Scope = parent._scope if parent else Scope(session.recorder)
        self._depth: int = parent._depth if parent else 0
        self._vetoes: tuple[Veto, ...] = parent._vetoes if parent else ()

    @property
    def tools(self) -> Mapping[str, Tool]:
        return MappingProxyType(self._tools)

    async def ask(
        self,
        prompt: str | Sequence[Message],
        *,
        schema: JsonObject | None = None,
        max_tokens: int | None = None,
        purpose: str = "ask",
    ) -> Message:
        messages = self.opening("", prompt) if isinstance(prompt, str) else list(prompt)
        if not messages or not all(isinstance(message, Message) for message in messages):
            raise TypeError("ask() takes text, or a list of Message objects.")
        request = Request(messages=messages, schema=schema, max_tokens=max_tokens)
        return await self.send(request, purpose)

    async def call(self, name: str, args: Mapping[str, Any] | None = None, /) -> ToolResult:
        return await self.dispatch(name, to_json(dict(args or {})))

    async def gather(self, *branches: Awaitable[T]) -> list[T]:
        scope = self._scope
        path = scope.next_path()
        halt: list[Stop] = []
        stir = self.session.shared.stir

        # In a tuple, since a branch may return an exception as its value.
        async def follow(index: int, branch: Awaitable[T]) -> tuple[T]:
            current_scope.set(scope.branch(path, index, halt))
            stir()
            try:
                return (await branch,)
            except Stop as stop:
                halt.append(stop)
                raise
            finally:
                stir()

        outcomes = await asyncio.gather(
            *(follow(index, branch) for index, branch in enumerate(branches)),
            return_exceptions=True,
        )
        stir()
        results = []
        for outcome in (*halt, *outcomes):
            if isinstance(outcome, BaseException):
                raise outcome
            results.append(outcome[0])
        return results

    @property
    def path(self) -> str:
        """The address of the tool call that this context was made for."""
        return self._home.prefix.rstrip("/")

    @property
    def next_path(self) -> str:
        return self._scope.here

    def opening(self, system: str, user: str, examples: Sequence[Message] = ()) -> list[Message]:
        """Start a conversation. What never changes comes first, so that prefix caches hit."""
        briefing = self.briefing
        system = "\n\n".join(filter(None, [system, briefing.instructions]))
        user = "\n\n".join(filter(None, [briefing.background, briefing.snapshot, user]))
        first = [Message("system", system)] if system else []
        return [*first, *examples, Message("user", user, images=briefing.images)]

    def derive(
        self,
        *,
        tools: Mapping[str, Tool] | None = None,
        veto: Veto | None = None,
        briefing: Briefing | None = None,
    ) -> "RunContext":
        """The same context with other tools, one more veto on writes, or another briefing."""
        derived = copy.copy(self)
        derived._tools = self._tools if tools is None else dict(tools)
        derived._vetoes = (*self._vetoes, veto) if veto else self._vetoes
        derived.briefing = briefing or self.briefing
        return derived

    def note(self, event: Event) -> None:
        """Record a decision of the strategy's."""
        self.session.recorder.note(event, self.next_path)

    async def send(self, request: Request, purpose: str) -> Message:
        return (await self.exchange(request, purpose)).message

    async def exchange(self, request: Request, purpose: str) -> Reply:
        session, scope = self.session, self._scope
        path = scope.next_path()
        request = replace(
            request, messages=tuple(request.messages), on_text=session.recorder.on_text(path)
        )
        playback = session.shared.playback
        if playback and (recorded := await self._recorded_reply(playback, request, scope, path)):
            return recorded
        session.admit(scope, path, lambda: self._start_model_call(request))
        session.recorder.request(request, path, purpose=purpose, model=session.model.name)
        session.recorder.require_written()
        started = time.monotonic()
        try:
            reply = await session.complete(request)
        except ModelError as error:
            failed = ModelFailed(error=str(error), context_full=isinstance(error, ContextFull))
            session.recorder.add(failed, path)
            await session.shared.hand_over(scope)
            raise stop_for(failed.error, failed.context_full) from error
        usd, estimate = self._charge(request, reply)
        seconds = time.monotonic() - started
        session.recorder.reply(reply, path, usd=usd, seconds=seconds, estimate=estimate)
        session.losses.note_reply(path, self._depth)
        await session.shared.hand_over(scope)
        return reply

    async def _recorded_reply(
        self, playback: Playback, request: Request, scope: Scope, path: str
    ) -> Reply | None:
        """The reply from before, or None once the model may be asked for real."""
        start = playback.start_at(path)
        hashed = self.session.recorder.recognise(request, start) if start else ""
        past = playback.match(path, request, hashed)
        if not past or not past.answer:
            await playback.catch_up(scope, path, request)
            return None
        await self.session.shared.hand_over(scope, past)
        if isinstance(past.answer, ModelFailed):
            raise stop_for(past.answer.error, past.answer.context_full)
        assert isinstance(past.answer, ModelReplied)
        return playback.recording.reply(past.answer)

    async def dispatch(self, name: str, args: Json, label: StepLabel | None = None) -> ToolResult:
        scope, window = self._scope, self.session.window
        path = scope.next_path()
        tool = window.tool if name == window.tool.name else self._tools.get(name)
        event = ToolCalled(
            hash=digest([name, args]),
            tool=name,
            args=args,
            read_only=tool is None or tool.read_only,
            counted=False,
            step=label.step if label else None,
        )
        if label:
            self.session.losses.note_plan(label.plan)
        result = await Attempt(
            session=self.session,
            tool=tool,
            tools=self._tools,
            event=event,
            scope=scope,
            path=path,
            depth=self._depth,
            plan=label.plan if label else None,
            vetoes=self._vetoes,
            context_for=self._child,
        ).result()
        pair = digest([event.hash, result.text, [image_id(i) for i in result.images]])
        if tool is not window.tool:
            result = window.cut(result, path)
        if label is None:
            self._limit_refusals(scope, result, path)
        if isinstance(reason := result.facts.get(DEAD_END), str):
            self.session.recorder.note(Stopped(status=Status.STUCK, reason=reason), path)
            raise Stop(Status.STUCK, reason)
        repeats = scope.repeats.count(pair, label.plan if label else None)
        return self._react_to_repeats(result, repeats, event, path)

    @property
    def _scope(self) -> Scope:
        scope = current_scope.get()
        return scope if scope and scope.owner is self.session.recorder else self._home

    def _child(self, inside: Scope) -> "RunContext":
        child = self.derive()
        child._home, child._depth = inside, self._depth + 1
        return child

    def _start_model_call(self, request: Request) -> None:
        meter, model = self.session.meter, self.session.model
        if meter.limits_dollars and model.find_price() is None:
            raise Stop(Status.ERROR, f"The budget is in dollars, but {model.name} has no price.")
        least = sum(message.words for message in request.messages)
        price = model.price
        usd = min(price.of(least, 0, 1), price.of(least, least, 1)) if price else 0.0
        meter.start_model_call(least, usd)

    def _charge(self, request: Request, reply: Reply) -> tuple[float | None, JsonObject | None]:
        """Charge a reply to the budget. Returns its cost if that is known, and any estimate."""
        price = self.session.model.price
        # An unreported count is estimated, or it would switch the limit off. Usage keeps None.
        read, written = reply.input_tokens, reply.output_tokens
        if read is None:
            read = sum(len(message.content) for message in request.messages) // 4
        if written is None:
            written = len(encode(reply.message.record)) // 4
        usd = price.of(read, reply.cached_tokens or 0, written) if price else 0.0
        usd = usd if reply.usd is None else reply.usd
        self.session.meter.charge(read + written, usd)
        reported = reply.input_tokens is not None and reply.output_tokens is not None
        estimate = None if reported else {"tokens": read + written, "usd": usd}
        return usd if price and (reported or not usd) else None, estimate

    def _limit_refusals(self, scope: Scope, result: ToolResult, path: str) -> None:
        """Refused calls cost no budget and never wait, so a loop of them needs its own end."""
        refused = bool(result.facts.get("refused"))
        scope.repeats.refusals = scope.repeats.refusals + 1 if refused else 0
        if scope.repeats.refusals >= MAX_REFUSALS:
            reason = f"{MAX_REFUSALS} calls in a row were refused; the last: {result.text}"
            self.session.recorder.note(Stopped(status=Status.STUCK, reason=reason), path)
            raise Stop(Status.STUCK, reason)

    def _react_to_repeats(
        self, result: ToolResult, repeats: int, call: ToolCalled, path: str
    ) -> ToolResult:
        if repeats < NUDGE_AT:
            return result
        recorder = self.session.recorder
        if repeats >= STUCK_AT:
            shown = shorten(show_call(call.tool, call.args), 120)
            reason = f"{shown} gave the same result {repeats} times, with nothing new between."
            recorder.note(Stopped(status=Status.STUCK, reason=reason), path)
            raise Stop(Status.STUCK, reason)
        text = nudge(repeats)
        recorder.note(Nudged(repeats=repeats, text=text), path)
        facts = result.facts | {"repeats": repeats}
        return replace(result, text=f"{result.text}\n[{text}]", facts=facts)
