import os
import sys
import time
from pathlib import Path

from planloop import Agent
from tests.support import Script

HERE = Path(__file__).parent


class Raw:
    """Commands for the raw server, and the processes that they started."""

    def __init__(self, folder):
        self.file = folder / "pids"
        self.hanging = folder / "pids.hanging"

    def command(self, *mode):
        return [sys.executable, "-S", str(HERE / "raw_server.py"), str(self.file), *mode]

    def starts(self):
        return len(self.file.read_text().splitlines()) if self.file.exists() else 0

    def alive(self):
        return [pid for pid in map(int, self.file.read_text().split()) if _runs(pid)]


def _runs(pid):
    try:
        os.kill(pid, 0)
        return sys.platform != "linux" or ") Z " not in Path(f"/proc/{pid}/stat").read_text()
    except (ProcessLookupError, FileNotFoundError):
        return False


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def caller(toolset, *calls, **options):
    """An agent that makes these calls, each a name or a (name, arguments) pair, and its results."""
    results = []

    async def strategy(ctx, task):
        for call in calls:
            results.append(await (ctx.call(call) if isinstance(call, str) else ctx.call(*call)))
        return "done"

    return Agent(Script(), tools=[toolset], strategy=strategy, **options), results


def results_of(toolset, *calls):
    agent, results = caller(toolset, *calls)
    run = agent.run("Go")
    assert run.status == "finished", run.reason
    return results
