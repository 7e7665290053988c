"""Starts Chromium, or attaches to a running one."""

import asyncio
import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from playwright.async_api import Browser, Error, Playwright

from planloop.toolsets.browser.problems import first_line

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


async def launch(playwright: Playwright, *, headless: bool, args: Sequence[str]) -> Browser:
    """Chromium speaks to Playwright over pipes, so both end when this process does, however."""
    program = installed_chromium() or playwright.chromium.executable_path
    if not await asyncio.to_thread(Path(program).exists):
        raise NoBrowser(
            "No Chrome or Chromium was found. Install one, set PLANLOOP_CHROMIUM to its path, or "
            "run: playwright install chromium"
        )
    try:
        return await playwright.chromium.launch(
            executable_path=program,
            headless=headless,
            args=[*_QUIET, *(_UNSEEN if headless else ()), *args],
            handle_sigint=False,
        )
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
