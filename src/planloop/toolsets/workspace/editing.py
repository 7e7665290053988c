"""Replaces the one place where a text occurs, and explains a miss."""

import difflib
import heapq
import re
from itertools import islice

from planloop.core.results import ErrorKind, ToolError
from planloop.toolsets.workspace.text import lines_of, with_plain_ends
from planloop.util.values import shorten

_CLOSE_ENOUGH = 0.6
_LINE_NUMBER = re.compile(r"^ *\d+\t", re.MULTILINE)


class RefusedError(ToolError):
    """A file tool cannot do as it was asked, and has changed nothing."""

    def __init__(self, message: str, *, kind: str = ErrorKind.BAD_ARGUMENTS) -> None:
        super().__init__(message, kind=kind)


def replace_once(text: str, old: str, new: str) -> tuple[str, int]:
    """The edited text, and the number of the line on which the edit starts."""
    old, new = with_plain_ends(old), with_plain_ends(new)
    if not old:
        raise RefusedError("old is empty. Give the text to replace, copied from the file.")
    if old == new:
        raise RefusedError("old and new are the same, so nothing would change.")
    starts = [found.start() for found in islice(re.finditer(f"(?={re.escape(old)})", text), 11)]
    numbers = [text.count("\n", 0, start) + 1 for start in starts]
    if not starts:
        raise RefusedError(
            f"old is not in the file. {_near_miss(text, old)}", kind=ErrorKind.NOT_FOUND
        )
    if len(starts) > 1:
        listed = ", ".join(map(str, numbers[:10])) + (" and more" if len(starts) > 10 else "")
        raise RefusedError(
            f"old is in the file more than once, at lines {listed}. "
            "Add the lines around it, so that it matches one place.",
            kind=ErrorKind.AMBIGUOUS,
        )
    return text[: starts[0]] + new + text[starts[0] + len(old) :], numbers[0]


def _near_miss(text: str, old: str) -> str:
    bare = _LINE_NUMBER.sub("", old)
    if bare.strip() and bare in text:
        return "Leave out the line numbers: they are not part of it."
    lines, size = lines_of(text), len(lines_of(old.strip("\n"))) or 1
    wanted = _squeezed(old)[:1000]
    words = set(re.findall(r"\w+", wanted))
    shared = [len(words.intersection(re.findall(r"\w+", line))) for line in lines]
    # Comparing characters is slow, so it is done only where the most words are shared.
    likely = heapq.nlargest(30, range(len(lines)), key=lambda n: sum(shared[n : n + size]))
    windows = {start: "".join(lines[start : start + size]) for start in sorted(likely)}
    scores = {
        start: difflib.SequenceMatcher(None, _squeezed(window)[:1000], wanted, False).ratio()
        for start, window in windows.items()
    }
    best = max(scores, key=scores.__getitem__, default=None)
    if best is None or scores[best] < _CLOSE_ENOUGH:
        return "Nothing in it is close. Read the file, and copy the text exactly."
    how = "differs only in white space" if _squeezed(windows[best]) == wanted else "is closest"
    return f"This, from line {best + 1}, {how}:\n{shorten(windows[best].rstrip(), 2000)}"


def _squeezed(text: str) -> str:
    return " ".join(text.split())
