"""Runs a suite's Python files afresh for each run, so that their globals are that run's own."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from planloop.agent.loading import Loader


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
        self._last: list[str] = []

    @contextmanager
    def afresh(self, files: list[Path]) -> Iterator[Loader]:
        """A loader for these files and the modules beside them. Do not await inside it."""
        here = {self._locate(file).resolve() for file in files}
        stems = (name for name in (file.stem for file in here) if _file(name) in here)
        for name in (*self._last, *stems):
            sys.modules.pop(name, None)
        before = set(sys.modules)
        try:
            yield Loader()
        finally:
            folders = {file.parent for file in here}
            self._last = [n for n in sys.modules.keys() - before if _file(n).parent in folders]


def _file(module: str) -> Path:
    return Path(getattr(sys.modules.get(module), "__file__", None) or "/")
