"""Turns a user's description of a model into the backend that reaches it."""

import json
import math
import os
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, TypeAlias

from planloop.core.messages import Message
from planloop.core.model import SMALL, Backend, Price, Traits
from planloop.core.values import JsonObject

ModelFunction: TypeAlias = Callable[[list[Message]], str | Awaitable[str]]

_FORMS = "local, local:FILE.gguf, local:HUB/REPO, chat:NAME@BASE_URL, human, or a function"
# The runtime builds these; a user's value would break the conversation.
_RESERVED = ("messages", "tools", "stream", "model")


class Model:
    """A model, with its options.

    Args:
        spec: A string such as `local` or `chat:NAME@BASE_URL`, or a function (sync or async) from
            a list of messages to the reply's text.
        params: Sent with each request as they are, such as `{"temperature": 0}`.
        price: Dollars for a million tokens: `{"input": 1, "output": 5}`, with `"cached"` if cached
            input costs less.
        api_key: By default `PLANLOOP_API_KEY`, if that is set.
        small: Give it short prompts, worked examples and constrained replies, as a model of a few
            billion parameters needs. By default, true for `local` only.
    """

    def __init__(
        self,
        spec: str | ModelFunction,
        *,
        params: Mapping[str, Any] | None = None,
        price: Mapping[str, float] | Sequence[float] | None = None,
        api_key: str | None = None,
        small: bool | None = None,
    ) -> None:
        self._params = _checked_params(params or {})
        self._backend = _backend_for(spec, self._params, api_key)
        traits = self._backend.traits
        if small is not None and small != traits.small:
            self._backend.traits = SMALL if small else Traits(protocol=traits.protocol)
        if price is not None:
            self._backend.price = _checked_price(price)

    def __repr__(self) -> str:
        return f"Model({self._backend.name!r})"


ModelLike: TypeAlias = str | Model | ModelFunction


def resolve(model: ModelLike) -> tuple[Backend, JsonObject]:
    """The backend behind a model, and the parameters that the user set."""
    model = model if isinstance(model, Model) else Model(model)
    return model._backend, model._params


def _backend_for(spec: str | ModelFunction, params: JsonObject, api_key: str | None) -> Backend:
    # Each backend is imported only when it is asked for, which keeps `import planloop` quick.
    if callable(spec):
        from planloop.models.function import FunctionBackend

        return FunctionBackend(spec)
    if not isinstance(spec, str):
        raise TypeError(f"A model is one of: {_FORMS}. It cannot be {spec!r}.")
    kind, _, rest = spec.strip().partition(":")
    if kind == "human" and not rest:
        from planloop.models.human import HumanBackend

        return HumanBackend()
    if kind == "local":
        from planloop.models.local import LocalBackend

        return LocalBackend(rest, params)
    if kind == "chat":
        from planloop.models.chat import ChatBackend

        return ChatBackend.parse(rest, params, api_key or os.environ.get("PLANLOOP_API_KEY"))
    raise ValueError(f"There is no kind of model called {kind!r}. Use {_FORMS}.")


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
