"""The folder of traces: one JSON Lines file a run, locked while it has a writer."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from planloop.core.event import Event
from planloop.trace.events import RunEnded
from planloop.trace.store import (
    Query,
    RunInUse,
    StoredRun,
    StoreError,
    Summary,
    Traces,
    is_id,
    read_line,
)
from planloop.util.journal import Journal

_TAIL_BYTES = 64 * 1024


class FolderStore(Traces):
    """It is its own `Store`, and reads its files more quickly than that protocol could."""

    def __init__(self, folder: Path, suffix: str = ".jsonl") -> None:
        super().__init__(self)
        self.folder, self._suffix = folder.expanduser().absolute(), suffix

    def __str__(self) -> str:
        return str(self.folder)

    def path(self, key: str) -> Path:
        return self.folder / f"{key}{self._suffix}"

    def file_for(self, run_id: str) -> Path:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return self.path(run_id)

    def create(self, run_id: str) -> "TraceFile":
        try:
            file = TraceFile(self.file_for(run_id), os.O_CREAT | os.O_EXCL)
        except OSError as error:
            raise StoreError(f"Traces cannot be kept in {self}: {error.strerror}.") from None
        with suppress(OSError):  # a file system without locks can still keep a trace
            file.lock(wait=True)
        return file

    def lock(self, run_id: str) -> "FileLease":
        try:
            file = TraceFile(self.file_for(run_id), os.O_CREAT)
        except OSError as error:
            path = self.path(run_id)
            raise StoreError(f"{path} cannot be opened for writing: {error.strerror}.") from None
        try:
            file.lock(wait=False)
        except OSError as error:
            file.close()
            if isinstance(error, BlockingIOError | PermissionError):
                raise RunInUse(f"The run {run_id} is in use: it is still going.") from None
            raise StoreError(f"{file.path} cannot be locked: {error.strerror}.") from None
        return FileLease(file)

    def read(self, run_id: str, start: int = 0) -> Sequence[str]:
        if not self.has(run_id):
            return []
        lines = _whole_lines(self.path(run_id))
        return [line.rstrip().decode(errors="replace") for line in lines][start:]

    def runs(self, query: Query) -> Iterable[tuple[str, str]]:
        every = filter(None, map(self.read, self.keys()))
        return [(lines[0], lines[-1]) for lines in every]

    def events(self, key: str) -> list[Event]:
        if not self.has(key):
            raise self.no_run(key)
        return read_trace(self.path(key))

    def _summaries(self, warn: Callable[[str], None], query: Query) -> Iterator[Summary]:
        for key in self.keys():
            try:
                yield summarise(self.path(key))
            except StoreError as error:
                warn(str(error))

    def has(self, key: str) -> bool:
        # Unlike Path.is_file, this takes a name too long for the system as a missing file.
        return (is_id(key) or Path(key).name == key) and os.path.isfile(self.path(key))  # noqa: PTH113

    def keys(self) -> list[str]:
        return [file.stem for file in self.folder.glob("*.jsonl")]

    def files(self, key: str) -> Path:
        return self.folder / key


def stored_file(file: Path) -> StoredRun:
    """A trace file, wherever it is and whatever it is called."""
    return StoredRun(FolderStore(file.parent, file.suffix), file.stem)


def file_of(run: StoredRun) -> Path | None:
    return run.traces.path(run.key) if isinstance(run.traces, FolderStore) else None


def read_trace(file: Path) -> list[Event]:
    """Read a trace. A last line torn by a crash is ignored; other damage raises StoreError."""
    lines = enumerate(_whole_lines(file), 1)
    if not (events := [read_line(line, file, number) for number, line in lines]):
        raise StoreError(f"{file} is empty.")
    return events


def _whole_lines(file: Path) -> Iterator[bytes]:
    try:
        with file.open("rb") as lines:
            for number, line in enumerate(lines, 1):
                if line.strip() and (line.endswith(b"\n") or number == 1 or _is_whole(line)):
                    yield line
    except OSError as error:
        raise StoreError(f"{file} cannot be read: {error.strerror}.") from None


def _is_whole(line: bytes) -> bool:
    with suppress(StoreError):
        return bool(read_line(line, "", 2))
    return False


def summarise(file: Path) -> Summary:
    """Read only the two ends of a trace if they are enough, so that listing stays quick."""
    # Reading it whole either works or names the damage.
    with suppress(OSError, StoreError), file.open("rb") as data:
        start = read_line(data.readline(), file, 1)
        data.seek(max(data.seek(0, os.SEEK_END) - _TAIL_BYTES, 0))
        end = read_line(data.read().rstrip().rpartition(b"\n")[2], file, 2)
        if isinstance(end, RunEnded):
            return Summary.of([start, end])
    return Summary.of(read_trace(file))


class TraceFile(Journal):
    def parse(self, line: bytes) -> Event:
        return read_line(line, self.path, 2)


class FileLease:
    def __init__(self, file: TraceFile) -> None:
        self.file = file

    def append(self, lines: Sequence[str]) -> None:
        self.file.append("".join(f"{line}\n" for line in lines).encode())
        self.file.sync()

    def delete(self) -> None:
        self.file.delete()

    def release(self) -> None:
        with suppress(OSError):
            if self.file.is_open and not self.file.path.stat().st_size:  # the lock made it
                self.file.delete()
        self.file.close()
