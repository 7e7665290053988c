"""Where things are on the screen. Every frame's boxes are put in the top frame's CSS pixels."""

import asyncio
import contextlib
import json
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate

from playwright.async_api import Error, Frame

from planloop.toolsets.browser.elements import Address, Element
from planloop.toolsets.browser.errors import Moved
from planloop.toolsets.browser.page import Eyes, call
from planloop.toolsets.browser.secrets import Secrets
from planloop.toolsets.screen.geometry import Box, Point
from planloop.util.values import JsonObject

_FRAME_SECONDS = 3
_BUBBLE = (420, 140)


@dataclass(frozen=True)
class Place:
    """A frame's viewport on the screen."""

    frame: Frame
    clip: Box
    origin: Point = (0, 0)
    scale: Point = (1, 1)

    def outward(self, box: Sequence[float]) -> Box:
        return Box(*box).scaled(*self.scale).moved(*self.origin)

    def inward(self, x: float, y: float) -> list[float]:
        return [(x - self.origin[0]) / self.scale[0], (y - self.origin[1]) / self.scale[1]]

    def visible(self, boxes: Iterable[Sequence[float]]) -> list[Box]:
        clipped = (self.outward(box).within(self.clip) for box in boxes)
        return [box for box in clipped if not box.is_empty]

    def inner(self, frame: Frame, report: JsonObject) -> "Place":
        origin = self.outward(report["origin"] * 2)
        across, down = report["scale"]
        clip = self.outward(report["box"]).within(self.clip)
        scale = (self.scale[0] * across, self.scale[1] * down)
        return Place(frame, clip, (origin.left, origin.top), scale)


@dataclass(frozen=True)
class Spot:
    """What is at a point."""

    #: The elements there, the innermost first.
    addresses: list[Address]
    tag: str
    #: One of them, or their document, listens for the mouse.
    listened: bool


@dataclass
class Survey:
    top: Place
    #: The other frames, each under the address of the element that holds it.
    frames: dict[Address, Place] = field(default_factory=dict)
    #: What a screenshot must not show.
    secret: list[Box] = field(default_factory=list)
    #: Canvases and the like, which change without the DOM.
    drawn: list[Box] = field(default_factory=list)
    #: The elements that match the control under test, in sight or not.
    matching: list[Box] = field(default_factory=list)
    #: The controls that a click would reach, in the page's order.
    controls: dict[Element, Box] = field(default_factory=dict)

    @property
    def size(self) -> Point:
        return self.top.clip.right, self.top.clip.bottom

    async def spot(self, point: Point) -> Spot:
        place = self.top
        while True:
            found = await call(place.frame, "pointAt", place.inward(*point))
            addresses = [(found["page"], number) for number in found["ids"]]
            if not addresses or addresses[0] not in self.frames:
                return Spot(addresses, found["tag"], found["listened"])
            place = self.frames[addresses[0]]


async def survey(
    eyes: Eyes,
    secrets: Secrets,
    *,
    controls: Sequence[Element] = (),
    selector: str | None = None,
) -> Survey:
    """Raises Moved if the tab is between two pages."""
    wanted: dict[str, list[int]] = {}
    for page, number in (control.address for control in controls):
        wanted.setdefault(page, []).append(number)
    asked = {"withText": secrets.any_known, "control": selector, "wanted": wanted}
    replies = await eyes.ask_frames("survey", asked)
    reports = {frame: json.loads(reply) for frame, reply in replies.items() if reply}
    top = next((frame for frame in reports if not frame.parent_frame), None)
    if top is None:
        raise Moved
    found = Survey(Place(top, Box(0, 0, *reports[top]["size"])))
    places, boxes = [found.top], {}
    for place in places:
        report = reports[place.frame]
        holders = await _holders(place.frame, reports)
        for number, holder in report["frames"].items():
            if frame := holders.get(int(number)):
                places.append(place.inner(frame, holder))
                found.frames[report["page"], int(number)] = places[-1]
            # It may show a secret, at a place that is not known.
            if secrets.any_known and (not frame or holder["turned"]):
                found.secret += place.visible([holder["box"]])
        found.secret += place.visible([*report["masked"], *_secret_boxes(report, secrets)])
        found.secret += (_bubble_by(place.outward(field)) for field in report["bubbles"])
        found.drawn += place.visible(report["drawn"])
        found.matching += map(place.outward, report["matching"])
        for number, box in report["controls"].items():
            boxes[report["page"], int(number)] = place.visible([box])
    found.controls = {one: box for one in controls for box in boxes.get(one.address, ())}
    return found


async def _holders(parent: Frame, frames: Iterable[Frame]) -> dict[int, Frame]:
    """A frame's children, by the numbers of their elements."""
    found = {}
    for frame in (one for one in frames if one.parent_frame is parent):
        with contextlib.suppress(Error, TimeoutError):  # it has just been removed
            async with asyncio.timeout(_FRAME_SECONDS):
                found[await call(parent, "idOf", await frame.frame_element())] = frame
    return found


def _bubble_by(field: Box) -> Box:
    """Wherever the browser may draw its message about a field. It is not kept within the frame."""
    across, down = _BUBBLE
    return Box(field.left - across, field.top - down, field.right + across, field.bottom + down)


def _secret_boxes(report: JsonObject, secrets: Secrets) -> Iterator[Sequence[float]]:
    words = [re.sub(r"\s+", " ", word) for word, _ in report["words"]]
    # Markup may split a secret, or put it hard against the next word: both readings are tried.
    for gap in ("", "\n"):
        ends = list(accumulate(len(word) + len(gap) for word in words))
        for start, end in secrets.spans(gap.join(words)):
            for _, boxes in report["words"][bisect_right(ends, start) : bisect_left(ends, end) + 1]:
                yield from boxes
    for text, boxes in report["texts"]:
        if secrets.spans(text):
            yield from boxes
