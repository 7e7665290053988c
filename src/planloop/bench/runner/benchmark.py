"""A benchmark: checked before any model is called, then run in a fair order, within its cap."""

import asyncio
import logging
import math
import os
import re
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, asynccontextmanager
from copy import copy
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from planloop._version import VERSION
from planloop.agent.setup import SetupError
from planloop.bench.reports.results import RESULTS, inequalities
from planloop.bench.runner.arms import Arm, checked, fingerprint, terms_of
from planloop.bench.runner.cluster import Books, cluster, require_ray
from planloop.bench.runner.ledger import Ledger, read_manifest
from planloop.bench.runner.player import Cell, Design, Outcome, Play, Player
from planloop.bench.suites.environment import code_digest, file_of
from planloop.bench.suites.tasks import Suite, Task
from planloop.models import ModelLike
from planloop.util.files import home
from planloop.util.values import JsonObject, counted, digest

MAX_REPEATS, MAX_CONCURRENCY, MAX_RUNS = 10_000, 2_000, 1_000_000
DEFAULT_CONCURRENCY = 8

logger = logging.getLogger("planloop")


def obstacle(task: Task, *, has_judge: bool) -> str | None:
    """Why a task cannot be graded, if it cannot."""
    lacks_judge = "it needs a model judge (--judge MODEL)" if task.judge and not has_judge else None
    return "; ".join(filter(None, (task._obstacle, lacks_judge))) or None


class Benchmark:
    """The arguments are those of `compare`. A mistake in them raises here."""

    def __init__(
        self,
        suite: Suite,
        arms: Iterable[Arm],
        *,
        repeats: int,
        folder: str | os.PathLike[str] | None,
        baseline: str | None,
        concurrency: int | None,
        total_usd: float | None,
        allow_unequal: bool,
        judge: ModelLike | None,
        check_timeout: float,
        retry_errors: bool,
        ray: str | None,
    ) -> None:
        self._arms, self._ray = checked(arms, baseline), ray
        self.left_out = {
            task.id: why for task in suite.tasks if (why := obstacle(task, has_judge=bool(judge)))
        }
        self._design = Design(
            suite=_gradable(suite, self.left_out),
            arms=self._arms,
            judge=Arm("judge", model=judge) if judge else None,
            check_timeout=check_timeout,
        )
        self._tasks, self._player = self._design.suite.tasks, Player(self._design)
        self._repeats, self._retry_errors, self._total_usd = repeats, retry_errors, total_usd
        self.total = len(self._tasks) * len(self._arms) * repeats
        _require_within("repeats", repeats, MAX_REPEATS)
        _require_within("runs", self.total, MAX_RUNS)
        if not 0 <= check_timeout < math.inf:
            raise SetupError(f"The check's timeout is 0 or more seconds, not {check_timeout}.")
        self._require_ready()
        self._concurrency = self._settled_concurrency(concurrency)
        self._manifest = self._describe(baseline)
        self.folder = Path(folder).expanduser().absolute() if folder else self._own_folder()
        if not allow_unequal:
            self._require_fair()

    def runs_left(self, ledger: Ledger, *, retrying: bool = True) -> int:
        return sum(retrying or cell not in ledger.done for cell in self._to_do(ledger))

    @property
    def outline(self) -> str:
        models = dict.fromkeys(setup.model.name for setup in self._player.setups.values())
        counts = {"task": len(self._tasks), "arm": len(self._arms), "repeat": self._repeats}
        sizes = " × ".join(counted(count, noun) for noun, count in counts.items())
        return f"{self._design.suite.name}: {sizes} · model {', '.join(models)}"

    @property
    def model_kinds(self) -> set[str]:
        return {setup.model.name.partition(":")[0] for setup in self._player.setups.values()}

    @property
    def has_templates(self) -> bool:
        return any(task.template for task in self._tasks)

    @property
    def twins(self) -> list[list[str]]:
        """The groups of arms that differ in nothing but their names."""
        marks = self._manifest["arms"]
        groups = ([name for name in marks if marks[name] == mark] for mark in set(marks.values()))
        return sorted(group for group in groups if len(group) > 1)

    def open(self) -> AbstractContextManager[Ledger]:
        return Ledger.open(self.folder, self._manifest)

    async def run(self, ledger: Ledger, on_result: Callable[[JsonObject], None]) -> None:
        if not self.runs_left(ledger):
            return
        async with self._players(ledger) as (play, concurrency):
            schedule = Schedule(play, ledger, concurrency, self._total_usd, on_result)
            await schedule.work_through(iter(self._to_do(ledger)))

    def _to_do(self, ledger: Ledger) -> Iterable[Cell]:
        names = [task.id for task in self._tasks], [arm.name for arm in self._arms]
        for cell in interleaved(*names, self._repeats):
            if cell not in ledger.done or (self._retry_errors and not ledger.done[cell]):
                yield cell

    @asynccontextmanager
    async def _players(self, ledger: Ledger) -> AsyncIterator[tuple[Play, int]]:
        if self._ray:
            books = Books(ledger, self._total_usd, self._player.errored)
            async with cluster(self._ray, self._design, self._at_once, books) as on:
                yield on
            return

        self._player.ceiling = (self._total_usd or math.inf) - ledger.usd
        try:
            yield partial(self._player.play, store=ledger.store), self._at_once(1)
        finally:
            await asyncio.shield(self._player.commons.close())

    def _require_fair(self) -> None:
        earlier = read_manifest(self.folder) if (self.folder / RESULTS).exists() else {}
        if unequal := inequalities(earlier.get("terms", {}) | self._manifest["terms"]):
            raise SetupError(
                f"The arms are not on equal terms: {'; '.join(unequal)}. A starved arm makes any "
                "other look good. Make them equal, or pass --allow-unequal."
            )

    def _require_ready(self) -> None:
        cap, player = self._total_usd, self._player
        if self._ray:
            require_ray()
        if cap is not None and not 0 < cap < math.inf:
            raise SetupError(f"The spending cap is above 0 dollars, not {cap}.")
        for setup in filter(None, (*player.setups.values(), player.judge)):
            if not self._ray:  # the workers have their own keys and packages
                setup.require_ready()
            if cap is not None and setup.model.find_price() is None:
                raise SetupError(
                    f"There is a spending cap, but the price of {setup.model.name} is not known. "
                    "Give one with --price, or in the arms file."
                )
        for kit in dict.fromkeys(task._kit for task in self._tasks):
            kit.require_usable(player.commons)

    def _settled_concurrency(self, asked: int | None) -> int | None:
        if asked is not None:
            _require_within("runs at once", asked, MAX_CONCURRENCY)
        if any(task._runs_alone for task in self._tasks):
            if (asked or 1) > 1:
                logger.warning("This suite's runs share an environment, so they go one at a time.")
            return 1
        return asked

    def _at_once(self, workers: int) -> int:
        # These answer one request at a time, and a run would be charged for the time it queued.
        each = 1 if self.model_kinds & {"local", "human"} else DEFAULT_CONCURRENCY
        return self._concurrency or min(each * workers, MAX_CONCURRENCY)

    def _describe(self, baseline: str | None) -> JsonObject:
        suite, player, judge = self._design.suite, self._player, self._design.judge
        source = code_digest(file_of(suite._source)) if suite._source else None
        return {
            "planloop": VERSION,
            "suite": suite.name,
            "source": suite._origin,
            "code": digest([suite.instructions, source, float(self._design.check_timeout)]),
            "judge": fingerprint(judge, player.judge) if judge and player.judge else None,
            "baseline": baseline,
            "runs": self.total,
            "arms": {a.name: fingerprint(a, player.setups[a.name]) for a in self._arms},
            "terms": {a.name: terms_of(a, player.setups[a.name]) for a in self._arms},
            "tasks": {task.id: task._fingerprint for task in self._tasks},
            "left_out": self.left_out,
        }

    def _own_folder(self) -> Path:
        """The same command finds it again, with any number of repeats."""
        mark = digest([self._manifest[name] for name in ("code", "judge", "arms", "tasks")])[:8]
        name = re.sub(r"[^\w-]+", "-", self._design.suite.name)[:60]
        return home().absolute() / "bench" / f"{name}-{mark}"


