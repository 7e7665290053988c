"""Points and boxes."""

import math
from collections.abc import Iterable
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
