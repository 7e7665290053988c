"""Does a benchmark's runs on a Ray cluster, whose workers share no disk with the leader.

A worker writes nothing that lasts: it returns a run's line and trace, and the leader stores them.
So a run that is lost with its worker is simply done again.
"""

import asyncio
import importlib.util
import logging
import math
import os
import pickle
import re
import stat
import tempfile
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

from planloop._version import VERSION
from planloop.agent.setup import SetupError
from planloop.bench.runner.arms import code_paths
from planloop.bench.runner.ledger import Ledger
from planloop.bench.runner.player import Cell, Design, Outcome, Play, Player
from planloop.bench.suites.environment import file_of, relocated
from planloop.bench.suites.loader import from_python
from planloop.core.status import describe
from planloop.trace.folder import FolderStore
from planloop.util.threads import in_thread
from planloop.util.values import JsonObject

MAX_BYTES, MAX_FILES = 500_000_000, 50_000
_PASSED_OVER = {"__pycache__", "node_modules"}

#: Each file's mode and content, by its path.
Files: TypeAlias = dict[str, tuple[int, bytes]]


@dataclass(frozen=True)
class Shipment:
    #: Its suite is left out if `source` can make it again.
    design: Design
    source: str | None
    #: The leader's kits of the tasks that were chosen, by id.
    kits: dict[str, object]
    files: Files
    folder: Path
    version: str = VERSION

    def unpack(self, root: Path) -> tuple[Design, Callable[[Path], Path]]:
        """Write the files under `root`, each at its path on the leader, and move to that folder."""
        if self.version != VERSION:
            raise SetupError(f"A worker has planloop {VERSION}, and this machine {self.version}.")

        def locate(path: Path) -> Path:
            whole = Path(os.path.normpath(self.folder / path))
            return root / whole.relative_to(whole.anchor)

        write_files((locate(Path(name)), file) for name, file in self.files.items())
        locate(self.folder).mkdir(parents=True, exist_ok=True)
        os.chdir(locate(self.folder))
        if not self.source:
            return self.design, locate
        suite = from_python(relocated(self.source, locate))
        suite.tasks = [replace(t, _kit=self.kits[t.id]) for t in suite.tasks if t.id in self.kits]  # type: ignore[arg-type]
        return replace(self.design, suite=suite), locate


def pack(design: Design) -> Shipment:
    suite, arms = design.suite, [*design.arms, *filter(None, [design.judge])]
    paths = {path for kit in {task._kit for task in suite.tasks} for path in kit.paths}
    paths |= {path for arm in arms for path in code_paths(arm.model, arm.strategy, arm.approve)}
    if suite._source:  # what its code reads cannot be known, so all beside it goes
        paths.add(file_of(suite._source).parent)
        design = replace(design, suite=None)  # type: ignore[arg-type]
    kits: dict[str, object] = {task.id: task._kit for task in suite.tasks if suite._source}
    return Shipment(design, suite._source, kits, _within_limits(sorted(paths)), Path.cwd())


def _within_limits(paths: list[Path]) -> Files:
    files: Files = {}
    size = 0
    for path in paths:
        for file in _files_in(path):
            size += file.stat().st_size * (str(file) not in files)
            if size > MAX_BYTES or len(files) == MAX_FILES:
                raise SetupError(
                    f"With {path}, the suite's files are over the {MAX_BYTES:,} bytes or "
                    f"{MAX_FILES:,} files that can be sent to workers."
                )
            files[str(file)] = _read(file)
    return files


def _files_in(path: Path) -> Iterator[Path]:
    """Hidden files, which hold keys, stay here. So do environments and earlier results."""
    if path.is_file():
        yield path
    for folder, below, names in os.walk(path):
        is_own = folder != str(path) and {"pyvenv.cfg", "bench.json"} & set(names)
        below[:] = [] if is_own else [n for n in below if n[0] != "." and n not in _PASSED_OVER]
        found = (Path(folder, name) for name in names if name[0] != "." and not is_own)
        yield from filter(Path.is_file, found)


def _read(file: Path) -> tuple[int, bytes]:
    return stat.S_IMODE(file.stat().st_mode), file.read_bytes()


def files_under(folder: Path) -> Files:
    """All that a run left in a store. A link is not followed."""
    found = (Path(above, name) for above, _, names in os.walk(folder) for name in names)
    plain = (file for file in found if file.is_file() and not file.is_symlink())
    return {file.relative_to(folder).as_posix(): _read(file) for file in plain}


def write_files(files: Iterable[tuple[Path, tuple[int, bytes]]]) -> None:
    for path, (mode, content) in files:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.touch(mode=mode | stat.S_IWUSR)
        path.write_bytes(content)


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
            outcome = await self._player.play(cell, FolderStore(Path(folder)))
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


_CONNECT_SECONDS = 30


def require_ray() -> None:
    if not importlib.util.find_spec("ray"):
        raise ImportError('A Ray cluster needs an extra: pip install ".[ray]"')


@asynccontextmanager
async def cluster(
    address: str,
    design: Design,
    at_once: Callable[[int], int],
    books: Books,
) -> AsyncIterator[tuple[Play, int]]:
    """Yields how to do a run, and how many to do at once, which `at_once` gives for the CPUs."""
    import ray

    shipment = _pickled(design)
    async with AsyncExitStack() as stack:
        if not ray.is_initialized():
            await _connect(address)
            stack.callback(ray.shutdown)
        cpus = max(int(ray.cluster_resources().get("CPU", 0)), 1)
        concurrency = at_once(cpus)
        pool = Pool(ray.put(shipment), concurrency, books)
        stack.push_async_callback(pool.close)
        for _ in range(min(cpus, concurrency)):
            pool.add_worker()
        yield pool.play, concurrency


def _pickled(design: Design) -> bytes:
    from ray import cloudpickle

    shipment = pack(design)
    try:
        return bytes(cloudpickle.dumps(shipment))  # type: ignore[no-untyped-call]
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
