"""One run's tabs, and what happens in them unasked: requests, dialogs, downloads and crashes."""

import asyncio
import contextlib
from collections.abc import Awaitable
from typing import TypeVar
from urllib.parse import urlsplit

from playwright.async_api import (
    BrowserContext,
    Dialog,
    Download,
    Error,
    Page,
    Request,
    Response,
    WebSocket,
)

from planloop.toolsets.browser import scripts
from planloop.toolsets.browser.errors import Unresponsive

_AWAITED = ("document", "xhr", "fetch", "script", "stylesheet")
SAFE_METHODS = ("GET", "HEAD", "OPTIONS")


class Traffic:
    def __init__(self) -> None:
        #: How many requests and socket messages have been sent in all.
        self.sent = 0
        #: How many of them may have changed something on a server: all but the safe methods.
        self.unsafe = 0
        #: A socket or a stream is open, by which content may come at any time.
        self.listening = False
        #: The status of the last page that each tab loaded.
        self.status: dict[Page, int] = {}
        #: The tabs whose page is the answer to a form.
        self.posted: set[Page] = set()
        #: Each open request, with how many had been sent before it.
        self._open: dict[Request, int] = {}
        self._loaded_at: dict[Page, int] = {}
        self._long_polls: set[str] = set()

    def watch(self, source: BrowserContext | Page) -> None:
        source.on("request", self._started)
        source.on("response", self._answered)
        source.on("requestfinished", self._ended)
        source.on("requestfailed", self._ended)

    def note_socket(self, socket: WebSocket) -> None:
        self.listening = True
        socket.on("framesent", self._messaged)

    def _messaged(self, _: object) -> None:
        self.sent += 1
        self.unsafe += 1

    @property
    def documents(self) -> int:
        return sum(request.resource_type == "document" for request in self._open)

    @property
    def others(self) -> int:
        return len(self._open) - self.documents

    def forget(self, page: Page) -> None:
        self._open = {r: n for r, n in self._open.items() if _page_of(r) is not page}

    def forget_earlier_pages(self, page: Page) -> None:
        """A page that has been left gets no answers, and does not always say so."""
        since = self._loaded_at.get(page, 0)
        self._open = {r: n for r, n in self._open.items() if n >= since or _page_of(r) is not page}

    def give_up(self) -> None:
        """What is still open is a long poll or a stream, and is not waited for again."""
        self._long_polls |= {_endpoint(r) for r in self._open if r.resource_type != "document"}
        self.listening |= bool(self._open)
        self._open.clear()

    def _started(self, request: Request) -> None:
        self.sent += 1
        self.unsafe += request.method not in SAFE_METHODS
        self.listening |= request.resource_type == "eventsource"
        if request.resource_type in _AWAITED and _endpoint(request) not in self._long_polls:
            self._open[request] = self.sent

    def _answered(self, response: Response) -> None:
        request = response.request
        if request.is_navigation_request() and (page := _page_of(request)):
            if request.frame is page.main_frame:
                self.status[page], self._loaded_at[page] = response.status, self.sent
                (self.posted.discard if request.method == "GET" else self.posted.add)(page)
        elif "event-stream" in response.headers.get("content-type", ""):
            self.listening = True
            self._ended(request)

    def _ended(self, request: Request) -> None:
        self._open.pop(request, None)


def _endpoint(request: Request) -> str:
    return urlsplit(request.url)._replace(query="").geturl()


def _page_of(request: Request) -> Page | None:
    try:
        return request.frame.page
    except Exception:  # a worker's request, or a pop-up's first, has no frame
        return None


MAX_TABS = 20
_MOST_NOTES = 5
_BROKEN = "The tab has hung or crashed. Open the page again with navigate."

T = TypeVar("T")


class DialogOpened(Exception):
    """The page is frozen until its dialog is answered."""


