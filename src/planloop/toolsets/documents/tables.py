"""Finds the tables in a text, so that a passage from deep inside one can name its columns."""

import csv
import re
from collections.abc import Sequence
from contextlib import suppress

_TITLE_ROWS = 10
_MARKDOWN = re.compile(
    r"^[^\n|]*\|.*\n(?=[^\n]*-)[ :|-]*\|[ :|-]*$(?:\n[^\n|]*\|.*)*", re.MULTILINE
)


def header_among(rows: Sequence[Sequence[str]]) -> int:
    """The first row that is about as full as any near it. Those above it are titles."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows[:_TITLE_ROWS]]
    return next((at for at, count in enumerate(filled) if count > max(filled) / 2), 0)


def markdown_tables(text: str) -> list[tuple[int, int]]:
    return [table.span() for table in _MARKDOWN.finditer(text)] if "|" in text else []


def csv_table(text: str) -> tuple[int, int]:
    lines = text.split("\n", _TITLE_ROWS)[:_TITLE_ROWS]
    top = 0
    with suppress(csv.Error):
        mark = max(",;\t|", key="".join(lines).count)
        top = header_among([next(csv.reader([line], delimiter=mark), []) for line in lines])
    return sum(len(line) + 1 for line in lines[:top]), len(text)
