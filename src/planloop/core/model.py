"""The line between the context and a model: a request goes in and a reply comes out."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Collection, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, replace
from typing import TypeAlias

from planloop.core.messages import Message
from planloop.core.status import Status, Stop
from planloop.core.tools import Tool
from planloop.util.redaction import Redactor
from planloop.util.values import JsonObject


@dataclass(frozen=True, kw_only=True)
class Request:
    messages: Sequence[Message]
    #: Tools to offer through the provider's own tool calling.
    tools: Sequence[Tool] = ()
    #: A JSON Schema that the reply must follow.
    schema: JsonObject | None = None
    #: A llama.cpp grammar, stricter than the schema, for a backend that can use one instead.
    grammar: str | None = None
    max_tokens: int | None = None
    #: Text at which the reply may be ended. Only a saving: a model is free to ignore it.
    stop: Sequence[str] = ()
    #: It is one of several samples, so a backend that is greedy by default should not be.
    sample: bool = False
    #: If set, stream the reply and give this each piece of its text, with the piece's offset.
    #: A retry starts again from offset 0.
    on_text: Callable[[int, str], None] | None = None
    #: The word that the trace has for it. The context sets this.
    purpose: str = ""
    #: Another model can take it, so an outage is not waited out.
    has_fallback: bool = False


@dataclass(frozen=True)
class Reply:
    message: Message
    input_tokens: int | None = None
    cached_tokens: int | None = None
    output_tokens: int | None = None
    #: Its cost, where the backend knows more than `Price` does: cache writes, long prompts' rates.
    usd: float | None = None
    #: The model that gave it, where an agent has several.
    backend: "Backend | None" = None

    def redacted(self, redactor: Redactor) -> "Reply":
        """As the trace will have it, so that a resume and a replay act on the same reply."""
        message = self.message
        said = [message.content, *(call.arguments for call in message.tool_calls)]
        if (clean := redactor.redact(said)) is said:
            return self
        pairs = zip(message.tool_calls, clean[1:], strict=True)
        calls = tuple(replace(call, arguments=arguments) for call, arguments in pairs)
        return replace(self, message=replace(message, content=clean[0], tool_calls=calls))


@dataclass(frozen=True)
class Price:
    """Dollars for a million tokens."""

    input: float
    output: float
    cached: float

    def of(self, input_tokens: int, cached_tokens: int, output_tokens: int) -> float:
        fresh = max(input_tokens - cached_tokens, 0)
        total = fresh * self.input + cached_tokens * self.cached + output_tokens * self.output
        return total / 1_000_000


@dataclass(frozen=True, kw_only=True)
class Traits:
    """What suits a model. Strategies read these, and never a model's name."""

    #: The ReAct protocol to use when the user names none.
    protocol: str
    #: It needs short prompts, worked examples and constrained plans.
    small: bool = False
    #: The output cap of a planning call. A server might refuse any, or spend it on reasoning.
    plan_tokens: int | None = None


SMALL = Traits(protocol="json", small=True)


class ModelError(Exception):
    """The model gave no usable reply, and asking again would not help."""


class Outage(ModelError):
    """The model is down, overloaded or out of quota. Another model may answer."""


class ContextFull(ModelError):
    """The prompt is longer than the model's context window. A shorter one may work."""


class Overflow(Stop):
    """The prompt did not fit. This ends the run, unless the strategy has a shorter one."""


def stop_for(error: str, context_full: bool) -> Stop:
    """What a model's failure is to the strategy."""
    return (Overflow if context_full else Stop)(Status.ERROR, error)


Complete: TypeAlias = Callable[[Request], Awaitable[Reply]]
Warn: TypeAlias = Callable[[str], None]


class Backend(ABC):
    """One way of reaching a model. It is shared by runs, and each run opens a connection."""

    #: How the trace names the model. It holds no secret.
    name: str
    traits: Traits
    price: Price | None = None
    #: The size of its context window in tokens, where that is known.
    context_tokens: int | None = None

    #: False where it is known in advance that it cannot see them.
    takes_images = True

    #: Its keys, which no trace or tool result may hold.
    secrets: Collection[str] = ()

    @property
    def members(self) -> "Sequence[Backend]":
        """The models that may answer for it."""
        return [self]

    def find_price(self) -> Price | None:
        """Its price, after a search too slow to make unless a dollar budget needs it."""
        return self.price

    def require_ready(self) -> None:  # noqa: B027 - most backends need nothing
        """Raise if a key or a package is missing. A replay needs neither, so it does not ask."""

    @abstractmethod
    def connect(self, warn: Warn) -> AbstractAsyncContextManager[Complete]:
        """Get ready for one run's requests. Raises ModelError if that cannot be done."""
