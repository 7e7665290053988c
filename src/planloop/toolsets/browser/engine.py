"""What runs share: one Chromium, started or attached to, and the fence that keeps it on its sites.

Playwright's own routing sees only the first address of a redirect, so the fence asks Chromium
itself to hold every document request, at each hop, before it is sent.
"""

import asyncio
import contextlib
import logging
import os
import shutil
import sys
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any, Protocol

from playwright.async_api import (
    Browser,
    BrowserContext,
    CDPSession,
    Error,
    Page,
    Playwright,
    async_playwright,
)

from planloop.toolsets.browser.errors import first_line
from planloop.toolsets.browser.settings import Settings, read_login
from planloop.toolsets.browser.sites import Sites
from planloop.toolsets.browser.tabs import Tabs

_ASKING_SECONDS = 2


class Visitor(Protocol):
    """One run's tabs."""

    @property
    def pages(self) -> list[Page]: ...

    def blocked(self, url: str, *, what: str) -> None: ...


class Fence:
    """
    Args:
        shared: The browser is the user's own, whose other tabs are none of our business.
    """

    def __init__(self, session: CDPSession, sites: Sites, *, shared: bool) -> None:
        self._session, self._sites, self._shared = session, sites, shared
        self.visitors: set[Visitor] = set()

    @classmethod
    async def around(cls, browser: Browser, sites: Sites, *, shared: bool) -> "Fence":
        session = await browser.new_browser_cdp_session()
        fence = cls(session, sites, shared=shared)
        session.on("Fetch.requestPaused", fence._decide)
        await session.send("Fetch.enable", {"patterns": [{"resourceType": "Document"}]})
        return fence

    async def _decide(self, held: dict[str, Any]) -> None:
        url, answer = held["request"]["url"], {"requestId": held["requestId"]}
        with contextlib.suppress(Error):  # the tab has closed meanwhile
            if self._sites.allow(url):
                await self._session.send("Fetch.continueRequest", answer)
                return
            visitor, what = await self._owner(held["frameId"])
            if self._shared and not visitor:
                await self._session.send("Fetch.continueRequest", answer)
                return
            if visitor:
                visitor.blocked(url, what=what)
            # "Aborted" leaves the tab on its page, where other reasons show an error page.
            await self._session.send("Fetch.failRequest", answer | {"errorReason": "Aborted"})
            if what == "pop-up":
                await self._session.send("Target.closeTarget", {"targetId": held["frameId"]})

    async def _owner(self, frame: str) -> tuple[Visitor | None, str]:
        """Whose frame it is, and whether it is a `page`, a new `pop-up` or a `frame`."""
        targets = (await self._session.send("Target.getTargets"))["targetInfos"]
        target: dict[str, Any] = next((one for one in targets if one["targetId"] == frame), {})
        pages = [(visitor, page) for visitor in list(self.visitors) for page in visitor.pages]
        trees = await asyncio.gather(*(_frames_of(page, not target) for _, page in pages))
        for (visitor, _), frames in zip(pages, trees, strict=True):
            if frame in frames:
                return visitor, "page" if frame == frames[0] else "frame"
        for (visitor, _), frames in zip(pages, trees, strict=True):
            if target.get("openerId") in frames:
                return visitor, "pop-up"
            if target.get("parentFrameId") in frames:
                return visitor, "frame"
        return None, ""


async def _frames_of(page: Page, with_children: bool) -> list[str]:
    """The ids of a page's frames, its own first."""
    found = []
    with contextlib.suppress(Error, TimeoutError):
        async with asyncio.timeout(_ASKING_SECONDS):
            session = await page.context.new_cdp_session(page)
            found.append((await session.send("Target.getTargetInfo"))["targetInfo"]["targetId"])
            # Only the page's own process knows its children, and it is silent while it navigates.
            ahead = (
                [(await session.send("Page.getFrameTree"))["frameTree"]] if with_children else []
            )
            while ahead:
                tree = ahead.pop()
                found.append(tree["frame"]["id"])
                ahead += tree.get("childFrames", [])
    return found


