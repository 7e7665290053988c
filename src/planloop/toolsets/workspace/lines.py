"""Finds the stretches in which two lists of lines differ."""

import difflib
from collections.abc import Sequence
from typing import NamedTuple, TypeVar

Line = TypeVar("Line", str, bytes)

# Above this, difflib needs its shortcut for common lines, or takes minutes.
_EXACT_LINES = 2000


class Block(NamedTuple):
    """`old[start:end]` became `new[new_start:new_end]`."""

    start: int
    end: int
    new_start: int
    new_end: int


def blocks_between(old: Sequence[Line], new: Sequence[Line]) -> list[Block]:
    head = _shared(old, new)
    tail = _shared(old[head:][::-1], new[head:][::-1])
    one, other = old[head : len(old) - tail], new[head : len(new) - tail]
    matcher = difflib.SequenceMatcher(None, one, other, autojunk=len(other) > _EXACT_LINES)
    return [
        Block(*(head + index for index in span))
        for kind, *span in matcher.get_opcodes()
        if kind != "equal"
    ]


def _shared(one: Sequence[Line], other: Sequence[Line]) -> int:
    differing = (n for n, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differing, min(len(one), len(other)))
