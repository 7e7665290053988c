"""Where a server is, and how to name it without giving away a secret."""

import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from urllib.parse import urlsplit

Command = str | Sequence[str | os.PathLike[str]]

HIDDEN = "***"

_URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*://")
_SECRET_NAME = re.compile(r"key|token|secret|passw|credential|auth|bearer|cookie|header", re.I)
_SECRET_VALUES = [
    re.compile(pattern, re.I)
    for pattern in (
        r"://([^/\s]+)@",
        r"://\S*?[?#](\S+)",
        r"(?:key|token|secret|passw|credential|authorization|cookie)\w*\"?\s*[=:]\s*(.+)",
        r"^[A-Z_]\w*=(.+)",  # as in `env NAME=VALUE server`
    )
]
# Some hosts put the key in the path.
_OPAQUE_SEGMENT = re.compile(r"/((?=[\w=-]*\d)[\w=-]{20,})")
# Replacing a shorter value, such as "1" or "true", would garble the text around it.
_MIN_SECRET = 6


class Address:
    """A URL with its headers, or a command with its environment."""

    def __init__(
        self, given: Command, env: Mapping[str, str] | None, headers: Mapping[str, str] | None
    ) -> None:
        self.env, self.headers = _texts("env", env), _texts("headers", headers)
        self.url = given.strip() if isinstance(given, str) and _URL.match(given.strip()) else ""
        self.command = [] if self.url else _split(given)
        if self.url and not (self.url.lower().startswith("http") and urlsplit(self.url).hostname):
            raise ValueError("An MCP server's URL is http://HOST/... or https://HOST/...")
        if self.url and self.env:
            raise ValueError("env= is for a command. To send a key to a URL, use headers=.")
        if self.command and self.headers:
            raise ValueError("headers= is for a URL. To give a command a key, use env=.")

        words = self.command or [self.url]
        found = [list(_secrets_in(*pair)) for pair in zip(words, ["", *words], strict=False)]
        tokens = [value.rpartition(" ")[2] for value in self.headers.values()]
        every = {*self.env.values(), *self.headers.values(), *tokens}.union(*found)
        self._secrets = [secret for secret in every if len(secret) >= _MIN_SECRET]
        shown = [_hide(*pair) for pair in zip(words, found, strict=True)]
        #: The command or URL, for traces and errors.
        self.shown = shown[0] if self.url else shlex.join(shown)

    def scrub(self, text: str) -> str:
        """Hide the secrets that a server or the HTTP client has repeated."""
        return _hide(text, self._secrets)


def _texts(option: str, given: Mapping[str, str] | None) -> dict[str, str]:
    if given is not None and not isinstance(given, Mapping):
        raise TypeError(f"{option}= takes a dictionary of text.")
    for name, value in (given or {}).items():
        if not isinstance(name, str) or not isinstance(value, str):
            raise TypeError(f"{option}= takes text, and {name!r} is {type(value).__name__}.")
        # The HTTP client's own error would quote the value.
        if option == "headers" and not (value.isascii() and value.isprintable()):
            raise ValueError(f"The header {name} has a line break or a character beyond ASCII.")
    return dict(given or {})


def _split(given: Command) -> list[str]:
    if isinstance(given, str):
        try:
            # On Windows a backslash is part of a path, not an escape.
            words = shlex.split(given.replace("\\", "\\\\") if os.name == "nt" else given)
        except ValueError as error:
            raise ValueError(f"The MCP server's command cannot be read: {error}.") from None
    elif isinstance(given, Sequence):
        words = [os.fspath(word) for word in given]
    else:
        raise TypeError("MCP takes a URL, or a command as text or as a list.")
    if not words or not words[0]:
        raise ValueError("The MCP server's command is empty.")
    return words


def _secrets_in(word: str, previous: str) -> Iterator[str]:
    if previous.startswith("-") and "=" not in previous and _SECRET_NAME.search(previous):
        yield word
    flag, _, value = word.partition("=")
    if flag.startswith("-") and _SECRET_NAME.search(flag):
        yield value
    for pattern in _SECRET_VALUES:
        yield from pattern.findall(word)
    if _URL.search(word):
        yield from _OPAQUE_SEGMENT.findall(word)
    # The user's shell may have put a variable's value anywhere.
    for name, value in os.environ.items():
        if len(value) >= _MIN_SECRET and value in word and _SECRET_NAME.search(name):
            yield value


def _hide(text: str, secrets: list[str]) -> str:
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        text = text.replace(secret, HIDDEN)
    return text
