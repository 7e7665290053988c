"""Splits changes into the smallest parts that can be undone one at a time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from planloop.jobs.fix.result import Edit
from planloop.toolsets.workspace.changes import Change, Content
from planloop.toolsets.workspace.patches import git_lines
from planloop.toolsets.workspace.text import Block, TextFile, blocks_between, lines_of


@dataclass(frozen=True, eq=False)
class Hunk:
    """One unbroken stretch of changed lines. git would join it with any that lie near it."""

    change: Change
    #: None if the change cannot be split: a new or deleted file, a link, or a change of mode.
    block: Block | None = None

    @property
    def edit(self) -> Edit:
        change = join([self])[0]
        old, new = (_readable(content) for content in (change.before, change.after))
        blocks = blocks_between(old, new)
        return Edit(
            path=change.path,
            line=blocks[0].start + 1 if blocks else 1,
            old="".join(line for b in blocks for line in old[b.start : b.end]),
            new="".join(line for b in blocks for line in new[b.new_start : b.new_end]),
        )


def split(changes: Sequence[Change]) -> list[Hunk]:
    hunks = []
    for change in changes:
        before, after = change.before, change.after
        if before and after and not (before.is_link or after.is_link) and _is_lines(before, after):
            blocks = blocks_between(git_lines(before), git_lines(after))
            hunks += [Hunk(change, block) for block in blocks]
            hunks += [Hunk(_mode_only(before, after, change))] * (before.git_mode != after.git_mode)
        else:
            hunks.append(Hunk(change))
    return hunks


def join(hunks: Sequence[Hunk]) -> list[Change]:
    """The changes that hold only these hunks, which are in the order that `split` gave."""
    return [_joined(list(own)) for _, own in groupby(hunks, key=lambda hunk: hunk.change.path)]


def _joined(hunks: list[Hunk]) -> Change:
    change = hunks[0].change
    if hunks[0].block is None:
        return change
    assert change.before and change.after
    lines, new = git_lines(change.before), git_lines(change.after)
    for block in filter(None, (hunk.block for hunk in reversed(hunks))):
        lines[block.start : block.end] = new[block.new_start : block.new_end]
    mode = change.after.mode if hunks[-1].block is None else change.before.mode
    return replace(change, after=Content(b"".join(lines), mode))


def _is_lines(before: Content, after: Content) -> bool:
    """In UTF-16 a line feed's byte ends no line, and binary data has no lines."""
    return b"\0" not in before.data and b"\0" not in after.data


def _mode_only(before: Content, after: Content, change: Change) -> Change:
    return replace(change, after=Content(before.data, after.mode))


def _readable(content: Content | None) -> list[str]:
    try:
        return lines_of(TextFile.of(content.data).text) if content else []
    except ValueError:
        return ["(binary data)\n"]
