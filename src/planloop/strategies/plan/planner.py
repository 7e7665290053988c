"""Asks the model for plans."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from planloop.core.context import Context
from planloop.core.messages import Message
from planloop.core.model import Request
from planloop.core.status import Status, Stop
from planloop.core.tools import Tool
from planloop.core.window import clip
from planloop.strategies.answers import stop_if_infeasible
from planloop.strategies.context_window import within_context
from planloop.strategies.examples import as_plans
from planloop.strategies.plan.conditions import COMPARISONS
from planloop.strategies.plan.parser import is_prose, parse_plan
from planloop.strategies.plan.plan import Plan, Step, check
from planloop.strategies.plan.progress import Progress, report
from planloop.strategies.prompts import BARRED, prompt
from planloop.strategies.protocols.text import strip_final_label
from planloop.strategies.replies import ask_until_read
from planloop.strategies.style import style_of
from planloop.trace.events import Planned

MAX_REPLANS = 3


class Planner:
    """One conversation, only ever appended to, so that a new plan pays little for the old."""

    def __init__(
        self, ctx: Context, task: str, progress: Progress, model_steps: Sequence[Tool] = ()
    ) -> None:
        self._ctx, self._task, self._progress = ctx, task, progress
        # A user's own tool wins its name.
        self._tools = {**ctx.tools, **{t.name: t for t in model_steps if t.name not in ctx.tools}}
        guide = style_of(ctx).plan_guide
        self._guide = guide(self._tools) if guide else None
        self._history: list[Message] = []
        self._plans = self._highest_id = 0

    async def plan(self) -> Plan:
        ctx, progress = self._ctx, self._progress
        if not ctx.tools:
            return Plan(0, [])  # there is nothing to plan, so no call is spent on it
        if self._guide:
            ctx, system = progress.up_to_date(ctx), self._system(self._guide.tools)
            return await self._ask(self._guide.request(ctx, system, self._task, progress))
        return await self._ask(Request(messages=self._opening(ctx)))

    def _system(self, tools: Iterable[Tool]) -> str:
        listing = "\n".join(tool.listing for tool in tools)
        return prompt(self._ctx, "plan", tools=listing, comparisons=", ".join(COMPARISONS))

    def _opening(self, ctx: Context, rest: str = "") -> list[Message]:
        system = self._system(self._tools.values())
        return ctx.opening(system, f"Task: {self._task}{rest}", as_plans(ctx.briefing.examples))

    async def plan_again(self, problem: str) -> Plan:
        progress = self._progress
        progress.problems.append(clip(" ".join(problem.split()), 300 if self._guide else 1000))
        if self._plans > MAX_REPLANS:
            last = progress.problems[-1]
            raise Stop(Status.STUCK, f"{self._plans} plans were not enough; the last: {last}")
        if self._guide:
            return await self.plan()
        barred = BARRED.format(reason=progress.barred) if progress.barred else ""

        async def ask(room: int | None) -> Plan:
            # Short of room, the conversation starts afresh, and so must show every result.
            results, images = report(progress.findings[0 if room else progress.latest :], room)
            again = prompt(
                self._ctx,
                "plan_again",
                results=results or "(nothing new)",
                problem=progress.problems[-1] + barred,
                next_id=f"E{self._highest_id + 1}",
            )
            if room:
                fresh = self._opening(progress.up_to_date(self._ctx, room), f"\n\n{again}")
                return await self._ask(Request(messages=fresh))
            state, pictures = progress.state()
            asking = Message("user", f"{state}\n\n{again}".lstrip(), images=(*images, *pictures))
            return await self._ask(Request(messages=[*self._history, asking]))

        return await within_context(self._ctx, progress.size, ask)

    async def _ask(self, request: Request) -> Plan:
        ctx = self._ctx
        request = replace(request, max_tokens=ctx.briefing.plan_tokens)
        steps, self._history = await ask_until_read(ctx, request, self._read, "plan")
        if isinstance(steps, str):
            return Plan(0, [], answer=steps)
        self._plans += 1
        self._highest_id = max([self._highest_id, *(int(step.id[1:]) for step in steps)])
        ctx.note(Planned(number=self._plans, steps=[step.record for step in steps]))
        return Plan(self._plans, steps, is_whole=bool(self._guide))

    def _read(self, text: str) -> list[Step] | str:
        """The steps, or the words that the model gave in place of a plan."""
        stop_if_infeasible(text)
        reading, progress = self._ctx.window.tool, self._progress
        tools = self._tools | {reading.name: reading}
        if is_prose(text, tools) and (answer := strip_final_label(text)):
            return answer
        steps = check(parse_plan(text, tools), progress.values, progress.guards.by_id)
        progress.guards.require_kept(steps)
        return steps
