"""Takes known secrets out of any value, and masks what looks like one in an error's message."""

import logging
import os
import re
import traceback
from collections.abc import Collection
from urllib.parse import quote

from planloop.util.values import Json

MASK = "***"
KEY_MASK = "[key]"

_SECRET_WORDS = r"pass(?:word|wd|phrase)|pwd|secret|token|credential|signature|[_-](?:key|pass)"
_SECRET_NAME = re.compile(rf"(?:{_SECRET_WORDS}|apikey)s?(?:_|$)", re.IGNORECASE)
# Anything shorter is a placeholder or a switch, and a word that messages may well hold.
_SHORTEST_SECRET = 8
_VALUE = r"""(?:"[^"\n]*"|'[^'\n]*'|\{[^}\n]*\}|[^\s&;,"')]+)"""
_IN_ADDRESSES = [
    # Up to the last @, since people put one in a password without escaping it.
    r"(://[^\s/:]{0,200}:)(?!\d+(?:[/?\s]|$))\S{1,500}(?=@)",
    r"(://)[\w-]{20,500}(?=@)",
    # With no scheme, only a port after the host tells it from `mailto:ann@example.org`.
    r"(\w[:/])[^\s/:]{1,200}(?=@(?:tcp\(|(?://)?[\w.-]{1,200}:\d))",
]
_NAMED = [
    r"(\bbearer\s+|\bauthorization\W{1,4}\w+\s+)[\w.~+/=-]{8,}",
    rf"((?:{_SECRET_WORDS}|apikey|accountkey|[?&](?:key|sig))(?:=| = )){_VALUE}",
    rf"""((?:{_SECRET_WORDS}|apikey)["']\s*:\s*){_VALUE}""",
    rf"((?:password|api[_-]?key|[_-](?:token|secret)):\s*){_VALUE}",
    rf"""(--(?:password|token|secret|api-key)(?: |["'], )){_VALUE}""",
]


class Redactor:
    """Replaces the secrets that it has been told of."""

    def __init__(self) -> None:
        self._sources: list[Collection[str]] = []

    def watch(self, secrets: Collection[str]) -> None:
        """The collection may grow later, as when a token is renewed."""
        if not any(secrets is known for known in self._sources):
            self._sources.append(secrets)

    def redact(self, value: Json) -> Json:
        """The value without them. One that holds none is returned itself, not a copy."""
        secrets = [secret for source in self._sources for secret in tuple(source)]
        if not secrets or not _holds(value, secrets):
            return value
        return _without(value, sorted(secrets, key=len, reverse=True))


def looks_secret(key: str) -> bool:
    """False for a placeholder such as `ollama` or `not-needed`, which a result may well hold."""
    return len(key) >= 16 or (len(key) >= 8 and bool(re.search(r"\d\D|\D\d", key)))


def _holds(value: Json, secrets: list[str]) -> bool:
    left = [value]
    while left:
        item = left.pop()
        if isinstance(item, str):
            for secret in secrets:
                if secret in item:
                    return True
        elif isinstance(item, dict):
            left += (*item, *item.values())
        elif isinstance(item, list | tuple):
            left += item
    return False


def _without(value: Json, secrets: list[str]) -> Json:
    if isinstance(value, dict):
        return {_without(name, secrets): _without(item, secrets) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_without(item, secrets) for item in value]
    for secret in secrets if isinstance(value, str) else ():
        value = value.replace(secret, KEY_MASK)
    return value


def mask_addresses(text: str) -> str:
    """Mask passwords in addresses, and the values of secret variables."""
    for name, value in os.environ.items():
        if len(value) >= _SHORTEST_SECRET and _is_secret(name, value):
            text = text.replace(value, MASK).replace(quote(value, safe=""), MASK)
    return _masked(text, _IN_ADDRESSES) if "@" in text else text


def mask_credentials(text: str) -> str:
    """Mask those, and values that are named as secrets."""
    return _masked(mask_addresses(text), _NAMED)


def _masked(text: str, patterns: list[str]) -> str:
    for pattern in patterns:
        text = re.sub(pattern, rf"\g<1>{MASK}", text, flags=re.IGNORECASE)
    return text


def log_traceback(message: str, error: BaseException) -> None:
    """Log an exception. Formatters use the text that a record brings, so that is masked."""
    logger = logging.getLogger("planloop")
    if logger.isEnabledFor(logging.ERROR):
        caught = type(error), error, error.__traceback__
        record = logger.makeRecord(logger.name, logging.ERROR, __file__, 0, message, (), caught)
        record.exc_text = mask_credentials("".join(traceback.format_exception(error)).rstrip())
        logger.handle(record)


def _is_secret(name: str, value: str) -> bool:
    # A path, as in PWD or SSL_KEY_FILE, says where something is and is not itself a secret.
    return bool(_SECRET_NAME.search(name)) and not os.path.exists(value)  # noqa: PTH110
