"""`pick`: a routine's own step, which takes a value out of a result where a model once did."""

import functools
import re
from dataclasses import replace
from typing import Any

from planloop.core.results import ErrorKind, ToolResult, failure
from planloop.core.tools import Tool, make_tool, tool
from planloop.strategies.references import MissingPart, structured
from planloop.toolsets.browser.grounding.exact import as_compared
from planloop.toolsets.browser.grounding.quotes import match_quote
from planloop.util.values import Json, as_text, dump, shorten

PICK = "pick"


def picked(
    source: Json,
    *,
    where: dict[str, Json] | None = None,
    key: Json = None,
    line: str | None = None,
    after: str = "",
    before: str = "",
) -> Json:
    """The one value that fits. Raises MissingPart if there is none, or a choice."""
    data = structured(source)
    if key is not None:
        fields = data.items() if isinstance(data, dict) else ()
        return _only([v for k, v in fields if _same(k, key)], f"field {dump(key)}")
    if where is not None:
        items = [item for item in (data if isinstance(data, list) else ()) if _has(item, where)]
        return _only(items, f"item with {dump(where)}" if where else "item")
    start = _literally(after) if after else "^"
    edge = r"(?<![^\W_])" if after[:1].isalnum() else ""
    # A full stop ends a sentence, not an address or a price.
    end = _literally(before) + r"(?!\S)" * (before in (".", ",")) if before else "$"
    lines = [one.strip() for one in as_text(source).splitlines()]
    values = [
        found.strip()
        for one in lines
        if line is None or match_quote(line, one)
        for found in re.findall(rf"{edge}{start}\s*(\S.{{0,999}}?){end}", one)
    ]
    place = f" on a line with {dump(line)}" if line else ""
    return _only(list(dict.fromkeys(values)), f"text after {dump(after)}{place}")


def _literally(text: str) -> str:
    return r"\s+".join(map(re.escape, re.split(r"\s+", text)))


def _same(one: Json, other: Json) -> bool:
    return as_compared(as_text(one)) == as_compared(as_text(other))


def _has(item: Json, where: dict[str, Json]) -> bool:
    fields = item if isinstance(item, dict) else {}
    return all(name in fields and _same(fields[name], value) for name, value in where.items())


def _only(found: list[Json], what: str) -> Json:
    if not found:
        raise MissingPart(f"There is no {what}.")
    if len(found) > 1:
        raise MissingPart(f"There is more than one {what}: {shorten(dump(found), 300)}.")
    return found[0]


@tool(read_only=True)
async def pick(
    source: Any,
    where: dict[str, Any] | None = None,
    key: Any = None,
    line: str | None = None,
    after: str = "",
    before: str = "",
) -> ToolResult:
    """Take the one value that fits out of an earlier result."""
    try:
        value = picked(source, where=where, key=key, line=line, after=after, before=before)
    except MissingPart as problem:
        return failure(str(problem), ErrorKind.NOT_FOUND)
    return ToolResult(value)


@functools.cache
def pick_step(name: str) -> Tool:
    return replace(make_tool(pick), name=name, built_in=True)


def pick_name(taken: Json) -> str:
    """A user's own tool wins its name."""
    return f"{PICK}_" if PICK in taken else PICK
