"""How the screen is shown to the model."""

from dataclasses import dataclass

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
