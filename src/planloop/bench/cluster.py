"""Joins a Ray cluster, to do a benchmark's runs on it."""

import asyncio
import importlib.util
import logging
import os
import re
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager

from planloop.agent.setup import SetupError
from planloop.bench.playing import Design
from planloop.bench.scheduling import Play
from planloop.bench.shipping import pack
from planloop.bench.workers import Books, Pool
from planloop.core.status import describe
from planloop.util.threads import in_thread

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
