"""What the sites share: a cache, a server process and a saved login."""

import hashlib
import json
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import platformdirs
import requests
from filelock import FileLock

CACHE = Path(platformdirs.user_cache_dir("planloop-benchmarks"))
START_SECONDS = 90
PASSWORD = "loopback-only-7291"


@dataclass(frozen=True)
class Site:
    """`url` has no final slash. `login` is a Playwright storage-state file.

    `data` is the folder that holds the running server's state, for a check to read.
    """

    url: str
    username: str | None
    password: str | None
    login: Path
    data: Path | None = None


def cached(name: str, build: Callable[[Path], object], *sources: Path) -> Path:
    """A folder that `build` fills once, and again whenever one of `sources` changes."""
    digest = hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()
    folder = CACHE / (f"{name}-{digest[:10]}" if sources else name)
    finished = CACHE / f"{folder.name}.finished"
    CACHE.mkdir(parents=True, exist_ok=True)
    with FileLock(CACHE / f"{folder.name}.lock"):
        if not (finished.exists() and folder.exists()):
            finished.unlink(missing_ok=True)
            shutil.rmtree(folder, ignore_errors=True)
            build(folder)
            finished.touch()
    return folder


def python_environment(name: str, requirements: Path) -> Path:
    """The interpreter of a cached virtual environment."""

    def install(folder: Path) -> None:
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        pip = [folder / "bin/python", "-m", "pip", "install", "--quiet"]
        subprocess.run([*pip, "-r", requirements], check=True)

    return cached(name, install, requirements) / "bin/python"


@contextmanager
def scratch(copy_of: Path | None = None) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="planloop-site-") as folder:
        if copy_of:
            shutil.copytree(copy_of, folder, dirs_exist_ok=True)
        yield Path(folder)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def loopback_session() -> requests.Session:
    session = requests.Session()
    session.trust_env = False  # a proxy cannot reach this machine's loopback
    return session


@contextmanager
def serving(command: list, port: int, **options) -> Iterator[str]:
    """Run a server, and yield its URL once it listens."""
    with tempfile.TemporaryFile("w+") as log:
        server = subprocess.Popen(command, stdout=log, stderr=log, **options)
        try:
            deadline = time.monotonic() + START_SECONDS
            while not _listening(port):
                if server.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    raise RuntimeError(f"{command[0]} did not start:\n{log.read()[-2000:]}")
                time.sleep(0.05)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()
            server.wait()


def _listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def save_login(form_url: str, fields: dict[str, str], file: Path) -> Path:
    """Submit a login form, and save its cookies as Playwright does."""
    with loopback_session() as session:
        form = session.get(form_url, timeout=START_SECONDS).text
        tokens = dict(re.findall(r'name="(_csrf|csrfmiddlewaretoken)" value="([^"]+)"', form))
        reply = session.post(form_url, tokens | fields, allow_redirects=False, timeout=60)
        if not reply.is_redirect:
            raise RuntimeError(f"{form_url} refused the login (HTTP {reply.status_code})")
        return save_cookies(session, file)


def save_cookies(session: requests.Session, file: Path) -> Path:
    scope = {"domain": "127.0.0.1", "path": "/", "expires": -1}
    flags = {"httpOnly": True, "secure": False, "sameSite": "Lax"}
    cookies = [{"name": c.name, "value": c.value} | scope | flags for c in session.cookies]
    file.write_text(json.dumps({"cookies": cookies, "origins": []}))
    return file


def installed_chromium() -> str:
    for name in ["chromium", "chromium-browser", "google-chrome"]:
        if path := shutil.which(name):
            return path
    raise RuntimeError("Neither Chromium nor Chrome is on the PATH.")
