"""The Screen toolset."""

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

from planloop.toolsets.browser.secrets import Given
from planloop.toolsets.browser.settings import VIEWPORT
from planloop.toolsets.browser.toolset import Browser, PathLike
from planloop.toolsets.screen.geometry import Display
from planloop.util.threads import LoopThread

if TYPE_CHECKING:
    from planloop.toolsets.browser.tools import OpenBrowser
    from planloop.toolsets.browser.visit import Visit

_LEAST_FACTOR, _MOST_FACTOR = 0.25, 4
_LONGEST_SIDE = 8000
_TOOL_NAMES = (
    *("click_at", "type_keys", "press", "scroll", "drag", "hover_at", "screenshot", "wait"),
    *("navigate", "back", "answer_dialog", "switch_tab", "close_tab"),
)


class Screen(Browser):
    """A real Chromium that the model sees as screenshots, and works by their coordinates.

    The options that are not listed here are those of `Browser`.

    Args:
        ruler: Draw a grid of coordinates over each screenshot.
        marks: Number the controls on each screenshot, and offer `click_mark`.
        zoom: Offer `zoom`, which magnifies a part of the screen.
        pixel_ratio: The device pixels for each CSS pixel.
        scale: A screenshot's pixels for each CSS pixel. By default 1, or less if the viewport is
            larger than 1366 by 768.
    """

    def __init__(
        self,
        url: PathLike,
        *,
        ruler: bool = False,
        marks: bool = False,
        zoom: bool = False,
        viewport: tuple[int, int] = VIEWPORT,
        pixel_ratio: float = 1,
        scale: float | None = None,
        allow: Iterable[str] = (),
        secrets: Given | None = None,
        login: PathLike | None = None,
        attach: str | None = None,
        headless: bool = True,
        downloads: PathLike | None = None,
        wait: float = 10,
        args: Iterable[str] = (),
        prefix: str = "",
    ) -> None:
        super().__init__(
            url,
            screen=True,
            viewport=viewport,
            allow=allow,
            secrets=secrets,
            login=login,
            attach=attach,
            headless=headless,
            downloads=downloads,
            wait=wait,
            args=args,
            prefix=prefix,
        )
        _check_factor("pixel ratio", pixel_ratio, max(viewport))
        if scale is not None:
            _check_factor("scale", scale, max(viewport))
        self._settings = replace(self._settings, pixel_ratio=pixel_ratio)
        self._display = Display(scale=scale, ruler=ruler, marks=marks)
        extras = ("click_mark",) * bool(marks) + ("zoom",) * bool(zoom)
        self.tool_names = (*_TOOL_NAMES, *extras)

    def _environment(self, visit: "Visit", thread: LoopThread) -> "OpenBrowser":
        from planloop.toolsets.screen.tools import OpenScreen

        return OpenScreen(visit, thread, self._display, self.tool_names)


def _check_factor(name: str, factor: float, side: int) -> None:
    if type(factor) not in (int, float) or not _LEAST_FACTOR <= factor <= _MOST_FACTOR:
        raise ValueError(f"The {name} is from {_LEAST_FACTOR} to {_MOST_FACTOR}, not {factor!r}.")
    if side * factor > _LONGEST_SIDE:
        raise ValueError(
            f"With a {name} of {factor:g}, this viewport is over {_LONGEST_SIDE:,} pixels long."
        )
