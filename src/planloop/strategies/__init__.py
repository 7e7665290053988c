"""Strategies: plain async functions from a context and a task to an answer."""

from collections.abc import Awaitable, Callable
from typing import Any, TypeAlias

from planloop.core.context import RunContext
from planloop.strategies.auto import auto
from planloop.strategies.plan_execute import plan_execute
from planloop.strategies.react import react
from planloop.strategies.rewoo import rewoo

Strategy: TypeAlias = Callable[[RunContext, str], Awaitable[Any]]

STRATEGIES: dict[str, Strategy] = {
    "auto": auto,
    "react": react,
    "rewoo": rewoo,
    "plan-execute": plan_execute,
}
