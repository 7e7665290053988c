"""Asks the model for one step again. It proposes, and the routine's own rules still decide."""

import re
from collections.abc import Mapping
from dataclasses import replace

from planloop.core.context import Context, Origin
from planloop.core.results import ToolResult
from planloop.core.run import Run
from planloop.core.status import Status, Verdict
from planloop.routines import pages
from planloop.routines.actions import TARGETS, in_quotes, quotations, quoting_values
from planloop.routines.format.reader import Source, read
from planloop.routines.format.templates import Values, each_string, literal, slot, templated, varies
from planloop.routines.format.writer import with_arguments
from planloop.routines.run.steps import RoutineStep, may_mend
from planloop.strategies.history import History
from planloop.strategies.plan.executor import Mended, Trouble
from planloop.strategies.plan.progress import brief_call, what_happened
from planloop.strategies.protocols import PROTOCOLS
from planloop.strategies.protocols.base import Move
from planloop.strategies.react import Ending, Observation, react_loop
from planloop.toolsets.browser.references import reference_in
from planloop.trace.events import RepairEnded, RepairStarted, RunStarted
from planloop.util.lenient_json import Unreadable
from planloop.util.values import Json, JsonObject, as_text, shorten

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
            changes = _changes(step, move.actions[0].args, Values(step.inputs, known), result.text)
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
    if (start.command or {}).get("routine", {}).get("text") != source.text:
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


def _changes(step: RoutineStep, proposed: Json, values: Values, page: str) -> JsonObject:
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


def _target(words: str, old: str, values: Values, page: str) -> str:
    """A lasting target that still has to match each value of the old one."""
    if reference := reference_in(words):
        if not (named := pages.named_by(reference, page)):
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
