"""Lets a person sign in, in a visible browser, and saves the login."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from pathlib import Path

from playwright.async_api import BrowserContext, Error, async_playwright

from planloop.toolsets.browser.engine import launch
from planloop.toolsets.browser.errors import first_line
from planloop.toolsets.browser.settings import write_login
from planloop.util.values import JsonObject


async def sign_in(url: str, file: Path, done: Callable[[], Awaitable[object]]) -> int:
    """Save once `done` returns or the last window closes. Returns the number of cookies."""
    async with async_playwright() as playwright:
        browser = await launch(playwright, headless=False, args=())
        context = await browser.new_context(no_viewport=True)
        try:
            await (await context.new_page()).goto(url, wait_until="commit")
        except Error as error:
            raise ValueError(f"{url} could not be opened: {first_line(error)}.") from None
        state = await _state_at_the_end(context, asyncio.ensure_future(done()))
        write_login(file, state)
        return len(state["cookies"])


async def _state_at_the_end(context: BrowserContext, done: asyncio.Future[object]) -> JsonObject:
    # Quitting the browser takes its cookies along, so the latest are always kept at hand.
    state: JsonObject = {"cookies": [], "origins": []}
    with contextlib.suppress(Error):
        while context.pages and not done.done():
            state["cookies"] = await context.cookies()
            await asyncio.wait([done], timeout=0.3)
        state = dict(await context.storage_state(indexed_db=True))
    done.cancel()
    return state
