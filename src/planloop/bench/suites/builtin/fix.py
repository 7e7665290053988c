"""Ten small bugs for the `fix` job. A patch also has to hold on inputs that it never saw."""

import importlib.util
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from planloop.agent.setup import Setup
from planloop.bench.suites.environment import Stage, Trial
from planloop.bench.suites.tasks import Suite, Task
from planloop.core.run import Check, Run
from planloop.jobs.fix.job import TASK, FailingCopy, Fixing, Options, Project

# The name, the code, the test's assertion and an unseen one.
_BUGS = [
    (
        "area",
        "def area(width, height):\n    return width + height",
        "area(3, 4) == 12",
        "area(5, 2) == 10",
    ),
    (
        "last",
        "def last(items):\n    return items[len(items)]",
        "last([4, 5, 6]) == 6",
        "last('ab') == 'b'",
    ),
    (
        "is_adult",
        "def is_adult(age):\n    return age > 18",
        "is_adult(18)",
        "is_adult(40) and not is_adult(17)",
    ),
    (
        "shout",
        "def shout(text):\n    text.upper()",
        "shout('hi') == 'HI'",
        "shout('no') == 'NO'",
    ),
    (
        "total",
        "def total(prices):\n    result = 0\n    for price in prices:\n"
        "        result = price\n    return result",
        "total([1, 2, 4]) == 7",
        "total([5, 5]) == 10 and total([]) == 0",
    ),
    (
        "mean",
        "def mean(a, b):\n    return a + b / 2",
        "mean(2, 4) == 3",
        "mean(1, 2) == 1.5",
    ),
    (
        "count_to",
        "def count_to(n):\n    return list(range(1, n))",
        "count_to(3) == [1, 2, 3]",
        "count_to(1) == [1]",
    ),
    (
        "label",
        "def label(number):\n    return 'No. ' + number",
        "label(7) == 'No. 7'",
        "label(12) == 'No. 12'",
    ),
    (
        "in_range",
        "def in_range(x, low, high):\n    return x >= low or x <= high",
        "not in_range(9, 1, 5)",
        "in_range(1, 1, 5) and in_range(5, 1, 5) and not in_range(0, 1, 5)",
    ),
    (
        "root",
        "def root(x):\n    return math.sqrt(x)",
        "root(9) == 3",
        "root(16) == 4",
    ),
]


@dataclass(frozen=True, kw_only=True)
class Bug(Task):
    code: str
    seen: str
    unseen: str

    _graded_by = "its tests"

    @asynccontextmanager
    async def _stage(self, trial: Trial) -> AsyncIterator[Stage]:
        with tempfile.TemporaryDirectory(prefix="planloop-") as folder:
            self._write(Path(folder), f"{self.code}\n", self.seen)
            options = Options(project=folder)

            def adapt(setup: Setup) -> tuple[Setup, Check]:
                fixing = Fixing(setup, options, self._holds_unseen)
                return fixing.setup, fixing.check

            yield Stage(text=self.task, tools=[options.workspace()], adapt=adapt)

    async def _holds_unseen(self, run: Run) -> bool:
        copy: FailingCopy = run.environment(Project)
        with tempfile.TemporaryDirectory(prefix="planloop-") as folder:
            self._write(Path(folder), copy.files.text("lib.py"), self.unseen)
            return (await copy.runner.test(Path(folder))).passed

    def _write(self, folder: Path, code: str, assertion: str) -> None:
        test = f"from lib import {self.id}\n\ndef test_it():\n    assert {assertion}\n"
        (folder / "lib.py").write_text(code, "utf-8")
        (folder / "test_lib.py").write_text(test, "utf-8")


def suite() -> Suite:
    if not importlib.util.find_spec("pytest"):
        raise ImportError("The fix suite's tests need pytest: pip install pytest")
    tasks = (
        Bug(id=name, task=TASK, code=code, seen=seen, unseen=unseen)
        for name, code, seen, unseen in _BUGS
    )
    return Suite(tasks, name="fix")
