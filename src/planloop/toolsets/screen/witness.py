"""Keeps the evidence of a UI test: whether the mouse or the keyboard ever reached its control.

The page's own events say so. A point inside the control's box does not, as something may cover it.
"""

import asyncio
import contextlib
import json
import secrets
from collections.abc import Awaitable, Callable
from typing import Any

from playwright.async_api import Error, Page

from planloop.toolsets.browser import scripts
from planloop.toolsets.browser.errors import Problem, Unresponsive, first_line
from planloop.toolsets.browser.observation import View
from planloop.toolsets.browser.steps import Step, Stepper
from planloop.toolsets.browser.tabs import DialogOpened
from planloop.toolsets.screen.geometry import Box
from planloop.util.values import JsonObject

_SECONDS = 10
_WHAT_IS_WRONG = """([control, expect]) => {
  const fault = (attempt) => { try { attempt(); } catch (error) { return error.name === "SyntaxError" && error.message; } };
  const unreadable = expect && fault(() => new Function(`return (${expect}\\n)`)) && fault(() => new Function(expect));
  return [Boolean(fault(() => document.querySelector(control))), unreadable];
}"""  # noqa: E501


class Witness:
    """`expectation` tells whether it holds now, and raises Problem if that is not known."""

    def __init__(
        self, stepper: Stepper, control: str, expectation: Callable[["Witness"], Awaitable[bool]]
    ) -> None:
        self._stepper, self.control, self._expectation = stepper, control, expectation
        #: What the script was given in each tab that it has been set up in.
        self._given: dict[Page, JsonObject] = {}
        self._events: list[JsonObject] = []
        self._hit = False
        #: Something matched the selector at the start of some step.
        self.seen = False
        self._held = False
        self._tested = False

    @property
    def hit(self) -> bool:
        return self._hit or self._hit_since_the_step

    @property
    def tested(self) -> bool:
        """Whether the control was hit at a time when the expectation did not hold."""
        return self._tested or (self._hit_since_the_step and not self._held)

    @property
    def _hit_since_the_step(self) -> bool:
        return any(event["reached"] and event["trusted"] for event in self._events)

    async def begin(self, expect: str | None) -> None:
        """Raises ValueError if the selector or the expression cannot be read."""
        stepper = self._stepper
        stepper.onlooker = self
        with contextlib.suppress(Problem, Error, DialogOpened, TimeoutError):
            await stepper.tabs.guarded(stepper.waiter.settle())
            async with asyncio.timeout(_SECONDS):
                asking = stepper.tabs.page.evaluate(_WHAT_IS_WRONG, [self.control, expect])
                bad_selector, bad_script = await stepper.tabs.guarded(asking)
            if bad_selector:
                raise ValueError(f"The control {self.control!r} is not a CSS selector.")
            if bad_script:
                raise ValueError(f"The expectation {expect!r} is not JavaScript: {bad_script}.")

    async def before(self) -> None:
        # A broken tab is for the step to report, or to replace.
        with contextlib.suppress(Unresponsive, Error, TimeoutError):
            if (page := self._stepper.tabs.page) not in self._given:
                given = {"control": self.control, "binding": f"planloop_{secrets.token_hex(8)}"}
                start = f"{scripts.source()};{scripts.HANDLE}.witness({json.dumps(given)})"
                async with asyncio.timeout(_SECONDS):
                    await page.expose_function(given["binding"], self._hear)
                    await page.add_init_script(start)
                self._given[page] = given
            replies = await self._stepper.eyes.ask_frames("witness", self._given[page])
            self.seen |= any(replies.values())
        if not self.tested:
            try:
                self._held = await self._expectation(self)
            except Problem:  # as when it reads an element that the control is to make
                self._held = False

    def after(self, step: Step, view: View | None) -> None:
        events, self._events = self._events, []
        # Playwright sets a dropdown or a date with a made-up event, which comes before any other.
        ours = events[:1] if "element" in step.facts else []
        reached = any(e["reached"] for e in (*ours, *(e for e in events if e["trusted"])))
        self._hit |= reached
        self._tested |= reached and not self._held
        if reached:
            step.facts["reached"] = self.control
        if "click" in step.facts:
            step.facts["click"]["on_control"] = reached
        elif press := next((event for event in reversed(events) if "point" in event), None):
            point = press["point"]
            boxes = [Box(*box) for box in press["boxes"]]
            box = min(boxes, key=lambda box: box.distance_to(point), default=None)
            step.facts["click"] = {
                "point": [round(one) for one in point],
                "hit": step.facts.get("element"),
                "control": self.control,
                "on_control": reached,
                "offset": box and list(box.offset_of(point)),
                "changed": not (view and step.before and view.looks_like(step.before)),
                "missed": False,
            }

    async def holds(self, expect: str) -> bool:
        """Whether an expression is true in the current tab. Raises Problem if that is not known."""
        tabs = self._stepper.tabs

        async def truth() -> bool:
            value = await tabs.page.evaluate_handle(expect)
            return bool(await value.evaluate("(value) => Boolean(value)"))

        try:
            async with asyncio.timeout(_SECONDS):
                return await tabs.guarded(truth())
        except DialogOpened:
            cause = "the page is frozen by a dialog that was never answered"
        except TimeoutError:
            cause = f"it had no value after {_SECONDS} seconds"
        except Unresponsive:
            cause = "the tab has hung, crashed or closed"
        except Error as error:
            cause = self._stepper.secrets.hide(first_line(error))
        raise Problem(cause)

    def _hear(self, event: Any) -> None:
        self._events.append(event)
