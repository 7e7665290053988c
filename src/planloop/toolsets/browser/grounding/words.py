"""Cuts text into comparable words."""

import re
import unicodedata
from functools import lru_cache

# An identifier with a digit in it (srv-104, v1.2, a@b.c) stays whole. Scripts that are written
# without spaces are cut into characters.
_WORD = re.compile(
    r"[\u3040-\u30ff\u3400-\u9fff]"
    r"|[\w.+-]*@\w(?:[\w.-]*\w)?"
    r"|(?=[\w.-]*\d)[^\W_\u3040-\u9fff]+(?:[-_.][^\W_\u3040-\u9fff]+)*"
    r"|[^\W_\u3040-\u9fff]+"
)
_ONE_WORD = re.compile(
    r"\b(?:(sign|log) ?(in|on|out|off|up)|(check) (out|box)|(drop) (down)|(text|combo) (box|area)"
    r"|(e) (mail)|(user) (name)|(pop) (up)|(nav|side|tool) (bar)|(to) (do)|(zoom|opt) (in|out)"
    r"|(trash) (can)|(date) (picker)|(post|zip) (code)|(file|host) (name)|(home) (page)"
    r"|(wish) (list)|(first|last) (name)|(dark) (mode))\b"
)
_SAYS_NO_MORE = re.compile(
    r"(?<=mail) address\b|(?:(?<=\bsave)|(?<=\bsubmit)) changes\b|(?<=\bmore) (options|actions)\b"
)
_CAMEL = re.compile(r"(?<=[a-z])(?=[A-Z])")
_POSSESSIVE = re.compile(r"(?<=\w)'s\b")
_PLAIN_MARKS = str.maketrans("‘’“”‐‑–—", "''\"\"----")


@lru_cache(maxsize=65536)
def fold(text: str) -> str:
    """Text without its case, accents and typographic marks."""
    if text.isascii():
        return " ".join(text.lower().split())
    parts = unicodedata.normalize("NFKD", text.translate(_PLAIN_MARKS).casefold())
    bare = "".join(c for c in parts if not "\u0300" <= c <= "\u036f")
    return " ".join(unicodedata.normalize("NFC", bare).split())


@lru_cache(maxsize=65536)
def words_of(text: str) -> tuple[str, ...]:
    spaced = " ".join(_WORD.findall(_POSSESSIVE.sub("", fold(text))))
    if " " not in spaced:
        return (spaced,) if spaced else ()
    spaced = _SAYS_NO_MORE.sub("", spaced)
    return tuple(_ONE_WORD.sub(lambda found: "".join(filter(None, found.groups())), spaced).split())


def stem(word: str) -> str:
    """Only the plural goes: "close" and "closed" name different controls."""
    if len(word) < 4 or not word.isalpha() or word.endswith(("ss", "us", "news")):
        return word
    if word.endswith("ies"):
        return f"{word[:-3]}y"
    return word[:-2] if word.endswith(("sses", "xes", "ches", "shes")) else word.removesuffix("s")


@lru_cache(maxsize=65536)
def stems_of(text: str) -> tuple[str, ...]:
    return tuple(map(stem, words_of(text)))


@lru_cache(maxsize=16384)
def hint_stems(hints: str) -> frozenset[str]:
    """The words in ids and class names."""
    return frozenset(stems_of(re.sub(r"[\W\d_]+", " ", _CAMEL.sub(" ", hints))))


def is_identifier(word: str) -> bool:
    return not word.isalpha()
