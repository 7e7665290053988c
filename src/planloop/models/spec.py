"""Turns a user's description of a model into the backend that reaches it."""

import json
import math
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from functools import partial
from typing import Any, TypeAlias

from planloop.core.messages import Message
from planloop.core.model import (
    SMALL,
    Backend,
    Complete,
    ModelError,
    Outage,
    Price,
    Reply,
    Request,
    Traits,
    Warn,
)
from planloop.core.status import describe
from planloop.models.credentials import Key
from planloop.models.providers import PRESETS
from planloop.util.threads import Slots, call_any
from planloop.util.values import JsonObject

ModelFunction: TypeAlias = Callable[[list[Message]], str | Awaitable[str]]

_REMOTE = (f"{kind}:NAME{'' if one.base_url else '@BASE_URL'}" for kind, one in PRESETS.items())
_FORMS = f"local, local:FILE.gguf, local:HUB/REPO, {', '.join(_REMOTE)}, human, or a function"
# Where the vendors' clients take headers. In a body they would do nothing, and be recorded.
_HEADER_PARAMS = ("headers", "extra_headers", "default_headers")
# The runtime builds these; a user's value would break the conversation.
_RESERVED = ("messages", "tools", "stream", "model", "input", "system")


class Model:
    """A model, with its options.

    Args:
        spec: A string such as `local`, `anthropic:NAME` or `chat:NAME@BASE_URL`, or a function
            (sync or async) from a list of messages to the reply's text.
        params: Sent with each request as they are, such as `{"service_tier": "auto"}`.
        price: Dollars for a million tokens: `{"input": 1, "output": 5}`, with `"cached"` if cached
            input costs less. By default, a hosted model's listed price.
        api_key: By default the vendor's usual variable, or `PLANLOOP_API_KEY` for an address that
            you give. A function, sync or async, is asked before each request.
        headers: Sent with each request, and never recorded.
        small: Give it short prompts, worked examples and constrained replies, as a model of a few
            billion parameters needs. By default, true for `local` only.
        concurrency: The most requests in flight at once, over all runs that use this object.
        context_tokens: The size of its context window. By default, a hosted model's listed size.
    """

    def __init__(
        self,
        spec: str | ModelFunction,
        *,
        params: Mapping[str, Any] | None = None,
        price: Mapping[str, float] | Sequence[float] | None = None,
        api_key: Key | None = None,
        headers: Mapping[str, str] | None = None,
        small: bool | None = None,
        concurrency: int = 256,
        context_tokens: int | None = None,
    ) -> None:
        params, headers = dict(params or {}), dict(headers or {})
        for name in _HEADER_PARAMS:
            headers |= params.pop(name, None) or {}
        self._params = _checked_params(params)
        self._again = partial(
            Model,
            spec,
            params=self._params,
            price=price,
            api_key=api_key,
            headers=headers,
            small=small,
            concurrency=concurrency,
            context_tokens=context_tokens,
        )
        slots = Slots(_checked_count("concurrency", concurrency))
        self._backend = _backend_for(spec, self._params, api_key, headers, slots)
        traits = self._backend.traits
        if small is not None and small != traits.small:
            self._backend.traits = SMALL if small else Traits(protocol=traits.protocol)
        if price is not None:
            self._backend.price = _checked_price(price)
        if context_tokens is not None:
            self._backend.context_tokens = _checked_count("context_tokens", context_tokens)

    def __reduce__(self) -> tuple[Callable[[], "Model"], tuple[()]]:
        """Another process gets the same model with locks and connections of its own."""
        return self._again, ()

    def __repr__(self) -> str:
        return f"Model({self._backend.name!r})"


ModelLike: TypeAlias = str | Model | ModelFunction


def resolve(model: ModelLike) -> tuple[Backend, JsonObject]:
    """The backend behind a model, and the parameters that the user set."""
    model = model if isinstance(model, Model) else Model(model)
    return model._backend, model._params


def with_others(
    own: Backend, fallback: ModelLike | Sequence[ModelLike] | None, reader: ModelLike | None
) -> Backend:
    """An agent's model, with those that take over from it and the one that serves `ask`."""
    if fallback is None and reader is None:
        return own
    from planloop.models.router import Router

    listed: Any = fallback if isinstance(fallback, list | tuple) else [fallback]
    others = [resolve(one)[0] for one in listed if one is not None]
    return Router([own, *others], None if reader is None else resolve(reader)[0])


def _backend_for(
    spec: str | ModelFunction,
    params: JsonObject,
    api_key: Key | None,
    headers: Mapping[str, str],
    slots: Slots,
) -> Backend:
    # Each backend is imported only when it is asked for, which keeps `import planloop` quick.
    if callable(spec):
        return FunctionBackend(spec, slots)
    if not isinstance(spec, str):
        raise TypeError(f"A model is one of: {_FORMS}. It cannot be {spec!r}.")
    kind, _, rest = spec.strip().partition(":")
    if kind == "human" and not rest:
        from planloop.models.human import HumanBackend

        return HumanBackend()
    if kind == "local":
        from planloop.models.local import LocalBackend

        return LocalBackend(rest, params, slots)
    if kind in PRESETS:
        from planloop.models.remote import RemoteBackend, locate

        return RemoteBackend(locate(kind, rest, api_key), params, headers, slots)
    raise ValueError(f"There is no kind of model called {kind!r}. Use {_FORMS}.")


def _checked_count(name: str, number: int) -> int:
    if type(number) is not int or number < 1:
        raise ValueError(f"A model's {name} is a whole number above 0, not {number!r}.")
    return number


def _checked_params(params: Mapping[str, Any]) -> JsonObject:
    if reserved := [name for name in _RESERVED if name in params]:
        raise ValueError(f"The parameter {reserved[0]!r} is set by planloop; leave it out.")
    try:
        return dict(json.loads(json.dumps(dict(params), allow_nan=False)))
    except (TypeError, ValueError) as error:
        raise ValueError(f"A model's params must be JSON data: {error}.") from None


def _checked_price(price: Mapping[str, float] | Sequence[float]) -> Price:
    names = ("input", "output", "cached")
    rates: dict[str, float] = {}
    if isinstance(price, Mapping):
        rates = dict(price)
    elif isinstance(price, Sequence) and len(price) <= len(names):
        rates = dict(zip(names, price, strict=False))
    numbers = all(isinstance(r, int | float) and 0 <= r < math.inf for r in rates.values())
    if not numbers or not {"input", "output"} <= rates.keys() <= set(names):
        raise ValueError(
            'A price is dollars for a million tokens, such as {"input": 1, "output": 5} with an '
            f'optional "cached", not {price!r}.'
        )
    return Price(rates["input"], rates["output"], rates.get("cached", rates["input"]))


class FunctionBackend(Backend):
    traits = Traits(protocol="text")

    def __init__(self, function: Callable[[list[Message]], Any], slots: Slots) -> None:
        self._function, self._slots = function, slots
        self.name = f"function:{getattr(function, '__name__', type(function).__name__)}"

    def connect(self, warn: Warn) -> AbstractAsyncContextManager[Complete]:
        return nullcontext(self._complete)

    async def _complete(self, request: Request) -> Reply:
        try:
            async with self._slots:
                text = await call_any(self._function, list(request.messages))
        except (Exception, SystemExit) as error:
            raise Outage(f"The model function raised {describe(error)}") from error
        if not isinstance(text, str):
            raise ModelError(f"The model function returned {type(text).__name__}, not text.")
        return Reply(Message("assistant", text))
