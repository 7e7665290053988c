"""References in a plan, a routine or a worked example: `#E1`, `#E1[name][0]` and `#item`."""

import re
from collections.abc import Mapping
from itertools import pairwise

from planloop.core.window import clip
from planloop.util.lenient_json import Unreadable, read_whole
from planloop.util.values import Json, as_text, strings_in

ITEM = "item"

# At most four digits, so that a colour such as #E10000 is text. `#!E1` is the text "#E1".
_REFERENCE = re.compile(
    r"""\#(?P<escape>!)?(?P<name>E[0-9]{1,4}(?![A-Za-z0-9])|item(?![A-Za-z0-9_-]))
    (?P<parts>(?:\[[^\[\]\n]{1,200}\]|\.[A-Za-z_][A-Za-z0-9_]*)*)""",
    re.VERBOSE,
)
_PART = re.compile(r"\[([^\[\]\n]+)\]|\.([A-Za-z0-9_]+)")


class MissingPart(Exception):
    """A result does not have the part that a plan asked for."""


def references_in(value: Json) -> list[str]:
    """The names that a value refers to, each once, in order."""
    found = (match for text in strings_in(value) for match in _REFERENCE.finditer(text))
    return list(dict.fromkeys(match["name"] for match in found if not match["escape"]))


def is_reference(value: Json) -> bool:
    """Whether a value is one reference and nothing else, and so may turn out to have any type."""
    match = _REFERENCE.fullmatch(value) if isinstance(value, str) else None
    return bool(match and not match["escape"])


def split_at_references(text: str) -> list[str]:
    """Text and references in turn, starting with text. An escaped one counts as a reference."""
    edges = [0, *(edge for match in _REFERENCE.finditer(text) for edge in match.span()), len(text)]
    return [text[start:end] for start, end in pairwise(edges)]


def substitute(value: Json, results: Mapping[str, Json]) -> Json:
    """Replace references by results, in one pass: text inside a result is never a reference."""
    if isinstance(value, list):
        return [substitute(item, results) for item in value]
    if isinstance(value, dict):
        return {key: substitute(item, results) for key, item in value.items()}
    if not isinstance(value, str):
        return value
    if whole := _REFERENCE.fullmatch(value):
        found, rest = _resolve(whole, results)
        if not rest:
            return found

    def spliced(match: re.Match[str]) -> str:
        found, rest = _resolve(match, results)
        if found is None:
            raise MissingPart(f"{match[0]} has no value to put into the text.")
        return as_text(found) + rest

    return _REFERENCE.sub(spliced, value)


def as_python(value: Json) -> str:
    """A value with references, as an expression in which `e1` is the result of step E1."""
    if isinstance(value, list):
        return f"[{', '.join(map(as_python, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key!r}: {as_python(item)}" for key, item in value.items()) + "}"
    if not references_in(value):
        return repr(substitute(value, {}))
    if is_reference(value):
        return _variable(value)
    pieces = (piece for piece in split_at_references(value) if piece)
    return " + ".join(f"str({_variable(p)})" if is_reference(p) else as_python(p) for p in pieces)


def _variable(reference: str) -> str:
    match = _REFERENCE.fullmatch(reference)
    assert match is not None
    keys = ((part[1] or part[2]).strip().strip("\"'") for part in _PART.finditer(match["parts"]))
    parts = (key if re.fullmatch(r"-?[0-9]+", key) else repr(key) for key in keys)
    return match["name"].lower() + "".join(f"[{part}]" for part in parts)


def _resolve(match: re.Match[str], results: Mapping[str, Json]) -> tuple[Json, str]:
    """The value meant, and any text after it that was no part, like the `.txt` of `#E1.txt`."""
    if match["escape"]:
        return f"#{match['name']}{match['parts']}", ""
    value, where = results[match["name"]], f"#{match['name']}"
    for part in _PART.finditer(match["parts"]):
        if part[2] and not isinstance(structured(value), dict):
            return value, match["parts"][part.start() :]
        value = take(value, part[1] or part[2], where)
        where += part[0]
    return value, ""


def take(value: Json, part: str, where: str) -> Json:
    """One field of an object, or one item of a list."""
    key = part.strip().strip("\"'")
    value = structured(value)
    if isinstance(value, dict):
        if key in value:
            return value[key]
        raise MissingPart(f"{where} has no [{key}]; it has: {clip(', '.join(value), 300)}.")
    if isinstance(value, list):
        if re.fullmatch(r"-?[0-9]{1,9}", key) and -len(value) <= int(key) < len(value):
            return value[int(key)]
        raise MissingPart(f"{where} has no [{key}]; it is a list of {len(value)}, counted from 0.")
    raise MissingPart(f"{where} has no [{key}]; it is just {clip(repr(value), 80)}.")


def structured(value: Json) -> Json:
    """The list or object that a text spells out, as tools that return JSON as text need."""
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        try:
            return read_whole(value)
        except Unreadable:
            pass
    return value
