"""The differences between two copies of a project, and how they are written to a third."""

import contextlib
import os
import stat
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from planloop.toolsets.workspace.tree import Selection
from planloop.util.files import replacement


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
