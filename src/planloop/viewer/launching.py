"""Opens the viewer in the user's browser."""

import html
import os
import sys
import tempfile
import threading
import webbrowser
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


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
