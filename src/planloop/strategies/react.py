"""ReAct: think, act, observe, with one model call a step.

`react_loop` is the only such loop. `auto`, the `ReAct` class, research and the mending of a routine
each give it their own conversation, or their own way to act.
"""

import typing
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, count
from typing import Any

from planloop.core.budget import STUCK_AT
from planloop.core.context import Context
from planloop.core.messages import Message
from planloop.core.model import Overflow
from planloop.core.results import ToolResult
from planloop.core.status import Status, Stop
from planloop.core.tools import Tool
from planloop.core.window import clip
from planloop.strategies.context_window import FULL_AT, SHRINKS, shared_out
from planloop.strategies.prompts import prompt
from planloop.strategies.protocols import PROTOCOLS
from planloop.strategies.protocols.base import Move, Protocol, result_text
from planloop.strategies.replies import answer_format, read_answer, spoken, unreadable_reason
from planloop.trace.events import Compacted, ReplyRejected
from planloop.util.lenient_json import Unreadable
from planloop.util.values import Json, shorten, show_call

RECENT_STEPS = 3
MAX_SNAPSHOTS = 8

_IMAGE_TOKENS = 1500


class Conversation(typing.Protocol):
    """Where a loop's moves come from. `History` is the usual one."""

    async def next_move(self) -> Move:
        """Raises Unreadable."""

    async def add(self, move: Move, results: Sequence[ToolResult]) -> None:
        """Take in the latest move's results."""

    def reject(self, problem: Unreadable) -> None:
        """Tell the model why its latest reply was not used."""


@dataclass(frozen=True)
class Ending:
    """A loop's answer, or else the reason that it has none."""

    answer: Any = None
    failure: str | None = None

    def answer_or_stop(self) -> Any:
        if self.failure:
            raise Stop(Status.STUCK, self.failure)
        return self.answer


@dataclass(frozen=True)
class Observation:
    """What came of a move."""

    results: Sequence[ToolResult] = ()
    #: Why the move was of no use. The model is told this only if there are no results to show.
    problem: Unreadable | None = None
    ending: Ending | None = None


async def react_loop(
    ctx: Context,
    conversation: Conversation,
    act: Callable[[Move], Awaitable[Observation]],
    accept: Callable[[str], Any] = str,
    *,
    max_steps: int | None = None,
    forgives: bool = True,
) -> Ending:
    """Loop until `accept` takes a final answer, `act` ends it, or too many replies are unusable.

    If it `forgives`, only unusable replies in a row are counted.
    """
    unusable = 0
    for _ in range(max_steps) if max_steps else count():
        try:
            move = await conversation.next_move()
            if not move.actions:
                return Ending(accept(move.answer))
        except Unreadable as problem:
            seen = Observation(problem=problem)
        else:
            seen = await act(move)
        if seen.results:
            await conversation.add(move, seen.results)
        elif seen.problem:
            ctx.note(ReplyRejected(reason=str(seen.problem)))
            conversation.reject(seen.problem)
        if seen.problem:
            unusable += 1
            if unusable == STUCK_AT:
                return Ending(failure=unreadable_reason(unusable, seen.problem))
        elif forgives:
            unusable = 0
        if seen.ending:
            return seen.ending
    return Ending(failure=f"It had no answer after {max_steps} steps.")


async def react(ctx: Context, task: str) -> Any:
    history = _history(ctx, task + answer_format(ctx), "step")
    ending = await react_loop(ctx, history, partial(call_tools, ctx), partial(read_answer, ctx))
    return ending.answer_or_stop()


async def attempt(
    ctx: Context,
    task: str,
    max_steps: int,
    accept: Callable[[str], Any] = str,
    purpose: str = "step",
) -> Ending:
    """ReAct within a larger strategy. It gives up on a repeat, before that would end the run."""

    async def act(move: Move) -> Observation:
        seen = await call_tools(ctx, move)
        if any(result.facts.get("repeats", 0) >= STUCK_AT - 1 for result in seen.results):
            return Observation(ending=Ending(failure="It kept repeating the same call."))
        return seen

    return await react_loop(ctx, _history(ctx, task, purpose), act, accept, max_steps=max_steps)


async def call_tools(ctx: Context, move: Move) -> Observation:
    calls = [ctx.call(action.tool, action.args) for action in move.actions]
    return Observation([await calls[0]] if len(calls) == 1 else await ctx.gather(*calls))


