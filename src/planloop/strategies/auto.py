"""The default strategy."""

from typing import Any

from planloop.core.interface import Context
from planloop.strategies.plan_execute import plan_execute


async def auto(ctx: Context, task: str) -> Any:
    return await plan_execute(ctx, task)
