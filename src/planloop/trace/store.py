"""The folder of traces: one JSON Lines file a run, locked while it has a writer."""

import json
import os
import re
import shutil
import time
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from planloop.core.event import Event
from planloop.core.status import Status
from planloop.trace.events import FORMAT_VERSION, RunEnded, RunStarted, read_event, usage_of
from planloop.trace.index import active_seconds, ending_of
from planloop.util.journal import Journal
from planloop.util.values import JsonObject

_TAIL_BYTES = 64 * 1024


class TraceError(Exception):
    """A run cannot be found, or its trace cannot be read."""


@dataclass(frozen=True)
class Summary:
    """A stored run at a glance. One with no ending is still going, or was killed."""

    start: RunStarted
    end: RunEnded

    @classmethod
    def of(cls, events: list[Event]) -> "Summary":
        start = events[0]
        assert isinstance(start, RunStarted)
        return cls(start, ending_of(events) or _missing_ending(events))

    @property
    def record(self) -> JsonObject:
        """What `--json` prints."""
        names = ("status", "reason", "answer", "verdict", "usage")
        return {"id": self.start.id} | {name: self.end.data[name] for name in names}


def _missing_ending(events: list[Event]) -> RunEnded:
    return RunEnded(
        status="unfinished",
        reason="The trace has no ending: the run is still going, or its process was killed.",
        answer=None,
        verdict="unchecked",
        usage=vars(usage_of(events, active_seconds(events))),
    )


class FolderStore:
    def __init__(self, folder: Path) -> None:
        self.folder = folder.expanduser().absolute()

    def file_for(self, run_id: str) -> Path:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return self.folder / f"{run_id}.jsonl"

    def summaries(self, warn: Callable[[str], None]) -> list[Summary]:
        """Every readable run, newest first. A damaged trace is reported and hides no other."""
        found = []
        for file in self.folder.glob("*.jsonl"):
            try:
                found.append(summarise(file))
            except TraceError as error:
                warn(str(error))
        return sorted(found, key=lambda summary: summary.start.time, reverse=True)

    def find(self, name: str) -> Path:
        """The trace that `name` means: a file, `last`, an id, or a unique start or end of one."""
        if name.endswith(".jsonl") and Path(name).is_file():
            return Path(name)
        if re.fullmatch(r"[\w-]{1,200}", name) and (self.folder / f"{name}.jsonl").is_file():
            return self.folder / f"{name}.jsonl"
        if name == "last" and (runs := self.summaries(lambda _: None)):
            name = runs[0].start.id
        matches = [
            file
            for file in self.folder.glob("*.jsonl")
            if name and (file.stem.startswith(name) or file.stem.endswith(name))
        ]
        if not matches:
            raise TraceError(f"There is no run {name!r} in {self.folder}.")
        if len(matches) > 1:
            raise TraceError(f"{len(matches)} runs match {name!r}: give more of the id.")
        return matches[0]


def read_trace(file: Path) -> list[Event]:
    """Read a trace. A last line torn by a crash is ignored; other damage raises TraceError."""
    events: list[Event] = []
    try:
        with file.open("rb") as lines:
            for number, line in enumerate(lines, 1):
                try:
                    if line.strip():
                        events.append(_read_line(file, line, first=not events))
                except (ValueError, RecursionError):
                    if line.endswith(b"\n") or not events:
                        raise TraceError(f"{file} is damaged at line {number}.") from None
    except OSError as error:
        raise TraceError(f"{file} cannot be read: {error.strerror}.") from None
    if not events:
        raise TraceError(f"{file} is empty.")
    return events


def _read_line(file: Path, line: bytes, *, first: bool) -> Event:
    record = json.loads(line)
    if first:
        if not isinstance(record, dict) or record.get("type") != RunStarted.kind:
            raise TraceError(f"{file} is not a planloop trace.")
        if record.get("format") != FORMAT_VERSION:
            raise TraceError(
                f"{file} has format version {record.get('format')}, and this planloop reads "
                f"version {FORMAT_VERSION}: upgrade planloop to open it."
            )
    return read_event(record)


