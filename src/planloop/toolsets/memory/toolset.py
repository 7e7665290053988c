"""The Memory toolset and its two tools."""

import os
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path

from planloop.core.results import ErrorKind, ToolError, ToolResult
from planloop.core.tools import tool
from planloop.core.toolset import Toolset
from planloop.toolsets.memory.notebook import Index, Note, Notebook
from planloop.util.threads import in_thread

_OFFERED = 5
_RECALLED = 10


class Memory(Toolset):
    """Notes that an agent keeps across runs. Those that match a task are shown at its start.

    Args:
        file: A SQLite file. It is made when the first note is saved.
        prefix: Put before the name of each of its tools.
    """

    tool_names = ("remember", "recall")
    _reads_as_prose = True

    def __init__(self, file: str | os.PathLike[str], *, prefix: str = "") -> None:
        super().__init__(prefix=prefix)
        path = Path(os.path.realpath(Path(file).expanduser()))
        if path.is_dir():
            raise IsADirectoryError(f"Memory needs a file, and {os.fspath(file)!r} is a folder.")
        self._notebook = Notebook(path)
        self._notebook.check()
        self._index = Index(self._notebook)

    def notes(self) -> list[Note]:
        """Every note, newest first, as a dictionary with `id`, `text` and `date`."""
        return self._notebook.notes()

    def forget(self, note_id: int, /) -> bool:
        """Delete a note, and return whether it was there."""
        return self._notebook.delete(note_id)

    @asynccontextmanager
    async def open(self, folder: Path) -> AsyncIterator["Notes"]:
        async with self:
            await in_thread(self._notebook.check)
            yield Notes(self._notebook, self._index)

    async def stop(self) -> None:
        await in_thread(self._index.close)


class Notes:
    """One run's tools."""

    def __init__(self, notebook: Notebook, index: Index) -> None:
        self.tools: list[Callable[..., object]] = [self.remember, self.recall]
        self._notebook = notebook
        self._index = index

    def observe(self, task: str) -> str:
        found = self._index.search(task, _OFFERED)
        return (
            f"Notes from earlier runs, which may be out of date:\n{_show(found)}" if found else ""
        )

    def remember(self, note: str) -> str:
        """Save one short fact for later runs, in words that make sense alone."""
        try:
            return "Saved." if self._notebook.add(note) else "That note was saved already."
        except (OSError, ValueError) as error:  # its transaction was rolled back
            raise ToolError(str(error), kind=ErrorKind.UNAVAILABLE) from None

    @tool(read_only=True, returns=list[Note])
    def recall(self, query: str) -> ToolResult:
        """Find saved notes by their words."""
        if query.strip():
            found = self._index.search(query, _RECALLED)
        else:
            found = self._notebook.notes()[:_RECALLED]
        return ToolResult(found, text=_show(found))


def _show(notes: list[Note]) -> str:
    # Indented, so that a line inside a note cannot pass for another note.
    return "\n".join(f"- [{note['date']}] " + note["text"].replace("\n", "\n  ") for note in notes)
