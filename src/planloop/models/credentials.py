"""What a request proves itself with, none of which may reach a trace."""

import re
from collections.abc import Awaitable, Callable, Mapping
from typing import TypeAlias

from planloop.core.model import Outage
from planloop.core.status import describe
from planloop.util.redaction import looks_secret, mask_credentials
from planloop.util.threads import call_any

#: Text, or a function (sync or async) that is asked before each request, as for a token.
Key: TypeAlias = str | Callable[[], str | Awaitable[str]]

_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_NAMES_A_SECRET = re.compile(r"auth|key|token|secret|cookie|pass|credential|sig", re.IGNORECASE)
_MOST_REMEMBERED = 64


class Credentials:
    """Raises ValueError.

    Args:
        key_headers: Gives the headers that carry a key.
    """

    def __init__(
        self,
        key: Key | None,
        headers: Mapping[str, str],
        key_headers: Callable[[str | None], dict[str, str]],
    ) -> None:
        self._key, self._given, self._key_headers = key, dict(headers), key_headers
        #: It grows as a function gives new keys.
        self.secrets: list[str] = []
        for name, value in self._given.items():
            if not isinstance(name, str) or not _NAME.fullmatch(name) or not _is_sendable(value):
                raise ValueError(f"The header {name!r:.40} must be a name with one line of ASCII.")
            token = value.strip().rpartition(" ")[2]  # without a scheme, such as Bearer
            if _NAMES_A_SECRET.search(name) or re.search(r"\d\D|\D\d", token):
                self.remember(token)
        if isinstance(key, str):
            self._checked(key)
        self._fixed = len(self.secrets)

    def __bool__(self) -> bool:
        return bool(self._key) or any(map(_NAMES_A_SECRET.search, self._given))

    def remember(self, secret: str) -> None:
        if looks_secret(secret) and secret not in self.secrets:
            self.secrets.append(secret)

    async def headers(self) -> dict[str, str]:
        """Raises Outage if the key cannot be had."""
        key = self._key
        if callable(key):
            try:
                key = self._checked(await call_any(key))
            except Exception as error:
                why = mask_credentials(describe(error))
                raise Outage(f"The api_key function gave no key: {why}") from None
            del self.secrets[self._fixed : -_MOST_REMEMBERED]
        replaced = set(map(str.lower, self._given))
        own = self._key_headers(key).items()
        return {name: value for name, value in own if name.lower() not in replaced} | self._given

    def _checked(self, key: str) -> str:
        if not isinstance(key, str) or not _is_sendable(key := key.strip()):
            raise ValueError("The API key holds a line break or another character that keys lack.")
        self.remember(key)
        return key


def _is_sendable(value: object) -> bool:
    return isinstance(value, str) and value.isascii() and value.isprintable()
