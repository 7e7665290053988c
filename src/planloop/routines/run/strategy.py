"""The strategy that follows a routine, and asks the model again for a step that fails.

The model only proposes: the routine's own rules still decide.
"""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import NoReturn

from planloop.agent.setup import SetupError
from planloop.agent.spec import RunSpec
from planloop.core.context import Context, Origin
from planloop.core.results import ErrorKind, ToolResult
from planloop.core.run import Run
from planloop.core.status import Status, Stop, Verdict
from planloop.routines import browser
from planloop.routines.browser import TARGETS, in_quotes, quotations, quoting_values
from planloop.routines.format.templates import Values, each_string, literal, slot, templated, varies
from planloop.routines.format.yaml_file import Source, read, with_arguments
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
from planloop.strategies.protocols import PROTOCOLS
from planloop.strategies.protocols.base import Move
from planloop.strategies.react import Ending, History, Observation, react_loop
from planloop.toolsets.browser.snapshot import reference_in
from planloop.trace.events import Planned, RepairEnded, RepairStarted, RunStarted
from planloop.util.lenient_json import Unreadable
from planloop.util.values import Json, JsonObject, as_text, shorten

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
            if not any(name in browser.secrets_offered(seen) for seen in openings):
                raise SetupError(f"The routine types the secret {name}, and the browser has none.")
        for step in steps:
            if problem := argument_problem(step.tool, step.args, self._inputs):
                self._stop_at(step, Status.INFEASIBLE, f"nothing was run. {problem}")
        if openings and browser.demands_sign_in(openings[0]) and not script.sees_sign_in:
            here = browser.path_of(openings[0].facts.get("url", ""))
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


MAX_CALLS = 2

_PROMPT = """\
One step of a saved routine no longer works. The routine is for: {task}
The step: {call}
What happened: {problem}
Make the same call with another {names}, so that it does what the step was meant to do. If nothing \
does that, give FAILED as your final answer."""


async def mend(
    ctx: Context, task: str, label: Origin, trouble: Trouble, known: Mapping[str, Json]
) -> Mended | ToolResult:
    """The call that stands in for the step's own, or else the failure that stands."""
    step, tool, result = trouble.step, trouble.step.tool, trouble.result
    assert isinstance(step, RoutineStep)
    if not (free := _free_arguments(step)):
        return result
    ctx.note(RepairStarted(step=step.id, problem=what_happened(result)))
    briefing = replace(ctx.briefing, examples=())
    ctx = ctx.derive(tools={tool.name: tool}, briefing=briefing)
    call, problem = brief_call(tool.name, trouble.args), shorten(what_happened(result), 1000)
    asked = _PROMPT.format(task=task, call=call, problem=problem, names=" or ".join(free))

    async def act(move: Move) -> Observation:
        nonlocal result
        try:
            if len(move.actions) > 1 or move.actions[0].tool != tool.name:
                raise Unreadable(f"make one call, to {tool.name}")
            changes = _changes(step, move.actions[0].args, Values(step.inputs, known), result)
        except Unreadable as refusal:
            return Observation(problem=refusal)
        new = replace(step, args=step.args | changes)
        args = trouble.args | {name: new.arguments(known)[name] for name in changes}
        tried = new.judged(await ctx.call(tool.name, args, origin=label), known)
        if tried.outcome == "ok":
            ctx.note(RepairEnded(step=step.id, repaired=True, value=changes))
            return Observation(ending=Ending(Mended(tool.name, args, tried)))
        if tried.facts.get("refused") or may_mend(new, tried):
            return Observation([tried])
        result = tried
        return Observation(ending=Ending())

    history = History(ctx, PROTOCOLS[briefing.protocol], asked, "repair")
    ending = await react_loop(ctx, history, act, max_steps=MAX_CALLS)
    if isinstance(ending.answer, Mended):
        return ending.answer
    ctx.note(RepairEnded(step=step.id, repaired=False))
    return result


def mended_source(source: Source, run: Run) -> Source | None:
    """The routine with what a run of it had mended. A run that did not work proves nothing."""
    start = run.trace[0]
    assert isinstance(start, RunStarted)
    if not (spec := RunSpec.from_manifest(start)) or spec.options.get("text") != source.text:
        raise ValueError(f"The run {run.id} is not a run of this routine.")
    index = {entry.id: number for number, entry in enumerate(source.script.steps)}
    mends = (event for event in run.trace if isinstance(event, RepairEnded) and event.repaired)
    changes = {(index[one.step], name): new for one in mends for name, new in one.value.items()}
    worked = run.status == Status.FINISHED and run.verdict in (Verdict.PASS, Verdict.UNCHECKED)
    return read(with_arguments(source, changes), source.name) if changes and worked else None


def _free_arguments(step: RoutineStep) -> list[str]:
    """What the model may change: where a step acts, but no input and nothing that is typed."""
    if not step.action:
        return [name for name, value in step.args.items() if not varies(value)]
    constants = [name for name in ("url", "option") if not varies(step.args.get(name))]
    return [name for name in step.args if name in (*TARGETS, *constants)]


def _changes(step: RoutineStep, proposed: Json, values: Values, page: ToolResult) -> JsonObject:
    """The proposal as templates. Raises Unreadable."""
    changes = {}
    for name in _free_arguments(step):
        if not isinstance(proposed, dict) or name not in proposed:
            continue
        if step.action and name in TARGETS:
            new = _target(as_text(proposed[name]), as_text(step.args[name]), values, page)
        else:
            new = each_string(proposed[name], literal)
        if new != step.args[name]:
            changes[name] = new
    if not changes:
        raise Unreadable(f"give another {' or '.join(_free_arguments(step))}")
    return changes


def _target(words: str, old: str, values: Values, page: ToolResult) -> str:
    """A lasting target that still has to match each value of the old one."""
    if reference := reference_in(words):
        if not (named := browser.named_by(reference, page)):
            raise Unreadable(f"say in words which element {reference} is")
        words = named
    old = quoting_values(old)
    kept = [quotation for quotation in quotations(old) if varies(quotation)]
    stand_ins = {values.text(quotation): quotation for quotation in kept}
    for name, value in values.inputs.items():  # or the next row would be given this one's
        if as_text(value) in quotations(words):
            stand_ins.setdefault(as_text(value), slot(name))
    new = quoting_values(templated(re.sub("[⟦⟧]", '"', words), stand_ins, any_case=True))
    for quotation in kept:
        if quotation in quotations(new):
            continue
        # A row can be named again; an element that had the value for its name must still have it.
        if not re.search(r"\b(for|in|of|on|beside|next to)\b", old.partition(quotation)[0]):
            raise Unreadable(f"the target must hold {in_quotes(values.text(quotation))}")
        new += f" for {in_quotes(quotation)}"
    if re.search(r"\b(start|begin|end)(s|ing|ning)? (with|in)\b", new, re.IGNORECASE) and kept:
        raise Unreadable("the target must match its quotations exactly")
    return new
