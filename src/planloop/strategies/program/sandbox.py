"""An interpreter with no files, network or processes, whose variables outlast each program."""

import asyncio
import json
import math
import os
import re
import signal
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from typing import Any, Self, TypeVar, cast

from planloop.strategies.program.pool import shared_pool
from planloop.strategies.program.rewrite import MAX_ARGUMENT_DEPTH, TOO_LARGE

T = TypeVar("T")

MAX_SECONDS = 5
MAX_MEMORY = 512 * 2**20
MAX_DEPTH = 500
MAX_OUTPUT = 5_000_000
#: In characters, about.
MAX_ARGUMENT_SIZE = 20_000_000

# How long a program waits for its host before it gives its worker to another that needs one.
_PARK_AFTER = 0.02
# The interpreter's strings are UTF-8, which has no lone surrogates, as a file's name may. Inside
# it, the last private-use characters stand in for them.
_SURROGATE = re.compile("[\ud800-\udfff]")
_TO_STAND_IN = 0x10F800 - 0xD800


@dataclass(frozen=True, kw_only=True)
class HostCall:
    """A program's call of a function that the interpreter does not have."""

    name: str
    args: Sequence[Any]
    kwargs: dict[str, Any]
    #: It reaches for the clock, a file, a module or the like.
    is_system: bool
    #: The name of the source that makes it, and the byte there.
    file: str
    offset: int


class Raise(Exception):
    """From a host function: raise this error in the program."""

    def __init__(self, error: BaseException) -> None:
        self.error = error


@dataclass(frozen=True, kw_only=True)
class Fault:
    """Why a source did not run to its end."""

    #: `raised`, `limit` or `crashed`. After the last two, the interpreter is gone.
    state: str
    error: str
    #: The source and line of each frame, outermost first.
    frames: Sequence[tuple[str, int]] = ()


@dataclass
class Memory:
    """An interpreter's variables between programs. They are never stored in a trace."""

    dump: bytes | None = None
    #: How many sources it has been given.
    sources: int = 0
    #: The lone surrogates that it has been given, by the characters that stand in for them.
    surrogates: dict[int, int] = field(default_factory=dict)


@dataclass
class _Output:
    pieces: list[str] = field(default_factory=list)
    size: int = 0


