"""Runs a process under a time limit, keeping a bounded part of what it prints."""

import asyncio
import contextlib
import os
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO

from planloop.util.threads import in_thread

KEPT_BYTES = 4_000_000

_GRACE_SECONDS = 5


class _Output:
    """The start and the end of a stream, however long it is."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._head, self._tail, self._cut = bytearray(), bytearray(), False
        self.reader = threading.Thread(target=self._read, args=(stream,), daemon=True)
        self.reader.start()

    def _read(self, stream: IO[bytes]) -> None:
        with stream:
            while chunk := os.read(stream.fileno(), 65536):
                (self._head if len(self._head) < KEPT_BYTES else self._tail).extend(chunk)
                if len(self._tail) > KEPT_BYTES:
                    del self._tail[:-KEPT_BYTES]
                    self._cut = True

    @property
    def text(self) -> str:
        gap = b"\n[...]\n" if self._cut else b""
        return (bytes(self._head) + gap + bytes(self._tail)).decode(errors="replace")


async def run_process(
    words: Sequence[str], *, folder: Path, variables: Mapping[str, str], seconds: float, kept: bool
) -> tuple[int | None, str]:
    """Its exit status, or None at a time-out, and its output. Nothing of it is left running.

    `kept` puts it under the keeper; bubblewrap needs none, as its processes end with it.
    """
    keeper = [sys.executable, "-I", "-S", str(Path(__file__).with_name("keeper.py"))]
    # Started on the loop's thread: bubblewrap ends with the thread that started it.
    process = subprocess.Popen(  # noqa: ASYNC220
        [*keeper, *words] if kept else words,
        cwd=folder,
        env=variables,
        stdin=subprocess.PIPE if kept else subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    )
    assert process.stdout
    output, status = _Output(process.stdout), None
    try:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                status = await in_thread(process.wait)
    finally:
        if process.stdin:
            process.stdin.close()
        else:
            process.kill()
        await in_thread(output.reader.join, _GRACE_SECONDS)
        process.kill()
    return status, output.text
