"""Runs a checked plan, without the model."""

import asyncio
from collections import ChainMap
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from planloop.core.context import Context, Origin
from planloop.core.results import ErrorKind, ToolResult, failure, lacks_value
from planloop.core.window import clip
from planloop.strategies.plan.conditions import NotComparable
from planloop.strategies.plan.plan import Plan, Step
from planloop.strategies.plan.progress import (
    Finding,
    FinishedCall,
    Progress,
    Repeated,
    Repeats,
    brief_call,
    found,
    what_happened,
)
from planloop.strategies.references import (
    ITEM,
    MissingPart,
    references_in,
    structured,
    substitute,
)
from planloop.trace.events import Expected, StepPassedOver
from planloop.util.values import Json, JsonObject, as_text


@dataclass
class _Call:
    """One call of a step. A `for_each` step has one for each item."""

    args: JsonObject
    known: Mapping[str, Json]
    #: Why its arguments could not be worked out.
    fault: str | None = None
    result: ToolResult | None = None
    settled: bool = False


@dataclass
class _Work:
    step: Step
    calls: list[_Call] | None = None
    findings: list[Finding] = field(default_factory=list)
    over: bool = False


async def execute(
    ctx: Context, plan: Plan, progress: Progress, *, read_past_failure: bool = False
) -> str | None:
    """Run a plan into `progress`, and return what went wrong if it could not be finished.

    No write runs after a failure, since it may have relied on the step that failed.

    Args:
        read_past_failure: Go on with the reads that do not need a failed step.
    """
    execution = _Execution(ctx, plan, progress)
    for batch in plan.batches():
        if read_past_failure or not execution.failure:
            await execution.run_batch([_Work(step) for step in batch])
        progress.guards.reach(batch)
    try:
        execution.repeats.require_all_restated()
    except Repeated as repeated:
        return execution.failure or str(repeated)
    return execution.failure


