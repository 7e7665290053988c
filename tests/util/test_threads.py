import asyncio
import threading

import pytest

from planloop.util.threads import LoopThread


async def test_a_loop_thread_serves_sync_and_async_callers_and_cancels_what_is_left():
    thread, started = LoopThread("under-test"), threading.Event()

    async def name():
        return threading.current_thread().name

    async def forever():
        started.set()
        await asyncio.Event().wait()

    assert thread.wait(name()) == await thread.call(name()) == "under-test"
    left = asyncio.ensure_future(thread.call(forever()))
    await asyncio.to_thread(started.wait)
    thread.close()
    with pytest.raises(asyncio.CancelledError):
        await left
