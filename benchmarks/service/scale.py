"""A conversation of 500 turns in a 4,000-token window, and the time to make an agent. Scripted.

Usage: python -m benchmarks.service.scale
"""

import statistics
import tempfile
import time
from pathlib import Path

from planloop import Agent, Model
from tests.postgres import postgres_server
from tests.support import program

WINDOW = 4000


def converse(store):
    longest = 0

    async def model(messages):
        nonlocal longest
        longest = max(longest, sum(len(message.content) for message in messages) // 4)
        number = messages[-1].content.rpartition("#")[2]
        return program(f"finish('Your order is on its way. ' * 8 + ship({number}))")

    async def ship(order: int) -> str:
        return f"parcel-{order}"

    agent = Agent(Model(model, context_tokens=WINDOW), tools=[ship], store=store)
    after, seconds, sizes = None, [], []
    for turn in range(1, 501):
        started = time.perf_counter()
        run = agent.run("Please send it soon. " * 8 + f"Ship #{turn}", after=after)
        seconds.append(time.perf_counter() - started)
        assert run.status == "finished", run.reason
        after = run.id
        sizes.append(sum(map(len, agent._store.read(run.id))))
    for turn in (50, 500):
        took = statistics.median(seconds[turn - 10 : turn]) * 1000
        print(f"  turn {turn}: {sizes[turn - 1]:,} bytes, {took:.0f} ms")
    print(f"  in all: {sum(sizes):,} bytes; the longest prompt has {longest:,} tokens")


def make_agents():
    """Each request has closures of its own, as when they hold its session."""
    source = "def tools(session):\n" + "".join(
        f"    def tool_{n}(name_{n}: str, count: int = {n}, tags: list[str] = ()) -> dict:\n"
        f'        """Look up number {n}."""\n        return session\n'
        for n in range(80)
    )
    exec(source + f"    return [{', '.join(f'tool_{n}' for n in range(80))}]", names := {})
    times = []
    for _ in range(51):
        started = time.perf_counter()
        Agent("chat:m@http://127.0.0.1:9/v1", tools=names["tools"]({}))
        times.append((time.perf_counter() - started) * 1000)
    print(
        f"An agent of 80 tools: {times[0]:.0f} ms at first, then {statistics.median(times[1:]):.1f}"
    )


if __name__ == "__main__":
    make_agents()
    with tempfile.TemporaryDirectory() as folder, postgres_server(durable=True) as server:
        for name, store in (("A folder", Path(folder)), ("Postgres", server)):
            print(name)
            converse(store)
