"""Finds notes by their words.

The index is only ever in memory, so the way words are folded can change without stranding a note.
"""

import sqlite3
import threading

from planloop.toolsets.documents import terms
from planloop.toolsets.memory.notebook import Note, Notebook

_MAX_TERMS = 500
_TABLE = "CREATE VIRTUAL TABLE words USING fts5(body, tokenize = \"porter ascii tokenchars '+#'\")"


class Index:
    def __init__(self, notebook: Notebook) -> None:
        self._notebook = notebook
        self._lock = threading.Lock()
        self._connection: sqlite3.Connection | None = None
        self._held: set[tuple[int, str]] = set()

    def search(self, query: str, limit: int) -> list[Note]:
        """The best matches first, and of equal ones the newest."""
        wanted = " OR ".join(f'"{term}"' for term in terms.parse(query).terms[:_MAX_TERMS])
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
            self._connection.execute(_TABLE)
        current = {(note["id"], note["text"]) for note in notes}
        gone = [(number,) for number, _ in self._held - current]
        new = [(n, " ".join(terms.words(text))) for n, text in sorted(current - self._held)]
        with self._connection:
            self._connection.executemany("DELETE FROM words WHERE rowid = ?", gone)
            self._connection.executemany("INSERT INTO words (rowid, body) VALUES (?, ?)", new)
        self._held = current
        return self._connection
