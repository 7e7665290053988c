"""A benchmark's workers on a Ray cluster, and the leader's pool of them.

A worker writes nothing that lasts: it returns a run's line and trace, and the leader stores them.
So a run that is lost with its worker is simply done again.
"""

import asyncio
import logging
import math
import pickle
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from planloop.agent.setup import SetupError
from planloop.bench.ledger import Ledger
from planloop.bench.playing import Cell, Outcome, Player
from planloop.bench.shipping import Files, files_under, write_files
from planloop.core.status import describe
from planloop.trace.store import Store
from planloop.util.values import JsonObject

ATTEMPTS = 3
#: How long to wait for a first worker, or for one to take the place of the last.
PATIENCE_SECONDS = 300.0
_ACCOUNTING_SECONDS = 0.2

logger = logging.getLogger("planloop")


@dataclass(frozen=True)
class Books:
    ledger: Ledger
    total_usd: float | None
    #: Makes the line of a run that no worker could finish.
    errored: Callable[[Cell, str], JsonObject]


@dataclass
class _Account:
    runs: int = 0
    #: Dollars: all that the worker has told of, and the part of it that is in the ledger.
    spent: float = 0.0
    booked: float = 0.0

    @property
    def unbooked(self) -> float:
        return max(round(self.spent - self.booked, 10), 0)


class Worker:
    """The actor. Only plain data comes back from it, and never an exception."""

    async def prepare(self, shipment: bytes) -> str | None:
        """Returns what is wrong, if anything is."""
        self._scratch = tempfile.TemporaryDirectory(prefix="planloop-")
        try:
            self._player = Player(*pickle.loads(shipment).unpack(Path(self._scratch.name, "files")))
            for setup in filter(None, (*self._player.setups.values(), self._player.judge)):
                setup.require_ready()
        except Exception as error:
            return str(error) if isinstance(error, SetupError) else describe(error)
        return None

    async def play(self, cell: Cell) -> tuple[Outcome, Files]:
        with tempfile.TemporaryDirectory(dir=self._scratch.name) as folder:
            outcome = await self._player.play(cell, Store(Path(folder)))
            return outcome, files_under(Path(folder))

    async def allow(self, usd: float) -> float:
        """Let it spend this much more. Returns what it has spent so far."""
        self._player.ceiling = self._player.spent + usd
        return self._player.spent

    async def close(self) -> None:
        self._player.ceiling = 0  # after an interruption, runs may still be going
        await self._player.commons.close()
        self._scratch.cleanup()


class Pool:
    def __init__(self, shipment: Any, slots: int, books: Books) -> None:
        self._shipment, self._slots, self._books = shipment, slots, books
        self._ready: dict[Any, _Account] = {}
        self._keepers: list[asyncio.Task[None]] = []
        self._starting: dict[Any, asyncio.Task[None]] = {}
        self._changed = asyncio.Condition()
        self._fault: str | None = None
        # Two retries never share a worker, so a run that kills workers cannot use up another's.
        self._retrying = asyncio.Lock()

    def add_worker(self) -> None:
        import ray

        options = {
            "num_cpus": 1,
            "max_concurrency": self._slots + 2,
            "scheduling_strategy": "SPREAD",
        }
        worker = ray.remote(Worker).options(**options).remote()
        self._starting[worker] = asyncio.create_task(self._prepare(worker))

    async def _prepare(self, worker: Any) -> None:
        from ray.exceptions import RayActorError, RayError

        try:
            fault = await worker.prepare.remote(self._shipment)
        except RayActorError as error:
            fault = _last_line(error) if getattr(error, "actor_init_failed", False) else ""
        except RayError as error:
            fault = _last_line(error)
        del self._starting[worker]
        async with self._changed:
            if fault is None:
                self._ready[worker] = _Account()
                self._keepers.append(asyncio.create_task(self._keep_account(worker)))
            elif fault:
                self._fault = f"A worker could not be set up: {fault}"
            else:  # it was lost while it started
                self.add_worker()
            self._changed.notify_all()

    async def _keep_account(self, worker: Any) -> None:
        """Give a worker its share of what is left, and hear what it has spent, while it lives."""
        from ray.exceptions import RayError

        with suppress(RayError):
            while account := self._ready.get(worker):
                left = (self._books.total_usd or math.inf) - self._books.ledger.usd
                left -= sum(other.unbooked for other in self._ready.values())
                account.spent = await worker.allow.remote(left / len(self._ready))
                await asyncio.sleep(_ACCOUNTING_SECONDS)
        self._replace(worker)

    async def play(self, cell: Cell) -> Outcome:
        if outcome := await self._try(cell):
            return outcome
        async with self._retrying:
            for _ in range(ATTEMPTS - 1):
                if outcome := await self._try(cell):
                    return outcome
        return Outcome(
            self._books.errored(cell, f"Its worker was lost in each of {ATTEMPTS} attempts.")
        )

    async def _try(self, cell: Cell) -> Outcome | None:
        from ray.exceptions import RayError

        worker = await self._least_busy()
        account = self._ready[worker]
        account.runs += 1
        try:
            outcome, files = await worker.play.remote(cell)
        except RayError:
            self._replace(worker)
            return None
        finally:
            account.runs -= 1
        account.booked += outcome.usd
        write_files((self._books.ledger.store.folder / name, file) for name, file in files.items())
        assert isinstance(outcome, Outcome)
        return outcome

    async def _least_busy(self) -> Any:
        try:
            async with asyncio.timeout(PATIENCE_SECONDS), self._changed:
                await self._changed.wait_for(lambda: self._fault or self._ready)
        except TimeoutError:
            self._fault = (
                f"No worker has been ready for {PATIENCE_SECONDS:g} seconds. Each needs a free "
                "CPU, and planloop installed. The results so far are kept."
            )
        if self._fault:
            raise SetupError(self._fault)
        return min(self._ready, key=lambda worker: self._ready[worker].runs)

    def _replace(self, worker: Any) -> None:
        import ray

        if account := self._ready.pop(worker, None):
            self._books.ledger.charge(account.unbooked)
            logger.warning("A worker was lost. Its unfinished runs are done again.")
            ray.kill(worker)  # it may only be out of reach, and must not go on spending
            self.add_worker()

    async def close(self) -> None:
        import ray

        for task in (*self._starting.values(), *self._keepers):
            task.cancel()
        ready = list(self._ready)
        self._books.ledger.charge(sum(account.unbooked for account in self._ready.values()))
        closing = [worker.close.remote() for worker in ready]
        with suppress(TimeoutError):
            await asyncio.wait_for(asyncio.gather(*closing, return_exceptions=True), 20)
        for worker in (*ready, *self._starting):
            ray.kill(worker)


def _last_line(error: Exception) -> str:
    return str(error).strip().rpartition("\n")[2]
