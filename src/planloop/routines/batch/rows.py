"""Reads a batch's rows, and refuses a file that may not mean what it seems to."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import islice
from pathlib import Path
from typing import Any

from planloop.routines.batch.cells import ERROR, as_date, as_number, convention_of
from planloop.routines.format.script import Script
from planloop.util.records import Cells, Table, heading_key, is_workbook, json_records, text_of
from planloop.util.values import JsonObject, dump, shorten, to_json

MAX_ROWS = 100_000

_TOTAL = re.compile(
    r"\W*((grand|sub)\W?)?(tota+le?s?|sum|summ[ae]|suma|soma|somme|(gesamt|zwischen)(summe)?|insgesamt"
    r"|totalt|yhteensä|razem|celkem|toplam|összesen|итого|всего|合计|总计|合計|총계|합계)\b[^\d]{0,20}",
    re.IGNORECASE,
)
_CURRENCY = re.compile(r"\s*[$€£¥₹]\s*")


@dataclass(slots=True)
class Row:
    #: As a spreadsheet numbers it; in JSON Lines, its line.
    number: int
    #: As they were written, which is what the row is known by.
    given: JsonObject
    #: With numbers and dates in one spelling.
    inputs: JsonObject
    #: Why it must not run: a cell has two readings.
    doubt: str | None = None


def rows_from(
    source: Path | Iterable[Mapping[str, Any]], script: Script, shared: JsonObject
) -> list[Row]:
    """`shared` holds the inputs that are the same for every row. Raises ValueError."""
    if unknown := [name for name in shared if name not in script.inputs]:
        raise ValueError(f"The routine has no input {unknown[0]!r}.")
    if not (names := [name for name in script.inputs if name not in shared]):
        raise ValueError("No input is left for the rows to give, so every row would do the same.")
    rows = (
        _read(source.expanduser(), script, names)
        if isinstance(source, Path)
        else _limited(_listed(source, names))
    )
    for row in rows if shared else ():
        row.given, row.inputs = row.given | shared, row.inputs | shared
    return rows


def _limited(rows: Iterable[Any]) -> list[Any]:
    if len(taken := list(islice(rows, MAX_ROWS + 1))) > MAX_ROWS:
        raise ValueError(f"there are over {MAX_ROWS:,} rows, the most for a batch: split them up.")
    return taken


def _listed(given: Iterable[Mapping[str, Any]], names: Collection[str]) -> Iterator[Row]:
    for number, row in enumerate(given, 1):
        if not isinstance(row, Mapping):
            raise TypeError(f"A row is a mapping of inputs, not {type(row).__name__}.")
        if missing := [name for name in names if name not in row]:
            raise ValueError(f"Row {number} has no {' or '.join(missing)}. Nothing was run.")
        values = {name: to_json(row[name]) for name in names}
        yield Row(number, values, values)


def _read(file: Path, script: Script, names: Collection[str]) -> list[Row]:
    text = None if is_workbook(file) else text_of(file)
    is_json = file.suffix.lower() in (".jsonl", ".ndjson", ".json")
    try:
        if text is not None and (is_json or text.lstrip()[:2] == '{"'):
            rows, has_point = _limited(_json_rows(text, names)), True
        else:
            table = (
                Table.of_workbook(file, names, MAX_ROWS)
                if text is None
                else Table.of_text(text, names)
            )
            # Where commas part the cells, decimals are not written with them.
            rows, has_point = _table_rows(table, script, names), table.delimiter in ","
        if not rows:
            raise ValueError("it has no rows.")
    except ValueError as error:
        raise ValueError(f"{file}: {error}") from None
    for name in names:
        _spell_alike(rows, name, script.inputs[name], has_point=has_point)
    return rows


def _columns(headings: Sequence[str], names: Collection[str]) -> dict[str, int]:
    keys = list(map(heading_key, headings))
    if twice := next((name for name in names if keys.count(heading_key(name)) > 1), None):
        count = keys.count(heading_key(twice))
        raise ValueError(f"{count} columns are named {twice}: rename or remove the others.")
    if missing := [name for name in names if heading_key(name) not in keys]:
        there = shorten(", ".join(filter(None, headings)), 300) or "none"
        raise ValueError(f"there is no column {' or '.join(missing)}. Its columns are: {there}.")
    return {name: keys.index(heading_key(name)) for name in names}


def _json_rows(text: str, names: Collection[str]) -> Iterator[Row]:
    for number, record in json_records(text):
        if not isinstance(record, dict):
            raise ValueError(f"line {number} is not a JSON object.")
        try:
            columns, values = _columns(list(record), names), list(record.values())
        except ValueError as error:
            raise ValueError(f"on line {number}, {error}") from None
        given = {name: values[index] for name, index in columns.items()}
        yield Row(number, given, given)


def _table_rows(table: Table, script: Script, names: Collection[str]) -> list[Row]:
    columns, records = _columns(table.headings, names), _limited(table)
    _require_no_total(records)
    rows = []
    for number, cells in records:
        given = {name: cells[index] for name, index in columns.items()}
        lacks = [name for name, cell in given.items() if not cell and name not in script.optional]
        if lacks and sum(map(bool, cells)) == 1:
            only = dump(shorten("".join(cells), 80))
            raise ValueError(f"row {number} has only {only}, and no {lacks[0]}: is it a stray row?")
        if broken := next(filter(ERROR.fullmatch, given.values()), None):
            raise ValueError(f"row {number} holds {broken}, where a formula has failed.")
        rows.append(Row(number, given, given))
    return rows


def _require_no_total(records: Sequence[Cells]) -> None:
    """10, 20 and 30 may well be three payments, so a short sum alone does not make a total."""
    labelled = [at for at, (_, cells) in enumerate(records) if any(map(_TOTAL.fullmatch, cells))]
    last = len(records) - 1
    for at in dict.fromkeys([*labelled[:20], *labelled[-1:], last]) if last > 0 else ():
        (number, cells), above = records[at], [cells for _, cells in records[:at]]
        columns = [(cell, [row[n] for row in above]) for n, cell in enumerate(cells)]
        is_named = any(
            _TOTAL.fullmatch(cell) and not any(map(_TOTAL.fullmatch, others))
            for cell, others in columns
        )
        # It lacks what every row above it has, such as a date or a code.
        is_unlike = any(
            not re.search(sign, cell) and all(re.search(sign, one) for one in others)
            for sign in (r"\S", r"[\d@]")
            for cell, others in columns
        )
        is_sum = at > 0 and any(_is_sum(cell, others) for cell, others in columns)
        only_numbers = all(_TOTAL.fullmatch(c) or not c or _amounts(c) for c in cells)
        if (is_named and (is_sum or (at == last and only_numbers))) or (
            is_sum and at == last and at > 2 - is_unlike
        ):
            raise ValueError(
                f"row {number} looks like a total of the rows above it. Delete it or, if it is a "
                "row like the others, move it to the top."
            )


def _amounts(cell: str) -> dict[str, Decimal]:
    return {mark: Decimal(one) for mark, one in as_number(_CURRENCY.sub("", cell)).items()}


def _is_sum(cell: str, others: Sequence[str]) -> bool:
    parts = [_amounts(one) for one in others if one] if _amounts(cell) else []
    return any(
        total and abs(total - sum(part.get(mark, 0) for part in parts)) < Decimal("0.005")
        for mark, total in _amounts(cell).items()
        if len(parts) > 1 or len(others) == 1
    )


def _spell_alike(rows: Sequence[Row], name: str, example: object, *, has_point: bool) -> None:
    """Read a column of numbers or dates by the convention that its own cells show."""
    is_number = type(example) in (int, float)
    if not (is_number or re.fullmatch(r"\d{4}-\d\d-\d\d", str(example))):
        return
    cells = {cell for row in rows if isinstance(cell := row.given[name], str)}
    # With two currencies in it, a column's amounts are no plain numbers.
    signs = {sign.strip() for cell in cells for sign in _CURRENCY.findall(cell)}
    readings = {
        cell: as_number(_CURRENCY.sub("", cell) if len(signs) == 1 else cell)
        if is_number
        else as_date(cell)
        for cell in cells
    }
    shown = convention_of(readings.values())
    for row in rows:
        found = readings.get(cell := row.given[name] if isinstance(row.given[name], str) else "")
        assumed = shown or ({"."} if has_point and "," not in cell else set())
        values = {*(found or {}).values()}
        if found and len(values) > 1 and len(assumed) == 1:
            values = {found[one] for one in assumed if one in found} or values
        if len(values) > 1:
            both = " or ".join(sorted(values))
            row.doubt = (
                f"in row {row.number}, the {name} {cell} may be {both}: write the one meant."
            )
        elif not is_number and re.fullmatch(r"[0-9]{5}", cell):
            row.doubt = f"in row {row.number}, the {name} {cell} is a day's number: make it a date."
        elif values and (value := values.pop()) != cell:
            row.inputs = row.inputs | {name: value}
