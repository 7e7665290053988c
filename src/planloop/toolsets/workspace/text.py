"""A text file as a model sees it, and the way back to bytes that keeps what was not edited."""

import codecs
import contextlib
import re
from dataclasses import dataclass

from planloop.toolsets.workspace.lines import blocks_between
from planloop.util.text import clean, decode

_MARKED = ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be", "utf-8")
_WIDE = ("utf-16-le", "utf-16-be")
_NARROW = (
    *("utf-8", "cp1252", "gb18030", "cp932", "cp950", "euc_jp", "cp949", "cp1250", "cp1251"),
    *("cp1253", "cp1255", "cp1256", "cp874", "koi8_r"),
)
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
        likeliest = decode(data)
        for encoding in (*_WIDE, *_NARROW) if b"\0" in data else (*_NARROW, *_WIDE):
            if (text := _exactly(data, encoding)) and clean(text.rstrip("\0\x1a")) == likeliest:
                return cls(encoding, b"", text)
        mark = codecs.BOM_UTF8 if data.startswith(codecs.BOM_UTF8) else b""
        return cls("utf-8", mark, data[len(mark) :].decode("utf-8", "surrogateescape"))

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
