"""A batch's results file, which is also its memory of what has been done.

A row gets a record before it starts and another when it ends, and the one with the highest `seq`
holds. A file that people open in a spreadsheet has a journal beside it, which they do not: it
has each record as it was written, whatever is saved over the file.
"""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Literal, TypeAlias, get_args

from filelock import FileLock, Timeout

from planloop.routines.format.script import Script
from planloop.util.files import replacement
from planloop.util.journal import append_to
from planloop.util.records import Table, is_workbook, text_of
from planloop.util.terminal import printable
from planloop.util.values import Json, JsonObject, as_text, digest, shorten

Outcome: TypeAlias = Literal["passed", "failed", "errored", "unknown", "skipped", "pending"]
BatchStatus: TypeAlias = Literal["finished", "stopped", "paused", "errored", "cancelled"]

#: A row with one of these is not run again.
DONE = ("passed", "skipped")


@dataclass(frozen=True, kw_only=True, slots=True)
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


FORMAT_VERSION = 2
MAX_BYTES = 1_000_000_000

_LONGEST_CELL = 2000
_BEFORE, _AFTER = ("row", "outcome"), ("reason", "answer", "run", "format", "seq", "routine", "key")
_KEY = re.compile(r"k[0-9a-f]{20}-[0-9]+k")
_FORMULA = re.compile(r"(^|(?<=[;\t]))(?=[\s\"]*[=+\-@＝＋－＠])")


