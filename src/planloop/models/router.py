"""Several models as one: those that take over in an outage, and a cheaper one for `ask`."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import replace

from planloop.core.model import (
    Backend,
    Complete,
    ContextFull,
    ModelError,
    Outage,
    Price,
    Reply,
    Request,
    Warn,
)

#: The purpose of a program's `ask` and of a plan's `extract`.
_READING = "extract"


class Router(Backend):
    """The first of `chain` is the agent's model, and sets how prompts are written."""

    def __init__(self, chain: Sequence[Backend], reader: Backend | None) -> None:
        self.chain, self.reader = chain, reader
        first = chain[0]
        self.name, self.traits, self.context_tokens = first.name, first.traits, first.context_tokens
        self.price, self.takes_images = first.price, first.takes_images
        if any(one.traits.protocol == "text" for one in chain) and not first.traits.small:
            self.traits = replace(first.traits, protocol="text")  # a function gets no native tools

    @property
    def members(self) -> Sequence[Backend]:
        return [*self.chain, self.reader] if self.reader else self.chain

    def find_price(self) -> Price | None:
        prices = [one.find_price() for one in self.members]
        self.price = prices[0]
        return self.price if all(prices) else None

    def require_ready(self) -> None:
        for one in self.members:  # an outage is too late to learn of a missing key
            one.require_ready()

    @asynccontextmanager
    async def connect(self, warn: Warn) -> AsyncIterator[Complete]:
        async with AsyncExitStack() as stack:
            route = _Route(self, stack, warn)
            with suppress(Outage):  # the first request reports it, and goes to the next model
                await route.connection(self.chain[0])
            yield route.complete


class _Route:
    """One run's connections. It stays with a model that took over, whose reasoning it now holds."""

    def __init__(self, router: Router, stack: AsyncExitStack, warn: Warn) -> None:
        self._chain, self._reader = list(router.chain), router.reader
        self._stack, self._warn = stack, warn
        self._open: dict[Backend, Complete] = {}
        self._opening = asyncio.Lock()

    async def connection(self, model: Backend) -> Complete:
        async with self._opening:
            if model not in self._open:
                try:
                    self._open[model] = await self._stack.enter_async_context(
                        model.connect(self._warn)
                    )
                except ModelError as error:
                    raise Outage(str(error)) from error
        return self._open[model]

    async def complete(self, request: Request) -> Reply:
        sees = any(message.images for message in request.messages)
        reader = self._reader
        if reader and request.purpose == _READING and (reader.takes_images or not sees):
            try:
                return await self._ask(reader, replace(request, has_fallback=True))
            except ContextFull:
                pass  # the data was cut into parts that suit the agent's own model
            except Outage as outage:
                self._reader = None
                self._warn(f"{reader.name} is down, so {self._chain[0].name} serves ask. {outage}")
        models = [one for one in self._chain if one.takes_images or not sees] or self._chain[:1]
        outages = []
        for model, following in zip(models, [*models[1:], None], strict=True):
            try:
                return await self._ask(model, replace(request, has_fallback=bool(following)))
            except Outage as outage:
                outages.append(f"{model.name}: {outage}")
                if following and self._chain[-1] is not model:
                    self._chain.sort(key=lambda one: one is model)
                    self._warn(f"{model.name} is down, so {following.name} takes over. {outage}")
        raise Outage(f"No model is answering. {' '.join(outages)}")

    async def _ask(self, model: Backend, request: Request) -> Reply:
        complete = self._open.get(model) or await self.connection(model)
        return replace(await complete(request), backend=model)
