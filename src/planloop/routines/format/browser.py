"""What routines know of a browser: how a step's arguments are filled, and what a page shows."""

import re
from collections.abc import Callable, Sequence
from urllib.parse import quote, unquote, urlsplit

from planloop.core.results import ToolResult
from planloop.routines.format.templates import Values, each_string, varies
from planloop.strategies.references import MissingPart
from planloop.toolsets.browser.grounding.exact import exactly
from planloop.toolsets.browser.observation import CLOSING, OPENING
from planloop.toolsets.browser.secrets import without_placeholders
from planloop.toolsets.browser.settings import TOOL_NAMES
from planloop.util.values import Json, as_text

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


_SIGN_IN = r"(?:sign|log)[ _-]?(?:in|on)"
_SIGN_IN_CONTROL = re.compile(rf'\b(?:button|link) "{_SIGN_IN}(?: with [^"]*)?"', re.IGNORECASE)
_SIGN_IN_PATH = re.compile(rf"(?<![a-z])({_SIGN_IN}|sso|saml2?|oauth2?|authorize)(?![a-z])", re.I)
_PASSWORD = re.compile(r"\btextbox\b[^\n]*?\(password\b")
_SECRET = re.compile(r"\{\{\s*([\w.-]+)\s*\}\}")
_NOUNS = {"textbox": "field", "combobox": "dropdown", "file": "field", "clickable": ""}


def path_of(url: str) -> str:
    return unquote(urlsplit(url).path) or "/"


def fits(url: str, pattern: str) -> bool:
    wanted = "[^/]*".join(map(re.escape, pattern.rstrip("/").split("*")))
    return bool(re.fullmatch(wanted, path_of(url).rstrip("/")))


def page_in(result: ToolResult) -> list[str]:
    """The lines of the page as a step left it, or those that a `read` gave."""
    if "snapshot" in result.facts:
        return _page_facts(result)[0]
    return as_text(result.value).splitlines() if "url" in result.facts else []


def added_in(result: ToolResult) -> list[str]:
    return _page_facts(result)[1]


def _page_facts(result: ToolResult) -> tuple[list[str], list[str]]:
    facts = result.facts
    if "outline" in facts or not facts.keys() >= {"snapshot", "url"}:
        return facts.get("outline", []), facts.get("added", [])
    # A trace of format 1 has the page only in its text.
    lines = result.text.partition(f"{OPENING}\n")[2].partition(f"\n{CLOSING}")[0].splitlines()[1:]
    now = lines.index("Now:") + 1 if "Changed:" in lines and "Now:" in lines else 0
    return lines[now:], [line[2:] for line in lines[:now] if line.startswith("+ ")]


def secrets_in(text: str) -> list[str]:
    return _SECRET.findall(text)


def secrets_offered(opening: ToolResult) -> list[str]:
    """The names of a browser's secrets. In a trace of format 1, only its first lines have them."""
    return list(opening.facts.get("secrets", secrets_in(opening.text.partition(OPENING)[0])))


def offers_sign_in(result: ToolResult) -> bool:
    return bool(_SIGN_IN_CONTROL.search("\n".join(page_in(result))))


def demands_sign_in(result: ToolResult) -> bool:
    """Whether the page is one to sign in on, or the step was sent to one or answered with 401."""
    facts = result.facts
    if "blocked" in facts:
        return _is_sign_in_address(facts["blocked"])
    if facts.get("status") == 401:
        return True
    by_address = _is_sign_in_address(facts.get("url", ""))
    return asks_password(result) + offers_sign_in(result) + by_address >= 2


def _is_sign_in_address(url: str) -> bool:
    return bool(_SIGN_IN_PATH.search(url.partition("?")[0].partition("//")[2]))


def asks_password(result: ToolResult) -> bool:
    return bool(_PASSWORD.search("\n".join(page_in(result))))


def words_for(role: str, name: str) -> str:
    return f"the {in_quotes(name)} {_NOUNS.get(role, role)}".strip()


def named_by(reference: str, page: ToolResult) -> str | None:
    """Words for the control that has this reference on the page."""
    text = "\n".join([*added_in(page), *page_in(page)])
    named = re.findall(rf'(\w+) "((?:(?!\[e\d+\]|" ).)*)" \[{reference}\]', text)
    return words_for(*named[-1]) if named else None
