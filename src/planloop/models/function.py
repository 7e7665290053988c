"""A Python function as the model."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, nullcontext
from typing import Any

from planloop.core.messages import Message
from planloop.core.model import Backend, Complete, ModelError, Reply, Request, Traits, Warn
from planloop.core.status import describe
from planloop.models.slots import Slots
from planloop.util.threads import call_any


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
            raise ModelError(f"The model function raised {describe(error)}") from error
        if not isinstance(text, str):
            raise ModelError(f"The model function returned {type(text).__name__}, not text.")
        return Reply(Message("assistant", text))
