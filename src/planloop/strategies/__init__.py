"""Strategies: plain async functions from a context and a task to an answer.

A strategy is one file, and a line in the table below. `auto` draws on `program`, `rewoo` and
`plan_execute` on `plan`, and `react` on `protocols`.
"""

import re
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, TypeAlias

from planloop.core.context import Context
from planloop.strategies import baselines
from planloop.strategies.auto import auto
from planloop.strategies.plan_execute import plan_execute
from planloop.strategies.react import react
from planloop.strategies.rewoo import rewoo

Strategy: TypeAlias = Callable[[Context, str], Awaitable[Any]]

_SAMPLING = {
    "cot-sc": baselines.cot_sc,
    "react-then-cot-sc": baselines.react_then_cot_sc,
    "cot-sc-then-react": baselines.cot_sc_then_react,
}
_STRATEGIES: dict[str, Strategy] = {
    "auto": auto,
    "react": react,
    "rewoo": rewoo,
    "plan-execute": plan_execute,
    "act": baselines.act,
    "react-im": baselines.react_im,
    "cot": baselines.cot,
    **_SAMPLING,
}


def strategy_named(name: str) -> Strategy:
    """A built-in strategy. One that samples may say how often, as in `cot-sc:5`."""
    kind, _, samples = name.partition(":")
    if kind in _SAMPLING and re.fullmatch(r"[1-9][0-9]{0,2}", samples):
        return partial(_SAMPLING[kind], samples=int(samples))
    if name not in _STRATEGIES:
        raise ValueError(f"There is no strategy {name!r}. Use {', '.join(_STRATEGIES)}.")
    return _STRATEGIES[name]
