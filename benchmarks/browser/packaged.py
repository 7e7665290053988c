"""The suites' third-party sites, behind an address that a benchmark can point anywhere."""

import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass

from playwright.sync_api import Browser, sync_playwright

from planloop.bench.suites.builtin import miniwob, packages, todomvc

OFFLINE = (
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
    *packages.OFFLINE,
)


@dataclass
class Front:
    """Where the base URL redirects to. Change it between runs, and one Browser serves them all."""

    path: str = "/index.html"


@contextmanager
def plain_chromium() -> Iterator[Browser]:
    """Playwright's own browser object, for what must be found out without planloop."""
    names = ("chromium", "chromium-browser", "google-chrome")
    installed = next(filter(None, map(shutil.which, names)), None)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=installed, args=OFFLINE)


def serve_todomvc(front: Front | None = None) -> AbstractContextManager[str]:
    """Yield a base URL, with no final slash. An app is at `/examples/APP/`."""
    return packages.serving(todomvc.files(), _behind(front, packages.Files))


def serve_miniwob(front: Front | None = None) -> AbstractContextManager[str]:
    """Yield a base URL, with no final slash. `/miniwob/TASK.html?seed=N` starts an episode."""
    return packages.serving(miniwob.files(), _behind(front, miniwob.Episodes))


def _behind(front: Front | None, handler: type[packages.Files]) -> type[packages.Files]:
    class Redirecting(handler):
        def do_GET(self) -> None:
            if self.path != "/" or front is None:
                super().do_GET()
                return
            self.send_response(302)
            self.send_header("Location", front.path)
            self.send_header("Content-Length", "0")
            self.end_headers()

    return Redirecting
