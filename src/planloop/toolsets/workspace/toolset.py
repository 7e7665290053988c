"""The Workspace toolset."""

import glob
import os
import shutil
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

from planloop.core.toolset import Toolset
from planloop.toolsets.workspace.command import read_command
from planloop.toolsets.workspace.environment import TOOL_NAMES, WorkingCopy
from planloop.toolsets.workspace.runner import Runner
from planloop.toolsets.workspace.tree import Selection
from planloop.util.threads import in_thread

DEFAULT_TEST_SECONDS = 30.0
#: A check has 600 seconds, and must have room for a run of the tests.
MAX_TEST_SECONDS = 500.0


class Workspace(Toolset):
    """Read, edit and test a copy of a project. Each run has its own copy.

    Args:
        folder: The project. It is only read.
        test_command: Text or a list of words, run with no shell. By default, pytest.
        test_timeout: Seconds after which the tests, or a shell command, are killed.
        shell: Also give the model `run_shell`.
        sandbox: False runs commands with no isolation, even where bubblewrap is installed.
        exclude: Patterns for files and folders to leave out of the copy.
        prefix: Put before the name of each of its tools.
    """

    tool_names = TOOL_NAMES
    _reads_as_prose = True
    _instance: type[WorkingCopy] = WorkingCopy

    def __init__(
        self,
        folder: str | os.PathLike[str],
        *,
        test_command: str | Sequence[str] | None = None,
        test_timeout: float = DEFAULT_TEST_SECONDS,
        shell: bool = False,
        sandbox: bool = True,
        exclude: Iterable[str] = (),
        prefix: str = "",
    ) -> None:
        super().__init__(prefix=prefix)
        source = Path(os.path.realpath(Path(folder).expanduser()))
        if folder == "" or not source.exists():
            raise FileNotFoundError(f"There is no project at {os.fspath(folder)!r}.")
        if not source.is_dir():
            raise NotADirectoryError(f"A workspace is a folder, and {folder} is a file.")
        if Path(os.path.realpath(Path.home())).is_relative_to(source):
            raise ValueError(f"{source} holds your home folder. Name the project's own folder.")
        if not 0 < test_timeout <= MAX_TEST_SECONDS:
            raise ValueError(
                f"The tests' timeout is over 0 and at most {MAX_TEST_SECONDS:g} seconds, "
                f"not {test_timeout}."
            )
        self._source, self._exclude = source, read_patterns(exclude)
        self._command, self._seconds = read_command(test_command), test_timeout
        self._shell, self._sandbox = shell, sandbox

    @asynccontextmanager
    async def open(self, folder: Path) -> AsyncIterator[WorkingCopy]:
        selection = Selection(self._source, [*self._exclude, *self._own_files(folder)])
        bubblewrap = shutil.which("bwrap") if self._sandbox else None
        runner = Runner(selection, self._command, self._seconds, bubblewrap)
        copy = self._instance(folder, selection, runner, shell=self._shell)
        if not bubblewrap:
            cause = "bubblewrap is not installed" if self._sandbox else "the sandbox is turned off"
            copy.warnings.append(f"There is no isolation: {cause}, so tests run with your rights.")
        await in_thread(copy.fill)
        try:
            yield copy
        finally:
            await in_thread(copy.close)

    def _own_files(self, folder: Path) -> list[str]:
        """A store that lies within the project is no part of it."""
        folder = Path(os.path.realpath(folder))
        runs = (above for above in folder.parents if Path(f"{above}.jsonl").is_file())
        run = next(runs, None)
        if run and run.parent == self._source:
            return ["./[0-9]*-[0-9]*-????????", "./[0-9]*-[0-9]*-????????.jsonl"]
        own = run.parent if run else folder
        if not own.is_relative_to(self._source):
            return []
        return [f"./{glob.escape(own.relative_to(self._source).as_posix())}"]


def read_patterns(given: Iterable[str]) -> list[str]:
    return [given] if isinstance(given, str) else [os.fspath(pattern) for pattern in given]