def callable_tools(ctx: Context) -> dict[str, Tool]:
    reading = ctx.window.tool
    return {**ctx.tools, reading.name: reading}


def _history(ctx: Context, task: str, purpose: str) -> "History":
    return History(ctx, PROTOCOLS[ctx.briefing.protocol], task, purpose, tools=callable_tools(ctx))


@dataclass(frozen=True, kw_only=True)
class Step:
    """One call and its result."""

    tool: str
    args: Json
    result: ToolResult
    thought: str = ""

    @property
    def is_snapshot(self) -> bool:
        """Whether it shows how things stood, and so is outdated by the next one that does."""
        return bool(self.result.images or self.result.facts.get("snapshot"))

    def __str__(self) -> str:
        thought = f"Thought: {shorten(self.thought, 500)}\n" if self.thought else ""
        call = shorten(show_call(self.tool, self.args), 1000)
        return f"{thought}Called: {call}\nResult: {result_text(self.result)}"


def steps_of(move: Move, results: Sequence[ToolResult]) -> list[Step]:
    return [
        Step(tool=action.tool, args=action.args, result=result, thought="" if n else move.thought)
        for n, (action, result) in enumerate(zip(move.actions, results, strict=True))
    ]


def halved(ctx: Context, steps: Sequence[Step]) -> list[Step]:
    """The steps with half of each result, which can be read on in, and the later half of images."""
    pictured = [step for step in steps if step.result.images]
    shorter = []
    for index, step in enumerate(steps):
        size = max(len(step.result.text) // 2, 100)
        result = ctx.window.cut(step.result, f"{ctx.next_path}h{index}", size)
        dropped = any(step is one for one in pictured[: len(pictured) // 2])
        shorter.append(replace(step, result=replace(result, images=()) if dropped else result))
    return shorter


def _outline(steps: Sequence[Step], room: int) -> list[str]:
    """Steps in about `room` characters. Thoughts go first, then results; calls always stay."""
    if _size(steps) <= room:
        return [str(step) for step in steps]
    calls = [shorten(show_call(step.tool, step.args), 200) for step in steps]
    results = shared_out([result_text(s.result) for s in steps], room - sum(map(len, calls)))
    return [f"{call} = {result}" for call, result in zip(calls, results, strict=True)]


def _estimate_tokens(messages: Sequence[Message]) -> int:
    """A high guess, since JSON, code and most languages cost more than English prose."""
    return sum(
        (len(m.content) + sum(len(str(call.arguments)) for call in m.tool_calls)) // 3
        + len(m.images) * _IMAGE_TOKENS
        for m in messages
    )


def _size(steps: Sequence[Step]) -> int:
    return sum(len(str(step)) for step in steps)


class History:
    """The usual conversation. It is only appended to, until it has to be compacted."""

    def __init__(
        self,
        ctx: Context,
        protocol: Protocol,
        task: str,
        purpose: str,
        *,
        tools: Mapping[str, Tool] | None = None,
        lists_writes: bool = False,
    ) -> None:
        """`lists_writes` is for moves that are not themselves the calls, such as programs."""
        self._purpose, self._lists_writes = purpose, lists_writes
        self._tools = ctx.tools if tools is None else tools
        self._ctx, self._protocol, self._task = ctx, protocol, task
        self._messages = protocol.opening(ctx, task)
        self._summary = ""
        #: The writes that the summary covers. The model is not relied on to list them.
        self._writes: list[str] = []
        #: The steps that it does not cover; the model has yet to see the last `_unread` of them.
        self._steps: list[Step] = []
        self._unread = 0
        self._tokens = _estimate_tokens(self._messages)
        self._added = self._snapshots = 0

    async def next_move(self) -> Move:
        self._reply = await self._ask()
        return self._protocol.read(self._reply, self._tools)

    async def _ask(self) -> Message:
        """The model's next reply, after a compaction if one is needed."""
        if reason := self._reason_to_compact():
            await self._compact(reason)
        for _ in range(SHRINKS):
            try:
                return await self._send()
            except Overflow:
                if not self._steps:  # only the task and the tools are left
                    raise
            await self._compact("the model's context overflowed")
        return await self._send()

    async def add(self, move: Move, results: Sequence[ToolResult]) -> None:
        steps = steps_of(move, results)
        self._steps += steps
        self._unread = len(steps)
        self._snapshots += sum(step.is_snapshot for step in steps)
        self._append(self._protocol.exchange(self._reply, move, results))

    def reject(self, problem: Unreadable) -> None:
        self._append(self._protocol.correction(self._ctx, self._reply, problem))

    def _append(self, messages: list[Message]) -> None:
        tokens = _estimate_tokens(messages)
        self._messages += messages
        self._tokens += tokens
        self._added += tokens

    async def _send(self) -> Message:
        request = self._protocol.request(self._ctx, self._messages)
        reply = await self._ctx.exchange(request, self._purpose)
        self._tokens = reply.input_tokens or self._tokens
        return reply.message

    def _reason_to_compact(self) -> str | None:
        limit = self._ctx.context_tokens
        if self._snapshots > MAX_SNAPSHOTS and len(self._steps) > self._unread:
            return "snapshots have piled up"
        # Where the tools and instructions fill most of the window, there is little to be gained.
        if limit and self._steps and self._tokens > limit * FULL_AT and self._added > limit / 10:
            return "the context is nearly full"
        return None

    async def _compact(self, reason: str) -> None:
        """Start afresh from the task, a summary and the recent steps.

        The steps go in as text: a signed block is void once what came before it has changed.
        """
        ctx, before, kept = self._ctx, len(self._messages), self._recent()
        older, recent = self._steps[:-kept], self._steps[-kept:]
        if older:
            await self._summarise(older, _size(self._steps) // 2)
        else:  # the last move is itself too much
            recent = halved(ctx, recent)
        parts = [
            self._task,
            f"Summary of your earlier steps:\n{self._summary}" if self._summary else "",
            self._writes_so_far(),
            "Your latest steps:\n" + "\n\n".join(map(str, recent)),
        ]
        fresh = ctx.derive(briefing=replace(ctx.briefing, snapshot="", images=()))
        *head, last = self._protocol.opening(fresh, "\n\n".join(filter(None, parts)))
        images = tuple(image for step in recent for image in step.result.images)
        self._messages = [*head, replace(last, images=last.images + images)]
        self._steps, self._snapshots, self._added = recent, 0, 0
        self._tokens = _estimate_tokens(self._messages)
        ctx.note(Compacted(reason=reason, before=before, kept=len(recent), summary=self._summary))

    def _recent(self) -> int:
        """How many steps to keep: the unread ones, and others while they are a small share."""
        kept, room = self._unread, _size(self._steps) // 4
        while kept < min(RECENT_STEPS, len(self._steps) - 1):
            more = self._steps[-kept - 1 :]
            if _size(more) > room or sum(step.is_snapshot for step in more) > 1:
                break
            kept += 1
        return kept

    def _writes_so_far(self) -> str:
        # At most a quarter of the window, at three characters a token.
        room = (self._ctx.context_tokens or 32_000) * 3 // 4
        if self._lists_writes:
            self._writes = [str(write) for write in self._ctx.writes]
        sizes = accumulate(len(line) + 1 for line in reversed(self._writes))
        shown = sum(size <= room for size in sizes)
        if not shown:
            return ""
        left_out = len(self._writes) - shown
        heading = f"Calls already made{f', after {left_out} earlier ones' if left_out else ''}:"
        return "\n".join([heading, *self._writes[-shown:]])

    async def _summarise(self, steps: list[Step], room: int) -> None:
        ctx, room = self._ctx, max(room, 2000)
        earlier = [f"Before these: {self._summary}"] if self._summary else []
        for shrinks in range(SHRINKS, -1, -1):
            shown = "\n".join([*earlier, *_outline(steps, room)])
            asking = Message("user", prompt(ctx, "compact", task=self._task, steps=shown))
            try:
                reply = await ctx.ask([asking], purpose="compact")
                break
            except Overflow:
                if not shrinks:
                    raise
                room //= 2
        try:
            summary = spoken(reply)
        except Unreadable:
            summary = "\n".join([*earlier, *_outline(steps, 2000)])
        self._summary = clip(summary, max(room // 2, 2000))
        self._writes += [
            shorten(show_call(step.tool, step.args), 200)
            for step in steps
            if step.result.outcome == "ok" and step.tool in ctx.tools
            if not ctx.tools[step.tool].read_only
        ]
