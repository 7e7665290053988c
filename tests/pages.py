"""Runs the examples in a page of the docs. CONTRIBUTING.md says how a page is written for it."""

import io
import json
import os
import re
import subprocess
import sys
from contextlib import redirect_stdout
from pathlib import Path

from planloop.testing.recordings import Recordings
from tests.support import completion, program

_PART = re.compile(r"^```(\w*)\n(.*?)^```$|^<!-- ([a-z ]+):\s(.*?)\s*-->$", re.S | re.M)
_MODEL = re.compile(r'"(local|\w+:NAME)"')
_FILE = re.compile(r"# (\w+\.py)\n")
_UNSCRIPTED = completion("Done.")


def run_page(page, server=None, *, scripts=Path(sys.executable).parent):
    """Run its blocks in order, in the current folder.

    `server` stands in for each model that they name. Commands are taken from `scripts`.
    """
    text = page.read_text("utf-8")
    names, replies, apart = {"__name__": "example"}, [], False
    for part in _PART.finditer(text):
        language, block, directive, value = part.groups()
        line = text.count("\n", 0, part.start()) + 1
        where = f"{page.name}:{line}"
        if directive == "own process":
            apart = True
        elif directive:
            replies.append(_REPLIES[directive](value))
        elif language == "console":
            _run_commands(block, scripts, where)
        elif language == "python" and (file := _FILE.match(block)):
            Path(file[1]).write_text(block, "utf-8")
        elif language == "python":
            server.replies[:] = [*replies, _UNSCRIPTED]
            # Padded, so that a traceback has the page's own line numbers.
            source = "\n" * line + _MODEL.sub(repr(server.model), block)
            printed = _run_apart(source) if apart else _run_here(source, page, names)
            lines = iter(printed.splitlines())
            for promised in re.findall(r"# prints: (.*)", block):
                assert promised in lines, f"{where} does not print {promised!r}, but:\n{printed}"
            assert len(server.replies) == 1, f"{where} leaves some of its replies unused"
            assert "run" not in names or names["run"].status != "error", names["run"].reason
            replies, apart = [], False


def _native_call(text):
    name, arguments = text.split(maxsplit=1)
    return completion(calls=[(name, json.loads(arguments))])


_REPLIES = {
    "program": lambda source: completion(program(source)),
    "call": _native_call,
    "reply": completion,
}


def _run_here(source, page, names):
    with redirect_stdout(io.StringIO()) as printed:
        exec(compile(source, page, "exec"), names)
        for name in re.findall(r"^def (test_\w+)\(recorded\)", source, re.M):
            for _ in ("recorded", "replayed"):
                names[name](Recordings(Path("recordings"), name, afresh=False))
    return printed.getvalue()


def _run_apart(source):
    return subprocess.check_output([sys.executable, "-c", source], text=True)


def _run_commands(block, scripts, where):
    environment = os.environ | {"PATH": f"{scripts}{os.pathsep}{os.environ['PATH']}"}
    for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block, re.M):
        done = subprocess.run(command, shell=True, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, f"{where}: {command}\n{done.stderr}"
        pattern = "".join(
            r"(?:.*\n)*?" if one == "...\n" else re.escape(one) for one in shown.splitlines(True)
        )
        assert re.fullmatch(pattern, done.stdout), f"{where}: {command} printed:\n{done.stdout}"
