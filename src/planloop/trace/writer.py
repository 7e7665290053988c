"""Takes a run's lines to its store, without holding up the event loop."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress

from planloop.trace.folder import FileLease, FolderStore, TraceFile
from planloop.trace.store import Lease, StoredRun, StoreError, Traces, failures_of
from planloop.util.threads import in_thread


class Writer(ABC):
    #: Set once the store has failed. Nothing is stored after that, so a trace has no gap.
    fault: str | None = None

    @abstractmethod
    def append(self, lines: Sequence[bytes]) -> None: ...

    @abstractmethod
    async def sync(self) -> None:
        """Wait until every line would survive a crash, or there is a fault."""

    @abstractmethod
    async def close(self) -> None:
        """Store what is left, and let others have the run."""


async def create(traces: Traces, run_id: str) -> Writer:
    """Raises StoreError."""
    if isinstance(traces, FolderStore):
        return _FileWriter(traces.create(run_id))
    return await reopen(StoredRun(traces, run_id))


async def reopen(run: StoredRun) -> Writer:
    """Raises StoreError."""
    locking = asyncio.ensure_future(in_thread(run.traces.lock, run.key))
    try:
        lease = await asyncio.shield(locking)
    except asyncio.CancelledError:  # or the run would be held for as long as this process lives
        with suppress(StoreError):
            await _LeaseWriter(run.traces, await locking).close()
        raise
    if isinstance(lease, FileLease):
        return _FileWriter(lease.file)
    return _LeaseWriter(run.traces, lease)


class _FileWriter(Writer):
    """A line has reached the operating system when `append` returns."""

    def __init__(self, file: TraceFile) -> None:
        self._file = file

    def append(self, lines: Sequence[bytes]) -> None:
        try:
            if not self.fault:
                self._file.append(b"".join(line + b"\n" for line in lines))
        except OSError as error:
            self._fail(error)

    async def sync(self) -> None:
        try:
            await asyncio.to_thread(self._file.sync)
        except OSError as error:
            self._fail(error)

    async def close(self) -> None:
        FileLease(self._file).release()

    def _fail(self, error: OSError) -> None:
        self.fault = f"The trace {self._file.path} could not be written: {error.strerror}."


class _LeaseWriter(Writer):
    """Lines go out in batches, in order, while the run goes on."""

    def __init__(self, traces: Traces, lease: Lease) -> None:
        self._traces, self._lease = traces, lease
        self._waiting: list[str] = []
        self._sending: asyncio.Task[None] | None = None
        self._closing: asyncio.Task[None] | None = None

    def append(self, lines: Sequence[bytes]) -> None:
        if lines and not self.fault and not self._closing:
            self._waiting += [line.decode() for line in lines]
            self._sending = self._sending or asyncio.create_task(self._send())

    async def _send(self) -> None:
        try:
            with failures_of(self._traces):
                while batch := self._waiting:
                    self._waiting = []
                    await in_thread(self._lease.append, batch)
        except StoreError as error:
            self.fault = f"The trace could not be written. {error}"
        except asyncio.CancelledError:
            self.fault = "The trace could not be written: its event loop is closing."
            raise
        finally:
            self._sending = None

    async def sync(self) -> None:
        if self._sending:
            await asyncio.wait([self._sending])

    async def close(self) -> None:
        self._closing = self._closing or asyncio.create_task(self._close())
        await asyncio.shield(self._closing)

    async def _close(self) -> None:
        await self.sync()
        with suppress(Exception):  # a lease that cannot be reached has been lost already
            await in_thread(self._lease.release)
