"""Runs a server, and ends all that it started once it exits or its owner does.

A script for POSIX: `keeper.py OWNER_PID COMMAND...`. It is a process of its own because an owner
that is killed cannot clean up, and it imports only the standard library so that it starts quickly.
"""

import contextlib
import ctypes
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

_GRACE_SECONDS = 1.0  # the SDK kills this process 2 seconds after asking it to stop
_PR_SET_CHILD_SUBREAPER = 36


def keep(owner: int, command: list[str]) -> None:
    asked_to_stop: list[int] = []
    for ending in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(ending, lambda number, _: asked_to_stop.append(number))
    if sys.platform == "linux":
        # Orphans then become children of this process, even those that left the server's group.
        with contextlib.suppress(OSError, AttributeError):
            ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    try:
        server = subprocess.Popen(command, process_group=0)
    except OSError as error:
        sys.exit(f"{command[0]}: {error.strerror}")
    # The owner must see the pipes close when the server closes them.
    os.close(0)
    os.close(1)
    while server.poll() is None and not asked_to_stop and os.getppid() == owner:
        time.sleep(0.05)
    status = server.returncode
    _end_all(server.pid)
    if status:
        how = f"exit status {status}" if status > 0 else f"signal {-status}"
        sys.exit(f"({how})")


def _end_all(group: int) -> None:
    deadline = time.monotonic() + _GRACE_SECONDS
    left = _signal_all(group, signal.SIGTERM)
    while left and time.monotonic() < deadline + _GRACE_SECONDS:
        time.sleep(0.02)
        left = _signal_all(group, signal.SIGKILL if time.monotonic() > deadline else 0)


def _signal_all(group: int, number: int) -> bool:
    """Signal the server's group and the adopted orphans. Returns whether there were any."""
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
        targets = [-group, *_children_outside(group)]
    except ChildProcessError:
        targets = [-group]
    found = False
    for target in targets:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.kill(target, number)
            found = True
    return found


def _children_outside(group: int) -> list[int]:
    children = []
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError, ValueError):  # it has just ended
            _, parent, its_group = (folder / "stat").read_bytes().rpartition(b")")[2].split()[:3]
            if int(parent) == os.getpid() and int(its_group) != group:
                children.append(int(folder.name))
    return children


if __name__ == "__main__":
    keep(int(sys.argv[1]), sys.argv[2:])
