"""The functions that a routine's program has, beyond those of any program."""

import re
from collections.abc import Callable

from planloop.strategies.plan.conditions import Condition
from planloop.strategies.references import ITEM, MissingPart, structured, substitute
from planloop.toolsets.browser.grounding.exact import as_compared
from planloop.toolsets.browser.grounding.quotes import match_quote
from planloop.util.values import Json, JsonObject, as_text, dump, shorten

PICK = "pick"


class Unmet(MissingPart):
    """This run's data is not as the routine needs it. The routine itself is sound."""


def picked(
    source: Json,
    where: dict[str, Json] | None = None,
    key: Json = None,
    line: str | None = None,
    after: str = "",
    before: str = "",
) -> Json:
    """The one value that fits. Raises Unmet if there is none, or a choice."""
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
        raise Unmet(f"There is no {what}.")
    if len(found) > 1:
        raise Unmet(f"There is more than one {what}: {shorten(dump(found), 300)}.")
    return found[0]


def shortfall(value: Json, written: JsonObject) -> str | None:
    """How a value fails a condition. Raises Unreadable, MissingPart or NotComparable."""
    wanted = Condition.read(written)
    # By reference, or text in a wanted value would itself be read as one.
    indirect = Condition({name: f"#{ITEM}[{name}]" for name in wanted.comparisons}, wanted.part)
    if indirect.holds(value, {ITEM: wanted.comparisons}):
        return None
    return f"it is not so that {wanted}: it gave {shorten(dump(value), 300)}."


def require(value: Json, /, **condition: Json) -> Json:
    if problem := shortfall(value, condition):
        raise Unmet(problem)
    return value


def part_of(value: Json, path: str) -> Json:
    return substitute(f"#{ITEM}{path}", {ITEM: value})


def items_of(value: Json) -> list[Json]:
    if not isinstance(items := structured(value), list | None):
        raise MissingPart(f"a list was wanted, and this is {shorten(as_text(items), 80)}.")
    return items or []


def text_of(value: Json) -> str:
    if value is None:
        raise MissingPart("there is no value to put into the text.")
    return as_text(value)


HELPERS: dict[str, Callable[..., Json]] = {
    PICK: picked,
    "require": require,
    "part_of": part_of,
    "items_of": items_of,
    "text_of": text_of,
}


def pick_name(taken: Json) -> str:
    """A user's own tool wins its name."""
    return f"{PICK}_" if PICK in taken else PICK
