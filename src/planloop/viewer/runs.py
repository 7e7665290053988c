"""The stored runs: listed and searched, and each one followed as its trace grows."""

import base64
import json
import os
import secrets
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from planloop.core.event import Event
from planloop.core.messages import image_type
from planloop.trace.events import FORMAT_VERSION, BlobStored, RunStarted, read_event
from planloop.trace.folder import FolderStore, file_of, summarise
from planloop.trace.store import StoredRun, StoreError, Summary, Traces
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
    """Each line is read once. A file's images stay in it until they are asked for."""

    def __init__(self, run: StoredRun) -> None:
        self._run, self._file = run, file_of(run)
        self._name = self._file or f"The run {run.key}"
        self._start_again(None)

    def _start_again(self, inode: int | None) -> None:
        self._inode = inode
        #: Tells this reading's cursors from those of an earlier one.
        self._reading = secrets.token_hex(4)
        self._offset = self._lines = 0
        self._events: list[Event] = []
        #: Each one's offset in the file, or else its content.
        self._images: dict[str, int | str] = {}
        self._outline = Outline()
        self._damage: str | None = None

    def summary(self) -> Summary:
        self._catch_up()
        return Summary.of(self._events)

    def changes(self, cursor: str = "") -> JsonObject:
        """What has changed since the answer that gave `cursor`. Raises StoreError."""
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
            content = self._images[name]
            if self._file and isinstance(content, int):
                with self._file.open("rb") as lines:
                    lines.seek(content)
                    content = json.loads(lines.readline())["content"]
            data = base64.b64decode(str(content))
        except (OSError, *_MISSHAPEN):
            return None
        return (kind, data) if (kind := image_type(data)) else None

    def images(self) -> Iterator[tuple[str, tuple[str, bytes]]]:
        return ((name, found) for name in list(self._images) if (found := self.image(name)))

    def _catch_up(self) -> None:
        if self._file:
            self._follow(self._file)
        else:
            # From the last line read, whose absence shows that the run has been deleted.
            known = bool(self._lines)
            if not (lines := self._run.traces.read(self._run.key, self._lines - known)):
                raise self._run.traces.no_run(self._run.key)
            self._read_on(f"{line}\n".encode() for line in lines[known:])
        if not self._events:
            self._run.events()  # it names the cause
            raise StoreError(f"{self._name} is damaged at line 1.")

    def _follow(self, file: Path) -> None:
        try:
            with file.open("rb") as lines:
                status = os.fstat(lines.fileno())
                if status.st_ino != self._inode or status.st_size < self._offset:
                    self._start_again(status.st_ino)
                lines.seek(self._offset)
                self._read_on(lines)
        except OSError as error:
            raise StoreError(f"{file} cannot be read: {error.strerror}.") from None

    def _read_on(self, lines: Iterable[bytes]) -> None:
        self._damage = None
        for line in lines:
            try:
                if line.strip():
                    self._take(read_event(json.loads(line)))
            except _MISSHAPEN:
                if line.endswith(b"\n"):  # else it is still being written, or was torn by a crash
                    self._damage = f"{self._name} is damaged at line {self._lines + 1}."
                return
            self._offset += len(line)
            self._lines += line.endswith(b"\n")

    def _take(self, event: Event) -> None:
        opens = isinstance(event, RunStarted) and event.format == FORMAT_VERSION
        if not (self._events or opens):
            raise ValueError("it is not a manifest of this version")
        if isinstance(event, BlobStored) and event.media_type != "application/json":
            self._images[event.id] = self._offset if self._file else event.content
            event.content = None
        self._outline.take(event, len(self._events))
        self._events.append(event)


@dataclass(frozen=True)
class _Entry:
    #: The file's size and time of change, when it was read.
    stamp: tuple[int, int]
    row: JsonObject
    words: str = ""
    problem: str | None = None
    #: The words of its prompts, replies and results. It is None until all of it has been read.
    text: str | None = None


