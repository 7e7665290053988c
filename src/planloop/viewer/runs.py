"""The stored runs: listed and searched, and each one followed as its trace grows."""

import base64
import json
import os
import secrets
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from planloop.core.event import Event
from planloop.core.messages import image_type
from planloop.trace.events import FORMAT_VERSION, BlobStored, RunStarted, read_event
from planloop.trace.store import FolderStore, Summary, TraceError, read_trace, summarise
from planloop.util.values import JsonObject, shorten
from planloop.viewer.outline import Outline
from planloop.viewer.steps import figure, readable

PAGE = 50
MAX_FOLLOWED = 16
MAX_PROBLEMS = 20
#: How much of a task a search looks at.
_SEARCHED = 2000
# A line can be an event, and still hold a message or a plan of the wrong shape.
_MISSHAPEN = (ValueError, LookupError, TypeError, AttributeError, RecursionError)
_USAGE = "llm_calls tool_calls input_tokens cached_tokens output_tokens usd seconds".split()  # noqa: SIM905


class Follower:
    """Each line is read once. Images stay in the file until they are asked for."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self._start_again(None)

    def _start_again(self, inode: int | None) -> None:
        self._inode = inode
        #: Tells this reading's cursors from those of an earlier one.
        self._reading = secrets.token_hex(4)
        self._offset = self._lines = 0
        self._events: list[Event] = []
        self._images: dict[str, int] = {}
        self._outline = Outline()
        self._damage: str | None = None

    def summary(self) -> Summary:
        self._catch_up()
        return Summary.of(self._events)

    def changes(self, cursor: str = "") -> JsonObject:
        """What has changed since the answer that gave `cursor`. Raises TraceError."""
        summary = self.summary()
        reading, _, count = cursor.partition("-")
        known = reading == self._reading and count.isdecimal() and len(count) < 12
        now = f"{self._reading}-{len(self._events)}"
        return {
            "cursor": now,
            "whole": not known,
            "damage": self._damage,
            "heading": None if cursor == now else heading(summary),
            **self._outline.since(int(count) if known else 0),
        }

    def image(self, name: str) -> tuple[str, bytes] | None:
        """An image's type and bytes. The type comes from the bytes, never from the trace's word."""
        self._catch_up()
        try:
            with self._file.open("rb") as lines:
                lines.seek(self._images[name])
                data = base64.b64decode(json.loads(lines.readline())["content"])
        except (OSError, *_MISSHAPEN):
            return None
        return (kind, data) if (kind := image_type(data)) else None

    def images(self) -> Iterator[tuple[str, tuple[str, bytes]]]:
        return ((name, found) for name in list(self._images) if (found := self.image(name)))

    def _catch_up(self) -> None:
        try:
            with self._file.open("rb") as lines:
                status = os.fstat(lines.fileno())
                if status.st_ino != self._inode or status.st_size < self._offset:
                    self._start_again(status.st_ino)
                self._read_on(lines)
        except OSError as error:
            raise TraceError(f"{self._file} cannot be read: {error.strerror}.") from None
        if not self._events:
            read_trace(self._file)  # it names the cause
            raise TraceError(f"{self._file} is damaged at line 1.")

    def _read_on(self, lines: IO[bytes]) -> None:
        lines.seek(self._offset)
        self._damage = None
        for line in lines:
            try:
                if line.strip():
                    self._take(read_event(json.loads(line)))
            except _MISSHAPEN:
                if line.endswith(b"\n"):  # else it is still being written, or was torn by a crash
                    self._damage = f"{self._file} is damaged at line {self._lines + 1}."
                return
            self._offset += len(line)
            self._lines += line.endswith(b"\n")

    def _take(self, event: Event) -> None:
        opens = isinstance(event, RunStarted) and event.format == FORMAT_VERSION
        if not (self._events or opens):
            raise ValueError("it is not a manifest of this version")
        if isinstance(event, BlobStored) and event.media_type != "application/json":
            self._images[event.id], event.content = self._offset, None
        self._outline.take(event, len(self._events))
        self._events.append(event)


@dataclass(frozen=True)
class _Entry:
    #: The file's size and time of change, when it was read.
    stamp: tuple[int, int]
    row: JsonObject
    words: str = ""
    problem: str | None = None


class Catalogue:
    """A run's name is its file's, without `.jsonl`. A file is read again only if it has changed."""

    def __init__(self, store: FolderStore) -> None:
        self._folder = store.folder
        self._outside: dict[str, Path] = {}
        self._entries: dict[str, _Entry] = {}
        self._followers: dict[str, Follower] = {}

    def add(self, file: Path) -> str:
        """Show this trace too, wherever it is, and return its name. Raises TraceError."""
        name = file.stem
        if file.absolute().parent != self._folder:
            name = f"file:{name}"
            self._outside[name] = file.absolute()
        self.follower(name).summary()
        return name

    def follower(self, name: str) -> Follower:
        follower = self._followers.pop(name, None) or Follower(self._file(name))
        self._followers[name] = follower
        if len(self._followers) > MAX_FOLLOWED:
            del self._followers[next(iter(self._followers))]
        return follower

    def page(self, query: str, group: str, number: int) -> JsonObject:
        """The runs that hold every word of `query`, newest first."""
        self._refresh()
        words, entries = query.casefold().split(), self._entries.values()
        rows = [e.row for e in entries if e.row and all(word in e.words for word in words)]
        counts = Counter(row["group"] for row in rows)
        rows = [row for row in rows if group in ("", row["group"])]
        rows.sort(key=lambda row: row["started"], reverse=True)
        pages = max(-(-len(rows) // PAGE), 1)
        number = min(max(number, 1), pages)
        problems = sorted(entry.problem for entry in entries if entry.problem)
        return {
            "runs": rows[(number - 1) * PAGE : number * PAGE],
            "page": number,
            "pages": pages,
            "counts": counts,
            "stored": len(entries) - len(problems),
            "unreadable": len(problems),
            "problems": problems[:MAX_PROBLEMS],
        }

    def _file(self, name: str) -> Path:
        file = self._folder / f"{name}.jsonl"
        # Unlike Path.is_file, this takes a name too long for the system as a missing file.
        stored = file.stem == name and os.path.isfile(file)  # noqa: PTH113
        if not (stored or name in self._outside):
            raise TraceError(f"There is no run {name!r} in {self._folder}.")
        return self._outside.get(name, file)

    def _refresh(self) -> None:
        known, self._entries = self._entries, {}
        for name, file in self._files().items():
            try:
                status = file.stat()
            except OSError:
                continue  # it was pruned just now
            entry, stamp = known.get(name), (status.st_size, status.st_mtime_ns)
            if entry is None or entry.stamp != stamp:
                entry = self._read(name, stamp, growing=entry is not None)
            self._entries[name] = entry

    def _files(self) -> dict[str, os.DirEntry[str] | Path]:
        try:
            with os.scandir(self._folder) as found:
                traces = [one for one in found if one.name.endswith(".jsonl") and one.is_file()]
        except FileNotFoundError:
            traces = []
        except OSError as error:
            raise TraceError(f"{self._folder} cannot be read: {error.strerror}.") from None
        return {**{one.name.removesuffix(".jsonl"): one for one in traces}, **self._outside}

    def _read(self, name: str, stamp: tuple[int, int], *, growing: bool) -> _Entry:
        if not stamp[0]:
            return _Entry(stamp, {})  # its first line is on the way
        try:
            summary: Summary = (
                self.follower(name).summary() if growing else summarise(self._file(name))
            )
        except TraceError as error:
            return _Entry(stamp, {}, problem=str(error))
        start, end = summary.start, summary.end
        task = start.task[:_SEARCHED]
        row = glance(summary) | {"name": name, "task": shorten(" ".join(task.split()), 200)}
        words = [name, start.id, task, start.model, start.strategy, end.status, end.verdict]
        return _Entry(stamp, row, " ".join(words).casefold())


def glance(summary: Summary) -> JsonObject:
    """Enough for a row in the list of runs."""
    start, end = summary.start, summary.end
    return {
        "id": start.id,
        "started": figure(start.time) or 0,
        "model": start.model,
        "strategy": start.strategy,
        "status": end.status,
        "verdict": end.verdict,
        "group": _group(end.status, end.verdict),
        "usage": {name: figure(end.usage.get(name)) for name in _USAGE},
    }


def heading(summary: Summary) -> JsonObject:
    end = summary.end
    return glance(summary) | {
        "task": summary.start.task,
        "answer": None if end.answer is None else readable(end.answer),
        "reason": end.reason,
        "verdict_reason": end.verdict_reason,
    }


def _group(status: str, verdict: str) -> str:
    if status in ("unfinished", "paused"):
        return status
    if verdict == "pass":
        return "passed"
    return "unchecked" if (status, verdict) == ("finished", "unchecked") else "failed"
