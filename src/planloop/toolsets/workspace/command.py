"""The test command, split with no shell, the project's Python that runs it, and its sandbox."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise, takewhile
from pathlib import Path

from planloop.toolsets.workspace.tree import is_environment

_SETTING = re.compile(r"[A-Za-z_]\w*=")
_REPORTING = ("--junitxml", "--junit-xml")
_FOR_A_SHELL = {"&&", "||", "|", ";", "&", ">", ">>", "<", "2>&1"}


@dataclass(frozen=True)
class Command:
    words: Sequence[str]
    variables: Mapping[str, str] = field(default_factory=dict)

    @property
    def is_pytest(self) -> bool:
        program = self.words[0].rpartition("/")[2]
        return program in ("pytest", "py.test") or ("-m", "pytest") in pairwise(self.words)


PYTEST = Command(("python", "-m", "pytest", "-q", "--tb=short"))


def read_command(given: str | Sequence[str] | None) -> Command:
    if given is None:
        return PYTEST
    if isinstance(given, str):
        try:
            words = shlex.split(given.replace("\\", "\\\\") if os.name == "nt" else given)
        except ValueError as error:
            raise ValueError(f"The test command cannot be read: {str(error).lower()}.") from None
        if sign := next((word for word in given.split() if word in _FOR_A_SHELL & {*words}), None):
            raise ValueError(
                f"The test command runs with no shell, so {sign} means nothing in it. "
                f"Write: sh -c {shlex.quote(given)}"
            )
    elif isinstance(given, Sequence):
        words = [os.fspath(word) for word in given]
    else:
        raise TypeError(f"A test command is text or a list of words, not {given!r}.")
    settings = list(takewhile(_SETTING.match, words))
    if not any(words[len(settings) : len(settings) + 1]):
        raise ValueError("The test command is empty.")
    command = Command(words[len(settings) :], dict(word.split("=", 1) for word in settings))
    return _without_report(command) if command.is_pytest else command


def _without_report(command: Command) -> Command:
    """Its own report would be thrown away with the copy, and would take the place of ours."""
    kept = [
        word
        for previous, word in pairwise(["", *command.words])
        if previous not in _REPORTING and word.partition("=")[0] not in _REPORTING
    ]
    return Command(kept, command.variables)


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


#: Where the scratch folder appears.
SCRATCH = Path("/tmp")

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store")
# Not all of /etc, which holds passwords and keys.
_SETTINGS = (
    *("ld.so.*", "alternatives", "passwd", "group", "hosts", "nsswitch.conf", "localtime"),
    *("os-release", "mime.types", "services", "protocols", "fonts", "ssl/certs", "python3*"),
    "java*",
)
_MAX_LINKS = 40


def needed_paths(python: Interpreter, program: str | None) -> list[Path]:
    """What the interpreter, its packages and the command's program are made of."""
    prefixes = [Path(prefix) for prefix in python.prefixes]
    files = [Path(path) for path in (python.executable, *python.paths, *python.editable)]
    if program:
        files.append(Path(program))
        places = (Path(program).parent, Path(os.path.realpath(program)).parent)
        prefixes += [place.parent for place in places if place.name == "bin"]
    for prefix in prefixes:
        # A plain prefix may be ~/.local, where the user's data lies beside the programs.
        parts = [prefix / name for name in ("bin", "lib", "lib64", "libexec", "include")]
        files += [prefix] if is_environment(prefix) else parts
    return files


def bubblewrap_options(
    *, copy: Path, source: Path, scratch: Path, packages: Sequence[str], needed: Iterable[Path]
) -> list[str]:
    """The copy appears at the project's own path, where an editable install looks for it."""
    settings = (path for name in _SETTINGS for path in Path("/etc").glob(name))
    wanted = [path for path in (*map(Path, _SYSTEM), *settings, *needed) if os.path.exists(path)]  # noqa: PTH110 - this one never raises
    home = Path(os.path.realpath(Path.home()))
    real = {Path(os.path.realpath(path)) for path in wanted}
    real = {p for p in real if not home.is_relative_to(p) and not p.is_relative_to(source)}
    bound = sorted(path for path in real - {SCRATCH} if real.isdisjoint(path.parents))
    links = dict(link for path in wanted for link in _links_on_the_way(path))

    words: list[str | Path] = ["--unshare-all", "--cap-drop", "ALL"]
    words += ["--die-with-parent", "--new-session"]
    words += ["--proc", "/proc", "--dev", "/dev", "--bind", scratch, SCRATCH]
    words += ["--bind", scratch / ".shm", "/dev/shm"]
    for path in bound:
        words += ["--ro-bind", path, path]
    for link, target in links.items():
        if not any(map(link.is_relative_to, (*bound, source))):
            words += ["--symlink", target, link]
    words += ["--bind", copy, source]
    for name in packages:
        words += ["--ro-bind", source / name, source / name]
    # Both are in memory, where no limit would see what is written to them.
    words += ["--remount-ro", "/dev", "--remount-ro", "/"]
    return [*map(str, words), "--chdir", str(source), "--"]


def seatbelt_options(own: Path, needed: Iterable[Path]) -> list[str]:
    """For macOS's sandbox-exec. Paths go as parameters, so that none is read as a rule."""
    home = Path(os.path.realpath(Path.home()))
    real = sorted({Path(os.path.realpath(path)) for path in needed})
    paths = {"HOME": home, "OWN": own}
    paths |= {f"READ{n}": path for n, path in enumerate(real) if not home.is_relative_to(path)}
    readable = " ".join(f'(subpath (param "{name}"))' for name in paths if name != "HOME")
    profile = f"""(version 1) (allow default)
        (deny network* appleevent-send lsopen) (deny signal) (allow signal (target same-sandbox))
        (deny file-write*) (allow file-write* (subpath (param "OWN")) (subpath "/dev"))
        (deny file-read-data (subpath (param "HOME")) (subpath "/Users") (subpath "/Volumes"))
        (allow file-read-data {readable})"""
    settings = (word for name, path in paths.items() for word in ("-D", f"{name}={path}"))
    return [*settings, "-p", profile]


def _links_on_the_way(path: Path) -> Iterator[tuple[Path, Path]]:
    """Each link that is followed in resolving a path, with its target."""
    here, left, followed = Path(path.anchor), list(path.parts[1:]), 0
    while left and followed < _MAX_LINKS:
        step = Path(os.path.normpath(here / left.pop(0)))
        if step.is_symlink():
            yield step, step.readlink()
            left[:0] = step.readlink().parts
            followed += 1
        else:
            here = step
