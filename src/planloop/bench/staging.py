"""What one run is given, and what the runs in one process share."""

import asyncio
import inspect
from collections.abc import Callable, Hashable, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from planloop.agent.setup import Setup, ToolLike
from planloop.bench.user_code import UserCode
from planloop.core.run import Check
from planloop.core.toolset import Toolset
from planloop.toolsets.browser import Browser
from planloop.toolsets.browser.sites import site_of_start
from planloop.toolsets.browser.toolset import DEMO
from planloop.util.threads import call_any

T = TypeVar("T")


class Commons:
    """Browsers, servers and indexes: each is started by the first run that needs it.

    Args:
        locate: Where a file that the suite names is on this machine.
    """

    def __init__(self, locate: Callable[[Path], Path] = Path) -> None:
        self.locate, self.code = locate, UserCode(locate)
        self._stack, self._opening = AsyncExitStack(), asyncio.Lock()
        self._open: dict[Hashable, Any] = {}

    async def shared(self, key: Hashable, make: Callable[[], AbstractAsyncContextManager[T]]) -> T:
        if key not in self._open:
            async with self._opening:
                if key not in self._open:
                    self._open[key] = await self._stack.enter_async_context(make())
        found: T = self._open[key]
        return found

    async def hold(self, toolset: Toolset) -> None:
        await self.shared(id(toolset), lambda: toolset)

    async def browser(
        self,
        url: str,
        *,
        allow: Sequence[str] = (),
        login: Path | None = None,
        args: Sequence[str] = (),
        prefix: str = "",
    ) -> Browser:
        """One Chromium for all the runs on a site."""
        key = (url if url == DEMO else site_of_start(url), tuple(allow), login, prefix)
        make = partial(Browser, url, allow=allow, login=login, args=args, prefix=prefix)
        return await self.shared(key, make)

    async def close(self) -> None:
        await self._stack.aclose()


@dataclass(frozen=True)
class Trial:
    """What a task is told of the run that it is being set up for."""

    seed: int
    commons: Commons


@dataclass(kw_only=True)
class Stage:
    """One run's environment."""

    text: str
    tools: list[ToolLike] = field(default_factory=list)
    #: Each is a function of the run that inspects its environment.
    checks: list[Callable[..., Any]] = field(default_factory=list)
    #: Whether it differs from how it began. Without this, the run's trace is asked.
    changed: Callable[[], bool] | None = None
    #: The address at which each shared browser starts this run.
    starts: dict[Browser, str] = field(default_factory=dict)
    #: For a job, which has a say in the agent and brings its own check.
    adapt: Callable[[Setup], tuple[Setup, Check]] | None = None


def given_what_it_names(function: Callable[..., T], **offered: Any) -> partial[T]:
    try:
        names = inspect.signature(function).parameters
    except ValueError:  # some built-ins, such as a dict's `clear`, have no signature
        return partial(function)
    return partial(function, **{name: offered[name] for name in offered if name in names})


async def call_with(function: Callable[..., Any], **offered: Any) -> Any:
    return await call_any(given_what_it_names(function, **offered))
