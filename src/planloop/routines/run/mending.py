"""Asks the model again for a step that fails. It only proposes: the routine's rules decide."""

import ast
import re
from collections.abc import Awaitable, Callable
from dataclasses import replace

from planloop.agent.spec import RunSpec
from planloop.core.context import Context
from planloop.core.results import ToolResult
from planloop.core.run import Run
from planloop.core.status import Status, Verdict
from planloop.routines.format import browser
from planloop.routines.format.browser import TARGETS, in_quotes, quotations, quoting_values
from planloop.routines.format.program import is_constant, pieces_of, span_of, with_changes
from planloop.routines.format.steps import Expressions, joined
from planloop.routines.format.templates import (
    Values,
    each_string,
    literal,
    parts_of,
    slot,
    templated,
    varies,
)
from planloop.routines.format.yaml_file import Source
from planloop.routines.run.steps import Step, may_mend
from planloop.strategies.plan.progress import brief_call, state_in, what_happened
from planloop.strategies.protocols import PROTOCOLS
from planloop.strategies.protocols.base import Move
from planloop.strategies.react import Ending, History, Observation, react_loop
from planloop.toolsets.browser.references import reference_in
from planloop.trace.events import RepairEnded, RepairStarted, RunStarted
from planloop.util.lenient_json import Unreadable
from planloop.util.values import Json, JsonObject, as_text, shorten, to_json

MAX_STEPS = 5
MAX_CALLS = 2

_PROMPT = """\
One step of a saved routine no longer works. The routine is for: {task}
The step: {call}
What happened: {problem}
Make the same call with another {names}, so that it does what the step was meant to do. If nothing \
does that, give FAILED as your final answer."""


async def mend(
    ctx: Context,
    task: str,
    step: Step,
    result: ToolResult,
    make: Callable[[Step], Awaitable[ToolResult]],
) -> tuple[JsonObject, ToolResult]:
    """The new templates and the result that they gave; or none, and the failure that stands."""
    tool, label, found = step.tool, f"line {step.line}", dict[str, Json]()
    if not (free := _free_arguments(step)):
        return found, result
    ctx.note(RepairStarted(step=label, problem=what_happened(result)))
    briefing = replace(ctx.briefing, examples=())
    if "snapshot" in result.facts:
        briefing = replace(briefing, snapshot=state_in(result), images=result.images)
    ctx = ctx.derive(tools={tool.name: tool}, briefing=briefing)
    call, problem = brief_call(tool.name, step.arguments()), shorten(what_happened(result), 1000)
    asked = _PROMPT.format(task=task, call=call, problem=problem, names=" or ".join(free))

    async def act(move: Move) -> Observation:
        nonlocal result
        try:
            if len(move.actions) > 1 or move.actions[0].tool != tool.name:
                raise Unreadable(f"make one call, to {tool.name}")
            changes = _changes(step, move.actions[0].args, Values(step.values, {}), result)
        except Unreadable as refusal:
            return Observation(problem=refusal)
        tried = await make(new := replace(step, args=step.args | changes))
        if tried.outcome == "ok":
            found.update(changes)
        elif tried.facts.get("refused") or may_mend(new, tried):
            return Observation([tried])
        result = tried
        return Observation(ending=Ending())

    history = History(ctx, PROTOCOLS[briefing.protocol], asked, "repair")
    await react_loop(ctx, history, act, max_steps=MAX_CALLS)
    written = {
        name: {"span": span_of(step.nodes[name]), "code": ast.unparse(_expression(step, template))}
        for name, template in found.items()
    }
    ctx.note(RepairEnded(step=label, repaired=bool(found), value=to_json(written) or None))
    return found, result


def _expression(step: Step, template: Json) -> ast.expr:
    if not (isinstance(template, str) and varies(template)):
        return Expressions({}, ()).of(template)
    return joined(
        [text if kind == "text" else step.sources[text] for kind, text in parts_of(template)]
    )


def mended_source(source: Source, run: Run) -> Source | None:
    """The routine with what a run of it had mended. A run that did not work proves nothing."""
    start = run.trace[0]
    assert isinstance(start, RunStarted)
    if not (spec := RunSpec.from_manifest(start)) or spec.options.get("text") != source.text:
        raise ValueError(f"The run {run.id} is not a run of this routine.")
    mends = (event for event in run.trace if isinstance(event, RepairEnded) and event.repaired)
    # Before format 2, a mend had no span.
    found = (new for one in mends for new in one.value.values() if isinstance(new, dict))
    changes = {tuple(new["span"]): new["code"] for new in found if "span" in new}
    worked = run.status == Status.FINISHED and run.verdict in (Verdict.PASS, Verdict.UNCHECKED)
    if not (changes and worked):
        return None
    return source.with_program(with_changes(source.program.text, changes))


def _free_arguments(step: Step) -> list[str]:
    """What the model may change: where a step acts, but no input and nothing that is typed."""
    written = {name: one for name, one in step.args.items() if name in step.nodes}
    fixed = [name for name in written if is_constant(step.nodes[name])]
    if not step.action:
        return fixed
    targets = [name for name in written if name in TARGETS and pieces_of(step.nodes[name])]
    return [*targets, *(name for name in fixed if name in ("url", "option"))]


def _changes(step: Step, proposed: Json, values: Values, page: ToolResult) -> JsonObject:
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
