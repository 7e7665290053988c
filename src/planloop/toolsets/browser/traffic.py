"""The requests that a run's pages are waiting for."""

from urllib.parse import urlsplit

from playwright.async_api import BrowserContext, Page, Request, Response

_AWAITED = ("document", "xhr", "fetch", "script", "stylesheet")


class Traffic:
    def __init__(self) -> None:
        #: How many requests have been sent in all.
        self.sent = 0
        #: A socket or a stream is open, by which content may come at any time.
        self.listening = False
        #: The status of the last page that each tab loaded.
        self.status: dict[Page, int] = {}
        #: Each open request, with how many had been sent before it.
        self._open: dict[Request, int] = {}
        self._loaded_at: dict[Page, int] = {}
        self._long_polls: set[str] = set()

    def watch(self, source: BrowserContext | Page) -> None:
        source.on("request", self._started)
        source.on("response", self._answered)
        source.on("requestfinished", self._ended)
        source.on("requestfailed", self._ended)

    def note_socket(self, _: object) -> None:
        self.listening = True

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
        self.listening |= request.resource_type == "eventsource"
        if request.resource_type in _AWAITED and _endpoint(request) not in self._long_polls:
            self._open[request] = self.sent

    def _answered(self, response: Response) -> None:
        request = response.request
        if request.is_navigation_request() and (page := _page_of(request)):
            if request.frame is page.main_frame:
                self.status[page], self._loaded_at[page] = response.status, self.sent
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
