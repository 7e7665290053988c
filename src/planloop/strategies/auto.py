"""The default: the model writes a program, which then runs without it."""

from collections import Counter
from functools import partial
from typing import Any

from planloop.core.budget import STUCK_AT
from planloop.core.context import Context
from planloop.strategies.program.interpreter import Interpreter
from planloop.strategies.program.protocol import ProgramProtocol, report
from planloop.strategies.prompts import style_of
from planloop.strategies.protocols.base import Move
from planloop.strategies.react import Ending, History, Observation, react_loop
from planloop.strategies.replies import answer_format, read_answer
from planloop.util.lenient_json import Unreadable

_REPEATS_ITSELF = Ending(failure=f"The same program gave the same result {STUCK_AT} times.")


async def auto(ctx: Context, task: str) -> Any:
    """One model call, unless the model has to look at something or its program fails."""
    interpreter = Interpreter(ctx, task)
    protocol = (style_of(ctx).program_protocol or ProgramProtocol)(interpreter.functions)
    history = History(ctx, protocol, task + answer_format(ctx), "program", lists_writes=True)
    turns: Counter[tuple[str, str]] = Counter()

    async def run(move: Move) -> Observation:
        source = move.actions[0].args
        outcome = await interpreter.run(source)
        if outcome.end.state == "finished":
            return Observation(ending=Ending(outcome.answer))
        result = report(outcome, interpreter.functions)
        invalid = outcome.end.state in ("invalid", "misfit")
        turns[source, result.text] += not outcome.slept
        return Observation(
            [result],
            problem=Unreadable(outcome.end.error) if invalid else None,
            ending=_REPEATS_ITSELF if turns[source, result.text] == STUCK_AT else None,
        )

    return (await react_loop(ctx, history, run, partial(read_answer, ctx))).answer_or_stop()
