"""Reads JSON as models write it.

Strict JSON is tried first. The fallback accepts other spellings of the same values (single quotes,
trailing commas, bare keys, comments, Python's literals, raw line breaks). It never guesses: what
is cut off, or can be read in two ways, is an error.
"""

import json
import math
import re
from collections.abc import Callable, Iterable
from typing import NoReturn

from planloop.util.values import Json, JsonObject, shorten

MAX_NESTING = 64

_GAP = re.compile(r"(?:\s+|//[^\n]*|#[ \t][^\n]*|/\*.*?\*/)*", re.DOTALL)
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]+)?(?![\w.])")
_WORD = re.compile(r"[^\W\d][\w-]*")
_KEYWORD = re.compile(r"([^\W\d]\w*)\s*[=:](?!=)")
_REFERENCE = re.compile(r"#(?:E[0-9]+|item)(?:\[[^\[\]\n]+\])*")
_LITERALS = {"true": True, "false": False, "null": None, "True": True, "False": False, "None": None}
_QUOTES = {'"""': '"""', "'''": "'''", '"': '"', "'": "'", "“": "”", "‘": "’"}
_CONTROLS = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f"}


class Unreadable(ValueError):
    """Text from a model that cannot be acted on. The message tells the model what was wrong."""


def read_value(text: str, start: int = 0) -> tuple[Json, int]:
    """Read the value that begins at `start`, and return it with the position after it."""
    reader = _Reader(text, start)
    reader.skip()
    if text.startswith(("{", "["), reader.at):
        try:
            value, end = _STRICT.raw_decode(text, reader.at)
            if _shallow([value]):
                return value, end
        except (ValueError, RecursionError):
            pass
    return reader.value(0), reader.at


def read_whole(text: str) -> Json:
    """Read text that holds one value and nothing else."""
    value, end = read_value(text)
    if rest := text[end:].strip():
        raise Unreadable(f"unexpected text after the value: {shorten(rest, 40)!r}")
    return value


def read_arguments(text: str, start: int) -> tuple[list[Json], JsonObject, int]:
    """Read `(1, b=2)` at `start`: the positional values, the keywords and the position after."""
    reader = _Reader(text, start)
    positional: list[Json] = []
    keywords: list[tuple[str, Json]] = []

    def argument() -> None:
        if keyword := _KEYWORD.match(text, reader.at):
            reader.at = keyword.end()
            keywords.append((keyword[1], reader.value(1)))
        else:
            positional.append(reader.value(1))

    reader.items(")" if text[start] == "(" else "]", argument)
    return positional, _object(keywords), reader.at


def _object(pairs: Iterable[tuple[str, Json]]) -> JsonObject:
    found: JsonObject = {}
    for key, value in pairs:
        if found.setdefault(key, value) != value:
            raise Unreadable(f"the key {key!r} is given twice")
    return found


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise Unreadable(f"{shorten(text, 20)} is not a number that JSON can hold")
    return number


def _shallow(level: list[Json]) -> bool:
    for _ in range(MAX_NESTING + 1):
        containers = [v.values() if isinstance(v, dict) else v for v in level if _nests(v)]
        if not containers:
            return True
        level = [item for container in containers for item in container]
    return False


def _nests(value: Json) -> bool:
    return isinstance(value, list | dict)


_STRICT = json.JSONDecoder(object_pairs_hook=_object, parse_float=_finite, parse_constant=_finite)


class _Reader:
    def __init__(self, text: str, at: int) -> None:
        self.text, self.at = text, at

    def skip(self) -> None:
        gap = _GAP.match(self.text, self.at)
        self.at = gap.end() if gap else self.at

    def fail(self, wanted: str) -> NoReturn:
        if self.at >= len(self.text):
            raise Unreadable("the JSON is cut off before its end")
        raise Unreadable(f"expected {wanted} at {self.text[self.at : self.at + 30]!r}")

    def value(self, depth: int) -> Json:
        self.skip()
        if self.text.startswith(("{", "[", "("), self.at):
            if depth >= MAX_NESTING:
                raise Unreadable(f"the JSON is nested more than {MAX_NESTING} deep")
            return self._container(depth + 1)
        if (string := self._string()) is not None:
            return string
        if number := _NUMBER.match(self.text, self.at):
            if len(number[0]) > 1000:
                raise Unreadable("a number has more than 1,000 digits")
            self.at = number.end()
            return _finite(number[0]) if number[1] or number[2] else int(number[0])
        if reference := _REFERENCE.match(self.text, self.at):
            self.at = reference.end()
            return reference[0]
        word = _WORD.match(self.text, self.at)
        if not word or word[0] not in _LITERALS:
            self.fail("a JSON value")
        self.at = word.end()
        return _LITERALS[word[0]]

    def items(self, closer: str, read_item: Callable[[], None]) -> None:
        """Read from an opening bracket to its closer."""
        self.at += 1
        while True:
            self.skip()
            if not self.text.startswith(closer, self.at):
                read_item()
                self.skip()
            if not self.text.startswith((",", closer), self.at):
                self.fail(f"',' or '{closer}'")
            self.at += 1
            if self.text[self.at - 1] == closer:
                return

    def _container(self, depth: int) -> Json:
        opener = self.text[self.at]
        found: list[Json] = []
        if opener == "{":
            self.items("}", lambda: found.append((self._key(), self.value(depth))))
            return _object(found)
        self.items("]" if opener == "[" else ")", lambda: found.append(self.value(depth)))
        if opener == "(" and len(found) == 1:
            raise Unreadable("write a list with [ ], and a single value without brackets")
        return found

    def _key(self) -> str:
        key = self._string()
        if key is None:
            word = _WORD.match(self.text, self.at)
            if not word:
                self.fail("a key in double quotes")
            key, self.at = word[0], word.end()
        self.skip()
        if not self.text.startswith(":", self.at):
            self.fail("':'")
        self.at += 1
        return key

    def _string(self) -> str | None:
        opener = next((quote for quote in _QUOTES if self.text.startswith(quote, self.at)), None)
        if opener is None:
            return None
        closer, start = _QUOTES[opener], self.at + len(opener)
        marks = re.compile(rf"\\.|{closer}", re.DOTALL).finditer(self.text, start)
        end = next((mark for mark in marks if mark[0] == closer), None)
        self.at = end.end() if end else len(self.text)
        if not end:
            self.fail("a closing quote")
        return _unescape(self.text[start : end.start()])


def _unescape(body: str) -> str:
    escapes = re.findall(r"\\(u[0-9a-fA-F]{4}|.)", body, re.DOTALL)
    stray = {e for e in escapes if len(e) == 1 and e not in _CONTROLS and e not in "\"'\\/"}
    if stray:
        # In "C:\data" or "\d+" the backslash is itself. Beside "\n" or "\\" there is no telling.
        if stray & {"x", "U", "0"} or any(e not in stray and e not in "\"'" for e in escapes):
            raise Unreadable(r"a string has a bad escape; write each backslash as \\")
        return re.sub(r"\\([\"'])", r"\1", body)

    def character(escape: re.Match[str]) -> str:
        code = escape[1]
        return chr(int(code[1:], 16)) if len(code) > 1 else _CONTROLS.get(code, code)

    text = re.sub(r"\\(u[0-9a-fA-F]{4}|.)", character, body, flags=re.DOTALL)
    # Join surrogate pairs, as JSON does.
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
