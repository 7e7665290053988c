"""The calls of a run that a routine repeats."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from planloop.core.addresses import enclosing, within
from planloop.core.event import Event
from planloop.core.results import ToolResult
from planloop.routines.browsing import action_of
from planloop.trace.events import ModelRequested, Opened, Planned, ToolCalled, ToolReturned
from planloop.trace.index import effect_of, finished_calls, text_of
from planloop.util.values import Json, JsonObject


@dataclass(frozen=True, kw_only=True)
class Call:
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

    @property
    def worked(self) -> bool:
        return self.result.outcome != "error"


def calls_in(trace: Sequence[Event]) -> Iterator[Call]:
    """Every call that ended, in the order in which they began."""
    openings = [event for event in trace if isinstance(event, Opened)]
    schemas = {tool["name"]: tool["parameters"] for one in openings for tool in one.tools}
    toolsets = (toolset for one in openings for toolset in one.toolsets)
    situated = {tool["name"] for one in toolsets for tool in one["tools"] if tool["situated"]}
    agents = {one.path for one in openings}
    asked = [event.path for event in trace if isinstance(event, ModelRequested)]
    plans = [event for event in trace if isinstance(event, Planned)]
    pairs = sorted(finished_calls(trace), key=lambda pair: pair[0].seq)
    whole = {call.path for call, _ in pairs if call.counted and call.path not in agents}
    for call, returned in pairs:
        if whole.intersection(enclosing(call.path)) or not isinstance(call.args, dict):
            continue  # the tool that made it will make it again
        yield Call(
            tool=call.tool,
            args=call.args,
            read_only=call.read_only,
            result=_result(call, returned),
            action=action_of(call.tool, situated=call.tool in situated),
            parameters=schemas.get(call.tool, {}).get("properties", {}),
            planned=_planned(call, plans),
            by_model=call.path not in whole and not returned.facts.keys() & {"skipped", "lost"},
            asks_model=any(within(path, call.path) for path in asked),
            agent=agent_of(call.path),
            program=call.program,
            line=call.line,
        )


def agent_of(path: str) -> str:
    return next(enclosing(path), "")


def _result(call: ToolCalled, returned: ToolReturned) -> ToolResult:
    return ToolResult(
        returned.value,
        text=text_of(returned),
        outcome=returned.outcome,
        effect=effect_of(call, returned),
        facts=returned.facts,
    )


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
