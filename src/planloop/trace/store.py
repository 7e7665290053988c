"""Where traces are kept: the `Store` that a user can write, and how planloop reads any of them."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from planloop.core.event import Event
from planloop.core.status import Status, describe
from planloop.trace.events import FORMAT_VERSION, RunEnded, RunStarted, read_event, usage_of
from planloop.trace.index import active_seconds, ending_of
from planloop.util.files import home
from planloop.util.redaction import mask_credentials
from planloop.util.values import JsonObject, shorten


class StoreError(ValueError):
    """The store cannot be reached, or a trace in it cannot be read."""


class RunNotFound(StoreError):
    """The store has no such run."""


class RunInUse(StoreError):
    """The run is going on, in this process or another."""


@dataclass(frozen=True)
class Query:
    """Which runs to list. Each field that is set must match."""

    status: str | None = None
    metadata: Mapping[str, Any] = field(default_factory=dict)
    #: The id of a conversation's first run.
    conversation: str | None = None


class Lease(Protocol):
    """The sole right to change one run. It must end when its holder's process does."""

    def append(self, lines: Sequence[str]) -> None:
        """Add all of the lines or none. On return they must survive a crash."""

    def delete(self) -> None:
        """Remove the run's lines."""

    def release(self) -> None:
        """Give the run up."""


@runtime_checkable
class Store(Protocol):
    """Keeps each run as lines of JSON text. The methods may block, and are called from threads."""

    def lock(self, run_id: str) -> Lease:
        """Take a run, new or old, without waiting. Raise `RunInUse` if it has a holder."""

    def read(self, run_id: str, start: int = 0) -> Sequence[str]:
        """A run's lines, without the first `start`. An unknown run has none."""

    def runs(self, query: Query) -> Iterable[tuple[str, str]]:
        """The first and the last line of each run. It may leave out those that do not match."""


@dataclass(frozen=True)
class Summary:
    """A stored run at a glance. One with no ending is still going, or was killed."""

    start: RunStarted
    end: RunEnded

    @classmethod
    def of(cls, events: Sequence[Event]) -> "Summary":
        start = events[0]
        assert isinstance(start, RunStarted)
        return cls(start, ending_of(events) or _missing_ending(events))

    @property
    def record(self) -> JsonObject:
        """What `--json` prints."""
        names = ("status", "reason", "answer", "verdict", "usage")
        return {"id": self.start.id} | {name: self.end.data[name] for name in names}

    def matches(self, query: Query) -> bool:
        start = self.start
        return (
            query.status in (None, self.end.status)
            and query.conversation in (None, start.first_turn)
            and all(item in start.metadata.items() for item in query.metadata.items())
        )


def _missing_ending(events: Sequence[Event]) -> RunEnded:
    return RunEnded(
        time=events[-1].time,
        status=Status.UNFINISHED.value,
        reason="The trace has no ending: the run is still going, or its process was killed.",
        answer=None,
        verdict="unchecked",
        usage=vars(usage_of(events, active_seconds(events))),
    )


def read_line(line: str | bytes, name: object, number: int) -> Event:
    """Line `number`, from 1, of the trace `name`. Raises StoreError."""
    try:
        record = json.loads(line)
        if number > 1 or (record["type"], record["format"]) == (RunStarted.kind, FORMAT_VERSION):
            return read_event(record)
    except (ValueError, RecursionError):
        raise StoreError(f"{name} is damaged at line {number}.") from None
    except (TypeError, KeyError):
        record = {}
    if record.get("type") != RunStarted.kind:
        raise StoreError(f"{name} is not a planloop trace.")
    raise StoreError(
        f"{name} has format version {record['format']}, and this planloop reads "
        f"version {FORMAT_VERSION}: upgrade planloop to open it."
    )


@contextmanager
def failures_of(store: object) -> Iterator[None]:
    """A store raises whatever its client library does."""
    try:
        yield
    except StoreError:
        raise
    except Exception as error:
        cause = shorten(" ".join(mask_credentials(describe(error)).split()), 400)
        raise StoreError(f"The store {store} failed: {cause}") from None


class Traces:
    """A store's runs as events. Every method may block, and raises StoreError."""

    def __init__(self, store: Store) -> None:
        self.store = store

    def __str__(self) -> str:
        has_name = type(self.store).__str__ is not object.__str__
        return str(self.store) if has_name else type(self.store).__name__

    def lock(self, key: str) -> Lease:
        with failures_of(self):
            return self.store.lock(key)

    def read(self, key: str, start: int = 0) -> Sequence[str]:
        with failures_of(self):
            return self.store.read(key, start)

    def events(self, key: str) -> list[Event]:
        if not (lines := self.read(key) if is_id(key) else ()):
            raise self.no_run(key)
        return [read_line(line, f"The run {key}", n) for n, line in enumerate(lines, 1)]

    def summaries(self, warn: Callable[[str], None], query: Query | None = None) -> list[Summary]:
        """The runs that match, newest first. A damaged trace is reported and hides no other."""
        query = query or Query()
        found = [one for one in self._summaries(warn, query) if one.matches(query)]
        return sorted(found, key=lambda summary: summary.start.time, reverse=True)

    def _summaries(self, warn: Callable[[str], None], query: Query) -> Iterator[Summary]:
        with failures_of(self):
            ends = list(self.store.runs(query))
        for first, last in ends:
            try:
                start = read_line(first, f"A run in {self}", 1)
                end = read_line(last, f"The run {start.data['id']}", 2)
                is_over = isinstance(end, RunEnded)
                yield Summary.of([start, end] if is_over else self.events(start.data["id"]))
            except StoreError as error:
                warn(str(error))

    def find(self, name: str) -> "StoredRun":
        """The run that `name` means: an id, `last`, or a unique start or end of an id."""
        if self.has(name):
            return StoredRun(self, name)
        keys = Traces.keys(self) if name == "last" else self.keys()
        matches = [key for key in keys if name and (key.startswith(name) or key.endswith(name))]
        if not (matches := keys[:1] if name == "last" else matches):
            raise self.no_run(name)
        if len(matches) > 1:
            raise StoreError(f"{len(matches)} runs match {name!r}: give more of the id.")
        return StoredRun(self, matches[0])

    def has(self, key: str) -> bool:
        return is_id(key) and bool(self.read(key))

    def keys(self) -> list[str]:
        """Newest first, unless a subclass has a quicker way."""
        return [summary.start.id for summary in self.summaries(lambda _: None)]

    def files(self, key: str) -> Path:
        """Where a run's toolsets keep their files on this machine."""
        return home().absolute() / "files" / key

    def no_run(self, name: str) -> RunNotFound:
        return RunNotFound(f"There is no run {shorten(name, 80)!r} in {self}.")


def is_id(text: str) -> bool:
    """An id may come from a web request, and becomes a file's name."""
    return 0 < len(text) <= 200 and text.replace("-", "0").replace("_", "0").isalnum()


@dataclass(frozen=True)
class StoredRun:
    traces: Traces
    #: Its id, unless its file has been renamed.
    key: str

    def events(self) -> list[Event]:
        return self.traces.events(self.key)

    @property
    def files(self) -> Path:
        return self.traces.files(self.key)
