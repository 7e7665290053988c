"""Finds the files of a folder and reads their bytes, without leaving the folder or hanging."""

import errno
import os
import re
import stat
import time
import unicodedata
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from planloop.toolsets.documents import formats
from planloop.toolsets.documents.document import UnreadableError

MAX_ENTRIES = 200_000

_NOT_A_FILE = "it is a pipe, socket or device, not a file"
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f]")


class File(NamedTuple):
    path: str
    status: os.stat_result

    @property
    def stamp(self) -> str:
        """Differs once the file has changed, even if its size and date were kept."""
        status = self.status
        return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"

    def is_settled(self) -> bool:
        """Whether a change from now on is sure to alter the stamp: file times move in ticks."""
        times = (self.status.st_mtime_ns, self.status.st_ctime_ns)
        tick = 2e9 if all(moment % 10**7 == 0 for moment in times) else 5e7
        return all(abs(time.time_ns() - moment) > tick for moment in times)

    def read(self) -> bytes:
        # The flags matter if a pipe or a link has taken the file's place since the scan.
        extra = getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_NOFOLLOW", 0)
        with open(self.path, "rb", opener=lambda path, mode: os.open(path, mode | extra)) as file:
            if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
                raise OSError(errno.EINVAL, _NOT_A_FILE)
            return file.read()


@dataclass
class Listing:
    """A folder's documents by source, and the cause for each one that cannot be read."""

    files: dict[str, File] = field(default_factory=dict)
    problems: dict[str, str] = field(default_factory=dict)


def cause(error: OSError | UnreadableError) -> str:
    return (error.strerror or str(error)).lower() if isinstance(error, OSError) else str(error)


def scan(root: Path) -> Listing:
    """List the documents under `root`, which must be a resolved path."""
    listing = Listing()
    waiting = [("", str(root))]
    seen = 0
    while waiting:
        prefix, folder = waiting.pop()
        try:
            with os.scandir(folder) as found:
                entries = [entry for entry in found if not formats.is_hidden(entry.name)]
        except OSError as error:
            listing.problems[prefix or printable(folder)] = cause(error)
            continue
        seen += len(entries)
        if seen > MAX_ENTRIES:
            raise ValueError(
                f"{printable(str(root))} holds more than {MAX_ENTRIES:,} files and folders: "
                "give Documents a smaller folder."
            )
        for name, entry in _by_name(entries).items():
            try:
                if entry.is_dir(follow_symlinks=False):
                    waiting.append((f"{prefix}{name}/", entry.path))
                elif not formats.is_asset(name) and (file := _file(entry, root)):
                    formats.check_readable(name, file.status.st_size)
                    listing.files[prefix + name] = file
            except (OSError, UnreadableError) as error:
                listing.problems[prefix + name] = cause(error)
    return listing


def printable(name: str) -> str:
    """A file name in a form that a model can read and type again."""
    if name.isascii() and name.isprintable():
        return name
    raw = os.fsencode(name)
    try:
        name = raw.decode()
    except UnicodeDecodeError:  # as from an archive made on Windows
        name = raw.decode("cp1252", "backslashreplace")
    return unicodedata.normalize("NFC", _UNPRINTABLE.sub(" ", name))


def _by_name(entries: list[os.DirEntry[str]]) -> dict[str, os.DirEntry[str]]:
    named: dict[str, os.DirEntry[str]] = {}
    for entry in sorted(entries, key=lambda entry: entry.name):
        name = printable(entry.name)
        while name in named:  # two spellings of one accent
            name = f"_{name}"
        named[name] = entry
    return named


def _file(entry: os.DirEntry[str], root: Path) -> File | None:
    """The file that an entry is or leads to. None if it leads to a folder that is listed anyway."""
    file = _follow(entry, root) if entry.is_symlink() else File(entry.path, entry.stat())
    if stat.S_ISDIR(file.status.st_mode):
        return None
    if not stat.S_ISREG(file.status.st_mode):
        raise UnreadableError(_NOT_A_FILE)
    return file


def _follow(link: os.DirEntry[str], root: Path) -> File:
    try:
        target = Path(os.path.realpath(link, strict=True))
    except (FileNotFoundError, NotADirectoryError):
        raise UnreadableError("it is a broken link") from None
    except OSError as error:
        if error.errno == errno.ELOOP:
            raise UnreadableError("it is a link that loops") from None
        raise
    if not target.is_relative_to(root):
        raise UnreadableError("it is a link that leads out of the folder")
    if Path(link.path).is_relative_to(target):
        raise UnreadableError("it is a link that loops")
    if target.is_dir() and any(map(formats.is_hidden, target.relative_to(root).parts)):
        raise UnreadableError("it is a link to a hidden folder")
    return File(str(target), target.stat())
