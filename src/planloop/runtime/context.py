"""The context: the only door through which a strategy reaches the model and the tools."""

import asyncio
import copy
import secrets
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from types import MappingProxyType
from typing import Any, TypeVar

from planloop.core.briefing import Briefing
from planloop.core.budget import DEAD_END, MAX_REFUSALS, NUDGE_AT, STUCK_AT, Usage, is_wait, nudge
from planloop.core.choices import PICK, Choices
from planloop.core.context import Context, Origin, Veto
from planloop.core.effects import Write
from planloop.core.event import Event
from planloop.core.messages import Message, image_id
from planloop.core.model import ContextFull, ModelError, Reply, Request, stop_for
from planloop.core.results import ToolResult
from planloop.core.status import Status, Stop
from planloop.core.tools import Tool
from planloop.core.window import Window
from planloop.runtime.playback import Playback
from planloop.runtime.scope import Scope, current_scope
from planloop.runtime.session import Session
from planloop.runtime.tool_call import Invocation
from planloop.trace.events import (
    ModelFailed,
    ModelReplied,
    Nudged,
    Sampled,
    Stopped,
    ToolCalled,
    usage_of,
)
from planloop.util.values import Json, JsonObject, digest, encode, shorten, show_call, to_json

T = TypeVar("T")
E = TypeVar("E", bound=Event)


