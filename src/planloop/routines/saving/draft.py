"""A routine while it is being saved."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from planloop.routines.script import Entry
from planloop.routines.templates import Values, slot, templated, whole_word
from planloop.strategies.plans.references import MissingPart, structured
from planloop.util.values import Json, JsonObject, as_text


@dataclass(eq=False, kw_only=True)
class Seen:
    """Something that the run was shown, and may have copied from."""

    value: Json
    #: The step that gives it. For a page, one that reads it, which is kept only if it is used.
    entry: Entry
    is_page: bool = False


@dataclass(kw_only=True)
class Draft:
    task: str
    inputs: dict[str, str]
    #: The name of the routine's own step.
    pick: str
    entries: list[Entry] = field(default_factory=list)
    #: Each step's value in the saved run.
    results: JsonObject = field(default_factory=dict)
    seen: list[Seen] = field(default_factory=list)
    #: The inputs that a tool was given as a number or a boolean, in that type.
    typed: JsonObject = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @property
    def stand_ins(self) -> dict[str, str]:
        return {value: slot(name) for name, value in self.inputs.items()}

    def add(self, entry: Entry, value: Json) -> Entry:
        entry.id = f"E{len(self.entries) + 1}"
        self.entries.append(entry)
        self.results[entry.id] = value
        return entry

    def templated(self, text: str, *, any_case: bool = True) -> str:
        return templated(text, self.stand_ins, any_case=any_case)

    def input_for(self, value: Json) -> str | None:
        """The input that this value is."""
        if value is None or isinstance(value, list | dict):
            return None
        texts = {as_text(value).casefold()}
        if isinstance(value, float):
            texts |= {f"{value:.{digits}f}" for digits in range(7) if round(value, digits) == value}
        return next((name for name, own in self.inputs.items() if own.casefold() in texts), None)

    def is_in_task(self, value: Json) -> bool:
        return holds(self.task, as_text(value))

    def gives(self, template: Json, value: Json, **more: Json) -> bool:
        """Whether a template comes to this value with the saved run's own inputs and results."""
        try:
            found = Values(self.inputs | self.typed, self.results | more).fill(template)
        except (MissingPart, KeyError):
            return False
        return as_text(found).casefold() == as_text(value).casefold()


def holds(text: str, value: str) -> bool:
    return bool(value.strip() and re.search(whole_word(value), text, re.IGNORECASE))


def leaves_of(value: Json, path: tuple[Json, ...] = ()) -> Iterator[tuple[tuple[Json, ...], Json]]:
    """Each single value inside a result, with the keys and indexes that lead to it."""
    value = structured(value)
    if isinstance(value, list | dict):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves_of(item, (*path, key))
    elif value is not None:
        yield path, value
