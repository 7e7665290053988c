"""The default: the model writes a program, which then runs without it."""

from collections import Counter
from typing import Any

from planloop.core.context import Context
from planloop.core.repeats import STUCK_AT
from planloop.core.status import Status, Stop
from planloop.strategies.answers import answer_format, read_answer
from planloop.strategies.history import History
from planloop.strategies.program.interpreter import Interpreter
from planloop.strategies.program.protocol import ProgramProtocol, report
from planloop.strategies.replies import unreadable_reason
from planloop.strategies.style import style_of
from planloop.trace.events import ReplyRejected
from planloop.util.lenient_json import Unreadable


async def auto(ctx: Context, task: str) -> Any:
    """One model call, unless the model has to look at something or its program fails."""
    interpreter = Interpreter(ctx, task)
    protocol = (style_of(ctx).program_protocol or ProgramProtocol)(interpreter.functions)
    history = History(ctx, protocol, task + answer_format(ctx), lists_writes=True)
    turns: Counter[tuple[str, str]] = Counter()
    unusable = 0
    while True:
        reply = await history.ask("program")
        try:
            move = protocol.read(reply, ctx.tools)
            if not move.actions:
                return read_answer(ctx, move.answer)
        except Unreadable as problem:
            ctx.note(ReplyRejected(reason=str(problem)))
            history.reject(reply, problem)
            unusable = _one_more(unusable, problem)
            continue
        source = move.actions[0].args
        outcome = await interpreter.run(source)
        if outcome.end.state == "finished":
            return outcome.answer
        result = report(outcome)
        history.add(reply, move, [result])
        invalid = outcome.end.state in ("invalid", "misfit")
        unusable = _one_more(unusable, Unreadable(outcome.end.error)) if invalid else 0
        turns[source, result.text] += not outcome.slept
        if turns[source, result.text] == STUCK_AT:
            raise Stop(Status.STUCK, f"The same program gave the same result {STUCK_AT} times.")


def _one_more(unusable: int, problem: Unreadable) -> int:
    if unusable + 1 == STUCK_AT:
        raise Stop(Status.STUCK, unreadable_reason(STUCK_AT, problem))
    return unusable + 1
