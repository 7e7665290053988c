"""The Workspace toolset: one run's copy of the project, its tools, and a worked example."""

import glob
import logging
import math
import os
import shutil
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from typing_extensions import TypedDict

from planloop.core.briefing import Example, ExampleStep
from planloop.core.results import Effect, ErrorKind, ToolResult, failure
from planloop.core.tools import Tool, make_tool, tool
from planloop.core.toolset import Adaptive, Toolset
from planloop.toolsets.workspace.changes import (
    Change,
    apply_changes,
    as_patch,
    changes_between,
    place_in_repository,
)
from planloop.toolsets.workspace.command import CannotStartError, read_command
from planloop.toolsets.workspace.files import Files, Match
from planloop.toolsets.workspace.outcomes import Outcome, excerpt
from planloop.toolsets.workspace.runner import Runner
from planloop.toolsets.workspace.text import RefusedError
from planloop.toolsets.workspace.tree import Selection
from planloop.util.schemas import Prose
from planloop.util.threads import in_thread

EXAMPLES = (
    Example(
        task="The tests failed.\nassert minutes(2) == 120\nE assert 12 == 120\n\n"
        "clock.py:\ndef minutes(hours):\n    return hours * 6\n\nMake the tests pass.",
        steps=[
            ExampleStep(
                thought="minutes(2) gives 12, not 120. An hour has 60 minutes, not 6.",
                tool="edit_file",
                args={"path": "clock.py", "old": "return hours * 6", "new": "return hours * 60"},
                result="Edited clock.py at line 2.",
            ),
            ExampleStep(thought="I check it.", tool="run_tests", result="The tests passed."),
        ],
        answer="Fixed.",
    ),
)


logger = logging.getLogger("planloop")

TOOL_NAMES = ("list_files", "read_file", "search_files", "edit_file", "write_file", "run_tests")
SHELL = "run_shell"

_SHOWN_AT_FIRST = 1500
_BRIEF_ROOM = 1200


class Tested(TypedDict):
    passed: bool
    output: str


class Ran(TypedDict):
    status: int
    output: str