class _Execution:
    def __init__(self, ctx: Context, plan: Plan, progress: Progress) -> None:
        self.plan, self.progress = plan, progress
        self.ctx = ctx.derive(tools={**ctx.tools, **{s.tool.name: s.tool for s in plan.steps}})
        self.failure: str | None = None
        self.repeats = Repeats(plan, progress, ctx.tools)
        #: The steps of which a condition held back every call.
        self._held: dict[str, str] = {}
        progress.latest = len(progress.findings)
        progress.guards.begin(plan)
        # A new plan may use an id again. The old value must not stand in if the new step fails.
        self._earlier = dict(progress.values)
        for step in plan.steps:
            progress.values.pop(step.id, None)
            progress.empty.pop(step.id, None)

    async def run_batch(self, batch: list[_Work]) -> None:
        while open_work := [work for work in batch if not work.over]:
            await self._run_together(open_work)
            troubled = [(work, call) for work in open_work if (call := self._trouble(work))]
            self._publish(open_work)
            for work, call in troubled:
                self._give_up(work, call)
            self._publish(open_work)
            if not troubled:
                break

    def _publish(self, batch: list[_Work]) -> None:
        """Hand findings over in plan order, whatever order the steps finished in."""
        for work in batch:
            self.progress.findings += work.findings
            work.findings = []

    async def _run_together(self, batch: list[_Work]) -> None:
        """Start each step as soon as the steps that it needs have had their turn."""
        turn_over = {work.step.id: asyncio.Event() for work in batch}
        by_id = {work.step.id: work for work in batch}

        async def follow(work: _Work) -> None:
            try:
                ahead = [n for n in work.step.follows if n in by_id and n != work.step.id]
                for name in ahead:
                    await turn_over[name].wait()
                if all(by_id[name].over for name in ahead):
                    await self._advance(work)
            finally:
                turn_over[work.step.id].set()

        await (follow(batch[0]) if len(batch) == 1 else self.ctx.gather(*map(follow, batch)))

    async def _advance(self, work: _Work) -> None:
        """Make a step's remaining calls. It is left open if one of them is in trouble."""
        step = work.step
        if work.calls is None and not self._prepare(work):
            return None
        calls = work.calls or []
        fresh = [call for call in calls if call.result is None]
        if step.tool.read_only and len(fresh) > 1:
            await self.ctx.gather(*(self._make(step, call) for call in fresh))
        for index, call in enumerate(calls):
            if call.result is None and not self._holds_back(work, call.args, index):
                try:
                    await self._make(step, call)
                except Repeated as repeated:
                    self.failure = self.failure or f"{step.id}: {repeated}"
                    return self._pass_over(work, "skipped", str(repeated), call.args)
            if _has_failed(call):
                return None
            if call.result and not call.settled and (problem := self._settle(work, call)):
                return self._fail(work, problem)
        return self._finish(work, calls)

    def _prepare(self, work: _Work) -> bool:
        """Work out a step's calls. False if it is over without any."""
        step, known, problem = work.step, self._known(work.step), None
        missing = next((name for name in step.needs if name not in known), None)
        if self.failure and not step.tool.read_only:
            self._pass_over(work, "skipped", "an earlier step failed.")
            return False
        try:
            calls = [] if missing else self._calls_of(step)
        except MissingPart as error:
            calls, problem = [], str(error)
        # A step that a condition holds back has not failed, even if its arguments are not there.
        whole = missing or problem or step.tool.read_only
        if whole and self._holds_back(work, step.args, None):
            work.over = True
        elif missing:
            self._pass_over(work, "skipped", f"it needs {missing}, which has no result.")
            if missing in self._held:
                self._keep_held(step, step.args, self._held[missing])
        elif problem:
            self._fail(work, problem)
        else:
            work.calls = calls
        return not work.over

    def _holds_back(self, work: _Work, args: JsonObject, index: int | None) -> bool:
        step, guards = work.step, self.progress.guards
        item = index if step.for_each is not None else None
        if not (guard := guards.holding(step, args, item, len(work.calls or ()))):
            return False
        self._tell(work, "skipped", guard.reason, args)
        self._keep_held(step, args, guard.reason)
        return True

    def _keep_held(self, step: Step, args: JsonObject, reason: str) -> None:
        self._held[step.id] = reason
        if not step.tool.read_only:
            self.progress.held_back[brief_call(step.tool.name, args)] = reason

    def _finish(self, work: _Work, calls: list[_Call]) -> None:
        step, progress, work.over = work.step, self.progress, True
        results = [call.result for call in calls if call.result]
        if not calls:
            work.findings.append(Finding(step.id, step.tool.name, "NOT RUN: its list is empty."))
            if step.expect:
                self._conclude(work, {}, held=False)
        elif not results:
            return
        if step.expect:
            progress.guards.by_id[step.id].answered = len(results) == len(calls)
        if any(map(lacks_value, results)):  # null must not stand in for it
            return
        values = [result.value for result in results]
        value = progress.values[step.id] = values if step.for_each is not None else values[0]
        # An empty list or object is a value for any step, and so is what a condition asked for.
        if not (isinstance(value, list | dict) or step.expect) and results[0].outcome == "empty":
            progress.empty[step.id] = step.tool.name

    def _known(self, step: Step) -> ChainMap[str, Json]:
        own = {step.id: self._earlier[step.id]} if step.id in self._earlier else {}
        return ChainMap(own, self.progress.values)

    def _calls_of(self, step: Step) -> list[_Call]:
        known, empty = self._known(step), self.progress.empty
        for name in () if step.tool.built_in else references_in(step.args):
            if name in empty:
                self.progress.bad_guesses.add(empty[name])
                raise MissingPart(f"it needs a value from {name}, which found nothing.")
        if step.for_each is None:
            return [_resolved(step, known)]
        items = structured(substitute(step.for_each, known))
        if not isinstance(items, list | None):
            raise MissingPart(f"for_each needs a list, and got {clip(as_text(items), 80)}.")
        return [_resolved(step, known.new_child({ITEM: item})) for item in items or []]

    async def _make(self, step: Step, call: _Call) -> None:
        if call.fault:
            call.result = failure(call.fault, ErrorKind.BAD_ARGUMENTS, effect="none")
            return
        if reused := self.repeats.take(step, call.args):
            call.result = reused
            self.ctx.note(StepPassedOver(step=step.id, state="reused", reason="It ran before."))
            return
        ctx, tool, label = self.ctx, step.tool, Origin(self.plan.number, step.id, again=step.again)
        path, before = ctx.next_path, len(ctx.writes)
        result = await ctx.call(tool.name, call.args, origin=label)
        call.result = result
        self.progress.see(call.result)
        # The context itself guards a write of unknown effect, but not a sub-agent that made one.
        changed = result.effect == "done" or (tool.composite and result.effect == "unknown")
        if changed or not _has_failed(call):
            self._remember(step, call.args, call.result)
        self.progress.finished += [
            FinishedCall(write.tool, write.args, False, write.result)
            for write in ctx.writes[before:]
            if write.path.startswith(f"{path}/") and write.result.effect == "done"
        ]

    def _remember(self, step: Step, args: JsonObject, result: ToolResult) -> None:
        tool, progress = step.tool, self.progress
        progress.finished.append(FinishedCall(tool.name, args, tool.read_only, result, step.id))
        if progress.held_back:
            progress.held_back.pop(brief_call(tool.name, args), None)

    def _trouble(self, work: _Work) -> _Call | None:
        calls = [] if work.over else work.calls or []
        return next((call for call in calls if _has_failed(call)), None)

    def _give_up(self, work: _Work, call: _Call) -> None:
        step, result = work.step, call.result
        assert result is not None
        # Items that finished after the failed one are evidence too.
        for other in work.calls or []:
            if other.result and not other.settled:
                work.findings.append(found(step.id, step.tool.name, other.args, other.result))
        work.over = True
        if not step.needs and not step.tool.situated:
            self.progress.bad_guesses.add(step.tool.name)
        shown = brief_call(step.tool.name, call.args)
        self.failure = self.failure or f"{step.id}: {shown} failed: {what_happened(result)}"

    def _settle(self, work: _Work, call: _Call) -> str | None:
        """Take in a finished call and test its condition. Returns why that could not be done."""
        step, result = work.step, call.result
        assert result is not None
        call.settled = True
        work.findings.append(found(step.id, step.tool.name, call.args, result))
        if not step.expect:
            return None
        try:
            held = step.expect.holds(result.value, call.known)
        except (MissingPart, NotComparable) as error:
            return f"its expect cannot be checked: {error}"
        self._conclude(work, call.args, held=held)
        return None

    def _conclude(self, work: _Work, args: JsonObject, *, held: bool) -> None:
        step, last = work.step, work.findings[-1]
        guard = self.progress.guards.by_id[step.id]
        guard.take(args, held=held)
        self.ctx.note(Expected(step=step.id, condition=str(step.expect), held=held))
        if not held:
            work.findings[-1] = replace(last, text=f"{last.text}\n(So {guard.reason})")

    def _fail(self, work: _Work, reason: str) -> None:
        self._pass_over(work, "failed", reason)
        self.failure = self.failure or f"{work.step.id} failed: {reason}"

    def _pass_over(self, work: _Work, state: str, reason: str, args: Json = None) -> None:
        self._tell(work, state, reason, args or work.step.args)
        work.over = True

    def _tell(self, work: _Work, state: str, reason: str, args: JsonObject) -> None:
        step = work.step
        self.ctx.note(StepPassedOver(step=step.id, state=state, reason=reason))
        text = f"{'NOT RUN' if state == 'skipped' else 'FAILED'}: {reason}"
        work.findings.append(Finding(step.id, brief_call(step.tool.name, args), text))


def _has_failed(call: _Call) -> bool:
    return call.result is not None and call.result.outcome == "error"


def _resolved(step: Step, known: Mapping[str, Json]) -> _Call:
    try:
        args: JsonObject = substitute(step.args, known)
    except MissingPart as error:
        return _Call(step.args, known, str(error))
    for name, value in args.items():
        # A price from an earlier step may be written into a note.
        if isinstance(value, int | float) and step.tool.takes_text(name):
            args[name] = as_text(value)
    return _Call(args, known)
