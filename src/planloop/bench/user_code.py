"""Runs a suite's Python files afresh for each run, so that their globals are that run's own."""

import sys
from collections.abc import Callable
from pathlib import Path

from planloop.agent.loader import Loader


def file_of(spec: str) -> Path:
    """The file in `FILE.py:NAME`."""
    return Path(spec.rpartition(":")[0])


def relocated(spec: str, locate: Callable[[Path], Path]) -> str:
    return f"{locate(file_of(spec))}:{spec.rpartition(':')[2]}"


def neighbours(file: Path) -> list[Path]:
    """The file, and the modules and packages that it could import from its own folder."""
    packages = (init.parent for init in file.parent.glob("*/__init__.py"))
    inside = (module for package in packages for module in package.rglob("*.py"))
    return sorted({file, *file.parent.glob("*.py"), *inside})


class UserCode:
    def __init__(self, locate: Callable[[Path], Path]) -> None:
        self._locate = locate
        self._folders: set[Path] = set()
        #: The modules that are known not to be the user's.
        self._others: set[str] = set()

    def afresh(self, files: list[Path]) -> Loader:
        """A loader for these files and the modules beside them. Use it before any await."""
        if new := {self._locate(file).resolve().parent for file in files} - self._folders:
            self._folders, self._others = self._folders | new, set()
        for name in set(sys.modules) - self._others:
            # Not getattr, which would wake a module that loads lazily.
            file = getattr(sys.modules.get(name), "__dict__", {}).get("__file__")
            if isinstance(file, str) and Path(file).parent in self._folders and name != "__main__":
                sys.modules.pop(name, None)
            else:
                self._others.add(name)
        return Loader()
