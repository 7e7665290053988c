"""The differences between two copies of a project, written to a third or as a patch.

A patch is one that `git apply` takes, and is always valid UTF-8.
"""

import base64
import contextlib
import hashlib
import io
import os
import re
import stat
import string
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from planloop.toolsets.workspace.text import Block, TextFile, blocks_between, lines_of
from planloop.toolsets.workspace.tree import Selection
from planloop.util.files import replacement
from planloop.util.terminal import printable
from planloop.util.text import NotTextError


class ConflictError(ValueError):
    """Files have changed since the project was copied."""


@dataclass(frozen=True)
class Content:
    """A file's bytes, or a link's target."""

    data: bytes
    mode: int = stat.S_IFREG | 0o644

    @property
    def is_link(self) -> bool:
        return stat.S_ISLNK(self.mode)

    @property
    def git_mode(self) -> str:
        return "120000" if self.is_link else "100755" if self.mode & stat.S_IXUSR else "100644"


@dataclass(frozen=True)
class Change:
    path: str
    #: None where there is no such file.
    before: Content | None
    after: Content | None


def content_of(file: Path) -> Content | None:
    try:
        mode = file.lstat().st_mode
    except (FileNotFoundError, NotADirectoryError):
        return None
    if stat.S_ISLNK(mode):
        return Content(os.fsencode(os.readlink(file)), mode)  # noqa: PTH115 - Path would tidy it
    return Content(file.read_bytes(), mode) if stat.S_ISREG(mode) else None


def alike(one: Content | None, other: Content | None) -> bool:
    """Whether a patch could tell them apart."""
    if one is None or other is None:
        return one is other
    return (one.data, one.git_mode) == (other.data, other.git_mode)


def changes_between(before: Path, after: Path, selection: Selection) -> list[Change]:
    old, new = set(selection.files(before)), set(selection.files(after))
    pairs = (
        Change(
            path,
            content_of(before / path) if path in old else None,
            content_of(after / path) if path in new else None,
        )
        for path in sorted(old | new)
    )
    return [change for change in pairs if not alike(change.before, change.after)]


def put(file: Path, content: Content) -> None:
    """Replace a file in one step, so that a crash leaves the old one or the new one."""
    file.parent.mkdir(parents=True, exist_ok=True)
    with replacement(file, sync=False) as draft:
        if content.is_link:
            draft.unlink()
            draft.symlink_to(os.fsdecode(content.data))
        else:
            draft.write_bytes(content.data)
            with contextlib.suppress(OSError, AttributeError):
                old = file.lstat()
                os.chown(draft, old.st_uid, old.st_gid)
            draft.chmod(stat.S_IMODE(content.mode))


def write_changes(root: Path, changes: Sequence[Change]) -> None:
    # Deletions come first, since a folder may take a file's place, or a file a folder's.
    for change in sorted(changes, key=lambda change: change.after is not None):
        if _behind_a_link(root, change.path):
            raise ConflictError(f"A folder above {change.path} is a link.")
        if change.after:
            put(root / change.path, change.after)
        elif content_of(root / change.path):
            (root / change.path).unlink()
            with contextlib.suppress(OSError):  # as git does, up to the first that is not empty
                for parent in PurePosixPath(change.path).parents[:-1]:
                    (root / parent).rmdir()


def apply_changes(root: Path, changes: Sequence[Change]) -> None:
    """Write all of them to the user's own folder, or else none."""
    now = {change.path: content_of(root / change.path) for change in changes}
    if all(alike(now[change.path], change.after) for change in changes):
        return
    if moved := [c.path for c in changes if not alike(now[c.path], c.before)]:
        raise ConflictError(
            f"Nothing was applied: {', '.join(moved)} changed after the project was copied."
        )
    wanted = [_keeping_permissions(change, now[change.path]) for change in changes]
    try:
        write_changes(root, wanted)
    except BaseException as error:
        made = [c for c in wanted if not alike(content_of(root / c.path), now[c.path])]
        write_changes(root, [Change(c.path, c.after, now[c.path]) for c in made])
        if isinstance(error, OSError | ConflictError):
            raise ConflictError(f"Nothing was applied: {error}") from None
        raise


def _keeping_permissions(change: Change, now: Content | None) -> Change:
    if now and change.after and now.git_mode == change.after.git_mode:
        return replace(change, after=Content(change.after.data, now.mode))
    return change


def _behind_a_link(root: Path, path: str) -> bool:
    return any((root / parent).is_symlink() for parent in PurePosixPath(path).parents[:-1])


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
