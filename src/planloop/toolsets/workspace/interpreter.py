"""Finds the project's own Python, and asks it where its packages are."""

import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from planloop.toolsets.workspace.command import Command

_PYTHON = re.compile(r"(python|pypy)[\d.]*t?(\.exe)?")
_SECONDS = 30

# It runs in the project's folder, for version managers' sake, but must import nothing from it.
_QUESTIONS = """
import sys
paths = sys.path[:] = [path for path in sys.path if path]
import os, site
prefixes = [sys.prefix, sys.base_prefix]
def under(path, folder): return os.path.join(path, "").startswith(os.path.join(folder, ""))
installed = [prefix for prefix in prefixes if under(prefix, sys.argv[1])]
sys.path[:] = [p for p in paths if not under(p, sys.argv[1]) or any(under(p, i) for i in installed)]
import json, pkgutil
hooks = [module for name, module in list(sys.modules.items()) if name.startswith("__editable__")]
print("\\n" + json.dumps(dict(
    executable=sys.executable,
    prefixes=prefixes,
    paths=paths,
    editable=[path for hook in hooks for path in getattr(hook, "MAPPING", {}).values()],
    user_base=site.getuserbase(),
    modules=[module[1] for module in pkgutil.iter_modules()],
)))
"""


class CannotStartError(Exception):
    """What the tests need is not there."""


@dataclass(frozen=True, kw_only=True)
class Interpreter:
    executable: str
    prefixes: Sequence[str]
    #: Its import path.
    paths: Sequence[str]
    #: The packages that an editable install's import hook leads to.
    editable: Sequence[str]
    user_base: str
    #: The top-level modules that it has from outside the project.
    modules: Sequence[str]

    def import_roots(self, source: Path, packages: Sequence[str]) -> list[str]:
        """The project's folders that it imports from, as after `pip install -e`."""
        roots = [*self.paths, *(str(Path(package).parent) for package in self.editable)]
        real = (Path(os.path.realpath(root)) for root in roots)
        inside = (root.relative_to(source) for root in real if root.is_relative_to(source))
        return [r.as_posix() for r in inside if not any(map(r.is_relative_to, packages))]


def find_interpreter(
    source: Path, packages: Sequence[str], command: Command, variables: Mapping[str, str]
) -> Interpreter:
    if own := next(_chosen(source, packages, command), None):
        return _ask(own, source, variables)
    ours = _ask(sys.executable, source, variables)
    # Installed as a tool, planloop has an environment that holds nothing of the project's.
    if "pytest" not in ours.modules and (other := shutil.which("python3")):
        try:
            return _ask(other, source, variables)
        except CannotStartError:
            pass
    return ours


def _chosen(source: Path, packages: Sequence[str], command: Command) -> Iterator[str]:
    """The interpreters that the command, the project and the user's shell name, in that order."""
    program = Path(command.words[0])
    if program.parent != Path() and _PYTHON.fullmatch(program.name):
        yield str(source / program)
    elif program.parent != Path():
        yield from _python_in(source / program.parent)
    elif _PYTHON.fullmatch(program.name) and program.name not in ("python", "python3"):
        folders = os.pathsep.join(
            [*(str(source / p / "bin") for p in packages), *os.get_exec_path()]
        )
        yield shutil.which(program.name, path=folders) or program.name
    own = sorted((p for p in packages if "/" not in p), key=lambda p: (p != ".venv", p != "venv"))
    active = (os.environ.get(name) for name in ("VIRTUAL_ENV", "CONDA_PREFIX"))
    for prefix in [*(source / name for name in own), *map(Path, filter(None, active))]:
        for folder in (prefix / "bin", prefix / "Scripts", prefix):
            yield from _python_in(folder)


def _python_in(folder: Path) -> Iterator[str]:
    files = (folder / name for name in ("python", "python3", "python.exe"))
    return (str(file) for file in files if file.is_symlink() or file.is_file())


def _ask(python: str, source: Path, variables: Mapping[str, str]) -> Interpreter:
    try:
        done = subprocess.run(
            [python, "-B", "-c", _QUESTIONS, str(source)],
            cwd=source,
            env={**os.environ, **variables},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise CannotStartError(f"{python} does not run: {error}") from None
    try:
        return Interpreter(**json.loads(done.stdout.splitlines()[-1]))
    except (ValueError, IndexError, TypeError):
        said = done.stderr.decode(errors="replace").strip()[-300:]
        raise CannotStartError(f"{python} does not run as Python 3: {said}") from None
