"""The SQLite file that holds a folder's index, kept in step with the folder."""

import hashlib
import os
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import NamedTuple, TypeVar

from planloop.toolsets.documents import formats
from planloop.toolsets.documents.document import Document, UnreadableError, split
from planloop.toolsets.documents.folder import File, cause, scan
from planloop.toolsets.documents.ranking import Entry, create_tables
from planloop.util.files import cache_folder
from planloop.util.fulltext import remove_row, words
from planloop.util.values import digest_bytes

T = TypeVar("T")

#: Raise it with any change to the tables, or to the text, passages or words that a file gives.
VERSION = 4

_WAIT_SECONDS = 30.0
_FILES = (
    "CREATE TABLE files (source TEXT PRIMARY KEY, stamp TEXT, digest TEXT, problem TEXT, "
    "missing TEXT)"
)


class Database:
    """Use it from one thread at a time. Other processes may have the same file open."""

    def __init__(self, root: Path, *, kept: bool = True) -> None:
        self._root, self._kept = root, kept
        self._file: Path | None = None
        self._connection: sqlite3.Connection | None = None
        #: Why the index is in memory, if it is.
        self.trouble = ""

    def run(self, work: Callable[[sqlite3.Connection], T]) -> T:
        """Do `work`. If the file fails, do it again on a new file, and then in memory."""
        for last_try in (False, True):
            if self.trouble or not self._kept:
                break
            try:
                self._connection = self._connection or self._open_file()
                return work(self._connection)
            except (sqlite3.Error, OSError, UnicodeDecodeError) as error:
                self.close()
                if last_try or _is_busy(error) or not self._discard():
                    self.trouble = str(error)
        self._connection = self._connection or _connect(":memory:")
        return work(self._connection)

    def close(self) -> None:
        """Let go of the file. An index in memory is kept, since it would have to be built again."""
        if self._connection and not self.trouble:
            self._connection.close()
            self._connection = None

    def _open_file(self) -> sqlite3.Connection:
        folder = Path(os.path.realpath(cache_folder() / "documents"))
        if folder.is_relative_to(self._root):
            raise OSError("the cache is inside the folder of documents, which is never written to")
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._file = folder / f"{digest_bytes(os.fsencode(self._root))}.sqlite"
        # Opening and closing an existing file would drop this process's SQLite locks on it.
        if not self._file.exists():
            self._file.touch(mode=0o600)  # SQLite gives its side files the same mode
        return _connect(self._file)

    def _discard(self) -> bool:
        if self._file is None:
            return False
        try:
            for ending in ("-wal", "-shm", ""):
                Path(f"{self._file}{ending}").unlink(missing_ok=True)
        except OSError:
            return False
        return True


@contextmanager
def transaction(connection: sqlite3.Connection, *, write: bool) -> Iterator[None]:
    """Readers see one state throughout, and a write happens wholly or not at all."""
    connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
    with connection:
        yield


def _connect(file: Path | str) -> sqlite3.Connection:
    connection = sqlite3.connect(
        file, timeout=_WAIT_SECONDS, isolation_level=None, check_same_thread=False
    )
    try:
        _use_log(connection)
        if _version(connection) == 0:
            with transaction(connection, write=True):
                if _version(connection) == 0:  # another process may have got there first
                    connection.execute(_FILES)
                    create_tables(connection)
                    connection.execute(f"PRAGMA user_version = {VERSION}")
        if _version(connection) != VERSION:
            raise sqlite3.DatabaseError("the index is of another version")
    except BaseException:
        connection.close()
        raise
    return connection


def _use_log(connection: sqlite3.Connection) -> None:
    """With a write-ahead log, a search need not wait for another process's indexing."""
    deadline = time.monotonic() + _WAIT_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            break
        except sqlite3.OperationalError as error:  # SQLite does not wait for this lock itself
            if not _is_busy(error) or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
    connection.execute("PRAGMA synchronous = NORMAL")
    connection.execute("PRAGMA cache_size = -16000")


def _version(connection: sqlite3.Connection) -> int:
    return int(connection.execute("PRAGMA user_version").fetchone()[0])


def _is_busy(error: Exception) -> bool:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY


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
    passages: list[Entry] | None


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
    title = name if name[-len(own) :] == own else name + own
    passages = [Entry(passage, title) for passage in split(document)]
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
            for entry in update.passages:
                entry.add_to(connection, update.source)


def _forget(connection: sqlite3.Connection, source: str) -> None:
    for (row,) in connection.execute("SELECT id FROM passages WHERE source = ?", (source,)):
        remove_row(connection, row)
    connection.execute("DELETE FROM passages WHERE source = ?", (source,))
    connection.execute("DELETE FROM files WHERE source = ?", (source,))


def sources(connection: sqlite3.Connection) -> list[str]:
    return [source for (source,) in connection.execute("SELECT source FROM files")]


def text_of(connection: sqlite3.Connection, source: str) -> str:
    rows = connection.execute(
        "SELECT text FROM passages WHERE source = ? ORDER BY start", (source,)
    )
    return "".join(text for (text,) in rows)
