"""The bubblewrap command line: a file system that holds only what the tests need."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from planloop.toolsets.workspace.command import Interpreter
from planloop.toolsets.workspace.tree import is_environment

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


def arguments(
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
    for path in bound:
        words += ["--ro-bind", path, path]
    for link, target in links.items():
        if not any(map(link.is_relative_to, (*bound, source))):
            words += ["--symlink", target, link]
    words += ["--bind", copy, source]
    for name in packages:
        words += ["--ro-bind", source / name, source / name]
    return [*map(str, words), "--chdir", str(source), "--"]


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
