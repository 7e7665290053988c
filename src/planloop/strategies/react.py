"""ReAct: think, act, observe, with one model call a step."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from planloop.core.context import RunContext
from planloop.core.events import ReplyRejected
from planloop.core.lenient import Unreadable
from planloop.core.repeats import STUCK_AT
from planloop.core.results import ToolResult
from planloop.core.status import Status, Stop
from planloop.strategies.answers import answer_format, read_answer
from planloop.strategies.protocols import PROTOCOLS
from planloop.strategies.protocols.base import Action
from planloop.strategies.replies import unreadable_reason


@dataclass
class Episode:
    """A ReAct loop's calls, and its answer or else the reason that it has none."""

    calls: list[tuple[Action, ToolResult]] = field(default_factory=list)
    answer: Any = None
    failure: str | None = None
    #: The model itself said that it could not do it.
    gave_up: bool = False


async def react(ctx: RunContext, task: str) -> Any:
    episode = await react_loop(ctx, task + answer_format(ctx), lambda text: read_answer(ctx, text))
    if episode.failure:
        raise Stop(Status.STUCK, episode.failure)
    return episode.answer


async def react_loop(
    ctx: RunContext,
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
    protocol = PROTOCOLS[ctx.briefing.protocol]
    tools = {**ctx.tools, ctx.session.window.tool.name: ctx.session.window.tool}
    history = protocol.opening(ctx, task)
    episode, unreadable = Episode([] if calls is None else calls), 0
    for _ in range(max_steps) if max_steps else count():
        reply = await ctx.send(protocol.request(ctx, history), purpose)
        try:
            decision = protocol.read(reply, tools)
            if not decision.actions:
                return Episode(episode.calls, accept(decision.answer))
        except Unreadable as problem:
            ctx.note(ReplyRejected(reason=str(problem)))
            unreadable += 1
            if unreadable == STUCK_AT:
                return Episode(episode.calls, failure=unreadable_reason(unreadable, problem))
            history += protocol.correction(reply, problem)
            continue
        results = await _act(ctx, list(decision.actions))
        history += protocol.exchange(reply, decision, results)
        episode.calls += zip(decision.actions, results, strict=True)
        unreadable = 0
        if max_steps and any(r.facts.get("repeats", 0) >= STUCK_AT - 1 for r in results):
            return Episode(episode.calls, failure="It kept repeating the same call.")
    return Episode(episode.calls, failure=f"It had no answer after {max_steps} steps.")


async def _act(ctx: RunContext, actions: list[Action]) -> list[ToolResult]:
    if len(actions) == 1:
        return [await ctx.dispatch(actions[0].tool, actions[0].args)]
    return await ctx.gather(*(ctx.dispatch(action.tool, action.args) for action in actions))
