"""The strategy that follows a routine."""

from dataclasses import replace
from typing import NoReturn

from planloop.agent.setup import SetupError
from planloop.core.context import Context, Origin
from planloop.core.results import ErrorKind, ToolResult
from planloop.core.status import Status, Stop
from planloop.routines import pages
from planloop.routines.format.reader import Source
from planloop.routines.run.mend import mend
from planloop.routines.run.steps import (
    RoutineStep,
    SignedOut,
    argument_problem,
    committing,
    may_mend,
    require_fit,
    status_after,
    steps_of,
    with_pick,
)
from planloop.strategies.plan.executor import Mended, Trouble, execute
from planloop.strategies.plan.plan import Plan
from planloop.strategies.plan.progress import Progress, brief_call, what_happened
from planloop.trace.events import Planned
from planloop.util.values import Json, JsonObject, shorten

_SIGNED_OUT = "The login has expired or is missing"
_LOST = "the browser was lost after a lasting change. See what took effect, and do the rest."


class Following:
    """One run of a routine."""

    def __init__(self, source: Source, inputs: JsonObject, *, mends: bool, small: bool) -> None:
        self._source, self._inputs, self._mends, self._small = source, inputs, mends, small
        self._progress = Progress()
        self._task, self._plans, self._is_lost = "", 0, False
        self._stop: Stop | None = None

    async def __call__(self, ctx: Context, task: str) -> Json:
        self._task, tools = task, with_pick(ctx.tools)
        try:
            require_fit(self._source, tools)
        except ValueError as error:
            raise SetupError(str(error)) from None
        steps = steps_of(self._source.script, tools, self._inputs)
        self._require_ready(ctx, steps)
        problem = await self._execute(ctx, steps)
        while self._is_lost and not self._has_committed(steps):
            # A resume has lost the browser, but nothing that lasts was done: start over in the new.
            ctx.accept_lost_environments()
            problem = await self._execute(ctx, steps)
        progress = self._progress
        if progress.barred:
            raise Stop(Status.INFEASIBLE, f"The routine stopped, as {progress.barred}")
        if problem:
            raise self._stop or Stop(Status.STUCK, f"The routine stopped. {problem}")
        if undone := next((s for s in steps if not self._has_run(s)), None):
            self._stop_at(undone, Status.STUCK, "it needs the result of a call that was skipped.")
        return progress.values.get(steps[-1].id)

    async def _execute(self, ctx: Context, steps: list[RoutineStep]) -> str | None:
        self._progress, self._stop, self._is_lost = Progress(), None, False
        self._plans += 1
        ctx.note(Planned(number=self._plans, steps=[step.record for step in steps]))
        plan = Plan(self._plans, steps)
        return await execute(ctx, plan, self._progress, repair=self._repair, stop_at_false=True)

    def _has_committed(self, steps: list[RoutineStep]) -> bool:
        situated = {step.tool.name for step in steps if step.tool.situated}
        lasting = committing(self._source.script, situated)
        return any(call.step in lasting and not call.read_only for call in self._progress.finished)

    def _has_run(self, step: RoutineStep) -> bool:
        return all(name in self._progress.values for name in step.needs)

    def _require_ready(self, ctx: Context, steps: list[RoutineStep]) -> None:
        """Nothing runs if a later step is bound to fail."""
        script = self._source.script
        openings = [seen for seen in ctx.briefing.observations if "snapshot" in seen.facts]
        for name in script.secrets:
            if not any(name in pages.secrets_offered(seen) for seen in openings):
                raise SetupError(f"The routine types the secret {name}, and the browser has none.")
        for step in steps:
            if problem := argument_problem(step.tool, step.args, self._inputs):
                self._stop_at(step, Status.INFEASIBLE, f"nothing was run. {problem}")
        if openings and pages.demands_sign_in(openings[0]) and not script.sees_sign_in:
            here = pages.path_of(openings[0].facts.get("url", ""))
            ctx.note(SignedOut())
            raise Stop(Status.ERROR, f"{_SIGNED_OUT}: the site asks for one at {here}.")

    async def _repair(self, ctx: Context, trouble: Trouble) -> Mended | None:
        step, result = trouble.step, trouble.result
        assert isinstance(step, RoutineStep)
        if step.action == "read" and result.outcome == "empty" and not trouble.needed:
            return Mended(step.tool.name, trouble.args, result)
        if self._mends and not self._progress.barred and may_mend(step, result):
            ctx = self._progress.up_to_date(ctx)
            ctx = ctx.derive(briefing=replace(ctx.briefing, small=self._small))
            label = Origin(self._plans, step.id)
            outcome = await mend(ctx, self._task, label, trouble, self._progress.values)
            if isinstance(outcome, Mended):
                return outcome
            result = outcome
        self._is_lost = result.error_kind == ErrorKind.LOST
        self._stop = self._stop_for(ctx, step, trouble.args, result)
        return None

    def _stop_for(
        self, ctx: Context, step: RoutineStep, args: JsonObject, result: ToolResult
    ) -> Stop:
        status, said = status_after(step, result), shorten(what_happened(result), 1000)
        if result.error_kind == ErrorKind.LOST:
            return Stop(status, self._at(step, _LOST))
        if status == Status.ERROR:
            ctx.note(SignedOut())
            return Stop(status, f"{_SIGNED_OUT}. {self._at(step, said)}")
        return Stop(status, self._at(step, f"{brief_call(step.tool.name, args)}: {said}"))

    def _stop_at(self, step: RoutineStep, status: Status, problem: str) -> NoReturn:
        raise Stop(status, self._at(step, problem))

    def _at(self, step: RoutineStep, problem: str) -> str:
        index = [entry.id for entry in self._source.script.steps].index(step.id)
        return f"Stopped at {step.id} (line {self._source.line('steps', index)}): {problem}"