class Catalogue:
    """A run's name is its file's, without `.jsonl`. A file is read again only if it has changed."""

    def __init__(self, store: Traces) -> None:
        self._store = store
        self._outside: dict[str, StoredRun] = {}
        self._entries: dict[str, _Entry] = {}
        self._followers: dict[str, Follower] = {}

    def add(self, run: StoredRun) -> str:
        """Show this run too, wherever it is, and return its name. Raises StoreError."""
        name = run.key
        if str(run.traces) != str(self._store):
            name = f"file:{name}"
            self._outside[name] = run
        self.follower(name).summary()
        return name

    def follower(self, name: str) -> Follower:
        follower = self._followers.pop(name, None) or Follower(self._run(name))
        self._followers[name] = follower
        if len(self._followers) > MAX_FOLLOWED:
            del self._followers[next(iter(self._followers))]
        return follower

    def page(self, query: str, group: str, number: int) -> JsonObject:
        """The runs that hold every word of `query`, newest first."""
        self._refresh()
        while True:
            found = self._matching(query.casefold().split())
            counts = Counter(entry.row["group"] for entry in found)
            found = [entry for entry in found if group in ("", entry.row["group"])]
            found.sort(key=lambda entry: entry.row["started"], reverse=True)
            pages = max(-(-len(found) // PAGE), 1)
            number = min(max(number, 1), pages)
            found = found[(number - 1) * PAGE : number * PAGE]
            # A row comes from the two ends of its trace, and none is shown on that alone.
            if not self._read_whole(found):
                break
        entries = self._entries.values()
        problems = sorted(entry.problem for entry in entries if entry.problem)
        return {
            "runs": [entry.row for entry in found],
            "page": number,
            "pages": pages,
            "counts": counts,
            "stored": len(entries) - len(problems),
            "unreadable": len(problems),
            "problems": problems[:MAX_PROBLEMS],
        }

    def _matching(self, words: list[str]) -> list[_Entry]:
        """Prompts are searched only if nothing else matches, as many runs have the same ones."""
        listed = [entry for entry in self._entries.values() if entry.row]
        if found := [entry for entry in listed if all(word in entry.words for word in words)]:
            return found
        self._read_whole(listed)
        texts = ((entry, f"{entry.words} {entry.text}") for entry in self._entries.values())
        return [entry for entry, text in texts if entry.row and all(w in text for w in words)]

    def _read_whole(self, entries: list[_Entry]) -> bool:
        """Whether any of them had not been read."""
        unread = [entry for entry in entries if entry.text is None]
        for entry in unread:
            name = entry.row["name"]
            try:
                entry = replace(entry, text=_words_in(self._run(name).events()))
            except StoreError:
                row = entry.row | {"status": "damaged", "verdict": "unchecked", "group": "damaged"}
                entry = replace(entry, row=row, words=_words_of(row), text="")
            self._entries[name] = entry
        return bool(unread)

    def _run(self, name: str) -> StoredRun:
        if name not in self._outside and not self._store.has(name):
            raise self._store.no_run(name)
        return self._outside.get(name) or StoredRun(self._store, name)

    def _refresh(self) -> None:
        known, self._entries = self._entries, {}
        if not isinstance(self._store, FolderStore):
            problems: list[str] = []
            for summary in self._store.summaries(problems.append):
                name, stamp = summary.start.id, (summary.end.seq, 0)
                same = name in known and known[name].stamp == stamp and summary.end.seq > 0
                self._entries[name] = known[name] if same else _entry(name, stamp, summary)
            self._entries |= {text: _Entry((0, 0), {}, problem=text) for text in problems}
        for name, file in self._files().items():
            try:
                status = file.stat()
            except OSError:
                continue  # it was pruned just now
            entry, stamp = known.get(name), (status.st_size, status.st_mtime_ns)
            if entry is None or entry.stamp != stamp:
                entry = self._read(name, Path(file), stamp, growing=entry is not None)
            self._entries[name] = entry

    def _files(self) -> dict[str, os.DirEntry[str] | Path]:
        outside = {name: file for name, run in self._outside.items() if (file := file_of(run))}
        if not isinstance(self._store, FolderStore):
            return {**outside}
        try:
            with os.scandir(self._store.folder) as found:
                traces = [one for one in found if one.name.endswith(".jsonl") and one.is_file()]
        except FileNotFoundError:
            traces = []
        except OSError as error:
            raise StoreError(f"{self._store} cannot be read: {error.strerror}.") from None
        return {**{one.name.removesuffix(".jsonl"): one for one in traces}, **outside}

    def _read(self, name: str, file: Path, stamp: tuple[int, int], *, growing: bool) -> _Entry:
        if not stamp[0]:
            return _Entry(stamp, {})  # its first line is on the way
        try:
            return _entry(
                name, stamp, self.follower(name).summary() if growing else summarise(file)
            )
        except StoreError as error:
            return _Entry(stamp, {}, problem=str(error))


def _entry(name: str, stamp: tuple[int, int], summary: Summary) -> _Entry:
    start, end = summary.start, summary.end
    task = start.task[:_SEARCHED]
    row = glance(summary) | {"name": name, "task": shorten(" ".join(task.split()), 200)}
    ending = shorten(f"{end.reason or ''} {end.verdict_reason or ''}", _SEARCHED)
    return _Entry(stamp, row, f"{_words_of(row)} {task} {ending}".casefold())


def _words_of(row: JsonObject) -> str:
    names = ("name", "id", "task", "model", "strategy", "status", "verdict", "group")
    return " ".join(row[name] for name in names).casefold()


def _words_in(events: Iterable[Event]) -> str:
    messages = (event.data.get("message") for event in events)
    texts = (str(one.get("content")) for one in messages if isinstance(one, dict))
    return " ".join({word for text in texts for word in text.casefold().split()})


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
