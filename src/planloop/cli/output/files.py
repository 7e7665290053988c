"""Writes the file that a command's `-o` names."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from planloop.cli.output import terminal
from planloop.util.files import replacement

_TRACE_START = b'{"seq":0,"path":"","type":"run_start"'


@contextmanager
def saving(file: Path) -> Iterator[IO[bytes]]:
    """Replace a file only once all is written. Like a trace, it is readable by its owner only."""
    try:
        if file.exists() and not file.is_file():  # a pipe or a device cannot be replaced
            with file.open("wb") as stream:
                yield stream
            return
        if _is_trace(file):
            terminal.refuse(f"{file} is a trace, and would be lost: choose another name.")
        with replacement(file.resolve()) as draft, draft.open("wb") as stream:
            yield stream
    except OSError as error:
        terminal.refuse(f"{file} cannot be written: {error.strerror}.")


def _is_trace(file: Path) -> bool:
    if not file.is_file():
        return False
    with file.open("rb") as stream:
        return stream.read(200).replace(b" ", b"").startswith(_TRACE_START)
