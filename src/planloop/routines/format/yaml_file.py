"""A routine's YAML: read with the line of each mistake, and written."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import yaml
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from planloop.routines.format import version_1
from planloop.routines.format.program import Program
from planloop.routines.format.script import (
    FORMAT_VERSION,
    Mistake,
    Script,
    mistakes_in_heading,
    suggestion,
)
from planloop.routines.format.steps import Entry
from planloop.strategies.program.source import Invalid
from planloop.util.files import replacement
from planloop.util.records import text_of
from planloop.util.values import Json, JsonObject, dump, shorten
from planloop.util.yaml_reader import MAX_DEPTH, Place, YamlReader

MAX_CHARACTERS = 2_000_000
_LISTED = 20


_LOST_REFERENCE = re.compile(r"[ \t]+#(E[0-9]|item\b)")
_KINDS = {
    "missing": "is missing",
    "string_type": "should be text",
    "bool_type": "should be true or false",
    "int_type": "should be a whole number",
    "list_type": "should be a list",
    "dict_type": "should be a mapping of names to values",
    "model_type": "should be a mapping of names to values",
}


@dataclass(frozen=True, eq=False)
class Source:
    """A routine, and where in its file each line of its program is."""

    name: str
    #: As it was read, in whichever format.
    text: str
    script: Script
    program: Program
    lines: Sequence[int]
    #: The lines of `text` that hold the program, if they hold nothing else.
    block: slice | None

    def line(self, in_program: int | None) -> int:
        return self.lines[min(max(in_program or 1, 1), len(self.lines)) - 1]

    def error(self, problems: Iterable[tuple[int | None, str]]) -> ValueError:
        """Each problem comes after its line in the program."""
        return _error(self.name, [(self.line(line), problem) for line, problem in problems])

    def with_program(self, program: str) -> "Source":
        """Its comments and layout are kept, where they can be."""
        if self.block is None:
            return read(written(self.script.model_copy(update={"program": program})), self.name)
        lines = self.text.split("\n")
        first = next(line for line in lines[self.block] if line.strip())
        lines[self.block] = _indented(program, first.removesuffix(first.lstrip()))
        return read("\n".join(lines), self.name)


def read(text: str, name: str) -> Source:
    """Raises ValueError."""
    if len(text) > MAX_CHARACTERS:
        raise ValueError(f"{name} is over a routine's limit of {MAX_CHARACTERS:,} characters.")
    tree = _Tree(text, name)
    data = tree.read()
    if not isinstance(data, dict) or not data.keys() & {"format", "steps", "program"}:
        raise ValueError(f"{name} is not a routine: it has no format and no program.")
    if type(version := data.get("format")) is int and not 0 < version <= FORMAT_VERSION:
        newer = f"the format is {version}, and this planloop reads {FORMAT_VERSION}: upgrade it."
        tree.require_none([(("format",), newer)])
    model = version_1.Steps if version == 1 else Script
    try:
        script = model.model_validate(data)
    except ValidationError as error:
        tree.require_none(_worded(problem, model) for problem in error.errors())
        raise
    block = None
    if isinstance(script, version_1.Steps):
        tree.require_none([*mistakes_in_heading(script), *version_1.mistakes_in(script)])
        script, steps = version_1.migrated(script)
        lines = [_line(tree.nodes, ("steps", index)) for index in steps]
    else:
        tree.require_none(mistakes_in_heading(script))
        node, count = tree.nodes["program",], script.program.rstrip("\n").count("\n") + 1
        lines = [node.start_mark.line + 1] * count
        if getattr(node, "style", None) == "|":
            block = slice(lines[0], lines[0] + count)
            lines = list(range(block.start + 1, block.stop + 1))
    try:
        program = Program(script.program, script.inputs)
    except Invalid as problem:
        raise _error(
            name, [(lines[min(problem.line or 1, len(lines)) - 1], str(problem))]
        ) from None
    tree.require_none(
        (("inputs", one), f"the program does not use {variable}, so every row would do the same.")
        for one, variable in program.variables.items()
        if variable not in program.read
    )
    return Source(name, text, script, program, lines, block)


class _Tree(YamlReader):
    """Keeps each value's node, for its line, and goes on past a mistake to list them all."""

    def __init__(self, text: str, name: str) -> None:
        super().__init__(text, name)
        self._file = name
        self._seen: set[int] = set()
        self.nodes: dict[Place, yaml.Node] = {}
        self.mistakes: list[Mistake] = []

    def value(self, node: yaml.Node, place: Place) -> Json:
        if id(node) in self._seen or len(place) > MAX_DEPTH:
            problem = f"aliases, and nesting over {MAX_DEPTH} deep, are not read: write it out."
            return self.refuse(node, place, problem)
        self._seen.add(id(node))
        self.nodes[place] = node
        if isinstance(node, yaml.ScalarNode):
            if node.style in ("'", '"') and self.text.startswith("#", node.end_mark.index):
                self.refuse(node, place, "a quote that opens here is not closed.")
            elif not node.style and _LOST_REFERENCE.match(self.text, node.end_mark.index):
                self.refuse(node, place, "# starts a comment here: put the value in quotes.")
        return super().value(node, place)

    def mapping(self, node: yaml.Node, place: Place) -> JsonObject:
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                self.nodes[(*place, key.value, "")] = key
        return super().mapping(node, place)

    def require_none(self, more: Iterable[Mistake]) -> None:
        if found := [(_line(self.nodes, at), problem) for at, problem in (*self.mistakes, *more)]:
            raise _error(self._file, found) from None

    def refuse(self, node: yaml.Node, place: Place, problem: str) -> Json:
        self.mistakes.append((place, problem))
        return None


