"""Keeps pages, pop-ups and frames on the allowed sites.

Playwright's own routing sees only the first address of a redirect, so this asks Chromium itself to
hold every document request, at each hop, before it is sent.
"""

import asyncio
import contextlib
from typing import Any, Protocol

from playwright.async_api import Browser, CDPSession, Error, Page

from planloop.toolsets.browser.sites import Sites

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
