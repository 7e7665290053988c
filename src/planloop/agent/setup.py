"""An agent's parts: loaded from the user's files, and as `RunSpec.build` has checked them."""

import importlib.util
import inspect
import sys
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, count
from pathlib import Path
from types import ModuleType
from typing import Any, TypeAlias

from planloop.core.approval import Approver
from planloop.core.briefing import Example
from planloop.core.budget import Budget
from planloop.core.model import Backend
from planloop.core.run import Check
from planloop.core.status import describe
from planloop.core.tools import Tool, is_marked, make_tool
from planloop.core.toolset import Toolset
from planloop.strategies import Strategy
from planloop.util.threads import call_any
from planloop.util.values import JsonObject

ToolLike: TypeAlias = Callable[..., Any] | Toolset | Tool
#: Text, or a function (sync or async) that makes it from the run's `deps`.
Instructions: TypeAlias = str | Callable[[Any], str | Awaitable[str]]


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
    instructions: Instructions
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

    async def for_deps(self, deps: Any) -> "Setup":
        """With its instructions as text."""
        if isinstance(self.instructions, str):
            return self
        try:
            text = await call_any(self.instructions, deps)
        except Exception as error:
            raise SetupError(f"The instructions function raised {describe(error)}") from error
        if not isinstance(text, str):
            raise SetupError(f"The instructions function returned {type(text).__name__}, not text.")
        return replace(self, instructions=text)

    def with_budget(self, budget: Budget) -> "Setup":
        require_price(self.model, budget)
        return replace(self, budget=budget)


def require_price(backend: Backend, budget: Budget) -> None:
    if budget.usd is not None and backend.find_price() is None:
        unpriced = next(one for one in backend.members if one.price is None)
        raise SetupError(
            f"The budget is in dollars, but the price of {unpriced.name} is not known. "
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


class Loader:
    """Runs each file once, so that a check sees the state that the tools beside it changed."""

    def __init__(self) -> None:
        self._modules: dict[Path, ModuleType] = {}

    def function(self, spec: str) -> Callable[..., Any]:
        """The function that `FILE.py:FUNCTION` names."""
        file, _, name = spec.rpartition(":")
        if not file or not name.isidentifier():
            raise SetupError(f"{spec!r} should be FILE.py:FUNCTION.")
        found: object = getattr(self.module(Path(file)), name, None)
        if not callable(found):
            raise SetupError(f"{file} has no function {name}.")
        return found

    def tools(self, file: Path, leave_out: Collection[object] = ()) -> list[ToolLike]:
        """The file's `TOOLS` list; without one, its public functions and its toolsets."""
        module = self.module(file)
        if isinstance(listed := getattr(module, "TOOLS", None), list | tuple):
            return list(listed)
        found: list[ToolLike] = []
        for name, item in vars(module).items():
            fits = (
                (_is_own_function(item, module) and name != "main")
                or is_marked(item)
                or isinstance(item, Toolset)
            )
            if fits and not name.startswith("_") and item not in (*found, *leave_out):
                found.append(item)
        if not found:
            raise SetupError(f"{file} has no tools: no public function, toolset or TOOLS list.")
        return found

    def module(self, file: Path) -> ModuleType:
        file = file.expanduser().resolve()
        if file not in self._modules:
            self._modules[file] = _import(file)
        return self._modules[file]


def _is_own_function(item: Any, module: ModuleType) -> bool:
    """Whether it was defined in the module, under any decorator, and is not a check."""
    inner = inspect.unwrap(item) if callable(item) else None
    if not inspect.isfunction(inner) or inner.__module__ != module.__name__:
        return False
    return list(inspect.signature(inner).parameters) != ["run"]


def _import(file: Path) -> ModuleType:
    # As for a script, its neighbours can be imported; and one that imports it gets the same module.
    if str(file.parent) not in sys.path:
        sys.path.append(str(file.parent))
    known = sys.modules.get(file.stem)
    if known and getattr(known, "__file__", None) == str(file):
        return known
    other = known or (file.stem.isidentifier() and importlib.util.find_spec(file.stem))
    taken = other and getattr(other, "origin", None) != str(file)
    name = f"planloop_user_{len(sys.modules)}" if taken else file.stem
    spec = importlib.util.spec_from_file_location(name, file)
    if not file.is_file() or not spec or not spec.loader:
        raise SetupError(f"There is no Python file {file}.")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except (Exception, SystemExit) as error:
        raise SetupError(f"{file} could not be loaded: {describe(error)}") from error
    return module
