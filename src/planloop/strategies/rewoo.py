"""ReWOO: plan once, run the plan without the model, then answer."""

from typing import Any

from planloop.core.context import Context
from planloop.strategies.plan.executor import execute
from planloop.strategies.plan.planner import Planner, solve
from planloop.strategies.plan.progress import Progress


async def rewoo(ctx: Context, task: str) -> Any:
    """Two model calls, for a plan of any length."""
    progress = Progress()
    plan = await Planner(ctx, task, progress).plan()
    await execute(ctx, plan, progress, read_past_failure=True)
    return await solve(ctx, task, progress, plan.answer)
