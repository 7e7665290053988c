"""Runs an agent's programs one after another, and answers their calls through the context."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn

from planloop.core.addresses import follows
from planloop.core.briefing import Briefing
from planloop.core.context import Context, Origin
from planloop.core.effects import Write
from planloop.core.results import ToolResult, lacks_value, without_snapshot
from planloop.core.tools import Tool, bad_arguments
from planloop.core.window import clip
from planloop.strategies.context_window import reading_room
from planloop.strategies.program.built_ins import (
    Idle,
    System,
    ask_tool,
    denied,
    explore_tool,
    reads_clock,
    schema_of,
)
from planloop.strategies.program.functions import AGAIN, Functions, Repeats, arguments
from planloop.strategies.program.rewrite import PRELUDE
from planloop.strategies.program.sandbox import HostCall, Memory, Raise, Sandbox
from planloop.strategies.program.shapes import states_shape
from planloop.strategies.program.source import Invalid, Names, Source, checked
from planloop.strategies.replies import read_answer, stop_if_infeasible
from planloop.trace.events import ProgramEnded, ProgramStarted
from planloop.util.lenient_json import Unreadable
from planloop.util.threads import in_thread
from planloop.util.values import Json, JsonObject, as_text, dump, shorten, to_json

#: Calls that no budget counts, such as refused ones, between two that are.
MAX_FREE_CALLS = 1000
#: Reads that wait to be made by `parallel`.
MAX_PUT_OFF = 10_000
#: A program's output is shown up to this many reading windows.
OUTPUT_WINDOWS = 3

_MAX_ERROR_CHARACTERS = 3000
# The ends after which the model writes another program with the same variables.
_UNWOUND = ("repeat", "misfit", "skipped", "edited")
# What a call inside `parallel(...)` gives, until `parallel` makes it.
_TICKET = "\0call "


@dataclass(kw_only=True)
class Outcome:
    """How a program ended, and what the model must be told of it."""

    end: ProgramEnded
    answer: Any = None
    writes: Sequence[Write] = ()
    #: The latest view of each environment that it acted in, and its images.
    views: Sequence[ToolResult] = ()
    slept: bool = False
    #: The first value of each tool that does not state its shape, by its name in programs.
    shapes: Sequence[tuple[str, Json]] = ()
    #: Those that a server began to offer while it ran.
    new_tools: Sequence[Tool] = ()


class Ended(Exception):
    """The host ends a program."""

    def __init__(self, state: str, error: str | None = None, line: int | None = None) -> None:
        self.state, self.error, self.line = state, error, line


@dataclass(kw_only=True)
class Running:
    """The one that is running."""

    number: int
    system: System
    #: The writes from before it, each of which it must mark if it means to make it again.
    earlier: list[Write]
    #: The end that a limit or a crash gave it when it was recorded.
    recorded: ProgramEnded | None
    host_calls: int = 0
    free_calls: int = 0
    answer: Any = None
    #: Set once it has been told to stop. It is unwound so that its variables survive.
    stop: Ended | None = None
    #: By ticket.
    put_off: dict[str, tuple[Tool, JsonObject, Origin]] = field(default_factory=dict)
    views: dict[Json, ToolResult] = field(default_factory=dict)
    shapes: list[tuple[Tool, Json]] = field(default_factory=list)


class Interpreter:
    """A routine subclasses it, for `_checked`, `_answer`, `_call` and `_finish`."""

    _helpers: Collection[str] = ()
    _marks: Collection[str] = ()
    #: Another program may follow, and wants the variables.
    _goes_on = True

    def __init__(self, ctx: Context, task: str, variables: JsonObject | None = None) -> None:
        reader = ctx.window.tool
        self.functions = Functions({**ctx.tools, reader.name: reader}, self._helpers, self._marks)
        self._given = "".join(f"{name} = {value!r}\n" for name, value in (variables or {}).items())
        own = self.functions.own
        self._ask = ask_tool(own["ask"])
        self._explore = explore_tool(own["explore"], ctx, task, self._briefing)
        self._outer = ctx
        self._with_built_ins = ctx.derive(tools={t.name: t for t in (self._ask, self._explore)})
        self._memory, self._utc_offset = Memory(), 0
        self._sources: dict[str, tuple[int, Source]] = {}
        self._names = Names(bound=set(variables or ()))
        #: Sub-agents' calls that changed something. The context lists only the calls inside them.
        self._delegated: list[Write] = []
        self._repeats = Repeats()
        self._shaped: set[str] = set()
        self._view: ToolResult | None = None
        # After a restart, the numbers go on from those before it.
        before = (one for one in ctx.recall(ProgramStarted) if follows(ctx.next_path, one.path))
        self._number = max((one.number for one in before), default=0)
        self._recorded = {one.number: one for one in ctx.recall(ProgramStarted)}
        self._interrupted = {
            end.number: end for end in ctx.recall(ProgramEnded) if end.host_calls is not None
        }

    async def run(self, text: str) -> Outcome:
        """Run the next program. A pause, a cancel or a spent budget passes through."""
        ctx = self._outer
        self._number += 1
        # A deploy may have moved a parameter, and a position means what it did to the model.
        past = self._recorded.get(self._number)
        orders = past.parameters if past and past.source == text else self.functions.orders_in(text)
        ctx.note(ProgramStarted(number=self._number, source=text, parameters=orders))
        program = Running(
            number=self._number,
            system=System(ctx),
            earlier=[*ctx.writes, *self._delegated],
            recorded=self._interrupted.get(self._number),
        )
        before = len(ctx.writes)
        try:
            end = await self._run(program, await self._checked(text, orders))
        except Invalid as problem:
            end = ProgramEnded(
                number=program.number, state="invalid", error=str(problem), line=problem.line
            )
        ctx.note(end)
        views = list(program.views.values())
        return Outcome(
            end=end,
            answer=program.answer,
            writes=ctx.writes[before:],
            views=views,
            slept=program.system.slept,
            shapes=[(self.functions.name_of(tool.name), value) for tool, value in program.shapes],
            new_tools=self.functions.add(ctx.tools),
        )

    async def _checked(self, text: str, orders: Mapping[str, Sequence[str]]) -> Source:
        # A very large program takes long to check, and other runs must go on meanwhile.
        return await in_thread(checked, text, self.functions, self._names, orders)

    async def _run(self, program: Running, source: Source) -> ProgramEnded:
        if source.uses_clock and (offset := (await self._outer.now()).utcoffset()):
            self._utc_offset = int(offset.total_seconds())
        async with Sandbox(self._memory, self._utc_offset) as sandbox:
            try:
                ended = await self._feed(program, source, sandbox)
            except Ended as abandoned:
                ended = abandoned
            if self._goes_on and ended.state in ("ended", "raised", *_UNWOUND):
                await sandbox.keep()
                self._names = source.names_after
        if ended.state == "ended":
            await program.system.catch_up()
        interrupted = ended.state in ("limit", "crashed")
        if interrupted and program.recorded:
            return replace(program.recorded)
        room = reading_room(self._outer, OUTPUT_WINDOWS)
        return ProgramEnded(
            number=program.number,
            state=ended.state,
            output=clip(sandbox.output, room),
            output_cut=len(sandbox.output) > room,
            error=ended.error and clip(ended.error, _MAX_ERROR_CHARACTERS),
            line=ended.line,
            host_calls=program.host_calls if interrupted else None,
        )

    async def _feed(self, program: Running, source: Source, sandbox: Sandbox) -> Ended:
        await self._prepare(source, sandbox)
        if program.recorded and not program.recorded.host_calls:
            raise Ended(program.recorded.state)
        file = sandbox.next_file
        self._sources[file] = program.number, source
        fault = await sandbox.run(
            source.text, source.functions_used, lambda call: self._host(program, call)
        )
        if not fault or (program.stop and fault.state == "raised"):
            return program.stop or Ended("ended")
        line = next((line for name, line in reversed(fault.frames) if name == file), None)
        return Ended(fault.state, re.sub("^RuntimeError:", "ToolError:", fault.error), line)

    async def _prepare(self, source: Source, sandbox: Sandbox) -> None:
        """Raises Invalid if the program uses a name or a module that the interpreter lacks."""
        tests = source.probes
        lines = [
            "def _probe():",
            *(f" {statement}" for _, statement in tests),
            " pass",
            "_probe()",
        ]
        first = "" if self._memory.dump else PRELUDE + self._given
        fault = await sandbox.run(first + "\n".join(lines), (), _nothing_outside)
        if fault:
            if fault.state != "raised":
                raise Ended(fault.state, fault.error)
            index = fault.frames[-1][1] - first.count("\n") - 2 if fault.frames else -1
            raise Invalid(fault.error, tests[index][0] if 0 <= index < len(tests) else None)

    async def _host(self, program: Running, call: HostCall) -> Any:
        program.host_calls += 1
        program.free_calls += bool(program.stop) or not reads_clock(call)
        number, source = self._sources.get(call.file, (program.number, None))
        line = source.line_at(call.offset) if source else None
        here = line if number == program.number else None
        try:
            if program.free_calls > MAX_FREE_CALLS:
                raise Ended("limit", f"It made over {MAX_FREE_CALLS:,} calls that did nothing.")
            if not program.stop:
                again = bool(call.kwargs.get(AGAIN))
                origin = Origin(program.number, program=number, line=line, again=again)
                return await self._answer(program, call, origin, source)
        except Idle as error:
            raise Ended("limit", str(error), here) from None
        except Ended as ended:
            ended.line = here
            if ended.state not in _UNWOUND:
                raise
            program.stop = ended
        finally:
            if program.recorded and program.host_calls == program.recorded.host_calls:
                raise Ended(program.recorded.state)
        raise Raise(SystemExit())

    async def _answer(
        self, program: Running, call: HostCall, origin: Origin, source: Source | None
    ) -> Any:
        if call.is_system:
            return await program.system.answer(call)
        if call.name not in self.functions:
            raise denied(call)
        built_in = self.functions.built_ins.get(call.name)
        try:
            if built_in == "finish":
                self._finish(program, *call.args, **call.kwargs)
            if built_in == "parallel":
                return await self._parallel(program, call.args)
            tool, args = self._tool_call(call, built_in, source)
        except (TypeError, ValueError, RecursionError) as error:
            known = self.functions.tools.get(call.name)
            text = bad_arguments(known, str(error)) if known else f"{call.name}: {error}"
            raise Raise(TypeError(text)) from None
        if source and source.overlaps(call.offset) and tool.read_only:
            return _put_off(program, tool, args, origin)
        # Neither making a write again nor skipping it is safe, so the model must choose.
        if not origin.again and (made := self._repeats.find(program.earlier, tool, args)):
            raise Ended(
                "repeat",
                f"This write was made before, so it was not made now: {shorten(str(made), 600)}\n"
                f"Leave it out, or pass {AGAIN}=True if it must happen once more.",
            )
        await program.system.before_tool()
        result = await self._call(program, tool, args, origin)
        if result.facts.get("edited"):  # the rest was written for the call as it was
            raise Ended(
                "edited", f"{without_snapshot(result)}\nThe rest of the program did not run."
            )
        is_used = not (source and source.is_statement(call.offset))
        if lacks_value(result) and is_used:  # any value would be made up
            raise Ended("skipped", f"{call.name}: {result.text}")
        return _value_of(result)

    def _tool_call(
        self, call: HostCall, built_in: str | None, source: Source | None
    ) -> tuple[Tool, JsonObject]:
        if built_in == "ask":
            return self._ask, _asking(*call.args, **call.kwargs)
        tool = self._explore if built_in else self.functions.tools[call.name]
        keywords = {name: value for name, value in call.kwargs.items() if name != AGAIN}
        order = source.orders.get(tool.name) if source else None
        return tool, to_json(arguments(tool, call.args, keywords, order))

    def _finish(self, program: Running, answer: Any) -> NoReturn:
        ctx, value = self._outer, to_json(answer)
        if isinstance(value, str):
            stop_if_infeasible(value)
        try:
            program.answer = read_answer(
                ctx, dump(value) if ctx.briefing.output else as_text(value)
            )
        except Unreadable as problem:
            raise Ended("misfit", f"The answer was not taken: {problem}.") from None
        raise Ended("finished")

    async def _parallel(self, program: Running, given: Sequence[Any]) -> list[Any]:
        items = list(given[0] if len(given) == 1 and isinstance(given[0], list | tuple) else given)
        tickets = {n: item for n, item in enumerate(items) if isinstance(item, str)}
        calls = {n: program.put_off.pop(t) for n, t in tickets.items() if t in program.put_off}
        await program.system.before_tool()
        program.free_calls += len(calls)
        results = await self._outer.gather(*(self._call(program, *one) for one in calls.values()))
        for index, result in zip(calls, results, strict=True):
            items[index] = _value_of(result)
        return items

    async def _call(
        self, program: Running, tool: Tool, args: JsonObject, origin: Origin
    ) -> ToolResult:
        ctx = self._with_built_ins if tool in (self._ask, self._explore) else self._outer
        path = ctx.next_path
        result = await ctx.call(tool.name, args, origin=origin)
        if not result.facts.get("refused") and tool is not ctx.window.tool:
            program.free_calls = 0
        if tool.composite and not tool.built_in and result.effect != "none":
            self._delegated.append(Write(path=path, tool=tool.name, args=args, result=result))
        is_compound = result.value and isinstance(result.value, list | dict)
        if is_compound and tool.name not in self._shaped and not states_shape(tool.returns):
            self._shaped.add(tool.name)
            program.shapes += [] if tool.built_in else [(tool, result.value)]
        if snapshot := result.facts.get("snapshot"):
            self._view = program.views[as_text(snapshot)] = result
        elif result.images:
            program.views[path] = result
            if result.value is None and result.outcome == "ok":
                return replace(result, value=ctx.window.handles_for(result.images))
        return result

    def _briefing(self) -> Briefing:
        briefing, view = self._outer.briefing, self._view
        return replace(briefing, snapshot=view.text, images=view.images) if view else briefing


def _asking(question: str, data: Any = None, type: Any = str) -> JsonObject:
    return {"question": question, "data": to_json(data), "schema": schema_of(type)}


def _value_of(result: ToolResult) -> Json:
    if result.outcome == "error":
        raise Raise(RuntimeError(without_snapshot(result)))
    return result.value


def _put_off(program: Running, tool: Tool, args: JsonObject, origin: Origin) -> str:
    if len(program.put_off) == MAX_PUT_OFF:
        raise Ended("limit", f"It gave parallel over {MAX_PUT_OFF:,} calls.")
    program.free_calls -= 1  # it is counted when it is made
    ticket = f"{_TICKET}{program.host_calls}"
    program.put_off[ticket] = tool, args, origin
    return ticket


async def _nothing_outside(call: HostCall) -> NoReturn:
    raise denied(call)
