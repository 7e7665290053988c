"""Secrets: typed by name on their own site, and taken out of everything that the model reads."""

import re
from collections.abc import Iterable, Mapping
from html.entities import codepoint2name
from typing import TypeAlias

from planloop.core.results import ErrorKind
from planloop.toolsets.browser.errors import Declined
from planloop.toolsets.browser.sites import Site

#: Values by name, for the starting site; or such a mapping under another site's address.
Given: TypeAlias = Mapping[str, str | Mapping[str, str]]

_PLACEHOLDER = re.compile(r"\{\{\s*([\w.-]+)\s*\}\}")
# A shorter one is hidden only as a whole word: "admin" must leave "administration" readable.
_HIDDEN_ANYWHERE_FROM = 8
# Hiding a shorter password wherever it occurs would hide ordinary words, and so give it away.
_SHORTEST_PASSWORD = 6


def without_placeholders(text: str) -> str:
    """Text that is typed as it stands, `{{name}}` too: a word joiner parts the braces till then."""
    return re.sub(r"\{(?=\u2060*\{)", "{\u2060", text)


def as_typed(text: str) -> str:
    return re.sub(r"\{\u2060(?=\u2060*\{)", "{", text)


def read_secrets(given: Given) -> dict[str, tuple[Site | None, str]]:
    """Each secret's site and value. Errors name a secret, and never show it."""
    found: dict[str, tuple[Site | None, str]] = {}
    for key, entry in given.items():
        site = Site.named(key) if isinstance(entry, Mapping) else None
        for name, value in entry.items() if isinstance(entry, Mapping) else [(key, entry)]:
            if not _PLACEHOLDER.fullmatch(f"{{{{{name}}}}}"):
                raise ValueError("A secret's name has only letters, digits, _, . and -.")
            if not isinstance(value, str) or not value.strip():
                raise ValueError(f"The secret {name} must be text, and not empty.")
            if name in found:
                raise ValueError(f"Two secrets are named {name}.")
            found[name] = site, value
    return found


class Secrets:
    """One run's secrets, and the passwords that it has seen in fields."""

    def __init__(self, secrets: Mapping[str, tuple[Site | None, str]], start: Site) -> None:
        self._secrets = {name: (site or start, value) for name, (site, value) in secrets.items()}
        self._stand_ins: dict[str, str] = {}
        self._pattern: re.Pattern[str] | None = None
        for name, (_, value) in secrets.items():
            self._add(value, f"{{{{{name}}}}}")

    @property
    def names(self) -> list[str]:
        return list(self._secrets)

    @property
    def placeholders(self) -> list[str]:
        return [f"{{{{{name}}}}}" for name in self._secrets]

    def named_in(self, text: str) -> bool:
        return bool(self._secrets and _PLACEHOLDER.search(text))

    def fill_in(self, text: str, address: str) -> str:
        """The text to type into the frame at `address`. Raises Problem."""

        def value_of(found: re.Match[str]) -> str:
            if found[1] not in self._secrets:
                known = ", ".join(self.placeholders)
                raise Declined(
                    f"There is no secret {found[0]}. The secrets are: {known}.",
                    ErrorKind.BAD_ARGUMENTS,
                )
            site, value = self._secrets[found[1]]
            here = Site.of(address)
            if here is None or not site.holds(here) or (site.secure and not here.secure):
                raise Declined(
                    f"Nothing was typed: {found[0]} belongs to another site.", ErrorKind.REFUSED
                )
            return value

        return _PLACEHOLDER.sub(value_of, text) if self._secrets else text

    def note_passwords(self, values: Iterable[str]) -> None:
        for value in values:
            if len(value) >= _SHORTEST_PASSWORD and self.hide(value) == value:
                self._add(value, "•••")

    def occur_in(self, text: str) -> bool:
        return bool(self._pattern and self._pattern.search(text))

    @property
    def any_known(self) -> bool:
        return self._pattern is not None

    def spans(self, text: str) -> list[tuple[int, int]]:
        """Where `hide` would change the text."""
        found = self._pattern.finditer(text) if self._pattern else ()
        return [one.span() for one in found if one[0] not in self.placeholders]

    def hide(self, text: str) -> str:
        if not self._pattern:
            return text
        stand_ins = list(self._stand_ins.values())
        return self._pattern.sub(
            lambda found: stand_ins[found.lastindex - 1] if found.lastindex else found[0], text
        )

    def _add(self, value: str, stand_in: str) -> None:
        known = self._stand_ins | {value: stand_in}
        self._stand_ins = {one: known[one] for one in sorted(known, key=len, reverse=True)}
        patterns = (f"({_in_any_spelling(one)})" for one in self._stand_ins)
        # Placeholders match too, and stay as they are, so that hiding twice does no harm.
        self._pattern = re.compile("|".join([*map(re.escape, self.placeholders), *patterns]), re.I)


def _in_any_spelling(value: str) -> str:
    """Each way of escaping text leaves other characters alone, so each is matched by itself."""
    body = "".join(
        r"(?:\s|\+|%(?:25)*(?:20|0A|09)|\\[nt]){1,99}" if part.isspace() else _spellings(part)
        for part in re.findall(r"\s+|.", value.strip())
    )
    if len(value) >= _HIDDEN_ANYWHERE_FROM:
        return body
    return rf"(?:(?<![^\W_])|(?<=%[0-9a-f]{{2}})|(?<=\\[nt])){body}(?![^\W_])"


def _spellings(character: str) -> str:
    if character.isascii() and character.isalnum():
        return character
    code, percent = ord(character), "%(?:25)*"
    units = character.encode("utf-16-be", "surrogatepass").hex(" ", 2).split()
    forms = [
        "".join(f"{percent}{byte:02x}" for byte in character.encode("utf-8", "replace")),
        "".join(rf"(?:{percent}|\\+)u{unit}" for unit in units),
        rf"(?:{percent}|\\+x){code:02x}",
        f"&(?:amp;)*(?:#0*{code}|#x0*{code:x}|{codepoint2name.get(code, '#')});",
        rf"\\{{0,3}}{re.escape(character)}",
        "[_-]",  # as in the name of a download
    ]
    return f"(?:{'|'.join(forms)})"
