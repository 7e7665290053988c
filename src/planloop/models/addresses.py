"""Reads a model string: where its requests go, and which key goes with them."""

import os
import re
from dataclasses import dataclass, field
from urllib.parse import SplitResult, urlsplit

from planloop.models.presets import PRESETS, Preset

_PATHS = {"chat": "/chat/completions", "responses": "/responses", "anthropic": "/messages"}
# A name may hold an @ too. Anything like a host is an address, so that a mistyped one is refused
# and the prompt does not go to the vendor instead.
_ADDRESS = re.compile(r"@(?=http|\w+://|localhost|\[|[\w-]+(?:\.[\w-]+|:\d)|$)", re.IGNORECASE)


@dataclass(frozen=True, kw_only=True)
class Address:
    preset: Preset
    model: str
    #: The model string without its query, which may hold a key.
    name: str
    #: It is the vendor's own service.
    hosted: bool
    url: str = field(repr=False)
    key: str | None = field(repr=False)


def locate(kind: str, rest: str, api_key: str | None) -> Address:
    """Read the `NAME` or `NAME@BASE_URL` after `kind:`. Raises ValueError."""
    preset = PRESETS[kind]
    model, *given = _ADDRESS.split(rest, maxsplit=1)
    parts = urlsplit(given[0] if given else preset.base_url or "")
    if not model or parts.scheme not in ("http", "https") or not parts.hostname:
        short = f"{kind}:NAME, or " if preset.base_url else ""
        raise ValueError(
            f"Name the model as {short}{kind}:NAME@BASE_URL, "
            f"such as {kind}:small@http://127.0.0.1:8080/v1."
        )
    if parts.username or parts.password:
        raise ValueError("Keep secrets out of the address: use PLANLOOP_API_KEY or api_key=.")
    _ = parts.port  # raises if it is not a port
    base = _base(parts, preset)

    hosted = bool(preset.vendor) and not given
    variables = ("PLANLOOP_API_KEY",) if given else preset.key_variables
    keys = (api_key or "", *(os.environ.get(name, "") for name in variables))
    key = next(filter(None, map(str.strip, keys)), None)
    if key and not (key.isascii() and key.isprintable()):
        raise ValueError("The API key holds a line break or another character that keys lack.")
    return Address(
        preset=preset,
        model=model,
        name=f"{kind}:{model}" + (f"@{base._replace(query='').geturl()}" if given else ""),
        hosted=hosted,
        url=base._replace(path=base.path + _PATHS[preset.api]).geturl(),
        key=key,
    )


def _base(parts: SplitResult, preset: Preset) -> SplitResult:
    path = parts.path.rstrip("/").removesuffix(_PATHS[preset.api])
    if preset.api == "anthropic" and not path.endswith("/v1"):
        path += "/v1"  # Anthropic's clients take a base without it, so that is what servers publish
    return parts._replace(path=path, fragment="")
