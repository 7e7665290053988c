"""What a program gets beside its tools: `ask`, `explore`, the clock and random numbers."""

import functools
import random
import re
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime, tzinfo
from typing import Any

from planloop.core.briefing import Briefing
from planloop.core.context import Context
from planloop.core.effects import list_writes
from planloop.core.model import Overflow
from planloop.core.results import ErrorKind, ToolResult, failure
from planloop.core.tools import Tool, make_tool, tool
from planloop.core.window import IMAGE_HANDLE
from planloop.strategies.program.sandbox import HostCall, Raise
from planloop.strategies.prompts import prompt
from planloop.strategies.react import attempt
from planloop.strategies.reader import read_all
from planloop.strategies.replies import declared_infeasible
from planloop.util.schemas import closed_object
from planloop.util.values import Json, JsonObject, strings_in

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
    result = await read_all(ctx, question, data, schema, _images_in(ctx, data))
    may_be_none = {"type": "null"} in schema.get("anyOf", ()) or None in schema.get("enum", ())
    if result.outcome != "error" and result.value is None and not may_be_none:
        return failure("The data does not hold the answer.", ErrorKind.NOT_FOUND)
    return result


def _images_in(ctx: Context, data: Json) -> tuple[bytes, ...]:
    """The images that a program has passed: by their handles, or by an attachment's name."""
    found: list[bytes] = []
    for text in strings_in(data):
        found += [
            image for one in ctx.briefing.attachments if one.name == text for image in one.images
        ]
        found += [
            ctx.window.images[name]
            for name in IMAGE_HANDLE.findall(text)
            if name in ctx.window.images
        ]
    return tuple(dict.fromkeys(found))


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

        def once_only(tool: Tool, args: JsonObject, again: bool) -> str | None:
            made = not tool.situated and any(write.is_call(tool, args) for write in done)
            return "it has already been done." if made else None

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


#: The most that a program may sleep with no call of a tool between.
MAX_SLEEP = 600
#: Readings of the clock with no call of a tool between.
MAX_READINGS = 10_000

# After this many readings in a row the clock stands still, so that they do not fill the trace.
_FRESH_READINGS = 100
_CLOCK = ("time.time", "datetime.now", "date.today")
_MAX_RANDOM_BYTES = 2**16


class Idle(Exception):
    """A program waits for longer than it may."""


class System:
    """Sleeps are put off until they could be noticed, so an endless loop of them ends at once."""

    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._owed = self._idle = 0.0
        self._readings = 0
        self._now: datetime | None = None
        self.slept = False

    async def answer(self, call: HostCall) -> Any:
        """Raises Raise or Idle."""
        if call.name in ("time.sleep", "asyncio.sleep"):
            self._owed += call.args[0]
            self._idle += call.args[0]
            if self._idle > MAX_SLEEP:
                raise Idle(f"It would sleep for over {MAX_SLEEP} seconds between two calls.")
            return None
        if reads_clock(call):
            await self.catch_up()
            return await self._time(call)
        if call.name == "os.urandom" and call.args[0] <= _MAX_RANDOM_BYTES:
            return random.Random(await self._ctx.random_seed()).randbytes(call.args[0])
        raise denied(call)

    async def catch_up(self) -> None:
        owed, self._owed = self._owed, 0.0
        if owed:
            self.slept, self._now = True, None
            await self._ctx.sleep(owed)

    async def before_tool(self) -> None:
        self._idle, self._readings = 0.0, 0
        await self.catch_up()

    async def _time(self, call: HostCall) -> Any:
        self._readings += 1
        if self._readings > MAX_READINGS:
            raise Idle(f"It read the clock over {MAX_READINGS:,} times in a row: use time.sleep.")
        if self._now is None or self._readings <= _FRESH_READINGS:
            self._now = await self._ctx.now()
        now = self._now
        if call.name == "time.time":
            return now.timestamp()
        if call.name == "date.today":
            return now.date()
        zone = call.args[0] if call.args else None
        return now.astimezone(zone) if isinstance(zone, tzinfo) else now.replace(tzinfo=None)


def reads_clock(call: HostCall) -> bool:
    return call.is_system and call.name in _CLOCK


def denied(call: HostCall) -> Raise:
    if not call.is_system:
        return Raise(NameError(f"name {call.name!r} is not defined"))
    if call.name == "import":
        return Raise(ModuleNotFoundError(f"No module named {call.args[0]!r}"))
    return Raise(PermissionError("A program has no files, network, environment or processes."))
