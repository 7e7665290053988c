"""Keeps repairs and new plans from doing a thing twice, or getting round a condition."""

from collections.abc import Sequence

from planloop.core.context import Veto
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
        if step.expect:
            self._progress.guarded.clear()

    def unanswered(self) -> set[str]:
        """The writing tools of the steps that wait on a condition."""
        return {step.tool.name for step in _guarded(list(self._pending.values()))}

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
            if (guarded and tool.name not in unguarded) or tool.name in self._progress.guarded:
                return "it has to wait until the plan's condition has been checked."
            if any(_is_step(step, tool, args, current) for step in later):
                return "it is a later step of the plan, and will run in its turn."
            if any(call.tool == tool.name and _same(tool, call.args, args) for call in done):
                return "it has already been done."
            return None

        return veto


def _guarded(steps: Sequence[Step]) -> list[Step]:
    first = next((index for index, step in enumerate(steps) if step.expect), len(steps))
    return [step for step in steps[first + 1 :] if not step.tool.read_only]


def _is_step(step: Step, tool: Tool, args: JsonObject, current: Step) -> bool:
    """Whether a call is that step's, as far as can be told before its references have values."""
    if step.tool is not tool:
        return False
    if not references_in(step.args):
        return _same(tool, step.args, args)
    literal = {name: value for name, value in step.args.items() if not references_in(value)}
    return tool is not current.tool and all(args.get(k) == v for k, v in literal.items())


def _same(tool: Tool, one: JsonObject, other: JsonObject) -> bool:
    """Whether two sets of arguments make the same call, once defaults and types are applied."""
    try:
        return one == other or tool.bind(one) == tool.bind(other)
    except Exception:
        return False


def require_conditions_kept(steps: Sequence[Step], progress: Progress) -> None:
    """A new plan may not drop a condition that the last one never got to check."""
    kept = _guarded(steps)
    for step in steps if progress.guarded and not progress.barred else ():
        may_do_it = step.tool.name in progress.guarded or step.tool.built_in
        if may_do_it and not step.tool.read_only and step not in kept:
            raise Unreadable(
                f"{step.id}: {step.tool.name} waits on a condition that has not been checked "
                'yet, so an earlier step must have the "expect"'
            )


class Reuse:
    """Gives a new plan the results of the calls that earlier plans finished."""

    def __init__(self, plan: Plan, progress: Progress) -> None:
        self._plan, self._progress = plan, progress
        self._unclaimed = dict(enumerate(progress.finished))
        self._earlier = len(progress.finished)

    def take(self, step: Step, args: JsonObject) -> ToolResult | None:
        for index, call in self._unclaimed.items():
            same = call.tool == step.tool.name and _same(step.tool, call.args, args)
            if same and not (call.read_only and self._is_stale(step, index)):
                return self._unclaimed.pop(index).result
        return None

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