class RunContext(Context):
    """The context of a real run."""

    def __init__(
        self,
        session: Session,
        briefing: Briefing,
        tools: Mapping[str, Tool],
        parent: "RunContext | None" = None,
    ) -> None:
        self.session = session
        self._briefing = briefing
        self._tools = dict(tools)
        self._home: Scope = parent._scope if parent else Scope(session.recorder)
        self._depth: int = parent._depth if parent else 0
        self._vetoes: tuple[Veto, ...] = parent._vetoes if parent else ()

    @property
    def tools(self) -> Mapping[str, Tool]:
        return MappingProxyType(self._tools)

    @property
    def deps(self) -> Any:
        return self.session.shared.deps

    @property
    def briefing(self) -> Briefing:
        return self._briefing

    @property
    def writes(self) -> Sequence[Write]:
        return self.session.shared.writes

    @property
    def usage(self) -> Usage:
        return usage_of(self.session.recorder.events, self.session.meter.seconds)

    @property
    def window(self) -> Window:
        return self.session.window

    @property
    def context_tokens(self) -> int | None:
        return self.session.model.context_tokens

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

    async def now(self) -> datetime:
        return datetime.fromisoformat(
            await self._sample("clock", lambda: datetime.now().astimezone().isoformat())
        )

    async def random_seed(self) -> int:
        return int(await self._sample("random", lambda: secrets.randbits(52)))

    async def sleep(self, seconds: float) -> None:
        await self._sample("sleep", lambda: seconds, after=seconds)
        if seconds > 0:
            self._scope.repeats.forget()

    async def _sample(self, source: str, take: Callable[[], Json], after: float = 0) -> Json:
        scope, playback = self._scope, self.session.shared.playback
        if playback:
            try:
                return playback.sample(scope.here, source)
            except StopIteration:
                await playback.catch_up(scope, scope.here, None)
        self.session.admit(scope, scope.here)
        await asyncio.sleep(after)
        sampled = Sampled(source=source, value=take())
        self.session.recorder.add(sampled, scope.here)
        return sampled.value

    async def gather(self, *branches: Awaitable[T]) -> list[T]:
        scope = self._scope
        path = scope.next_path()
        halt: list[Stop] = []
        note_activity = self.session.shared.note_activity

        # In a tuple, since a branch may return an exception as its value.
        async def follow(index: int, branch: Awaitable[T]) -> tuple[T]:
            current_scope.set(scope.branch(path, index, halt))
            note_activity()
            try:
                return (await branch,)
            except Stop as stop:
                halt.append(stop)
                raise
            finally:
                note_activity()

        outcomes = await asyncio.gather(
            *(follow(index, branch) for index, branch in enumerate(branches)),
            return_exceptions=True,
        )
        note_activity()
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

    def derive(
        self,
        *,
        tools: Mapping[str, Tool] | None = None,
        veto: Veto | None = None,
        briefing: Briefing | None = None,
    ) -> "RunContext":
        derived = copy.copy(self)
        derived._tools = self._tools if tools is None else dict(tools)
        derived._vetoes = (*self._vetoes, veto) if veto else self._vetoes
        derived._briefing = briefing or self.briefing
        return derived

    def accept_lost_environments(self) -> None:
        self.session.lost_environments.note_reply(self.next_path, self._depth)

    def note(self, event: Event) -> None:
        self.session.recorder.note(event, self.next_path)

    def recall(self, kind: type[E]) -> list[E]:
        playback, agent = self.session.shared.playback, self._scope.prefix
        events = playback.recording.events if playback else ()
        return [e for e in events if isinstance(e, kind) and e.path.rstrip("0123456789") == agent]

    def warn(self, text: str) -> None:
        self.session.recorder.warn(text)

    async def exchange(self, request: Request, purpose: str) -> Reply:
        session, scope = self.session, self._scope
        path = scope.next_path()
        request = replace(
            request,
            messages=tuple(request.messages),
            on_text=session.recorder.on_text(path),
            purpose=purpose,
        )
        playback = session.shared.playback
        if playback and (
            recorded := await self._recorded_reply(playback, request, purpose, scope, path)
        ):
            return recorded
        session.admit(scope, path, lambda: self._start_model_call(self._filled_in(request)))
        session.recorder.request(request, path, purpose=purpose, model=session.model.name)
        session.recorder.require_written()
        started = time.monotonic()
        try:
            reply = (await self._complete(request, path)).redacted(session.recorder.redactor)
        except ModelError as error:
            failed = ModelFailed(error=str(error), context_full=isinstance(error, ContextFull))
            session.recorder.add(failed, path)
            await session.shared.hand_over(scope)
            raise stop_for(failed.error, failed.context_full) from error
        usd, estimate = self._charge(self._filled_in(request), reply)
        seconds = time.monotonic() - started
        session.recorder.reply(reply, path, usd=usd, seconds=seconds, estimate=estimate)
        session.lost_environments.note_reply(path, self._depth)
        await session.shared.hand_over(scope)
        return reply

    def _filled_in(self, request: Request) -> Request:
        """With the earlier turns in place of the reference to them, which is what a trace keeps."""
        if conversation := self.session.shared.conversation:
            for at, message in enumerate(messages := list(request.messages)):
                if message.role == "user" and conversation.reference in message.content:
                    text = message.content.replace(conversation.reference, conversation.text, 1)
                    messages[at] = replace(message, content=text)
                    return replace(request, messages=messages)
        return request

    async def _complete(self, request: Request, path: str) -> Reply:
        if replies := self.session.shared.replies:
            return replies.reply_at(path, request.purpose)
        # A window may be smaller than was known, and earlier turns are the first to give way.
        conversation = self.session.shared.conversation
        while True:
            sent = self._filled_in(request)
            try:
                return await self.session.complete(sent)
            except ContextFull:
                if sent is request or not conversation or not conversation.halve():
                    raise

    async def _recorded_reply(
        self, playback: Playback, request: Request, purpose: str, scope: Scope, path: str
    ) -> Reply | None:
        """The reply from before, or None once the model may be asked for real."""
        start = playback.start_at(path)
        hashed = self.session.recorder.recognise(request, start) if start else ""
        past = playback.match(path, request, hashed, purpose)
        if not past or not past.answer:
            await playback.catch_up(scope, path, request)
            return None
        await self.session.shared.hand_over(scope, past)
        if isinstance(past.answer, ModelFailed):
            raise stop_for(past.answer.error, past.answer.context_full)
        assert isinstance(past.answer, ModelReplied)
        return playback.recording.reply(past.answer)

    async def call(
        self, name: str, args: Json = None, /, *, origin: Origin | None = None
    ) -> ToolResult:
        args = to_json(dict(args or {}) if args is None or isinstance(args, Mapping) else args)
        return await self._call(name, args, origin)

    async def _call(
        self, name: str, args: Json, origin: Origin | None, picked: Sequence[str] = ()
    ) -> ToolResult:
        scope, window = self._scope, self.session.window
        path = scope.next_path()
        tool = window.tool if name == window.tool.name else self._tools.get(name)
        event = ToolCalled(
            hash=digest([name, args]),
            tool=name,
            args=args,
            read_only=tool is None or tool.read_only,
            counted=False,
            step=origin.step if origin else None,
            program=origin.program if origin else None,
            line=origin.line if origin else None,
        )
        if origin:
            self.session.lost_environments.note_plan(origin.plan)
        attempt = Invocation(
            session=self.session,
            tool=tool,
            tools=self._tools,
            event=event,
            scope=scope,
            path=path,
            depth=self._depth,
            plan=origin.plan if origin else None,
            vetoes=self._vetoes,
            again=bool(origin and origin.again),
            context_for=self._child,
        )
        result = await attempt.result()
        choices = Choices.of(result) if origin is None or origin.picks else None
        if choices and choices.argument not in picked and (value := await self._pick(choices)):
            args = args | {choices.argument: value}
            return await self._call(name, args, origin, [*picked, choices.argument])
        for record in result.facts.get("new_tools", ()):
            self._tools.setdefault(record["name"], self.session.adopt(record))
        pair = digest([event.hash, result.text, [image_id(i) for i in result.images]])
        if tool is not window.tool:
            result = window.cut(result, path)
        if origin is None:
            self._limit_refusals(scope, result, path)
        if isinstance(reason := result.facts.get(DEAD_END), str):
            self.session.recorder.note(Stopped(status=Status.STUCK, reason=reason), path)
            raise Stop(Status.STUCK, reason)
        if tool and is_wait(tool, args, result, attempt.seconds):
            scope.repeats.forget()
        repeats = scope.repeats.count(pair, origin.plan if origin else None)
        if event.program is not None and event.read_only:
            return result  # the model sees what a program prints, which may be new
        return self._react_to_repeats(result, repeats, event, path)

    async def _pick(self, choices: Choices) -> str | None:
        earlier = self.session.picked
        known = [index for index, key in enumerate(choices.keys) if key and key in earlier]
        if len(known) == 1:
            return choices.values[known[0]]
        reply = await self.ask([Message("user", choices.question)], purpose=PICK)
        if (index := choices.read(reply.content)) is None:
            return None
        earlier.add(choices.keys[index])
        return choices.values[index]

    async def call_again(self, call: ToolCalled) -> None:
        """Take up a recorded call at its own address, whatever the strategy would now do there."""
        prefix, slash, ordinal = call.path.rpartition("/")
        scope = Scope(self.session.recorder, prefix + slash, ordinal=int(ordinal))
        origin = Origin(-1, step=call.step, program=call.program, line=call.line, picks=False)
        token = current_scope.set(scope)
        try:
            args = call.args if call.proposed is None else call.proposed
            await self.call(call.tool, args, origin=origin)
        finally:
            current_scope.reset(token)

    def go_on_at(self, ordinal: int) -> None:
        self._scope.ordinal = ordinal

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
        counts = meter.limits_tokens or meter.limits_dollars
        least = sum(message.words for message in request.messages) if counts else 0
        price = model.price
        usd = min(price.of(least, 0, 1), price.of(least, least, 1)) if price else 0.0
        meter.start_model_call(least, usd)

    def _charge(self, request: Request, reply: Reply) -> tuple[float | None, JsonObject | None]:
        """Charge a reply to the budget. Returns its cost if that is known, and any estimate."""
        price = (reply.backend or self.session.model).price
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
