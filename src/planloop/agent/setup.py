"""An agent's parts, as `RunSpec.build` has checked them. Each run opens them afresh."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, count
from typing import Any, TypeAlias

from planloop.core.approval import Approver
from planloop.core.briefing import Example
from planloop.core.budget import Budget
from planloop.core.model import Backend
from planloop.core.run import Check
from planloop.core.tools import Tool, make_tool
from planloop.core.toolset import Toolset
from planloop.strategies import Strategy
from planloop.util.values import JsonObject

ToolLike: TypeAlias = Callable[..., Any] | Toolset | Tool


class SetupError(ValueError):
    """A mistake in how an agent was put together."""


@dataclass(frozen=True, kw_only=True)
class Setup:
    """Never changes, so any number of runs can share it."""

    model: Backend
    params: JsonObject
    tools: Sequence[Tool]
    toolsets: Sequence[Toolset]
    strategy: Strategy
    strategy_name: str
    custom: bool
    protocol: str
    instructions: str
    budget: Budget
    reading_window: int
    examples: Sequence[Example]
    prompts: Mapping[str, str]
    approve: Approver | None = None
    #: The check that its spec names, or that comes with a toolset.
    check: Check | None = None
    #: For a replay that was given no toolsets, because it has no need of them.
    toolsets_unknown: bool = False

    def require_ready(self) -> None:
        """Raise if this agent or one under it lacks what only a real run needs, such as a key."""
        if not self.model.takes_images and any(one._needs_images for one in self.toolsets):
            raise SetupError(
                f"The model {self.model.name} cannot take images, so it cannot use screenshots. "
                "Choose one that can, or let it read the page as text."
            )
        self.model.require_ready()
        for tool in self.tools:
            if tool.require_ready:
                tool.require_ready()

    def with_budget(self, budget: Budget) -> "Setup":
        require_price(self.model, budget)
        return replace(self, budget=budget)


def require_price(backend: Backend, budget: Budget) -> None:
    if budget.usd is not None and backend.find_price() is None:
        raise SetupError(
            f"The budget is in dollars, but the price of {backend.name} is not known. "
            "Give one with Model(price=...), or --price."
        )


def with_free_names(toolset: Toolset, word: str, others: Sequence[ToolLike]) -> Toolset:
    """The toolset, with a prefix made from `word` if its names clash with those of `others`."""
    if toolset.tool_names:
        toolset.prefix = free_prefix(word, toolset.tool_names, known_names(others))
    else:
        toolset._clash_word = word
    return toolset


def free_prefix(word: str, names: Sequence[str], taken: Sequence[str]) -> str:
    prefixes = chain(["", f"{word}_"], (f"{word}{number}_" for number in count(2)))
    return next(p for p in prefixes if set(taken).isdisjoint(p + name for name in names))


def known_names(tools: Sequence[ToolLike]) -> list[str]:
    names = []
    for item in tools:
        if isinstance(item, Toolset):
            names += [item.prefix + name for name in item.tool_names]
        else:
            names.append(make_tool(item).name)
    return names


def require_unique(names: list[str]) -> None:
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise SetupError(
            f"Two tools are named {twice}. Rename one with tool(function, name=...), or give a "
            "toolset a prefix=."
        )
