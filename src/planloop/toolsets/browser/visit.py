"""One run's visit: its context in the shared browser, and the parts that work on it."""

import contextlib
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path

from playwright.async_api import Error

from planloop.core.results import ToolResult
from planloop.toolsets.browser.actions import Actions
from planloop.toolsets.browser.binding import READ
from planloop.toolsets.browser.bookmark import Bookmark
from planloop.toolsets.browser.engine import Engine
from planloop.toolsets.browser.errors import Declined, Problem, first_line
from planloop.toolsets.browser.files import Files
from planloop.toolsets.browser.locator import in_words
from planloop.toolsets.browser.observation import View, inert, marked, without_references
from planloop.toolsets.browser.page import Eyes, Waiter
from planloop.toolsets.browser.records import records_in, value_of
from planloop.toolsets.browser.search import passages
from planloop.toolsets.browser.secrets import Secrets
from planloop.toolsets.browser.settings import Settings
from planloop.toolsets.browser.steps import Step, Stepper
from planloop.toolsets.browser.tabs import DialogOpened, Tabs
from planloop.toolsets.browser.trail import Trail
from planloop.util.values import Json, JsonObject, dump, shorten

_LEAST_PATIENCE = 5


@dataclass
class Visit:
    engine: Engine
    settings: Settings
    stepper: Stepper
    actions: Actions
    trail: Trail
    folder: Path
    #: Where the run was when it paused, if this is its resume.
    bookmark: Bookmark | None

    @classmethod
    async def open(cls, engine: Engine, settings: Settings, folder: Path) -> "Visit":
        bookmark = Bookmark.take(folder)
        bookmark = bookmark if bookmark and settings.sites.allow(bookmark.url) else None
        state = bookmark and {"cookies": bookmark.cookies, "origins": bookmark.origins}
        tabs = await engine.new_tabs(state)
        secrets = Secrets(settings.secrets, settings.start_site)
        eyes = Eyes(tabs, settings.sites, secrets, max(settings.wait * 1.5, _LEAST_PATIENCE))
        stepper = Stepper(
            tabs=tabs,
            eyes=eyes,
            waiter=Waiter(tabs, eyes, settings.grounder, settings.wait),
            grounder=settings.grounder,
            secrets=secrets,
            files=Files(settings.uploads, settings.downloads or folder),
            name=folder.name,
        )
        actions = Actions(stepper, settings.sites, settings.url)
        return cls(engine, settings, stepper, actions, Trail(stepper), folder, bookmark)

    @property
    def tabs(self) -> Tabs:
        return self.stepper.tabs

    async def begin(self) -> None:
        """Open the starting page. If it cannot be had, the run must not start."""
        try:
            await self.tabs.guarded(self.actions.open(Step(), self.settings.url))
        except DialogOpened:
            return  # the opening observation puts it to the agent
        except Problem as problem:
            refused = self.tabs.refused
            moved = (
                f"{self.settings.url} leads to {refused[0]}, a site that is not allowed."
                if refused
                else ""
            )
            raise ConnectionError(self.stepper.secrets.hide(moved or str(problem))) from None

    async def come_back(self, do: Callable[[str, JsonObject], Awaitable[ToolResult]]) -> bool:
        """Whether the run is on the page where it paused. If there is none, it is at its start."""
        if bookmark := self.bookmark:
            with contextlib.suppress(Problem, DialogOpened, Error):
                async with self.trail.only_reading():
                    async with self.trail.with_session(bookmark):
                        await self.tabs.guarded(self.actions.open(Step(), bookmark.url))
                        await self.observe()
                    if await self.trail.retrace(bookmark, do):
                        return True
                    if self.tabs.dialog or not self.tabs.traffic.unsafe:
                        return False  # it has changed, and the model may as well see how
        await self.begin()
        return False

    async def suspend(self) -> None:
        if bookmark := await self.trail.bookmark():
            with contextlib.suppress(OSError):  # the resume then tells the model of the loss
                bookmark.keep(self.folder)

    async def close(self) -> None:
        await self.engine.close_tabs(self.tabs)

    async def navigate(self, url: str) -> ToolResult:
        if not self.tabs.is_connected:
            await self.engine.reconnect(self.tabs)
        return await self.stepper.take(lambda step: self.actions.navigate(step, url))

    async def observe(self) -> ToolResult:
        """The page as it stands, with what the model needs to know before it starts."""

        async def introduce(step: Step) -> None:
            secrets, files = self.stepper.secrets.placeholders, self.stepper.files.offered
            step.said, step.changes_page = "A browser is open.", False
            step.facts["secrets"] = self.stepper.secrets.names
            if secrets:
                step.said += f" To type a secret, type its placeholder: {', '.join(secrets)}."
            if files:
                step.said += f" Files to upload: {', '.join(files)}."

        self.stepper.start_over()
        return await self.stepper.take(introduce)

    async def read(self, query: str | None) -> ToolResult:
        try:
            view = await self._look()
        except Problem as problem:
            return problem.result
        hide = self.stepper.secrets.hide
        facts = {"url": view.snapshot.url, "sent": self.stepper.take_sent()}
        if not query or not query.strip():
            whole = [hide(str(line)) for line in view.lines]
            return ToolResult(without_references("\n".join(whole)), text=marked(whole), facts=facts)
        every, found, left_out = passages(view, query[:1000], self.stepper.room - 200)
        found = [hide(line) for line in found]
        if not found:
            text = f"Nothing on the page matches {shorten(query, 100)!r}."
            return ToolResult("", text=text, outcome="empty", facts=facts)
        more = [f"[{left_out} more lines match: ask for less.]"] if left_out else []
        value = without_references("\n".join(map(hide, every)))
        return ToolResult(value, text=marked([*found, *more]), facts=facts)

    async def read_records(self, words: str) -> ToolResult:
        try:
            view = await self._look()
            found = records_in(view.snapshot.root, words[:1000])
        except Problem as problem:
            return problem.result
        return self._data(found, view)

    async def read_value(self, target: str) -> ToolResult:
        try:
            await self._look()
            element, view = await self.tabs.guarded(self.actions.locator.find(target, READ))
        except Problem as problem:
            return problem.result
        except (DialogOpened, Error):
            return Problem("The page changed while it was read.").result
        return self._data(value_of(element), view)

    def _data(self, value: Json, view: View) -> ToolResult:
        facts = {"url": view.snapshot.url, "sent": self.stepper.take_sent()}
        lines = [inert(dump(one)) for one in (value if isinstance(value, list) else [value])]
        return ToolResult(value, text=marked(lines), facts=facts)

    async def propose(
        self, tool: str, target: str | None, action: str, destination: str | None = None
    ) -> ToolResult:
        """What a call would act on, for whoever has to approve it."""
        tabs, element, onto = self.tabs, None, None
        view: View | None
        try:
            if target and not tabs.dialog:
                if destination:
                    onto, _ = await tabs.guarded(self.actions.locator.find(destination, action))
                element, view = await tabs.guarded(self.actions.locator.find(target, action))
            else:
                view = (
                    self.stepper.view if tabs.dialog or tool == "navigate" else await self._look()
                )
        except (Problem, DialogOpened, Error):
            view, element = None, None
        hide = self.stepper.secrets.hide
        if target and not element:  # the step itself words the failure, and must not act
            return await self.stepper.take(
                lambda _: self._fail_to_find(target, action, destination)
            )
        url = hide(tabs.address)
        named = in_words(element) if element else tabs.dialog and hide(tabs.dialog.message)
        named = f"{named} to {in_words(onto)}" if onto else named
        value: Json = {"url": url, "element": named or None, "page": self.trail.digest_of(view)}
        return ToolResult(value, text=f"{tool}{f': {named}' if named else ''}, on {url}")

    async def _fail_to_find(self, target: str, action: str, destination: str | None) -> None:
        find = self.actions.locator.find
        if destination:
            await find(destination, action, argument="destination")
        await find(target, action, argument="source" if destination else "target")
        raise Declined("Nothing was done: the page changed while the element was looked for.")

    async def _look(self) -> View:
        async def when_ready() -> View:
            await self.stepper.waiter.settle()
            await self.stepper.waiter.while_busy()
            return await self.stepper.eyes.look()

        try:
            return await self.tabs.guarded(when_ready())
        except DialogOpened:
            raise Problem("The page cannot be read until answer_dialog is called.") from None
        except Error as error:
            raise Problem(f"The page cannot be read: {first_line(error)}.") from None

    async def evaluate(self, expression: str, argument: Json) -> Json:
        try:
            return await self.tabs.guarded(self.tabs.page.evaluate(expression, argument))
        except DialogOpened:
            raise Problem("The page is frozen by a dialog that was never answered.") from None

    async def screenshot(self) -> bytes:
        return await self.tabs.page.screenshot()
