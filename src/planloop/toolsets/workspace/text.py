"""A text file as a model sees and edits it, and the way back to bytes that keeps the rest."""

import codecs
import contextlib
import difflib
import heapq
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple, TypeVar

from planloop.core.results import ErrorKind, ToolError
from planloop.util.text import encoding_of
from planloop.util.values import shorten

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


_MARKED = ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be", "utf-8")
_DECLARED = re.compile(rb"\A(?:.*\n)?[ \t\f]*#.*?coding[:=][ \t]*([-\w.]+)")
_LINE = re.compile(r"[^\r\n]*(?:\r*\n|\r)|[^\r\n]+")
_LINE_END = re.compile(r"\r*\n|\r")
_STRAY_BYTE = re.compile("[\udc80-\udcff]")


def with_plain_ends(text: str) -> str:
    return _LINE_END.sub("\n", text)


def lines_of(text: str) -> list[str]:
    """Unlike `splitlines`, this numbers lines as compilers do: a form feed ends none."""
    return _LINE.findall(text)


@dataclass(frozen=True)
class TextFile:
    encoding: str
    mark: bytes
    #: With its own line ends, and a surrogate for each byte that its encoding lacks.
    stored: str

    @classmethod
    def of(cls, data: bytes) -> "TextFile":
        """Raises NotTextError."""
        for encoding in _MARKED:
            mark = "\ufeff".encode(encoding)
            if (
                data.startswith(mark)
                and (text := _exactly(data[len(mark) :], encoding)) is not None
            ):
                return cls(encoding, mark, text)
        declared = [found[1].decode()] if (found := _DECLARED.match(data[:1000])) else []
        for encoding in ("utf-8", *declared) if b"\0" not in data else ():
            if (text := _exactly(data, encoding)) is not None:
                # A file that is all ASCII so far must still get what it declares.
                same = (name for name in declared if _exactly(data, name) == text)
                return cls(next(same, encoding), b"", text)
        encoding = encoding_of(data)
        mark = codecs.BOM_UTF8 if data.startswith(codecs.BOM_UTF8) else b""
        stored = data[len(mark) :].decode("utf-8", "surrogateescape")
        # An edit must not write another encoding into UTF-8 that has only a stray byte.
        stray = len(_STRAY_BYTE.findall(stored))
        is_utf8 = (
            b"\0" not in data and len(stored) - len(stored.encode("ascii", "ignore")) > 3 * stray
        )
        if not is_utf8 and (text := _exactly(data, encoding)) is not None:
            return cls(encoding, b"", text)
        return cls("utf-8", mark, stored)

    @property
    def text(self) -> str:
        """What the model reads: `\\n` ends every line."""
        return _STRAY_BYTE.sub("\ufffd", with_plain_ends(self.stored))

    def rewritten(self, text: str) -> bytes:
        """The bytes of this file with another text. Raises UnicodeEncodeError."""
        stored, new = lines_of(self.stored), lines_of(with_plain_ends(text))
        result = list(stored)
        for block in reversed(blocks_between(lines_of(self.text), new)):
            nearby = "".join(stored[block.start : block.start + 1] + stored[: block.start][-1:])
            end = found[0] if (found := _LINE_END.search(nearby)) else "\n"
            written = "".join(new[block.new_start : block.new_end]).replace("\n", end)
            replaced = "".join(stored[block.start : block.end])
            result[block.start : block.end] = [_with_stray_bytes(written, replaced)]
        return self.mark + "".join(result).encode(self.encoding, "surrogateescape")


def _exactly(data: bytes, encoding: str) -> str | None:
    with contextlib.suppress(UnicodeError, LookupError):
        text = data.decode(encoding)
        return text if text.encode(encoding) == data else None
    return None


def _with_stray_bytes(written: str, replaced: str) -> str:
    """Put back the bytes that could only be shown as U+FFFD, if the edit kept them all."""
    stray = _STRAY_BYTE.findall(replaced)
    if len(stray) != written.count("\ufffd"):
        return written
    return re.sub("\ufffd", lambda _: stray.pop(0), written)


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