class WorkingCopy(Adaptive):
    """All of its state is on disk, so opening the same folder again restores it.

    Attributes:
        folder: The copy that the tools work on.
    """

    def __init__(self, home: Path, selection: Selection, runner: Runner, *, shell: bool) -> None:
        self.folder, self.original = home / "files", home / "original"
        self.selection, self.runner = selection, runner
        self.files = Files(self.folder, selection)
        self.warnings: list[str] = []
        self._brief = False
        #: If the run is being resumed, this means that its files are lost.
        self._made_afresh = not (self.folder.is_dir() and self.original.is_dir())
        self._home = home
        self._names = [*TOOL_NAMES, *([SHELL] if shell else [])]
        self._place = place_in_repository(selection.source)
        self._final: list[Change] | None = None

    def fill(self) -> None:
        if not self._made_afresh:
            return
        shutil.rmtree(self._home, ignore_errors=True)
        self._home.mkdir(mode=0o700, parents=True)
        self.selection.copy(self.selection.source, self.original, self.warnings.append)
        # It gets its name last, so that a copy that was cut short is never taken for a whole one.
        self.selection.copy(self.original, self._home / "unfinished")
        (self._home / "unfinished").rename(self.folder)

    def close(self) -> None:
        """Keep the changes in memory, since a run with no store loses its folder."""
        self._final = self.changes()
        self.save_patch()

    def save_patch(self) -> None:
        file = self._home / "changes.patch"
        file.write_bytes(self.patch.encode())
        if self._final:
            logger.info("The workspace was a copy. To keep its changes: git apply %s", file)

    def changes(self) -> list[Change]:
        if self._final is not None:
            return self._final
        return changes_between(self.original, self.folder, self.selection)

    def patch_of(self, changes: list[Change]) -> str:
        return as_patch(changes, self._place)

    @property
    def patch(self) -> str:
        """The changes so far, for `git apply`."""
        return self.patch_of(self.changes())

    def apply(self) -> None:
        """Write the changes to the project. Raises ValueError if those files have changed."""
        apply_changes(self.selection.source, self.changes())

    def adapt(self, *, reading_window: int) -> None:
        self.files.room = reading_window

    def simplify(self) -> None:
        self.files.numbered, self._brief, self.examples = False, True, EXAMPLES

    def offer_only(self, names: tuple[str, ...]) -> None:
        self._names = [name for name in self._names if name in (*names, SHELL)]

    @property
    def tools(self) -> list[Tool]:
        # What each one does depends on the edits before it.
        return [replace(make_tool(getattr(self, name)), situated=True) for name in self._names]

    def observe(self, task: str) -> ToolResult:
        names = self.files.listing(".").text or "(none)"
        if len(names) > _SHOWN_AT_FIRST:
            names = names[:_SHOWN_AT_FIRST].rpartition("\n")[0] + "\n[...]"
        return ToolResult(f"Files in the workspace:\n{names}")

    def describe(self, outcome: Outcome, beside: int = 0) -> str:
        room = max(self.files.room - beside, self.files.room // 2)
        room = min(room, _BRIEF_ROOM) if self._brief else room
        return outcome.described(room, only_failures=self._brief)

    @tool(read_only=True, returns=list[str])
    def list_files(self, path: str = ".") -> ToolResult:
        """List the files under a folder."""
        return _answer(self.files.listing, path)

    @tool(read_only=True, returns=Prose)
    def read_file(self, path: str, start: int = 1, end: int | None = None) -> ToolResult:
        """Read a file, or its lines from start to end."""
        return _answer(self.files.read, path, start, end)

    @tool(read_only=True, returns=list[Match])
    def search_files(self, query: str, path: str = ".") -> ToolResult:
        """Find the lines that hold this plain text."""
        return _answer(self.files.search, query, path)

    @tool(returns=str)
    def edit_file(self, path: str, old: str, new: str) -> ToolResult:
        """Replace old, which must be in the file exactly once, with new."""
        return _answer(self.files.edit, path, old, new)

    @tool(returns=str)
    def write_file(self, path: str, content: str) -> ToolResult:
        """Create a file, or replace all of one."""
        return _answer(self.files.write, path, content)

    @tool(read_only=True, timeout=math.inf, returns=Tested)
    async def run_tests(self) -> ToolResult:
        """Run the project's tests."""
        outcome = await self.runner.test(self.folder)
        text = self.describe(outcome)
        if outcome.obstacle:
            return failure(text, ErrorKind.UNAVAILABLE)
        return ToolResult(Tested(passed=outcome.passed, output=text), text=text)

    @tool(timeout=math.inf, returns=Ran)
    async def run_shell(self, command: str) -> ToolResult:
        """Run a shell command in the project's folder. Only its changes to files there last."""
        try:
            status, output = await self.runner.shell(self.folder, command)
        except CannotStartError as error:
            return failure(str(error), ErrorKind.UNAVAILABLE, effect="none")
        shown = excerpt(output, self.files.room - 80)
        if status is None:
            text = f"Stopped after {self.runner.seconds:g} seconds, and its changes undone."
            # With no sandbox, it may have reached beyond its copy of the files.
            effect: Effect = "none" if self.runner.is_isolated else "unknown"
            return failure(f"{text}\n{shown}", ErrorKind.TIMEOUT, effect=effect, killed=True)
        text = f"Exit status {status}.\n{shown}".strip()
        return ToolResult(Ran(status=status, output=output), text=text)


def _answer(action: Callable[..., ToolResult], *args: Any) -> ToolResult:
    try:
        return action(*args)
    except RefusedError as refusal:
        return failure(str(refusal), refusal.kind, effect="none")
    except OSError as error:  # its own text would name the copy's place on this machine
        # A file is replaced in one step, so it is as it was.
        text = f"That could not be done: {error.strerror}."
        return failure(text, ErrorKind.UNAVAILABLE, effect="none")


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
        sandbox: False runs commands with no isolation. Otherwise they need bubblewrap or macOS.
        exclude: Patterns for files and folders to leave out of the copy.
        prefix: Put before the name of each of its tools.
    """

    tool_names: tuple[str, ...] = TOOL_NAMES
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
        if shell:
            self.tool_names = (*TOOL_NAMES, SHELL)

    @asynccontextmanager
    async def open(self, folder: Path) -> AsyncIterator[WorkingCopy]:
        selection = Selection(self._source, [*self._exclude, *self._own_files(folder)])
        runner = Runner(selection, self._command, self._seconds, sandbox=self._sandbox)
        copy = self._instance(folder, selection, runner, shell=self._shell)
        if not self._sandbox:
            copy.warnings.append(
                "There is no isolation: the sandbox is turned off, so tests run with your rights."
            )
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
