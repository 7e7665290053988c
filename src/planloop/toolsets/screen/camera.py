"""Takes screenshots and draws on them. Secrets are covered, and no pixel is moved."""

import asyncio
import io
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

from PIL import Image, ImageChops, ImageDraw, ImageFont

from planloop.core.results import ErrorKind
from planloop.toolsets.browser.elements import Element
from planloop.toolsets.browser.errors import Declined, Moved, Problem
from planloop.toolsets.browser.steps import Stepper
from planloop.toolsets.screen.geometry import Box, Display, Point
from planloop.toolsets.screen.layout import Survey, survey

_COVER, _RULER, _MARK = (60, 64, 76), (200, 0, 120), (0, 80, 220)
_WHITE = (255, 255, 255)
# Letters reach a little past their boxes.
_COVER_MARGIN = 3
_LEAST_GAP = 80
_STEPS = (5, 10, 20, 50, 100, 200, 500)


def opened(png: bytes) -> Image.Image:
    return Image.open(io.BytesIO(png)).convert("RGB")


def as_png(image: Image.Image) -> bytes:
    image.save(file := io.BytesIO(), "PNG", compress_level=3)
    return file.getvalue()


def cover(image: Image.Image, boxes: Iterable[Box], pixel_ratio: float) -> None:
    draw = ImageDraw.Draw(image)
    for box in boxes:
        draw.rectangle(box.whole(math.ceil(_COVER_MARGIN * pixel_ratio)), fill=_COVER)


def add_ruler(image: Image.Image, shown: Box) -> None:
    """A grid, labelled with the screen's coordinates. `shown` is the part that the image holds."""
    draw, (width, height) = ImageDraw.Draw(image, "RGBA"), image.size
    across, down = width / (shown.right - shown.left), height / (shown.bottom - shown.top)
    step = next((one for one in _STEPS if one * across >= _LEAST_GAP), _STEPS[-1])
    xs = {x: round((x - shown.left) * across) for x in _between(shown.left, shown.right, step)}
    ys = {y: round((y - shown.top) * down) for y in _between(shown.top, shown.bottom, step)}
    for at in xs.values():
        draw.line((at, 0, at, height), fill=(*_RULER, 80))
    for at in ys.values():
        draw.line((0, at, width, at), fill=(*_RULER, 80))
    # At both ends of each line, so that no point is far from its label.
    for x, at in xs.items():
        _label(draw, (at, 2), str(x), "mt", _RULER)
        _label(draw, (at, height - 3), str(x), "mb", _RULER)
    for y, at in ys.items():
        _label(draw, (2, at), str(y), "lm", _RULER)
        _label(draw, (width - 3, at), str(y), "rm", _RULER)


def add_marks(image: Image.Image, marks: Mapping[int, Box]) -> None:
    draw = ImageDraw.Draw(image, "RGBA")
    for box in marks.values():
        draw.rectangle(box.whole(1), outline=_MARK, width=2)
    for number, box in marks.items():
        _label(draw, (max(box.left, 2), max(box.top - 3, 12)), str(number), "lb", _MARK)


def _between(low: float, high: float, step: int) -> range:
    return range((math.floor(low) // step + 1) * step, math.ceil(high), step)


def _label(
    draw: ImageDraw.ImageDraw,
    at: tuple[float, float],
    text: str,
    anchor: str,
    colour: tuple[int, int, int],
) -> None:
    draw.rectangle(Box(*draw.textbbox(at, text, _font(), anchor)).whole(2), fill=colour)
    draw.text(at, text, _WHITE, _font(), anchor)


@cache
def _font() -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(14)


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
            add_ruler(image, Box(0, 0, *self.size))
        if not plain:
            boxes = {n: self.in_picture(self.survey.controls[e]) for n, e in self.marks.items()}
            add_marks(image, boxes)
        return as_png(image)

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
        add_ruler(image, part)
        return as_png(image), times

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
        image = opened(self.png)
        factors = self._factors(image.size)
        cover(image, (box.scaled(*factors) for box in self.survey.secret), factors[0])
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
