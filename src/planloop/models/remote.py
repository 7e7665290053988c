"""A model behind an HTTP API: where its requests go, with which key, and what they cost."""

import os
import re
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from urllib.parse import urlsplit

from planloop.core.model import Backend, Complete, Price, Reply, Request, Traits, Warn
from planloop.models.anthropic import AnthropicApi
from planloop.models.api import Api
from planloop.models.chat import ChatApi
from planloop.models.counts import CountCheck
from planloop.models.credentials import Credentials, Key
from planloop.models.providers import PRESETS, Listing, Preset, Tokens, cost_at
from planloop.models.replies import Reading, SchemaRefused
from planloop.models.responses import ResponsesApi
from planloop.models.schemas import unwrapped, without_tuples, wrapped
from planloop.models.transport import Endpoint, open_endpoint
from planloop.util.threads import Slots
from planloop.util.values import JsonObject, digest

# A name may hold an @ too. Anything like a host is an address, so that a mistyped one is refused
# and the prompt does not go to the vendor instead.
_ADDRESS = re.compile(r"@(?=http|\w+://|localhost|\[|[\w-]+(?:\.[\w-]+|:\d)|$)", re.IGNORECASE)

_OLLAMA_PORT = 11434

_APIS: dict[str, type[Api]] = {
    "chat": ChatApi,
    "responses": ResponsesApi,
    "anthropic": AnthropicApi,
}


@dataclass(frozen=True, kw_only=True)
class Address:
    preset: Preset
    model: str
    #: The model string without its query, which may hold a key.
    name: str
    #: It is the vendor's own service.
    hosted: bool
    url: str = field(repr=False)
    key: Key | None = field(repr=False)


def locate(kind: str, rest: str, api_key: Key | None) -> Address:
    """Read the `NAME` or `NAME@BASE_URL` after `kind:`. Raises ValueError."""
    preset = PRESETS[kind]
    model, *given = _ADDRESS.split(rest, maxsplit=1)
    moved = None if given else _moved_to(preset)
    parts = urlsplit(given[0] if given else moved or preset.base_url or "")
    if moved and (parts.scheme not in ("http", "https") or not parts.hostname):
        raise ValueError(f"{preset.url_variable} must be an address that starts with http.")
    if not model or parts.scheme not in ("http", "https") or not parts.hostname:
        short = f"{kind}:NAME, or " if preset.base_url else ""
        raise ValueError(
            f"Name the model as {short}{kind}:NAME@BASE_URL, "
            f"such as {kind}:small@http://127.0.0.1:8080/v1."
        )
    if parts.username or parts.password:
        raise ValueError("Keep secrets out of the address: use PLANLOOP_API_KEY or api_key=.")
    _ = parts.port  # raises if it is not a port
    api = _APIS[preset.api]
    path = api.base_path(parts.path.rstrip("/").removesuffix(api.path))
    base = parts._replace(path=path, fragment="")

    hosted = bool(preset.vendor and not given) and base.geturl() == preset.base_url
    variables = ("PLANLOOP_API_KEY",) if given else preset.key_variables
    keys = (api_key or "", *(os.environ.get(name, "") for name in variables))
    key = next(filter(None, (one if callable(one) else one.strip() for one in keys)), None)
    return Address(
        preset=preset,
        model=model,
        name=f"{kind}:{model}" + (f"@{base._replace(query='').geturl()}" if given else ""),
        hosted=hosted,
        url=base._replace(path=path + api.path).geturl(),
        key=key,
    )


def _moved_to(preset: Preset) -> str | None:
    address = os.environ.get(preset.url_variable or "", "").strip()
    if not address or preset.url_variable != "OLLAMA_HOST":
        return address or None
    # It is also where Ollama listens, so it may be a bare host or port, or every interface.
    parts = urlsplit(address if "://" in address else f"http://{address}")
    host = "127.0.0.1" if parts.hostname in (None, "0.0.0.0", "::") else parts.hostname
    port = parts.port or (None if "://" in address else _OLLAMA_PORT)
    netloc = (f"[{host}]" if ":" in str(host) else str(host)) + (f":{port}" if port else "")
    return parts._replace(
        netloc=netloc, path=parts.path.rstrip("/").removesuffix("/v1") + "/v1"
    ).geturl()


