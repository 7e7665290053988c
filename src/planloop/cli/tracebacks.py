"""The tracebacks of a run's tools. They are kept among its files, and go when it is pruned."""

import os
from pathlib import Path


def tracebacks_of(trace: Path) -> Path:
    return trace.with_suffix("") / "tracebacks.log"


def keep_traceback(trace: Path, text: str) -> None:
    """Raises OSError."""
    file = tracebacks_of(trace)
    file.parent.mkdir(mode=0o700, exist_ok=True)
    with open(file, "ab", opener=lambda path, flags: os.open(path, flags, 0o600)) as log:
        log.write(f"{text}\n\n".encode("utf-8", "backslashreplace"))
