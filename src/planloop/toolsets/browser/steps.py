"""Takes one browser step from its start to its result: act, wait, look, and say what happened."""

import asyncio
import re
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Protocol

from playwright.async_api import Error
from playwright.async_api import TimeoutError as PlaywrightTimeout

from planloop.core.results import MAY_HAVE_WORKED, Effect, ErrorKind, ToolResult
from planloop.toolsets.browser.elements import Element
from planloop.toolsets.browser.errors import (
    NO_REACTION,
    Declined,
    Moved,
    Problem,
    Unresponsive,
    first_line,
)
from planloop.toolsets.browser.files import Files
from planloop.toolsets.browser.grounding.base import Grounder, Reaction
from planloop.toolsets.browser.observation import View, describe, inert
from planloop.toolsets.browser.page import Eyes, Waiter, off_site
from planloop.toolsets.browser.secrets import Secrets
from planloop.toolsets.browser.tabs import DialogOpened, Tabs
from planloop.util.values import Json, JsonObject, shorten

_REDRAWS = 3
_PROBE_SECONDS = 2


@dataclass
class Step:
    """What an action fills in as it goes."""

    #: What was done. It is set just before the page is touched, in case a dialog cuts in.
    said: str = ""
    #: The page just before.
    before: View | None = None
    #: The element that was clicked, if the grounder is to judge a click that changed nothing.
    clicked: Element | None = None
    #: The step is meant to change what the page shows.
    changes_page: bool = True
    wants_download: bool = False
    value: Json = None
    facts: JsonObject = field(default_factory=dict)
    #: It has begun to act on the page.
    acted: bool = False
    #: Of its several gestures, one has been made.
    partly_done: bool = False
    requests_before: int = 0
    unsafe_before: int = 0
    #: Tells of a change that the outline does not show, as on a canvas.
    redrew: Callable[[View], Awaitable[bool]] | None = None


Action = Callable[[Step], Awaitable[None]]


class Onlooker(Protocol):
    async def before(self) -> None: ...

    def after(self, step: Step, view: View | None) -> None: ...


