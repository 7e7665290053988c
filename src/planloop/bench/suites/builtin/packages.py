"""Third-party sites, fetched from their own packages and served on loopback."""

import shutil
import subprocess
import sys
import tarfile
import tempfile
import threading
import zipfile
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from importlib.util import find_spec
from pathlib import Path

from planloop.agent.setup import SetupError
from planloop.util.files import cache_folder
from planloop.util.threads import in_thread

#: These sites ask other hosts for fonts and analytics, which would make a run depend on them.
OFFLINE = ("--host-resolver-rules=MAP * ~NOTFOUND , EXCLUDE 127.0.0.1",)
_FETCH_SECONDS = 600


def from_npm(package: str) -> Path:
    def fetch(scratch: Path) -> Path:
        _run(["npm", "pack", "--silent", "--ignore-scripts", package], scratch)
        with tarfile.open(next(scratch.glob("*.tgz"))) as archive:
            archive.extractall(scratch, filter="data")
        return scratch / "package"

    return _cached(package, fetch)


def from_wheel(package: str, inside: str) -> Path:
    """A folder of a wheel. Nothing is installed, and none of its code runs."""

    def fetch(scratch: Path) -> Path:
        # An environment made by uv has no pip of its own.
        pip = [sys.executable, "-m", "pip"] if find_spec("pip") else ["pip"]
        _run([*pip, "download", "--quiet", "--no-deps", "--only-binary=:all:", package], scratch)
        with zipfile.ZipFile(next(scratch.glob("*.whl"))) as archive:
            archive.extractall(scratch)
        return scratch / inside

    return _cached(package, fetch)


def _run(command: list[str], folder: Path) -> None:
    if (program := shutil.which(command[0])) is None:
        raise SetupError(f"Fetching {command[-1]} needs {command[0]}, which is not installed.")
    try:
        done = subprocess.run(
            [program, *command[1:]], cwd=folder, capture_output=True, timeout=_FETCH_SECONDS
        )
    except subprocess.TimeoutExpired:
        raise SetupError(f"Fetching {command[-1]} took over {_FETCH_SECONDS} seconds.") from None
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip()[-500:]
        raise SetupError(f"{command[-1]} could not be fetched: {said}")


def _cached(package: str, fetch: Callable[[Path], Path]) -> Path:
    """The package's files. They appear in one rename, so a fetch cut short leaves nothing."""
    cache = cache_folder() / "suites"
    folder = cache / package
    if not folder.is_dir():
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            fetched = fetch(Path(scratch))
            try:
                fetched.rename(folder)
            except OSError:
                if not folder.is_dir():  # otherwise another process was first
                    raise
    return folder


class Files(SimpleHTTPRequestHandler):
    def handle(self) -> None:
        with suppress(ConnectionError):  # a page that closes drops its downloads
            super().handle()

    def log_message(self, format: str, *args: object) -> None:
        """Keep requests out of the progress output."""


class _Server(ThreadingHTTPServer):
    request_queue_size = 128  # some apps ask for dozens of scripts at once


@contextmanager
def serving(folder: Path, handler: type[Files] = Files) -> Iterator[str]:
    """Yield the folder's address, with no final slash."""
    with _Server(("127.0.0.1", 0), partial(handler, directory=str(folder))) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@asynccontextmanager
async def site(files: Callable[[], Path], handler: type[Files] = Files) -> AsyncIterator[str]:
    with serving(await in_thread(files), handler) as address:
        yield address