class Results:
    def __init__(self, file: Path, script: Script) -> None:
        self._file, self._names = file.expanduser(), list(script.inputs)
        self._kind = file.suffix.lower() if file.suffix.lower() in (".csv", ".xlsx") else None
        target = self._file.resolve()
        self._journal = target.with_name(f".{target.name}.journal") if self._kind else self._file
        # Its steps are no part of it, since mending them makes no other routine.
        self._routine = f"r{digest([script.task, sorted(script.inputs)])}"
        self.records: dict[str, JsonObject] = {}
        self._seq = 0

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
        if is_workbook(self._file):
            self._take(self._from_table(*self._table(None)), may_be_torn=False)
        else:
            text = text_of(self._file, MAX_BYTES)
            # The first release wrote JSON Lines under any name but a CSV's.
            found = list(self._from_csv(text) if self._kind == ".csv" else _from_json(text))
            is_torn = not text.endswith("\n") and (len(found) > 1 or self._kind == ".csv")
            self._take(found, may_be_torn=is_torn)
        if self._kind and self._journal.is_file():
            for _, record in _from_json(text_of(self._journal, MAX_BYTES)):
                if _is_whole(record) and record["routine"] == self._routine:
                    self._keep(record)

    def _take(self, found: Sequence[tuple[int, Json]], *, may_be_torn: bool) -> None:
        for index, (line, record) in enumerate(found):
            if _is_whole(record):
                self._require_own(record)
                self._keep(record)
            elif index < len(found) - 1 or not may_be_torn:
                raise self._foreign(f"line {line} is not a row's result")

    def _keep(self, record: JsonObject) -> None:
        digits = re.sub(r"[^0-9]", "", as_text(record.get("seq") or ""))
        record["seq"], record["format"] = int(digits or 0), int(record["format"])
        self._seq = max(self._seq, record["seq"])
        if record["seq"] >= self.records.get(record["key"], record)["seq"]:
            self.records[record["key"]] = record

    def add(self, key: str, given: JsonObject, result: RowResult) -> None:
        """`given` is the row as it was written. Raises OSError."""
        self.records[key] = record = self._record(key, given, result)
        append_to(self._journal, _json_line(record), sync=True)
        if self._kind == ".csv":
            append_to(self._file, _csv_line(self._cells(record)))

    def rewrite(
        self, given: Mapping[str, JsonObject], results: Mapping[str, RowResult], gone: set[str]
    ) -> None:
        """One line for each row. Others stay, unless they are `gone`. Raises OSError."""
        own = {key: self._record(key, given[key], result) for key, result in results.items()}
        others = (key for key in self.records if key not in own and key not in gone)
        self.records = own | {key: self.records[key] for key in others}
        records = self.records.values()
        with replacement(self._journal.resolve()) as draft, draft.open("wb") as stream:
            stream.writelines(map(_json_line, records))
        if self._kind:
            with replacement(self._file.resolve()) as draft:
                write = _write_csv if self._kind == ".csv" else _write_workbook
                write(draft, chain([self._columns], map(self._cells, records)))

    @property
    def _columns(self) -> list[str]:
        return [*_BEFORE, *(f"input:{name}" for name in self._names), *_AFTER]

    def _record(self, key: str, given: JsonObject, result: RowResult) -> JsonObject:
        self._seq += 1
        return {
            "format": FORMAT_VERSION,
            "row": result.number,
            "outcome": result.outcome,
            "inputs": given,
            "reason": result.reason,
            "answer": result.answer,
            "run": result.run,
            "seq": self._seq,
            "routine": self._routine,
            "key": key,
        }

    def _cells(self, record: JsonObject) -> list[str]:
        flat = record | {f"input:{name}": one for name, one in record["inputs"].items()}
        cells = [_one_line(flat.get(column)) for column in self._columns]
        # No spreadsheet runs these, even one that splits a line at semicolons.
        return [_FORMULA.sub("'", cell) for cell in cells] if self._kind == ".csv" else cells

    def _table(self, text: str | None) -> tuple[list[str], list[tuple[int, list[str]]]]:
        try:
            if text is None:
                table = Table.of_workbook(self._file, self._columns)
            else:
                table = Table.of_text(text, self._columns)
            return table.headings or self._columns, list(table)
        except ValueError as error:
            raise self._foreign(str(error).rstrip(".")) from None

    def _from_csv(self, text: str) -> list[tuple[int, Json]]:
        # A crash may have cut the last line inside its quotes.
        whole, _, last = text.rpartition("\n")
        is_torn = whole and not re.search(rf'{_KEY.pattern}"?\W*$', last) and last.count('"') % 2
        return self._from_table(*self._table(f"{whole}\n" if is_torn else text))

    def _from_table(
        self, headings: list[str], rows: list[tuple[int, list[str]]]
    ) -> list[tuple[int, Json]]:
        if not {"outcome", "routine", "key"} <= set(headings):
            raise self._foreign("it has other columns")
        flats = ((line, dict(zip(headings, cells, strict=False))) for line, cells in rows)
        return [
            (line, flat | {"inputs": {n: flat.pop(f"input:{n}", None) for n in self._names}})
            for line, flat in flats
        ]

    def _require_own(self, record: JsonObject) -> None:
        if as_text(record.get("format")) not in map(str, range(1, FORMAT_VERSION + 1)):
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


def _one_line(value: Json) -> str:
    text = "" if value is None else " ".join(printable(as_text(value)).splitlines())
    return shorten(text, _LONGEST_CELL)


def _json_line(record: JsonObject) -> bytes:
    return json.dumps(record).encode() + b"\n"


def _write_csv(file: Path, rows: Iterable[Sequence[str]]) -> None:
    with file.open("wb") as stream:
        stream.write(b"\xef\xbb\xbf")  # it has a spreadsheet read the file as UTF-8
        stream.writelines(map(_csv_line, rows))


def _write_workbook(file: Path, rows: Iterable[Sequence[str]]) -> None:
    import xlsxwriter

    with file.open("wb") as stream, xlsxwriter.Workbook(stream, {"constant_memory": True}) as book:
        sheet = book.add_worksheet("Results")
        sheet.freeze_panes(1, 0)
        for number, cells in enumerate(rows):
            for column, cell in enumerate(cells):
                if number and not column and cell.isdecimal():
                    sheet.write_number(number, column, int(cell))
                else:
                    sheet.write_string(number, column, cell)


def _csv_line(cells: Sequence[str]) -> bytes:
    line = io.StringIO()
    csv.writer(line).writerow(cells)
    return line.getvalue().encode()
