"""What a protocol is, and what the ones written as text share."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

from planloop.core.briefing import ExampleStep
from planloop.core.context import Context
from planloop.core.messages import Message
from planloop.core.model import Request
from planloop.core.results import ToolResult, default_text
from planloop.core.tools import Tool
from planloop.strategies.examples import OTHER_TOOLS, as_calls, asking
from planloop.strategies.prompts import prompt
from planloop.strategies.protocols import calls
from planloop.strategies.replies import rejection, remembered, spoken
from planloop.strategies.style import style_of
from planloop.util.lenient_json import Unreadable
from planloop.util.values import Json, as_text

_THOUGHT = re.compile(
    r"""^\W{0,4}Thought\W{0,4}:\**(.*)|<thought>([^<]*)|"thought":\s*"((?:[^"\\]|\\.)*)""",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Action:
    tool: str
    args: Json
    id: str | None = None


@dataclass(frozen=True)
class Move:
    """Calls to make, or else the final answer."""

    actions: Sequence[Action] = ()
    answer: str = ""
    #: The reply up to the end of its action, when the model went on to invent the result.
    heard: str | None = None
    thought: str = ""


class Protocol(ABC):
    def opening(self, ctx: Context, task: str) -> list[Message]:
        return ctx.opening(self.system(ctx), f"Task: {task}", self.examples(ctx))

    @abstractmethod
    def system(self, ctx: Context) -> str: ...

    def examples(self, ctx: Context) -> list[Message]:
        """Worked examples, as turns before the task."""
        return []

    @abstractmethod
    def request(self, ctx: Context, history: Sequence[Message]) -> Request:
        """The request for the next step."""

    @abstractmethod
    def read(self, reply: Message, tools: Mapping[str, Tool]) -> Move:
        """Raises Unreadable."""

    @abstractmethod
    def exchange(self, reply: Message, move: Move, results: Sequence[ToolResult]) -> list[Message]:
        """What a step adds to the history."""

    def correction(self, ctx: Context, reply: Message, problem: Unreadable) -> list[Message]:
        """What an unreadable reply adds to the history."""
        return [remembered(reply), Message("user", rejection(problem))]


class WrittenProtocol(Protocol):
    """A protocol whose tools are listed in the prompt, and whose calls are in the reply's text."""

    #: Where a model starts to invent the result of its call.
    stop: ClassVar[tuple[str, ...]] = ()

    @abstractmethod
    def form(self, thought: str | None) -> str:
        """How to write a reply, with a thought that holds this, or with none."""

    @abstractmethod
    def parse(self, text: str, tools: Mapping[str, Tool]) -> Move:
        """Raises Unreadable."""

    @abstractmethod
    def write_call(self, call: ExampleStep) -> str: ...

    @abstractmethod
    def write_answer(self, answer: str, *, thinks: bool) -> str: ...

    def write_result(self, text: str) -> str:
        return f"Observation: {text}"

    def system(self, ctx: Context) -> str:
        listing = "\n".join(tool.listing for tool in ctx.tools.values()) or "(none)"
        return prompt(
            ctx, "react", tools=f"Tools:\n{listing}", form=self.form(ctx.briefing.thought)
        )

    def examples(self, ctx: Context) -> list[Message]:
        own, thinks = ctx.briefing.examples, ctx.briefing.thought is not None
        turns = []
        for example in own or (style_of(ctx).episodes if ctx.tools else ()):
            if (steps := as_calls(example)) is None:
                continue
            turns.append(asking(example) if own else asking(example, OTHER_TOOLS))
            for step in steps:
                call = self.write_call(step if thinks else replace(step, thought=""))
                result = self.write_result(default_text(step.result, "ok"))
                turns += [Message("assistant", call), Message("user", result)]
            turns.append(
                Message("assistant", self.write_answer(as_text(example.answer), thinks=thinks))
            )
        return turns

    def request(self, ctx: Context, history: Sequence[Message]) -> Request:
        return Request(messages=history, stop=self.stop)

    def read(self, reply: Message, tools: Mapping[str, Tool]) -> Move:
        text = spoken(reply)
        thought = _THOUGHT.search(text[:5000])
        return replace(
            self.parse(text, tools),
            thought=thought[thought.lastindex or 0].strip() if thought else "",
        )

    def exchange(self, reply: Message, move: Move, results: Sequence[ToolResult]) -> list[Message]:
        if move.heard is not None or reply.tool_calls:
            reply = replace(reply, content=move.heard or reply.content, tool_calls=())
        return [reply, self.observation(results)]

    def observation(self, results: Sequence[ToolResult]) -> Message:
        text = "\n".join(self.write_result(result_text(result)) for result in results)
        return Message("user", text, images=tuple(i for r in results for i in r.images))

    def correction(self, ctx: Context, reply: Message, problem: Unreadable) -> list[Message]:
        return [
            remembered(reply),
            Message("user", f"{rejection(problem)}\n{self.form(ctx.briefing.thought)}"),
        ]


def result_text(result: ToolResult) -> str:
    return f"Error: {result.text}" if result.outcome == "error" else result.text


def final(answer: Json) -> Move:
    if isinstance(answer, dict) and list(answer) == ["answer"]:
        answer = answer["answer"]
    if answer is None or not as_text(answer).strip():
        raise Unreadable("the final answer is empty")
    return Move(answer=as_text(answer).strip())


def decide(name: str, given: Json, tools: Mapping[str, Tool]) -> Move:
    """The move that a name and its arguments, both read from JSON, stand for."""
    if calls.is_finish(name, tools):
        return final(given)
    tool = calls.require_tool(name, tools)
    return Move([Action(tool.name, calls.arguments_from_value(tool, given))])
