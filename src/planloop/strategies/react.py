"""ReAct: think, act, observe, with one model call a step.

`react_loop` is the only such loop. `auto`, the `ReAct` class, research and the mending of a routine
each give it their own conversation, or their own way to act.
"""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import Any, Protocol

from planloop.core.context import Context
from planloop.core.repeats import STUCK_AT
from planloop.core.results import ToolResult
from planloop.core.status import Status, Stop
from planloop.core.tools import Tool
from planloop.strategies.answers import answer_format, read_answer
from planloop.strategies.history import History
from planloop.strategies.protocols import PROTOCOLS
from planloop.strategies.protocols.base import Move
from planloop.strategies.replies import unreadable_reason
from planloop.trace.events import ReplyRejected
from planloop.util.lenient_json import Unreadable


class Conversation(Protocol):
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


def _history(ctx: Context, task: str, purpose: str) -> History:
    return History(ctx, PROTOCOLS[ctx.briefing.protocol], task, purpose, tools=callable_tools(ctx))
