"""What the compiler works on: the calls of a run, and the routine that it has made so far."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from planloop.core.addresses import enclosing
from planloop.core.choices import Choices
from planloop.core.event import Event
from planloop.core.results import ToolResult
from planloop.routines.format.browser import action_of
from planloop.routines.format.steps import Entry
from planloop.routines.format.templates import Values, slot, templated, whole_word
from planloop.strategies.references import MissingPart, structured
from planloop.trace.events import Planned, ToolCalled
from planloop.trace.index import ModelCall, TraceIndex
from planloop.util.values import Json, JsonObject, as_text

ADVICE = "A model can write the general program: add --generalise, or model=."


@dataclass(frozen=True, kw_only=True)
class Call:
    path: str
    seq: int
    tool: str
    args: JsonObject
    read_only: bool
    result: ToolResult
    #: Which of the browser's tools it is, if any.
    action: str | None
    #: The schema of each parameter.
    parameters: JsonObject
    #: The step as a plan wrote it, if one did. The calls of a `for_each` share one.
    planned: JsonObject | None
    #: It is one of the runtime's, or a sub-agent: the calls inside it stand for it.
    by_model: bool
    #: It is a tool of the user's that asked the model.
    asks_model: bool
    #: The address of the sub-agent or the tool that made it, and the program and line there.
    agent: str
    program: int | None
    line: int | None
    #: What the model picked in place of each argument that the tool was unsure of.
    picked: dict[str, str] = field(default_factory=dict)

    @property
    def worked(self) -> bool:
        return self.result.outcome != "error"


def calls_in(trace: Sequence[Event]) -> list[Call]:
    """Every call that ended, in the order in which they began. A pick is part of its call."""
    calls: list[Call] = []
    for call in _each_call(trace):
        unsure = calls[-1] if calls else None
        if unsure and (picked := _picked(unsure, call)):
            calls[-1] = replace(call, args=unsure.args, picked=unsure.picked | picked)
        else:
            calls.append(call)
    return calls


def _picked(unsure: Call, call: Call) -> dict[str, str]:
    choices = Choices.of(unsure.result)
    if not choices or any(getattr(unsure, n) != getattr(call, n) for n in ("tool", "line")):
        return {}
    picked = {choices.argument: call.args.get(choices.argument, "")}
    is_again = call.args == unsure.args | unsure.picked | picked
    return picked if is_again and picked[choices.argument] in choices.values else {}


def _each_call(trace: Sequence[Event]) -> Iterator[Call]:
    index = TraceIndex(trace)
    openings = index.opened.values()
    schemas = {tool["name"]: tool["parameters"] for one in openings for tool in one.tools}
    toolsets = (toolset for one in openings for toolset in one.toolsets)
    situated = {tool["name"] for one in toolsets for tool in one["tools"] if tool["situated"]}
    plans = [event for event in trace if isinstance(event, Planned)]
    ended = [use for use in index.tool_uses if use.answer]
    whole = {use.path for use in ended if use.start.counted and use.path not in index.opened}
    for use in ended:
        call, result = use.start, use.result()
        if whole.intersection(enclosing(call.path)) or not isinstance(call.args, dict):
            continue  # the tool that made it will make it again
        yield Call(
            path=call.path,
            seq=call.seq,
            tool=call.tool,
            args=call.args,
            read_only=call.read_only,
            result=result,
            action=action_of(call.tool, situated=call.tool in situated),
            parameters=schemas.get(call.tool, {}).get("properties", {}),
            planned=_planned(call, plans),
            by_model=call.path not in whole and not result.facts.keys() & {"skipped", "lost"},
            asks_model=any(isinstance(inner, ModelCall) for inner in index.inside(call.path)),
            agent=agent_of(call.path),
            program=call.program,
            line=call.line,
        )


def agent_of(path: str) -> str:
    return next(enclosing(path), "")


def _planned(call: ToolCalled, plans: Sequence[Planned]) -> Json:
    """Only the run's own plans count: a sub-agent's use the same ids."""
    if not call.step or agent_of(call.path):
        return None
    steps = (
        s for plan in reversed(plans) if plan.seq < call.seq and _is_own(plan) for s in plan.steps
    )
    return next((step for step in steps if step["id"] == call.step), None)


def _is_own(plan: Planned) -> bool:
    return not agent_of(plan.path)


@dataclass(eq=False, kw_only=True)
class Seen:
    """Something that the run was shown, and may have copied from."""

    value: Json
    #: The step that gives it. For a page, one that reads it, which is kept only if it is used.
    entry: Entry
    is_page: bool = False


@dataclass(kw_only=True)
class Draft:
    task: str
    inputs: dict[str, str]
    #: The name of the routine's own step.
    pick: str
    entries: list[Entry] = field(default_factory=list)
    #: Each step's value in the saved run.
    results: JsonObject = field(default_factory=dict)
    seen: list[Seen] = field(default_factory=list)
    #: The inputs that a tool was given as a number or a boolean, in that type.
    typed: JsonObject = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @property
    def stand_ins(self) -> dict[str, str]:
        return {value: slot(name) for name, value in self.inputs.items()}

    def add(self, entry: Entry, value: Json) -> Entry:
        entry.id = f"E{len(self.entries) + 1}"
        self.entries.append(entry)
        self.results[entry.id] = value
        return entry

    def templated(self, text: str, *, any_case: bool = True) -> str:
        return templated(text, self.stand_ins, any_case=any_case)

    def input_for(self, value: Json) -> str | None:
        """The input that this value is."""
        if value is None or isinstance(value, list | dict):
            return None
        texts = {as_text(value).casefold()}
        if isinstance(value, float):
            texts |= {f"{value:.{digits}f}" for digits in range(7) if round(value, digits) == value}
        return next((name for name, own in self.inputs.items() if own.casefold() in texts), None)

    def is_in_task(self, value: Json) -> bool:
        return holds(self.task, as_text(value))

    def gives(self, template: Json, value: Json, **more: Json) -> bool:
        """Whether a template comes to this value with the saved run's own inputs and results."""
        try:
            found = Values(self.inputs | self.typed, self.results | more).fill(template)
        except (MissingPart, KeyError):
            return False
        return as_text(found).casefold() == as_text(value).casefold()


def looks_like_a_code(text: str) -> bool:
    """Such as an id, a date or an address, which belongs to one record where a word may not."""
    return bool(re.search(r"\d\d|@", text))


def holds(text: str, value: str) -> bool:
    return bool(value.strip() and re.search(whole_word(value), text, re.IGNORECASE))


def leaves_of(value: Json, path: tuple[Json, ...] = ()) -> Iterator[tuple[tuple[Json, ...], Json]]:
    """Each single value inside a result, with the keys and indexes that lead to it."""
    value = structured(value)
    if isinstance(value, list | dict):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves_of(item, (*path, key))
    elif value is not None:
        yield path, value
