"""What is drawn on a screenshot. Nothing here moves a pixel, so coordinates stay true."""

import io
import math
from collections.abc import Iterable, Mapping
from functools import cache

from PIL import Image, ImageDraw, ImageFont

from planloop.toolsets.screen.geometry import Box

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
