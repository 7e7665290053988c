"""Turns the bytes of a text file into text, whichever program saved it."""

import re
import unicodedata

_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
_CONTROLS = re.compile(r"[\x00-\x08\x0e-\x1a\x1c-\x1f\x7f]")
_COLOUR_CODE = re.compile(r"\x1b\[[0-9;]*[mK]")  # as in a saved terminal log


class NotTextError(ValueError):
    """The bytes are not text in any encoding."""


def encoding_of(data: bytes, *, declared: str | None = None) -> str:
    """The name of the codec that reads these bytes. Raises NotTextError.

    `declared` is the encoding that a page or its server names. It rules out all others but
    Unicode's, since editors save a file anew without changing what it declares.
    """
    import chardet
    from chardet.output_names import PREFERRED_SUPERSET
    from chardet.registry import lookup_encoding

    name = lookup_encoding(declared or "ascii") or "ascii"
    legacy = None if name.startswith(("ascii", "utf")) else PREFERRED_SUPERSET.get(name, name)
    encoding = chardet.detect(
        re.sub(_COLOUR_CODE.pattern.encode(), b"", data),  # which would count as binary
        # The code pages of DOS and old Macs would win short Western text by chance.
        encoding_era=chardet.EncodingEra.ALL if legacy else chardet.EncodingEra.MODERN_WEB,
        max_bytes=len(data) + 1,  # the first accent may come late
        compat_names=False,
        prefer_superset=True,
        include_encodings=(legacy, *_UNICODE) if legacy else None,
        no_match_encoding=legacy or "cp1252",
    )["encoding"]
    if encoding is None:
        raise NotTextError("it holds binary data, not text")
    return encoding


def decode(data: bytes, *, declared: str | None = None) -> str:
    """Return the text in NFC, with `\\n` line ends and no byte-order mark. Raises NotTextError."""
    return clean(data.decode(encoding_of(data, declared=declared), "replace"))


def clean(text: str) -> str:
    """Give text one form, so that files that look the same compare equal."""
    text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    text = _CONTROLS.sub("", _COLOUR_CODE.sub("", text)).replace("\ufeff", "")
    return unicodedata.normalize("NFC", text)
