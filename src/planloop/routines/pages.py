"""The page in a browser's result. Only the outline is read from its text; the rest are fields."""

import re
from urllib.parse import unquote, urlsplit

from planloop.core.results import ToolResult
from planloop.routines.actions import in_quotes
from planloop.toolsets.browser.observation import CLOSING, OPENING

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


def page_in(text: str) -> list[str]:
    """The page's lines as it now stands, without its address or what has changed."""
    lines = _marked(text)[1:]
    return lines[lines.index("Now:") + 1 :] if "Changed:" in lines and "Now:" in lines else lines


def added_in(text: str) -> list[str]:
    lines = _marked(text)
    changes = lines[: lines.index("Now:")] if "Now:" in lines else []
    return [line[2:] for line in changes if line.startswith("+ ")]


def secrets_in(text: str) -> list[str]:
    return _SECRET.findall(text)


def secrets_offered(opening: ToolResult) -> list[str]:
    """The names of a browser's secrets. In a trace of format 1, only its first lines have them."""
    return list(opening.facts.get("secrets", secrets_in(opening.text.partition(OPENING)[0])))


def _marked(text: str) -> list[str]:
    return text.partition(f"{OPENING}\n")[2].partition(f"\n{CLOSING}")[0].splitlines()


def offers_sign_in(text: str) -> bool:
    return bool(_SIGN_IN_CONTROL.search("\n".join(page_in(text))))


def demands_sign_in(result: ToolResult) -> bool:
    """Whether the page is one to sign in on, or the step was sent to one or answered with 401."""
    text, facts = result.text, result.facts
    if "blocked" in facts:
        return _is_sign_in_address(facts["blocked"])
    if facts.get("status") == 401:
        return True
    signs = (asks_password(text), offers_sign_in(text), _is_sign_in_address(facts.get("url", "")))
    return sum(signs) >= 2


def _is_sign_in_address(url: str) -> bool:
    return bool(_SIGN_IN_PATH.search(url.partition("?")[0].partition("//")[2]))


def asks_password(text: str) -> bool:
    return bool(_PASSWORD.search("\n".join(page_in(text))))


def words_for(role: str, name: str) -> str:
    return f"the {in_quotes(name)} {_NOUNS.get(role, role)}".strip()


def named_by(reference: str, text: str) -> str | None:
    """Words for the control that has this reference on the page."""
    named = re.findall(rf'(\w+) "((?:(?!\[e\d+\]|" ).)*)" \[{reference}\]', text)
    return words_for(*named[-1]) if named else None
