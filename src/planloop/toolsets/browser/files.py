"""The files that a run may upload, and those that it downloads."""

import asyncio
import re
from collections.abc import Sequence
from itertools import count
from pathlib import Path

from playwright.async_api import Download, Error

from planloop.core.results import ErrorKind
from planloop.toolsets.browser.errors import Declined, Problem, first_line

DOWNLOAD_SECONDS = 100


class Files:
    def __init__(self, uploads: Sequence[Path], downloads: Path) -> None:
        self._uploads, self._folder = uploads, downloads
        self.saved: list[Path] = []

    @property
    def offered(self) -> list[str]:
        return [f"{path.name}/" if path.is_dir() else path.name for path in self._uploads]

    def for_upload(self, name: str) -> Path:
        """A file that the user offered, or that this run downloaded. Raises Problem."""
        for allowed in (*self._uploads, *self.saved):
            for base in (allowed, allowed.parent) if "\0" not in name else ():
                path = (base / name).resolve()  # a link out of the folder is outside it
                if path.is_relative_to(allowed) and path.is_file():
                    return path
        known = ", ".join([*self.offered, *(path.name for path in self.saved)]) or "none"
        raise Declined(
            f"{name!r} is not among the files that may be uploaded: {known}.", ErrorKind.NOT_FOUND
        )

    async def save(self, download: Download, name: str) -> Path:
        """Keep a download under a name of its own, never over another file. Raises Problem."""
        path = self._reserve(re.sub(r'[\x00-\x1f/\\:*?"<>|]', "_", name).strip(". ") or "download")
        try:
            async with asyncio.timeout(DOWNLOAD_SECONDS):
                await download.save_as(path)
        except (Error, TimeoutError) as error:
            path.unlink()
            cause = first_line(error) or f"it took over {DOWNLOAD_SECONDS} seconds"
            raise Problem(
                f"The download of {path.name} failed: {cause}.",
                ErrorKind.TIMEOUT if isinstance(error, TimeoutError) else ErrorKind.DISCONNECTED,
            ) from None
        self.saved.append(path)
        return path

    def _reserve(self, name: str) -> Path:
        self._folder.mkdir(parents=True, exist_ok=True)
        stem, suffix = (
            Path(name).stem.encode()[:180].decode(errors="ignore"),
            Path(name).suffix[:20],
        )
        for number in count(1):
            path = self._folder.resolve() / f"{stem}{f' ({number})' * (number > 1)}{suffix}"
            try:
                path.touch(exist_ok=False)
            except FileExistsError:
                continue
            break
        return path
