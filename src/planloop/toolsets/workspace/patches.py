"""Writes changes as a patch that `git apply` takes. It is always valid UTF-8."""

import base64
import hashlib
import io
import os
import re
import string
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from planloop.toolsets.workspace.changes import Change, Content
from planloop.toolsets.workspace.text import Block, TextFile, blocks_between, lines_of
from planloop.util.terminal import printable
from planloop.util.text import NotTextError

_CONTEXT = 3
_BINARY_LINE = 52
_NEEDS_QUOTING = re.compile(rb'[^ -~]|["\\]')


def place_in_repository(folder: Path) -> str:
    """What goes before each path: git reads them from the top of the repository."""
    top = next((above for above in (folder, *folder.parents) if (above / ".git").exists()), folder)
    return "" if top == folder else f"{folder.relative_to(top).as_posix()}/"


def as_patch(changes: Sequence[Change], place: str = "") -> str:
    parts = []
    for change in changes:
        before, after = change.before, change.after
        swapped = before and after and before.is_link != after.is_link
        for old, new in [(before, None), (None, after)] if swapped else [(before, after)]:
            parts.append(_file_patch(place + change.path, old, new))
    return "".join(parts)


def git_lines(content: Content | None) -> list[bytes]:
    return io.BytesIO(content.data).readlines() if content else []


def readable_hunks(before: Content | None, after: Content | None) -> str:
    """The difference for a person to read, whatever the file's encoding."""
    try:
        old, new = (lines_of(TextFile.of(c.data if c else b"").text) for c in (before, after))
    except NotTextError:
        return ""
    return b"".join(_hunks([*map(str.encode, old)], [*map(str.encode, new)])).decode()


def _file_patch(path: str, before: Content | None, after: Content | None) -> str:
    old_name, new_name = _quoted(f"a/{path}"), _quoted(f"b/{path}")
    header = f"diff --git {old_name} {new_name}\n{_modes(before, after)}"
    hunks = b"".join(_hunks(git_lines(before), git_lines(after)))
    if not hunks:
        return header
    if b"\0" in hunks or hunks.decode(errors="ignore").encode() != hunks:
        # git passes over what comes before a header, so the change can still be reviewed.
        shown = printable(readable_hunks(before, after))
        remark = "".join(f"# {line}" for line in lines_of(shown))
        index = f"index {_blob_id(before)}..{_blob_id(after)}\n"
        return f"{remark}{header}{index}GIT binary patch\n{_literal(after)}{_literal(before)}"
    end = "\t" if " " in path else ""
    old_name, new_name = (
        old_name + end if before else "/dev/null",
        new_name + end if after else "/dev/null",
    )
    return f"{header}--- {old_name}\n+++ {new_name}\n{hunks.decode()}"


def _modes(before: Content | None, after: Content | None) -> str:
    if before and after:
        changed = before.git_mode != after.git_mode
        return f"old mode {before.git_mode}\nnew mode {after.git_mode}\n" if changed else ""
    if after:
        return f"new file mode {after.git_mode}\n"
    return f"deleted file mode {before.git_mode}\n" if before else ""


def _quoted(name: str) -> str:
    escaped = _NEEDS_QUOTING.sub(lambda found: b"\\%03o" % found[0][0], os.fsencode(name)).decode()
    return name if escaped == name else f'"{escaped}"'


def _hunks(old: list[bytes], new: list[bytes]) -> Iterator[bytes]:
    groups: list[list[Block]] = []
    for block in blocks_between(old, new):
        if not groups or block.start - groups[-1][-1].end > 2 * _CONTEXT:
            groups.append([])
        groups[-1].append(block)
    for group in groups:
        first, last = group[0], group[-1]
        lead, trail = min(_CONTEXT, first.start), min(_CONTEXT, len(old) - last.end)
        yield b"@@ -%s +%s @@\n" % (
            _span(first.start - lead, last.end + trail),
            _span(first.new_start - lead, last.new_end + trail),
        )
        at = first.start - lead
        for block in group:
            yield from _marked(b" ", old[at : block.start])
            yield from _marked(b"-", old[block.start : block.end])
            yield from _marked(b"+", new[block.new_start : block.new_end])
            at = block.end
        yield from _marked(b" ", old[at : at + trail])


def _span(start: int, end: int) -> bytes:
    return b"%d,%d" % (start + (end > start), end - start)


def _marked(sign: bytes, lines: list[bytes]) -> Iterator[bytes]:
    for line in lines:
        yield sign + line + (b"" if line.endswith(b"\n") else b"\n\\ No newline at end of file\n")


def _blob_id(content: Content | None) -> str:
    if content is None:
        return "0" * 40
    blob = b"blob %d\0%s" % (len(content.data), content.data)
    return hashlib.sha1(blob, usedforsecurity=False).hexdigest()


def _literal(content: Content | None) -> str:
    data = content.data if content else b""
    packed, lengths = zlib.compress(data), string.ascii_uppercase + string.ascii_lowercase
    chunks = (packed[at : at + _BINARY_LINE] for at in range(0, len(packed), _BINARY_LINE))
    lines = (f"{lengths[len(c) - 1]}{base64.b85encode(c, pad=True).decode()}\n" for c in chunks)
    return f"literal {len(data)}\n{''.join(lines)}\n"
