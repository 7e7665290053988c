"""A ReAct loop's conversation. It is only appended to, until it has to be compacted."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from planloop.core.context import Overflow, RunContext
from planloop.core.events import Compacted
from planloop.core.lenient import Unreadable
from planloop.core.messages import Message
from planloop.core.results import ToolResult
from planloop.core.values import Json, shorten, show_call
from planloop.strategies.fitting import FULL_AT, SHRINKS, estimate_tokens, shared_out
from planloop.strategies.prompts import prompt
from planloop.strategies.protocols.base import Move, Protocol, result_text
from planloop.strategies.replies import without_thinking

RECENT_STEPS = 3
MAX_SNAPSHOTS = 8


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


class History:
    def __init__(self, ctx: RunContext, protocol: Protocol, task: str) -> None:
        self._ctx, self._protocol, self._task = ctx, protocol, task
        self._messages = protocol.opening(ctx, task)
        self._summary = ""
        #: The steps that the summary does not cover.
        self._steps: list[Step] = []
        self._tokens = estimate_tokens(self._messages)
        self._snapshots = 0
        self._grown = False

    async def ask(self, purpose: str) -> Message:
        """The model's next reply, after a compaction if one is needed."""
        limit = self._ctx.session.model.context_tokens
        if self._snapshots > MAX_SNAPSHOTS:
            await self._compact("snapshots have piled up")
        elif self._grown and self._steps and limit and self._tokens > limit * FULL_AT:
            await self._compact("the context is nearly full")
        for _ in range(SHRINKS):
            try:
                return await self._send(purpose)
            except Overflow:
                if not self._steps:  # only the task and the tools are left
                    raise
            await self._compact("the model's context overflowed")
        return await self._send(purpose)

    def add(self, reply: Message, move: Move, results: Sequence[ToolResult]) -> None:
        steps = steps_of(move, results)
        self._steps += steps
        self._snapshots += sum(step.is_snapshot for step in steps)
        self._append(self._protocol.exchange(reply, move, results))

    def reject(self, reply: Message, problem: Unreadable) -> None:
        self._append(self._protocol.correction(self._ctx, reply, problem))

    def _append(self, messages: list[Message]) -> None:
        self._messages += messages
        self._tokens += estimate_tokens(messages)
        self._grown = True

    async def _send(self, purpose: str) -> Message:
        request = self._protocol.request(self._ctx, self._messages)
        reply = await self._ctx.exchange(request, purpose)
        self._tokens = reply.input_tokens or self._tokens
        return reply.message

    async def _compact(self, reason: str) -> None:
        """Start afresh from the task, a summary and the recent steps.

        The steps go in as text: a signed block is void once what came before it has changed.
        """
        ctx, before = self._ctx, len(self._messages)
        size = sum(len(str(step)) for step in self._steps)
        # Counted back from the end: the last step always, and others while they fit in a quarter.
        kept = 1
        while kept < min(RECENT_STEPS, len(self._steps) - 1):
            candidate = self._steps[-kept - 1 :]
            if sum(len(str(step)) for step in candidate) > size // 4:
                break
            if sum(step.is_snapshot for step in candidate) > 1:
                break
            kept += 1
        older, recent = self._steps[:-kept], self._steps[-kept:]
        if older:
            await self._summarise(older, size // 2)
        else:  # the one step is itself too much
            result = recent[0].result
            half = shorten(result.text, max(len(result.text) // 2, 100))
            recent = [replace(recent[0], result=replace(result, text=half))]

        parts = [
            self._task,
            f"Summary of your earlier steps:\n{self._summary}" if self._summary else "",
        ]
        parts.append("Your latest steps:\n" + "\n\n".join(map(str, recent)))
        fresh = ctx.derive(briefing=replace(ctx.briefing, snapshot="", images=()))
        *head, last = self._protocol.opening(fresh, "\n\n".join(filter(None, parts)))
        images = tuple(image for step in recent for image in step.result.images)
        self._messages = [*head, replace(last, images=images)]
        self._steps, self._snapshots, self._grown = recent, 0, False
        self._tokens = estimate_tokens(self._messages)
        ctx.note(Compacted(reason=reason, before=before, kept=len(recent), summary=self._summary))

    async def _summarise(self, steps: list[Step], room: int) -> None:
        earlier = [f"Before these: {self._summary}"] if self._summary else []
        texts = [str(step) for step in steps]
        for shrinks in range(SHRINKS, -1, -1):
            shown = "\n\n".join([*earlier, *shared_out(texts, max(room, 2000))])
            asking = Message("user", prompt(self._ctx, "compact", task=self._task, steps=shown))
            try:
                reply = await self._ctx.ask([asking], purpose="compact")
                break
            except Overflow:
                if not shrinks:
                    raise
                room //= 2
        try:
            summary = without_thinking(reply.content)
        except Unreadable:  # the bare calls at least keep a write from being made again
            summary = "\n".join([*earlier, *shared_out(texts, 2000)])
        self._summary = shorten(summary, max(room // 2, 2000))
