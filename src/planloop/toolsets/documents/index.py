"""Keeps the index in step with the folder."""

import hashlib
import sqlite3
import threading
import time
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import NamedTuple, TypeVar

from planloop.toolsets.documents import formats
from planloop.toolsets.documents.database import Database, transaction
from planloop.toolsets.documents.document import Document, UnreadableError
from planloop.toolsets.documents.folder import File, cause, scan
from planloop.toolsets.documents.passages import Passage, split
from planloop.toolsets.documents.terms import words

T = TypeVar("T")

# Files are read outside any transaction and written in batches, so other writers wait little.
_BATCH_SECONDS = 0.25


class AbandonedError(Exception):
    """The run that asked has ended."""


class _Update(NamedTuple):
    source: str
    stamp: str
    digest: str
    problem: str
    missing: str
    #: Each passage with its words, column by column.
    passages: list[tuple[Passage, tuple[str, str, str]]] | None


class Index:
    """One folder's index, for any number of threads."""

    def __init__(self, root: Path, *, kept: bool = True) -> None:
        self._root = root
        self._database = Database(root, kept=kept)
        self._lock = threading.Lock()

    def consult(
        self,
        question: Callable[[sqlite3.Connection, dict[str, str]], T],
        abandoned: threading.Event,
    ) -> tuple[T, list[str]]:
        """Catch up with the folder, then ask `question`. Returns its answer, and the warnings.

        The question is given the index and, for each file that cannot be read, the cause.
        """

        def work(connection: sqlite3.Connection) -> tuple[T, list[str]]:
            problems = self._refresh(connection, abandoned)
            with transaction(connection, write=False):
                problems |= connection.execute(
                    "SELECT source, problem FROM files WHERE problem > ''"
                )
                partly = connection.execute("SELECT source, missing FROM files WHERE missing > ''")
                warnings = [f"{source} was not read: {why}." for source, why in problems.items()]
                warnings += [f"{source} was read only in part: {why}." for source, why in partly]
                return question(connection, problems), sorted(warnings)

        with self._lock:
            if abandoned.is_set():
                raise AbandonedError
            answer, warnings = self._database.run(work)
            if trouble := self._database.trouble:
                warnings.append(f"The document index is in memory and will not be kept: {trouble}.")
            return answer, warnings

    def close(self) -> None:
        with self._lock:
            self._database.close()

    def _refresh(
        self, connection: sqlite3.Connection, abandoned: threading.Event
    ) -> dict[str, str]:
        """Returns the problems that are not stored, since they can end with no change to a file."""
        stamps = dict(connection.execute("SELECT source, stamp FROM files"))
        listing = scan(self._root)
        batch: list[_Update] = []
        began = time.monotonic()
        for source, file in listing.files.items():
            if stamps.get(source) == file.stamp:
                continue
            if abandoned.is_set():
                raise AbandonedError
            try:
                batch.append(_examine(connection, source, file))
            except OSError as error:
                listing.problems[source] = cause(error)
            if time.monotonic() - began > _BATCH_SECONDS:
                _write(connection, batch, gone=set())
                batch, began = [], time.monotonic()
        _write(connection, batch, gone=stamps.keys() - (listing.files.keys() - listing.problems))
        return listing.problems


def _examine(connection: sqlite3.Connection, source: str, file: File) -> _Update:
    # With no stamp, the file is looked at again next time, and its digest tells if it changed.
    stamp = file.stamp if file.is_settled() else ""
    data = file.read()
    digest = hashlib.sha256(data).hexdigest()
    same = "SELECT 1 FROM files WHERE source = ? AND digest = ?"
    if connection.execute(same, (source, digest)).fetchall():
        return _Update(source, stamp, digest, "", "", passages=None)
    try:
        document, problem = formats.read_document(source, data), ""
    except UnreadableError as error:
        document, problem = Document(""), str(error)
    name, own = words(str(PurePosixPath(source).with_suffix(""))), words(document.title)[:40]
    title = " ".join(name if name[-len(own) :] == own else name + own)
    passages = [
        (passage, (title, " ".join(words(passage.heading)), " ".join(words(passage.text))))
        for passage in split(document)
    ]
    return _Update(source, stamp, digest, problem, document.missing, passages)


def _write(connection: sqlite3.Connection, updates: list[_Update], gone: set[str]) -> None:
    if not updates and not gone:
        return
    with transaction(connection, write=True):
        for source in gone:
            _forget(connection, source)
        for update in updates:
            if update.passages is None:
                restamp = "UPDATE files SET stamp = ? WHERE source = ? AND digest = ?"
                connection.execute(restamp, (update.stamp, update.source, update.digest))
                continue
            _forget(connection, update.source)
            connection.execute("INSERT INTO files VALUES (?, ?, ?, ?, ?)", update[:5])
            for passage, columns in update.passages:
                row = connection.execute(
                    "INSERT INTO passages VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)",
                    (update.source, *passage),
                )
                connection.execute(
                    "INSERT INTO words (rowid, title, heading, body) VALUES (?, ?, ?, ?)",
                    (row.lastrowid, *columns),
                )


def _forget(connection: sqlite3.Connection, source: str) -> None:
    for (row,) in connection.execute("SELECT id FROM passages WHERE source = ?", (source,)):
        connection.execute("DELETE FROM words WHERE rowid = ?", (row,))
    connection.execute("DELETE FROM passages WHERE source = ?", (source,))
    connection.execute("DELETE FROM files WHERE source = ?", (source,))


def sources(connection: sqlite3.Connection) -> list[str]:
    return [source for (source,) in connection.execute("SELECT source FROM files")]


def text_of(connection: sqlite3.Connection, source: str) -> str:
    rows = connection.execute(
        "SELECT text FROM passages WHERE source = ? ORDER BY start", (source,)
    )
    return "".join(text for (text,) in rows)
