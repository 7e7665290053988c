"""Plan, execute, and plan again when a step fails. A plan may use the model, by `extract`."""

import functools
from dataclasses import replace
from typing import Any

from planloop.core.context import Context
from planloop.core.results import ToolResult
from planloop.core.tools import Tool, make_tool, tool
from planloop.strategies.plan.executor import execute
from planloop.strategies.plan.planner import Planner, solve
from planloop.strategies.plan.progress import Progress
from planloop.strategies.reader import read_all
from planloop.util.values import is_blank


@tool(read_only=True)
async def extract(ctx: Context, source: Any, question: str) -> ToolResult:
    """Have a model pull a value or a list out of earlier results, or choose between them."""
    # With nothing to read, the model could only make a value up.
    sources = source if isinstance(source, list) else [source]
    if all(map(is_blank, sources)):
        return ToolResult()
    return await read_all(ctx, question, source, None)


@functools.cache
def extract_step() -> Tool:
    return replace(make_tool(extract), built_in=True)


async def plan_execute(ctx: Context, task: str) -> Any:
    progress = Progress()
    planner = Planner(ctx, task, progress, model_steps=[extract_step()])
    plan = await planner.plan()
    while failure := await execute(ctx, plan, progress):
        plan = await planner.plan_again(failure)
    return await solve(ctx, task, progress, plan.answer)
