"""A batch's rows, read from a spreadsheet's CSV or from JSON Lines, and what came of them."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, TypeAlias

from planloop.util.records import heading_key, json_records, rows_below, table, text_of
from planloop.util.values import Json, JsonObject, shorten

Outcome: TypeAlias = Literal["passed", "failed", "errored", "unknown", "skipped", "pending"]
BatchStatus: TypeAlias = Literal["finished", "stopped", "paused", "errored", "cancelled"]

#: A row with one of these is not run again.
DONE = ("passed", "skipped")

MAX_ROWS = 100_000


@dataclass(frozen=True, kw_only=True)
class RowResult:
    """One row of a batch.

    Attributes:
        number: Its row in the spreadsheet, its line in JSON Lines, or its place in a list, from 1.
        outcome: `passed`, `failed`, `errored`, `unknown`, `skipped` or `pending`.
        run: The id of its run.
    """

    number: int
    inputs: JsonObject
    outcome: Outcome = "pending"
    reason: str | None = None
    answer: Json = None
    run: str | None = None


@dataclass(frozen=True, kw_only=True)
class Summary:
    """What came of a batch.

    Attributes:
        status: `finished`, `stopped` (by `max_failures`), `paused`, `errored` or `cancelled`.
        reason: Why, for every status but `finished`.
        rows: Every row, those of earlier calls too.
        ran: How many rows this call ran.
        llm_calls: How many times this call asked the model.
    """

    status: BatchStatus
    reason: str | None
    rows: list[RowResult] = field(repr=False)
    ran: int
    llm_calls: int

    @property
    def counts(self) -> dict[str, int]:
        """How many rows have each outcome."""
        return dict(Counter(row.outcome for row in self.rows))


@dataclass(frozen=True)
class Row:
    #: As a spreadsheet numbers it; in JSON Lines, its line.
    number: int
    inputs: JsonObject


def read_rows(file: Path, names: Collection[str]) -> list[Row]:
    """Each row's values for these inputs. Other columns are passed over. Raises ValueError."""
    text = text_of(file)
    is_json = file.suffix.lower() in (".jsonl", ".ndjson", ".json") or text.lstrip()[:2] == '{"'
    try:
        rows = list(_json_rows(text, names) if is_json else _table_rows(text, names))
    except ValueError as error:
        raise ValueError(f"{file}: {error}") from None
    if not 0 < len(rows) <= MAX_ROWS:
        raise ValueError(f"{file} has {len(rows):,} rows; a batch has from 1 to {MAX_ROWS:,}.")
    return rows


def _columns(headings: Sequence[str], names: Collection[str]) -> dict[str, int]:
    columns: dict[str, int] = {}
    missing = []
    for name in names:
        found = [
            n for n, heading in enumerate(headings) if heading_key(heading) == heading_key(name)
        ]
        if len(found) > 1:
            raise ValueError(f"{len(found)} columns are named {name}: rename or remove the others.")
        columns |= {name: found[0]} if found else {}
        missing += [] if found else [name]
    if missing:
        there = shorten(", ".join(filter(None, headings)), 300) or "none"
        raise ValueError(f"there is no column {' or '.join(missing)}. Its columns are: {there}.")
    return columns


def _table_rows(text: str, names: Collection[str]) -> Iterator[Row]:
    records = table(text, names)
    _, headings = next(records, (0, []))
    columns = _columns(headings, names)
    for number, cells in rows_below(records, headings):
        yield Row(number, {name: cells[index] for name, index in columns.items()})


def _json_rows(text: str, names: Collection[str]) -> Iterator[Row]:
    for number, record in json_records(text):
        if not isinstance(record, dict):
            raise ValueError(f"line {number} is not a JSON object.")
        try:
            columns, values = _columns(list(record), names), list(record.values())
        except ValueError as error:
            raise ValueError(f"on line {number}, {error}") from None
        yield Row(number, {name: values[index] for name, index in columns.items()})
