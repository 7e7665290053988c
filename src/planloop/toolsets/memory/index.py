"""Finds notes by their words.

The index is only ever in memory, so the way words are folded can change without stranding a note.
"""

import sqlite3
import threading

from planloop.toolsets.memory.notebook import Note, Notebook
from planloop.util import fulltext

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
