"""Reads a workbook, CSV, JSON, JSON Lines or YAML as records that know their lines."""

import re
from collections.abc import Collection
from difflib import get_close_matches
from pathlib import Path

import yaml

from planloop.util.records import Table, heading_key, is_workbook, json_records, text_of
from planloop.util.values import Json, JsonObject, dump
from planloop.util.yaml_reader import Place, YamlReader

MAX_BYTES = 700_000_000  # HotpotQA's training set is 570 MB
MAX_YAML_BYTES = 20_000_000
_NUMBER = re.compile(r"[+-]?((0|[1-9][0-9]{0,30})(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]{1,2})?")
_MERGE = "<<"


class Record(dict[str, Json]):
    #: Such as `line 3`.
    place = "line 1"
    #: It is a table's row, so each of its values is text.
    is_row = False


def placed(values: JsonObject, place: str, *, is_row: bool = False) -> Record:
    record = Record(values)
    record.place, record.is_row = place, is_row
    return record


def read_records(file: Path, headings: Collection[str], *, numbers_as_text: bool) -> Json:
    """A list of records, or one that is the whole file. `headings` help to find a table's header.

    Raises ValueError.
    """
    suffix = file.suffix.lower()
    if suffix in (".yaml", ".yml"):
        found = _Yaml(file, numbers_as_text=numbers_as_text).read()
        return [] if found is None else found
    text = None if is_workbook(file) else text_of(file, MAX_BYTES)
    try:
        if text is None:
            return _from_table(Table.of_workbook(file, headings))
        if suffix in (".jsonl", ".ndjson", ".json") or re.match(r'\s*(\[\s*)?\{\s*"', text):
            return _from_json(text, numbers_as_text=numbers_as_text)
        return _from_table(Table.of_text(text, headings, unit="line"))
    except ValueError as error:
        raise ValueError(f"{file}: {error}") from None


def _from_json(text: str, *, numbers_as_text: bool) -> list[Record]:
    word, records = "item" if re.match(r"\s*\[", text) else "line", []
    for number, found in json_records(text, numbers_as_text=numbers_as_text):
        if not isinstance(found, dict):
            raise ValueError(f"{word} {number} is not a JSON object.")
        records.append(placed(found, f"{word} {number}"))
    return records


def _from_table(table: Table) -> list[Record]:
    headings = table.headings
    keys = [heading_key(heading) for heading in headings]
    if twice := next(
        (h for h, k in zip(headings, keys, strict=True) if k and keys.count(k) > 1), 0
    ):
        raise ValueError(f"{table.unit} {table.top} has two columns named {twice}.")
    return [
        placed(
            {h: cell for h, cell in zip(headings, cells, strict=True) if h},
            f"{table.unit} {number}",
            is_row=True,
        )
        for number, cells in table
    ]


class _Yaml(YamlReader):
    """Each mapping is a record, and may take in others with `<<`."""

    def __init__(self, file: Path, *, numbers_as_text: bool) -> None:
        super().__init__(text_of(file, MAX_YAML_BYTES), str(file))
        self._as_text = numbers_as_text

    def unquoted(self, text: str) -> Json:
        if self._as_text:
            return None if text in ("", "~", "null") else text
        if not _NUMBER.fullmatch(digits := text.replace("_", "")):
            return super().unquoted(text)
        return int(digits) if digits.lstrip("+-").isdigit() else float(digits)

    def mapping(self, node: yaml.Node, place: Place) -> Record:
        own = super().mapping(node, place)
        merged = own.pop(_MERGE, [])
        for base in merged if isinstance(merged, list) else [merged]:
            if not isinstance(base, dict):
                self.refuse(node, place, f"{_MERGE} takes a mapping.")
            own = base | own
        return placed(own, f"line {node.start_mark.line + 1}")


def misspelt(name: str, known: Collection[str]) -> str | None:
    """The known name that this one is a slip for, if it is."""
    by_key = {heading_key(one): one for one in known}
    close = get_close_matches(heading_key(name)[:60], by_key, n=1, cutoff=0.82)
    return by_key[close[0]] if close else None


def shown(value: Json) -> str:
    return f"{dump(value):.80}"
