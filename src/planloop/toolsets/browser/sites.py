"""Which addresses the browser may be on."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

_PORTS = {"http": 80, "https": 443}
_LOCAL = re.compile(r"(localhost|\d+\.\d+\.\d+\.\d+|\[[0-9a-f:]+\])(:\d+)?(/|$)", re.IGNORECASE)
_HAS_SCHEME = re.compile(r"[a-z][a-z0-9+.-]*:(?!\d+(/|$))", re.IGNORECASE)


def with_scheme(address: str) -> str:
    """An address as people type it, made whole."""
    address = address.strip()
    if _HAS_SCHEME.match(address):
        return address
    return f"{'http' if _LOCAL.match(address) else 'https'}://{address}"


def is_bare_host(address: str) -> bool:
    """Whether an address with no scheme starts with a host, as "example.com/a" does."""
    first = re.split(r"[/?#]", address)[0]
    return bool(
        _LOCAL.match(address)
        or re.fullmatch(
            r"([\w-]+\.)+(?!x?html?|php|aspx?|jsp|pdf|txt|csv|json|xml)[a-z]{2,}(:\d+)?", first
        )
    )


def start_address(given: str | os.PathLike[str]) -> str:
    text = os.fspath(given).strip()
    path = Path(text).expanduser()
    if isinstance(given, os.PathLike) or ("://" not in text and path.is_file()):
        return path.resolve().as_uri()
    if not text or " " in text.partition("/")[0] or text[0] in "./~":
        raise ValueError(f"{text!r} is neither a web address nor a file.")
    return with_scheme(text)


@dataclass(frozen=True)
class Site:
    """A host with its port, or a folder. `www.` and the usual two ports make no difference."""

    host: str = ""
    port: int | None = None
    folder: Path | None = None
    #: It was given as https, so a secret may not be typed into its plain http pages.
    secure: bool = False

    @classmethod
    def of(cls, address: str) -> "Site | None":
        """The site of a whole address; None for one that has none, such as a `data:` address."""
        try:
            # Browsers read a backslash as a slash, and so may see another host than Python would.
            parts = urlsplit(address.removeprefix("blob:").replace("\\", "/"))
            if parts.scheme == "file" and parts.netloc in ("", "localhost"):
                return cls(folder=Path(url2pathname(parts.path) or "/").resolve())
            if parts.scheme not in _PORTS or not parts.hostname:
                return None
            host = parts.hostname.rstrip(".").encode("idna").decode()
            port = None if parts.port == _PORTS[parts.scheme] else parts.port
        except ValueError:
            return None
        return cls(host.removeprefix("www."), port, secure=parts.scheme == "https")

    @classmethod
    def named(cls, pattern: str) -> "Site":
        site = cls("*") if pattern == "*" else cls.of(with_scheme(pattern))
        if site is None or not re.fullmatch(r"(\*\.)?[\w.:-]*|\*", site.host):
            raise ValueError(
                f"{pattern!r} is not a site. Give a host such as example.com, *.example.com or "
                "localhost:8000, a file: address, or *."
            )
        return site

    def holds(self, other: "Site") -> bool:
        if self.folder or other.folder:
            return bool(self.folder and other.folder and other.folder.is_relative_to(self.folder))
        if self.host == "*":
            return True
        under = self.host.startswith("*.") and f".{other.host}".endswith(self.host[1:])
        return self.port == other.port and (under or self.host == other.host)


class Sites:
    def __init__(self, allowed: Iterable[Site]) -> None:
        self._allowed = list(allowed)

    def allow(self, address: str) -> bool:
        if address.partition("#")[0] in ("about:blank", "about:srcdoc", ""):
            return True
        site = Site.of(address)
        return site is not None and any(allowed.holds(site) for allowed in self._allowed)


def site_of_start(url: str) -> Site:
    site = Site.of(url)
    if site is None:
        raise ValueError(f"A browser starts at an http, https or file address, not {url!r}.")
    # A page on disk may link to its neighbours.
    return Site(folder=site.folder.parent) if site.folder and not site.folder.is_dir() else site