_COMMANDS = ("google-chrome", "google-chrome-stable", "chromium", "chromium-browser", "chrome")
_PLACES = (
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    r"%ProgramFiles%\Google\Chrome\Application\chrome.exe",
    r"%ProgramFiles(x86)%\Google\Chrome\Application\chrome.exe",
    r"%LocalAppData%\Google\Chrome\Application\chrome.exe",
    r"%ProgramFiles(x86)%\Microsoft\Edge\Application\msedge.exe",
)
_QUIET = ("--disable-background-networking", "--disable-component-update", "--disable-quic")
# Chromium reads only the last such flag, so all but the end repeats Playwright's. The
# address bar's pop-ups are web pages that load with each context, and double its cost.
_UNSEEN = (
    "--disable-gpu",
    "--disable-features=AvoidUnnecessaryBeforeUnloadCheckSync,DestroyProfileOnBrowserClose,"
    "HttpsUpgrades,HttpsFirstBalancedModeAutoEnable,LensOverlay,MediaRouter,PaintHolding,"
    "ThirdPartyStoragePartitioning,AvoidCorsURLLoaderRestartOnRedirect,OptimizationHints,"
    "NetworkTimeServiceQuerying,AimEnabled,PreconnectToSearch,"
    "WebUIOmniboxPopup,WebUIOmniboxAimPopup",
)


class NoBrowser(RuntimeError):
    """There is no Chromium to drive. The text says how to get one."""


def installed_chromium() -> str | None:
    if chosen := os.environ.get("PLANLOOP_CHROMIUM"):
        if not shutil.which(chosen):
            raise NoBrowser(f"PLANLOOP_CHROMIUM is {chosen}, which is not a program.")
        return shutil.which(chosen)
    places = map(os.path.expandvars, _PLACES)
    return next(filter(None, map(shutil.which, (*_COMMANDS, *places))), None)


@cache
def _say_that_there_is_no_sandbox() -> None:
    logging.getLogger("planloop").warning(
        "Chromium's sandbox cannot start here, as for root or in some containers, so pages run "
        "without it."
    )


async def launch(playwright: Playwright, *, headless: bool, args: Sequence[str]) -> Browser:
    """Chromium speaks to Playwright over pipes, so both end when this process does, however."""
    program = installed_chromium() or playwright.chromium.executable_path
    if not await asyncio.to_thread(Path(program).exists):
        raise NoBrowser(
            "No Chrome or Chromium was found. Install one, set PLANLOOP_CHROMIUM to its path, or "
            "run: playwright install chromium"
        )
    start = partial(
        playwright.chromium.launch,
        executable_path=program,
        headless=headless,
        args=[*_QUIET, *(_UNSEEN if headless else ()), *args],
        handle_sigint=False,
    )
    if "--no-sandbox" not in args and not (sys.platform == "linux" and os.geteuid() == 0):
        with contextlib.suppress(Error):
            return await start(chromium_sandbox=True)
    try:
        browser = await start(chromium_sandbox=False)
        if "--no-sandbox" not in args:
            _say_that_there_is_no_sandbox()
        return browser
    except Error as error:
        no_screen = not headless and ("XServer" in str(error) or "DISPLAY" in str(error))
        cause = "a visible browser needs a screen" if no_screen else first_line(error)
        raise NoBrowser(f"{program} did not start: {cause}.") from None


async def attach(playwright: Playwright, address: str) -> Browser:
    try:
        return await playwright.chromium.connect_over_cdp(address, timeout=15_000)
    except Error as error:
        raise NoBrowser(
            f"No Chrome answers at {address} ({first_line(error)}). Start one with "
            "--remote-debugging-port=9222 and a --user-data-dir."
        ) from None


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
                browser = await attach(self._playwright, settings.attach)
            else:
                browser = await launch(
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

    async def new_tabs(self, state: Any = None) -> Tabs:
        """`state` holds cookies and storage, to begin with in place of the login's."""
        await self.reconnect(tabs := Tabs(borrowed=bool(self._settings.attach)), state)
        return tabs

    async def reconnect(self, tabs: Tabs, state: Any = None) -> None:
        browser, fence = await self.running()
        fence.visitors.add(tabs)
        await tabs.start(await self._context(browser, state))

    async def close_tabs(self, tabs: Tabs) -> None:
        await tabs.close()
        if self._running:
            self._running[1].visitors.discard(tabs)

    async def _context(self, browser: Browser, state: Any) -> BrowserContext:
        if self._settings.attach:
            return browser.contexts[0]
        login, (width, height) = self._settings.login, self._settings.viewport
        return await browser.new_context(
            storage_state=state or (read_login(login) if login else None),
            viewport={"width": width, "height": height},
            device_scale_factor=self._settings.pixel_ratio,
        )