def _gradable(suite: Suite, left_out: dict[str, str]) -> Suite:
    if ungraded := next((t for t in suite.tasks if not t._graders and not t._obstacle), None):
        raise SetupError(
            f"The task {ungraded.id} has no grader: give it an answer, must_include, regex, url, "
            "check or judge."
        )
    gradable = copy(suite)
    gradable.tasks = [task for task in suite.tasks if task.id not in left_out]
    if not gradable.tasks:
        name, why = next(iter(left_out.items()))
        raise SetupError(f"None of the tasks can be graded. The task {name}: {why}.")
    return gradable


def _require_within(what: str, number: int, most: int) -> None:
    if type(number) is not int or not 1 <= number <= most:
        raise SetupError(f"A benchmark has from 1 to {most:,} {what}, not {number!r}.")


def interleaved(tasks: Sequence[str], arms: Sequence[str], repeats: int) -> Iterator[Cell]:
    """Each task goes to every arm in turn, in an order that rotates and reverses.

    A provider's bad hour then falls on all arms alike, and a benchmark that stops early is paired.
    Of any two arms each goes first as often, which matters as the second finds a warm cache.
    """
    for repeat in range(repeats):
        for number, task in enumerate(tasks):
            first, is_reversed = divmod((number + repeat) % (2 * len(arms)), 2)
            order = [*arms[first:], *arms[:first]][:: -1 if is_reversed else 1]
            yield from (Cell(task, arm, repeat) for arm in order)


@dataclass
class Schedule:
    play: Play
    ledger: Ledger
    concurrency: int
    total_usd: float | None
    on_result: Callable[[JsonObject], None]

    async def work_through(self, cells: Iterator[Cell]) -> None:
        """Return when all are done, or when the cap leaves no room for the next."""
        flying: set[asyncio.Task[Outcome]] = set()
        upcoming = next(cells, None)
        try:
            while True:
                while upcoming and self._has_room(len(flying)):
                    flying.add(asyncio.ensure_future(self.play(upcoming)))
                    upcoming = next(cells, None)
                if not flying:
                    return
                done, flying = await asyncio.wait(flying, return_when=asyncio.FIRST_COMPLETED)
                for finished in sorted(done, key=lambda task: task.exception() is not None):
                    self._record(finished.result())
        finally:
            for task in flying:
                task.cancel()
            for left in await asyncio.gather(*flying, return_exceptions=True):
                if isinstance(left, Outcome):
                    self._record(left)

    def _has_room(self, flying: int) -> bool:
        """Under a cap, few start until costs are known: a run that it stops is money wasted."""
        if self.total_usd is None or flying >= self.concurrency:
            return flying < self.concurrency
        left = self.total_usd - self.ledger.usd
        if self.ledger.dearest is None:
            return not flying and left > 0
        return flying <= len(self.ledger.done) // 2 and left >= (flying + 1) * self.ledger.dearest

    def _record(self, outcome: Outcome) -> None:
        self.ledger.charge(outcome.usd)
        if outcome.line:
            self.ledger.add(outcome.line)
            self.on_result(outcome.line)
