"""The SQLite file of notes, and the index that finds them by their words.

The file is the user's data: nothing here repairs or replaces it. The index is only ever in memory,
so the way words are folded can change without stranding a note.
"""

import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from typing_extensions import TypedDict

from planloop.core.results import ErrorKind, ToolError
from planloop.util import fulltext
from planloop.util.schemas import Prose
from planloop.util.text import clean

#: Raise it with any change to the table, and go on reading every earlier version.
VERSION = 1
MAX_NOTES = 10_000
MAX_NOTE_CHARACTERS = 1000

_APPLICATION_ID = int.from_bytes(b"plnm")
_WAIT_SECONDS = 30.0
_NEW_FILE = (
    # AUTOINCREMENT, so that a deleted note's id never comes to mean another.
    "CREATE TABLE notes (id INTEGER PRIMARY KEY AUTOINCREMENT, text TEXT NOT NULL UNIQUE, "
    "saved TEXT NOT NULL)",
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {VERSION}",
)
# Closing a file drops this process's SQLite locks on it, so none is opened while it is being made.
_creating = threading.Lock()


class Note(TypedDict):
    id: int
    text: Prose
    date: str


class Notebook:
    """Each operation has a connection of its own, so any thread or process may use the file."""

    def __init__(self, file: Path) -> None:
        self._file = file

    def check(self) -> None:
        """Raise ValueError if the file exists and is damaged, foreign or newer."""
        with self._transaction(write=False) as connection:
            if connection and connection.execute("PRAGMA quick_check(1)").fetchone()[0] != "ok":
                raise self._refusal("is damaged")

    def notes(self) -> list[Note]:
        """All of them, newest first."""
        with self._transaction(write=False) as connection:
            query = "SELECT id, text, saved FROM notes ORDER BY saved DESC, id DESC"
            rows = connection.execute(query).fetchall() if connection else []
        return [Note(id=number, text=text, date=saved[:10]) for number, text, saved in rows]

    def add(self, text: str) -> bool:
        """Keep a note, and return whether it is new. One that is not gets today's date."""
        text = clean(text.encode(errors="replace").decode()).strip()
        if not 0 < len(text) <= MAX_NOTE_CHARACTERS:
            raise ToolError(
                f"A note has 1 to {MAX_NOTE_CHARACTERS:,} characters, not {len(text)}.",
                kind=ErrorKind.BAD_ARGUMENTS,
            )
        row = (time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()), text)
        with self._transaction(write=True) as connection:
            assert connection
            if connection.execute("UPDATE notes SET saved = ? WHERE text = ?", row).rowcount:
                return False
            if connection.execute("SELECT count(*) FROM notes").fetchone()[0] >= MAX_NOTES:
                raise ToolError(
                    f"The memory is full: its owner must delete some of {MAX_NOTES:,}.",
                    kind=ErrorKind.UNAVAILABLE,
                )
            connection.execute("INSERT INTO notes (saved, text) VALUES (?, ?)", row)
        return True

    def delete(self, number: int) -> bool:
        if not self._file.exists():
            return False
        with self._transaction(write=True) as connection:
            assert connection
            return connection.execute("DELETE FROM notes WHERE id = ?", (number,)).rowcount > 0

    @contextmanager
    def _transaction(self, *, write: bool) -> Iterator[sqlite3.Connection | None]:
        """Yields None to a reader if nothing was ever written."""
        with _creating:
            exists = self._file.exists()
            if write and not exists:
                self._file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                self._file.touch(mode=0o600)  # SQLite gives its journal the same mode
        if not (exists or write):
            yield None
            return
        address = f"{self._file.as_uri()}?mode=rw"
        try:
            connection = sqlite3.connect(address, _WAIT_SECONDS, isolation_level=None, uri=True)
            with closing(connection), connection:
                connection.execute("PRAGMA secure_delete = ON")
                connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                new = self._is_new(connection)
                if new and write:
                    self._file.chmod(0o600)
                    for statement in _NEW_FILE:
                        connection.execute(statement)
                yield None if new and not write else connection
        except sqlite3.DatabaseError as error:
            code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR) & 0xFF
            if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR):
                raise self._refusal(f"is damaged, or is not a memory file ({error})") from None
            raise OSError(f"The memory file {self._file} cannot be used: {error}.") from None

    def _is_new(self, connection: sqlite3.Connection) -> bool:
        (owner,) = connection.execute("PRAGMA application_id").fetchone()
        (version,) = connection.execute("PRAGMA user_version").fetchone()
        if not self._file.stat().st_size:
            return True
        if owner != _APPLICATION_ID or version < 1:
            raise self._refusal("is not a memory file")
        if version > VERSION:
            raise self._refusal(f"has format {version}, which needs a newer planloop")
        return False

    def _refusal(self, problem: str) -> ValueError:
        return ValueError(f"{self._file} {problem}. It has been left as it is.")


_MAX_TERMS = 500


class Index:
    def __init__(self, notebook: Notebook) -> None:
        self._notebook = notebook
        self._lock = threading.Lock()
        self._connection: sqlite3.Connection | None = None
        self._held: set[tuple[int, str]] = set()

    def search(self, query: str, limit: int) -> list[Note]:
        """The best matches first, and of equal ones the newest."""
        wanted = " OR ".join(f'"{term}"' for term in fulltext.parse(query).terms[:_MAX_TERMS])
        with self._lock:
            notes = self._notebook.notes()
            if not wanted or not notes:
                return []
            matches = "SELECT rowid, rank FROM words WHERE words MATCH ?"
            ranks = dict(self._caught_up(notes).execute(matches, (wanted,)))
        found = [note for note in notes if note["id"] in ranks]
        return sorted(found, key=lambda note: ranks[note["id"]])[:limit]

    def close(self) -> None:
        with self._lock:
            if self._connection:
                self._connection.close()
            self._connection, self._held = None, set()

    def _caught_up(self, notes: list[Note]) -> sqlite3.Connection:
        if not self._connection:
            self._connection = sqlite3.connect(":memory:", check_same_thread=False)
            fulltext.create_index(self._connection, "body")
        current = {(note["id"], note["text"]) for note in notes}
        with self._connection:
            for number, _ in self._held - current:
                fulltext.remove_row(self._connection, number)
            for number, text in sorted(current - self._held):
                fulltext.add_row(self._connection, number, body=" ".join(fulltext.words(text)))
        self._held = current
        return self._connection
