"""Fills a browser step's arguments so that a value stays a value, whatever it holds."""

import re
from collections.abc import Callable, Sequence
from urllib.parse import quote

from planloop.routines.format.templates import Values, each_string, varies
from planloop.strategies.references import MissingPart
from planloop.toolsets.browser.grounding.exact import exactly
from planloop.toolsets.browser.secrets import without_placeholders
from planloop.toolsets.browser.settings import TOOL_NAMES
from planloop.util.values import Json

TARGETS = ("target", "source", "destination")

_QUOTED = re.compile(r""""([^"]+)"|“([^”]+)”|`([^`]+)`|(?<!\w)['‘](.+?)['’](?!\w)""", re.DOTALL)
_BARE = re.compile(r"""[^\s"“”(),]*(?:\$\{\w+\}|#E\d|#item)(?:\[[^\]]*\]|[^\s"“”(),'])*""")


def action_of(tool: str, *, situated: bool) -> str | None:
    """Which of the browser's tools it is, under any prefix."""
    fitting = [name for name in TOOL_NAMES if situated and tool.endswith(name)]
    return max(fitting, key=len, default=None)


def in_quotes(text: str) -> str:
    return f"“{text.replace('”', chr(34))}”" if '"' in text else f'"{text}"'


def each_quotation(target: str, change: Callable[[str], str], rest: Callable[[str], str]) -> str:
    """Change each quotation's text, and the text between them."""
    changed, at = "", 0
    for found in _QUOTED.finditer(target):
        changed += rest(target[at : found.start()]) + change(next(filter(None, found.groups())))
        at = found.end()
    return changed + rest(target[at:])


def quotations(target: str) -> list[str]:
    return [next(filter(None, groups)) for groups in _QUOTED.findall(target)]


def quoting_values(target: str) -> str:
    """The template with each input and reference inside quotes."""
    return each_quotation(
        target, in_quotes, lambda rest: _BARE.sub(lambda bare: in_quotes(bare[0]), rest)
    )


def filled(
    action: str, name: str, template: Json, values: Values, secrets: Sequence[str], *, partial: bool
) -> Json:
    """One argument of a browser step. Raises MissingPart."""
    if name in TARGETS and isinstance(template, str):
        return each_quotation(
            quoting_values(template), lambda one: _quotation(one, values, partial), values.text
        )
    if name == "option" and not partial:
        return each_string(
            template, lambda one: _quotation(one, values) if varies(one) else values.text(one)
        )
    if name == "url" and isinstance(template, str):
        return _address(template, values)
    if action == "type_text" and name == "text" and isinstance(template, str):
        return _typed(template, values, secrets)
    return values.fill(template)


def _quotation(template: str, values: Values, partial: bool = False) -> str:
    text = values.text(template)
    if not varies(template):
        return in_quotes(text)
    if not text.strip():
        raise MissingPart(f"{template} is empty, so it names nothing.")
    # An ordinary quotation cannot hold these safely.
    return in_quotes(text) if partial and not re.search(r'["“”⟦\[]', text) else exactly(text)


def _address(template: str, values: Values) -> str:
    pieces = [piece for piece in values.pieces(template) if piece != ("", False)]
    if len(pieces) == 1:  # the value is the whole address
        return pieces[0][0]
    address = ""
    for text, is_value in pieces:
        in_path = not re.search(r"[?#]", address)
        if is_value and in_path and {"", ".", ".."} & set(text.split("/")):
            raise MissingPart(f"{text!r} cannot be part of an address: it would lead elsewhere.")
        address += quote(text, safe="/" * in_path, errors="replace") if is_value else text
    return address


def _typed(template: str, values: Values, secrets: Sequence[str]) -> str:
    """Only a placeholder that the routine itself holds is a secret."""
    names = "|".join(map(re.escape, secrets)) or "(?!)"
    parts = re.split(rf"(\{{\{{\s*(?:{names})\s*\}}\}})", template)
    return "".join(
        part if n % 2 else without_placeholders(values.text(part)) for n, part in enumerate(parts)
    )
