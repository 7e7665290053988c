"""The folder of traces: one JSON Lines file a run."""

import json
import os
import re
import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from planloop.core.events import FORMAT_VERSION, Event, RunEnded, RunStarted, read_event
from planloop.core.trace import active_seconds, ending_of, usage_of
from planloop.core.values import JsonObject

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


def new_run_id() -> str:
    return f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{secrets.token_hex(4)}"


def home() -> Path:
    """Where commands keep traces."""
    if chosen := os.environ.get("PLANLOOP_HOME"):
        return Path(chosen).expanduser()
    import platformdirs

    return platformdirs.user_data_path("planloop", appauthor=False) / "runs"


def cache_folder() -> Path:
    """Where things that can be made again are kept: converted models and document indexes."""
    if chosen := os.environ.get("PLANLOOP_CACHE"):
        return Path(chosen).expanduser()
    import platformdirs

    return platformdirs.user_cache_path("planloop", appauthor=False)


class Store:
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
    return read_whole_lines(file)[0]


def read_whole_lines(file: Path) -> tuple[list[Event], int]:
    """A trace's events, and the number of bytes that hold them."""
    events: list[Event] = []
    size = 0
    try:
        with file.open("rb") as lines:
            for number, line in enumerate(lines, 1):
                try:
                    if line.strip():
                        events.append(_read_line(file, line, first=not events))
                    size += len(line)
                except (ValueError, RecursionError):
                    if line.endswith(b"\n") or not events:
                        raise TraceError(f"{file} is damaged at line {number}.") from None
    except OSError as error:
        raise TraceError(f"{file} cannot be read: {error.strerror}.") from None
    if not events:
        raise TraceError(f"{file} is empty.")
    return events, size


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
