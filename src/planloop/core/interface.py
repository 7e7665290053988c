"""The public face of the context."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Mapping, Sequence
from typing import Any, TypeVar

from planloop.core.messages import Message
from planloop.core.results import ToolResult
from planloop.core.tools import Injected, Tool
from planloop.core.values import JsonObject

T = TypeVar("T")


class Context(Injected, ABC):
    """What a strategy, or a tool that asks for it, works through.

    Each call is budgeted and recorded. The agent makes it: it is not for subclassing.
    """

    @property
    @abstractmethod
    def tools(self) -> Mapping[str, Tool]:
        """The tools by name. Each has `name`, `description`, `parameters` and `read_only`."""

    @abstractmethod
    async def ask(
        self,
        prompt: str | Sequence[Message],
        *,
        schema: JsonObject | None = None,
        max_tokens: int | None = None,
        purpose: str = "ask",
    ) -> Message:
        """Ask the model, and return its reply.

        Args:
            prompt: Messages, sent as they are; or text, sent after the agent's instructions,
                earlier turns and opening observations.
            schema: A JSON Schema for the reply, where the model can be held to one.
            max_tokens: A cap on the reply. One that reaches it has `cut_off` set.
            purpose: A word for the trace.
        """

    @abstractmethod
    async def call(self, name: str, args: Mapping[str, Any] | None = None, /) -> ToolResult:
        """Call a tool. It does not raise: a failure is a result with the outcome `error`."""

    @abstractmethod
    async def gather(self, *branches: Awaitable[T]) -> list[T]:
        """Run coroutines side by side, and return their results in the order given.

        If one stops the run, the others finish the call that they are in and make no more.
        """
