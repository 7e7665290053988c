"""Cuts long results for the model, and lets it read on."""

import functools
import re
from collections.abc import Sequence
from dataclasses import replace

from planloop.core.messages import image_id
from planloop.core.results import ToolResult, failure
from planloop.core.tools import Tool, make_tool, tool
from planloop.util.values import Json, dump, strings_in

DEFAULT_READING_WINDOW = 6000

#: What a program has for an image, which it can hand to `ask`.
IMAGE_HANDLE = re.compile(r"\[image (\w+)\]")

_MARK = re.compile(r"\[Cut at character \d+ of \d+")


def clip(text: str, size: int) -> str:
    """The start of a text that a model is to read, with a mark if there is more."""
    mark = f" [Cut at character {size} of {len(text)}.]"
    return text if len(text) <= size + len(mark) else text[:size] + mark


def holds_cut_mark(value: Json) -> bool:
    """Whether a model has copied a value that it saw only the start of."""
    return any(_MARK.search(text) for text in strings_in(value))


class Window:
    """Remembers the whole text of each result that it has cut."""

    def __init__(self, size: int, taken: frozenset[str]) -> None:
        self.size = size
        self._whole: dict[str, str] = {}
        self.images: dict[str, bytes] = {}
        name = "read_more"
        while name in taken:
            name += "_"
        self.tool = replace(_template(), name=name, function=self._read_more)

    @property
    def has_cut(self) -> bool:
        return bool(self._whole)

    def handles_for(self, images: Sequence[bytes]) -> str:
        named = {image_id(image): image for image in images}
        self.images |= named
        return " ".join(f"[image {name}]" for name in named)

    def cut(self, result: ToolResult, path: str, size: int | None = None) -> ToolResult:
        if len(result.text) <= (size or self.size):
            return result
        self._whole[f"r{path}"] = result.text
        return replace(result, text=self._page(f"r{path}", 0, size or self.size))

    async def _read_more(self, result: str, start: int) -> ToolResult:
        if result not in self._whole:
            known = ", ".join(self._whole) or "none"
            return failure(f"No result {result!r} was cut. The ones that were: {known}.")
        whole = self._whole[result]
        if not 0 <= start < len(whole):
            return failure(f"start must be from 0 to {len(whole) - 1}.")
        return ToolResult(
            whole[start : start + self.size], text=self._page(result, start, self.size)
        )

    def _page(self, name: str, start: int, size: int) -> str:
        whole, end = self._whole[name], start + size
        if end >= len(whole):
            return whole[start:]
        return (
            f"{whole[start:end]}\n[Cut at character {end} of {len(whole)}. To read on, call "
            f"{self.tool.name} with {dump({'result': name, 'start': end})}.]"
        )


@functools.cache
def _template() -> Tool:
    @tool(read_only=True)
    async def read_more(result: str, start: int) -> None:
        """Read on in a result that says it was cut."""

    return replace(make_tool(read_more), built_in=True)