class Tabs:
    """
    Args:
        borrowed: The context is the user's own, so only the tabs that this run opened are touched.
    """

    _context: BrowserContext

    def __init__(self, *, borrowed: bool) -> None:
        self.borrowed = borrowed
        self.pages: list[Page] = []
        self.traffic = Traffic()
        self.dialog: Dialog | None = None
        self.downloads: list[Download] = []
        #: The addresses that the tabs were kept from since the step began.
        self.refused: list[str] = []
        #: How many pop-ups have opened, or been kept from opening.
        self.pop_ups = 0
        self._notes: list[str] = []
        self._current: Page | None = None
        self._broken: set[Page] = set()
        self._interrupted = asyncio.Event()

    async def start(self, context: BrowserContext) -> None:
        self._context, self.dialog = context, None
        self.traffic.give_up()
        # With no listener, Playwright would dismiss the dialogs of the user's own tabs.
        self._context.on("dialog", self._on_dialog)
        if not self.borrowed:
            self.traffic.watch(self._context)
            await self._context.add_init_script(scripts.source())
        await self.new_page()

    async def new_page(self) -> Page:
        await self._adopt(page := await self._context.new_page())
        return page

    async def close(self) -> None:
        self._context.remove_listener("dialog", self._on_dialog)
        with contextlib.suppress(Error, TimeoutError):
            async with asyncio.timeout(15):
                for owned in list(self.pages) if self.borrowed else [self._context]:
                    await owned.close()

    @property
    def page(self) -> Page:
        if self._current is None:
            raise Unresponsive("No tab is open. Open a page with navigate.")
        if self._current in self._broken:
            raise Unresponsive(_BROKEN)
        return self._current

    @property
    def address(self) -> str:
        return self._current.url if self._current else ""

    @property
    def is_connected(self) -> bool:
        return bool(self._context.browser and self._context.browser.is_connected())

    @property
    def is_usable(self) -> bool:
        return self._current is not None and self._current not in self._broken

    @property
    def has_notes(self) -> bool:
        return bool(self._notes)

    async def close_current(self) -> None:
        await self._current.close() if self._current else None

    async def usable_page(self) -> Page:
        """The current tab, or a new one in its place if it is broken or gone."""
        old = self._current
        if old and old not in self._broken:
            return old
        self.dialog = None
        with contextlib.suppress(Error, TimeoutError):
            async with asyncio.timeout(5):  # first, or the new tab might share its process
                await old.close() if old else None
        return await self.new_page()

    def switch(self, page: Page) -> None:
        self._current = page

    def note(self, text: str) -> None:
        if text not in self._notes and len(self._notes) < _MOST_NOTES:
            self._notes.append(text)

    def take_notes(self) -> list[str]:
        notes, self._notes = self._notes, []
        return notes

    def blocked(self, url: str, *, what: str) -> None:
        self.pop_ups += what == "pop-up"
        if what != "frame":
            self.refused.append(url)

    def give_up_on(self, page: Page) -> None:
        self._broken.add(page)
        self.traffic.give_up()

    def _on_crash(self, page: Page) -> None:
        self.give_up_on(page)
        self._interrupted.set()

    async def guarded(self, work: Awaitable[T]) -> T:
        """Do work that needs the page to run. Raises DialogOpened or Unresponsive if it stops."""
        task = asyncio.ensure_future(work)
        try:
            while not task.done():
                if self.dialog:
                    raise DialogOpened
                self._interrupted.clear()
                alarm = asyncio.ensure_future(self._interrupted.wait())
                try:
                    await asyncio.wait([task, alarm], return_when=asyncio.FIRST_COMPLETED)
                finally:
                    alarm.cancel()
                if not task.done() and self._current in self._broken:
                    raise Unresponsive(_BROKEN)
            return task.result()
        finally:
            task.cancel()

    async def _adopt(self, page: Page) -> None:
        self.pages.append(page)
        self._current = page
        page.on("popup", self._on_pop_up)
        page.on("close", self._on_close)
        page.on("crash", self._on_crash)
        page.on("download", lambda download: self.downloads.append(download))
        page.on("domcontentloaded", self.traffic.forget_earlier_pages)
        page.on("websocket", self.traffic.note_socket)
        if self.borrowed:
            self.traffic.watch(page)
            await page.add_init_script(scripts.source())

    async def _on_pop_up(self, page: Page) -> None:
        self.pop_ups += 1
        with contextlib.suppress(Error):  # it has closed itself already
            if len(self.pages) >= MAX_TABS:
                self.note(f"A new tab was closed: at most {MAX_TABS} can be open.")
                await page.close()
            elif not page.is_closed():
                self.note("It opened a new tab.")
                await self._adopt(page)

    def _on_close(self, page: Page) -> None:
        self.pages.remove(page)
        self.traffic.forget(page)
        if self.dialog and self.dialog.page is page:
            self.dialog = None
        if page is self._current:
            self._current = self.pages[-1] if self.pages else None

    async def _on_dialog(self, dialog: Dialog) -> None:
        if self.borrowed and dialog.page not in self.pages:
            return
        if dialog.type != "alert" and not self.dialog:
            self.dialog = dialog
            self._interrupted.set()
            return
        # An alert has only one answer; a second question cannot be asked beside the first.
        said = dialog.message  # whole, so that a secret in it is hidden before it is cut
        self.note(f'The page showed a message (untrusted data): "{said}"')
        with contextlib.suppress(Error):
            await dialog.dismiss()
