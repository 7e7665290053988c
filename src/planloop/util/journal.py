"""An append-only file of lines, which outlives a crash of its writer."""

import json
import os
import sys
from contextlib import closing, suppress
from pathlib import Path

_FLAGS = os.O_RDWR | os.O_APPEND | getattr(os, "O_BINARY", 0)


class Journal:
    """Its methods raise OSError. Once it is closed, it takes no more.

    Args:
        path: The file.
        flags: Such as `os.O_CREAT`. With none, the file must exist.
        mode: The mode of a new file.
    """

    def __init__(self, path: Path, flags: int = 0, mode: int = 0o600) -> None:
        self.path = path
        self._descriptor: int | None = os.open(path, _FLAGS | flags, mode)
        self._mended = self._named = False

    @property
    def is_open(self) -> bool:
        return self._descriptor is not None

    def lock(self, *, wait: bool) -> None:
        """The operating system drops the lock when its process ends, however that happens."""
        assert self._descriptor is not None
        _lock(self._descriptor, wait=wait)

    def append(self, data: bytes) -> None:
        if (descriptor := self._descriptor) is None:
            return
        if not self._mended:
            self.mend()
        while data:
            data = data[os.write(descriptor, data) :]

    def mend(self) -> None:
        """Drop a last line that a crash tore, or end one that an editor left open."""
        assert self._descriptor is not None
        with os.fdopen(self._descriptor, "rb", closefd=False) as stream:
            size = stream.seek(0, os.SEEK_END)
            stream.seek(max(size - 1, 0))
            if stream.read() not in (b"", b"\n"):
                stream.seek(0)
                last = next(line for line in stream if not line.endswith(b"\n"))
                try:
                    self.parse(last)
                except (ValueError, RecursionError):
                    os.ftruncate(self._descriptor, size - len(last))
                else:
                    os.write(self._descriptor, b"\n")
        self._mended = True

    def parse(self, line: bytes) -> object:
        """Raises ValueError unless the line is whole."""
        return json.loads(line)

    def sync(self) -> None:
        """Have what was appended survive a power cut. Raises OSError."""
        if (descriptor := self._descriptor) is None:
            return
        os.fsync(descriptor)
        if not self._named and sys.platform != "win32":  # a new file's name is in its folder
            folder = os.open(self.path.parent, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)
            self._named = True

    def delete(self) -> None:
        """Raises OSError."""
        if sys.platform == "win32":  # which cannot delete an open file
            self.close()
        self.path.unlink()

    def close(self) -> None:
        if self._descriptor is not None:
            descriptor, self._descriptor = self._descriptor, None
            with suppress(OSError):
                _unlock(descriptor)  # closing is not enough if a tool has forked
            with suppress(OSError):
                os.close(descriptor)


def append_to(path: Path, data: bytes, *, sync: bool = False, mode: int = 0o600) -> None:
    """One entry, for a writer that does not keep the journal open. Raises OSError."""
    with closing(Journal(path, os.O_CREAT, mode)) as journal:
        journal.append(data)
        if sync:
            journal.sync()


if sys.platform == "win32":
    import msvcrt

    # Windows keeps readers out of a locked range, so the range lies past any file's end.
    _FAR = 2**40

    def _lock(descriptor: int, *, wait: bool) -> None:
        os.lseek(descriptor, _FAR, os.SEEK_SET)
        msvcrt.locking(descriptor, msvcrt.LK_LOCK if wait else msvcrt.LK_NBLCK, 1)

    def _unlock(descriptor: int) -> None:
        os.lseek(descriptor, _FAR, os.SEEK_SET)
        msvcrt.locking(descriptor, msvcrt.LK_UNLCK, 1)

else:
    import fcntl

    def _lock(descriptor: int, *, wait: bool) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))

    def _unlock(descriptor: int) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_UN)
