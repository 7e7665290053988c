"""Tells which rows have been run before, though a spreadsheet program has saved them since."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from planloop.routines.batch.cells import as_date, may_become, may_have_been, plain
from planloop.routines.batch.results import DONE, RowResult
from planloop.routines.batch.rows import Row
from planloop.util.values import Json, JsonObject, as_text, digest, shorten


def keys_of(rows: Sequence[Row]) -> list[str]:
    """A row is known by its values, so the file may be sorted or added to between runs."""
    seen: Counter[str] = Counter()
    keys = []
    for row in rows:
        values = digest({name: as_text(value) for name, value in row.given.items()})
        seen[values] += 1
        # Between letters, so that no spreadsheet takes it for a number and a cut one is noticed.
        keys.append(f"k{values}-{seen[values]}k")
    return keys


@dataclass(frozen=True)
class Earlier:
    """What the results say of a row."""

    result: RowResult
    #: The key of its record, if it has one.
    key: str | None = None


def earlier_results(
    rows: Mapping[str, Row], records: Mapping[str, JsonObject], examples: JsonObject
) -> Iterator[Earlier]:
    """For each row in turn. One that only may be an earlier row is `unknown`."""
    # Of the records that no row has the key of, those that a row must not simply run again for.
    left = {
        key: record
        for key, record in records.items()
        if key not in rows
        and (record["outcome"] in DONE or record.get("run") or record["outcome"] == "unknown")
    }
    same: dict[Hashable, list[str]] = defaultdict(list)
    for key, record in left.items():
        same[_meaning(record["inputs"], examples)].append(key)
    own: dict[str, str] = {}
    for key, row in rows.items():
        if key in records:
            own[key] = key
        elif left and (keys := same.get(_meaning(row.inputs, examples))):
            own[key] = keys.pop(0)
            del left[own[key]]
    likes = _Likes({key: one for key, one in left.items() if one["outcome"] in (*DONE, "unknown")})
    for key, row in rows.items():
        if key in own:
            yield Earlier(_result(row, records[own[key]]), own[key])
        elif like := likes.find(row.given):
            was = shorten(", ".join(map(as_text, like["inputs"].values())), 200)
            reason = f"It may be the earlier row ({was}), as a spreadsheet has saved it again."
            yield Earlier(_result(row, {"outcome": "unknown", "reason": reason}))
        else:
            yield Earlier(_result(row, {}))


def _result(row: Row, record: JsonObject) -> RowResult:
    return RowResult(
        number=row.number,
        inputs=row.inputs,
        outcome=record.get("outcome", "pending"),
        reason=record.get("reason") or None,
        answer=record.get("answer") if record.get("answer") != "" else None,
        run=record.get("run") or None,
    )


def _meaning(cells: JsonObject, examples: JsonObject) -> Hashable:
    """Only numbers, dates and truths go by their value: 007 is another code than 7."""

    def meaning(cell: Json, example: Json) -> Hashable:
        text = as_text(cell)
        is_typed = isinstance(example, int | float) or as_date(as_text(example))
        return plain(text.removeprefix("'")) if is_typed else text

    return tuple(meaning(cells.get(name), example) for name, example in examples.items())


class _Likes:
    """Finds a record of which each cell may have become the row's."""

    def __init__(self, records: Mapping[str, JsonObject]) -> None:
        self._records = records
        self._index: dict[tuple[str, Hashable], set[str]] = defaultdict(set)
        for key, record in records.items():
            for name, cell in record["inputs"].items():
                for mark in may_become(as_text(cell)):
                    self._index[name, mark].add(key)

    def find(self, cells: JsonObject) -> JsonObject | None:
        if not self._records:
            return None
        columns = [
            [
                self._index[name, mark]
                for mark in may_have_been(as_text(cell))
                if (name, mark) in self._index
            ]
            for name, cell in cells.items()
        ]
        fewest, *others = sorted(columns, key=lambda groups: sum(map(len, groups)))
        keys = (key for group in fewest for key in group)
        fits = (k for k in keys if all(any(k in group for group in groups) for groups in others))
        return self._records.get(next(fits, ""))
