"""Points, boxes, and the size and form in which the screen is shown to the model."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

Point: TypeAlias = tuple[float, float]


class Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    @classmethod
    def around(cls, boxes: Iterable["Box"]) -> "Box":
        lefts, tops, rights, bottoms = zip(*boxes, strict=True)
        return cls(min(lefts), min(tops), max(rights), max(bottoms))

    @property
    def middle(self) -> Point:
        return (self.left + self.right) / 2, (self.top + self.bottom) / 2

    @property
    def is_empty(self) -> bool:
        return self.right <= self.left or self.bottom <= self.top

    def scaled(self, across: float, down: float) -> "Box":
        return Box(self.left * across, self.top * down, self.right * across, self.bottom * down)

    def moved(self, x: float, y: float) -> "Box":
        return Box(self.left + x, self.top + y, self.right + x, self.bottom + y)

    def within(self, other: "Box") -> "Box":
        return Box(
            max(self.left, other.left),
            max(self.top, other.top),
            min(self.right, other.right),
            min(self.bottom, other.bottom),
        )

    def whole(self, margin: int = 0) -> tuple[int, int, int, int]:
        """The whole pixels that hold it."""
        left, top = math.floor(self.left), math.floor(self.top)
        right, bottom = math.ceil(self.right), math.ceil(self.bottom)
        return left - margin, top - margin, right + margin, bottom + margin

    def offset_of(self, point: Point) -> tuple[int, int]:
        """How far a point is past the nearer edge on each axis: 0 if it is between the two."""
        return _past(point[0], self.left, self.right), _past(point[1], self.top, self.bottom)

    def distance_to(self, point: Point) -> float:
        return math.hypot(*self.offset_of(point))


def _past(at: float, low: float, high: float) -> int:
    # Away from zero, so that a point that is just outside never reads as inside.
    if at < low:
        return math.floor(at - low)
    return max(math.ceil(at - high), 1) if at >= high else 0


def offset_in_words(offset: Iterable[int]) -> str:
    x, y = offset
    ways = (
        (x, "to the right of" if x > 0 else "to the left of"),
        (y, "below" if y > 0 else "above"),
    )
    return " and ".join(f"{abs(size)} px {way}" for size, way in ways if size) or "over"


# Providers shrink a larger image unasked, and the model's coordinates are then off by that factor.
_LONG_SIDE, _SHORT_SIDE = 1366, 768


@dataclass(frozen=True, kw_only=True)
class Display:
    #: A screenshot's pixels for each CSS pixel. None fits it to what providers leave alone.
    scale: float | None = None
    ruler: bool = False
    marks: bool = False

    def size_for(self, width: float, height: float) -> tuple[int, int]:
        """The size of the screenshots of a viewport."""
        fitted = min(
            1, _LONG_SIDE / max(width, height, 1), _SHORT_SIDE / max(min(width, height), 1)
        )
        scale = self.scale or fitted
        return max(round(width * scale), 1), max(round(height * scale), 1)
