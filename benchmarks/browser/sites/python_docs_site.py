"""Python's documentation, from Debian's python3.11-doc: large pages, and search in JavaScript."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sites.serving import Site, free_port, scratch, serving

PAGES = Path("/usr/share/doc/python3.11/html")


@contextmanager
def python_docs() -> Iterator[Site]:
    if not PAGES.is_dir():
        raise RuntimeError(f"{PAGES} is missing. Run: apt-get install python3.11-doc")
    port = free_port()
    command = [sys.executable, "-m", "http.server", "-b", "127.0.0.1", "-d", PAGES, str(port)]
    with scratch() as folder, serving(command, port) as url:
        login = folder / "login.json"
        login.write_text(json.dumps({"cookies": [], "origins": []}))
        yield Site(url, None, None, login)
