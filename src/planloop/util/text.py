"""Turns the bytes of a text file into text, whichever program saved it."""

import codecs
import contextlib
import functools
import re
import unicodedata

_SAMPLE_BYTES = 64 * 1024

# UTF-32 comes first, since its little-endian mark starts with UTF-16's.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)

# Files that name one of these hold its superset in practice, and browsers read them so.
_SUPERSETS = {
    "iso8859-1": "cp1252",
    "iso8859-9": "cp1254",
    "gb2312": "gb18030",
    "gbk": "gb18030",
    "big5": "cp950",
    "shift_jis": "cp932",
    "euc_kr": "cp949",
}
_CHARACTER_SETS = ("cp", "iso8859", "iso2022", "koi8", "mac-", "euc", "gb", "big5", "shift", "tis")

# The codes of each character set's punctuation and everyday characters. Text read with the wrong
# one of these is often valid, but is full of rare characters. In a tie, the first wins.
_EVERYDAY = {
    "gb18030": ((0xA1A1, 0xA3FE), (0xB0A1, 0xD7F9)),
    "cp932": ((0x8140, 0x8396), (0x889F, 0x9872)),
    "cp950": ((0xA140, 0xA2FE), (0xA440, 0xC67E)),
    "euc_jp": ((0xA1A1, 0xA5F6), (0xB0A1, 0xCFD3)),
    "cp949": ((0xA1A1, 0xA3FE), (0xB0A1, 0xC8FE)),
}
_OTHER_ALPHABETS = ["cp1250", "cp1251", "cp1253", "cp1255", "cp1256", "cp874", "koi8_r"]

_CONTROLS = re.compile(r"[\x00-\x08\x0e-\x1a\x1c-\x1f\x7f]")
_COLOUR_CODE = re.compile(r"\x1b\[[0-9;]*[mK]")  # as in a saved terminal log
_NON_ASCII = re.compile(r"[^\x00-\x7f]+")
_STRAY_BYTE = re.compile("[\udc80-\udcff]")
# What other alphabets look like in Windows-1252: a string of accents, or a symbol within a word.
_NOT_WESTERN = re.compile(r"[À-ÿ]{4,}|(?<=[A-Za-z])[³¹¿¾¥£¯¼Ÿì](?=[a-zÀ-ÿ])|ø[íá]")


class NotTextError(ValueError):
    """The bytes are not text in any encoding."""


def decode(data: bytes, *, declared: str | None = None) -> str:
    """Return the text in NFC, with `\\n` line ends and no byte-order mark.

    `declared` is the encoding that the file names, as HTML does. A byte-order mark or valid UTF-8
    outranks it, since editors save a file anew without changing what it declares.
    """
    text = _read(data, _codec(declared)).rstrip("\x00\x1a")  # padding, and DOS's end-of-file mark
    if _is_binary(text):
        raise NotTextError("it holds binary data, not text")
    return clean(text)


def clean(text: str) -> str:
    """Give text one form, so that files that look the same compare equal."""
    text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    text = _CONTROLS.sub("", _COLOUR_CODE.sub("", text)).replace("\ufeff", "")
    return unicodedata.normalize("NFC", text)


def _read(data: bytes, declared: str | None) -> str:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return data.decode(encoding, "replace")
    data = data.removeprefix(codecs.BOM_UTF8)
    head = data[:_SAMPLE_BYTES]
    if _is_binary(head.decode("latin-1")) or b"\0" in head:
        if wide := _guess_utf16(head):
            return data.decode(wide, "replace")
        if _is_binary(head.decode("latin-1").rstrip("\0")):
            return data.decode("latin-1")  # no use in guessing: the caller refuses it
    if declared and declared.startswith("iso2022") and data.isascii():
        return data.decode(declared, "replace")
    with contextlib.suppress(UnicodeDecodeError):
        return data.decode()
    if (repaired := _repair_utf8(data)) is not None:
        return repaired
    return data.decode(declared or _guess_legacy(data), "replace")


def _codec(label: str | None) -> str | None:
    """The codec for a declared name, unless that says nothing about bytes that are not UTF-8."""
    try:
        name = codecs.lookup((label or "").lower().removeprefix("x-")).name
    except (LookupError, ValueError):
        return None
    return _SUPERSETS.get(name, name) if name.startswith(_CHARACTER_SETS) else None


