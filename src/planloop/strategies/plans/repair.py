"""Gives one troubled step to a short ReAct loop."""

import re
from dataclasses import replace

from planloop.core.context import Context
from planloop.core.events import RepairEnded, RepairStarted
from planloop.core.results import ToolResult
from planloop.core.values import as_text
from planloop.strategies.answers import declared_infeasible
from planloop.strategies.plans import prompts
from planloop.strategies.plans.executor import Trouble
from planloop.strategies.plans.progress import FinishedCall, Progress, brief_call, found, report
from planloop.strategies.plans.references import structured
from planloop.strategies.react import Episode, react_loop

REPAIR_STEPS = 4
# A small model that misses twice goes on to try values at random.
SMALL_REPAIR_STEPS = 2


async def repair(
    task: str, progress: Progress, ctx: Context, trouble: Trouble
) -> ToolResult | None:
    """Return a result that the plan can go on with, or None."""
    step = trouble.step
    if step.tool.built_in and step.tool.name == "explore":
        return None  # `explore` was a ReAct loop already
    ctx.note(RepairStarted(step=step.id, problem=trouble.result.text))
    prompt = prompts.REPAIR.format(
        task=task,
        results=results_so_far(progress),
        call=brief_call(step.tool.name, trouble.args),
        problem=trouble.result.text,
    )
    steps = SMALL_REPAIR_STEPS if ctx.briefing.small else REPAIR_STEPS
    episode = await side_loop(ctx, prompt, steps, "repair")
    result = _outcome(ctx, trouble, episode)
    keep_calls(ctx, progress, episode, besides=result)
    value = result.value if result else None
    ctx.note(RepairEnded(step=step.id, repaired=result is not None, value=value))
    return result


async def side_loop(ctx: Context, prompt: str, max_steps: int, purpose: str) -> Episode:
    """A ReAct loop for part of a task, so the run's answer type does not apply."""
    ctx = ctx.derive(briefing=replace(ctx.briefing, output=None))
    episode = await react_loop(ctx, prompt, max_steps=max_steps, purpose=purpose)
    answer = episode.answer or ""
    if declared_infeasible(answer) or re.match(r"\W*FAILED\b", answer):
        return replace(episode, answer=None, failure=answer, gave_up=True)
    return episode


def results_so_far(progress: Progress) -> str:
    text, _ = report(progress.findings[-10:])
    return f"Results so far:\n{text}\n" if text else ""


def keep_calls(
    ctx: Context, progress: Progress, episode: Episode, besides: ToolResult | None = None
) -> None:
    """Keep what a side loop did: its writes must not be repeated, and its reads are evidence."""
    for action, result in episode.calls:
        tool = ctx.tools.get(action.tool)
        if tool and result.outcome == "ok":
            progress.finished.append(FinishedCall(tool.name, action.args, tool.read_only, result))
            if result is not besides:
                progress.findings.append(found("", tool.name, action.args, result))


def _outcome(ctx: Context, trouble: Trouble, episode: Episode) -> ToolResult | None:
    """The step's new result. It comes from a tool: the model's word alone is not a result."""
    if episode.gave_up:
        return _nothing_there(trouble)
    step = trouble.step
    own = [result for action, result in episode.calls if action.tool == step.tool.name]
    answer = _plain(episode.answer or "")
    if own and own[-1].outcome == "ok":
        return next((r for r in own if r.outcome == "ok" and _plain(r.text) == answer), own[-1])
    if step.expect:  # only the tool that the plan chose may answer its condition
        return own[-1] if own and own[-1].outcome == "empty" else None
    others = [
        result
        for action, result in reversed(episode.calls)
        if result.outcome == "ok" and action.tool != step.tool.name
        if step.tool.read_only or not _reads(ctx, action.tool)
    ]
    if episode.failure or not others:
        return _nothing_there(trouble)
    if not step.tool.read_only:
        return others[0]
    return _backed_by(others, episode.answer) or _nothing_there(trouble)


def _backed_by(results: list[ToolResult], answer: str) -> ToolResult | None:
    """The result that the answer repeats, or the answer if a result holds it."""
    said = _plain(answer)
    for result in results:
        if _plain(as_text(result.value)) == said or structured(answer) == result.value:
            return result
    for result in results:
        if _mentions(_plain(result.text), said):
            return ToolResult(structured(answer), text=answer)
    return next((r for r in results if _mentions(said, _plain(r.text))), None)


def _nothing_there(trouble: Trouble) -> ToolResult | None:
    """A read that stays empty has its answer, unless a later step has to have a value."""
    return trouble.result if trouble.result.outcome == "empty" and not trouble.needed else None


def _reads(ctx: Context, name: str) -> bool:
    return name not in ctx.tools or ctx.tools[name].read_only


def _plain(text: str) -> str:
    return " ".join(text.split()).strip(".\"'").casefold()


def _mentions(text: str, words: str) -> bool:
    return bool(words and re.search(rf"(?<![a-z0-9]){re.escape(words)}(?![a-z0-9])", text))
