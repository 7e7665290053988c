"""Writes a routine's YAML, and changes one argument of it without touching the rest."""

import re
import unicodedata
from collections.abc import Mapping
from pathlib import Path

import yaml

from planloop.routines.format.reader import Source
from planloop.routines.format.script import Script
from planloop.util.files import replacement
from planloop.util.records import text_of
from planloop.util.values import Json, dump

_PLAIN = re.compile(
    r"(?!(true|false|null|yes|no|on|off)$)([^\W\d]|[/$]|\.\.?/)[^#]*(?<![\s:])", re.I
)
_ESCAPES = {"\n": "\\n", "\t": "\\t", '"': '\\"', "\\": "\\\\"}


def written(script: Script) -> str:
    data = script.model_dump(exclude_defaults=True)
    steps = ("\n".join(_item(step)) for step in data.pop("steps"))
    return "\n".join([*_lines(data), "steps:", *steps, ""])


def replace_file(file: Path, text: str) -> None:
    """Write a routine whole or not at all, and over nothing but a routine. Raises ValueError."""
    target = file.resolve()
    try:
        if target.exists() and not _may_replace(target):
            raise ValueError(f"{file} is not a routine, and would be lost: choose another name.")
        with replacement(target, private=False) as draft:
            draft.write_text(text, "utf-8", newline="\n")
    except OSError as error:
        raise ValueError(f"{file} cannot be written: {error.strerror}.") from None


def _may_replace(file: Path) -> bool:
    if not file.is_file():
        return False
    text = text_of(file)
    return not text or all(re.search(rf"^{key}:", text, re.M) for key in ("format", "steps"))


def with_arguments(source: Source, changes: Mapping[tuple[int, str], Json]) -> str:
    """The text with new values, each given by its step's index and its argument's name."""
    text = source.text
    nodes = {
        source.nodes["steps", step, "args", name]: new for (step, name), new in changes.items()
    }
    for node in sorted(nodes, key=lambda one: -one.start_mark.index):
        start, new = node.start_mark.index, nodes[node]
        end = start + len(text[start : _end_of(node)].rstrip())
        is_block = isinstance(node, yaml.CollectionNode) and not node.flow_style
        text = f"{text[:start]}{'  ' * is_block}{_quoted(new)}{text[end:]}"
    return text


def _end_of(node: yaml.Node) -> int:
    """A block's own end mark lies beyond the comments that follow it."""
    if isinstance(node, yaml.CollectionNode) and not node.flow_style:
        last = node.value[-1]
        return _end_of(last[1] if isinstance(last, tuple) else last)
    return int(node.end_mark.index)


def _lines(data: Mapping[str, Json]) -> list[str]:
    lines = []
    for key, value in data.items():
        if isinstance(value, dict) and value:
            lines += [f"{_scalar(key)}:", *(f"  {line}" for line in _lines(value))]
        elif isinstance(value, list) and value:
            lines += [f"{_scalar(key)}:", *(line for item in value for line in _item(item))]
        else:
            lines.append(f"{_scalar(key)}: {_scalar(value)}")
    return lines


def _item(value: Json) -> list[str]:
    first, *rest = _lines(value) if isinstance(value, dict) and value else [_scalar(value)]
    return [f"  - {first}", *(f"    {line}" for line in rest)]


def _scalar(value: Json) -> str:
    # Not PyYAML's emitter: it leaves bare whatever YAML 1.1 takes for text, and folds long lines.
    plain = isinstance(value, str) and _shows_as_it_is(value) and ": " not in value
    return value if plain and _PLAIN.fullmatch(value) else _quoted(value)


def _shows_as_it_is(text: str) -> bool:
    """A file is normalised when it is read, so any other form has to be spelled out."""
    return text.isprintable() and unicodedata.is_normalized("NFC", text)


def _quoted(value: Json) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_quoted, value))}]"
    if isinstance(value, dict):
        return f"{{{', '.join(f'{_quoted(k)}: {_quoted(v)}' for k, v in value.items())}}}"
    if not isinstance(value, str):
        return dump(value)
    if _shows_as_it_is(value):
        return "'" + value.replace("'", "''") + "'"
    escaped = (
        _ESCAPES.get(
            c,
            c if _shows_as_it_is(f"a{c}") and not unicodedata.combining(c) else f"\\U{ord(c):08x}",
        )
        for c in value
    )
    return '"' + "".join(escaped) + '"'
