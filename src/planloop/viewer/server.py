"""Serves the viewer on loopback, to the user who started it alone, and opens their browser."""

import contextlib
import html
import json
import os
import re
import secrets
import socketserver
import sys
import tempfile
import threading
import webbrowser
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, quote, unquote

from planloop.trace.store import StoredRun, StoreError, Traces
from planloop.util.values import Json
from planloop.viewer.page import served_page
from planloop.viewer.runs import Catalogue

# Any port, since a tunnel may change it. A page that rebinds its own name to loopback fails this.
_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:[0-9]{1,5})?", re.IGNORECASE)
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
_Answer = tuple[HTTPStatus, str, bytes]


class Viewer(socketserver.ThreadingTCPServer):
    """Shows a store's runs, starting at `run` if one is given. Raises OSError or StoreError."""

    daemon_threads = True
    request_queue_size = 64
    # On Windows this option would let another user's program take the port over.
    allow_reuse_address = os.name != "nt"

    def __init__(self, store: Traces, run: StoredRun | None = None, port: int = 0) -> None:
        self.catalogue = Catalogue(store)
        first = f"#/run/{quote(self.catalogue.add(run), errors='replace')}" if run else ""
        #: Guards the catalogue. Reading traces is bound by the interpreter anyway.
        self.lock = threading.Lock()
        # In the path and not a cookie, which the browser would send to every other local port.
        self.secret = secrets.token_urlsafe(24)
        super().__init__(("127.0.0.1", port), _Handler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}/{self.secret}/{first}"


class _Handler(BaseHTTPRequestHandler):
    server: Viewer
    timeout = 30

    def handle(self) -> None:
        with contextlib.suppress(ConnectionError):  # the tab was closed
            super().handle()

    def do_GET(self) -> None:
        status, media_type, body = self._answer()
        self.send_response(status)
        for name, value in _HEADERS.items():
            self.send_header(name, value)
        self.send_header("Content-Type", media_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def _answer(self) -> _Answer:
        path, _, query = self.path.partition("?")
        secret, slash, rest = path.removeprefix("/").partition("/")
        if not _OWN_HOST.fullmatch(self.headers.get("Host", "")):
            return _refusal("The viewer answers only as 127.0.0.1 or localhost.")
        if not (secrets.compare_digest(secret.encode(), self.server.secret.encode()) and slash):
            return _refusal("Open the whole address that `planloop view` printed.")
        if not rest:  # it holds no run, so a link from anywhere may lead to it
            return HTTPStatus.OK, "text/html; charset=utf-8", served_page()
        if self.headers.get("Sec-Fetch-Site", "none") not in ("same-origin", "none"):
            return _refusal("Other pages cannot read runs.")
        try:
            with self.server.lock:
                return self._data([*map(unquote, rest.split("/"))], dict(parse_qsl(query)))
        except StoreError as error:
            return _json({"error": str(error)}, HTTPStatus.NOT_FOUND)

    def _data(self, route: list[str], query: dict[str, str]) -> _Answer:
        catalogue = self.server.catalogue
        match route:
            case ["runs"]:
                page = query.get("page", "")
                number = int(page) if re.fullmatch("[0-9]{1,9}", page) else 1
                return _json(catalogue.page(query.get("q", ""), query.get("group", ""), number))
            case ["runs", name]:
                return _json(catalogue.follower(name).changes(query.get("after", "")))
            case ["runs", name, "images", image] if found := catalogue.follower(name).image(image):
                return HTTPStatus.OK, *found
        return _json({"error": "There is nothing at this address."}, HTTPStatus.NOT_FOUND)

    def log_message(self, format: str, *args: Any) -> None:
        """Keep no log: each address holds the secret."""


def _json(value: Json, status: HTTPStatus = HTTPStatus.OK) -> _Answer:
    return status, "application/json", json.dumps(value, separators=(",", ":")).encode()


def _refusal(reason: str) -> _Answer:
    return HTTPStatus.FORBIDDEN, "text/plain; charset=utf-8", reason.encode()


def has_screen() -> bool:
    """Without one, `webbrowser` would start a text browser, which cannot run the page."""
    desktop = sys.platform in ("darwin", "win32")
    return desktop or any(os.environ.get(name) for name in ("DISPLAY", "WAYLAND_DISPLAY"))


@contextmanager
def opened_in_browser(url: str) -> Iterator[None]:
    """Go by way of a private file: every local user can read a browser's command line."""
    with tempfile.TemporaryDirectory(prefix="planloop-") as folder:
        file, link = Path(folder, "viewer.html"), html.escape(url)
        file.write_text(
            f'<!doctype html><meta http-equiv="refresh" content="0;url={link}">'
            f'<title>planloop</title><a href="{link}">Open the viewer</a>',
            "utf-8",
        )
        # Some browsers' commands return only when their window closes.
        threading.Thread(target=webbrowser.open, args=(file.as_uri(),), daemon=True).start()
        yield
