"""A Browser's options, checked, and the names of its tools. Neither needs Playwright."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from planloop.toolsets.browser.grounding.base import Grounder
from planloop.toolsets.browser.sites import Site, Sites, site_of_start

VIEWPORT = (1280, 720)
_SIDES = range(200, 4001)


def checked_viewport(given: Sequence[int]) -> tuple[int, int]:
    sides = given if isinstance(given, tuple | list) else ()
    if len(sides) != 2 or not all(type(side) is int and side in _SIDES for side in sides):
        raise ValueError(
            f"A viewport is a width and a height, each a whole number from {_SIDES[0]} to "
            f"{_SIDES[-1]}, not {given!r}."
        )
    return sides[0], sides[1]


@dataclass(frozen=True, kw_only=True)
class Settings:
    url: str
    allowed: Sequence[Site]
    secrets: Mapping[str, tuple[Site | None, str]]
    login: Path | None
    attach: str | None
    headless: bool
    grounder: Grounder
    uploads: Sequence[Path]
    downloads: Path | None
    wait: float
    args: Sequence[str]
    viewport: tuple[int, int] = VIEWPORT
    pixel_ratio: float = 1

    @cached_property
    def start_site(self) -> Site:
        return site_of_start(self.url)

    @cached_property
    def sites(self) -> Sites:
        return Sites([self.start_site, *self.allowed])


#: A small model reads slowly, and picks worse from a long list.
FOR_SMALL_MODELS = ("click", "type_text", "select", "check", "answer_dialog", "read")

TOOL_NAMES: tuple[str, ...] = (
    *("click", "type_text", "select", "check", "press", "navigate", "back", "read"),
    *("double_click", "hover", "drag", "scroll", "wait", "answer_dialog"),
    *("switch_tab", "close_tab", "upload", "download"),
)

#: What `screen=True` adds.
FALLBACK_NAMES = ("screenshot", "click_at", "type_keys", "hover_at", "drag_at", "scroll_at", "zoom")
