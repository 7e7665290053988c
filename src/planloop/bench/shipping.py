"""Takes a benchmark to a worker that shares no disk with its leader, and a run's trace back."""

import os
import stat
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeAlias

from planloop._version import VERSION
from planloop.agent.setup import SetupError
from planloop.bench.arms import code_paths
from planloop.bench.playing import Design
from planloop.bench.suites.finding import from_python
from planloop.bench.user_code import file_of, relocated

MAX_BYTES, MAX_FILES = 500_000_000, 50_000
_PASSED_OVER = {"__pycache__", "node_modules"}

#: Each file's mode and content, by its path.
Files: TypeAlias = dict[str, tuple[int, bytes]]


@dataclass(frozen=True)
class Shipment:
    #: Its suite is left out if `source` can make it again.
    design: Design
    source: str | None
    #: The leader's kits of the tasks that were chosen, by id.
    kits: dict[str, object]
    files: Files
    folder: Path
    version: str = VERSION

    def unpack(self, root: Path) -> tuple[Design, Callable[[Path], Path]]:
        """Write the files under `root`, each at its path on the leader, and move to that folder."""
        if self.version != VERSION:
            raise SetupError(f"A worker has planloop {VERSION}, and this machine {self.version}.")

        def locate(path: Path) -> Path:
            whole = Path(os.path.normpath(self.folder / path))
            return root / whole.relative_to(whole.anchor)

        write_files((locate(Path(name)), file) for name, file in self.files.items())
        locate(self.folder).mkdir(parents=True, exist_ok=True)
        os.chdir(locate(self.folder))
        if not self.source:
            return self.design, locate
        suite = from_python(relocated(self.source, locate))
        suite.tasks = [replace(t, _kit=self.kits[t.id]) for t in suite.tasks if t.id in self.kits]  # type: ignore[arg-type]
        return replace(self.design, suite=suite), locate


def pack(design: Design) -> Shipment:
    suite, arms = design.suite, [*design.arms, *filter(None, [design.judge])]
    paths = {path for kit in {task._kit for task in suite.tasks} for path in kit.paths}
    paths |= {path for arm in arms for path in code_paths(arm.model, arm.strategy)}
    if suite._source:  # what its code reads cannot be known, so all beside it goes
        paths.add(file_of(suite._source).parent)
        design = replace(design, suite=None)  # type: ignore[arg-type]
    kits: dict[str, object] = {task.id: task._kit for task in suite.tasks if suite._source}
    return Shipment(design, suite._source, kits, _within_limits(sorted(paths)), Path.cwd())


def _within_limits(paths: list[Path]) -> Files:
    files: Files = {}
    size = 0
    for path in paths:
        for file in _files_in(path):
            size += file.stat().st_size * (str(file) not in files)
            if size > MAX_BYTES or len(files) == MAX_FILES:
                raise SetupError(
                    f"With {path}, the suite's files are over the {MAX_BYTES:,} bytes or "
                    f"{MAX_FILES:,} files that can be sent to workers."
                )
            files[str(file)] = _read(file)
    return files


def _files_in(path: Path) -> Iterator[Path]:
    """Hidden files, which hold keys, stay here. So do environments and earlier results."""
    if path.is_file():
        yield path
    for folder, below, names in os.walk(path):
        is_own = folder != str(path) and {"pyvenv.cfg", "bench.json"} & set(names)
        below[:] = [] if is_own else [n for n in below if n[0] != "." and n not in _PASSED_OVER]
        found = (Path(folder, name) for name in names if name[0] != "." and not is_own)
        yield from filter(Path.is_file, found)


def _read(file: Path) -> tuple[int, bytes]:
    return stat.S_IMODE(file.stat().st_mode), file.read_bytes()


def files_under(folder: Path) -> Files:
    """All that a run left in a store. A link is not followed."""
    found = (Path(above, name) for above, _, names in os.walk(folder) for name in names)
    plain = (file for file in found if file.is_file() and not file.is_symlink())
    return {file.relative_to(folder).as_posix(): _read(file) for file in plain}


def write_files(files: Iterable[tuple[Path, tuple[int, bytes]]]) -> None:
    for path, (mode, content) in files:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.touch(mode=mode | stat.S_IWUSR)
        path.write_bytes(content)
