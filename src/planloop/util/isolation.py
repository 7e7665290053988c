"""Runs a parser of untrusted files in another process, under a cap on its memory and time.

A small file can unpack to any size, and a parser written in C or Rust then takes its process down.
"""

import contextlib
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")

MAX_MEMORY = 2 * 10**9
MAX_SECONDS = 300.0

_SERVE = f"import sys; sys.path[:] = sys.argv[2:]; import {__name__} as m; m.serve()"
_idle: list[subprocess.Popen[bytes]] = []

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)  # they are the parent's


class Overwhelmed(ValueError):
    """The message completes "The file was not read: ..."."""


def isolated(function: Callable[..., T], *args: Any) -> T:
    """Call a module's function, and wait. It raises what that does, or Overwhelmed."""
    worker = _worker()
    assert worker.stdin and worker.stdout
    timer = threading.Timer(MAX_SECONDS, worker.kill)
    timer.daemon = True
    timer.start()
    try:
        pickle.dump((function, args), worker.stdin)
        worker.stdin.flush()
        value, error = pickle.load(worker.stdout)
    except BaseException as failure:
        was_late = timer.finished.is_set()
        _end(worker)
        if not isinstance(failure, EOFError | OSError | pickle.UnpicklingError):
            raise
        if was_late:
            raise Overwhelmed(f"reading it took over {MAX_SECONDS:g} seconds") from None
        raise Overwhelmed(
            f"it is damaged, or needs over {MAX_MEMORY / 1e9:g} GB of memory to read"
        ) from None
    finally:
        timer.cancel()
    if len(_idle) < 2:
        _idle.append(worker)
    else:
        _end(worker)
    if error:
        raise error
    result: T = value
    return result


def _worker() -> subprocess.Popen[bytes]:
    with contextlib.suppress(IndexError):
        while (worker := _idle.pop()).poll() is not None:
            _end(worker)
        return worker
    command = [sys.executable, "-P", "-c", _SERVE, str(MAX_MEMORY), *sys.path]
    pipe = subprocess.PIPE
    return subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)


def _end(worker: subprocess.Popen[bytes]) -> None:
    with contextlib.suppress(OSError), worker:
        worker.kill()


def serve() -> None:
    """It ends when its input does, and so with its owner."""
    if sys.platform == "linux":  # elsewhere there is no such limit, or it is not enforced
        import resource

        with contextlib.suppress(ValueError):  # it is lower already
            resource.setrlimit(resource.RLIMIT_DATA, (int(sys.argv[1]),) * 2)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with os.fdopen(os.dup(1), "wb") as replies:
        os.dup2(2, 1)  # whatever a library prints must not get among them
        while True:
            function, args = pickle.load(sys.stdin.buffer)
            try:
                reply: tuple[Any, Exception | None] = function(*args), None
            except MemoryError:
                return
            except Exception as error:
                reply = None, error
            pickle.dump(reply, replies)
            replies.flush()
            del args, reply
