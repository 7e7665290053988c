"""The two built-ins with which a program uses the model: `ask` and `explore`."""

import functools
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from planloop.core.briefing import Briefing
from planloop.core.context import Context
from planloop.core.effects import list_writes
from planloop.core.model import Overflow
from planloop.core.results import ErrorKind, ToolResult, failure
from planloop.core.tools import Tool, make_tool, tool
from planloop.strategies.answers import declared_infeasible
from planloop.strategies.prompts import prompt
from planloop.strategies.react import attempt
from planloop.strategies.reader import read_all
from planloop.util.schemas import closed_object
from planloop.util.values import JsonObject

EXPLORE_STEPS = 15

_TYPES = {
    "str": "string",
    "int": "integer",
    "float": "number",
    "bool": "boolean",
    "list": "array",
    "dict": "object",
    "None": "null",
}
_GIVES_UP = re.compile(r"\W*FAILED\b")


def schema_of(kind: Any) -> JsonObject:
    """The schema of a type as a program states it. Raises TypeError.

    Plain types arrive as themselves, and others, such as `list[str] | None`, as their text.
    """
    if isinstance(kind, dict):
        return closed_object({str(name): schema_of(part) for name, part in kind.items()})
    if isinstance(kind, list) and len(kind) == 1 and not isinstance(kind[0], str):
        return {"type": "array", "items": schema_of(kind[0])}
    if isinstance(kind, list) and kind and all(isinstance(one, str | int | None) for one in kind):
        return {"enum": kind}
    text = kind.__name__ if isinstance(kind, type) else str(kind)
    if text.endswith(" | None"):
        return {"anyOf": [schema_of(text.removesuffix(" | None")), {"type": "null"}]}
    if inner := re.fullmatch(r"list\[(.+)\]", text):
        return {"type": "array", "items": schema_of(inner[1])}
    if inner := re.fullmatch(r"dict\[str, (.+)\]", text):
        return {"type": "object", "additionalProperties": schema_of(inner[1])}
    if text not in _TYPES:
        raise TypeError(
            'a type is str, int, float, bool, list[T], T | None, {"field": T} or a list of choices'
        )
    return {"type": _TYPES[text]}


@tool(read_only=True)
async def ask(ctx: Context, question: str, data: Any, schema: JsonObject) -> ToolResult:
    """Have the model judge or extract."""
    result = await read_all(ctx, question, data, schema)
    may_be_none = {"type": "null"} in schema.get("anyOf", ()) or None in schema.get("enum", ())
    if result.outcome != "error" and result.value is None and not may_be_none:
        return failure("The data does not hold the answer.", ErrorKind.NOT_FOUND)
    return result


async def explore(ctx: Context, task: str) -> None:
    """Have a ReAct loop do a sub-task."""


@functools.cache
def _built_in(function: Callable[..., Any]) -> Tool:
    return replace(make_tool(function), built_in=True)


def ask_tool(name: str) -> Tool:
    return replace(_built_in(ask), name=name)


def explore_tool(
    name: str, outer: Context, whole_task: str, briefing: Callable[[], Briefing]
) -> Tool:
    """`briefing` gives one that shows the environments as they now stand."""

    async def run(ctx: Context, task: str) -> ToolResult:
        done = [write for write in ctx.writes if write.result.effect == "done"]

        def once_only(tool: Tool, args: JsonObject) -> str | None:
            again = not tool.situated and any(write.is_call(tool, args) for write in done)
            return "it has already been done." if again else None

        ctx = ctx.derive(
            tools=outer.tools, veto=once_only, briefing=replace(briefing(), output=None)
        )
        results = f"Writes made so far:\n{list_writes(ctx.writes)}\n" if ctx.writes else ""
        asked = prompt(ctx, "explore", task=whole_task, results=results, part=task)
        try:
            ending = await attempt(ctx, asked, EXPLORE_STEPS, purpose="explore")
        except Overflow as overflow:
            return failure(overflow.reason, ErrorKind.AGENT)
        answer = ending.answer or ""
        if ending.failure or declared_infeasible(answer) or _GIVES_UP.match(answer):
            return failure(ending.failure or answer, ErrorKind.AGENT)
        return ToolResult(answer)

    read_only = all(tool.read_only for tool in outer.tools.values())
    return replace(_built_in(explore), name=name, function=run, read_only=read_only)
