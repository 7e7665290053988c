"""Toolsets: environments that bring their own tools, opening observation and lifetime."""

import asyncio
import concurrent.futures
import threading
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from pathlib import Path
from typing import Any, ClassVar, Protocol, Self

from planloop.core.briefing import Example
from planloop.core.tools import Tool, check_name
from planloop.util.threads import run_sync


class Environment(Protocol):
    """One run's instance of a toolset. A check reaches it through `run.environment(toolset)`.

    Beside `tools` it may have `observe(task)` (sync or async; its text or ToolResult is shown to
    the model before its first step) and `warnings` (sentences for the user, which it may add to).
    """

    @property
    def tools(self) -> Sequence[Callable[..., Any] | Tool]: ...


class Adaptive(ABC):
    """An environment that suits what it shows, and its tools, to the agent that opened it."""

    #: Worked examples for the model, where the user gave none. `observe` may choose them.
    examples: Sequence[Example] = ()

    @abstractmethod
    def adapt(self, *, reading_window: int) -> None:
        """Called once, before its tools are read."""

    def simplify(self) -> None:  # noqa: B027 - optional
        """Called next if the model is small, to offer it fewer tools, less text and examples."""


class Toolset(ABC):
    """Holds what runs share, and opens a separate instance for each run.

    The agent starts and stops it around a run, unless the caller holds it open with `with` or
    `async with`, or another run is using it.

    Args:
        prefix: Put before the name of each of its tools.
    """

    #: The names of its tools, if they are known before it opens. A clash is then found early.
    tool_names: tuple[str, ...] = ()

    #: Whether an instance that is opened again with the same folder carries on where it was. Set
    #: it to False if the state lives in memory: a resumed run then tells the model that it is lost.
    resumable: bool = True

    # Defaults on the class, so that a subclass works without calling `super().__init__()`.
    prefix = ""
    #: If set, a clash that is found on opening is settled by a prefix made from this word.
    _clash_word = ""
    #: It is of no use to a model that cannot see images.
    _needs_images = False
    #: Its results are written to be read. A small model is not told their values' shapes, so that
    #: its plans take a value out of the text, which it does better than it names a part.
    _reads_as_prose = False
    _holders = 0
    _last_in_line: "concurrent.futures.Future[None] | None" = None
    _line_lock: ClassVar[threading.Lock] = threading.Lock()

    def __init__(self, *, prefix: str = "") -> None:
        self.prefix = check_name(prefix) if prefix else ""

    @abstractmethod
    def open(self, folder: Path) -> AbstractAsyncContextManager[Environment]:
        """Open an instance for one run. `folder` is for its files: create it if you need it."""

    async def start(self) -> None:  # noqa: B027 - most toolsets share nothing
        """Set up what runs share."""

    async def stop(self) -> None:  # noqa: B027
        """Release what `start` set up."""

    async def __aenter__(self) -> Self:
        async with self._alone():
            if not self._holders:
                await self.start()
            self._holders += 1
        return self

    async def __aexit__(self, *exception: object) -> None:
        # A cancel that came while it waited its turn would leave what is shared running for good.
        await asyncio.shield(self._let_go())

    async def _let_go(self) -> None:
        async with self._alone():
            self._holders -= 1
            if not self._holders:
                await self.stop()

    def __enter__(self) -> Self:
        return run_sync(self.__aenter__())

    def __exit__(self, *exception: object) -> None:
        run_sync(self.__aexit__())

    @asynccontextmanager
    async def _alone(self) -> AsyncIterator[None]:
        """A lock that, unlike asyncio's, works between runs on different event loops."""
        mine: concurrent.futures.Future[None] = concurrent.futures.Future()
        with self._line_lock:
            ahead, self._last_in_line = self._last_in_line, mine
        try:
            if ahead and not ahead.done():
                await asyncio.shield(asyncio.wrap_future(ahead))
            yield
        finally:
            if ahead:
                ahead.add_done_callback(lambda _: mine.set_result(None))
            else:
                mine.set_result(None)
