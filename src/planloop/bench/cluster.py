"""Does a benchmark's runs on a Ray cluster.

A worker writes nothing that lasts: it returns a run's line and trace, and the leader stores them.
So a run that is lost with its worker is simply done again.
"""

import asyncio
import importlib.util
import logging
import os
import pickle
import re
import tempfile
from collections import Counter
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import Any

from planloop.agent.setup import SetupError
from planloop.bench.playing import Cell, Design, Outcome, Player
from planloop.bench.scheduling import Play
from planloop.bench.shipping import Files, files_under, pack, write_files
from planloop.core.status import describe
from planloop.core.store import Store
from planloop.core.threads import in_thread
from planloop.core.values import JsonObject

ATTEMPTS = 3
#: How long to wait for a first worker, or for one to take the place of the last.
PATIENCE_SECONDS = 300.0
_CONNECT_SECONDS = 30

logger = logging.getLogger("planloop")


def require_ray() -> None:
    if not importlib.util.find_spec("ray"):
        raise ImportError('A Ray cluster needs an extra: pip install ".[ray]"')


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

    async def play(self, cell: Cell, allowance: float | None) -> tuple[Outcome, Files]:
        with tempfile.TemporaryDirectory(dir=self._scratch.name) as folder:
            outcome = await self._player.play(cell, Store(Path(folder)), allowance)
            return outcome, files_under(Path(folder))

    async def close(self) -> None:
        await self._player.commons.close()
        self._scratch.cleanup()


class _Pool:
    def __init__(
        self, shipment: Any, slots: int, store: Store, errored: Callable[[Cell, str], JsonObject]
    ) -> None:
        self._shipment, self._slots, self._store, self._errored = shipment, slots, store, errored
        #: The workers that are ready, with the runs that each is doing.
        self._load: Counter[Any] = Counter()
        self._starting: dict[Any, asyncio.Task[None]] = {}
        self._changed = asyncio.Condition()
        self._fault: str | None = None
        # Two retries never share a worker, so a run that kills workers cannot use up another's.
        self._retrying = asyncio.Lock()

    def add_worker(self) -> None:
        import ray

        options = {
            "num_cpus": 1,
            "max_concurrency": self._slots + 1,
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
                self._load[worker] = 0
            elif fault:
                self._fault = f"A worker could not be set up: {fault}"
            else:  # it was lost while it started
                self.add_worker()
            self._changed.notify_all()

    async def play(self, cell: Cell, allowance: float | None) -> Outcome:
        if outcome := await self._try(cell, allowance):
            return outcome
        async with self._retrying:
            for _ in range(ATTEMPTS - 1):
                if outcome := await self._try(cell, allowance):
                    return outcome
        return Outcome(self._errored(cell, f"Its worker was lost in each of {ATTEMPTS} attempts."))

    async def _try(self, cell: Cell, allowance: float | None) -> Outcome | None:
        from ray.exceptions import RayError

        worker = await self._least_busy()
        try:
            outcome, files = await worker.play.remote(cell, allowance)
        except RayError:
            self._replace(worker)
            return None
        finally:
            if worker in self._load:
                self._load[worker] -= 1
        write_files((self._store.folder / name, file) for name, file in files.items())
        assert isinstance(outcome, Outcome)
        return outcome

    async def _least_busy(self) -> Any:
        try:
            async with asyncio.timeout(PATIENCE_SECONDS), self._changed:
                await self._changed.wait_for(lambda: self._fault or self._load)
        except TimeoutError:
            self._fault = (
                f"No worker has been ready for {PATIENCE_SECONDS:g} seconds. Each needs a free "
                "CPU, and planloop installed. The results so far are kept."
            )
        if self._fault:
            raise SetupError(self._fault)
        worker = min(self._load, key=self._load.__getitem__)
        self._load[worker] += 1
        return worker

    def _replace(self, worker: Any) -> None:
        import ray

        if self._load.pop(worker, None) is not None:
            logger.warning("A worker was lost. Its unfinished runs are done again.")
            ray.kill(worker)  # it may only be out of reach, and must not go on spending
            self.add_worker()

    async def close(self) -> None:
        import ray

        for task in self._starting.values():
            task.cancel()
        idle = [worker.close.remote() for worker, busy in self._load.items() if not busy]
        with suppress(TimeoutError):
            await asyncio.wait_for(asyncio.gather(*idle, return_exceptions=True), 20)
        for worker in (*self._load, *self._starting):
            ray.kill(worker)


def _last_line(error: Exception) -> str:
    return str(error).strip().rpartition("\n")[2]


@asynccontextmanager
async def cluster(
    address: str,
    design: Design,
    at_once: Callable[[int], int],
    store: Store,
    errored: Callable[[Cell, str], JsonObject],
) -> AsyncIterator[tuple[Play, int]]:
    """Yields how to do a run, and how many to do at once, which `at_once` gives for the CPUs."""
    import ray

    shipment = _pickled(design)
    async with AsyncExitStack() as stack:
        if not ray.is_initialized():
            await _connect(address)
            stack.callback(ray.shutdown)
        cpus = max(int(ray.cluster_resources().get("CPU", 0)), 1)  # type: ignore[no-untyped-call]
        concurrency = at_once(cpus)
        pool = _Pool(ray.put(shipment), concurrency, store, errored)
        stack.push_async_callback(pool.close)
        for _ in range(min(cpus, concurrency)):
            pool.add_worker()
        yield pool.play, concurrency


def _pickled(design: Design) -> bytes:
    from ray import cloudpickle

    shipment = pack(design)
    try:
        return bytes(cloudpickle.dumps(shipment))
    except Exception as error:
        raise SetupError(
            f"The suite or an arm cannot be sent to workers ({describe(error)}). Define the suite "
            "in a Python file, and give that file's name: each worker then loads it itself."
        ) from None


async def _connect(address: str) -> None:
    import ray

    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    try:
        # Ray itself would go on trying a wrong address for many minutes.
        if found := re.fullmatch(r"(?:ray://)?\[?([\w.:-]+?)\]?:(\d+)", address):
            opening = asyncio.open_connection(found[1], int(found[2]))
            (await asyncio.wait_for(opening, _CONNECT_SECONDS))[1].close()
        await in_thread(ray.init, address, log_to_driver=False, logging_level=logging.ERROR)
    except Exception as error:
        raise SetupError(f"No Ray cluster answers at {address}: {describe(error)}") from None
