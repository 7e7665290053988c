"""Watches how much memory and disk a command takes, with all the processes that it starts."""

import asyncio
import os
import time
from contextlib import suppress
from pathlib import Path

from planloop.util.threads import in_thread

MAX_MEMORY = 4 * 10**9
#: Beyond the copy of the project.
MAX_DISK = 2 * 10**9

_LEAST_PAUSE = 0.2


async def until_exceeded(process: int, folder: Path, disk_before: int) -> str:
    """Returns the limit that was passed."""
    pause = _LEAST_PAUSE
    while True:
        await asyncio.sleep(pause)
        started = time.monotonic()
        if await in_thread(_memory_of, process) > MAX_MEMORY:
            return f"{MAX_MEMORY / 1e9:g} GB of memory"
        if await in_thread(size_of, folder) - disk_before > MAX_DISK:
            return f"{MAX_DISK / 1e9:g} GB of disk"
        pause = max(_LEAST_PAUSE, 3 * (time.monotonic() - started))


def _memory_of(process: int) -> int:
    import psutil

    total = 0
    with suppress(psutil.Error):
        top = psutil.Process(process)
        for one in (top, *top.children(recursive=True)):
            with suppress(psutil.Error):
                total += one.memory_info().rss
    return total


def size_of(folder: Path) -> int:
    total = 0
    for above, _, names in os.walk(folder):
        for name in names:
            with suppress(OSError):
                total += Path(above, name).lstat().st_size
    return total
