"""Keeps the way back to the current page while a run may pause, and takes it after a resume."""

import asyncio
import contextlib
import json
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import replace
from typing import Any

from playwright.async_api import Error, Route

from planloop.core.results import ToolResult
from planloop.toolsets.browser.bookmark import Bookmark, lines_of
from planloop.toolsets.browser.errors import Problem
from planloop.toolsets.browser.observation import View
from planloop.toolsets.browser.steps import Stepper
from planloop.toolsets.browser.tabs import SAFE_METHODS, DialogOpened
from planloop.util.values import JsonObject, digest

_SECONDS = 10
#: What these ask a site for, such as suggestions, changes nothing there.
_HARMLESS = ("type_text", "hover", "scroll", "wait")
#: These may change things through a request that looks safe.
_PRESSES = ("click", "double_click", "press", "check", "select", "answer_dialog", "drag", "upload")
_SESSION = "() => { try { return { ...sessionStorage } } catch { return {} } }"
_SEED = """if (window === top && location.origin === new URL(%s).origin)
  for (const [key, value] of Object.entries(%s)) sessionStorage.setItem(key, value)"""


class Trail:
    def __init__(self, stepper: Stepper) -> None:
        self._stepper, self._tabs = stepper, stepper.tabs
        stepper.listeners.append(self._after)
        self._bookmark: Bookmark | None = None
        self._next: tuple[str, JsonObject] | None = None
        self._document: tuple[str, str] | None = None
        self._requests = 0
        #: The first look at the current document.
        self._loaded: View | None = None
        #: The run has used this page. One that was opened afresh after a loss is not worth keeping.
        self._is_the_runs = False
        #: The page as it came back, and the digest that it had before the pause.
        self._came_back: tuple[list[str], str] | None = None

    def digest_of(self, view: View | None) -> str:
        if view and self._came_back and view.texts == self._came_back[0]:
            return self._came_back[1]
        return digest(view and view.texts)

    async def note_start(self) -> None:
        """A call is put to an approver, so the run may pause here or at the next."""
        self._is_the_runs = True
        if not self._tabs.dialog and (self._bookmark is None or self._has_moved()):
            self._bookmark = await self._here()

    def will_take(self, tool: str, args: JsonObject) -> None:
        self._next, self._requests = (tool, args), self._tabs.traffic.sent

    def _after(self, result: ToolResult) -> None:
        step, self._next, view = self._next, None, self._stepper.view
        if view and (not self._loaded or self._loaded.snapshot.document != view.snapshot.document):
            self._loaded = view
        if result.effect == "none" and not result.facts["sent"]:
            return
        self._is_the_runs = True
        tool, args = step or ("", {})
        is_quiet = self._tabs.traffic.sent == self._requests
        is_harmless = tool in _HARMLESS and not args.get("submit")
        repeatable = is_harmless or (tool in (*_HARMLESS, *_PRESSES) and is_quiet)
        if self._bookmark and repeatable and result.outcome == "ok" and not result.facts["sent"]:
            name = "source" if tool == "drag" else "target"
            lasting = {name: result.facts["target"]} if result.facts.get("target") else {}
            self._bookmark.steps.append((tool, args | lasting))
        else:
            self._bookmark = None

    def _has_moved(self) -> bool:
        view = self._stepper.view
        return self._document != (self._tabs.address, view.snapshot.document if view else "")

    async def _here(self) -> Bookmark | None:
        with contextlib.suppress(Error, Problem, DialogOpened, TimeoutError):
            async with asyncio.timeout(_SECONDS):
                page, view = self._tabs.page, self._stepper.view
                session = await self._tabs.guarded(page.evaluate(_SESSION))
                # An attached Chrome is the user's own, and keeps its sessions itself.
                state = {} if self._tabs.borrowed else await self._storage()
                self._document = page.url, view.snapshot.document if view else ""
                return Bookmark(url=page.url, origins=state.get("origins", []), session=session)
        return None

    async def _storage(self) -> JsonObject:
        return dict(await self._tabs.page.context.storage_state(indexed_db=True))

    async def bookmark(self) -> Bookmark | None:
        """Nothing that holds a secret is kept."""
        stepper, tabs = self._stepper, self._tabs
        if not self._is_the_runs:
            return None
        if not tabs.dialog and (self._bookmark is None or self._has_moved()):
            self._bookmark = await self._here()
        with contextlib.suppress(Error, Problem, DialogOpened):
            view = stepper.view if tabs.dialog else await tabs.guarded(stepper.eyes.look())
            start = self._bookmark
            if not (start and view and self._is_harmless(start.url)):
                return None
            if tabs.page in tabs.traffic.posted:  # its address alone gives another page
                return None
            cookies: list[Any] = [] if tabs.borrowed else await tabs.page.context.cookies()
            references = stepper.eyes.references
            return replace(
                start,
                cookies=list(filter(self._is_harmless, cookies)),
                origins=[
                    {
                        name: list(filter(self._is_harmless, kept)) if name != "origin" else kept
                        for name, kept in origin.items()
                    }
                    for origin in start.origins
                ],
                session=dict(filter(self._is_harmless, start.session.items())),
                lines=lines_of(view),
                loaded=lines_of(self._loaded) if self._loaded else [],
                dialog=self._dialog,
                page=self.digest_of(view),
                references=references.portable(view.snapshot),
                last_reference=references.last,
            )
        return None

    @property
    def _dialog(self) -> str | None:
        return digest(self._tabs.dialog.message) if self._tabs.dialog else None

    def _is_harmless(self, kept: object) -> bool:
        return not self._stepper.secrets.spans(json.dumps(kept))

    @contextlib.asynccontextmanager
    async def only_reading(self) -> AsyncIterator[None]:
        """What the page sends as it loads was sent before, and nobody has approved the rest."""
        guarded = self._tabs.page if self._tabs.borrowed else self._tabs.page.context
        is_over = False

        async def decide(route: Route) -> None:
            may_go = is_over or route.request.method in SAFE_METHODS
            await (route.fallback() if may_go else route.abort())

        await guarded.route("**/*", decide)
        try:
            yield
        finally:
            is_over = True
            if not self._tabs.dialog:  # it would wait until the dialog is answered
                with contextlib.suppress(Error):
                    await guarded.unroute("**/*", decide)

    @contextlib.asynccontextmanager
    async def with_session(self, bookmark: Bookmark) -> AsyncIterator[None]:
        """Give the tab's session storage to the page that is opened within, before it runs."""
        page = self._tabs.page
        devtools = await page.context.new_cdp_session(page)
        source = _SEED % (json.dumps(bookmark.url), json.dumps(bookmark.session))
        await devtools.send("Page.enable")
        await devtools.send("Page.addScriptToEvaluateOnNewDocument", {"source": source})
        try:
            yield
        finally:
            with contextlib.suppress(Error, TimeoutError):
                async with asyncio.timeout(_SECONDS):  # a dialog holds it up until it is answered
                    await devtools.detach()

    async def retrace(
        self, bookmark: Bookmark, do: Callable[[str, JsonObject], Awaitable[ToolResult]]
    ) -> bool:
        """Take its steps again on its page. True if the page then shows what it did."""
        stepper = self._stepper
        stepper.eyes.references.go_on_from(bookmark.last_reference)
        self._bookmark, self._document = None, None
        for tool, args in bookmark.steps:
            await self.note_start()
            if (await do(tool, args)).outcome != "ok":
                break
        view = stepper.view
        self._is_the_runs = bool(
            view
            and self._tabs.address == bookmark.url
            and bookmark.is_shown_by(view)
            and self._dialog == bookmark.dialog
        )
        if view and self._is_the_runs:
            self._came_back = view.texts, bookmark.page
            stepper.eyes.references.give_again(view.snapshot, bookmark.references)
        return self._is_the_runs
