"""Notices when a new plan comes to a write that an earlier plan has made."""

from collections import defaultdict
from collections.abc import Hashable, Mapping
from dataclasses import is_dataclass

from pydantic import BaseModel

from planloop.core.results import ToolResult
from planloop.core.tools import Tool
from planloop.strategies.plan.plan import Plan, Step
from planloop.strategies.plan.progress import FinishedCall, Progress, brief_call
from planloop.util.values import JsonObject, to_json


class Repeated(Exception):
    """Only the model knows whether it means a write to be made again. The text is for it."""


class Repeats:
    def __init__(self, plan: Plan, progress: Progress, tools: Mapping[str, Tool]) -> None:
        writes = [call for call in progress.finished if call.has_changed and call.tool in tools]
        self._earlier: defaultdict[Hashable, list[FinishedCall]] = defaultdict(list)
        for call in writes:
            self._earlier[_key(tools[call.tool], call.args, call.step)].append(call)
        # A plan for the whole task starts with the writes that were made. They are passed over.
        self._restated = [call for call in writes if call.step] if plan.is_whole else []
        self._is_whole, self._passed, self._situated = plan.is_whole, 0, True

    def take(self, step: Step, args: JsonObject) -> ToolResult | None:
        """The result that stands for a write, or None if it is to be made. Raises Repeated."""
        tool = step.tool
        if tool.read_only or step.again or not self._earlier:
            return None
        alike = self._earlier.get(_key(tool, args, step.id), ())
        if self._passed < len(self._restated):
            due = self._restated[self._passed]
            if _is_call(due, step, args):
                self._passed += 1
                self._situated &= tool.situated
                return due.result
        self.require_all_restated()
        if tool.situated and self._is_whole:  # it has moved on from its old steps
            return None
        if any(_is_call(call, step, args) for call in alike):
            raise Repeated(
                f"an earlier plan has made {brief_call(tool.name, args)} already, so it was not "
                'made again. Leave it out, or add "again": true to the step to repeat it.'
            )
        return None

    def require_all_restated(self) -> None:
        """After "on, off", a plan that says only "on" does not mean "that is done"."""
        left, self._restated = self._restated[self._passed :], []
        if left and not self._situated:
            raise Repeated(
                f"the plan repeats earlier writes and leaves out a later one, "
                f"{brief_call(left[0].tool, left[0].args)}, so they were not made again."
            )


def _is_call(call: FinishedCall, step: Step, args: JsonObject) -> bool:
    """A second click on "Next" is a new action, unless it is the same step over again."""
    same = call.tool == step.tool.name and step.tool.same_call(call.args, args)
    return same and (call.step == step.id or not step.tool.situated)


def _key(tool: Tool, args: JsonObject, step: str | None) -> Hashable:
    """Equal for two spellings of one call, so that a look-up need not try every earlier call."""
    required = tool.parameters.get("required", ())
    bound, plain = _bound(tool, args), _bound(tool, {k: args[k] for k in args if k in required})
    # Defaults are left out, since one may be a list that has grown since the earlier call.
    given = {k: v for k, v in bound.items() if k in required or k not in plain or v != plain[k]}
    return tool.name, step if tool.situated else None, _frozen(given)


def _bound(tool: Tool, args: JsonObject) -> JsonObject:
    try:
        return tool.bind(args)
    except Exception:  # dispatch will say what is wrong with them
        return args


def _frozen(value: object) -> Hashable:
    if isinstance(value, BaseModel):
        value = dict(value)
    elif is_dataclass(value):
        value = to_json(value)
    if isinstance(value, dict):
        return frozenset((key, _frozen(item)) for key, item in value.items())
    if isinstance(value, list | tuple):
        return tuple(map(_frozen, value))
    if isinstance(value, set):
        return frozenset(value)
    return value if isinstance(value, Hashable) else None
