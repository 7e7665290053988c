"""A routine's YAML: read with the line of each mistake, written, or changed in one argument."""

import re
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import TypeAlias

import yaml
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from planloop.routines.format.script import FORMAT_VERSION, MAX_INPUTS, MAX_STEPS, Entry, Script
from planloop.routines.format.templates import NAME, inputs_in
from planloop.strategies.plan.conditions import Condition
from planloop.strategies.references import ITEM, is_reference, references_in
from planloop.util.files import replacement
from planloop.util.lenient_json import Unreadable
from planloop.util.records import text_of
from planloop.util.values import Json, JsonObject, dump, shorten, strings_in
from planloop.util.yaml_reader import MAX_DEPTH, Place, YamlReader

MAX_CHARACTERS = 2_000_000
_LISTED = 20

Mistake: TypeAlias = tuple[Place, str]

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


@dataclass(frozen=True)
class Source:
    """A routine's text, and where in it each part is."""

    name: str
    text: str
    script: Script
    nodes: dict[Place, yaml.Node]

    def line(self, *place: str | int) -> int:
        return _line(self.nodes, place)

    def error(self, mistakes: list[Mistake]) -> ValueError:
        return _error(self.name, self.nodes, mistakes)


def read(text: str, name: str) -> Source:
    """Raises ValueError."""
    if len(text) > MAX_CHARACTERS:
        raise ValueError(f"{name} is over a routine's limit of {MAX_CHARACTERS:,} characters.")
    tree = _Tree(text, name)
    data = tree.read()
    if not isinstance(data, dict) or not data.keys() & {"format", "steps"}:
        raise ValueError(f"{name} is not a routine: it has no format and no steps.")
    if type(version := data.get("format")) is int and version != FORMAT_VERSION:
        newer = f"the format is {version}, and this planloop reads {FORMAT_VERSION}: upgrade it."
        raise _error(name, tree.nodes, [(("format",), newer)])
    try:
        script = Script.model_validate(data)
    except ValidationError as error:
        raise _error(name, tree.nodes, [*tree.mistakes, *map(_worded, error.errors())]) from None
    for number, entry in enumerate(script.steps, 1):
        entry.id = entry.id or f"E{number}"
    if mistakes := [*tree.mistakes, *_mistakes_in(script)]:
        raise _error(name, tree.nodes, mistakes)
    return Source(name, text, script, tree.nodes)


class _Tree(YamlReader):
    """Keeps each value's node, for its line, and goes on past a mistake to list them all."""

    def __init__(self, text: str, name: str) -> None:
        super().__init__(text, name)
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

    def refuse(self, node: yaml.Node, place: Place, problem: str) -> Json:
        self.mistakes.append((place, problem))
        return None


def _worded(problem: ErrorDetails) -> Mistake:
    place = tuple(problem["loc"])
    name = next((part for part in reversed(place) if isinstance(part, str)), "it")
    subject = f"an item of {name}" if isinstance(place[-1], int) else name
    if problem["type"] != "extra_forbidden":
        return place, f"{subject} {_KINDS.get(problem['type'], problem['msg'].lower())}."
    model: Json = Script
    for part in place[:-1]:
        model = Entry if isinstance(part, int) else model.model_fields[part].annotation
    return place, f"there is no key {shorten(name, 60)!r}{_suggestion(name, model.model_fields)}"


def _suggestion(name: str, known: Json) -> str:
    if close := get_close_matches(name[:80], list(known), n=1):
        return f". Did you mean {close[0]}?"
    return f". There are: {', '.join(known)}." if known else "."


def _mistakes_in(script: Script) -> Iterator[Mistake]:
    if not script.task.strip():
        yield ("task",), "the task is empty."
    if not 0 < len(script.steps) <= MAX_STEPS:
        yield ("steps",), f"a routine has from 1 to {MAX_STEPS:,} steps."
        return
    yield from _mistakes_in_inputs(script)
    earlier: set[str] = set()
    for index, entry in enumerate(script.steps):
        for place, problem in _mistakes_in_step(entry, script, earlier):
            yield ("steps", index, *place), problem
        earlier.add(entry.id)


