"""The terminal: text that is safe to print on it, and questions for whoever sits at it."""

import os
import re
import select
import sys
import threading

from planloop.util.threads import in_thread

# Control codes move the cursor or set the title; direction overrides reorder what is read.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_ANSWERS = {"y": True, "yes": True, "n": False, "no": False, "p": None, "pause": None}

_one_at_a_time = threading.Lock()


def printable(text: str) -> str:
    """The text with every character that a terminal would obey written as its escape."""
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def is_interactive() -> bool:
    if not all(
        stream and not stream.closed and stream.isatty() for stream in (sys.stdin, sys.stderr)
    ):
        return False
    try:
        return (
            os.tcgetpgrp(sys.stdin.fileno()) == os.getpgrp()
        )  # reading would stop a background job
    except (AttributeError, OSError):  # there is no job control
        return True


async def confirm(question: str) -> bool | None:
    """Ask for a yes or a no. None means not now, as does the end of the input."""
    withdrawn = threading.Event()
    try:
        return await in_thread(_converse, question, withdrawn)
    finally:
        withdrawn.set()


def _converse(question: str, withdrawn: threading.Event) -> bool | None:
    with _one_at_a_time:
        prompt = f"{printable(question)}\n"
        while not withdrawn.is_set():
            print(f"{prompt}[y]es, [n]o or [p]ause? ", end="", file=sys.stderr, flush=True)
            typed, prompt = _read_line(withdrawn), ""
            if not typed or typed.strip().lower() in _ANSWERS:
                return _ANSWERS.get(typed.strip().lower())
    return None


def _read_line(withdrawn: threading.Event) -> str:
    # In short waits: a reader left behind by Ctrl-C would swallow the next line that is typed.
    while os.name == "posix" and not select.select([sys.stdin], [], [], 0.1)[0]:
        if withdrawn.is_set():
            return ""
    return sys.stdin.readline()
