"""Gives one troubled step to a short ReAct loop."""

import re
from dataclasses import replace
from typing import TypeAlias

from planloop.core.events import RepairEnded, RepairStarted
from planloop.core.interface import Context
from planloop.core.model import Overflow
from planloop.core.results import ToolResult
from planloop.core.tools import Tool
from planloop.core.values import JsonObject, as_text
from planloop.strategies.answers import declared_infeasible
from planloop.strategies.fitting import reading_room
from planloop.strategies.plans.executor import Mended, Trouble
from planloop.strategies.plans.plan import Step
from planloop.strategies.plans.progress import (
    FinishedCall,
    Progress,
    brief_call,
    found,
    report,
    what_happened,
)
from planloop.strategies.plans.references import structured
from planloop.strategies.plans.safeguards import ALREADY_DONE
from planloop.strategies.prompts import prompt
from planloop.strategies.protocols.base import Action
from planloop.strategies.react import Episode, react_loop

REPAIR_STEPS = 4
# A small model that misses twice goes on to try values at random.
SMALL_REPAIR_STEPS = 2


_GIVES_UP = re.compile(r"\W*(FAILED\b|(?i:failed)\W*(:|$))")
_DENIES = re.compile(r"\b(no|not|none|cannot|unable|failed)\b|n't\b", re.IGNORECASE)

_Made: TypeAlias = list[tuple[Action, ToolResult]]


async def repair(task: str, progress: Progress, ctx: Context, trouble: Trouble) -> Mended | None:
    """Return a call that the plan can go on with, or None."""
    step = trouble.step
    if step.tool.built_in and step.tool.name == "explore":
        return None  # it was a ReAct loop already
    if trouble.result.facts.get("lost"):
        return None  # the rest of the plan was written for an environment that is gone
    if trouble.result.facts.get("denied"):
        return None  # a refusal is an answer, not a fault to find a way round
    ctx, problem = progress.up_to_date(ctx), what_happened(trouble.result)
    ctx.note(RepairStarted(step=step.id, problem=problem))
    asked = prompt(
        ctx,
        "repair",
        task=task,
        results=results_so_far(ctx, progress),
        call=brief_call(step.tool.name, trouble.args),
        problem=problem,
    )
    made: _Made = []

    def once_only(tool: Tool, args: JsonObject) -> str | None:
        earlier = (a.args for a, result in made if a.tool == tool.name and result.outcome == "ok")
        again = not tool.situated and any(tool.same_call(one, args) for one in earlier)
        return ALREADY_DONE if again else None

    steps = SMALL_REPAIR_STEPS if ctx.briefing.small else REPAIR_STEPS
    episode = await side_loop(ctx.derive(veto=once_only), asked, steps, "repair", made)
    mended = _outcome(ctx, trouble, episode)
    keep_calls(ctx, progress, episode, besides=mended.result if mended else None)
    value = mended.result.value if mended else None
    ctx.note(RepairEnded(step=step.id, repaired=mended is not None, value=value))
    return mended


async def side_loop(
    ctx: Context, task: str, max_steps: int, purpose: str, made: _Made | None = None
) -> Episode:
    """A ReAct loop for part of a task, so the run's answer type does not apply."""
    ctx = ctx.derive(briefing=replace(ctx.briefing, output=None))
    made = [] if made is None else made
    try:
        episode = await react_loop(ctx, task, max_steps=max_steps, purpose=purpose, calls=made)
    except Overflow as overflow:  # this step fails; a new plan may find a way round it
        return Episode(made, failure=overflow.reason)
    answer = episode.answer or ""
    if declared_infeasible(answer) or _GIVES_UP.match(answer):
        return replace(episode, answer=None, failure=answer, gave_up=True)
    return episode


def results_so_far(ctx: Context, progress: Progress) -> str:
    text, _ = report(progress.findings[-10:], reading_room(ctx))
    return f"Results so far:\n{text}\n" if text else ""


