"""The context: the only door through which a strategy reaches the model and the tools."""

import asyncio
import copy
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import MappingProxyType
from typing import Any, TypeAlias, TypeVar

from planloop.core.budget import Meter
from planloop.core.dispatch import Refusal, bind, invoke, no_such_tool
from planloop.core.events import Event, ModelFailed, Nudged, Stopped, ToolCalled, ToolReturned
from planloop.core.examples import Example
from planloop.core.interface import Context
from planloop.core.messages import Message, image_id
from planloop.core.model import Backend, Complete, ContextFull, ModelError, Reply, Request
from planloop.core.output import Output
from planloop.core.recorder import Recorder
from planloop.core.repeats import MAX_REFUSALS, NUDGE_AT, STUCK_AT, nudge
from planloop.core.results import ToolResult, default_text, failure, without_key
from planloop.core.scope import Scope, current_scope
from planloop.core.status import Status, Stop
from planloop.core.tools import Tool
from planloop.core.values import Json, JsonObject, digest, encode, shorten, show_call, to_json
from planloop.core.window import Window

MAX_DEPTH = 8

T = TypeVar("T")

#: Sees a writing call before it runs, and returns a reason if it may not.
Veto: TypeAlias = Callable[[Tool, JsonObject], str | None]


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


class Overflow(Stop):
    """The prompt did not fit. This ends the run, unless the strategy has a shorter one."""


@dataclass(frozen=True)
class StepLabel:
    """Marks a call as a step of a plan."""

    plan: int
    step: str


