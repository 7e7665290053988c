"""A trace's file, open for appending, and locked so that it has one writer."""

import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Self

from planloop.core.events import Event
from planloop.core.store import TraceError, read_whole_lines

_FLAGS = os.O_RDWR | os.O_APPEND | getattr(os, "O_BINARY", 0)


class InUse(TraceError):
    """The run is going on, in this process or another."""


class TraceFile:
    """The operating system drops the lock when its process ends, however that happens."""

    def __init__(self, path: Path, descriptor: int) -> None:
        self.path = path
        #: The events that it held when it was opened.
        self.earlier: list[Event] = []
        self._descriptor: int | None = descriptor
        self._unmended: int | None = None
        self._named = False

    @classmethod
    def create(cls, path: Path) -> Self:
        """Raises OSError."""
        descriptor = os.open(path, _FLAGS | os.O_CREAT | os.O_EXCL, 0o600)
        with suppress(OSError):  # a file system without locks can still keep a trace
            _lock(descriptor, wait=True)
        return cls(path, descriptor)

    @classmethod
    def reopen(cls, path: Path) -> Self:
        """Lock a stored trace, then read it. Raises TraceError."""
        try:
            file = cls(path, os.open(path, _FLAGS))
        except OSError as error:
            raise TraceError(f"{path} cannot be opened for writing: {error.strerror}.") from None
        try:
            file._take()
        except BaseException:
            file.close()
            raise
        return file

    def _take(self) -> None:
        assert self._descriptor is not None
        try:
            _lock(self._descriptor, wait=False)
        except (BlockingIOError, PermissionError):
            raise InUse(f"The run {self.path.stem} is in use: it is still going.") from None
        except OSError as error:
            raise TraceError(f"{self.path} cannot be locked: {error.strerror}.") from None
        self.earlier, self._unmended = read_whole_lines(self.path)

    def append(self, data: bytes) -> None:
        """Raises OSError. Once it is closed, it takes no more."""
        if (descriptor := self._descriptor) is None:
            return
        if (size := self._unmended) is not None:  # a crash may have torn the last line
            os.ftruncate(descriptor, size)
            os.lseek(descriptor, size - 1, os.SEEK_SET)
            data = data if os.read(descriptor, 1) == b"\n" else b"\n" + data
            self._unmended = None
        while data:
            data = data[os.write(descriptor, data) :]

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


if sys.platform == "win32":
    import msvcrt

    # Windows keeps readers out of a locked range, so the range lies past any trace's end.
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
