"""One run's browser, as the model and a check see it, with examples on made-up sites."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import cache
from typing import Any, Literal

from planloop.core.briefing import Example, ExampleStep
from planloop.core.results import ErrorKind, ToolResult
from planloop.core.tools import Tool, make_tool, tool
from planloop.core.toolset import Adaptive
from planloop.toolsets.browser.observation import marked
from planloop.toolsets.browser.settings import FOR_SMALL_MODELS, TOOL_NAMES
from planloop.toolsets.browser.steps import Action
from planloop.toolsets.browser.visit import Visit
from planloop.util.threads import LoopThread
from planloop.util.values import Json, JsonObject


def _step(tool: str, thought: str, result: str, **args: Json) -> ExampleStep:
    return ExampleStep(tool=tool, args=args, result=result, thought=thought)


def _page(*lines: str) -> str:
    return f"A browser is open.\n\n{marked(lines)}"


EXAMPLES = (
    Example(
        observation=_page('link "Prices" [e1] link "Contact" [e2]'),
        task="Click on Contact.",
        steps=[
            _step("click", "Contact is on the page.", 'Clicked link "Contact".', target="Contact")
        ],
        answer="Done.",
    ),
    Example(
        observation=_page('textbox "Search" [e1] button "Search" [e2] link "Loans (0)" [e3]'),
        task="Borrow the world atlas.",
        steps=[
            _step(
                "type_text",
                "No atlas is on the page, so I search for it.",
                'Typed. World Atlas button "Borrow" [e4]',
                target="Search",
                text="world atlas",
                submit=True,
            ),
            _step("click", "There it is.", "Clicked.", target="Borrow for world atlas"),
        ],
        answer="Done.",
    ),
    Example(
        observation=_page(
            "City textbox [e1]",
            'combobox [e2] = "Peru" (options: Peru | Norway)',
            'checkbox "rain" [e3] checkbox "snow" [e4] button "Save" [e5]',
        ),
        task='Enter "Oslo" as the city, choose Norway, select snow and press Save.',
        steps=[
            _step("type_text", "First the city.", "Typed.", target="City", text="Oslo"),
            _step(
                "select",
                "Norway is in the dropdown.",
                "Selected.",
                target="dropdown",
                option="Norway",
            ),
            _step("check", "snow is a checkbox.", "Checked.", target="snow"),
            _step("click", "Only Save is left.", 'Clicked button "Save".', target="Save"),
        ],
        answer="Done.",
    ),
)


#: For each tool with a target: its argument, and the action that it is grounded for.
_TARGETS = {
    "click": ("target", "click"),
    "download": ("target", "click"),
    "double_click": ("target", "point"),
    "hover": ("target", "point"),
    "drag": ("source", "point"),
    "type_text": ("target", "type"),
    "select": ("target", "select"),
    "check": ("target", "check"),
    "upload": ("target", "upload"),
}
_RETURNS: dict[str, JsonObject] = {
    "read_records": {"type": "array", "items": {"type": "object"}},
    "read_value": {"anyOf": [{"type": "string"}, {"type": "boolean"}]},
}
_SECONDS = 240
#: The kinds of error that a site's own answer gives.
_ANSWERED = (ErrorKind.NOT_FOUND, ErrorKind.UNAUTHORIZED, ErrorKind.TOOL_ERROR)


class OpenBrowser(Adaptive):
    """`url`, `text`, `evaluate` and `screenshot` are for a check. They block, in any thread."""

    def __init__(self, visit: Visit, thread: LoopThread) -> None:
        self._visit, self._thread, self._do = visit, thread, visit.actions
        self._names: tuple[str, ...] = TOOL_NAMES
        #: If the run is being resumed, this means that its page is lost.
        self._made_afresh = True

    @property
    def url(self) -> str:
        return self._visit.tabs.address

    def text(self) -> str:
        """The visible text of the current tab's top frame."""
        return str(self.evaluate("document.body.innerText"))

    def evaluate(self, expression: str, argument: Json = None) -> Json:
        """The value of a JavaScript expression or function in the current tab."""
        return self._thread.wait(self._visit.evaluate(expression, argument))

    def screenshot(self) -> bytes:
        """The current tab as a PNG."""
        return self._thread.wait(self._visit.screenshot())

    def _go(self, url: str) -> None:
        """For a check that reads another page. A page that is not found is still a page."""
        result = self._thread.wait(self._visit.navigate(url))
        if result.outcome == "error" and not (
            result.error_kind in _ANSWERED and 400 <= result.facts.get("status", 0) < 500
        ):
            raise ConnectionError(result.text.partition("\n")[0])

    def adapt(self, *, reading_window: int) -> None:
        self._visit.stepper.room = reading_window

    def simplify(self) -> None:
        self._names, self.examples = FOR_SMALL_MODELS, EXAMPLES

    @property
    def tools(self) -> list[Tool]:
        brief = self._names is FOR_SMALL_MODELS
        return [
            replace(
                described(n, brief=brief), function=self._function(n), propose=self._proposer(n)
            )
            for n in self._names
        ]

    async def observe(self, task: str) -> ToolResult:
        return await self._thread.call(self._visit.observe())

    def _proposer(self, name: str) -> Callable[..., Awaitable[ToolResult]]:
        argument, action = _TARGETS.get(name, ("", ""))

        async def propose(given: JsonObject) -> ToolResult:
            target = given.get(argument)
            proposal = await self._visit.propose(name, target, action, given.get("destination"))
            await self._visit.trail.note_start()
            return proposal

        return lambda **given: self._thread.call(propose(given))

    async def _suspend(self) -> None:
        await self._thread.call(self._visit.suspend())

    async def _begin(self) -> None:
        """Open the starting page, or the one where the run paused."""
        self._made_afresh = not await self._thread.call(self._visit.come_back(self._run))

    async def _run(self, name: str, args: JsonObject) -> ToolResult:
        self._visit.trail.will_take(name, args)
        result: ToolResult = await getattr(self, name)(**args)
        return result

    def _function(self, name: str) -> Callable[..., Awaitable[ToolResult]]:
        async def function(**given: Json) -> ToolResult:
            return await self._run(name, given)

        return function

    async def _take(self, action: Action, *, answers_dialog: bool = False) -> ToolResult:
        return await self._thread.call(
            self._visit.stepper.take(action, answers_dialog=answers_dialog)
        )

    async def click(self, target: str) -> ToolResult:
        """Click an element. A target is a reference from the page, such as e7, or plain words,
        which are matched when the step runs: the "Delete" button for "Invoice 12". Put in quotes
        only the page's exact text. Each action waits for the page, and shows it.
        """
        return await self._take(lambda step: self._do.click(step, target))

    async def type_text(self, target: str, text: str, submit: bool = False) -> ToolResult:
        """Replace a field's text; with submit, then press Enter."""
        return await self._take(lambda step: self._do.type_text(step, target, text, submit=submit))

    async def select(self, target: str, option: str | list[str]) -> ToolResult:
        """Choose an option of a dropdown."""
        options = [option] if isinstance(option, str) else option
        return await self._take(lambda step: self._do.select(step, target, options))

    async def check(self, target: str, checked: bool = True) -> ToolResult:
        """Set a checkbox or radio button."""
        return await self._take(lambda step: self._do.check(step, target, checked=checked))

    async def press(self, key: str) -> ToolResult:
        """Press a key, such as Enter or Control+a."""
        return await self._take(lambda step: self._do.press(step, key))

    async def navigate(self, url: str) -> ToolResult:
        """Open an address or a path."""
        return await self._thread.call(self._visit.navigate(url))

    async def back(self) -> ToolResult:
        return await self._take(self._do.back)

    @tool(read_only=True)
    async def read(self, query: str | None = None) -> ToolResult:
        """The lines of the whole page that match some words, or else all of it. Of
        several actions' pages only the last is seen: read what is needed from the others.
        """
        return await self._thread.call(self._visit.read(query))

    @tool(read_only=True)
    async def read_records(self, words: str = "") -> ToolResult:
        """The rows of the table with these words, or a list's items as title and texts."""
        return await self._thread.call(self._visit.read_records(words))

    @tool(read_only=True)
    async def read_value(self, target: str) -> ToolResult:
        """A field's value, or whether a box is checked."""
        return await self._thread.call(self._visit.read_value(target))

    async def double_click(self, target: str) -> ToolResult:
        return await self._take(lambda step: self._do.click(step, target, twice=True))

    async def hover(self, target: str) -> ToolResult:
        return await self._take(lambda step: self._do.hover(step, target))

    async def drag(self, source: str, destination: str) -> ToolResult:
        return await self._take(lambda step: self._do.drag(step, source, destination))

    async def scroll(
        self,
        direction: Literal["down", "up", "top", "bottom", "left", "right"] = "down",
        target: str | None = None,
    ) -> ToolResult:
        return await self._take(lambda step: self._do.scroll(step, direction, target))

    async def wait(self, text: str | None = None, seconds: float | None = None) -> ToolResult:
        """Wait for text to appear, after something slow."""
        return await self._take(lambda step: self._do.wait(step, text, seconds))

    async def answer_dialog(self, accept: bool, text: str = "") -> ToolResult:
        """Answer the browser's own confirm or prompt dialog."""
        return await self._take(
            lambda step: self._do.answer_dialog(step, accept=accept, text=text), answers_dialog=True
        )

    async def switch_tab(self, tab: int) -> ToolResult:
        return await self._take(lambda step: self._do.switch_tab(step, tab))

    async def close_tab(self) -> ToolResult:
        return await self._take(self._do.close_tab)

    async def upload(self, target: str, file: str) -> ToolResult:
        return await self._take(lambda step: self._do.upload(step, target, file))

    async def download(self, target: str) -> ToolResult:
        """Click something that downloads a file, and get the file's path."""
        return await self._take(lambda step: self._do.download(step, target))


@cache
def described(name: str, *, brief: bool) -> Tool:
    """Describing a function takes milliseconds, so it is done once and not for each run."""
    unbound: Any = object.__new__(OpenBrowser)
    made = make_tool(getattr(unbound, name))
    said = made.description.partition(". ")[0] if brief else made.description
    returns = _RETURNS.get(name, {"type": "string"})
    return replace(made, description=said, returns=returns, situated=True, timeout=_SECONDS)
