"""What runs share: one Chromium, and the fence around it."""

import asyncio
import contextlib

from playwright.async_api import Browser, BrowserContext, Error, Playwright, async_playwright

from planloop.toolsets.browser import chromium
from planloop.toolsets.browser.fence import Fence
from planloop.toolsets.browser.logins import read_login
from planloop.toolsets.browser.settings import Settings
from planloop.toolsets.browser.tabs import Tabs


class Engine:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._playwright: Playwright | None = None
        self._running: tuple[Browser, Fence] | None = None
        self._starting = asyncio.Lock()

    async def running(self) -> tuple[Browser, Fence]:
        """The browser, which is started again if it has died."""
        settings = self._settings
        async with self._starting:
            if self._running and self._running[0].is_connected():
                return self._running
            self._playwright = self._playwright or await async_playwright().start()
            if settings.attach:
                browser = await chromium.attach(self._playwright, settings.attach)
            else:
                browser = await chromium.launch(
                    self._playwright, headless=settings.headless, args=settings.args
                )
            fence = await Fence.around(browser, settings.sites, shared=bool(settings.attach))
            self._running = browser, fence
            return self._running

    async def stop(self) -> None:
        async with self._starting:
            with contextlib.suppress(Error, TimeoutError):
                async with asyncio.timeout(15):
                    await self._running[0].close() if self._running else None
            await self._playwright.stop() if self._playwright else None

    async def new_tabs(self) -> Tabs:
        await self.reconnect(tabs := Tabs(borrowed=bool(self._settings.attach)))
        return tabs

    async def reconnect(self, tabs: Tabs) -> None:
        browser, fence = await self.running()
        fence.visitors.add(tabs)
        await tabs.start(await self._context(browser))

    async def close_tabs(self, tabs: Tabs) -> None:
        await tabs.close()
        if self._running:
            self._running[1].visitors.discard(tabs)

    async def _context(self, browser: Browser) -> BrowserContext:
        if self._settings.attach:
            return browser.contexts[0]
        login, (width, height) = self._settings.login, self._settings.viewport
        return await browser.new_context(
            storage_state=read_login(login) if login else None,
            viewport={"width": width, "height": height},
            device_scale_factor=self._settings.pixel_ratio,
        )
