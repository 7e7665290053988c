"""Secrets: typed by name on their own site, and taken out of everything that the model reads."""

import json
import re
from collections.abc import Iterable, Mapping
from typing import TypeAlias
from urllib.parse import quote, quote_plus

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
        folded = text.lower() if self._stand_ins else ""
        return any(form in folded for form in self._stand_ins)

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
        return self._pattern.sub(lambda found: self._stand_in(found[0]), text)

    def _stand_in(self, found: str) -> str:
        return found if found in self.placeholders else self._stand_ins.get(found.lower(), "•••")

    def _add(self, value: str, stand_in: str) -> None:
        form_encoded = quote_plus(value, safe="*").replace("~", "%7E")
        forms = {value, " ".join(value.split()), json.dumps(value, ensure_ascii=False)[1:-1]}
        forms |= {quote(value, safe=safe) for safe in ("", "!*'()", "!*'();/?:@&=+$,#")}
        self._stand_ins |= {form.lower(): stand_in for form in (*forms, form_encoded)}
        patterns = [
            re.escape(form)
            if len(form) >= _HIDDEN_ANYWHERE_FROM
            else rf"(?<![^\W_]){re.escape(form)}(?![^\W_])"
            for form in sorted(self._stand_ins, key=len, reverse=True)
        ]
        # Placeholders match too, and stay as they are, so that hiding twice does no harm.
        self._pattern = re.compile("|".join([*map(re.escape, self.placeholders), *patterns]), re.I)
