"""Bridges between synchronous and asynchronous code."""

import asyncio
import concurrent.futures
import contextlib
import contextvars
import inspect
import math
import os
import threading
import time
from collections import OrderedDict, deque
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

T = TypeVar("T")

_loops: list[asyncio.AbstractEventLoop] = []
_loops_lock = threading.Lock()
_here = threading.local()

#: Where `in_thread` lists work that goes on after its caller was cancelled, by its value and error.
abandoned: contextvars.ContextVar[list[asyncio.Future[Any]]] = contextvars.ContextVar("abandoned")

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_loops.clear)  # their threads did not come along


def run_sync(coroutine: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine on the shared background loop, and wait for it.

    This works where the caller's own loop is running, as in Jupyter. Ctrl-C cancels the coroutine,
    waits for it to clean up, and is then raised here.
    """
    loop = _background_loop()
    done: concurrent.futures.Future[T] = concurrent.futures.Future()

    async def report() -> None:
        try:
            done.set_result(await coroutine)
        except BaseException as error:  # belongs to the waiting thread, and must not end the loop
            done.set_exception(error)

    task = asyncio.run_coroutine_threadsafe(report(), loop)
    try:
        # In short waits: a signal that lands on another thread does not wake an endless one.
        while not done.done():
            concurrent.futures.wait([done], timeout=0.1)
    except KeyboardInterrupt:
        task.cancel()
        concurrent.futures.wait([done], timeout=10)
        raise
    return done.result()


def new_loop() -> asyncio.AbstractEventLoop:
    """On Windows, Jupyter makes a loop that cannot start processes the default."""
    loop: asyncio.AbstractEventLoop = getattr(
        asyncio, "ProactorEventLoop", asyncio.new_event_loop
    )()
    return loop


def _background_loop() -> asyncio.AbstractEventLoop:
    # An async tool that calls `agent.run` blocks its own loop, so it gets the next one down.
    depth: int = getattr(_here, "depth", -1) + 1
    with _loops_lock:
        if depth == len(_loops):
            _loops.append(new_loop())
            serving = (_loops[depth], depth)
            threading.Thread(target=_serve, args=serving, name="planloop", daemon=True).start()
        return _loops[depth]


def _serve(loop: asyncio.AbstractEventLoop, depth: int) -> None:
    _here.depth = depth
    loop.run_forever()


async def in_thread(function: Callable[..., T], /, *args: Any, **kwargs: Any) -> T:
    """Run blocking code in a daemon thread, so that code that hangs cannot keep Python alive."""
    loop = asyncio.get_running_loop()
    done: asyncio.Future[tuple[Any, BaseException | None]] = loop.create_future()

    def deliver(outcome: tuple[Any, BaseException | None]) -> None:
        if not done.done():
            done.set_result(outcome)

    def work() -> None:
        outcome: tuple[Any, BaseException | None]
        try:
            outcome = function(*args, **kwargs), None
        except StopIteration as error:  # a coroutine cannot raise this
            outcome = None, RuntimeError(f"the function raised {error!r}")
        except BaseException as error:
            outcome = None, error
        with contextlib.suppress(RuntimeError):  # the loop has closed, so nobody is waiting
            loop.call_soon_threadsafe(deliver, outcome)

    threading.Thread(target=contextvars.copy_context().run, args=(work,), daemon=True).start()
    try:
        value, error = await asyncio.shield(done)
    except asyncio.CancelledError:
        abandoned.get([]).append(done)
        raise
    if error is not None:
        raise error
    result: T = value
    return result


async def call_any(function: Callable[..., Any], /, *args: Any) -> Any:
    """Call a user's function, sync or async, without blocking the loop."""
    result = function(*args) if is_async(function) else await in_thread(function, *args)
    return await result if inspect.isawaitable(result) else result


def being_cancelled() -> bool:
    """Whether a CancelledError here is meant for this task, not leaked by code that it ran."""
    task = asyncio.current_task()
    return task is not None and task.cancelling() > 0


def is_async(function: Callable[..., Any]) -> bool:
    return inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(
        type(function).__call__
    )


class LoopThread:
    """An event loop for objects that belong to one, as Playwright's do, but are used from many."""

    def __init__(self, name: str) -> None:
        self._loop = new_loop()
        threading.Thread(target=self._serve, name=name, daemon=True).start()

    def _serve(self) -> None:
        self._loop.run_forever()
        left = asyncio.all_tasks(self._loop)
        for task in left:
            task.cancel()
        if left:
            self._loop.run_until_complete(asyncio.wait(left, timeout=5))
        self._loop.close()

    async def call(self, coroutine: Coroutine[Any, Any, T]) -> T:
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(coroutine, self._loop))

    def wait(self, coroutine: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    def close(self) -> None:
        self._loop.call_soon_threadsafe(self._loop.stop)


class RateLimiter:
    """At most `count` starts in any `seconds`, from any thread."""

    def __init__(self, count: int, seconds: float) -> None:
        self._starts = deque([-math.inf] * count, maxlen=count)
        self._seconds, self._lock = seconds, threading.Lock()

    async def wait(self) -> None:
        while True:
            with self._lock:
                if (left := self._starts[0] + self._seconds - time.monotonic()) <= 0:
                    self._starts.append(time.monotonic())
                    return
            await asyncio.sleep(left)


class Slots:
    """A first-come, first-served semaphore for any thread. asyncio's own belongs to one loop."""

    def __init__(self, count: int) -> None:
        self._free = count
        self._lock = threading.Lock()
        self._waiting: OrderedDict[asyncio.Future[None], None] = OrderedDict()

    @property
    def is_wanted(self) -> bool:
        return bool(self._waiting)

    async def __aenter__(self) -> None:
        await self.acquire()

    async def acquire(self) -> None:
        with self._lock:
            if self._free:
                self._free -= 1
                return
            turn = asyncio.get_running_loop().create_future()
            self._waiting[turn] = None
        try:
            await turn
        except asyncio.CancelledError:
            with self._lock:
                granted = turn not in self._waiting
                self._waiting.pop(turn, None)
            if granted:  # the slot came at the same moment as the cancel
                self.release()
            raise

    async def __aexit__(self, *exception: object) -> None:
        self.release()

    def release(self) -> None:
        with self._lock:
            while self._waiting:
                turn, _ = self._waiting.popitem(last=False)
                try:
                    turn.get_loop().call_soon_threadsafe(_grant, turn)
                except RuntimeError:  # its loop has closed
                    continue
                return
            self._free += 1


def _grant(turn: asyncio.Future[None]) -> None:
    if not turn.done():
        turn.set_result(None)