def summarise(file: Path) -> Summary:
    """Read only the two ends of a trace if they are enough, so that listing stays quick."""
    try:
        with file.open("rb") as data:
            start = _read_line(file, data.readline(), first=True)
            data.seek(max(data.seek(0, os.SEEK_END) - _TAIL_BYTES, 0))
            end = _read_line(file, data.read().rstrip().rpartition(b"\n")[2], first=False)
        if isinstance(end, RunEnded):
            return Summary.of([start, end])
    except (OSError, ValueError, RecursionError):
        pass  # reading it whole either works or names the damage
    return Summary.of(read_trace(file))


class InUse(TraceError):
    """The run is going on, in this process or another."""


class TraceFile(Journal):
    """A trace that is open for writing, and locked."""

    def __init__(self, path: Path, flags: int = 0) -> None:
        super().__init__(path, flags)
        #: The events that it held when it was opened.
        self.earlier: list[Event] = []

    @classmethod
    def create(cls, path: Path) -> Self:
        """Raises OSError."""
        file = cls(path, os.O_CREAT | os.O_EXCL)
        with suppress(OSError):  # a file system without locks can still keep a trace
            file.lock(wait=True)
        return file

    @classmethod
    def reopen(cls, path: Path) -> Self:
        """Lock a stored trace, then read it. Raises TraceError."""
        try:
            file = cls(path)
        except OSError as error:
            raise TraceError(f"{path} cannot be opened for writing: {error.strerror}.") from None
        try:
            file._take()
        except BaseException:
            file.close()
            raise
        return file

    def _take(self) -> None:
        try:
            self.lock(wait=False)
        except (BlockingIOError, PermissionError):
            raise InUse(f"The run {self.path.stem} is in use: it is still going.") from None
        except OSError as error:
            raise TraceError(f"{self.path} cannot be locked: {error.strerror}.") from None
        self.earlier = read_trace(self.path)

    def parse(self, line: bytes) -> Event:
        return _read_line(self.path, line, first=False)


_DAY = 24 * 60 * 60


def prune(
    store: FolderStore,
    *,
    days: float | None,
    keep: int | None,
    waiting_too: bool,
    dry_run: bool,
    warn: Callable[[str], None],
) -> list[str]:
    """Delete the runs that are not among the `keep` latest and have been idle for `days`.

    Returns their ids. A run in use is never deleted, nor a file that is not a readable trace.
    """
    latest_first = sorted(((_changed(f), f) for f in store.folder.glob("*.jsonl")), reverse=True)
    before = time.time() - (days or 0) * _DAY
    deleted = []
    for changed, file in latest_first[keep or 0 :]:
        try:
            if changed <= before and _prune_one(file, waiting_too=waiting_too, dry_run=dry_run):
                deleted.append(file.stem)
        except InUse:
            continue
        except TraceError as error:
            warn(f"{error} It was left.")
        except OSError as error:
            warn(f"{error.filename} could not be deleted: {error.strerror}.")
    return deleted


def _changed(file: Path) -> float:
    try:
        return file.stat().st_mtime
    except OSError:  # it has just been deleted, or is a broken link
        return 0.0


def _prune_one(path: Path, *, waiting_too: bool, dry_run: bool) -> bool:
    with closing(TraceFile.reopen(path)) as file:
        ending = ending_of(file.earlier)
        if not waiting_too and (ending is None or ending.status == Status.PAUSED):
            return False
        if not dry_run:
            # A trace that was renamed must not take some other folder with it.
            folder = path.with_suffix("")
            if folder.name == file.earlier[0].data["id"] and folder.is_dir():
                shutil.rmtree(folder)
            file.delete()
    return True
