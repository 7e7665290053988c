"""Runs commands, each in a throwaway copy, so that what tests write never gets into a patch."""

import asyncio
import os
import re
import shlex
import shutil
import subprocess
import tempfile
import threading
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO

from planloop.toolsets.workspace import probe
from planloop.toolsets.workspace.changes import Change, changes_between, write_changes
from planloop.toolsets.workspace.command import (
    SCRATCH,
    CannotStartError,
    Command,
    Interpreter,
    bubblewrap_options,
    find_interpreter,
    needed_paths,
    seatbelt_options,
)
from planloop.toolsets.workspace.limits import size_of, until_exceeded
from planloop.toolsets.workspace.outcomes import Outcome, cases_in, conduct_in, obstacle_in
from planloop.toolsets.workspace.tree import Selection
from planloop.util.files import link_folder
from planloop.util.reaper import reaped
from planloop.util.text import clean
from planloop.util.threads import in_thread

KEPT_BYTES = 4_000_000

_GRACE_SECONDS = 5
_KILLED = 137


class _Output:
    """The start and the end of a stream, however long it is."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._head, self._tail, self._cut = bytearray(), bytearray(), False
        self.reader = threading.Thread(target=self._read, args=(stream,), daemon=True)
        self.reader.start()

    def _read(self, stream: IO[bytes]) -> None:
        with stream:
            while chunk := os.read(stream.fileno(), 65536):
                (self._head if len(self._head) < KEPT_BYTES else self._tail).extend(chunk)
                if len(self._tail) > KEPT_BYTES:
                    del self._tail[:-KEPT_BYTES]
                    self._cut = True

    @property
    def text(self) -> str:
        gap = b"\n[...]\n" if self._cut else b""
        return (bytes(self._head) + gap + bytes(self._tail)).decode(errors="replace")


async def run_process(
    words: Sequence[str],
    *,
    folder: Path,
    variables: Mapping[str, str],
    seconds: float,
    kept: bool,
    watched: Path,
) -> tuple[int | None, str]:
    """Its exit status, or None at a time-out, and its output. Nothing of it is left running.

    `kept` puts it under the reaper; bubblewrap needs none, as its processes end with it.
    `watched` is the folder that it writes to.
    """
    disk_before = await in_thread(size_of, watched)
    # Started on the loop's thread: bubblewrap ends with the thread that started it.
    process = subprocess.Popen(  # noqa: ASYNC220
        reaped(words) if kept else words,
        cwd=folder,
        env=variables,
        stdin=subprocess.PIPE if kept else subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    )
    assert process.stdout
    output = _Output(process.stdout)
    ending = asyncio.ensure_future(in_thread(process.wait))
    limit = asyncio.ensure_future(until_exceeded(process.pid, watched, disk_before))
    try:
        await asyncio.wait([ending, limit], timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        status, note = ending.result() if ending.done() else None, ""
        if status is None and limit.done():
            status, note = _KILLED, f"\nError: it was stopped for using over {limit.result()}."
    finally:
        limit.cancel()
        ending.cancel()
        if process.stdin:
            process.stdin.close()
        else:
            process.kill()
        await in_thread(output.reader.join, _GRACE_SECONDS)
        process.kill()
    return status, output.text + note


_PASSED_ON = ("PATH", "PYTHONPATH", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "SYSTEMROOT", "PATHEXT")
_REPORT, _PROBE = ".planloop-report.xml", ".probe"
_NO_SANDBOX = (
    "there is no sandbox for code that a model has written. Install bubblewrap, or run it with "
    "your own rights by passing --no-sandbox, or sandbox=False."
)
# Without its duration, the same failure reads the same, and a model that repeats itself is noticed.
_DURATION = re.compile(r" in \d+\.\d+s( \(\d+:\d\d:\d\d\))?(?=( =+)?$)", re.MULTILINE)
_RULE = re.compile(r"(?:^|(?<= ))([=_])\1{7,}(?= |$)", re.MULTILINE)
_RUNNERS_FRAME = re.compile(r'^  File ".*[/\\](_pytest|pluggy|pytest)[/\\].*\n', re.MULTILINE)


@dataclass(frozen=True)
class _Trial:
    copy: Path
    scratch: Path


class Runner:
    def __init__(
        self, selection: Selection, command: Command, seconds: float, *, sandbox: bool
    ) -> None:
        self.command, self.seconds, self.is_isolated = command, seconds, sandbox
        self._selection, self._source = selection, selection.source
        self._bubblewrap = shutil.which("bwrap") if sandbox else None
        self._seatbelt = shutil.which("sandbox-exec") if sandbox and not self._bubblewrap else None

    @cached_property
    def _packages(self) -> list[str]:
        return self._selection.packages()

    @cached_property
    def python(self) -> Interpreter:
        """Raises CannotStartError."""
        return find_interpreter(self._source, self._packages, self.command, self.command.variables)

    @property
    def import_roots(self) -> list[str]:
        return self.python.import_roots(self._source, self._packages)

    async def test(self, tree: Path, changes: Sequence[Change] = ()) -> Outcome:
        """Run the tests on a tree with these changes made to it."""
        try:
            async with self._trial(tree, changes) as trial:
                before = await in_thread(self._stamps, trial.copy, None)
                status, output = await self._run(self.command.words, trial, reporting=True)
                after = await in_thread(self._stamps, trial.copy, list(before))
                cases = await in_thread(cases_in, trial.scratch / _REPORT, output)
                conduct = await in_thread(conduct_in, trial.scratch / _PROBE / probe.LOG)
        except CannotStartError as error:
            return Outcome(obstacle=str(error))
        is_pytest = self.command.is_pytest
        return Outcome(
            status=status,
            output=output if status is not None else _RUNNERS_FRAME.sub("", output),
            cases=cases,
            conduct=conduct,
            obstacle=obstacle_in(status, output, is_pytest=is_pytest, reported=cases is not None),
            timed_out=self.seconds if status is None else None,
            altered=frozenset(path for path in before if before[path] != after[path]),
        )

    async def shell(self, tree: Path, script: str) -> tuple[int | None, str]:
        """Run a shell command, and keep its changes if it ends in time. Raises CannotStartError."""
        words = ["cmd", "/c", script] if os.name == "nt" else ["/bin/sh", "-c", script]
        async with self._trial(tree, ()) as trial:
            status, output = await self._run(words, trial, reporting=False)
            if status is not None:
                changes = await in_thread(changes_between, tree, trial.copy, self._selection)
                write_changes(tree, changes)
        return status, output

    @asynccontextmanager
    async def _trial(self, tree: Path, changes: Sequence[Change]) -> AsyncIterator[_Trial]:
        folder = tempfile.TemporaryDirectory(prefix="planloop-", ignore_cleanup_errors=True)
        top = Path(os.path.realpath(folder.name))  # noqa: ASYNC240
        trial = _Trial(top / "copy" / self._source.name, top / "scratch")
        try:
            await in_thread(self._prepare, trial, tree, changes)
            yield trial
        finally:
            await in_thread(folder.cleanup)

    def _prepare(self, trial: _Trial, tree: Path, changes: Sequence[Change]) -> None:
        if self.is_isolated and not (self._bubblewrap or self._seatbelt):
            raise CannotStartError(_NO_SANDBOX)
        _ = self.python  # found here, off the event loop
        for name in (".home", ".shm", _PROBE):
            (trial.scratch / name).mkdir(parents=True)
        shutil.copy(probe.__file__, trial.scratch / _PROBE / "sitecustomize.py")
        self._selection.copy(tree, trial.copy)
        write_changes(trial.copy, changes)
        for name in () if self._bubblewrap else self._packages_in(trial):
            link_folder(trial.copy / name, self._source / name)

    def _packages_in(self, trial: _Trial) -> list[str]:
        """Those that still have a place: a shell command may have moved the folder above one."""
        above = {name: (trial.copy / name).parent for name in self._packages}
        return [name for name, at in above.items() if at.is_dir() and at.resolve() == at]

    def _stamps(self, copy: Path, paths: list[str] | None) -> dict[str, tuple[int, ...] | None]:
        stamps: dict[str, tuple[int, ...] | None] = {}
        for path in self._selection.files(copy) if paths is None else paths:
            try:
                status = (copy / path).lstat()
                stamps[path] = status.st_size, status.st_mtime_ns, status.st_ctime_ns
            except OSError:
                stamps[path] = None
        return stamps

    async def _run(
        self, words: Sequence[str], trial: _Trial, *, reporting: bool
    ) -> tuple[int | None, str]:
        variables = self._variables(trial, reporting=reporting)
        program, *rest = words
        if program in ("python", "python3"):
            program = self.python.executable
        found = shutil.which(program, path=variables["PATH"])
        needed = needed_paths(self.python, found if found and Path(found).is_absolute() else None)
        packages = self._packages_in(trial)
        if self._bubblewrap:
            options = bubblewrap_options(
                copy=trial.copy,
                source=self._source,
                scratch=trial.scratch,
                packages=packages,
                needed=needed,
            )
            line = [self._bubblewrap, *options, program, *rest]
        else:
            line = [self._in_copy(word, trial) for word in (program, *rest)]
        if self._seatbelt:
            readable = [*needed, *(self._source / name for name in packages)]
            line = [self._seatbelt, *seatbelt_options(trial.scratch.parent, readable), *line]
        status, output = await run_process(
            line,
            folder=trial.copy,
            variables=variables,
            seconds=self.seconds,
            kept=not self._bubblewrap,
            watched=trial.scratch.parent,
        )
        for root in (trial.copy, self._source):
            output = output.replace(f"{root}{os.sep}", "")
        return status, _RULE.sub(r"\1" * 3, _DURATION.sub("", clean(output))).strip()

    def _in_copy(self, word: str, trial: _Trial) -> str:
        """With no sandbox, a path into the project must be made to lead into the copy."""
        if not Path(word).is_relative_to(self._source):
            return word
        inside = Path(word).relative_to(self._source)
        return word if any(map(inside.is_relative_to, self._packages)) else str(trial.copy / inside)

    def _variables(self, trial: _Trial, *, reporting: bool) -> dict[str, str]:
        """A fresh environment, so that none of the user's keys is in it."""
        scratch = SCRATCH if self._bubblewrap else trial.scratch
        variables = {name: os.environ[name] for name in _PASSED_ON if name in os.environ}
        variables |= {
            **dict.fromkeys(("HOME", "USERPROFILE"), str(scratch / ".home")),
            **dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(scratch)),
            "NO_COLOR": "1",
            "PYTHONDONTWRITEBYTECODE": "1",
            "PYTHONHASHSEED": "0",
            "PYTHONIOENCODING": "utf-8",
            "PYTHONUNBUFFERED": "1",
            "PYTHONUSERBASE": self.python.user_base,
            **self.command.variables,
        }

        def prepend(name: str, parts: Sequence[str], separator: str) -> None:
            if joined := separator.join(filter(None, [*parts, variables.get(name)])):
                variables[name] = joined

        variables.setdefault("PATH", os.defpath)
        prepend("PATH", [str(Path(self.python.executable).parent)], os.pathsep)
        if not self._bubblewrap:  # or an editable install would lead to the unpatched code
            prepend("PYTHONPATH", [str(trial.copy / r) for r in self.import_roots], os.pathsep)
        if reporting:
            prepend("PYTHONPATH", [str(scratch / _PROBE)], os.pathsep)
            variables[probe.ROOT_VARIABLE] = str(self._source if self._bubblewrap else trial.copy)
            # Set this way, they reach a pytest that a script starts. The last shows where it hangs.
            options = [f"--junitxml={scratch / _REPORT}", "-o", "junit_family=xunit1"]
            options += ["-o", f"faulthandler_timeout={self.seconds / 2:g}"]
            prepend("PYTEST_ADDOPTS", [shlex.join(options)], " ")
        return variables
