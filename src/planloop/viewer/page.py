"""Puts the files of `static/` together as one page, with or without a run inside it."""

import base64
import json
import secrets
from importlib.resources import files
from string import Template

from planloop.trace.store import StoredRun, StoreError
from planloop.util.values import Json
from planloop.viewer.runs import Follower


def served_page() -> bytes:
    """The page that asks the server for its runs."""
    return _page(None, "connect-src 'self'; img-src 'self' data:")


def saved_page(stored: StoredRun) -> bytes:
    """A page that holds one run, and is allowed no request. Raises StoreError."""
    follower = Follower(stored)
    run = follower.changes()
    if run["damage"]:
        raise StoreError(run["damage"])
    images = {name: _data_url(*image) for name, image in follower.images()}
    return _page({"run": run, "images": images}, "img-src data:")


def _page(saved: Json, sources: str) -> bytes:
    static = sorted((files(__package__) / "static").iterdir(), key=lambda file: file.name)
    texts = {file.name: file.read_text("utf-8") for file in static if file.is_file()}
    # An import map lets modules import each other inside one file, with no bundler.
    modules = {
        f"viewer/{name}": _data_url("text/javascript", text.encode())
        for name, text in texts.items()
        if name.endswith(".js")
    }
    page = Template(texts["index.html"]).substitute(
        nonce=secrets.token_urlsafe(16),
        sources=sources,
        icon=_data_url("image/svg+xml", texts["icon.svg"].encode()),
        styles="\n".join(text for name, text in texts.items() if name.endswith(".css")),
        modules=json.dumps({"imports": modules}),
        saved=json.dumps(saved, separators=(",", ":")).replace("<", "\\u003c"),
    )
    return page.encode()


def _data_url(media_type: str, data: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(data).decode()}"
