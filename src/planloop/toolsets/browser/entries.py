"""Turns what a model writes into what a field, a list or the keyboard takes."""

import contextlib
import re
from collections.abc import Sequence
from datetime import datetime

from planloop.core.results import ErrorKind
from planloop.toolsets.browser.elements import Element
from planloop.toolsets.browser.grounding.exact import EXACT_QUOTE, as_compared, exact_quotes
from planloop.toolsets.browser.grounding.quoting import EXACT, WITHIN, match_quote
from planloop.toolsets.browser.problems import Declined
from planloop.util.values import shorten

_KEYS = {"ctrl": "Control", "cmd": "Meta", "command": "Meta", "option": "Alt", "esc": "Escape"}
_KEYS |= {"return": "Enter", "del": "Delete", "spacebar": "Space", "pageup": "PageUp"}
_KEYS |= {"pagedown": "PageDown"}
for _way in ("Up", "Down", "Left", "Right"):
    _KEYS |= dict.fromkeys((_way.lower(), f"arrow{_way.lower()}"), f"Arrow{_way}")

_FORMS = {
    "date": (
        "%Y-%m-%d",
        ("%Y-%m-%d", "%Y/%m/%d", "%B %d, %Y", "%b %d, %Y", "%d %B %Y", "%d %b %Y"),
    ),
    "time": ("%H:%M", ("%H:%M", "%I:%M %p", "%I:%M%p", "%I %p")),
}
# Only where the day cannot be the month: 03/04 is two different dates.
_SLASHED = ("%m/%d/%Y", "%d/%m/%Y", "%d.%m.%Y")


def key_named(key: str) -> str:
    def named(part: str) -> str:
        word = part.replace(" ", "").lower()
        return (
            part
            if len(word) <= 1
            else _KEYS.get(
                word, part.strip() if part[0].isupper() and not part.isupper() else word.title()
            )
        )

    parts = re.split(r"(?<=.)\+", key)
    if len(parts) > 1 and len(parts[-1].strip()) == 1:
        parts[-1] = parts[-1].strip().lower()
    return "+".join(map(named, parts))


def as_entered(text: str, kind: str) -> str:
    if kind not in _FORMS or not text:
        return text
    wanted, forms = _FORMS[kind]
    readings = set()
    for form in (*forms, *(_SLASHED if kind == "date" else ())):
        with contextlib.suppress(ValueError):
            readings.add(datetime.strptime(text.strip(), form).strftime(wanted))
    if len(readings) > 1 or (kind == "date" and not readings):
        raise Declined("Nothing was typed: give the date as YYYY-MM-DD.", ErrorKind.BAD_ARGUMENTS)
    return readings.pop() if readings else text


def option_indexes(element: Element, wanted: Sequence[str]) -> list[int]:
    options = element.options or []
    indexes = []
    for text in wanted:
        grades = [_grade(text, one) for one in options]
        best = max(grades, default=0)
        fitting = [n for n, grade in enumerate(grades) if grade == best >= WITHIN]
        if len(fitting) != 1 and not (fitting and best > EXACT):
            near = [options[n] for n in fitting] or [
                o for o in options if text[:3].lower() in o.lower()
            ]
            listed = shorten(" | ".join(near if near and len(options) > 20 else options), 600)
            how_many = "several options" if fitting else "no option"
            raise Declined(
                f"Nothing was selected: {element} has {how_many} {text!r}. It has: {listed}",
                ErrorKind.AMBIGUOUS if fitting else ErrorKind.NOT_FOUND,
                argument="option",
            )
        indexes.append(fitting[0])
    return indexes


def _grade(wanted: str, option: str) -> int:
    if strict := EXACT_QUOTE.fullmatch(wanted):
        (wanted,) = exact_quotes(wanted)
    if wanted == option:
        return EXACT + 1
    if strict:
        return EXACT if as_compared(wanted) == as_compared(option) else 0
    return match_quote(wanted, option) if wanted else 0
