"""Which files belong to a project, and how they are copied. No link is ever followed."""

import os
import shutil
import stat
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

MAX_FILES = 50_000
MAX_BYTES = 500_000_000

_NEVER_COPIED = (
    *(".git", ".hg", ".svn", ".jj", ".tox", ".nox", "node_modules", "__pycache__"),
    *(".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".planloop-*"),
)
_KEY_FILES = (".env", ".env.*", ".envrc", ".netrc", ".pypirc")
_HARMLESS = (".example", ".sample", ".template", ".test")


class TooLargeError(ValueError):
    """A project is over the limits on what is copied."""


def matches(path: str, patterns: Iterable[str]) -> bool:
    """Whether a pattern fits the path or a folder above it. One with no `/` fits at any depth."""
    whole = PurePosixPath(path)
    steps = [str(step) for step in (whole, *whole.parents[:-1])]
    return any(
        fnmatchcase(name, pattern.removeprefix("./").strip("/"))
        for pattern in patterns
        for name in (steps if "/" in pattern.rstrip("/") else whole.parts)
    )


def is_environment(folder: Path) -> bool:
    return os.path.lexists(folder / "pyvenv.cfg") or os.path.lexists(folder / "conda-meta")


@dataclass(frozen=True)
class Selection:
    """Says what is left out of the copy, and so can be neither read, written nor patched."""

    source: Path
    exclude: Sequence[str] = ()

    def leaves_out(self, path: str) -> bool:
        steps = [path, *map(str, PurePosixPath(path).parents[:-1])]
        return any(map(self._stops_at, steps))

    def _stops_at(self, path: str) -> bool:
        name = path.rpartition("/")[2].lower()
        if any(fnmatchcase(name, pattern) for pattern in _NEVER_COPIED):
            return True
        if any(fnmatchcase(name, pattern) for pattern in _KEY_FILES):
            return not name.endswith(_HARMLESS)
        return bool(self.exclude and matches(path, self.exclude)) or self._is_packages(path)

    def _is_packages(self, path: str) -> bool:
        folder = self.source / path
        return os.path.isdir(folder) and (folder.name == "node_modules" or is_environment(folder))  # noqa: PTH112 - this one never raises

    def files(self, root: Path, warn: Callable[[str], None] | None = None) -> list[str]:
        """The files and links under `root`, which is the project or a copy of it."""
        return [path for path, is_folder in self._entries(root, warn) if not is_folder]

    def packages(self) -> list[str]:
        """The project's folders of installed packages. Tests use them where they are."""
        found: list[str] = []

        def skip(path: str) -> bool:
            if self._is_packages(path):
                found.append(path)
            return self._stops_at(path)

        for _ in _walk(self.source, "", skip, None):
            pass
        return found

    def copy(self, root: Path, target: Path, warn: Callable[[str], None] | None = None) -> None:
        """With `warn`, a file that cannot be read is reported and left out."""
        entries = self._entries(root, warn)
        target.mkdir(parents=True)
        for path, is_folder in entries:
            try:
                if is_folder:
                    (target / path).mkdir()
                else:
                    shutil.copy2(root / path, target / path, follow_symlinks=False)
            except (PermissionError, FileNotFoundError) as error:
                if not warn:
                    raise
                warn(f"{path} was left out of the workspace: {error.strerror}.")

    def _entries(self, root: Path, warn: Callable[[str], None] | None) -> list[tuple[str, bool]]:
        entries, size = [], 0
        for path, status in _walk(root, "", self._stops_at, warn):
            entries.append((path, stat.S_ISDIR(status.st_mode)))
            size += status.st_size * stat.S_ISREG(status.st_mode)
            if len(entries) > MAX_FILES or size > MAX_BYTES:
                raise TooLargeError(
                    f"The project is over the limit of {MAX_FILES:,} files or {MAX_BYTES:,} bytes, "
                    f"which was reached at {path}. Exclude what the tests do not need."
                )
        return entries


def _walk(
    root: Path, under: str, skip: Callable[[str], bool], warn: Callable[[str], None] | None
) -> Iterator[tuple[str, os.stat_result]]:
    try:
        found = sorted((entry.name, entry.lstat()) for entry in (root / under).iterdir())
    except PermissionError as error:
        if warn:
            warn(f"{under or root} was left out of the workspace: {error.strerror}.")
        return
    for name, status in found:
        path = under + name
        if stat.S_IFMT(status.st_mode) in (stat.S_IFDIR, stat.S_IFREG, stat.S_IFLNK):
            if skip(path):
                continue
            yield path, status
            if stat.S_ISDIR(status.st_mode):
                yield from _walk(root, f"{path}/", skip, warn)
