"""Reads records from a CSV as a spreadsheet saves it, or from JSON Lines."""

import csv
import io
import json
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Literal, TypeAlias

from planloop.util.text import NotTextError, decode
from planloop.util.values import Json, JsonObject

#: What a record's number counts: a spreadsheet's rows, or the file's lines.
Unit: TypeAlias = Literal["row", "line"]

MAX_BYTES = 50_000_000
#: How far down the header may be.
_TITLE_ROWS = 50
_DELIMITERS = ",;\t|"
_SEPARATOR_LINE = re.compile(r'\A"?sep=(.)"?[,;]*\n', re.IGNORECASE)
_AS_TEXT = re.compile(r'="([^"]*)"')  # how an export keeps a spreadsheet from eating zeros
_FENCED = re.compile(r"\A```\w*\n(.*\n)```\s*\Z", re.DOTALL)  # as copied from a chat
_SPACES = " \t\n\u00a0\u202f\u200b"


def text_of(file: Path, limit: int = MAX_BYTES) -> str:
    """Raises ValueError."""
    try:
        with file.open("rb") as stream:
            data = stream.read(limit + 1)
    except OSError as error:
        raise ValueError(f"{file} cannot be read: {error.strerror}.") from None
    if len(data) > limit:
        raise ValueError(f"{file} is over the limit of {limit:,} bytes.")
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise ValueError(f"{file} is a workbook or an archive, not text: save it as CSV.")
    try:
        return _FENCED.sub(r"\n\1", decode(data))
    except NotTextError as error:
        raise ValueError(f"{file} cannot be read: {error}.") from None


def heading_key(heading: str) -> str:
    """`Server name`, `server-name` and `serverName` are all the input server_name."""
    return re.sub(r"[\W_]", "", heading.casefold())


def rows_below(
    records: Iterator[tuple[int, list[str]]], headings: list[str], *, unit: Unit = "row"
) -> Iterator[tuple[int, list[str]]]:
    """The rest of a `table`, each row as wide as its header. Raises ValueError."""
    width, keys = len(headings), list(map(heading_key, headings))
    for number, cells in records:
        if any(cells[width:]):
            raise ValueError(
                f"{unit} {number} has more cells than the header. Put quotes around any value that "
                "holds the separator."
            )
        if list(map(heading_key, cells)) != keys:  # a second header, as when files are joined
            yield number, (cells + [""] * width)[:width]


def table(
    text: str, names: Collection[str], *, unit: Unit = "row"
) -> Iterator[tuple[int, list[str]]]:
    """The header that has most of these names, then each row below it that is not empty."""
    stated = _SEPARATOR_LINE.match(text)
    text = "\n" * (unit == "line") + text[stated.end() :] if stated else text
    wanted = set(map(heading_key, names))
    candidates = [
        (len(wanted & set(map(heading_key, cells))), sum(map(bool, cells)), -number, delimiter)
        for delimiter in (stated[1] if stated else _DELIMITERS)
        for number, cells in _records(text, delimiter, unit, most=_TITLE_ROWS)
    ]
    if candidates:
        *_, start, delimiter = max(candidates, key=lambda candidate: candidate[:3])
        yield from (record for record in _records(text, delimiter, unit) if record[0] >= -start)


def _records(
    text: str, delimiter: str, unit: Unit, most: int = 0
) -> Iterator[tuple[int, list[str]]]:
    """With `most`, this is only a look at the first rows, and minds no fault."""
    lines = io.StringIO(text)
    # Not strict, which would refuse a space after a closing quote.
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    number, start = 1, 0
    try:
        for cells in reader:
            if not most and any("\n" in cell for cell in cells):
                _require_closed(text[start : lines.tell()], delimiter, f"{unit} {number}")
            start = lines.tell()
            if any(cells := [_cell(cell) for cell in cells]):
                yield number, cells
            if most and number >= most:
                return
            number = (reader.line_num if unit == "line" else number) + 1
    except csv.Error as error:
        if not most:
            raise ValueError(
                f"{unit} {number} cannot be read ({error}): check its quotes."
            ) from None


def _require_closed(record: str, delimiter: str, place: str) -> None:
    """A quote that is left open would swallow the rows after it without a word."""
    mark = re.escape(delimiter)
    cell = rf'(?: *+"(?:[^"]|"")*+" *+|(?! *")[^{mark}\n]*+)'
    if not re.fullmatch(rf"{cell}(?:{mark}{cell})*+\n?", record):
        raise ValueError(f"{place} opens a quote that is not closed.")


def _cell(text: str) -> str:
    text = text.strip(_SPACES)
    return found[1] if (found := _AS_TEXT.fullmatch(text)) else text


def json_records(text: str, *, numbers_as_text: bool = True) -> Iterator[tuple[int, Json]]:
    """Objects one after another, however they are spread over lines; or one list of them."""
    # A number is kept as it was written, since 1.10 may be a version.
    number = str if numbers_as_text else None
    decoder = json.JSONDecoder(parse_float=number, parse_int=number, object_pairs_hook=_object)
    gap, at, line = re.compile(r"[\s,]*"), 0, 1
    while (start := gap.match(text, at).end()) < len(text):  # type: ignore[union-attr]
        line += text.count("\n", at, start)
        try:
            found, at = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise ValueError(f"line {line} is not JSON: {error.msg.lower()}.") from None
        except (ValueError, RecursionError) as error:
            raise ValueError(f"line {line} cannot be read: {error}.") from None
        is_whole_file = isinstance(found, list) and not (text[:start] + text[at:]).strip()
        yield from enumerate(found, 1) if is_whole_file else [(line, found)]
        line += text.count("\n", start, at)


def _object(pairs: list[tuple[str, Json]]) -> JsonObject:
    if len(found := dict(pairs)) < len(pairs):
        raise ValueError("it has a name twice")
    return found
