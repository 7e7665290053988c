"""The default: plan once, and react only where the plan breaks."""

from functools import partial
from typing import Any

from planloop.core.interface import Context
from planloop.strategies.plans.executor import execute
from planloop.strategies.plans.model_steps import explore_step, extract_step
from planloop.strategies.plans.planner import Planner
from planloop.strategies.plans.progress import Progress
from planloop.strategies.plans.repair import repair
from planloop.strategies.plans.solver import Need, solve


async def auto(ctx: Context, task: str) -> Any:
    """Two model calls when all goes well."""
    progress = Progress()
    model_steps = [extract_step(), explore_step(ctx, task, progress)]
    planner = Planner(ctx, task, progress, model_steps=model_steps)
    plan = await planner.plan()
    while True:
        problem = await execute(ctx, plan, progress, repair=partial(repair, task, progress))
        if not problem:
            answer = await solve(ctx, task, progress, may_need=bool(ctx.tools))
            if not isinstance(answer, Need):
                return answer
            problem = f"The results are not enough. Still needed: {answer.what}"
        plan = await planner.plan_again(problem)
