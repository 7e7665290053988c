"""What a routine's file holds, and the check of one run's inputs against it."""

import re
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from planloop.agent.uses import Strict, Text, Texts, Uses, listed
from planloop.util.values import Json, JsonObject, as_text, dump, shorten, to_json

FORMAT_VERSION = 1
MAX_STEPS = 1000
MAX_INPUTS = 100

MAX_VALUE_CHARACTERS = 100_000
_NUMBER = re.compile(r"[+-]?[0-9]{1,30}(\.[0-9]{1,30})?")
_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


class Leaves(Strict):
    """What a step should leave behind."""

    #: The path of the browser's address, in which `*` stands for any one segment.
    page: str | None = None
    #: Text on the page.
    shows: Texts = []
    #: Conditions on its value, written like a plan's `expect`.
    result: Annotated[list[JsonObject], BeforeValidator(listed)] = []


class Entry(Strict):
    """A step as it is written."""

    id: str = ""
    tool: str
    for_each: Any = None
    args: JsonObject = {}
    expect: JsonObject | None = None
    #: A browser step that makes a lasting change, and does not just move about or fill in a form.
    commits: bool = False
    #: Its inputs may match a whole part of a name.
    partial: bool = False
    leaves: Leaves = Field(default_factory=Leaves)


class Script(Strict):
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
    steps: list[Entry]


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
