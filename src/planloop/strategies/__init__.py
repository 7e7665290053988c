"""Strategies: plain async functions from a context and a task to an answer.

A strategy is one file, and a line in the table below. `auto` draws on `program`, `rewoo` and
`plan_execute` on `plan`, and `react` on `protocols`.
"""

import re
from collections.abc import Awaitable, Callable
from functools import partial
from pkgutil import resolve_name
from typing import Any, TypeAlias

from planloop.core.context import Context

Strategy: TypeAlias = Callable[[Context, str], Awaitable[Any]]

# Each is imported when it is first named, so that a process loads only the one that it uses.
_SAMPLING = {
    "cot-sc": "baselines:cot_sc",
    "react-then-cot-sc": "baselines:react_then_cot_sc",
    "cot-sc-then-react": "baselines:cot_sc_then_react",
}
_STRATEGIES = {
    "auto": "auto:auto",
    "react": "react:react",
    "rewoo": "rewoo:rewoo",
    "plan-execute": "plan_execute:plan_execute",
    "act": "baselines:act",
    "react-im": "baselines:react_im",
    "cot": "baselines:cot",
    **_SAMPLING,
}


def strategy_named(name: str) -> Strategy:
    """A built-in strategy. One that samples may say how often, as in `cot-sc:5`."""
    kind, _, samples = name.partition(":")
    if kind in _SAMPLING and re.fullmatch(r"[1-9][0-9]{0,2}", samples):
        sampling: Callable[..., Any] = strategy_named(kind)
        return partial(sampling, samples=int(samples))
    if name not in _STRATEGIES:
        raise ValueError(f"There is no strategy {name!r}. Use {', '.join(_STRATEGIES)}.")
    strategy: Strategy = resolve_name(f"{__name__}.{_STRATEGIES[name]}")
    return strategy
