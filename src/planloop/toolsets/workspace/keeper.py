"""A script that runs a command where there is no sandbox, and leaves none of its processes behind.

They are killed when the command ends, or when this script's standard input closes: at a time-out,
and also if planloop itself is killed. It imports only the standard library.
"""

import contextlib
import ctypes
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

_PR_SET_CHILD_SUBREAPER = 36
_NOT_FOUND = 127


def main(words: list[str]) -> int:
    if sys.platform == "linux":  # orphans then become our children, daemons among them
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    try:
        child = subprocess.Popen(words, stdin=subprocess.DEVNULL, start_new_session=True)
    except OSError as error:
        print(f"{words[0]}: {error.strerror}")
        return _NOT_FOUND
    threading.Thread(target=_kill_when_told, args=(child.pid,), daemon=True).start()
    status = child.wait()
    _kill(child.pid)
    with contextlib.suppress(ChildProcessError):
        while sys.platform == "linux":
            os.wait()
            _kill(None)
    return status if status >= 0 else 128 - status


def _kill_when_told(group: int) -> None:
    os.read(0, 1)
    _kill(group)


def _kill(group: int | None) -> None:
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(group)], capture_output=True)
        return
    parents, family = _parents(), [os.getpid()]
    for pid in family:
        family += [child for child, parent in parents.items() if parent == pid]
    for pid in [*([-group] if group else []), *family[1:]]:
        with contextlib.suppress(OSError):
            os.kill(pid, signal.SIGKILL)


def _parents() -> dict[int, int]:
    parents = {}
    if sys.platform == "linux":
        for file in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError, IndexError):
                fields = (file / "stat").read_bytes().rpartition(b")")[2].split()
                parents[int(file.name)] = int(fields[1])
    else:
        listed = subprocess.run(["/bin/ps", "-A", "-o", "pid=,ppid="], capture_output=True).stdout
        parents = {int(pid): int(parent) for pid, parent in map(bytes.split, listed.splitlines())}
    return parents


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
