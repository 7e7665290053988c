"""Hands out a benchmark's runs in a fair order, within its spending cap."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from planloop.bench.runner.ledger import Ledger
from planloop.bench.runner.player import Cell, Outcome
from planloop.util.values import JsonObject

Play: TypeAlias = Callable[[Cell], Awaitable[Outcome]]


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
