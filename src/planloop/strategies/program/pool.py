"""The worker processes that run programs, shared by every run in this process."""

import importlib.util
import os
import shutil
import sys
import tempfile
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from types import ModuleType
from typing import Any, TypeVar

from planloop.util.threads import Slots

T = TypeVar("T")

WORKERS = min(max(os.cpu_count() or 0, 4), 16)

# A backstop for a worker that neither computes nor answers.
_SILENT_SECONDS = 120


class Pool:
    """Hands out places, one for each worker, to runs on any thread's event loop.

    It drives monty's blocking interface from threads. The asynchronous one calls into Python from
    threads of its own, which aborts an interpreter that is shutting down.
    """

    def __init__(self, monty: ModuleType) -> None:
        self.monty: Any = monty
        self.workers = self.monty.Monty(
            min_processes=0,
            max_processes=WORKERS,
            request_timeout=_SILENT_SECONDS,
            # Where it can be had, processor time: a busy machine then stops no sound program.
            execution_clock="cpu" if sys.platform == "linux" else "wall",
        ).__enter__()
        self._threads = ThreadPoolExecutor(WORKERS, "planloop-program")
        self.places = Slots(WORKERS)

    def submit(self, function: Callable[[], T]) -> Future[T]:
        return self._threads.submit(function)


#: By process id. A forked child keeps its parent's, since dropping it would end the workers.
_pools: dict[int, Pool] = {}
_pools_lock = threading.Lock()


def shared_pool() -> Pool:
    with _pools_lock:
        if os.getpid() not in _pools:
            _pools[os.getpid()] = Pool(_load_monty(afresh=bool(_pools)))
        return _pools[os.getpid()]


def _load_monty(*, afresh: bool) -> ModuleType:
    monty = importlib.import_module("pydantic_monty._monty")
    if not afresh:
        return monty
    # Monty starts its threads once, and they do not survive a fork, so a child would wait on them
    # for ever. A second copy of the library starts its own.
    with tempfile.TemporaryDirectory() as folder:
        copy = shutil.copy(str(monty.__file__), folder)
        spec = importlib.util.spec_from_file_location(monty.__name__, copy)
        assert spec is not None and spec.loader is not None
        monty = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(monty)
    return monty
