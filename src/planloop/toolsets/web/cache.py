"""Pages kept between runs. One is used only after its server has said that it is unchanged."""

import json
import re
from contextlib import suppress
from pathlib import Path

from planloop.toolsets.web.http import Response
from planloop.util.files import cache_folder, replacement
from planloop.util.values import digest_bytes

MAX_CACHE_BYTES = 200_000_000

_CONDITIONS = {"etag": "If-None-Match", "last-modified": "If-Modified-Since"}


def conditions(kept: Response | None) -> dict[str, str]:
    """The headers that ask whether a kept page has changed."""
    headers = kept.headers if kept else {}
    found = {asking: headers.get(name, "") for name, asking in _CONDITIONS.items()}
    return {name: value for name, value in found.items() if re.fullmatch("[ -~]+", value)}


def load(url: str) -> Response | None:
    with suppress(OSError, ValueError):
        check, _, rest = _file(url).read_bytes().partition(b"\n")
        if check.decode() == digest_bytes(rest):
            headers, _, body = rest.partition(b"\n")
            return Response(200, json.loads(headers), body)
    return None


def keep(url: str, response: Response) -> None:
    """A cache that cannot be written costs only a download, so that is no error."""
    file = _file(url)
    with suppress(OSError):
        file.unlink(missing_ok=True)
        if not conditions(response) or "no-store" in response.headers.get("cache-control", ""):
            return
        headers = {k: v for k, v in response.headers.items() if k in (*_CONDITIONS, "content-type")}
        rest = json.dumps(headers).encode() + b"\n" + response.body
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with replacement(file, sync=False) as draft:  # its digest shows any damage
            draft.write_bytes(digest_bytes(rest).encode() + b"\n" + rest)
        _trim(file.parent)


def _file(url: str) -> Path:
    return cache_folder() / "web" / digest_bytes(url.encode())


def _trim(folder: Path) -> None:
    files = {file: file.stat() for file in folder.iterdir()}
    size = 0
    for file in sorted(files, key=lambda file: files[file].st_mtime_ns, reverse=True):
        size += files[file].st_size
        if size > MAX_CACHE_BYTES:
            file.unlink(missing_ok=True)
