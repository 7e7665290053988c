"""Reads the current tab through the script in each of its frames, and waits for it to settle."""

import asyncio
import contextlib
import json
import time
from dataclasses import dataclass, replace
from typing import Any

from playwright.async_api import ElementHandle, Error, Frame

from planloop.core.results import ErrorKind
from planloop.toolsets.browser import scripts, snapshot
from planloop.toolsets.browser.elements import Address, Element
from planloop.toolsets.browser.errors import Moved, Problem, Unresponsive, first_line
from planloop.toolsets.browser.grounding.base import Activity, Grounder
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
        #: What a control had turned into, if that kept a click from it.
        self.balked: str | None = None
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
            self.balked = report.pop("balked", None) or self.balked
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


#: How long a page may keep moving with nothing on its way, before that is taken for its nature.
_RESTLESS_AFTER = 2.0
_RESTLESS_AGAIN_AFTER = 0.4
#: How long a pop-up may take to appear after the page asked for it.
_POP_UP_SECONDS = 2.0


@dataclass(frozen=True)
class Pulse:
    activity: Activity
    #: The page runs a clock or listens to a server, so something may come with no warning.
    alive: bool
    #: Differs whenever the page has changed.
    version: tuple[object, ...]

    @property
    def promising(self) -> bool:
        now = self.activity
        return bool(now.loading or now.requests or now.timers or now.busy)


class Waiter:
    def __init__(self, tabs: Tabs, eyes: Eyes, grounder: Grounder, seconds: float) -> None:
        self._tabs, self._eyes, self._grounder, self.seconds = tabs, eyes, grounder, seconds
        self._since = 0.0
        self._document = self._restless = self._spinning = ""
        self._opened: dict[str, int] = {}
        self._pop_ups_due, self._due_by = 0, 0.0

    def begin_action(self) -> None:
        """Timers from before now are the page's own business."""
        self._since = time.time() * 1000
        self._pop_ups_due = self._tabs.pop_ups

    async def pulse(self, *, ask_busy: bool = False) -> Pulse:
        tabs, page = self._tabs, self._tabs.page
        asked = {"since": self._since, "longest": self.seconds * 1000, "askBusy": ask_busy}
        replies = await self._eyes.ask_frames("pulse", asked)
        frames = [reply for reply in replies.values() if reply]
        top = replies.get(page.main_frame)
        self._document = top["id"] if top else self._document
        for frame in frames:
            if new := frame["opened"] - self._opened.get(frame["id"], 0):
                self._pop_ups_due += new
                self._due_by = time.monotonic() + _POP_UP_SECONDS
            self._opened[frame["id"]] = frame["opened"]
        opening = tabs.pop_ups < self._pop_ups_due and time.monotonic() < self._due_by
        loading = not top or opening or tabs.page is not page or bool(tabs.traffic.documents)
        activity = Activity(
            loading=loading or any(frame["loading"] for frame in frames),
            requests=tabs.traffic.others,
            timers=[delay for frame in frames for delay in frame["timers"]],
            changing=any(frame["changing"] for frame in frames),
            busy=any(frame["busy"] for frame in frames),
        )
        alive = tabs.traffic.listening or any(frame["ticking"] for frame in frames)
        return Pulse(activity, alive, tuple((frame["id"], frame["changes"]) for frame in frames))

    async def settle(self) -> Pulse:
        """Wait until the grounder says that the content has arrived, or the time is up."""
        started = calm_since = time.monotonic()
        quiet_frames = 0
        while True:
            pulse, now = await self.pulse(), time.monotonic()
            activity = pulse.activity
            if activity.loading or (activity.busy and (activity.requests or activity.timers)):
                calm_since = now
            again = self._restless == self._document
            if now - calm_since > (_RESTLESS_AGAIN_AFTER if again else _RESTLESS_AFTER):
                self._restless = self._document if not activity.requests else self._restless
                activity = replace(activity, changing=False, timers=())
            # Twice, since a request's start is reported a moment after the script that sent it.
            quiet_frames = quiet_frames + 1 if self._grounder.arrived(activity) else 0
            if quiet_frames == 2:
                return pulse
            if now - started > self.seconds * (3 if activity.loading else 1):
                self._tabs.traffic.give_up()
                self._tabs.note("The page may still be loading.")
                return pulse

    async def while_busy(self) -> None:
        """Wait out a spinner that no request or timer accounts for, unless it was there before."""
        deadline = time.monotonic() + _RESTLESS_AFTER
        while self._spinning != self._document and (pulse := await self.pulse(ask_busy=True)):
            if not (pulse.activity.busy and pulse.alive):
                return
            if time.monotonic() > deadline:
                self._spinning = self._document

    async def for_change(self, since: Pulse | None, started: float) -> Pulse | None:
        """Wait for the page to change, for as long as there is a sign that it will."""
        while True:
            pulse, waited = await self.pulse(ask_busy=True), time.monotonic() - started
            limit = self.seconds if pulse.promising else min(self.seconds, _RESTLESS_AFTER)
            if waited > limit:
                return None
            if since and pulse.version != since.version:
                return await self.settle()
            if not (pulse.promising or pulse.alive or pulse.activity.changing):
                return None
            since = since or pulse
