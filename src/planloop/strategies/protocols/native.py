"""The native protocol: the provider's own tool calling."""

import re
from collections.abc import Mapping, Sequence

from planloop.core.context import RunContext
from planloop.core.lenient import Unreadable, read_value
from planloop.core.messages import Message
from planloop.core.model import Request
from planloop.core.results import ToolResult
from planloop.core.tools import Tool
from planloop.strategies import calls
from planloop.strategies.protocols.base import (
    ROLE,
    Action,
    Decision,
    Protocol,
    decide,
    result_text,
)
from planloop.strategies.protocols.text import TextProtocol, attempts_call, strip_final_label
from planloop.strategies.replies import spoken, unfenced

_CALL_START = re.compile(
    r"""(?:\[TOOL_CALLS\]\s*)?(\[?\s*\{\s*(?:"type"\s*:\s*"function"\s*,\s*)?"""
    r"""["'](?:name|tool)["']\s*:\s*["']([^"']+)["']\s*,)"""
)
_FIRST_TAGGED_CALL = re.compile(r"^[ \t]*<tool_call>", re.MULTILINE)
_TAGGED_CALL = re.compile(r"\s*<tool_call>")
_TAG_END = re.compile(r"\s*</tool_call>")


class NativeProtocol(Protocol):
    def opening(self, ctx: RunContext, task: str) -> list[Message]:
        return ctx.opening(ROLE, task)

    def request(self, ctx: RunContext, history: Sequence[Message]) -> Request:
        # The reading tool is offered from the start: a change of tools would void the prefix
        # cache, and any signed reasoning.
        tools = [*ctx.tools.values(), ctx.session.window.tool] if ctx.tools else []
        return Request(messages=history, tools=tools)

    def read(self, reply: Message, tools: Mapping[str, Tool]) -> Decision:
        if reply.tool_calls and not reply.cut_off:
            return Decision([Action(c.name, c.arguments, c.id) for c in reply.tool_calls])
        text = spoken(reply)
        if actions := _calls_in_text(unfenced(text), tools):
            return Decision(actions)
        if attempts_call(text, tools):
            raise Unreadable("make the call with the tool-calling interface, not in text")
        if not (answer := strip_final_label(text)):
            raise Unreadable("the final answer is empty")
        return Decision(answer=answer)

    def exchange(
        self, reply: Message, decision: Decision, results: Sequence[ToolResult]
    ) -> list[Message]:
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
            for action, result in zip(decision.actions, results, strict=True)
        ]
        return [reply, *answers]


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
        actions += decide(*calls.split_call(found), tools).actions
        at = closing.end()
    start = _CALL_START.match(text)
    if start and calls.find_tool(start[2], tools):
        found, at = read_value(text, start.start(1))
        for call in () if text[at:].strip() else found if isinstance(found, list) else [found]:
            if isinstance(call, dict) and call.keys() & set(calls.ARGUMENT_KEYS):
                actions += decide(*calls.split_call(call), tools).actions
    return actions
