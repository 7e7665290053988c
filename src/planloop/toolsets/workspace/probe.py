"""Runs inside the project's Python, as its `sitecustomize`, and logs what the tests really do.

It imports only the standard library, and suits any Python from 3.8 on.
"""

from __future__ import annotations

import atexit
import json
import os
import sys
from types import FrameType
from typing import Any

ROOT_VARIABLE = "PLANLOOP_PROBED"
LOG = "log.jsonl"

# They open source files for whoever imports one, or shows a traceback.
_LOADERS = ("importlib", "_frozen_importlib", "_pytest", "linecache", "tokenize", "zipimport")


class _Probe:
    def __init__(self, root: str, log: int) -> None:
        self._root, self._log, self._process = os.path.join(root, ""), log, os.getpid()
        self._seen: set[str] = set()
        self._leaving: Any = None

    def note(self, kind: str, *fields: object) -> None:
        line = json.dumps([kind, self._process, *fields])
        if line not in self._seen and (kind == "open" or os.getpid() == self._process):
            self._seen.add(line)
            os.write(self._log, line.encode() + b"\n")

    def own(self, file: str) -> str | None:
        path = os.path.abspath(file)
        is_own = path.startswith(self._root) and "site-packages" not in path and file[:1] != "<"
        return path[len(self._root) :].replace(os.sep, "/") if is_own else None

    def audit(self, event: str, args: tuple[Any, ...]) -> None:
        if event not in ("open", "sqlite3.connect") or not isinstance(args[0], (str, os.PathLike)):
            return
        try:
            path = self.own(os.fsdecode(args[0]))
        except OSError:  # the current folder has been deleted
            return
        frame = sys._getframe().f_back
        while path and frame and not str(frame.f_globals.get("__name__")).startswith(_LOADERS):
            reader = self.own(frame.f_code.co_filename)
            if reader:
                self.note("open", path, reader)
                return
            frame = frame.f_back

    def await_main(self, frame: FrameType, event: str, arg: Any) -> Any:
        if frame.f_code.co_name != "<module>" or frame.f_globals.get("__name__") != "__main__":
            return None
        script = self.own(frame.f_code.co_filename)
        self.note("start", script)
        # A runner from outside the project reports its tests itself, so it need not be followed.
        sys.settrace((lambda *_: None) if script else None)
        return self.follow_main if script else None

    def follow_main(self, frame: FrameType, event: str, arg: Any) -> Any:
        if event != "return":
            self._leaving = arg if event == "exception" else None
            return self.follow_main
        _, error, place = self._leaving or (None, None, None)
        raised_in = None
        while place:
            raised_in, place = (
                self.own(place.tb_frame.f_code.co_filename) or raised_in,
                place.tb_next,
            )
        self.note("return", raised_in, bool(error and getattr(error, "code", True)))
        return None


def _install() -> None:
    here = os.path.dirname(os.path.abspath(__file__))
    log = os.open(os.path.join(here, LOG), os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
    probe = _Probe(os.environ[ROOT_VARIABLE], log)
    sys.path[:] = [path for path in sys.path if os.path.abspath(path) != here]
    ours = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")  # the one that this hides
    except ImportError:
        sys.modules["sitecustomize"] = ours
    atexit.register(probe.note, "exit")
    sys.addaudithook(probe.audit)
    sys.settrace(probe.await_main)


if __name__ == "sitecustomize":
    _install()
