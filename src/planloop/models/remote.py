"""A model behind an HTTP API: a vendor's, or any server's."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from functools import partial
from urllib.parse import urlsplit

from planloop.core.model import Backend, Complete, Price, Reply, Request, Traits, Warn
from planloop.models.addresses import Address
from planloop.models.anthropic import AnthropicApi
from planloop.models.api import Api
from planloop.models.chat import ChatApi
from planloop.models.faults import SchemaRefused
from planloop.models.prices import Listing, Tokens, cost_at
from planloop.models.reading import Reading
from planloop.models.responses import ResponsesApi
from planloop.models.slots import Slots
from planloop.models.symptoms import check_count
from planloop.models.transport import Endpoint, open_endpoint
from planloop.util.values import JsonObject, digest

_APIS: dict[str, type[Api]] = {
    "chat": ChatApi,
    "responses": ResponsesApi,
    "anthropic": AnthropicApi,
}


class RemoteBackend(Backend):
    traits = Traits(protocol="native")

    def __init__(self, address: Address, params: JsonObject, slots: Slots) -> None:
        self.name, self.address, self.key = address.name, address, address.key
        self._params, self._slots = params, slots
        fixed = {"model": address.model} | params
        self._api = _APIS[address.preset.api](address.model, fixed, address.preset)
        self._refused_schemas: set[str] = set()
        self._listing: Listing | None = None
        if address.hosted:
            self.find_price()

    def require_ready(self) -> None:
        if self.address.hosted and not self.key:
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
        headers = self._api.headers(address.key, hosted=address.hosted)
        async with open_endpoint(address.url, headers, address.key, self._slots) as endpoint:
            yield partial(self._complete, endpoint, warn)

    async def _complete(self, endpoint: Endpoint, warn: Warn, request: Request) -> Reply:
        if request.schema:
            reading = await self._ask_with_schema(endpoint, warn, request, request.schema)
        else:
            reading = await self._api.ask(endpoint, request)
        reply = reading.reply(self._cost(reading.tokens))
        check_count(request, reply, warn)
        return reply

    async def _ask_with_schema(
        self, endpoint: Endpoint, warn: Warn, request: Request, schema: JsonObject
    ) -> Reading:
        """Which schemas a model takes is known only by asking, so a refusal is remembered."""
        fitted = self._api.fit_schema(schema)
        if fitted and digest(fitted) not in self._refused_schemas:
            try:
                return await self._api.ask(endpoint, replace(request, schema=fitted))
            except SchemaRefused:
                self._refused_schemas.add(digest(fitted))
        warn(
            f"{self.name} does not take a reply's schema of this kind, so it was left out. "
            "Only the prompt tells the model the reply's form."
        )
        return await self._api.ask(endpoint, replace(request, schema=None))

    def _cost(self, tokens: Tokens) -> float | None:
        if self._listing and self.price is self._listing.price:  # the user gave no other
            return self._listing.cost(tokens)
        return cost_at(self.price, tokens) if self.price else None
