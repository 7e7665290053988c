"""Loads a user's tools, checks and strategies from Python files."""

import importlib.util
import inspect
import sys
from collections.abc import Callable, Collection
from pathlib import Path
from types import ModuleType
from typing import Any

from planloop.agent.setup import SetupError, ToolLike
from planloop.core.status import describe
from planloop.core.tools import is_marked
from planloop.core.toolset import Toolset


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
