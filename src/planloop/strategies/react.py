"""ReAct: think, act, observe, with one model call a step."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from planloop.core.context import Context
from planloop.core.repeats import STUCK_AT
from planloop.core.results import ToolResult
from planloop.core.status import Status, Stop
from planloop.core.tools import Tool
from planloop.strategies.answers import answer_format, read_answer
from planloop.strategies.history import History
from planloop.strategies.protocols import PROTOCOLS
from planloop.strategies.protocols.base import Action, Move
from planloop.strategies.replies import unreadable_reason
from planloop.trace.events import ReplyRejected
from planloop.util.lenient_json import Unreadable


@dataclass
class Episode:
    """A ReAct loop's calls, and its answer or else the reason that it has none."""

    calls: list[tuple[Action, ToolResult]] = field(default_factory=list)
    answer: Any = None
    failure: str | None = None


async def react(ctx: Context, task: str) -> Any:
    episode = await whole_task(ctx, task)
    if episode.failure:
        raise Stop(Status.STUCK, episode.failure)
    return episode.answer


async def whole_task(ctx: Context, task: str, max_steps: int | None = None) -> Episode:
    asked = task + answer_format(ctx)
    return await react_loop(ctx, asked, lambda text: read_answer(ctx, text), max_steps=max_steps)


async def react_loop(
    ctx: Context,
    task: str,
    accept: Callable[[str], Any] = str,
    *,
    max_steps: int | None = None,
    purpose: str = "step",
    calls: list[tuple[Action, ToolResult]] | None = None,
) -> Episode:
    """Loop until `accept` takes a final answer.

    A loop with `max_steps` serves a larger strategy, so it gives up when it starts to repeat
    itself, before that would end the whole run. Each call is added to `calls` as it is made.
    """
    protocol, tools = PROTOCOLS[ctx.briefing.protocol], callable_tools(ctx)
    history = History(ctx, protocol, task)
    episode, unreadable = Episode([] if calls is None else calls), 0
    for _ in range(max_steps) if max_steps else count():
        reply = await history.ask(purpose)
        try:
            move = protocol.read(reply, tools)
            if not move.actions:
                return Episode(episode.calls, accept(move.answer))
        except Unreadable as problem:
            ctx.note(ReplyRejected(reason=str(problem)))
            unreadable += 1
            if unreadable == STUCK_AT:
                return Episode(episode.calls, failure=unreadable_reason(unreadable, problem))
            history.reject(reply, problem)
            continue
        results = await act_on(ctx, move)
        history.add(reply, move, results)
        episode.calls += zip(move.actions, results, strict=True)
        unreadable = 0
        if max_steps and any(r.facts.get("repeats", 0) >= STUCK_AT - 1 for r in results):
            return Episode(episode.calls, failure="It kept repeating the same call.")
    return Episode(episode.calls, failure=f"It had no answer after {max_steps} steps.")


def callable_tools(ctx: Context) -> dict[str, Tool]:
    reading = ctx.window.tool
    return {**ctx.tools, reading.name: reading}


async def act_on(ctx: Context, move: Move) -> list[ToolResult]:
    calls = [ctx.call(action.tool, action.args) for action in move.actions]
    return [await calls[0]] if len(calls) == 1 else await ctx.gather(*calls)
