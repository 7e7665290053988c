"""One run's screen, as the model and a check see it."""

import contextlib
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, Literal

from playwright.async_api import Error

from planloop.core.briefing import Example, ExampleStep
from planloop.core.results import ToolResult
from planloop.core.tools import Tool, make_tool, tool
from planloop.toolsets.browser.errors import Moved, Problem
from planloop.toolsets.browser.settings import FALLBACK_NAMES
from planloop.toolsets.browser.steps import Action, Step
from planloop.toolsets.browser.tabs import DialogOpened
from planloop.toolsets.browser.tools import OpenBrowser
from planloop.toolsets.browser.visit import Visit
from planloop.toolsets.screen.geometry import Box, Display
from planloop.toolsets.screen.steps import Presenter
from planloop.util.threads import LoopThread
from planloop.util.values import Json

#: The tools whose own names are taken, by a tool of the browser's or by a method for checks.
_METHODS = {"screenshot": "look", "drag": "drag_at", "scroll": "scroll_at"}
_SECONDS = 240
_FOR_SMALL_MODELS = ("type_keys", "press", "scroll", "answer_dialog")


def _example(*, marked: bool) -> Example:
    def click(what: str, number: int, x: int, y: int) -> ExampleStep:
        name = "click_mark" if marked else "click_at"
        args = {"number": number} if marked else {"x": x, "y": y}
        return ExampleStep(tool=name, args=args, result="Clicked.", thought=f"I click {what}.")

    typing = ExampleStep(
        tool="type_keys", args={"text": "Oslo"}, result="Typed.", thought="I type the city."
    )
    marks = ['Mark 1: link "Help"', 'Mark 2: textbox "City"', 'Mark 3: button "Save"']
    return Example(
        observation="\n".join(["A screenshot shows a form.", *marks * marked]),
        task="Save the city Oslo.",
        steps=[click("the City field", 2, 400, 210), typing, click("Save", 3, 610, 212)],
        answer="Done.",
    )


