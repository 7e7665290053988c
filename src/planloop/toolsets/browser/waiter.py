"""Waits for what a page is doing to be over, a frame at a time."""

import time
from dataclasses import dataclass, replace

from planloop.toolsets.browser.grounding.base import Activity, Grounder
from planloop.toolsets.browser.page import Eyes
from planloop.toolsets.browser.tabs import Tabs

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
