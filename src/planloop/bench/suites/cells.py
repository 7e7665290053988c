"""Reads a field's value as the text, the list or the number that it has to be."""

import ast
import re
import warnings

from planloop.bench.suites.records import shown
from planloop.util.values import Json, as_text, is_blank

_QUOTED_LIST = re.compile(r"""\[\s*["'“‘]""")
_STRAIGHT = str.maketrans("“”‘’", "\"\"''")


def text(name: str, value: Json) -> str:
    if isinstance(value, list | dict):
        raise ValueError(f"{name} is text, not {shown(value)}. In YAML, put it in quotes.")
    return as_text(value).strip()


def several(name: str, value: Json) -> list[str]:
    items = value if isinstance(value, list) else [value]
    return [text(name, item) for item in items if not is_blank(item)]


def listed_in(name: str, cell: str) -> Json:
    """A table's cell, which may hold a list as JSON or Python writes one."""
    if _QUOTED_LIST.match(cell):
        for spelling in (cell, cell.translate(_STRAIGHT)):
            try:
                with warnings.catch_warnings(action="ignore"):  # of a stray backslash
                    return list(ast.literal_eval(spelling))
            except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                continue
        raise ValueError(f"{name} starts as a list, but is not one: {shown(cell)}.")
    if name != "must_include":
        return cell
    numbers = re.fullmatch(r"\[([-\d., ]+)\]", cell)
    return numbers[1].split(",") if numbers else cell.split("|")


def fraction(name: str, value: Json) -> float | None:
    if value is None:
        return None
    said = text(name, value).replace(",", ".")
    try:
        return float(said.removesuffix("%")) / (100 if said.endswith("%") else 1)
    except ValueError:
        raise ValueError(f"{name} is a number from 0 to 1, not {shown(value)}.") from None
