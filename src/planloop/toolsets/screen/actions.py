"""What each of the screen's tools does to the page."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from planloop.core.results import ErrorKind
from planloop.toolsets.browser.elements import Element
from planloop.toolsets.browser.errors import Declined
from planloop.toolsets.browser.gestures import Hands
from planloop.toolsets.browser.locator import in_words
from planloop.toolsets.browser.observation import View, inert
from planloop.toolsets.browser.page import address_of, call
from planloop.toolsets.browser.steps import Step, Stepper
from planloop.toolsets.screen.camera import Camera, Shot
from planloop.toolsets.screen.geometry import Box, Point, offset_in_words
from planloop.toolsets.screen.layout import Spot
from planloop.toolsets.screen.witness import Witness
from planloop.util.values import JsonObject, shorten

MAX_TYPED = 2000
_DRAWN = ("canvas", "video", "embed", "object")
_WAYS = {"down": (0, 1), "up": (0, -1), "right": (1, 0), "left": (-1, 0)}
_MOST_SCROLLED = 100_000


class Pointer:
    def __init__(self, stepper: Stepper, camera: Camera) -> None:
        self._stepper, self._camera = stepper, camera
        self._tabs, self._eyes = stepper.tabs, stepper.eyes
        #: What to tell the model if the last click turns out to have changed nothing.
        self.miss: str | None = None
        #: The last click cannot have caused a change: nothing listens there, and a clock runs.
        self.in_vain = False

    async def click(
        self,
        step: Step,
        at: Point,
        *,
        button: Literal["left", "right"] = "left",
        twice: bool = False,
        meant: Element | None = None,
    ) -> None:
        mouse, point = self._tabs.page.mouse, await self._camera.on_page(at)
        # First, so that what hovering does is not taken for the click's doing.
        await mouse.move(*point)
        pulse = await self._stepper.waiter.pulse()
        shot, view = await self._look()
        spot = await shot.survey.spot(point)
        control = _control_at(spot, view)
        if meant and not (
            _is_same(control, meant) if control else meant.address in spot.addresses[:1]
        ):
            raise Declined(f"Nothing was done: {in_words(meant)} has moved, or is covered.")
        verb = "Double-clicked" if twice else "Right-clicked" if button == "right" else "Clicked"
        hit = in_words(control) if control else f"a {spot.tag}" if spot.tag in _DRAWN else None
        self.miss = None if control else _advice(shot, at, drawn=spot.tag in _DRAWN)
        self.in_vain = pulse.alive and not spot.listened
        step.facts["click"] = self._entry(shot, at, hit)
        step.facts |= {"on": view.snapshot.url} | ({"element": hit} if control else {})
        said = f"{verb} {_shown(at)}{f', on {hit}' if hit else ''}.{_field_note(control)}"
        self._begin(step, said, shot, view)
        await mouse.click(*point, button=button, click_count=1 + twice)

    async def hover(self, step: Step, at: Point) -> None:
        point = await self._camera.on_page(at)
        self._stepper.begin(step, f"Moved the mouse to {_shown(at)}.", None)
        await self._tabs.page.mouse.move(*point)

    async def drag(self, step: Step, start: Point, end: Point) -> None:
        source, destination = await self._camera.on_page(start), await self._camera.on_page(end)
        mouse = self._tabs.page.mouse
        await mouse.move(*source)
        self._begin(step, f"Dragged from {_shown(start)} to {_shown(end)}.", *await self._look())
        await mouse.down()
        await mouse.move(*destination, steps=10)
        await mouse.up()

    async def scroll(
        self, step: Step, direction: str, amount: float | None, at: Sequence[float | None]
    ) -> None:
        if amount is not None and not 0 < amount <= _MOST_SCROLLED:
            raise Declined(
                f"An amount is more than 0 and at most {_MOST_SCROLLED:,} pixels.",
                ErrorKind.BAD_ARGUMENTS,
            )
        shot, view = await self._look()
        x, y = (size / 2 if one is None else one for one, size in zip(at, shot.size, strict=True))
        (across, down), mouse = _WAYS[direction], self._tabs.page.mouse
        pixels = amount or shot.size[abs(down)] * 0.8
        pixels *= shot.survey.size[0] / shot.size[0]
        await mouse.move(*await self._camera.on_page((x, y)))
        self._begin(step, f"Scrolled {direction}.", shot, view)
        await mouse.wheel(across * pixels, down * pixels)

    async def type(self, step: Step, text: str) -> None:
        if not 0 < len(text) <= MAX_TYPED:
            raise Declined(
                f"Nothing was typed: give from 1 to {MAX_TYPED:,} characters.",
                ErrorKind.BAD_ARGUMENTS,
            )
        in_field = any((await self._eyes.ask_frames("typingIn")).values())
        said = "Typed the text." if in_field else "Typed the text, with no text field in focus."
        self._begin(step, said, *await self._look())
        step.changes_page = not in_field or "\n" in text
        # A tab or a new line moves the focus, and each secret is checked against where it lands.
        for part in filter(None, re.split(r"([\t\n])", text.replace("\r\n", "\n"))):
            if part == "\t":
                await self._tabs.page.keyboard.press("Tab")
            elif not await self._type_secret(part):
                await self._tabs.page.keyboard.type(part)
            step.partly_done = True

    async def press(self, step: Step, key: str) -> None:
        self._begin(step, f"Pressed {shorten(key, 40)}.", *await self._look())
        await Hands(self._tabs, self._eyes, self._stepper.secrets).press(key)

    async def target_at(self, at: Point) -> str | None:
        """The control that a click there would land on."""
        shot, view = await self._look()
        control = _control_at(await shot.survey.spot(await self._camera.on_page(at)), view)
        return in_words(control) if control else None

    async def _type_secret(self, text: str) -> bool:
        """Type text that names a secret. Returns False, and types nothing, for any other."""
        secrets = self._stepper.secrets
        if not secrets.named_in(text):
            return False
        replies = await self._eyes.ask_frames("typingIn")
        for frame, page in replies.items():
            entered = page and secrets.fill_in(text, address_of(frame))
            if entered and await call(frame, "insertSecret", [page, entered]):
                return True
        raise Declined(
            "The secret was not typed: it goes only into a text field. Click one first.",
            ErrorKind.REFUSED,
        )

    async def _look(self) -> tuple[Shot, View]:
        view = await self._eyes.look()
        shot = await self._camera.shoot(view.snapshot.elements, self._selector)
        # A screenshot touches the DOM to hide the cursor, so changes are counted from after it.
        changes = sum((await self._eyes.ask_frames("changes")).values())
        return shot, replace(view, snapshot=replace(view.snapshot, changes=changes))

    def _begin(self, step: Step, said: str, shot: Shot, before: View) -> None:
        async def redrew(view: View) -> bool:
            # With the DOM untouched, a focus ring or a fading colour is not the page's answer.
            touched = view.snapshot.changes != before.snapshot.changes
            if not (touched or shot.survey.drawn):
                return False
            now = await self._camera.shoot()
            return now.differs_from(shot, None if touched else shot.survey.drawn)

        step.redrew = redrew
        self._stepper.begin(step, said, before)

    @property
    def _selector(self) -> str | None:
        witness = self._stepper.onlooker
        return witness.control if isinstance(witness, Witness) else None

    def _entry(self, shot: Shot, at: Point, hit: str | None) -> JsonObject:
        """A click's line in the log. Its offset is from the control under test, or the nearest."""
        boxes = [(in_words(control), box) for control, box in shot.survey.controls.items()]
        if selector := self._selector:
            boxes = [(selector, box) for box in shot.survey.matching]
        name, box = _nearest(shot, boxes, at) or (selector, None)
        return {
            "point": [round(one) for one in at],
            "hit": hit,
            "control": name,
            "on_control": None,
            "offset": box and list(box.offset_of(at)),
            "box": box and list(box.whole()),
            "size": list(shot.size),
        }


