"""A Browser's options, its saved login and the names of its tools. None needs Playwright.

A saved login is Playwright's storage state, with a version.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from planloop.toolsets.browser.grounding.base import Grounder
from planloop.toolsets.browser.sites import Site, Sites, site_of_start
from planloop.util.files import replacement
from planloop.util.values import JsonObject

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
    *(
        "read_records",
        "read_value",
        "double_click",
        "hover",
        "drag",
        "scroll",
        "wait",
        "answer_dialog",
    ),
    *("switch_tab", "close_tab", "upload", "download"),
)

#: What `screen=True` adds.
FALLBACK_NAMES = ("screenshot", "click_at", "type_keys", "hover_at", "drag_at", "scroll_at", "zoom")


FORMAT_VERSION = 1


def read_login(file: Path) -> Any:
    """The cookies and storage in a file from `planloop login`, or from Playwright itself."""
    try:
        state = json.loads(file.read_bytes())  # which also reads UTF-16, and passes over a BOM
    except OSError as error:
        raise ValueError(f"The login {file} cannot be read: {error.strerror}.") from None
    except ValueError:
        state = None
    if not isinstance(state, dict) or not isinstance(state.get("cookies"), list):
        raise ValueError(f"{file} is not a saved login. Make one with: planloop login URL -o FILE")
    if state.get("format", FORMAT_VERSION) != FORMAT_VERSION:
        raise ValueError(f"The login {file} was saved by a newer planloop. Upgrade to use it.")
    return {"cookies": state["cookies"], "origins": state.get("origins", [])}


def write_login(file: Path, state: JsonObject) -> None:
    """Write it whole or not at all, readable by its owner only from the first byte."""
    with replacement(file) as draft:
        draft.write_text(json.dumps({"format": FORMAT_VERSION} | state), "utf-8")
