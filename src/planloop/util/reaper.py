"""Runs a command, and ends all that it started once it exits or its owner does.

It is a process of its own because an owner that is killed cannot clean up, and it imports only the
standard library so that it starts quickly.
"""

import contextlib
import os
import queue
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from pathlib import Path

_GRACE_SECONDS = 1.0  # the MCP SDK kills this process 2 seconds after asking it to stop
_PR_SET_CHILD_SUBREAPER = 36
_NOT_FOUND = 127


def reaped(command: Sequence[str], *, server: bool = False) -> list[str]:
    """The command line that runs `command` under the reaper.

    A command is killed when the reaper's standard input closes, so its owner keeps a pipe to that.
    A `server` (POSIX only) needs the input itself, so its owner's process is watched instead. It is
    asked to stop before it is killed, and how it failed is added to its standard error.
    """
    return [sys.executable, "-I", "-S", __file__, str(os.getpid() if server else 0), *command]


def main(owner: int, command: list[str]) -> int:
    """`owner` is the process id of a server's owner, or 0."""
    # Unlike an Event, this may be used in a signal handler.
    over: queue.SimpleQueue[object] = queue.SimpleQueue()
    if sys.platform != "win32":
        for ending in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(ending, lambda number, _: over.put(number))
    _adopt_orphans()
    try:
        stdin = None if owner else subprocess.DEVNULL
        child = subprocess.Popen(command, stdin=stdin, start_new_session=True)
    except OSError as error:
        print(f"{command[0]}: {error.strerror}", file=sys.stderr)
        return _NOT_FOUND
    if owner:  # it must see the pipes close when the server closes them
        os.close(0)
        os.close(1)
    threading.Thread(target=lambda: over.put(child.wait()), daemon=True).start()
    threading.Thread(target=lambda: over.put(_outlive(owner)), daemon=True).start()
    over.get()
    status = child.returncode
    _end_all(child.pid, grace=_GRACE_SECONDS if owner else 0)
    if status is None:  # it was stopped
        return 0 if owner else 128 + signal.SIGTERM
    if owner and status:
        print(f"(exit status {status})" if status > 0 else f"(signal {-status})", file=sys.stderr)
    return status if status >= 0 else 128 - status


def _adopt_orphans() -> None:
    """Processes whose parent ends then become children of this one, daemons among them."""
    if sys.platform == "linux":
        import ctypes

        with contextlib.suppress(OSError, AttributeError):
            ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def _outlive(owner: int) -> bytes:
    while owner and os.getppid() == owner:
        time.sleep(0.05)
    return b"" if owner else os.read(0, 1)


def _end_all(group: int, *, grace: float) -> None:
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(group)], capture_output=True)
        return
    deadline = time.monotonic() + grace
    left = _signal_all(group, signal.SIGTERM if grace else signal.SIGKILL)
    while left:
        time.sleep(0.02)
        # The last round is a kill, however late a busy machine makes it.
        late = time.monotonic() - deadline
        left = _signal_all(group, signal.SIGKILL if late > 0 else 0) and late < _GRACE_SECONDS


def _signal_all(group: int, number: int) -> bool:
    """Signal the command's group and every descendant, once each. Returns whether there was any."""
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    processes, family, targets = _processes(), [os.getpid()], [-group]
    for member in family:
        family += [pid for pid, parent, _ in processes if parent == member]
    targets += [pid for pid, _, own in processes if own != group and pid in family[1:]]
    found = False
    for target in targets:
        with contextlib.suppress(OSError):
            os.kill(target, number)
            found = True
    return found


def _processes() -> list[tuple[int, ...]]:
    """Each process's id, with its parent's and its group's."""
    if sys.platform != "linux":
        listed = subprocess.run(["/bin/ps", "-A", "-o", "pid=,ppid=,pgid="], capture_output=True)
        return [tuple(map(int, line.split())) for line in listed.stdout.splitlines()]
    found: list[tuple[int, ...]] = []
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError, ValueError):  # it has just ended
            _, parent, group = (folder / "stat").read_bytes().rpartition(b")")[2].split()[:3]
            found.append((int(folder.name), int(parent), int(group)))
    return found


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]), sys.argv[2:]))