class RemoteBackend(Backend):
    traits = Traits(protocol="native")

    def __init__(
        self, address: Address, params: JsonObject, headers: Mapping[str, str], slots: Slots
    ) -> None:
        self.name, self.address = address.name, address
        self._params, self._slots = params, slots
        fixed = {"model": address.model} | params
        self._api = _APIS[address.preset.api](address.model, fixed, address.preset)
        key_headers = partial(self._api.headers, hosted=address.hosted)
        self._credentials = Credentials(address.key, headers, key_headers)
        self.secrets = self._credentials.secrets
        self._refused_schemas: set[str] = set()
        self._listing: Listing | None = None
        if address.hosted:
            self.find_price()

    def require_ready(self) -> None:
        if self.address.hosted and not self._credentials:
            variable = self.address.preset.key_variables[0]
            raise ValueError(f"{self.name} needs a key: set {variable}, or pass api_key=.")

    def find_price(self) -> Price | None:
        address = self.address
        parts = urlsplit(address.url)
        # Whatever a self-hosted model is called, it does not cost what the vendor's does.
        if self.price is None and parts.scheme == "https":
            vendor = address.preset.vendor if address.hosted else None
            with suppress(LookupError):
                url = parts._replace(query="").geturl()
                self._listing = Listing(address.model, vendor, url, self._params)
                self.price = self._listing.price
                self.context_tokens = self.context_tokens or self._listing.context_tokens
        return self.price

    @asynccontextmanager
    async def connect(self, warn: Warn) -> AsyncIterator[Complete]:
        address = self.address
        is_ollama = (
            address.preset is PRESETS["ollama"] or urlsplit(address.url).port == _OLLAMA_PORT
        )
        counts = CountCheck(warn, trims=is_ollama)
        async with open_endpoint(address.url, self._credentials, self._slots) as endpoint:
            yield partial(self._complete, endpoint, warn, counts)

    async def _complete(
        self, endpoint: Endpoint, warn: Warn, counts: CountCheck, request: Request
    ) -> Reply:
        if any(message.pdfs for message in request.messages):
            request = replace(request, messages=self._api.with_pdfs(request, self.address.hosted))
        if request.schema:
            reading = await self._ask_with_schema(endpoint, warn, request, request.schema)
        else:
            reading = await self._api.ask(endpoint, request)
        reply = reading.reply(self._cost(reading.tokens))
        counts.check(request, reply)
        return reply

    async def _ask_with_schema(
        self, endpoint: Endpoint, warn: Warn, request: Request, schema: JsonObject
    ) -> Reading:
        """Which schemas a model takes is known only by asking, so a refusal is remembered."""
        is_wrapped = self._api.needs_object and schema.get("type") != "object"
        plain = without_tuples(schema) if self._api.needs_object else schema
        fitted = self._api.fit_schema(wrapped(plain) if is_wrapped else plain)
        if fitted and digest(fitted) not in self._refused_schemas:
            try:
                reading = await self._api.ask(endpoint, replace(request, schema=fitted))
            except SchemaRefused:
                self._refused_schemas.add(digest(fitted))
            else:
                return (
                    replace(reading, message=unwrapped(reading.message)) if is_wrapped else reading
                )
        warn(
            f"{self.name} does not take a reply's schema of this kind, so it was left out. "
            "Only the prompt tells the model the reply's form."
        )
        return await self._api.ask(endpoint, replace(request, schema=None))

    def _cost(self, tokens: Tokens) -> float | None:
        if self._listing and self.price is self._listing.price:  # the user gave no other
            return self._listing.cost(tokens)
        return cost_at(self.price, tokens) if self.price else None