def keep_calls(
    ctx: Context, progress: Progress, episode: Episode, besides: ToolResult | None = None
) -> None:
    """Keep what a side loop did: its writes must not be repeated, and its reads are evidence."""
    for action, result in episode.calls:
        tool = ctx.tools.get(action.tool)
        progress.see(result)
        if tool and result.outcome == "ok":
            progress.finished.append(FinishedCall(tool.name, action.args, tool.read_only, result))
            if result is not besides:
                progress.findings.append(found("", tool.name, action.args, result))


def _outcome(ctx: Context, trouble: Trouble, episode: Episode) -> Mended | None:
    """The step's new result. It comes from a tool: the model's word alone is not a result."""
    step = trouble.step
    ran = [Mended(a.tool, a.args, r) for a, r in episode.calls if not r.facts.get("refused")]
    if any(call.result.facts.get("lost") for call in ran):
        return None
    own = [call for call in ran if call.tool == step.tool.name]
    good = [call for call in reversed(ran) if call.result.outcome == "ok"]
    if step.expect:  # only the record that the plan asked about may answer its condition
        fitting = (call for call in own if _alike(call.args, trouble.args))
        return next((call for call in fitting if call.result.outcome != "error"), None)
    latest = own[-1] if own and own[-1].result.outcome == "ok" else None
    if latest and step.tool.same_call(latest.args, trouble.args):
        return latest  # the fault has passed
    if episode.gave_up:
        return _nothing_there(trouble)
    answer = episode.answer or ""
    claimed = bool(answer) and not _DENIES.search(answer)
    if not step.tool.read_only:
        writes = [call for call in good if not _reads(ctx, call.tool) and call not in own]
        return (
            _repeated(good, answer, step) or latest or (writes[0] if writes and claimed else None)
        )
    found = _repeated(good, answer, step)
    if not found and claimed:
        found = latest or _backing([call for call in good if call not in own], answer)
    return found or _nothing_there(trouble)


def _alike(one: JsonObject, other: JsonObject) -> bool:
    """Whether arguments differ only in spelling, as "t7", "T-7" and "7" do."""

    def marks(args: JsonObject) -> list[object]:
        texts = [as_text(args[name]).casefold() for name in sorted(args)]
        return [re.findall(r"\d+", text) or re.sub(r"\W", "", text) for text in texts]

    return marks(one) == marks(other)


def _repeated(calls: list[Mended], answer: str, step: Step) -> Mended | None:
    """The call whose result the answer repeats. For a write, only the step's own tool counts."""
    for call in calls:
        value = call.result.value
        fits = step.tool.read_only or call.tool == step.tool.name
        if (
            fits
            and answer
            and (_plain(as_text(value)) == _plain(answer) or structured(answer) == value)
        ):
            return call
    return None


def _backing(calls: list[Mended], answer: str) -> Mended | None:
    """The answer, if a result holds it; or a result that the answer holds."""
    said = _plain(answer)
    for call in calls:
        if _mentions(_plain(call.result.text), said):
            return replace(call, result=ToolResult(structured(answer), text=answer))
    return next((call for call in calls if _mentions(said, _plain(call.result.text))), None)


def _nothing_there(trouble: Trouble) -> Mended | None:
    """A read that stays empty has its answer, unless a later step has to have a value."""
    if trouble.result.outcome != "empty" or trouble.needed:
        return None
    return Mended(trouble.step.tool.name, trouble.args, trouble.result)


def _reads(ctx: Context, name: str) -> bool:
    return name not in ctx.tools or ctx.tools[name].read_only


def _plain(text: str) -> str:
    return " ".join(text.split()).strip(".\"'").casefold()


def _mentions(text: str, words: str) -> bool:
    return bool(words and re.search(rf"(?<![a-z0-9]){re.escape(words)}(?![a-z0-9])", text))
