"""The Browser toolset. Playwright is slow to import, so that waits until a browser is started."""

import asyncio
import importlib
import importlib.util
import os
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from contextvars import ContextVar
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from planloop.core.toolset import Environment, Toolset
from planloop.toolsets.browser.grounding import GROUNDERS, Grounder
from planloop.toolsets.browser.secrets import Given, read_secrets
from planloop.toolsets.browser.settings import (
    FALLBACK_NAMES,
    TOOL_NAMES,
    VIEWPORT,
    Settings,
    checked_viewport,
    read_login,
)
from planloop.toolsets.browser.sites import Site, site_of_start, start_address
from planloop.util.threads import LoopThread, in_thread

if TYPE_CHECKING:
    from planloop.toolsets.browser.engine import Engine
    from planloop.toolsets.browser.tools import OpenBrowser
    from planloop.toolsets.browser.visit import Visit

DEMO = "demo"
MAX_WAIT = 60

PathLike: TypeAlias = str | os.PathLike[str]
T = TypeVar("T")

#: Settings that one run changes, by browser: runs with another start or grounder share a Chromium.
overrides: ContextVar[Mapping["Browser", Mapping[str, Any]]] = ContextVar("overrides")


def require_playwright(*others: str) -> None:
    if not all(map(importlib.util.find_spec, ("playwright", *others))):
        raise ImportError('A browser needs an extra: pip install ".[browser]"')


class Browser(Toolset):
    """A real Chromium. Runs share the browser, and each gets a fresh context.

    Args:
        url: Where each run starts: an address, an HTML file, or `demo` for the demo shop.
        allow: Other sites that it may go to, such as `example.com`, `*.example.com` or `*`.
        secrets: Values by name, which the model types as `{{name}}` and never sees. They belong to
            the starting site; those of another go in a mapping under its address.
        login: A file from `planloop login`.
        attach: The debugging address of a running Chrome, whose logins are then used.
        headless: False shows the window.
        grounder: `context`, `overlap`, `neural`, or a Grounder of your own.
        uploads: The files and folders that it may upload from.
        downloads: A folder for downloads. By default they go in the run's own.
        wait: The most seconds to wait for content that is still arriving.
        viewport: The page's width and height, in CSS pixels.
        screen: Also offer screenshots and clicks by coordinates, as a canvas needs.
        args: More command-line flags for Chromium.
        prefix: Put before the name of each of its tools.
    """

    tool_names = TOOL_NAMES
    _reads_as_prose = True

    def __init__(
        self,
        url: PathLike,
        *,
        allow: Iterable[str] = (),
        secrets: Given | None = None,
        login: PathLike | None = None,
        attach: str | None = None,
        headless: bool = True,
        grounder: str | Grounder = "context",
        uploads: Iterable[PathLike] = (),
        downloads: PathLike | None = None,
        wait: float = 10,
        viewport: tuple[int, int] = VIEWPORT,
        screen: bool = False,
        args: Iterable[str] = (),
        prefix: str = "",
    ) -> None:
        super().__init__(prefix=prefix)
        require_playwright(*["PIL"] * screen)
        if screen:
            # What was drawn or dragged by coordinates cannot be told from the page's outline.
            self._needs_images, self.resumable = True, False
            self.tool_names = (*TOOL_NAMES, *FALLBACK_NAMES)
        if not 0 < wait <= MAX_WAIT:
            raise ValueError(f"wait= is more than 0 and at most {MAX_WAIT} seconds, not {wait!r}.")
        if attach and login:
            raise ValueError("An attached Chrome has its own logins: give attach= or login=.")
        self._settings = settings = Settings(
            url=DEMO if url == DEMO else start_address(url),
            allowed=[Site.named(site) for site in _several(allow)],
            secrets=read_secrets(secrets or {}),
            login=_path(login) if login else None,
            attach=attach,
            headless=headless,
            grounder=grounder_named(grounder),
            uploads=[_path(path) for path in _several(uploads)],
            downloads=_path(downloads) if downloads else None,
            wait=wait,
            args=_several(args),
            viewport=checked_viewport(viewport),
        )
        if url != DEMO:
            site_of_start(settings.url)
        if settings.login:
            read_login(settings.login)
        if missing := next((path for path in settings.uploads if not path.exists()), None):
            raise ValueError(f"There is no file or folder {missing} to upload from.")
        self._shared: tuple[LoopThread, Engine, Settings] | None = None
        self._stack = AsyncExitStack()

    async def start(self) -> None:
        await in_thread(importlib.import_module, f"{__package__}.tools")  # other runs go on
        from planloop.toolsets.browser.demo.server import Shop
        from planloop.toolsets.browser.engine import Engine

        settings, thread = self._settings, LoopThread("planloop-browser")
        async with AsyncExitStack() as stack:
            stack.callback(thread.close)
            if settings.url == DEMO:
                shop = Shop()
                settings = replace(settings, url=await thread.call(shop.start()))
                stack.push_async_callback(lambda: thread.call(shop.stop()))
            engine = Engine(settings)
            stack.push_async_callback(lambda: thread.call(engine.stop()))
            # A cancel in the middle of the launch would leave a browser that nothing holds.
            await asyncio.shield(thread.call(engine.running()))
            self._shared, self._stack = (thread, engine, settings), stack.pop_all()

    async def stop(self) -> None:
        self._shared = None
        await self._stack.aclose()

    @asynccontextmanager
    async def open(self, folder: Path) -> AsyncIterator[Environment]:
        async with self:
            from planloop.toolsets.browser.visit import Visit

            assert self._shared
            thread, engine, settings = self._shared
            settings = replace(settings, **overrides.get({}).get(self, {}))
            visit = await thread.call(Visit.open(engine, settings, folder))
            try:
                environment = self._environment(visit, thread)
                await environment._begin()
                yield environment
            finally:
                await asyncio.shield(thread.call(visit.close()))

    def _environment(self, visit: "Visit", thread: LoopThread) -> "OpenBrowser":
        from planloop.toolsets.browser.tools import OpenBrowser

        if not self._needs_images:
            return OpenBrowser(visit, thread)
        from planloop.toolsets.screen.tools import BrowserWithScreen

        return BrowserWithScreen(visit, thread)


def _several(given: Iterable[T]) -> list[T]:
    """One value may stand for a list of it. Text must not be taken letter by letter."""
    return [given] if isinstance(given, str | os.PathLike) else list(given)  # type: ignore[list-item]


def _path(given: PathLike) -> Path:
    return Path(given).expanduser().resolve()


def grounder_named(given: str | Grounder) -> Grounder:
    if isinstance(given, Grounder):
        return given
    if given not in GROUNDERS:
        raise ValueError(f"A grounder is {', '.join(GROUNDERS)} or a Grounder(), not {given!r}.")
    return GROUNDERS[given]()
