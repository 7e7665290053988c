"""A small model's conversation under `auto`: worked examples, and a grammar for each program."""

import ast
from collections.abc import Mapping, Sequence
from dataclasses import replace

from planloop.core.context import Context
from planloop.core.messages import Message
from planloop.core.model import Request
from planloop.core.results import ToolResult
from planloop.core.status import Status, Stop
from planloop.core.tools import Tool
from planloop.strategies.program.functions import Functions
from planloop.strategies.program.protocol import ProgramProtocol, as_programs, list_tools
from planloop.strategies.program.source import Invalid, parse, plain_calls
from planloop.strategies.prompts import prompt
from planloop.strategies.protocols.base import Move
from planloop.strategies.small.program_examples import asking, shown_programs, with_task
from planloop.strategies.small.program_grammar import answer_grammar, program_grammar
from planloop.strategies.small.shapes import gives_prose
from planloop.util.lenient_json import Unreadable
from planloop.util.values import Json

#: After that many in a row, a small model only tries values at random.
MAX_FAILURES = 3

_TRY_AGAIN = "An attempt failed.\n{}\n\nDo what is left of the task in another way."


class SmallProgramProtocol(ProgramProtocol):
    def __init__(self, functions: Functions) -> None:
        super().__init__(functions)
        self._finish = functions.own["finish"]
        self._task = ""
        self._last: Move | None = None
        self._failure: Json = None
        self._failures = 0
        self._must_answer = False

    def opening(self, ctx: Context, task: str) -> list[Message]:
        if not ctx.tools:
            return ctx.opening("", task)
        if ctx.briefing.examples:
            return super().opening(ctx, task)
        self._task = self._task or task  # after a compaction, it comes with the steps so far
        # Each example lists its own functions, so the real ones stand in the same place.
        system = prompt(ctx, "program", tools="", **self._functions.own)
        asked = asking(list_tools(ctx.listed_tools(), self._functions), task)
        return ctx.opening(system, asked, shown_programs(self._finish))

    def examples(self, ctx: Context) -> list[Message]:
        # It would copy their thoughts as comments, which double the time that a program takes.
        bare = [
            replace(example, steps=[replace(step, thought="") for step in example.steps])
            for example in ctx.briefing.examples
        ]
        return as_programs(bare, self._functions)

    def request(self, ctx: Context, history: Sequence[Message]) -> Request:
        request, output = super().request(ctx, _in_turns(history)), ctx.briefing.output
        schema = output.schema if output else None
        if not ctx.tools:
            return Request(messages=history, schema=schema)
        if self._must_answer:
            return replace(request, grammar=answer_grammar(self._finish, schema))
        tools = {self._functions.name_of(name): tool for name, tool in ctx.tools.items()}
        # With no text before it, a note on what the output says would be made up.
        has_read = not self._failure and any(map(gives_prose, tools.values()))
        has_looked, with_notes = bool(self._last), has_read and not ctx.briefing.examples
        grammar = program_grammar(
            tools, self._finish, schema, has_looked=has_looked, with_notes=with_notes
        )
        return replace(request, grammar=grammar)

    def read(self, reply: Message, tools: Mapping[str, Tool]) -> Move:
        move = super().read(reply, tools)
        if any(self._leaves_writes_undone(action.args) for action in move.actions):
            raise Unreadable(f"{self._finish} would end the loop early; call it after the loop")
        if not self._last or _statements(move) != _statements(self._last):
            return move
        # A small model copies its last turn. To run that would click or pay a second time.
        if self._failure:
            raise Stop(Status.STUCK, f"The model wrote its failed program again. {self._failure}")
        self._must_answer = True
        raise Unreadable("that program has just been run; answer from its result")

    def _leaves_writes_undone(self, source: str) -> bool:
        """Whether a loop that writes also finishes, as a small model has it do after one item."""
        try:
            loops = [node for node in ast.walk(parse(source)) if isinstance(node, ast.For)]
        except Invalid:
            return False  # the interpreter says what is wrong
        writes = {name for name, tool in self._functions.tools.items() if not tool.read_only}
        called = ({name for name, _ in plain_calls(ast.walk(loop))} for loop in loops)
        return any(self._finish in names and names & writes for names in called)

    def exchange(self, reply: Message, move: Move, results: Sequence[ToolResult]) -> list[Message]:
        self._last, self._failure = move, results[0].facts.get("error")
        self._must_answer = False
        written, outcome = super().exchange(reply, move, results)
        self._failures = self._failures + 1 if self._failure else 0
        if not self._failure:
            text = with_task(outcome.content, self._task) if self._task else outcome.content
            return [written, replace(outcome, content=text)]
        if self._failures == MAX_FAILURES:
            raise Stop(Status.STUCK, f"{MAX_FAILURES} programs in a row failed. {self._failure}")
        # It is not shown the program that failed, which it would only copy.
        return [replace(outcome, content=_TRY_AGAIN.format(outcome.content))]


def _in_turns(history: Sequence[Message]) -> list[Message]:
    """Join the user's messages that follow each other, which some chat templates refuse."""
    turns: list[Message] = []
    for message in history:
        if turns and turns[-1].role == message.role == "user":
            last = turns.pop()
            text, images = f"{last.content}\n\n{message.content}", (*last.images, *message.images)
            message = replace(last, content=text, images=images)
        turns.append(message)
    return turns


def _statements(move: Move) -> list[str]:
    lines = (line for action in move.actions for line in str(action.args).splitlines())
    return [line for line in lines if not line.startswith("#")]