def _mistakes_in_inputs(script: Script) -> Iterator[Mistake]:
    if len(script.inputs) > MAX_INPUTS:
        yield ("inputs",), f"a routine has at most {MAX_INPUTS} inputs."
    used = inputs_in([entry.model_dump() for entry in script.steps])
    names = [name.casefold() for name in script.inputs]
    for name, example in script.inputs.items():
        if not NAME.fullmatch(name):
            yield ("inputs", name), "an input's name has only letters, digits and _."
        elif names.count(name.casefold()) > 1:
            yield ("inputs", name), f"{name} differs from another input only in letter case."
        elif isinstance(example, list | dict):
            yield ("inputs", name), f"the example of {name} should be text, a number or a boolean."
        elif name not in used:
            yield ("inputs", name), f"no step uses ${{{name}}}, so every row would do the same."
    for key, named in (("optional", script.optional), ("task", inputs_in(script.task))):
        for name in named:
            if name not in script.inputs:
                yield (key,), f"there is no input {name!r}{_suggestion(name, script.inputs)}"
    if references_in(script.task):
        yield ("task",), "the task cannot refer to a step (for that very text, write #!E1)."


def _mistakes_in_step(entry: Entry, script: Script, earlier: set[str]) -> Iterator[Mistake]:
    if not re.fullmatch(r"E[1-9][0-9]{0,3}", entry.id):
        yield ("id",), f"step ids are E1, E2 and so on, not {shorten(entry.id, 40)!r}."
    elif entry.id in earlier:
        yield ("id",), f"two steps have the id {entry.id}."
    repeats = entry.for_each is not None
    if repeats and not (isinstance(entry.for_each, list) or is_reference(entry.for_each)):
        yield ("for_each",), "for_each is a list, or a reference to one such as '#E1'."
    if repeats and ITEM not in references_in(entry.args):
        yield ("for_each",), "the step has for_each, so its arguments must use #item."
    conditions: dict[Place, Json] = {("expect",): entry.expect} if entry.expect is not None else {}
    conditions |= {("leaves", "result", n): one for n, one in enumerate(entry.leaves.result)}
    for place, condition in conditions.items():
        try:
            Condition.read(condition)
        except Unreadable as problem:
            yield place, f"{problem}."
    parts = conditions | {("args", name): value for name, value in entry.args.items()}
    parts |= {("for_each",): entry.for_each, ("leaves", "shows"): entry.leaves.shows}
    for place, part in parts.items():
        known = earlier | ({ITEM} if repeats and place != ("for_each",) else set())
        yield from ((place, problem) for problem in _unknown_names(part, script, known))
    if (page := entry.leaves.page) and (not page.startswith("/") or inputs_in(page)):
        yield ("leaves", "page"), "page is a path such as /servers/*/edit, with * for what varies."


def _unknown_names(part: Json, script: Script, steps: set[str]) -> Iterator[str]:
    for name in inputs_in(part):
        if name not in script.inputs:
            yield f"there is no input {shorten(name, 60)!r}{_suggestion(name, script.inputs)}"
    if any(re.search(r"\$\{[^{}]*(\{|$)", text) for text in strings_in(part)):
        yield "${ is not closed (for that very text, write $${}{)."
    for name in references_in(part):
        if name not in steps:
            cause = "needs for_each" if name == ITEM else "is not an earlier step"
            yield f"#{name} {cause} (for that very text, write #!{name})."


def _line(nodes: dict[Place, yaml.Node], place: Place) -> int:
    nearby = (one for end in range(len(place), -1, -1) for one in ((*place[:end], ""), place[:end]))
    return next((nodes[one].start_mark.line + 1 for one in nearby if one in nodes), 1)


def _error(name: str, nodes: dict[Place, yaml.Node], mistakes: list[Mistake]) -> ValueError:
    found = sorted({(_line(nodes, place), problem) for place, problem in mistakes})
    lines = [f"{name}, line {line}: {problem}" for line, problem in found[:_LISTED]]
    more = [f"There are {len(found) - _LISTED} more."] if len(found) > _LISTED else []
    return ValueError("\n".join([*lines, *more]))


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
