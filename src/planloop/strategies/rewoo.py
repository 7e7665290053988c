"""ReWOO: plan once, run the plan without the model, then answer."""

from typing import Any

from planloop.core.context import Context
from planloop.strategies.plans.executor import execute
from planloop.strategies.plans.planner import Planner
from planloop.strategies.plans.progress import Progress
from planloop.strategies.plans.solver import solve


async def rewoo(ctx: Context, task: str) -> Any:
    """Two model calls, for a plan of any length."""
    progress = Progress()
    plan = await Planner(ctx, task, progress).plan()
    await execute(ctx, plan, progress, read_past_failure=True)
    return await solve(ctx, task, progress, plan.answer)
