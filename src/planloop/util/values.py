"""JSON values: the one form in which arguments, results and answers travel."""

import hashlib
import json
from collections.abc import Iterator
from typing import Any, TypeAlias

from pydantic_core import to_jsonable_python

# Callers narrow by isinstance; a recursive alias would only add casts.
Json: TypeAlias = Any
JsonObject: TypeAlias = dict[str, Json]

# `json.dumps` builds a new encoder for each call that has an option.
_LINE = json.JSONEncoder(ensure_ascii=False)
_COMPACT = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"))
_SORTED = json.JSONEncoder(sort_keys=True)


def to_json(value: object) -> Json:
    """Return a copy of `value` as plain JSON data. What has no JSON form becomes its text."""
    if value is None or type(value) in (str, int, bool):
        return value
    try:
        plain = to_jsonable_python(value, fallback=_plain, by_alias=True)
    except UnicodeError:  # bytes that are not text, or a file name with a stray surrogate
        plain = value
    return json.loads(json.dumps(plain, default=_plain), parse_constant=str)


def _plain(value: object) -> Json:
    to_list = getattr(value, "tolist", None)  # numpy's arrays and scalars
    return to_list() if callable(to_list) else str(value)


def dump(value: Json) -> str:
    """Write a value as one line of JSON."""
    return _LINE.encode(value)


def as_text(value: Json) -> str:
    """Write a value for a reader: a string as it is, anything else as JSON."""
    return value if isinstance(value, str) else dump(value)


def encode(value: Json) -> bytes:
    """Write a value as UTF-8 JSON. A lone surrogate becomes its JSON escape."""
    return _COMPACT.encode(value).encode("utf-8", "backslashreplace")


def digest(value: Json) -> str:
    """Name a value by its content, whatever the order of its keys."""
    return digest_bytes(_SORTED.encode(value).encode())


def digest_bytes(data: bytes) -> str:
    return hashlib.blake2b(data, digest_size=10).hexdigest()


def is_blank(value: Json) -> bool:
    """Whether a value holds nothing. `0` and `False` are answers, so they are not blank."""
    if isinstance(value, str):
        return not value.strip()
    return value is None or (isinstance(value, list | dict) and not value)


def strings_in(value: Json) -> Iterator[str]:
    """Yield every string value at any depth."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings_in(item)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def show_call(tool: str, args: Json) -> str:
    """Write a call as `tool(name=value)`."""
    if not isinstance(args, dict):
        return f"{tool}({as_text(args)})"
    return f"{tool}({', '.join(f'{name}={dump(value)}' for name, value in args.items())})"
