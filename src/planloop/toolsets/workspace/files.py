"""What the file tools do. Every path is resolved here, and none leaves the workspace."""

import difflib
import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from typing_extensions import TypedDict

from planloop.core.results import ErrorKind, ToolResult
from planloop.core.window import DEFAULT_READING_WINDOW
from planloop.toolsets.workspace.changes import Content, put
from planloop.toolsets.workspace.text import RefusedError, TextFile, lines_of, replace_once
from planloop.toolsets.workspace.tree import Selection
from planloop.util.text import NotTextError

MAX_TEXT_BYTES = 5_000_000
MAX_LISTED = 200
#: The model reads this many matches. The value has them all.
MAX_MATCHES = 50
MAX_KEPT_MATCHES = 10_000

_SHOWN_OF_A_LINE = 200
_ROOM_FOR_A_NOTE = 80


class Match(TypedDict):
    path: str
    line: int
    text: str


class Files:
    def __init__(self, root: Path, selection: Selection) -> None:
        self._root, self._selection = Path(os.path.realpath(root)), selection
        #: How many characters the model sees of one result.
        self.room = DEFAULT_READING_WINDOW
        self.numbered = True

    def listing(self, path: str) -> ToolResult:
        start = self._name(self._existing(path))
        found = self._under(path)
        if len(found) <= MAX_LISTED:
            return ToolResult(found, text="\n".join(found))
        depth = 0 if start == "." else start.count("/") + 1
        folded: dict[str, int] = {}
        for name in found:
            parts = name.split("/")
            top = "/".join(parts[: depth + 1]) + ("/" if len(parts) > depth + 1 else "")
            folded[top] = folded.get(top, 0) + 1
        lines = [f"{top} ({n} files)" if top.endswith("/") else top for top, n in folded.items()]
        return ToolResult(found, text="\n".join(lines))

    def search(self, query: str, path: str) -> ToolResult:
        if not query.strip() or "\n" in query.strip("\r\n"):
            raise RefusedError("Search for some text within one line.")
        found = list(islice(self._matches(query.strip("\r\n"), path), MAX_KEPT_MATCHES + 1))
        if len(found) > MAX_KEPT_MATCHES:
            raise RefusedError(
                f"Over {MAX_KEPT_MATCHES:,} lines match. Narrow the query or the path."
            )
        lines = [f"{hit['path']}:{hit['line']}: {hit['text']}" for hit in found[:MAX_MATCHES]]
        if len(found) > MAX_MATCHES:
            lines.append(f"[These are the first {MAX_MATCHES}. Narrow the query or the path.]")
        return ToolResult(found, text="\n".join(lines))

    def read(self, path: str, start: int, end: int | None) -> ToolResult:
        lines = lines_of(self.text(path))
        if not lines:
            return ToolResult("", text=f"{path} is empty.")
        start = start or 1  # a model that counts from 0 means the beginning too
        if not 1 <= start <= len(lines) or (end is not None and end < start):
            raise RefusedError(f"{path} has lines 1 to {len(lines)}, and end cannot precede start.")
        wanted, shown, room = lines[start - 1 : end], [], self.room - _ROOM_FOR_A_NOTE
        for number, line in enumerate(wanted, start):
            shown.append(f"{number}\t{line}" if self.numbered else line)
            room -= len(shown[-1])
            if room < 0 and number > start:
                shown[-1] = f"[It has {len(lines)} lines. Read on with start={number}.]"
                break
        return ToolResult("".join(wanted), text="".join(shown).removesuffix("\n"))

    def edit(self, path: str, old: str, new: str) -> ToolResult:
        file = self._existing(path)
        stored = self._open(file)
        text, line = replace_once(stored.text, old, new)
        self._save(file, stored, text)
        return ToolResult(text=f"Edited {self._name(file)} at line {line}.")

    def write(self, path: str, content: str) -> ToolResult:
        file = self._resolve(path)
        if file.exists():
            self._save(file, self._open(file), content)
            return ToolResult(text=f"Replaced {self._name(file)}.")
        if path.endswith(("/", "\\")):
            raise RefusedError(f"{path} names a folder. Folders are made with their first file.")
        if blocker := next((above for above in file.parents if above.is_file()), None):
            raise RefusedError(f"{self._name(blocker)} is a file, not a folder.")
        put(file, Content(content.encode()))
        return ToolResult(text=f"Created {self._name(file)}.")

    def text(self, path: str) -> str:
        return self._open(self._existing(path)).text

    def _resolve(self, path: str) -> Path:
        if "\0" in path:
            raise RefusedError("A path cannot hold a null character.")
        given = Path(path if os.path.lexists(self._root / path) else path.replace("\\", "/"))
        # Tracebacks name files by the project's own path.
        if given.is_relative_to(self._selection.source):
            given = given.relative_to(self._selection.source)
        file = Path(os.path.realpath(self._root / given))
        # After a loop of links, realpath leaves the rest of a path unresolved.
        if not file.is_relative_to(self._root) or Path(os.path.realpath(file)) != file:
            raise RefusedError(
                f"{path} leads out of the workspace. Give a path within it.", kind=ErrorKind.REFUSED
            )
        if any(step.is_symlink() for step in (file, *file.parents)):
            raise RefusedError(f"{path} leads into a loop of links.")
        if file != self._root and self._selection.leaves_out(self._name(file)):
            raise RefusedError(f"{path} is not part of the workspace.", kind=ErrorKind.REFUSED)
        return file

    def _existing(self, path: str) -> Path:
        file = self._resolve(path)
        if file.exists():
            return file
        known = self._selection.files(self._root)
        close = [name for name in known if name.rpartition("/")[2] == file.name][:3]
        close = close or difflib.get_close_matches(self._name(file), known, n=3)
        advice = f" Close names: {', '.join(close)}" if close else ""
        raise RefusedError(
            f"There is no {path} in the workspace.{advice}", kind=ErrorKind.NOT_FOUND
        )

    def _name(self, file: Path) -> str:
        return file.relative_to(self._root).as_posix()

    def _under(self, path: str) -> list[str]:
        start = self._name(self._existing(path))
        names = self._selection.files(self._root)
        return [name for name in names if start in (".", name) or name.startswith(f"{start}/")]

    def _open(self, file: Path) -> TextFile:
        name = self._name(file)
        if not file.is_file():
            raise RefusedError(f"{name} is a folder, not a file.")
        if file.stat().st_size > MAX_TEXT_BYTES:
            raise RefusedError(f"{name} is over the limit of {MAX_TEXT_BYTES:,} bytes.")
        try:
            return TextFile.of(file.read_bytes())
        except NotTextError:
            raise RefusedError(f"{name} holds binary data, not text.") from None

    def _save(self, file: Path, stored: TextFile, text: str) -> None:
        try:
            data = stored.rewritten(text)
        except UnicodeEncodeError as error:
            raise RefusedError(
                f"{self._name(file)} is saved as {stored.encoding}, which cannot hold "
                f"{error.object[error.start]!a}. Write it as an escape."
            ) from None
        put(file, Content(data, file.stat().st_mode))

    def _matches(self, query: str, path: str) -> Iterator[Match]:
        fold = str.lower if query == query.lower() else str
        for name in self._under(path):
            try:
                text = (
                    "" if (self._root / name).is_symlink() else self._open(self._root / name).text
                )
            except RefusedError:
                continue
            for number, line in enumerate(lines_of(text) if query in fold(text) else (), 1):
                if (at := fold(line).find(query)) >= 0:
                    shown = line[max(at - _SHOWN_OF_A_LINE // 2, 0) :][:_SHOWN_OF_A_LINE]
                    yield {"path": name, "line": number, "text": shown.rstrip()}
