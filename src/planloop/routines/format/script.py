"""What a routine's file holds, and the check of one run's inputs against it."""

import re
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from typing import TypeAlias

from pydantic import Field

from planloop.agent.uses import Strict, Text, Texts, Uses
from planloop.routines.format.templates import NAME, inputs_in
from planloop.strategies.references import references_in
from planloop.util.values import Json, JsonObject, as_text, dump, shorten, to_json
from planloop.util.yaml_reader import Place

FORMAT_VERSION = 2
MAX_INPUTS = 100

MAX_VALUE_CHARACTERS = 100_000

Mistake: TypeAlias = tuple[Place, str]

_NUMBER = re.compile(r"[+-]?[0-9]{1,30}(\.[0-9]{1,30})?")
_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


class Heading(Strict):
    """The keys that every format has."""

    format: int
    task: Text
    #: Each input's example, which also gives its type.
    inputs: JsonObject = {}
    #: The inputs that may be empty.
    optional: Texts = []
    secrets: Texts = []
    #: Its spec's toolsets. Paths are taken from the routine's folder.
    uses: Uses = Field(default_factory=Uses)
    #: The path of the browser's first page.
    starts: str | None = None
    #: Its pages offer to sign in even when all is well.
    sees_sign_in: bool = False


class Script(Heading):
    #: The reads that the model decided by, where the program does not.
    unguarded: Texts = []
    program: str


def values_for(script: Script, given: Mapping[str, Json]) -> JsonObject:
    """Each input in the type of its example, which is never a default. Raises ValueError."""
    if not isinstance(given, Mapping):
        raise TypeError(f"Inputs are a mapping of names to values, not {type(given).__name__}.")
    known = ", ".join(script.inputs) or "none"
    if unknown := [name for name in given if name not in script.inputs]:
        raise ValueError(f"The routine has no input {unknown[0]!r}. Its inputs are: {known}.")
    if missing := [name for name in script.inputs if name not in given]:
        raise ValueError(f"No value was given for: {', '.join(missing)}.")
    return {name: _value(script, name, to_json(given[name])) for name in script.inputs}


def _value(script: Script, name: str, given: Json) -> Json:
    example, text = script.inputs[name], "" if given is None else as_text(given)
    if isinstance(given, list | dict):
        raise ValueError(f"The input {name} is one value, not {shorten(text, 60)}.")
    if len(text) > MAX_VALUE_CHARACTERS:
        raise ValueError(f"The input {name} is over {MAX_VALUE_CHARACTERS:,} characters.")
    if not text.strip():
        if name not in script.optional:
            raise ValueError(f"The input {name} is empty, and is not listed as optional.")
        return None if isinstance(example, int | float) else ""
    shown, word = dump(shorten(text, 60)), text.strip().lower()
    if isinstance(example, bool):
        if word not in _TRUTHS:
            raise ValueError(f"The input {name} is true or false, not {shown}.")
        return _TRUTHS[word]
    if not isinstance(example, int | float):
        return text
    if type(given) in (int, float):
        return given
    if not _NUMBER.fullmatch(word) or re.match(r"0[0-9]", word):
        raise ValueError(
            f"The input {name} is a number such as 1200 or 2.5, not {shown}. "
            "To take any text, put its example in quotes."
        )
    return float(word) if "." in word else int(word)


def suggestion(name: str, known: Json) -> str:
    if close := get_close_matches(name[:80], list(known), n=1):
        return f". Did you mean {close[0]}?"
    return f". There are: {', '.join(known)}." if known else "."


def mistakes_in_heading(script: Heading) -> Iterator[Mistake]:
    if not script.task.strip():
        yield ("task",), "the task is empty."
    if len(script.inputs) > MAX_INPUTS:
        yield ("inputs",), f"a routine has at most {MAX_INPUTS} inputs."
    names = [name.casefold() for name in script.inputs]
    for name, example in script.inputs.items():
        if not NAME.fullmatch(name):
            yield ("inputs", name), "an input's name has only letters, digits and _."
        elif names.count(name.casefold()) > 1:
            yield ("inputs", name), f"{name} differs from another input only in letter case."
        elif isinstance(example, list | dict):
            yield ("inputs", name), f"the example of {name} should be text, a number or a boolean."
    for key, named in (("optional", script.optional), ("task", inputs_in(script.task))):
        for name in named:
            if name not in script.inputs:
                yield (key,), f"there is no input {name!r}{suggestion(name, script.inputs)}"
    if references_in(script.task):
        yield ("task",), "the task cannot refer to a step (for that very text, write #!E1)."
