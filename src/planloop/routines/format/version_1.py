"""Format 1, a list of steps: its mistakes, and its migration to a program."""

import re
from collections.abc import Iterator

from planloop.routines.format.script import FORMAT_VERSION, Heading, Mistake, Script, suggestion
from planloop.routines.format.steps import Entry, lines_for
from planloop.routines.format.templates import inputs_in
from planloop.strategies.plan.conditions import Condition
from planloop.strategies.references import ITEM, is_reference, references_in
from planloop.util.lenient_json import Unreadable
from planloop.util.values import Json, shorten, strings_in
from planloop.util.yaml_reader import Place

MAX_STEPS = 1000


class Steps(Heading):
    steps: list[Entry]


def migrated(old: Steps) -> tuple[Script, list[int]]:
    """The routine, and for each line of its program the index of the step that it comes from."""
    lines = list(lines_for(old.steps, old.inputs, old.optional))
    heading = {name: getattr(old, name) for name in Heading.model_fields}
    program = "".join(f"{line}\n" for _, line in lines)
    script = Script.model_validate(heading | {"format": FORMAT_VERSION, "program": program})
    return script, [index for index, _ in lines]


def mistakes_in(script: Steps) -> Iterator[Mistake]:
    if not 0 < len(script.steps) <= MAX_STEPS:
        yield ("steps",), f"a routine has from 1 to {MAX_STEPS:,} steps."
        return
    earlier: set[str] = set()
    for index, entry in enumerate(script.steps):
        entry.id = entry.id or f"E{index + 1}"
        for place, problem in _mistakes_in_step(entry, script, earlier):
            yield ("steps", index, *place), problem
        earlier.add(entry.id)


def _mistakes_in_step(entry: Entry, script: Steps, earlier: set[str]) -> Iterator[Mistake]:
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


def _unknown_names(part: Json, script: Steps, steps: set[str]) -> Iterator[str]:
    for name in inputs_in(part):
        if name not in script.inputs:
            yield f"there is no input {shorten(name, 60)!r}{suggestion(name, script.inputs)}"
    if any(re.search(r"\$\{[^{}]*(\{|$)", text) for text in strings_in(part)):
        yield "${ is not closed (for that very text, write $${}{)."
    for name in references_in(part):
        if name not in steps:
            cause = "needs for_each" if name == ITEM else "is not an earlier step"
            yield f"#{name} {cause} (for that very text, write #!{name})."
