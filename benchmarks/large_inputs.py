"""A task over many records, and one among many tools. Scripted, with four characters as a token.

Usage: python benchmarks/large_inputs.py
"""

import resource
import subprocess
import sys
import time

from planloop import Agent, tool

VERBS = "get list create update delete search count archive export assign".split()  # noqa: SIM905
LOOK = "rows = sales(); print(rows)"
SUM = "finish(sum(row['cents'] for row in rows if row['region'] == 'north'))"


def records(count):
    @tool(read_only=True)
    def sales():
        """Every sale."""
        return [{"id": n, "region": ("north", "south")[n % 2], "cents": 250} for n in range(count)]

    return [sales], "Add up the sales in the north.", [LOOK, SUM], str(count * 125)


def tools(count):
    def act(id: str, limit: int = 10) -> str:
        return id

    named = [(VERBS[n % 10], f"kind{n // 10}") for n in range(count)]
    made = [tool(act, name=f"{v}_{k}", description=f"{v} a record of {k}.") for v, k in named]
    return made, "Archive the kind1 record r-7.", ["finish(archive_kind1('r-7'))"], "r-7"


def measure(made, task, programs, answer):
    sent = []

    async def model(messages):
        sent.append(sum(len(message.content) for message in messages) // 4)
        return f"```python\n{programs[len(sent) - 1]}\n```"

    started = time.perf_counter()
    run = Agent(model, tools=made).run(task)
    assert run.answer == answer, run.reason
    seconds, peak = (
        time.perf_counter() - started,
        resource.getrusage(resource.RUSAGE_SELF).ru_maxrss,
    )
    print(f"{sum(sent):,} input tokens, {seconds:.2f} s, {peak // 1024} MB")


if __name__ == "__main__":
    if sys.argv[1:]:
        measure(*globals()[sys.argv[1]](int(sys.argv[2])))
    else:
        for kind, counts in (("records", (100, 10_000, 100_000)), ("tools", (20, 500, 5000))):
            for count in counts:
                print(f"{count:,} {kind}: ", end="", flush=True)
                subprocess.run([sys.executable, __file__, kind, str(count)], check=True)
