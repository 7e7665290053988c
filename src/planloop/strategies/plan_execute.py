"""Plan, execute, and plan again when a step fails."""

from typing import Any

from planloop.core.context import Context
from planloop.strategies.plans.executor import execute
from planloop.strategies.plans.extract import extract_step
from planloop.strategies.plans.planner import Planner
from planloop.strategies.plans.progress import Progress
from planloop.strategies.plans.solver import solve


async def plan_execute(ctx: Context, task: str) -> Any:
    progress = Progress()
    planner = Planner(ctx, task, progress, model_steps=[extract_step()])
    plan = await planner.plan()
    while failure := await execute(ctx, plan, progress):
        plan = await planner.plan_again(failure)
    return await solve(ctx, task, progress, plan.answer)
