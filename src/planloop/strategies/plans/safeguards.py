"""Keeps repairs and new plans from doing a thing twice, or getting round a condition."""

from collections.abc import Sequence

from planloop.core.interface import Veto
from planloop.core.lenient import Unreadable
from planloop.core.results import ToolResult
from planloop.core.tools import Tool
from planloop.core.values import JsonObject, as_text
from planloop.strategies.plans.plan import Plan, Step
from planloop.strategies.plans.progress import FinishedCall, Progress
from planloop.strategies.plans.references import references_in

ALREADY_DONE = "it has already been done."

# What a guarded `explore` holds back.
_ANY_WRITE = "*"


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
                names = {_ANY_WRITE if one.tool.built_in else one.tool.name for one in waiting}
                self._progress.guarded.setdefault(step.tool.name, set()).update(names)

    def veto_for(self, current: Step, current_args: JsonObject) -> Veto:
        """The limits on a model that repairs or explores one step."""
        pending = list(self._pending.values())
        later = [step for step in pending if step is not current and not step.tool.read_only]
        guarded = _guarded(pending)
        # While a condition is open, only what the plan itself does ahead of it is allowed.
        unguarded = {step.tool.name for step in pending if step not in guarded}
        done = [call for call in self._progress.finished if not call.read_only]

        def veto(tool: Tool, args: JsonObject) -> str | None:
            if self._progress.barred:
                return self._progress.barred
            if tool is current.tool and args == current_args:
                return None
            waits = tool is not current.tool and _waits_on(tool, self._progress)
            if waits or (guarded and tool.name not in unguarded):
                return "it has to wait until the plan's condition has been checked."
            if any(_is_step(step, tool, args, current) for step in later):
                return "it is a later step of the plan, and will run in its turn."
            again = any(c.tool == tool.name and tool.same_call(c.args, args) for c in done)
            return ALREADY_DONE if again and not tool.situated else None

        return veto


def _guarded(steps: Sequence[Step]) -> list[Step]:
    first = next((index for index, step in enumerate(steps) if step.expect), len(steps))
    return [step for step in steps[first + 1 :] if not step.tool.read_only]


def _waits_on(tool: Tool, progress: Progress) -> list[str]:
    """The tools whose unanswered conditions hold this one back."""
    return [
        guard
        for guard, waiting in progress.guarded.items()
        if tool.built_in or tool.name in waiting or (_ANY_WRITE in waiting and tool.name != guard)
    ]


def _answers(step: Step, guard: str) -> bool:
    """Only the same tool answers a condition, or an `extract` from an earlier result."""
    extracts = step.tool.built_in and step.tool.read_only and bool(step.needs)
    return bool(step.expect) and (step.tool.name == guard or extracts)


def _is_step(step: Step, tool: Tool, args: JsonObject, current: Step) -> bool:
    """Whether a call may be that step's, as far as can be told without its references."""
    if step.tool is not tool:
        return False
    literal = {name: value for name, value in step.args.items() if not references_in(value)}
    # Mending a read is no reason to do any of the plan's writes, though it may be to move about.
    if current.tool.read_only and not tool.situated:
        return True
    if not literal and step.args:
        return tool is not current.tool
    alike = all(
        as_text(args.get(k)).casefold() == as_text(v).casefold() for k, v in literal.items()
    )
    return alike or tool.same_call(step.args, args)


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
