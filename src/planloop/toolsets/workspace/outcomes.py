"""What came of running the tests: each test's result, and the output cut down to its failures."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal
from xml.etree import ElementTree

_LONGEST_LINE = 300
_GAP = "[...]"

# What is kept first comes first.
_WANTED = (
    re.compile(r"^(FAILED|ERROR|FAIL|not ok|--- FAIL|Timeout)\b"),
    re.compile(r"^E  |^\S*(Error|Exception)\b|\bpanic"),
    re.compile(r"^_{3,} .* _{3,}$|^> |^\S+:\d+:|^\s+File \"|^Traceback"),
    re.compile(r"(?i)\b(fail(ed|ure|s)?|error|assert\w*|expected)\b"),
)
_LAST_LINES = 3
_CONTEXT = 2


def excerpt(output: str, room: int) -> str:
    if len(output) <= room:
        return output
    width = min(_LONGEST_LINE, max(room // 4, 40))
    lines = [
        line if len(line) <= width else f"{line[: width // 2]}{_GAP}{line[-width // 2 :]}"
        for line in output.split("\n")
    ]
    kinds = [[n for n, line in enumerate(lines) if kind.search(line)] for kind in _WANTED]
    around = [
        n + step for kind in kinds[:3] for n in kind for step in range(-_CONTEXT, _CONTEXT + 1)
    ]
    backwards = range(len(lines) - 1, -1, -1)
    kept: set[int] = set()
    # No kind may take over half of what is left, or a long list of names would hide every cause.
    for group in (backwards[:_LAST_LINES], *kinds, around, *kinds, backwards):
        floor = 0 if group is backwards else room // 2
        for n in group:
            if n in kept or not 0 <= n < len(lines):
                continue
            alone = n - 1 not in kept and n + 1 not in kept
            cost = len(lines[n]) + 1 + (len(_GAP) + 1) * alone
            if room - cost < floor:
                break
            kept.add(n)
            room -= cost
    return "\n".join(
        f"{_GAP}\n{lines[n]}" if n and n - 1 not in kept else lines[n] for n in sorted(kept)
    )


MAX_REPORT_BYTES = 100_000_000

_PYTEST_GAVE_UP = {3: "pytest failed", 4: "pytest refused its options", 5: "pytest found no tests"}
_UNITTEST = re.compile(r"^Ran (\d+) tests?.*\n\n(?:OK|FAILED|NO TESTS RAN)(.*)", re.MULTILINE)
_EXCEPTION = re.compile(r"^(?:E +)?(\S*(?:Error|Exception)\b.*)", re.MULTILINE)
_FAILURES = re.compile(r"^=+ (?:FAILURES|ERRORS) =+\n(.*?)^=+ (?:short|warn)", re.M | re.DOTALL)

State = Literal["passed", "failed", "skipped", "unloaded"]


@dataclass(frozen=True)
class Case:
    """A test, or, if it is `unloaded`, a file of tests that could not be imported."""

    name: str
    state: State
    file: str = ""


@dataclass
class Process:
    """A Python that the command started."""

    #: Its main file, if that is the project's.
    script: str | None
    #: That file ran until it ended, or until something was raised in `raised_in`.
    returned: bool = False
    raised_in: str | None = None
    failed: bool = False
    #: It shut down in the usual way, unlike with `os._exit`.
    exited: bool = False


@dataclass(frozen=True)
class Conduct:
    """What the probe saw."""

    #: Each of the project's files that was opened, with the file whose code opened it.
    opens: frozenset[tuple[str, str]] = frozenset()
    processes: Sequence[Process] = ()


def conduct_in(log: Path) -> Conduct:
    opens, latest, processes = set(), dict[int, Process](), []
    if log.is_file() and not log.is_symlink() and log.stat().st_size < MAX_REPORT_BYTES:
        for line in log.read_bytes().splitlines():
            with suppress(ValueError, TypeError, KeyError, RecursionError):
                match json.loads(line):
                    case ["open", _, str(path), str(reader)]:
                        opens.add((path, reader))
                    case ["start", pid, script]:
                        processes.append(Process(script and str(script)))
                        latest[pid] = processes[-1]
                    case ["return", pid, raised_in, failed]:
                        one = latest[pid]
                        one.returned, one.raised_in, one.failed = True, raised_in, failed
                    case ["exit", pid]:
                        latest[pid].exited = True
    return Conduct(frozenset(opens), processes)


@dataclass(frozen=True, kw_only=True)
class Outcome:
    #: None if the command never started, or was killed at its time limit.
    status: int | None = None
    output: str = ""
    #: None if the runner gave no account of its tests.
    cases: Sequence[Case] | None = None
    #: Why the tests could not start, if no edit of the code could help.
    obstacle: str | None = None
    #: The limit, if it was reached.
    timed_out: float | None = None
    #: The project's files that the tests themselves rewrote or deleted.
    altered: frozenset[str] = frozenset()
    conduct: Conduct = Conduct()

    def count(self, state: State) -> int:
        return sum(case.state == state for case in self.cases or ())

    @property
    def passed(self) -> bool:
        faults = self.obstacle or self.count("failed") or self.count("unloaded")
        return self.status == 0 and not faults

    @property
    def unloadable(self) -> bool:
        """No test ran, because an import failed."""
        ran = self.count("passed") + self.count("failed")
        return not ran and bool(self.count("unloaded") or _conftest_failed(self.output))

    @property
    def headline(self) -> str:
        if self.obstacle:
            return f"The tests could not start: {self.obstacle}"
        if self.timed_out:
            return f"The tests were stopped after {self.timed_out:g} seconds: something hangs."
        if self.unloadable:
            errors = _EXCEPTION.findall(self.output)
            return f"The tests could not be loaded{f': {errors[-1][:300]}' if errors else '.'}"
        states: tuple[State, ...] = ("failed", "passed", "skipped")
        counts = ", ".join(f"{self.count(s)} {s}" for s in states if self.count(s))
        detail = counts or f"exit status {self.status}"
        return f"The tests {'passed' if self.passed else 'failed'} ({detail})."

    def described(self, room: int, *, only_failures: bool) -> str:
        if self.passed or self.obstacle:
            return self.headline
        found = _FAILURES.search(self.output) if only_failures else None
        output = found[1] if found else self.output
        return f"{self.headline}\n{excerpt(output, room - len(self.headline) - 10)}".strip()


def obstacle_in(status: int | None, output: str, *, is_pytest: bool, reported: bool) -> str | None:
    last = excerpt(output, 500)
    if status == 1 and output.startswith("bwrap: ") and not output.startswith("bwrap: execvp"):
        return (
            f"bubblewrap could not make its sandbox ({last}). To run the tests with no isolation, "
            "pass --no-sandbox, or sandbox=False."
        )
    if not reported and (status in (126, 127) or output.startswith("bwrap: execvp")):
        return last.removeprefix("bwrap: execvp ")
    if not reported and status == 1 and re.fullmatch(r".*: No module named \S+", output):
        return last
    if (is_pytest or reported) and status in _PYTEST_GAVE_UP and not _conftest_failed(output):
        return f"{_PYTEST_GAVE_UP[status]}." + (f" {last}" if status != 5 else "")
    return None


def _conftest_failed(output: str) -> bool:
    return "while loading conftest" in output


def cases_in(report: Path, output: str) -> list[Case] | None:
    """From pytest's JUnit report, else from the counts that unittest prints."""
    if report.is_file() and not report.is_symlink() and report.stat().st_size < MAX_REPORT_BYTES:
        try:
            found = ElementTree.parse(report).iter("testcase")
            return [_case(element) for element in found if element.get("name")]
        except ElementTree.ParseError:
            return None
    if not (summaries := _UNITTEST.findall(output)):
        return None
    ran, remarks = summaries[-1]
    counts = {name: int(n) for name, n in re.findall(r"(\w[\w ]*)=(\d{1,6})", remarks)}
    failed = counts.get("failures", 0) + counts.get("errors", 0)
    skipped = counts.get("skipped", 0) + counts.get("expected failures", 0)
    total = min(int(ran), 1_000_000)
    unloaded = output.count("\nImportError: Failed to import test module")
    failed = min(failed, max(total - skipped, 1))  # each subtest counts as a failure
    states: list[State] = ["skipped"] * skipped
    states += ["unloaded"] * unloaded
    states += ["failed"] * (failed - unloaded)
    states += ["passed"] * (total - len(states))
    return [Case("the suite", state) for state in states]


def _case(element: Any) -> Case:
    name = ".".join(filter(None, (element.get("classname"), element.get("name"))))
    file = element.get("file", "").replace("\\", "/")
    for child in element:
        if child.tag in ("failure", "error"):
            unloaded = child.get("message") == "collection failure"
            return Case(name, "unloaded" if unloaded else "failed", file)
    return Case(name, "passed" if element.find("skipped") is None else "skipped", file)