class _WithPixels(OpenBrowser):
    _presenter: Presenter

    def screenshot(self) -> bytes:
        """The current tab as a PNG, with its secrets covered."""
        return self._thread.wait(self._presenter.screenshot())

    def _tools_named(self, names: Sequence[str]) -> list[Tool]:
        return [
            replace(
                _template(method := _METHODS.get(name, name)),
                name=name,
                function=getattr(self, method),
                propose=self._proposer_at(name),
            )
            for name in names
        ]

    def _proposer_at(self, name: str) -> Callable[..., Awaitable[ToolResult]]:
        return lambda **given: self._thread.call(self._propose(name, given))

    async def _propose(self, name: str, given: dict[str, Any]) -> ToolResult:
        """An approver is told what lies at the point, and the approval lapses if that changes."""
        proposal, presenter = await self._visit.propose(name, None, ""), self._presenter
        if name not in ("click_at", "click_mark", "drag", "drag_at"):
            return proposal
        named: str | None = None
        with contextlib.suppress(Problem, Moved, DialogOpened, Error):  # the step will say so
            at = (
                presenter.mark(given["number"])[0]
                if "number" in given
                else (given["x"], given["y"])
            )
            named = await self._visit.tabs.guarded(presenter.pointer.target_at(at))
        value: Json = proposal.value | {"element": named}
        return ToolResult(value, text=f"{name}: {named or 'no control'}, on {value['url']}")

    async def _show(self, action: Action, *, answers_dialog: bool = False) -> ToolResult:
        return await self._thread.call(self._presenter.take(action, answers_dialog=answers_dialog))

    @tool(read_only=True)
    async def look(self) -> ToolResult:
        """See the screen as it is now, to act on it by coordinates."""

        async def stand_still(step: Step) -> None:
            step.said, step.changes_page = "Took a screenshot.", False

        return await self._show(stand_still)

    async def click_at(
        self, x: float, y: float, button: Literal["left", "right"] = "left", double: bool = False
    ) -> ToolResult:
        """Click a point of the screenshot, in its pixels: x from the left and y from the top. Aim
        for a control's middle. Each such action waits for the page, and gives a new screenshot.
        """
        pointer = self._presenter.pointer
        return await self._show(lambda s: pointer.click(s, (x, y), button=button, twice=double))

    async def click_mark(self, number: int) -> ToolResult:
        """Click the control that has this number on the last screenshot."""
        return await self._show(lambda step: self._presenter.click_mark(step, number))

    async def type_keys(self, text: str) -> ToolResult:
        """Type where the cursor is: click a field first. To replace its text, press Control+a."""
        return await self._show(lambda step: self._presenter.pointer.type(step, text))

    async def hover_at(self, x: float, y: float) -> ToolResult:
        """Move the mouse to a point."""
        return await self._show(lambda step: self._presenter.pointer.hover(step, (x, y)))

    async def drag_at(self, x: float, y: float, to_x: float, to_y: float) -> ToolResult:
        """Drag from one point to another."""
        return await self._show(lambda s: self._presenter.pointer.drag(s, (x, y), (to_x, to_y)))

    async def scroll_at(
        self,
        direction: Literal["down", "up", "left", "right"] = "down",
        amount: float | None = None,
        x: float | None = None,
        y: float | None = None,
    ) -> ToolResult:
        """Turn the mouse's wheel over a point, by an amount in pixels. By default it is over the
        middle, and by most of a screen.
        """
        pointer = self._presenter.pointer
        return await self._show(lambda step: pointer.scroll(step, direction, amount, (x, y)))

    @tool(read_only=True)
    async def zoom(self, x: int, y: int, width: int, height: int) -> ToolResult:
        """Magnify the part of the screen whose top left corner is at x, y."""
        return await self._thread.call(self._presenter.zoom(Box(x, y, x + width, y + height)))


class BrowserWithScreen(_WithPixels):
    """The browser's own tools give no screenshot, so a run pays for one only where it needs it."""

    def __init__(self, visit: Visit, thread: LoopThread) -> None:
        super().__init__(visit, thread)
        self._presenter = Presenter(visit.stepper, Display(), outlined=True)

    @property
    def tools(self) -> list[Tool]:
        return [*super().tools, *self._tools_named(FALLBACK_NAMES)]


class OpenScreen(_WithPixels):
    def __init__(
        self, visit: Visit, thread: LoopThread, display: Display, names: tuple[str, ...]
    ) -> None:
        super().__init__(visit, thread)
        self._presenter, self._names = Presenter(visit.stepper, display, outlined=False), names

    def simplify(self) -> None:
        """A small model cannot aim, so it gets the marks alone if there are any."""
        marked = "click_mark" in self._names
        self._names = ("click_mark" if marked else "click_at", *_FOR_SMALL_MODELS)
        self.examples = [_example(marked=marked)]

    @property
    def tools(self) -> list[Tool]:
        return self._tools_named(self._names)

    async def observe(self, task: str) -> ToolResult:
        return await self._thread.call(self._presenter.show(self._visit.observe()))

    async def navigate(self, url: str) -> ToolResult:
        """Open an address or a path."""
        return await self._thread.call(self._presenter.show(self._visit.navigate(url)))

    async def press(self, key: str) -> ToolResult:
        """Press a key, such as Enter or Control+a."""
        return await self._show(lambda step: self._presenter.pointer.press(step, key))

    async def _take(self, action: Action, *, answers_dialog: bool = False) -> ToolResult:
        return await self._show(action, answers_dialog=answers_dialog)


@cache
def _template(method: str) -> Tool:
    unbound: Any = object.__new__(OpenScreen)
    made = make_tool(getattr(unbound, method))
    return replace(made, returns={"type": "string"}, situated=True, timeout=_SECONDS)
