"""Reads the current tab through the script in each of its frames."""

import asyncio
import contextlib
import json
from typing import Any

from playwright.async_api import ElementHandle, Error, Frame

from planloop.core.results import ErrorKind
from planloop.toolsets.browser import scripts, snapshot
from planloop.toolsets.browser.elements import Address, Element
from planloop.toolsets.browser.errors import Moved, Problem, Unresponsive, first_line
from planloop.toolsets.browser.observation import Outline, View
from planloop.toolsets.browser.references import References
from planloop.toolsets.browser.secrets import Secrets
from planloop.toolsets.browser.sites import Sites
from planloop.toolsets.browser.tabs import Tabs
from planloop.util.values import Json, JsonObject

MAX_FRAMES = 30
_TRIES = 5


async def call(frame: Frame, name: str, argument: Any = None) -> Json:
    """Call one of the script's functions, loading the script if the frame lacks it."""
    expression = f"(argument) => {scripts.HANDLE}?.{name}(argument)"
    found = await frame.evaluate(expression, argument)
    if found is None and not await frame.evaluate(f"Boolean({scripts.HANDLE})"):
        await frame.evaluate(scripts.source())
        return await frame.evaluate(expression, argument)
    return found


def address_of(frame: Frame) -> str:
    """A frame that its parent wrote is on its parent's site."""
    while frame.parent_frame and frame.url.partition(":")[0] in ("about", ""):
        frame = frame.parent_frame
    return frame.url


class Eyes:
    def __init__(self, tabs: Tabs, sites: Sites, secrets: Secrets, patience: float) -> None:
        self._tabs, self._sites, self._secrets, self._patience = tabs, sites, secrets, patience
        self.references = References()
        self._frames: dict[str, Frame] = {}

    def frames(self) -> list[Frame]:
        """The frames on allowed sites, the top one first. No other is read or acted on."""
        found: list[Frame] = []
        ahead = [self._tabs.page.main_frame]
        while ahead and len(found) < MAX_FRAMES:
            frame = ahead.pop(0)
            if not frame.is_detached() and (not frame.parent_frame or self._sites.allow(frame.url)):
                found.append(frame)
                ahead += frame.child_frames
        return found

    async def ask_frames(self, name: str, argument: Any = None) -> dict[Frame, Json]:
        """Each frame's reply. One that is between two documents is left out."""
        frames, page = self.frames(), self._tabs.page
        asked = [asyncio.ensure_future(call(frame, name, argument)) for frame in frames]
        try:
            await asyncio.wait(asked, timeout=self._patience) if asked else None
            if asked and not asked[0].done():
                self._tabs.give_up_on(page)
                raise Unresponsive(
                    f"The page has not responded for {self._patience:g} seconds. "
                    "Open it again with navigate.",
                    ErrorKind.TIMEOUT,
                )
            replies = {f: t for f, t in zip(frames, asked, strict=True) if t.done()}
            return {frame: task.result() for frame, task in replies.items() if not task.exception()}
        finally:
            for task in asked:
                task.cancel()

    async def look(self) -> View:
        for _ in range(_TRIES):
            page = self._tabs.page
            if not (self._sites.allow(page.url) or page.url.startswith("chrome-error:")):
                self._tabs.blocked(page.url, what="page")  # it got there with no request
                await page.goto("about:blank")
            replies = await self.ask_frames("snapshot")
            if replies.get(page.main_frame):
                return await self._view(page.main_frame, replies)
        try:
            await call(page.main_frame, "snapshot")
        except Error as error:
            raise Unresponsive(f"The page cannot be read: {first_line(error)}.") from None
        raise Unresponsive("The page keeps loading, and cannot be read.", ErrorKind.TIMEOUT)

    async def _view(self, top: Frame, replies: dict[Frame, str]) -> View:
        reports: dict[Frame, JsonObject] = {f: json.loads(r) for f, r in replies.items() if r}
        self._frames = {report["id"]: frame for frame, report in reports.items()}
        inner: dict[Address, JsonObject] = {}
        for frame, report in reports.items():
            self._secrets.note_passwords(report.pop("passwords"))
            if frame.parent_frame in reports:
                with contextlib.suppress(Error):  # it has just been removed
                    number = await call(frame.parent_frame, "idOf", await frame.frame_element())
                    inner[reports[frame.parent_frame]["id"], number] = report
        shows_secrets = any(self._secrets.occur_in(reply) for reply in replies.values() if reply)
        hide = self._secrets.hide
        built = snapshot.build(reports[top], inner, hide(top.url), hide if shows_secrets else None)
        return View(built, Outline(built.root, self.references.of(built)).lines)

    def frame_of(self, element: Element) -> Frame:
        if element.address[0] not in self._frames:
            raise Moved
        return self._frames[element.address[0]]

    async def handle(self, element: Element, through: str | None = None) -> ElementHandle:
        """Playwright's hold on an element, or on what the script's `through` gives for it."""
        found = f"{scripts.HANDLE}?.find(address)"
        then = f"element && {scripts.HANDLE}.{through}(element)" if through else "element"
        try:
            held = await self.frame_of(element).evaluate_handle(
                f"(address) => ((element) => {then})({found})", list(element.address)
            )
        except Error:
            raise Moved from None
        if handle := held.as_element():
            return handle
        raise Moved


def off_site(url: str) -> Problem:
    return Problem(
        f"{url[:2000]} is outside the allowed sites, and was not opened.",
        ErrorKind.REFUSED,
        blocked=url[:2000],
    )
