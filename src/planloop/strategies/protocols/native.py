"""The native protocol: the provider's own tool calling."""

import re
from collections.abc import Mapping, Sequence

from planloop.core.briefing import Briefing, Example
from planloop.core.context import Context
from planloop.core.messages import Message
from planloop.core.model import Request
from planloop.core.results import ToolResult, default_text
from planloop.core.tools import Tool
from planloop.strategies.examples import as_calls
from planloop.strategies.prompts import prompt
from planloop.strategies.protocols.base import (
    ARGUMENT_KEYS,
    Action,
    Move,
    Protocol,
    decide,
    find_tool,
    result_text,
    split_call,
)
from planloop.strategies.protocols.text import TextProtocol, attempts_call, strip_final_label
from planloop.strategies.replies import spoken, unfenced
from planloop.util.lenient_json import Unreadable, read_value
from planloop.util.values import as_text, show_call

_CALL_START = re.compile(
    r"""(?:\[TOOL_CALLS\]\s*)?(\[?\s*\{\s*(?:"type"\s*:\s*"function"\s*,\s*)?"""
    r"""["'](?:name|tool)["']\s*:\s*["']([^"']+)["']\s*,)"""
)
_FIRST_TAGGED_CALL = re.compile(r"^[ \t]*<tool_call>", re.MULTILINE)
_TAGGED_CALL = re.compile(r"\s*<tool_call>")
_TAG_END = re.compile(r"\s*</tool_call>")


class NativeProtocol(Protocol):
    def system(self, ctx: Context) -> str:
        # Examples go in as prose: made-up native calls lack the signatures that some APIs want.
        examples = "\n\n".join(
            filter(
                None, (_in_prose(one, bool(ctx.briefing.thought)) for one in ctx.briefing.examples)
            )
        )
        thought = ctx.briefing.thought
        form = (
            f"Before each call, write {thought}."
            if thought
            else "Make calls with no text beside them."
        )
        system = prompt(ctx, "react", tools="", form="" if thought == Briefing.thought else form)
        return f"{system}\n\n{examples}".strip()

    def request(self, ctx: Context, history: Sequence[Message]) -> Request:
        # The reading tool is offered from the start: a change of tools would void the prefix
        # cache, and any signed reasoning.
        tools = [*ctx.listed_tools(), ctx.window.tool] if ctx.tools else []
        if (index := ctx.briefing.tool_index) and index.dispatcher in ctx.tools:
            tools.append(ctx.tools[index.dispatcher])
        return Request(messages=history, tools=tools)

    def read(self, reply: Message, tools: Mapping[str, Tool]) -> Move:
        if reply.tool_calls and not reply.cut_off:
            made = [Action(call.name, call.arguments, call.id) for call in reply.tool_calls]
            return Move(made, thought=reply.content.strip())
        text = spoken(reply)
        if actions := _calls_in_text(unfenced(text), tools):
            return Move(actions)
        if attempts_call(text, tools):
            raise Unreadable("make the call with the tool-calling interface, not in text")
        if not (answer := strip_final_label(text)):
            raise Unreadable("the final answer is empty")
        return Move(answer=answer)

    def exchange(self, reply: Message, move: Move, results: Sequence[ToolResult]) -> list[Message]:
        if not reply.tool_calls:
            return [reply, TextProtocol().observation(results)]
        answers = [
            Message(
                "tool",
                result_text(result),
                images=result.images,
                tool_call_id=action.id,
                is_error=result.outcome == "error",
            )
            for action, result in zip(move.actions, results, strict=True)
        ]
        return [reply, *answers]


def _in_prose(example: Example, thinks: bool) -> str:
    if (steps := as_calls(example)) is None:
        return ""
    lines = [
        f"{s.thought if thinks else ''} {show_call(s.tool, s.args)} gave: ".lstrip()
        + default_text(s.result, "ok")
        for s in steps
    ]
    return "\n".join(
        [f"Example task: {example.task}", *lines, f"Answer: {as_text(example.answer)}"]
    )


def _calls_in_text(text: str, tools: Mapping[str, Tool]) -> list[Action]:
    """Calls that a server failed to lift out of the text. One quoted in prose is not a call."""
    actions: list[Action] = []
    first = _FIRST_TAGGED_CALL.search(text)
    at = first.start() if first and text.count("```", 0, first.start()) % 2 == 0 else 0
    while opening := _TAGGED_CALL.match(text, at):
        found, at = read_value(text, opening.end())
        closing = _TAG_END.match(text, at)
        if not closing or not isinstance(found, dict):
            raise Unreadable("a <tool_call> must hold one JSON object, and be closed")
        actions += decide(*split_call(found), tools).actions
        at = closing.end()
    start = _CALL_START.match(text)
    if start and find_tool(start[2], tools):
        found, at = read_value(text, start.start(1))
        for call in () if text[at:].strip() else found if isinstance(found, list) else [found]:
            if isinstance(call, dict) and call.keys() & set(ARGUMENT_KEYS):
                actions += decide(*split_call(call), tools).actions
    return actions
