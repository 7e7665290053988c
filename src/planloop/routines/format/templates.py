"""Text with values in it: `${name}` is an input, `#E1` a result, and `${}` nothing at all.

Everything is filled in one pass, so a value is never read as an input or a reference.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from planloop.strategies.references import (
    MissingPart,
    is_reference,
    references_in,
    split_at_references,
    substitute,
)
from planloop.util.values import Json, as_text, strings_in

NAME = re.compile(r"[^\W\d]\w{0,63}")
#: Keeps apart what would otherwise be read as one thing.
GAP = "${}"

_INPUT = re.compile(r"\$\{([^{}]*)\}")


@dataclass(frozen=True)
class Values:
    """What a step's text is filled from."""

    inputs: Mapping[str, Json]
    results: Mapping[str, Json]

    def fill(self, template: Json) -> Json:
        """An input or a reference that stands alone keeps its type."""
        return each_string(template, self._whole)

    def text(self, template: str) -> str:
        return "".join(text for text, _ in self.pieces(template))

    def pieces(self, template: str) -> Iterator[tuple[str, bool]]:
        """Each piece of the filled text, and whether it is a value. Raises MissingPart."""
        for number, part in enumerate(_INPUT.split(template)):
            if number % 2:
                yield as_text(self.inputs[part]) if part else "", bool(part)
                continue
            for index, piece in enumerate(split_at_references(part)):
                found = substitute(piece, self.results) if index % 2 else piece
                if found is None:
                    raise MissingPart(f"{piece} has no value to put into the text.")
                yield as_text(found), is_reference(piece)

    def _whole(self, template: str) -> Json:
        if (found := _INPUT.fullmatch(template)) and found[1]:
            return self.inputs[found[1]]
        return substitute(template, self.results) if is_reference(template) else self.text(template)


def each_string(value: Json, change: Callable[[str], Json]) -> Json:
    if isinstance(value, list):
        return [each_string(item, change) for item in value]
    if isinstance(value, dict):
        return {key: each_string(item, change) for key, item in value.items()}
    return change(value) if isinstance(value, str) else value


def inputs_in(value: Json) -> list[str]:
    names = (name for text in strings_in(value) for name in _INPUT.findall(text))
    return list(dict.fromkeys(filter(None, names)))


def varies(value: Json) -> bool:
    """Whether it may differ from one run to the next."""
    return bool(inputs_in(value) or references_in(value))


def slot(name: str) -> str:
    return f"${{{name}}}"


def literal(text: str) -> str:
    """A template that gives just this text."""
    pieces = split_at_references(text.replace("${", f"${GAP}{{"))
    return "".join(f"#{GAP}{piece[1:]}" if n % 2 else piece for n, piece in enumerate(pieces))


def whole_word(value: str) -> str:
    """A pattern for a value that is no part of a longer one, as "large" is of "x-large"."""
    is_code = len(value) >= 4 and any(map(str.isdigit, value))
    joined = r"(?<!\d[.])", r"(?![-.]\d)"
    before, after = joined if is_code else (r"(?<!\w[-.@_])", r"(?![-.@_]\w)")
    return rf"(?<![^\W_]){before}{re.escape(value)}(?![^\W_]){after}"


def templated(text: str, stand_ins: Mapping[str, str], *, any_case: bool = False) -> str:
    """The text as a template, with each of these values replaced by what stands for it."""
    values = sorted(filter(str.strip, stand_ins), key=len, reverse=True)
    if not values:
        return literal(text)
    pattern = "|".join(f"({whole_word(value)})" for value in values)
    template, at = "", 0
    for found in re.finditer(pattern, text, re.IGNORECASE if any_case else 0):
        stand_in = stand_ins[values[(found.lastindex or 1) - 1]]
        runs_on = is_reference(stand_in) and re.match(r"[\w\[]|\.\w", text[found.end() :])
        template += literal(text[at : found.start()]) + stand_in + (GAP if runs_on else "")
        at = found.end()
    return template + literal(text[at:])


def parts_of(template: str) -> Iterator[tuple[str, str]]:
    """Each piece that is not empty, after its kind: `text`, `input` or `reference`."""
    for number, part in enumerate(_INPUT.split(template)):
        if number % 2:
            yield from [("input", part)] if part else ()
            continue
        for piece in filter(None, split_at_references(part)):
            yield ("reference", piece) if is_reference(piece) else ("text", substitute(piece, {}))
