"""Passages: what any tool's result is cut into, so that the model can cite it by id."""

import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass

from planloop.core.results import ToolResult
from planloop.toolsets.documents.document import Document, split
from planloop.toolsets.web.dates import date_in
from planloop.util.values import Json, JsonObject, as_text, is_blank, shorten, show_call

_LONGEST_WHOLE = 1600
_SOURCE_KEYS = ("source", "url", "href", "link", "path")
_DATE_KEYS = ("date", "updated", "updated_at", "published", "created", "created_at")
_NO_RESULTS = re.compile(
    r"(no (results?|matches|hits)( were| was)?( found)?|nothing( was)? found|not found)"
    r"( for .{1,200})?[.!]?",
    re.IGNORECASE,
)
_LIKE_AN_ID = re.compile(r"\[(E\d+)\]")


@dataclass(frozen=True)
class Passage:
    source: str
    text: str
    title: str = ""
    #: In ISO form, where it is known.
    date: str | None = None

    def shown(self, name: str) -> str:
        """On one line and with no id in it, so that a page cannot pose as another passage."""
        about = ", ".join(filter(None, [shorten(self.source, 120), self.date]))
        return f"[{name}] " + _LIKE_AN_ID.sub(r"(\1)", f"({about}) {self.text}")


class Ledger:
    """The passages that one conversation with the model has been shown."""

    def __init__(self) -> None:
        self._names: dict[Passage, str] = {}

    @property
    def passages(self) -> Mapping[str, Passage]:
        return {name: passage for passage, name in self._names.items()}

    def add(self, passages: Iterable[Passage]) -> dict[str, Passage]:
        """Give each an id, and return those that are new."""
        new = {}
        for passage in passages:
            if passage not in self._names:
                name = self._names[passage] = f"E{len(self._names) + 1}"
                new[name] = passage
        return new


def listing(passages: Mapping[str, Passage]) -> list[str]:
    return [passage.shown(name) for name, passage in passages.items()]


def passages_in(result: ToolResult, tool: str, args: Json, room: int) -> list[Passage]:
    """Each item of a list is a passage. A long one is cut up, as far as `room` characters."""
    if result.outcome != "ok" or is_blank(result.value):
        return []
    read = args.get("source") if isinstance(args, dict) else None
    origin = {"source": read or shorten(show_call(tool, args), 200)} | result.facts
    # A document that is read stays text, even if it is JSON: the model reads on by position.
    items = [result.value] if read and isinstance(result.value, str) else _items(result.value)
    return [passage for item in items for passage in _cut(item, origin, room)]


def _items(value: Json) -> list[Json]:
    if isinstance(value, str) and value.startswith(("[", "{")):  # as many MCP servers answer
        with suppress(ValueError, RecursionError):
            value = json.loads(value, parse_constant=str)
    if isinstance(value, dict):
        # A wrapper, as in {"result": [...]} or {"query": "...", "results": [...], "total": 0}.
        lists = [key for key in ("results", "hits", "items") if isinstance(value.get(key), list)]
        if lists or list(value) == ["result"]:
            return _items(value[lists[0] if lists else "result"])
    if isinstance(value, str) and _NO_RESULTS.fullmatch(value.strip()):
        return []
    return [item for item in (value if isinstance(value, list) else [value]) if not is_blank(item)]


def _cut(item: Json, origin: JsonObject, room: int) -> list[Passage]:
    fields = item if isinstance(item, dict) else {}
    key = next((k for k in _SOURCE_KEYS if isinstance(fields.get(k), str) and fields[k]), "")
    day = next(
        filter(None, (date_in(one.get(k)) for one in (fields, origin) for k in _DATE_KEYS)), None
    )
    text = (_body(fields, key) if fields else as_text(item))[:room]
    parts = [text] if len(text) <= _LONGEST_WHOLE else [p.text for p in split(Document(text))]
    source = shorten(_one_line(fields.get(key) or origin["source"]), 2000)
    title = shorten(_one_line(fields.get("title") or origin.get("title") or ""), 200)
    return [
        Passage(source, _one_line(part), title, day.isoformat() if day else None)
        for part in parts
        if part.strip()
    ]


def _body(fields: JsonObject, source_key: str) -> str:
    rest = {k: v for k, v in fields.items() if k != source_key and not is_blank(v)}
    if "text" in rest and rest.keys() <= {"text", "title", "date", "start"}:
        return as_text(rest["text"])
    return "; ".join(f"{name}: {as_text(value)}" for name, value in rest.items())


def _one_line(value: Json) -> str:
    return " ".join(as_text(value).split())