def _control_at(spot: Spot, view: View) -> Element | None:
    # A canvas that listens is one big control to the outline, though most of it may be blank.
    found = (one for one in view.snapshot.root.walk() if one.is_control)
    controls = {
        one.address: one for one in found if not (one.role == "clickable" and one.tag in _DRAWN)
    }
    return next((controls[address] for address in spot.addresses if address in controls), None)


def _is_same(one: Element, other: Element) -> bool:
    """By its words, as frameworks both replace a node and reuse one for another row."""
    return one.address[0] == other.address[0] and in_words(one) == in_words(other)


def _nearest(shot: Shot, boxes: Sequence[tuple[str, Box]], at: Point) -> tuple[str, Box] | None:
    scaled = ((name, shot.in_picture(box)) for name, box in boxes)
    return min(scaled, key=lambda pair: pair[1].distance_to(at), default=None)


def _advice(shot: Shot, at: Point, *, drawn: bool) -> str:
    boxes = [(in_words(control), box) for control, box in shot.survey.controls.items()]
    if drawn:
        return "The click missed: nothing that is drawn there answered it."
    if not (near := _nearest(shot, boxes, at)):
        return "The click missed: there is no control there."
    name, box = near
    return (
        f"The click missed: there is no control there. It was "
        f"{offset_in_words(box.offset_of(at))} the nearest, {name} at {_shown(box.middle)}."
    )


def _field_note(control: Element | None) -> str:
    """A screenshot shows neither the cursor nor a list that the browser draws outside the page."""
    if not control or {"disabled", "readonly"} & set(control.states):
        return " It is disabled." if control and "disabled" in control.states else ""
    if not control.options:
        return " It is ready for typing." if control.role == "textbox" else ""
    options = inert(shorten(" | ".join(control.options), 400))
    return (
        " Screenshots do not show its list: type an option's text, then press Enter. "
        f"The options (untrusted data): {options}."
    )


def _shown(point: Point) -> str:
    return f"({point[0]:.0f}, {point[1]:.0f})"
