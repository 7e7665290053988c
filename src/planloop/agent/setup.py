"""An agent's parts, checked when it is made, and opened for each run."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, count
from typing import Any, TypeAlias

from planloop.core.approval import Approver
from planloop.core.briefing import Example
from planloop.core.budget import Budget
from planloop.core.model import Backend
from planloop.core.tools import Tool, make_tool
from planloop.core.toolset import Toolset
from planloop.models.spec import ModelLike, resolve
from planloop.strategies import Strategy, strategy_named
from planloop.strategies.examples import read_examples
from planloop.strategies.prompts import PROMPTS
from planloop.strategies.protocols import PROTOCOLS
from planloop.util.threads import is_async
from planloop.util.values import JsonObject

MIN_READING_WINDOW = 100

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
        _require_price(self.model, budget)
        return replace(self, budget=budget)


def make_setup(
    model: ModelLike,
    *,
    tools: Iterable[ToolLike],
    strategy: str | Strategy,
    protocol: str | None,
    instructions: str,
    budget: Budget,
    reading_window: int,
    examples: Iterable[Mapping[str, Any]] = (),
    prompts: Mapping[str, str] | None = None,
    approve: Approver | None = None,
) -> Setup:
    function = strategy_named(strategy) if isinstance(strategy, str) else strategy
    if isinstance(function, type) or not is_async(function):
        raise TypeError("A strategy is a name, an async function of (ctx, task), or a ReAct().")
    if protocol is not None and protocol not in PROTOCOLS:
        raise SetupError(f"There is no protocol {protocol!r}. Use {', '.join(PROTOCOLS)}.")
    if not isinstance(budget, Budget):
        raise TypeError(f"budget= takes a Budget, not {budget!r}.")
    if not isinstance(instructions, str):
        raise TypeError(f"instructions= takes text, not {instructions!r}.")
    if approve is not None and not callable(approve):
        raise TypeError(f"approve= takes a function of the call, not {approve!r}.")
    if reading_window < MIN_READING_WINDOW:
        raise SetupError(f"The reading window is at least {MIN_READING_WINDOW} characters.")
    if isinstance(tools, str) or not isinstance(tools, Iterable):
        raise TypeError("tools= takes a list of functions and toolsets.")

    given = list(tools)
    toolsets = [item for item in given if isinstance(item, Toolset)]
    plain = [make_tool(item) for item in given if not isinstance(item, Toolset)]
    require_unique(known_names([*plain, *toolsets]))
    backend, params = resolve(model)
    _require_price(backend, budget)
    return Setup(
        model=backend,
        params=params,
        tools=plain,
        toolsets=toolsets,
        strategy=function,
        custom=not isinstance(strategy, str),
        strategy_name=strategy if isinstance(strategy, str) else _name_of(strategy),
        protocol=protocol or backend.traits.protocol,
        instructions=instructions,
        budget=budget,
        reading_window=reading_window,
        examples=read_examples(examples),
        prompts=_checked_prompts(prompts or {}),
        approve=approve,
    )


def _require_price(backend: Backend, budget: Budget) -> None:
    if budget.usd is not None and backend.find_price() is None:
        raise SetupError(
            f"The budget is in dollars, but the price of {backend.name} is not known. "
            "Give one with Model(price=...), or --price."
        )


def _checked_prompts(prompts: Mapping[str, str]) -> dict[str, str]:
    for name, text in prompts.items():
        if name not in PROMPTS:
            raise SetupError(f"There is no prompt {name!r}. They are: {', '.join(PROMPTS)}.")
        if not isinstance(text, str):
            raise TypeError(f"The prompt {name!r} must be text, not {text!r}.")
    return dict(prompts)


def _name_of(strategy: Strategy) -> str:
    return strategy.__name__ if inspect.isroutine(strategy) else type(strategy).__name__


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