def _worded(problem: ErrorDetails, model: Json) -> Mistake:
    place = tuple(problem["loc"])
    name = next((part for part in reversed(place) if isinstance(part, str)), "it")
    subject = f"an item of {name}" if isinstance(place[-1], int) else name
    if problem["type"] != "extra_forbidden":
        return place, f"{subject} {_KINDS.get(problem['type'], problem['msg'].lower())}."
    for part in place[:-1]:
        model = Entry if isinstance(part, int) else model.model_fields[part].annotation
    return place, f"there is no key {shorten(name, 60)!r}{suggestion(name, model.model_fields)}"


def _line(nodes: dict[Place, yaml.Node], place: Place) -> int:
    nearby = (one for end in range(len(place), -1, -1) for one in ((*place[:end], ""), place[:end]))
    return next((nodes[one].start_mark.line + 1 for one in nearby if one in nodes), 1)


def _error(name: str, problems: Iterable[tuple[int, str]]) -> ValueError:
    found = sorted(set(problems))
    lines = [f"{name}, line {line}: {problem}" for line, problem in found[:_LISTED]]
    more = [f"There are {len(found) - _LISTED} more."] if len(found) > _LISTED else []
    return ValueError("\n".join([*lines, *more]))


_PLAIN = re.compile(
    r"(?!(true|false|null|yes|no|on|off)$)([^\W\d]|[/$]|\.\.?/)[^#]*(?<![\s:])", re.I
)
_ESCAPES = {"\n": "\\n", "\t": "\\t", '"': '\\"', "\\": "\\\\"}


def written(script: Script) -> str:
    data = script.model_dump(exclude_defaults=True)
    program = _indented(data.pop("program"), "  ")
    return "\n".join([*_lines(data), "program: |", *program, ""])


def _indented(program: str, margin: str) -> list[str]:
    """A character that reading would change can only be in a string, which can spell it out."""
    return [
        line and margin + (line if _shows_as_it_is(line) else _spelled_out(line))
        for line in program.rstrip("\n").split("\n")
    ]


def _spelled_out(line: str) -> str:
    return line.encode("ascii", "backslashreplace").decode()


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
    return not text or all(
        re.search(rf"^{key}:", text, re.M) for key in ("format", "(steps|program)")
    )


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
