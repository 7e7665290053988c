"""The ReAct paper's baselines (Yao et al., 2022), for study."""

import re
from collections import Counter
from dataclasses import replace
from functools import partial
from typing import Any

from planloop.core.context import Context
from planloop.core.messages import Message
from planloop.core.model import Request
from planloop.core.status import Status, Stop
from planloop.strategies.examples import as_reasoning
from planloop.strategies.prompts import prompt, style_of
from planloop.strategies.protocols.text import TextProtocol
from planloop.strategies.react import attempt, react
from planloop.strategies.replies import (
    answer_format,
    ask_until_read,
    declared_infeasible,
    read_answer,
    spoken,
)
from planloop.trace.events import ReplyRejected
from planloop.util.lenient_json import Unreadable
from planloop.util.values import as_text, to_json

SAMPLES = 21
REACT_STEPS = 7


async def act(ctx: Context, task: str) -> Any:
    """ReAct without thoughts."""
    return await react(ctx.derive(briefing=replace(ctx.briefing, thought=None)), task)


async def react_im(ctx: Context, task: str) -> Any:
    """ReAct whose thoughts are only an inner monologue of what is seen and what is left."""
    thought = "only what you have just seen, and what is left to do; no other reasoning"
    return await react(ctx.derive(briefing=replace(ctx.briefing, thought=thought)), task)


async def cot(ctx: Context, task: str) -> Any:
    """Chain of thought: reasoning without tools."""
    answer, _ = await ask_until_read(
        ctx, _request(ctx, task), lambda text: read_answer(ctx, _conclusion(text)), "reason"
    )
    return answer


async def cot_sc(ctx: Context, task: str, samples: int = SAMPLES) -> Any:
    """Self-consistency: the answer that most samples give."""
    answer, votes = await _vote(ctx, task, samples)
    if not votes:
        raise Stop(Status.STUCK, f"None of the {samples} samples had a usable final answer.")
    return read_answer(ctx, answer)


async def react_then_cot_sc(ctx: Context, task: str, samples: int = SAMPLES) -> Any:
    ending = await attempt(ctx, task + answer_format(ctx), REACT_STEPS, partial(read_answer, ctx))
    return await cot_sc(ctx, task, samples) if ending.failure else ending.answer


async def cot_sc_then_react(ctx: Context, task: str, samples: int = SAMPLES) -> Any:
    answer, votes = await _vote(ctx, task, samples)
    return await react(ctx, task) if votes < samples / 2 else read_answer(ctx, answer)


def _request(ctx: Context, task: str) -> Request:
    shown = as_reasoning(ctx.briefing.examples or style_of(ctx).episodes)
    return Request(
        messages=ctx.opening(prompt(ctx, "cot"), f"Task: {task}{answer_format(ctx)}", shown)
    )


def _conclusion(text: str) -> str:
    # With no call that it could be mistaken for, the label may as well end a sentence.
    own_line = re.sub(r"(?<=[.!?]) +(?=\**Final Answer\**:)", "\n", text, count=1)
    return TextProtocol().parse(own_line, {}).answer


async def _vote(ctx: Context, task: str, samples: int) -> tuple[str, int]:
    """The commonest answer and its votes. A sample that cannot be read does not vote."""
    request = replace(_request(ctx, task), sample=True)
    ballots: dict[str, str] = {}
    votes: Counter[str] = Counter()
    drawn = await ctx.gather(*(_sample(ctx, request) for _ in range(samples)))
    replies = [reply for reply in drawn if isinstance(reply, Message)]
    if not replies and isinstance(drawn[0], Stop):
        raise drawn[0]
    for reply in replies:
        try:
            text = _conclusion(spoken(reply))
            key = "" if declared_infeasible(text) else _plain(read_answer(ctx, text))
        except Unreadable as problem:
            ctx.note(ReplyRejected(reason=str(problem)))
            continue
        ballots.setdefault(key, text)
        votes[key] += 1
    return next(((ballots[key], count) for key, count in votes.most_common(1)), ("", 0))


async def _sample(ctx: Context, request: Request) -> Message | Stop:
    """One sample that the provider fails must not waste the others."""
    try:
        return await ctx.send(request, "reason")
    except Stop as stop:
        if stop.status != Status.ERROR:
            raise
        return stop


def _plain(answer: Any) -> str:
    """Answers vote together if only case, articles or outer punctuation differ; -5 is not 5."""
    words = [
        word.rstrip(".,;:!?\"'*`").lstrip("\"'*`")
        for word in as_text(to_json(answer)).casefold().split()
    ]
    return " ".join([word for word in words if word not in ("a", "an", "the")] or words)
