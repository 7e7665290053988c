"""The SQLite file that holds a folder's index, and what to do when it cannot be used."""

import os
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from planloop.util.files import cache_folder
from planloop.util.values import digest_bytes

T = TypeVar("T")

#: Raise it with any change to the tables, or to the text, passages or words that a file gives.
VERSION = 2

_WAIT_SECONDS = 30.0
_TABLES = (
    "CREATE TABLE files (source TEXT PRIMARY KEY, stamp TEXT, digest TEXT, problem TEXT, "
    "missing TEXT)",
    "CREATE TABLE passages (id INTEGER PRIMARY KEY, source TEXT, start INTEGER, text TEXT, "
    "lead INTEGER, title TEXT, heading TEXT, linked REAL)",
    "CREATE INDEX passages_of_file ON passages (source, start)",
    "CREATE VIRTUAL TABLE words USING fts5"
    "(title, heading, body, tokenize = \"porter ascii tokenchars '+#'\")",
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
                    for statement in (*_TABLES, f"PRAGMA user_version = {VERSION}"):
                        connection.execute(statement)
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
