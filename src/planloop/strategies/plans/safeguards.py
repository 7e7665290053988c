"""Keeps new plans from doing a thing twice, or getting round a condition."""

from collections.abc import Sequence

from planloop.core.lenient import Unreadable
from planloop.core.results import ToolResult
from planloop.core.tools import Tool
from planloop.core.values import JsonObject
from planloop.strategies.plans.plan import Plan, Step
from planloop.strategies.plans.progress import FinishedCall, Progress
from planloop.strategies.plans.references import references_in


class Safeguards:
    """Knows which steps are still to come, and so what a model may not do in the meantime."""

    def __init__(self, plan: Plan, progress: Progress) -> None:
        self._pending = {step.id: step for step in plan.steps}
        self._progress = progress

    def finish(self, step: Step) -> None:
        del self._pending[step.id]
        for guard in [guard for guard in self._progress.guarded if _answers(step, guard)]:
            del self._progress.guarded[guard]

    def carry_over(self) -> None:
        """Leave the conditions that this plan never got to check for the next one to answer."""
        pending = list(self._pending.values())
        for index, step in enumerate(pending):
            if step.expect and (waiting := _guarded(pending[index:])):
                names = {one.tool.name for one in waiting}
                self._progress.guarded.setdefault(step.tool.name, set()).update(names)


def _guarded(steps: Sequence[Step]) -> list[Step]:
    first = next((index for index, step in enumerate(steps) if step.expect), len(steps))
    return [step for step in steps[first + 1 :] if not step.tool.read_only]


def _waits_on(tool: Tool, progress: Progress) -> list[str]:
    """The tools whose unanswered conditions hold this one back."""
    return [guard for guard, waiting in progress.guarded.items() if tool.name in waiting]


def _answers(step: Step, guard: str) -> bool:
    """Only the same tool answers a condition, or an `extract` from an earlier result."""
    extracts = step.tool.built_in and step.tool.read_only and bool(step.needs)
    return bool(step.expect) and (step.tool.name == guard or extracts)


def require_conditions_kept(steps: Sequence[Step], progress: Progress) -> None:
    """A new plan may not drop a condition that an earlier one never got to check."""
    for index, step in enumerate(() if progress.barred else steps):
        for guard in () if step.tool.read_only else _waits_on(step.tool, progress):
            if not any(_answers(earlier, guard) for earlier in steps[:index]):
                raise Unreadable(
                    f"{step.id}: {step.tool.name} waits on a condition that has not been checked "
                    f'yet, so an earlier {guard} step must have the "expect"'
                )


class Reuse:
    """Gives a new plan the results of the calls that earlier plans finished."""

    def __init__(self, plan: Plan, progress: Progress) -> None:
        self._plan, self._progress = plan, progress
        self._unclaimed = dict(enumerate(progress.finished))
        self._earlier = len(progress.finished)

    def take(self, step: Step, args: JsonObject) -> ToolResult | None:
        for index, call in self._unclaimed.items():
            same = call.tool == step.tool.name and step.tool.same_call(call.args, args)
            if same and step.tool.situated:
                same = self._is_restated(step, call)
            if same and not (call.read_only and self._is_stale(step, index)):
                return self._unclaimed.pop(index).result
        return None

    def _is_restated(self, step: Step, call: FinishedCall) -> bool:
        """A second click on "Next" is new, unless the plan is going over its old steps again."""
        moved_on = any(not one.read_only for one in self._progress.finished[self._earlier :])
        return call.step == step.id and not moved_on

    def _is_stale(self, step: Step, index: int) -> bool:
        """A read that a write has followed is a new look, unless the plan restates them both."""
        finished = self._progress.finished
        if any(not call.read_only for call in finished[self._earlier :]):
            return True
        write = next((call for call in finished[index:] if not call.read_only), None)
        following = self._plan.steps[self._plan.steps.index(step) :]
        return write is not None and not any(_restates(later, write) for later in following)


def _restates(step: Step, call: FinishedCall) -> bool:
    # With references, ids may have been renumbered, so the tool alone has to do.
    same = step.args in (call.written, call.args) or bool(references_in(step.args))
    return step.tool.name == call.tool and same
