"""Reads records from a workbook, from a CSV as a spreadsheet saves it, or from JSON Lines."""

import csv
import io
import json
import logging
import re
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Literal, TypeAlias

from planloop.util.isolation import isolated
from planloop.util.text import NotTextError, decode
from planloop.util.values import Json, JsonObject, shorten
from planloop.util.workbooks import COMPOUND, SPACES, ZIP, has_blank_formulas, read_sheets

#: What a record's number counts: a spreadsheet's rows, or the file's lines.
Unit: TypeAlias = Literal["row", "line"]
#: A row's number, and its cells.
Cells: TypeAlias = tuple[int, list[str]]

MAX_BYTES = 50_000_000
#: How far down the header may be.
_TITLE_ROWS = 50
_DELIMITERS = ",;\t|"
_WORKBOOKS = (ZIP, COMPOUND)
_SEPARATOR_LINE = re.compile(r'\A"?sep=(.)"?[,;]*\n', re.IGNORECASE)
_AS_TEXT = re.compile(r'="([^"]*)"')  # how an export keeps a spreadsheet from eating zeros
_FENCED = re.compile(r"\A```\w*\n(.*\n)```\s*\Z", re.DOTALL)  # as copied from a chat

logger = logging.getLogger("planloop")


def _bytes_of(file: Path, most: int) -> bytes:
    try:
        with file.open("rb") as stream:
            return stream.read(most)
    except OSError as error:
        raise ValueError(f"{file} cannot be read: {error.strerror}.") from None


def is_workbook(file: Path) -> bool:
    """By what it holds, whatever it is called. Raises ValueError."""
    return file.is_file() and _bytes_of(file, 4) in _WORKBOOKS


def text_of(file: Path, limit: int = MAX_BYTES) -> str:
    """Raises ValueError."""
    if len(data := _bytes_of(file, limit + 1)) > limit:
        raise ValueError(f"{file} is over the limit of {limit:,} bytes.")
    if data.startswith(_WORKBOOKS):
        raise ValueError(f"{file} is a workbook or an archive, not text.")
    try:
        return _FENCED.sub(r"\n\1", decode(data))
    except NotTextError as error:
        raise ValueError(f"{file} cannot be read: {error}.") from None


def heading_key(heading: str) -> str:
    """`Server name`, `server-name` and `serverName` are all the input server_name."""
    return re.sub(r"[\W_]", "", heading.casefold())


class Table:
    """Rows under the first header that has most of some names. Its methods raise ValueError.

    Args:
        records: The rows that are not empty.
        delimiter: What parts the cells, if it is a CSV.
    """

    def __init__(
        self, records: Iterable[Cells], names: Collection[str], unit: Unit, delimiter: str = ""
    ) -> None:
        self.unit, self.delimiter, self._wanted = unit, delimiter, set(map(heading_key, names))
        records = iter(records)
        first = list(islice(records, _TITLE_ROWS))
        found = [len(self._wanted.intersection(map(heading_key, cells))) for _, cells in first]
        widths = [sum(map(bool, cells)) for _, cells in first]
        #: How many of the names its header has.
        self.found = max(found, default=0)
        at = found.index(self.found) if self.found else widths.index(max(widths)) if first else 0
        # A title may name the very column that is wanted.
        at += found[at + 1 : at + 2] == [self.found] != [0] and widths[at + 1] > widths[at]
        #: The header's number.
        self.top, self.headings = first[at] if first else (1, [])
        self.width = widths[at] if first else 0
        self._above, self._below = first[:at], chain(first[at + 1 :], records)

    @classmethod
    def of_text(cls, text: str, names: Collection[str], *, unit: Unit = "row") -> "Table":
        stated = _SEPARATOR_LINE.match(text)
        text = "\n" * (unit == "line") + text[stated.end() :] if stated else text
        start = text[:1_000_000]
        looks = (
            cls(_records(start, mark, unit, only_looks=True), names, unit, mark)
            for mark in (stated[1] if stated else _DELIMITERS)
        )
        mark = max(looks, key=lambda one: (one.found, one.width, -one.top)).delimiter
        return cls(_records(text, mark, unit), names, unit, mark)

    @classmethod
    def of_workbook(
        cls, file: Path, names: Collection[str], most_rows: int | None = None
    ) -> "Table":
        """The one visible sheet that has most of the names."""
        sheets = {name: cls(records, names, "row") for name, records in _sheets(file, most_rows)}
        most = max((sheet.found for sheet in sheets.values()), default=0)
        best = [name for name, sheet in sheets.items() if sheet.found == most and sheet.headings]
        if len(best) > 1 and most:
            raise ValueError(
                f"the sheets {' and '.join(best)} all have these columns: hide all but one."
            )
        return sheets[best[0]] if best else cls((), names, "row")

    def __iter__(self) -> Iterator[Cells]:
        """Each row, as wide as the header. The user is told of any that is passed over."""
        unit, keys = self.unit, list(map(heading_key, self.headings))
        for number, cells in self._above:
            if sum(map(bool, cells)) >= self.width > 1 and not cells[0].endswith(":"):
                raise ValueError(
                    f"{unit} {number} is as full as the header, and stands above it: move it "
                    "below the header, or delete it."
                )
            title = shorten(" ".join(filter(None, cells)), 80)
            logger.info("Passed over %s %s, above the header: %s", unit, number, title)
        for number, cells in self._below:
            own = [*map(heading_key, cells), *[""] * (len(keys) - len(cells))]
            if own[: len(keys)] == keys and not any(own[len(keys) :]):  # as when files are joined
                logger.info("Passed over %s %s, which repeats the header.", unit, number)
            elif len(self._wanted.intersection(own)) >= self.found > 0 and (
                self.found > 1
                or any(a == b in self._wanted for a, b in zip(own, keys, strict=False))
            ):
                raise ValueError(
                    f"{unit} {number} is a second header, with other columns than {unit} "
                    f"{self.top}: give all rows the same columns, under one header."
                )
            elif any(cells[len(keys) :]):
                raise ValueError(
                    f"{unit} {number} has more cells than the header. Put quotes around any value "
                    "that holds the separator."
                )
            else:
                yield number, (cells + [""] * len(keys))[: len(keys)]


def _sheets(file: Path, most_rows: int | None) -> Iterator[tuple[str, list[Cells]]]:
    if len(data := _bytes_of(file, MAX_BYTES + 1)) > MAX_BYTES:
        raise ValueError(f"it is over the limit of {MAX_BYTES:,} bytes.")
    try:
        sheets = isolated(read_sheets, data, most_rows and most_rows + _TITLE_ROWS)
    except ValueError as error:
        raise ValueError(f"{error}.") from None
    if has_blank_formulas(data):
        raise ValueError("it has formulas with no values: open it in a spreadsheet, and save it.")
    return ((sheet.name, sheet.rows) for sheet in sheets if sheet.is_visible)


def _records(text: str, delimiter: str, unit: Unit, *, only_looks: bool = False) -> Iterator[Cells]:
    lines = io.StringIO(text)
    # Not strict, which would refuse a space after a closing quote.
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    number, start = 1, 0
    try:
        for cells in reader:
            if not only_looks and any("\n" in cell for cell in cells):
                _require_closed(text[start : lines.tell()], delimiter, f"{unit} {number}")
            start = lines.tell()
            if any(cells) and any(cells := [_cell(cell) for cell in cells]):
                yield number, cells
            number = (reader.line_num if unit == "line" else number) + 1
    except csv.Error as error:
        if not only_looks:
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
    text = text.strip(SPACES)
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
