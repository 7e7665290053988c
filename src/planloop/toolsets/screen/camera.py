"""Takes screenshots, with every secret covered."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from PIL import Image, ImageChops

from planloop.core.results import ErrorKind
from planloop.toolsets.browser.elements import Element
from planloop.toolsets.browser.problems import Declined, Moved, Problem
from planloop.toolsets.browser.steps import Stepper
from planloop.toolsets.screen import drawing
from planloop.toolsets.screen.display import Display
from planloop.toolsets.screen.geometry import Box, Point
from planloop.toolsets.screen.survey import Survey, survey

MAX_MARKS = 150
_TRIES = 3
_SHOT_MS = 15_000
_MOST_MAGNIFIED = 4
_MOST_DRIFT = 20


@dataclass(frozen=True)
class Shot:
    """The screen at one moment. The model's coordinates are those of an image of `size`."""

    survey: Survey
    display: Display
    png: bytes

    @cached_property
    def size(self) -> tuple[int, int]:
        return self.display.size_for(*self.survey.size)

    @cached_property
    def marks(self) -> dict[int, Element]:
        numbered = list(self.survey.controls)[:MAX_MARKS] if self.display.marks else []
        return dict(enumerate(numbered, 1))

    def in_picture(self, box: Box) -> Box:
        return box.scaled(*self._factors(self.size))

    def picture(self, *, plain: bool = False) -> bytes:
        image = self._image.resize(self.size, Image.Resampling.LANCZOS)
        if self.display.ruler and not plain:
            drawing.add_ruler(image, Box(0, 0, *self.size))
        if not plain:
            boxes = {n: self.in_picture(self.survey.controls[e]) for n, e in self.marks.items()}
            drawing.add_marks(image, boxes)
        return drawing.as_png(image)

    def magnified(self, part: Box) -> tuple[bytes, float]:
        """A part of the picture from the device's own pixels, and how much larger it is."""
        width, height = part.right - part.left, part.bottom - part.top
        times = min(self.size[0] / width, self.size[1] / height, _MOST_MAGNIFIED)
        source = part.scaled(self._image.width / self.size[0], self._image.height / self.size[1])
        image = self._image.resize(
            (round(width * times), round(height * times)),
            Image.Resampling.LANCZOS,
            source.within(Box(0, 0, *self._image.size)),
        )
        drawing.add_ruler(image, part)
        return drawing.as_png(image), times

    def differs_from(self, other: "Shot", parts: Sequence[Box] | None = None) -> bool:
        if self._image.size != other._image.size:
            return True
        difference = ImageChops.difference(self._image, other._image)
        if parts is None:
            return difference.getbbox() is not None
        factors = self._factors(difference.size)
        return any(difference.crop(part.scaled(*factors).whole()).getbbox() for part in parts)

    @cached_property
    def _image(self) -> Image.Image:
        image = drawing.opened(self.png)
        factors = self._factors(image.size)
        drawing.cover(image, (box.scaled(*factors) for box in self.survey.secret), factors[0])
        return image

    def _factors(self, size: tuple[int, int]) -> Point:
        # Measured and not taken from the options: an attached Chrome has its own zoom and ratio.
        return size[0] / self.survey.size[0], size[1] / self.survey.size[1]


class Camera:
    def __init__(self, stepper: Stepper, display: Display) -> None:
        self._stepper, self._display = stepper, display

    async def on_page(self, at: Point) -> Point:
        """A point of a screenshot in CSS pixels. Raises Problem."""
        replies = await self._stepper.eyes.ask_frames("viewport")
        if not (viewport := replies.get(self._stepper.tabs.page.main_frame)):
            raise Moved
        (x, y), (width, height) = at, self._display.size_for(*viewport)
        if not (0 <= x < width and 0 <= y < height):
            raise Declined(
                f"Nothing was done: ({x:g}, {y:g}) is off the screen. x is from 0 to {width - 1} "
                f"and y from 0 to {height - 1}; scroll to reach the rest of the page.",
                ErrorKind.BAD_ARGUMENTS,
            )
        return x * viewport[0] / width, y * viewport[1] / height

    async def shoot(self, elements: Sequence[Element] = (), selector: str | None = None) -> Shot:
        """Raises Problem, or Playwright's Error."""
        stepper, controls = self._stepper, [one for one in elements if one.is_control]
        for _ in range(_TRIES):
            try:
                found = await survey(
                    stepper.eyes, stepper.secrets, controls=controls, selector=selector
                )
                png = await stepper.tabs.page.screenshot(timeout=_SHOT_MS)
                guarded = stepper.secrets.any_known or found.secret
                after = (await survey(stepper.eyes, stepper.secrets) if guarded else found).secret
            except Moved:
                await stepper.waiter.settle()
                continue
            if (secret := _swept(found.secret, after)) is not None:
                return Shot(replace(found, secret=secret), self._display, png)
        raise Problem("The screen cannot be shown while it loads, or while a secret moves on it.")


def _swept(before: list[Box], after: list[Box]) -> list[Box] | None:
    """Where secrets can have been between two looks. None if they moved too far to tell."""
    if len(before) != len(after):
        return None
    swept = []
    for one, other in zip(before, after, strict=True):
        if max(abs(a - b) for a, b in zip(one, other, strict=True)) > _MOST_DRIFT:
            return None
        swept.append(one if one == other else Box(*Box.around([one, other]).whole(_MOST_DRIFT)))
    return swept


async def picture_of(shot: Shot, *, plain: bool = False) -> bytes:
    """Drawing takes a while, and other runs share the browser's loop."""
    return await asyncio.to_thread(shot.picture, plain=plain)