class Sandbox:
    """Holds a worker while it is open, except when its program waits and another needs one."""

    def __init__(self, memory: Memory, utc_offset: int = 0) -> None:
        self._pool, self._memory, self._utc_offset = shared_pool(), memory, utc_offset
        self._sources = memory.sources
        self._output = _Output()
        self._held = ExitStack()
        self._has_place = False
        self._session: Any = None
        self._pid: int | None = None
        self._job: Future[Any] | None = None
        #: The suspended program: live in the worker, or as bytes while it is parked.
        self._snapshot: Any = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        if not self._has_place:
            return
        self._has_place = False
        if (job := self._job) and not job.done():  # the run was cancelled in the middle of it
            self._kill()
            job.add_done_callback(lambda _: self._check_in())
        else:
            self._pool.submit(self._check_in)

    @property
    def next_file(self) -> str:
        """The name that the next source will have in calls and faults."""
        return f"<python-input-{self._sources}>"

    @property
    def output(self) -> str:
        return self._restored("".join(self._output.pieces))

    async def run(
        self,
        source: str,
        functions: Sequence[str],
        host: Callable[[HostCall], Awaitable[Any]],
    ) -> Fault | None:
        """Run a source. What `host` raises abandons it."""
        monty, inputs = self._pool.monty, {name: _stub(name) for name in functions}
        self._sources += 1
        try:
            call = await self._in_worker(lambda: self._start(source, inputs))
            while isinstance(call, HostCall):
                answer = await self._while_parkable(host, call)
                call = await self._in_worker(lambda: self._resume(answer))  # noqa: B023
        except monty.MontyError as error:
            return self._fault(error)
        return None

    async def keep(self) -> None:
        """Keep the variables for the next program. If they cannot be had, the old ones stay."""
        with suppress(self._pool.monty.MontyError):
            self._memory.dump = await self._in_worker(lambda: self._session.dump())
            self._memory.sources = self._sources

    async def _in_worker(self, function: Callable[[], T]) -> T:
        if not self._has_place:
            await self._pool.places.acquire()
            self._has_place = True
        job: Future[T] = self._pool.submit(function)
        self._job = job
        return await asyncio.wrap_future(job)

    async def _while_parkable(
        self, host: Callable[[HostCall], Awaitable[Any]], call: HostCall
    ) -> dict[str, Any]:
        """Without parking, programs that wait for sub-agents could hold every worker for ever."""
        loop = asyncio.get_running_loop()
        parking: Future[None] | None = None
        timer: asyncio.TimerHandle

        def park_if_wanted() -> None:
            nonlocal timer, parking
            if self._pool.places.is_wanted:
                self._has_place, parking = False, self._pool.submit(self._park)
            else:
                timer = loop.call_later(_PARK_AFTER, park_if_wanted)

        timer = loop.call_later(_PARK_AFTER, park_if_wanted)
        try:
            answer = {"return_value": await host(call)}
        except Raise as raised:
            answer = {"exception": raised.error}
        finally:
            timer.cancel()
        if parking:
            await asyncio.shield(asyncio.wrap_future(parking))
        return answer

    # What follows runs in the pool's threads, one at a time.

    def _check_out(self) -> None:
        policy: dict[str, Any] = dict.fromkeys(("datetime", "sleep", "random_start"), "call_host")
        checkout = self._pool.workers.checkout(
            limits={
                "max_feed_duration_secs": MAX_SECONDS,
                "max_memory": MAX_MEMORY,
                "max_recursion_depth": MAX_DEPTH,
                "max_suspensions": 2**31,  # the host counts them, by kind
            },
            os_policy=policy | {"timezone": {"offset_seconds": self._utc_offset}},
        )
        self._session = self._held.enter_context(checkout)
        self._pid = self._session.worker_pid

    def _check_in(self) -> None:
        self._session = self._pid = None
        try:
            self._held.close()
        finally:
            self._pool.places.release()

    def _park(self) -> None:
        try:
            self._snapshot = self._snapshot.dump()
        finally:
            self._check_in()

    def _start(self, source: str, inputs: dict[str, Any]) -> Any:
        if not self._pid:
            self._check_out()
            if self._memory.dump:
                self._session.load_session(self._memory.dump)
        return self._next(
            self._session.feed_start(source, inputs=inputs, print_callback=self._print)
        )

    def _resume(self, answer: dict[str, Any]) -> Any:
        if isinstance(self._snapshot, bytes):
            self._check_out()
            self._snapshot = self._session.load_snapshot(self._snapshot, print_callback=self._print)
        return self._next(self._snapshot.resume(self._passable(answer)))

    def _passable(self, answer: dict[str, Any]) -> dict[str, Any]:
        text = json.dumps(answer, ensure_ascii=False, default=str)
        table = {ord(one): ord(one) + _TO_STAND_IN for one in _SURROGATE.findall(text)}
        self._memory.surrogates |= {new: old for old, new in table.items()}
        return _translated(answer, table)

    def _restored(self, value: T) -> T:
        return _translated(value, self._memory.surrogates)

    def _next(self, snapshot: Any) -> Any:
        monty = self._pool.monty
        while not isinstance(snapshot, monty.MontyComplete):
            if isinstance(snapshot, monty.NameLookupSnapshot):
                snapshot = snapshot.resume()  # with no value, which raises NameError
                continue
            try:
                args, kwargs = self._restored(self._plain([snapshot.args, snapshot.kwargs]))
            except ValueError as error:
                snapshot = snapshot.resume({"exception": error})
                continue
            self._snapshot = snapshot
            return HostCall(
                name=str(snapshot.function_name),
                args=args,
                kwargs=kwargs,
                is_system=snapshot.is_os_function,
                file=snapshot.position.filename,
                offset=snapshot.position.start,
            )
        return None

    def _plain(self, whole: Any) -> Any:
        """A value with the program's own objects as dicts of their fields. Raises ValueError.

        Its size is counted here, since a list that holds one part many times is small only
        until it is written out.
        """
        sizes: dict[int, int] = {}
        proxy = self._pool.monty.MontyClassProxy
        fields: dict[int, Any] = {}

        def parts(value: Any) -> Any:
            if isinstance(value, proxy):
                return fields.setdefault(id(value), value.attributes)
            return value

        def size(value: Any, depth: int) -> int:
            value = parts(value)
            if not isinstance(value, dict | list | tuple):
                return 1 + (len(value) if isinstance(value, str | bytes) else 0)
            if id(value) not in sizes and depth < MAX_ARGUMENT_DEPTH:
                items = value.values() if isinstance(value, dict) else value
                sizes[id(value)] = 1 + sum(size(item, depth + 1) for item in items)
            if sizes.get(id(value), math.inf) > MAX_ARGUMENT_SIZE:
                raise ValueError(TOO_LARGE)
            return sizes[id(value)]

        def plain(value: Any) -> Any:
            value = parts(value)
            if isinstance(value, dict):
                return {key: plain(item) for key, item in value.items()}
            return list(map(plain, value)) if isinstance(value, list | tuple) else value

        size(whole, 0)
        return plain(whole) if fields else whole

    def _print(self, stream: str, text: str) -> None:
        self._output.size += len(text)
        if self._output.size <= MAX_OUTPUT:
            self._output.pieces.append(text)
        else:
            self._kill()  # an exception from here could be caught

    def _kill(self) -> None:
        pid, self._pid = self._pid, None
        if pid:
            with suppress(OSError):
                os.kill(pid, signal.SIGTERM)

    def _fault(self, error: Any) -> Fault:
        monty = self._pool.monty
        if self._output.size > MAX_OUTPUT:
            return Fault(state="limit", error=f"It printed over {MAX_OUTPUT:,} characters.")
        too_slow = f"It computed for over {MAX_SECONDS} seconds."
        if isinstance(error, monty.MontyCrashedError):
            if error.timed_out:
                return Fault(state="limit", error=too_slow)
            return Fault(state="crashed", error="The process that ran it crashed.")
        if not isinstance(error, monty.MontyRuntimeError | monty.MontySyntaxError):
            return Fault(state="crashed", error=f"A value could not be passed to it: {error}")
        frames = [(frame.filename, frame.line) for frame in error.traceback()]
        # A program may raise the same errors itself, and only monty's words tell them apart.
        at_limit = "limit exceeded" in error.display("msg")
        if at_limit and isinstance(error.exception(), TimeoutError):
            return Fault(state="limit", error=too_slow, frames=frames)
        if at_limit and isinstance(error.exception(), MemoryError):
            too_large = f"It needed over {MAX_MEMORY // 2**20} MB of memory."
            return Fault(state="limit", error=too_large, frames=frames)
        return Fault(state="raised", error=self._restored(error.display("type-msg")), frames=frames)


def _translated(whole: T, table: dict[int, int]) -> T:
    def part(value: Any) -> Any:
        if isinstance(value, str):
            return value.translate(table)
        if isinstance(value, dict):
            return {part(key): part(item) for key, item in value.items()}
        if isinstance(value, BaseException):
            return type(value)(*part(value.args))
        if isinstance(value, list | tuple):
            return (list if isinstance(value, list) else tuple)(map(part, value))
        return value

    return cast(T, part(whole)) if table else whole


def _stub(name: str) -> Callable[[], None]:
    """Monty knows a host function by its name alone."""

    def function() -> None: ...

    function.__name__ = name
    return function
