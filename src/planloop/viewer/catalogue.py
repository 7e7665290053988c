"""The stored runs: searched, counted, and cut into pages."""

import os
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from planloop.trace.store import Store, Summary, TraceError, summarise
from planloop.util.values import JsonObject, shorten
from planloop.viewer.follower import Follower
from planloop.viewer.summary import glance

PAGE = 50
MAX_FOLLOWED = 16
MAX_PROBLEMS = 20
#: How much of a task a search looks at.
_SEARCHED = 2000


@dataclass(frozen=True)
class _Entry:
    #: The file's size and time of change, when it was read.
    stamp: tuple[int, int]
    row: JsonObject
    words: str = ""
    problem: str | None = None


class Catalogue:
    """A run's name is its file's, without `.jsonl`. A file is read again only if it has changed."""

    def __init__(self, store: Store) -> None:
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