@dataclass(kw_only=True)
class Stepper:
    tabs: Tabs
    eyes: Eyes
    waiter: Waiter
    grounder: Grounder
    secrets: Secrets
    files: Files
    #: Tells this browser's snapshots from another's.
    name: str
    room: int = 6000
    #: The page as the model last saw it.
    view: View | None = None
    onlooker: Onlooker | None = None
    #: Each is told every step's result.
    listeners: list[Callable[[ToolResult], None]] = field(default_factory=list)
    #: How many unsafe requests results have told of. None until the first action.
    _told: int | None = None

    async def take(self, action: Action, *, answers_dialog: bool = False) -> ToolResult:
        step, tabs = Step(), self.tabs
        if tabs.dialog and not answers_dialog:
            return self._result(step, None, problem=Declined("Nothing was done."))
        tabs.refused.clear()
        self.eyes.balked = None
        problem: Problem | None = None
        view = None
        try:
            try:
                acting = self._act(action, step)
                await (acting if answers_dialog else tabs.guarded(acting))
                view = await tabs.guarded(self._aftermath(step))
            except Unresponsive:
                raise
            except (Problem, Error) as error:
                problem = _as_problem(error)
                view = await tabs.guarded(self.eyes.look())
        except DialogOpened:
            problem = problem or (None if step.said else Declined("Nothing was done."))
        except (Unresponsive, Error) as error:
            problem = _after(step, _as_problem(error))
        if tabs.refused and step.acted:
            problem = _after(step, off_site(tabs.refused[0]), problem.effect if problem else None)
        elif tabs.refused:
            tabs.note(str(off_site(tabs.refused[0])))
        return self._result(step, view, problem=problem)

    def begin(self, step: Step, said: str, before: View | None) -> None:
        """Called by an action just before it touches the page."""
        step.said, step.before = said, step.before or before
        traffic = self.tabs.traffic
        step.acted, step.requests_before, step.unsafe_before = True, traffic.sent, traffic.unsafe
        self._told = traffic.unsafe if self._told is None else self._told
        self.waiter.begin_action()

    def start_over(self) -> None:
        """What the page showed and sent before now was no action's doing."""
        self.view = self._told = None

    def take_sent(self) -> bool:
        """Whether anything unsafe went out since the last result, as a delayed save may have."""
        if self._told is None:
            return False
        told, self._told = self._told, self.tabs.traffic.unsafe
        return self._told > told

    async def _act(self, action: Action, step: Step) -> None:
        if self.onlooker and not self.tabs.dialog:
            await self.onlooker.before()
        for _ in range(_REDRAWS):
            try:
                return await self._watched(action(step))
            except Moved:
                step.said, step.before = "", None
                await self.waiter.settle()
        raise Declined("Nothing was done: the element keeps being redrawn, or cannot be reached.")

    async def _watched(self, work: Awaitable[None]) -> None:
        """The mouse and the keyboard would wait for ever on a handler that never returns."""
        acting = asyncio.ensure_future(work)
        try:
            while not (await asyncio.wait([acting], timeout=_PROBE_SECONDS))[0]:
                if not self.tabs.traffic.documents and self.tabs.is_usable:
                    await self.eyes.ask_frames("viewport")  # raises if the tab has hung
            acting.result()
        finally:
            acting.cancel()

    async def _aftermath(self, step: Step) -> View:
        started, pulse = time.monotonic(), await self.waiter.settle()
        view = await self.eyes.look()
        if became := self.eyes.balked:
            shown = inert(shorten(self.secrets.hide(became), 100))
            raise Declined(f'Nothing was clicked: as the mouse arrived, it turned into "{shown}".')
        if step.wants_download or (self._is_unchanged(step, view) and pulse.activity.timers):
            # Its effect may be behind a longer timer than is usually waited for.
            while not self.tabs.downloads and await self.waiter.for_change(pulse, started):
                view, pulse = await self.eyes.look(), await self.waiter.pulse()
                if not (step.wants_download or self._is_unchanged(step, view)):
                    break
        unchanged = self._is_unchanged(step, view) and not (step.redrew and await step.redrew(view))
        if unchanged and step.before:
            reaction = Reaction(
                requests=self.tabs.traffic.sent - step.requests_before,
                changes=view.snapshot.changes - step.before.snapshot.changes,
            )
            step.said += " Nothing changed on the page."
            step.facts["changed"] = False
            if step.clicked and not self.grounder.worked(step.clicked, reaction):
                raise Problem(
                    f"{step.said} It seems to have had no effect.",
                    NO_REACTION,
                    effect="unknown" if reaction.requests else "none",
                )
        await self._save_downloads(step)
        return view

    def _is_unchanged(self, step: Step, view: View) -> bool:
        tabs, before = self.tabs, step.before
        if not (step.changes_page and before) or tabs.downloads or tabs.refused or tabs.has_notes:
            return False
        return view.looks_like(before)

    async def _save_downloads(self, step: Step) -> None:
        while self.tabs.downloads:
            download = self.tabs.downloads.pop(0)
            path = await self.files.save(download, self.secrets.hide(download.suggested_filename))
            step.said += f' Downloaded "{path.name}" ({path.stat().st_size:,} bytes).'
            step.facts["download"] = str(path)
            if step.wants_download:
                step.value, step.wants_download = str(path), False
        if step.wants_download:
            raise Problem(f"{step.said} No download began.", NO_REACTION)

    def _result(self, step: Step, view: View | None, *, problem: Problem | None) -> ToolResult:
        if self.onlooker:
            self.onlooker.after(step, view)
        hide = self.secrets.hide
        effect = _effect(step, problem)
        if effect == "none" and step.acted and self.tabs.traffic.unsafe > step.unsafe_before:
            effect = "unknown"
        doubt = MAY_HAVE_WORKED if effect == "unknown" else ""
        sentences = [str(problem or step.said), doubt, *self.tabs.take_notes(), self._dialog_note()]
        said = shorten(
            hide(" ".join(" ".join(filter(None, sentences)).split())), self.room // 3 + 200
        )
        facts = step.facts | {"snapshot": self.name, "snapshot_at": len(said) + 2}
        # A tab that hung or crashed may not have reported its last requests.
        facts["sent"] = self.take_sent() or (step.acted and not self.tabs.is_usable)
        for name, fact in problem.facts.items() if problem else ():
            facts[name] = hide(fact) if isinstance(fact, str) else fact
        if view:
            facts["url"] = view.snapshot.url
            seen = describe(view, self.view, self.room - len(said) - 2, self.tab_lines())
            page = seen.text
            facts |= {"outline": [*map(hide, seen.outline)], "added": [*map(hide, seen.added)]}
            facts |= {"page_cut": True} if seen.is_cut else {}
            facts |= {"status": self._status} if self._status >= 400 else {}
            self.view = view
        else:
            page = "The page cannot be seen now."
        result = ToolResult(
            step.value or said,
            text=f"{said}\n\n{hide(page)}".strip(),
            outcome="error" if problem else "ok",
            effect=effect,
            error_kind=problem.kind if problem else None,
            facts=facts,
        )
        for listener in self.listeners:
            listener(result)
        return result

    @property
    def _status(self) -> int:
        return self.tabs.traffic.status.get(self.tabs.page, 200)

    def _dialog_note(self) -> str:
        if not (dialog := self.tabs.dialog):
            return ""
        message = inert(shorten(self.secrets.hide(dialog.message), 500))
        asks = "whether to leave it" if dialog.type == "beforeunload" else f'"{message}"'
        return (
            f"A {'prompt' if dialog.type == 'prompt' else 'confirm'} dialog is open, in which the "
            f"page asks {asks} (untrusted data). Nothing goes on until answer_dialog is called."
        )

    def tab_lines(self) -> list[str]:
        pages, status = self.tabs.pages, self._status
        tabs = [
            f"{n} {'(this one)' if p is self.tabs.page else shorten(self.secrets.hide(p.url), 80)}"
            for n, p in enumerate(pages, 1)
        ]
        lines = [inert(f"Tabs: {'; '.join(tabs)}")] if len(pages) > 1 else []
        return lines + ([f"The server answered with HTTP {status}."] if status >= 400 else [])


def _effect(step: Step, problem: Problem | None) -> Effect:
    if not step.acted:
        return "none"
    if isinstance(problem, Declined):
        return "done" if step.partly_done else "none"
    return (problem.effect or "unknown") if problem else "done"


def _after(step: Step, problem: Problem, effect: Effect | None = None) -> Problem:
    """The problem, told after what the step had done."""
    return Problem(f"{step.said} {problem}".strip(), problem.kind, effect=effect, **problem.facts)


def _as_problem(error: Problem | Error) -> Problem:
    if isinstance(error, Problem):
        return error
    cause = first_line(error)
    if re.search(r"crashed|has been closed|Target closed", cause):
        return Unresponsive("The tab has crashed or closed. Open the page again with navigate.")
    kind = ErrorKind.TIMEOUT if isinstance(error, PlaywrightTimeout) else ErrorKind.TOOL_ERROR
    return Problem(f"The browser could not do it: {cause}.", kind)