def _is_binary(text: str) -> bool:
    sample = text[:_SAMPLE_BYTES]
    return len(_CONTROLS.findall(sample)) > max(1, len(sample) // 50)


def _repair_utf8(data: bytes) -> str | None:
    """Read UTF-8 that was cut short, or that has some Windows-1252 pasted in."""
    text = data.decode("utf-8", "surrogateescape")
    stray = len(text) - len(data.decode("utf-8", "ignore"))
    sound = len(text) - len(text.encode("ascii", "ignore")) - stray
    # Chinese in a legacy encoding is valid UTF-8 by chance here and there.
    if sound < stray or (sound < 4 * stray and _guess_east_asian(_sample(data))):
        return None
    return _STRAY_BYTE.sub(lambda m: bytes([ord(m[0]) & 0xFF]).decode("cp1252", "replace"), text)


def _sample(data: bytes) -> bytes:
    """The lines that tell encodings apart, however far into the file they are."""
    return b"\n".join(line for line in data.splitlines() if not line.isascii())[:_SAMPLE_BYTES]


def _guess_legacy(data: bytes) -> str:
    sample = _sample(data)
    if encoding := _guess_east_asian(sample):
        return encoding
    # Chinese in UTF-16 may have no zero byte to give it away.
    if len(data) >= 12 and len(data) % 2 == 0 and (wide := _guess_utf16(data[:_SAMPLE_BYTES])):
        return wide
    western = sample.decode("cp1252", "replace")
    odd = len("".join(_NOT_WESTERN.findall(western)))
    accents = len("".join(_NON_ASCII.findall(western)))
    # A statistical detector misreads short Western text, so it is asked only about the rest.
    if odd < 3 or odd < accents / 12:
        return "cp1252"
    import charset_normalizer

    best = charset_normalizer.from_bytes(sample, cp_isolation=[*_OTHER_ALPHABETS, "cp1252"]).best()
    return best.encoding if best else "cp1252"


def _guess_east_asian(sample: bytes) -> str | None:
    shares = {encoding: _everyday_share(sample, encoding) for encoding in _EVERYDAY}
    best = max(shares, key=shares.__getitem__)
    if shares[best] < 0.7:
        return None
    # All of Korean's codes are everyday Chinese too, but no Chinese sentence keeps to them.
    pairs = len(re.findall(rb"[\xb0-\xc8][\xa1-\xfe]", sample))
    spaced = re.search(rb"[\xa1-\xfe] [\xb0-\xc8]", sample)
    if shares["cp949"] == shares[best] and pairs > (4 if spaced else 7):
        return "cp949"
    return best


def _everyday_share(sample: bytes, encoding: str) -> float:
    runs = _NON_ASCII.findall(sample.decode(encoding, "replace"))
    characters = "".join(runs)
    # A Western accent and the letter after it also make a character, but one that stands alone.
    if not runs or sum(len(run) for run in runs if len(run) > 1) < len(characters) / 2:
        return 0
    everyday = _everyday(encoding)
    count: float = sum(c in everyday for c in characters) - characters.count("\ufffd")
    if encoding == "gb18030":  # it holds traditional characters too
        traditional = _everyday("cp950")
        count += 0.9 * sum(c in traditional and c not in everyday for c in characters)
    return count / len(characters)


@functools.cache
def _everyday(encoding: str) -> frozenset[str]:
    lowest_second_byte = 0x40 if encoding in ("cp932", "cp950") else 0xA1
    pairs = (
        code.to_bytes(2).decode(encoding, "replace")
        for first, last in _EVERYDAY[encoding]
        for code in range(first, last + 1)
        if code & 0xFF >= lowest_second_byte
    )
    return frozenset(pair for pair in pairs if len(pair) == 1) - {"\ufffd"}


def _guess_utf16(sample: bytes) -> str | None:
    readings = {name: sample.decode(name, "replace") for name in ("utf-16-le", "utf-16-be")}
    likelihood = {name: _likelihood(text.rstrip("\0")) for name, text in readings.items()}
    best = max(likelihood, key=likelihood.__getitem__)
    return best if likelihood[best] >= 0.8 else None


def _likelihood(text: str) -> float:
    """The share of characters that people write, as opposed to those that random bytes give."""

    def weight(character: str) -> float:
        if character < "\u0100":
            return character.isprintable() or character.isspace()
        if character < "\u1100" or "\u1e00" <= character < "\u2030" or character > "\uffff":
            # A zero second byte is more likely a small number, read the wrong way round.
            return 0.9 * (character.isprintable() and ord(character) & 0xFF != 0)
        return 0.95 * any(character in _everyday(encoding) for encoding in _EVERYDAY)

    sample = text[:2000]
    return sum(map(weight, sample)) / max(len(sample), 1)
