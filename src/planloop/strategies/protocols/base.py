"""What a protocol is, and what the written ones share, such as reading `f(a=1)` or `f[text]`."""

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
from planloop.core.tools import Tool, bad_arguments, no_such_tool
from planloop.strategies.examples import OTHER_TOOLS, as_calls, asking
from planloop.strategies.prompts import prompt, style_of
from planloop.strategies.replies import rejection, remembered, spoken
from planloop.util.lenient_json import Unreadable, read_arguments, read_whole
from planloop.util.values import Json, JsonObject, as_text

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
        listing = "\n".join(tool.listing for tool in ctx.listed_tools()) or "(none)"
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
    if is_finish(name, tools):
        return final(given)
    tool = require_tool(name, tools)
    return Move([Action(tool.name, arguments_from_value(tool, given))])


NAME_KEYS = ("tool", "name", "action", "tool_name", "function")
ARGUMENT_KEYS = ("args", "arguments", "action_input", "tool_input", "input", "parameters", "params")

_NOTHING = re.compile(r"\(?(none|null|n/?a|no (input|arguments))?\)?\.?", re.IGNORECASE)


def find_tool(name: str, tools: Mapping[str, Tool]) -> Tool | None:
    """The tool of that name; failing that, the only one whose name differs just in case."""
    if name in tools:
        return tools[name]
    wanted = name.removeprefix("functions.").casefold()
    alike = [tool for known, tool in tools.items() if known.casefold() == wanted]
    return alike[0] if len(alike) == 1 else None


def require_tool(name: str, tools: Mapping[str, Tool]) -> Tool:
    if tool := find_tool(name, tools):
        return tool
    raise Unreadable(no_such_tool(name, [n for n, tool in tools.items() if not tool.built_in]))


def is_finish(name: str, tools: Mapping[str, Tool]) -> bool:
    """Whether a call is really the final answer. A user's own tool of that name comes first."""
    word = re.sub(r"[\s_-]", "", name).casefold()
    return word in ("finish", "finalanswer") and not find_tool(name, tools)


def split_call(found: JsonObject) -> tuple[str, Json]:
    """The name and the arguments of a call written as one object."""
    for key in ("action", "function"):
        if isinstance(found.get(key), dict):
            beside = {name: found[name] for name in ARGUMENT_KEYS if name in found}
            return split_call(beside | found[key])
    name = next((found[key] for key in NAME_KEYS if isinstance(found.get(key), str)), None)
    if name is None:
        raise Unreadable("the JSON names no tool")
    given = next((key for key in ARGUMENT_KEYS if key in found), None)
    if given is None and found.keys() - {*NAME_KEYS, "thought", "id", "type"}:
        raise Unreadable('the arguments belong in an object under "args"')
    return name, found[given] if given else None


def arguments_from_value(tool: Tool, value: Json) -> JsonObject:
    """Arguments from a JSON value: an object, an object written in a string, or one argument."""
    if isinstance(value, str) and value.lstrip().startswith("{"):
        value = read_whole(value)
    if isinstance(value, dict):
        return value
    if value is None or (value in ("", []) and not _names(tool, required=True)):
        return {}
    return {_sole_parameter(tool): value}


def arguments_from_text(tool: Tool, text: str, *, quotes_delimit: bool = True) -> JsonObject:
    """Arguments from text that is not a JSON object: `a=1, b=2`, or a tool's only argument."""
    if not text or (not _names(tool, required=True) and _NOTHING.fullmatch(text)):
        return {}
    keyword = re.match(r"(\w+)\s*[=:]", text)
    if keyword and keyword[1] in _names(tool):
        return _listed(tool, text)
    if len(_names(tool, required=True)) > 1:
        return _listed(tool, text)
    name = _sole_parameter(tool)
    if re.search(rf"""\{{\s*+["']?{re.escape(name)}["']?\s*:""", text):
        raise Unreadable(bad_arguments(tool, "write the JSON object whole, with nothing around it"))
    quoted = quotes_delimit and text[0] in "\"'“"
    if quoted and text[0].replace("“", "”") not in text[1:]:
        raise Unreadable("the input's quote is never closed")
    try:
        if quoted or not tool.takes_text(name):
            return {name: read_whole(text)}
    except Unreadable:
        pass
    return {name: text}


def read_bracketed(tool: Tool, text: str, start: int) -> tuple[JsonObject, int]:
    """Read the arguments in `(...)` or `[...]` at `start`, and the position after them."""
    if text[start] == "(" or text[start + 1 :].lstrip().startswith("{"):
        try:
            positional, keywords, end = read_arguments(text, start)
            return _named(tool, positional, keywords), end
        except Unreadable:
            if re.match(r"\s*([{\"']|\w+\s*=)", text[start + 1 :]):
                raise
    inside, end = between_brackets(text, start)
    # In the ReAct paper's form the text is the argument exactly, with any quotes that it has.
    return arguments_from_text(tool, inside, quotes_delimit=False), end


def between_brackets(text: str, start: int) -> tuple[str, int]:
    """The text inside the bracket at `start`, and the position after its closer."""
    depth = 0
    pair = re.compile(r"[()]" if text[start] == "(" else r"[\[\]]")
    for bracket in pair.finditer(text, start):
        depth += 1 if bracket[0] == text[start] else -1
        if not depth:
            return text[start + 1 : bracket.start()].strip(), bracket.end()
    raise Unreadable(f"the call is cut off: its {text[start]} is never closed")


def _listed(tool: Tool, text: str) -> JsonObject:
    try:
        positional, keywords, end = read_arguments(f"({text}\n)", 0)
    except Unreadable:
        end = 0
    if end != len(text) + 3:
        raise Unreadable(bad_arguments(tool, "write them as one JSON object"))
    return _named(tool, positional, keywords)


def _named(tool: Tool, positional: list[Json], keywords: JsonObject) -> JsonObject:
    if len(positional) == 1 and isinstance(positional[0], dict) and not keywords:
        return positional[0]
    named = dict(zip(_names(tool), positional, strict=False))
    if len(named) < len(positional) or named.keys() & keywords.keys():
        raise Unreadable(bad_arguments(tool, "there are too many"))
    return named | keywords


def _names(tool: Tool, *, required: bool = False) -> list[str]:
    return list(tool.parameters.get("required" if required else "properties", ()))


def _sole_parameter(tool: Tool) -> str:
    names = _names(tool, required=True) or _names(tool)
    if len(names) != 1:
        raise Unreadable(bad_arguments(tool, "write them as one JSON object"))
    return names[0]
