"""Third-party sites, fetched from their own packages and served on loopback."""

import shutil
import subprocess
import sys
import tarfile
import tempfile
import threading
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from importlib.util import find_spec
from pathlib import Path

import platformdirs
from playwright.sync_api import Browser, sync_playwright

TODOMVC = "todomvc@0.1.1"
MINIWOB = "miniwob==1.1.0"

OFFLINE = (
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
    "--host-resolver-rules=MAP * ~NOTFOUND , EXCLUDE 127.0.0.1",
)

# The listener is added after the page has set its own `onload`, so it runs second.
EPISODE_STARTER = b"""
<style>#reward-display, #sync-task-cover, #click-canvas { display: none !important; }</style>
<script>
window.addEventListener("load", () => {
  Math.seedrandom(Number(core.QueryString.seed ?? 0));
  core.EPISODE_MAX_TIME = 1e9;
  core.countdownTimer = () => {};  // Its ticks would keep the page from ever being still.
  core.startEpisodeReal();
});
</script>
"""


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


@contextmanager
def serve_todomvc(front: Front | None = None) -> Iterator[str]:
    """Yield a base URL, with no final slash. An app is at `/examples/APP/`."""
    with _serve(_Files, todomvc_files(), front) as url:
        yield url


@contextmanager
def serve_miniwob(front: Front | None = None) -> Iterator[str]:
    """Yield a base URL, with no final slash. `/miniwob/TASK.html?seed=N` starts an episode."""
    with _serve(_Episodes, _cached(MINIWOB, _fetch_miniwob), front) as url:
        yield url


def todomvc_files() -> Path:
    return _cached(TODOMVC, _fetch_todomvc)


def _fetch_todomvc(scratch: Path) -> Path:
    _run(["npm", "pack", "--silent", TODOMVC], scratch)
    with tarfile.open(next(scratch.glob("*.tgz"))) as archive:
        archive.extractall(scratch, filter="data")
    return scratch / "package"


def _fetch_miniwob(scratch: Path) -> Path:
    # An environment made by uv has no pip of its own.
    pip = [sys.executable, "-m", "pip"] if find_spec("pip") else ["pip"]
    _run([*pip, "download", "--quiet", "--no-deps", "--only-binary=:all:", MINIWOB], scratch)
    with zipfile.ZipFile(next(scratch.glob("*.whl"))) as archive:
        archive.extractall(scratch)
    return scratch / "miniwob" / "html"


def _run(command: list[str], folder: Path) -> None:
    program = shutil.which(command[0])
    if program is None:
        raise RuntimeError(f"Fetching {command[-1]} needs {command[0]}, which is not installed.")
    done = subprocess.run([program, *command[1:]], cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"Could not fetch {command[-1]}: {done.stderr.strip()}")


def _cached(package: str, fetch: Callable[[Path], Path]) -> Path:
    """The package's files. They appear in one rename, so a fetch cut short leaves nothing."""
    cache = Path(platformdirs.user_cache_dir("planloop-benchmarks"))
    folder = cache / package
    if not folder.is_dir():
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            fetched = fetch(Path(scratch))
            try:
                fetched.rename(folder)
            except OSError:
                if not folder.is_dir():  # Otherwise another process was first.
                    raise
    return folder


class _Files(SimpleHTTPRequestHandler):
    server: "_Server"

    def do_GET(self) -> None:
        if self.path != "/" or self.server.front is None:
            super().do_GET()
            return
        self.send_response(302)
        self.send_header("Location", self.server.front.path)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def handle(self) -> None:
        with suppress(ConnectionError):  # A page that closes drops its downloads.
            super().handle()

    def log_message(self, format: str, *args: object) -> None:
        """Keep requests out of the benchmark's output."""


class _Episodes(_Files):
    def do_GET(self) -> None:
        file = Path(self.translate_path(self.path))
        if not (file.match("miniwob/*.html") and file.is_file()):
            super().do_GET()
            return
        page = file.read_bytes().replace(b"</head>", EPISODE_STARTER + b"</head>", 1)
        self.send_response(200)
        self.send_header("Content-Type", "text/html; charset=utf-8")
        self.send_header("Content-Length", str(len(page)))
        self.end_headers()
        self.wfile.write(page)


class _Server(ThreadingHTTPServer):
    request_queue_size = 128  # Some apps ask for dozens of scripts at once.
    front: Front | None = None


@contextmanager
def _serve(handler: type[_Files], folder: Path, front: Front | None) -> Iterator[str]:
    with _Server(("127.0.0.1", 0), partial(handler, directory=str(folder))) as server:
        server.front = front
        thread = threading.Thread(target=server.serve_forever, daemon=True)
        thread.start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
            thread.join()
