"""Checks the values that one run is given."""

import re
from collections.abc import Mapping

from planloop.routines.script import Script
from planloop.util.values import Json, JsonObject, as_text, dump, shorten, to_json

MAX_VALUE_CHARACTERS = 100_000

_NUMBER = re.compile(r"[+-]?[0-9]{1,30}(\.[0-9]{1,30})?")
_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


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
