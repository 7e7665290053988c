"""A batch's rows and its results file, which is also its memory of what has been done.

A row gets a line before it starts and another when it ends, and the last one holds. When the
batch ends, the file is written anew with one line for each row.
"""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, TypeAlias, get_args

from filelock import FileLock, Timeout

from planloop.routines.format.script import Script
from planloop.util.files import replacement
from planloop.util.journal import append_to
from planloop.util.records import heading_key, json_records, rows_below, table, text_of
from planloop.util.terminal import printable
from planloop.util.values import Json, JsonObject, as_text, digest, shorten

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


FORMAT_VERSION = 1
MAX_BYTES = 1_000_000_000

_LONGEST_CELL = 2000
_BEFORE, _AFTER = ("row", "outcome"), ("reason", "answer", "run", "format", "routine", "key")
_KEY = re.compile(r"k[0-9a-f]{20}-[0-9]+k")
_FORMULA = re.compile(r"(^|(?<=[;\t]))(?=[\s\"]*[=+\-@＝＋－＠])")


def keys_of(rows: Sequence[Row]) -> list[str]:
    """A row is known by its values, so the file may be sorted or added to between runs."""
    seen: Counter[str] = Counter()
    keys = []
    for row in rows:
        values = digest({name: as_text(value) for name, value in row.inputs.items()})
        seen[values] += 1
        # Between letters, so that no spreadsheet takes it for a number and a cut one is noticed.
        keys.append(f"k{values}-{seen[values]}k")
    return keys


class Results:
    def __init__(self, file: Path, script: Script) -> None:
        self._file, self._names = file.expanduser(), list(script.inputs)
        self._is_csv = file.suffix.lower() == ".csv"
        # Its steps are no part of it, since mending them makes no other routine.
        self._routine = f"r{digest([script.task, sorted(script.inputs)])}"
        self.records: dict[str, JsonObject] = {}

    @contextmanager
    def held(self) -> Iterator[None]:
        """Read the file, and keep other batches from it. Raises ValueError."""
        target = self._file.resolve()
        if not target.parent.is_dir():
            raise ValueError(f"{self._file} cannot be written: there is no such folder.")
        lock = FileLock(target.with_name(f".{target.name}.lock"), thread_local=False)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            raise ValueError(f"{self._file} is in use: another batch is still going.") from None
        except OSError as error:
            raise ValueError(f"{self._file} cannot be written: {error.strerror}.") from None
        try:
            self.read()
            yield
        finally:
            lock.release()

    def read(self) -> None:
        """Raises ValueError for a file that is not this routine's results, and leaves it alone."""
        if not self._file.exists():
            return
        if not self._file.is_file():
            raise ValueError(f"{self._file} is not a plain file, so it cannot keep results.")
        text = text_of(self._file, MAX_BYTES)
        found = list(self._from_csv(text) if self._is_csv else _from_json(text))
        for index, (line, record) in enumerate(found):
            if _is_whole(record):
                self._require_own(record)
                self.records[record["key"]] = record
            elif index < len(found) - 1 or text.endswith("\n") or not (index or self._is_csv):
                raise self._foreign(f"line {line} is not a row's result")

    def earlier(self, key: str, row: Row) -> RowResult:
        record = self.records.get(key, {})
        return RowResult(
            number=row.number,
            inputs=row.inputs,
            outcome=record.get("outcome", "pending"),
            reason=record.get("reason") or None,
            answer=record.get("answer") if record.get("answer") != "" else None,
            run=record.get("run") or None,
        )

    def add(self, key: str, result: RowResult) -> None:
        """Raises OSError."""
        self.records[key] = record = self._record(key, result)
        append_to(self._file, self._line(record), sync=True)

    def rewrite(self, results: dict[str, RowResult]) -> None:
        """One line for each row. Rows that are no longer in the batch stay. Raises OSError."""
        own = {key: self._record(key, result) for key, result in results.items()}
        self.records = own | {key: one for key, one in self.records.items() if key not in own}
        # The mark has a spreadsheet read the file as UTF-8.
        head = b"\xef\xbb\xbf" + _csv_line(self._columns) if self._is_csv else b""
        with replacement(self._file.resolve()) as draft, draft.open("wb") as stream:
            stream.writelines([head, *map(self._line, self.records.values())])

    @property
    def _columns(self) -> list[str]:
        return [*_BEFORE, *(f"input:{name}" for name in self._names), *_AFTER]

    def _record(self, key: str, result: RowResult) -> JsonObject:
        return {
            "format": FORMAT_VERSION,
            "row": result.number,
            "outcome": result.outcome,
            "inputs": result.inputs,
            "reason": result.reason,
            "answer": result.answer,
            "run": result.run,
            "routine": self._routine,
            "key": key,
        }

    def _line(self, record: JsonObject) -> bytes:
        if not self._is_csv:
            return json.dumps(record).encode() + b"\n"
        flat = record | {f"input:{name}": one for name, one in record["inputs"].items()}
        return _csv_line([_inert(flat.get(column)) for column in self._columns])

    def _from_csv(self, text: str) -> Iterator[tuple[int, Json]]:
        # A crash may have cut the last line inside its quotes.
        whole, _, last = text.rpartition("\n")
        is_torn = whole and not re.search(rf'{_KEY.pattern}"?\W*$', last) and last.count('"') % 2
        lines = table(f"{whole}\n" if is_torn else text, self._columns)
        try:
            _, headings = next(lines, (0, self._columns))
            rows = list(lines)
        except ValueError as error:
            raise self._foreign(str(error).rstrip(".")) from None
        if not {"outcome", "routine", "key"} <= set(headings):
            raise self._foreign("it has other columns")
        for line, cells in rows:
            flat = dict(zip(headings, cells, strict=False))
            yield line, flat | {"inputs": {n: flat.get(f"input:{n}") for n in self._names}}

    def _require_own(self, record: JsonObject) -> None:
        if as_text(record.get("format")) != str(FORMAT_VERSION):
            raise ValueError(
                f"{self._file} has format version {record.get('format')}, and this planloop reads "
                f"version {FORMAT_VERSION}: upgrade planloop to open it."
            )
        if record["routine"] != self._routine:
            raise self._foreign("it is for a routine with another task or other inputs")

    def _foreign(self, cause: str) -> ValueError:
        return ValueError(
            f"{self._file} cannot be this batch's results: {cause}. Nothing was run. Mend the "
            "file, or name another for the results."
        )


def _from_json(text: str) -> Iterator[tuple[int, Json]]:
    for number, line in enumerate(text.split("\n"), 1):
        try:
            if line.strip():
                yield number, json.loads(line)
        except (ValueError, RecursionError):
            yield number, None


def _is_whole(record: Json) -> bool:
    return (
        isinstance(record, dict)
        and bool(_KEY.fullmatch(as_text(record.get("key"))))
        and record.get("outcome") in get_args(Outcome)
        and "routine" in record
        and isinstance(record.get("inputs"), dict)
    )


def _inert(value: Json) -> str:
    """One line that no spreadsheet runs, even one that splits it at semicolons."""
    text = "" if value is None else " ".join(printable(as_text(value)).splitlines())
    return _FORMULA.sub("'", shorten(text, _LONGEST_CELL))


def _csv_line(cells: Sequence[str]) -> bytes:
    line = io.StringIO()
    csv.writer(line).writerow(cells)
    return line.getvalue().encode()