@dataclass(frozen=True, kw_only=True)
class Session:
    """One agent's part in one run. A sub-agent has its own, with the same recorder."""

    recorder: Recorder
    meter: Meter
    model: Backend
    complete: Complete
    window: Window
    folder: Path
    #: Writes that timed out, and so may or may not have happened.
    unsettled: list[tuple[Tool, JsonObject]] = field(default_factory=list)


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

        # In a tuple, since a branch may return an exception as its value.
        async def follow(index: int, branch: Awaitable[T]) -> tuple[T]:
            current_scope.set(scope.branch(path, index, halt))
            try:
                return (await branch,)
            except Stop as stop:
                halt.append(stop)
                raise

        outcomes = await asyncio.gather(
            *(follow(index, branch) for index, branch in enumerate(branches)),
            return_exceptions=True,
        )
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
        self.session.recorder.add(event, self.next_path)

    async def send(self, request: Request, purpose: str) -> Message:
        return (await self.exchange(request, purpose)).message

    async def exchange(self, request: Request, purpose: str) -> Reply:
        session, scope = self.session, self._scope
        path = scope.next_path()
        request = replace(
            request, messages=tuple(request.messages), on_text=session.recorder.on_text(path)
        )
        self._admit(scope, path, lambda: self._start_model_call(request))
        session.recorder.request(request, path, purpose=purpose, model=session.model.name)
        started = time.monotonic()
        try:
            reply = await session.complete(request)
        except ModelError as error:
            session.recorder.add(ModelFailed(error=str(error)), path)
            ending = Overflow if isinstance(error, ContextFull) else Stop
            raise ending(Status.ERROR, str(error)) from error
        usd = self._charge(request, reply)
        session.recorder.reply(reply, path, usd=usd, seconds=time.monotonic() - started)
        return reply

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
        async with scope.gate.turn(read_only=event.read_only):
            started = time.monotonic()
            result = await self._attempt(tool, event, scope, path)
            self._record_result(name, result, path, time.monotonic() - started)
        pair = digest([event.hash, result.text, [image_id(i) for i in result.images]])
        if tool is not window.tool:
            result = window.cut(result, path)
        if label is None:
            self._limit_refusals(scope, result, path)
        repeats = scope.repeats.count(pair, label.plan if label else None)
        return self._react_to_repeats(result, repeats, event, path)

    @property
    def _scope(self) -> Scope:
        scope = current_scope.get()
        return scope if scope and scope.owner is self.session.recorder else self._home

    def _admit(self, scope: Scope, path: str, count: Callable[[], None] | None) -> None:
        """Let a call start, or stop the run here."""
        scope.raise_if_halted()
        self.session.recorder.require_written()
        try:
            if count:
                count()
        except Stop as stop:
            self.session.recorder.add(Stopped(status=stop.status, reason=stop.reason), path)
            raise

    def _start_model_call(self, request: Request) -> None:
        meter, model = self.session.meter, self.session.model
        if meter.limits_dollars and model.find_price() is None:
            raise Stop(Status.ERROR, f"The budget is in dollars, but {model.name} has no price.")
        least = sum(message.words for message in request.messages)
        price = model.price
        usd = min(price.of(least, 0, 1), price.of(least, least, 1)) if price else 0.0
        meter.start_model_call(least, usd)

    def _charge(self, request: Request, reply: Reply) -> float | None:
        """Charge a reply to the budget, and return its cost if that is known."""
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
        return usd if price and (reported or not usd) else None

    async def _attempt(
        self, tool: Tool | None, event: ToolCalled, scope: Scope, path: str
    ) -> ToolResult:
        session = self.session
        try:
            if tool is None:
                raise Refusal(no_such_tool(event.tool, self._tools))
            keywords = bind(tool, event.args)
            self._check_allowed(tool, event)
        except Refusal as refusal:
            self._admit(scope, path, None)
            session.recorder.add(event, path)
            return failure(str(refusal), refused=True)

        event.counted = not tool.built_in
        self._admit(scope, path, session.meter.start_tool_call if event.counted else None)
        session.recorder.add(event, path)
        session.recorder.require_written()
        inside = scope.inside(path)
        if tool.context_parameter:
            child = self.derive()
            child._home, child._depth = inside, self._depth + 1
            keywords[tool.context_parameter] = child
        token = current_scope.set(inside)
        try:
            result = without_key(await invoke(tool, keywords), session.model.key)
        finally:
            current_scope.reset(token)
        if result.facts.get("timed_out") and not tool.read_only:
            session.unsettled.append((tool, event.args))
        return result

    def _check_allowed(self, tool: Tool, event: ToolCalled) -> None:
        if tool.context_parameter and self._depth >= MAX_DEPTH:
            raise Refusal(f"Not run: agents and tools nest at most {MAX_DEPTH} deep.")
        if tool.read_only:
            return
        if any(t is tool and tool.same_call(a, event.args) for t, a in self.session.unsettled):
            raise Refusal("Not run: the same call was cut short, and may have taken effect.")
        for veto in self._vetoes:
            if reason := veto(tool, event.args):
                raise Refusal(f"Not run: {reason}")

    def _record_result(self, name: str, result: ToolResult, path: str, seconds: float) -> None:
        recorder = self.session.recorder
        plain = result.text == default_text(result.value, result.outcome)
        event = ToolReturned(
            tool=name,
            outcome=result.outcome,
            value=result.value,
            text=None if plain else result.text,
            images=recorder.images(result.images),
            facts=result.facts,
            seconds=round(seconds, 6),
        )
        recorder.add(event, path)

    def _limit_refusals(self, scope: Scope, result: ToolResult, path: str) -> None:
        """Refused calls cost no budget and never wait, so a loop of them needs its own end."""
        refused = bool(result.facts.get("refused"))
        scope.repeats.refusals = scope.repeats.refusals + 1 if refused else 0
        if scope.repeats.refusals >= MAX_REFUSALS:
            reason = f"{MAX_REFUSALS} calls in a row were refused; the last: {result.text}"
            self.session.recorder.add(Stopped(status=Status.STUCK, reason=reason), path)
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
            recorder.add(Stopped(status=Status.STUCK, reason=reason), path)
            raise Stop(Status.STUCK, reason)
        text = nudge(repeats)
        recorder.add(Nudged(repeats=repeats, text=text), path)
        facts = result.facts | {"repeats": repeats}
        return replace(result, text=f"{result.text}\n[{text}]", facts=facts)
