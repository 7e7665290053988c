"""What each strategy costs as a task grows, and how long parallel steps take.

The model is scripted, so this measures the runtime and its prompts, not a model's skill. It sits
behind a loopback Chat Completions server that counts each word and punctuation mark as a token.

Usage: python benchmarks/strategies.py
"""

import asyncio
import json
import re
import statistics
import time

from aiohttp import web

from planloop import Agent, tool

STRATEGIES = ("react", "rewoo", "plan-execute", "auto")
FILLER = "The entry was checked, stamped and filed in the usual way. " * 5


@tool(read_only=True)
def follow(entry: int) -> dict[str, int | str]:
    """Read an entry of the ledger, which names the next one."""
    return {"next": entry + 1, "note": FILLER}


def script(strategy: str, steps: int) -> list[dict]:
    """The replies of a model that makes no mistake."""
    if strategy == "auto":
        program = f"n = 0\nfor _ in range({steps}):\n    n = follow(n)['next']\nfinish(n)"
        return [{"content": f"```python\n{program}\n```"}]
    if strategy == "react":
        calls = [{"name": "follow", "arguments": json.dumps({"entry": n})} for n in range(steps)]
        work = [{"tool_calls": [{"id": f"c{n}", "function": f}]} for n, f in enumerate(calls)]
    else:
        plan = [
            {"id": f"E{n + 1}", "tool": "follow", "args": {"entry": f"#E{n}[next]" if n else 0}}
            for n in range(steps)
        ]
        work = [{"content": json.dumps(plan)}]
    return [*work, {"content": str(steps)}]


def count_tokens(value: object) -> int:
    return len(re.findall(r"\w+|[^\w\s]", json.dumps(value)))


async def costs() -> None:
    replies: list[dict] = []

    async def answer(request: web.Request) -> web.Response:
        body, message = await request.json(), replies.pop(0)
        read = count_tokens([body["messages"], body.get("tools")])
        usage = {"prompt_tokens": read, "completion_tokens": count_tokens(message)}
        return web.json_response({"choices": [{"message": message}], "usage": usage})

    app = web.Application()
    app.router.add_post("/chat/completions", answer)
    runner = web.AppRunner(app)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    model = f"chat:scripted@http://127.0.0.1:{runner.addresses[0][1]}"

    print("Scripted model. Model calls / input tokens:\n")
    print(f"{'steps':>5}", *(f"{strategy:>14}" for strategy in STRATEGIES))
    tokens: dict[str, list[int]] = {strategy: [] for strategy in STRATEGIES}
    for steps in range(1, 21):
        row = []
        for strategy in STRATEGIES:
            replies[:] = script(strategy, steps)
            run = await Agent(model, tools=[follow], strategy=strategy).arun("Follow the ledger.")
            assert (run.status, run.usage.tool_calls) == ("finished", steps), run.reason
            tokens[strategy].append(run.usage.input_tokens)
            row.append(f"{run.usage.llm_calls} / {run.usage.input_tokens:,}")
        print(f"{steps:>5}", *(f"{cell:>14}" for cell in row))
    await runner.cleanup()

    print("\nInput tokens that one more step adds (steady if linear, rising if quadratic):")
    for strategy, counts in tokens.items():
        added = [f"step {n}: {counts[n - 1] - counts[n - 2]:,}" for n in (2, 10, 20)]
        print(f"{strategy:>13}", *added, sep="   ")


async def parallel_steps() -> None:
    @tool(read_only=True)
    def blocking(n: int) -> int:
        time.sleep(0.2)
        return n

    @tool(read_only=True)
    async def awaiting(n: int) -> int:
        await asyncio.sleep(0.2)
        return n

    print("\nEight independent read-only steps of 200 ms, whole run, median of 9:")
    for function in (blocking, awaiting):
        plan = json.dumps([{"tool": function.__name__, "args": {"n": n}} for n in range(8)])
        seconds = []
        for _ in range(9):
            replies = iter([plan, "done"])
            agent = Agent(
                lambda _, replies=replies: next(replies), tools=[function], strategy="rewoo"
            )
            started = time.perf_counter()
            run = await agent.arun("Do all eight.")
            seconds.append(time.perf_counter() - started)
            assert run.usage.tool_calls == 8
        print(f"{function.__name__:>13}   {statistics.median(seconds) * 1000:.0f} ms")


if __name__ == "__main__":
    asyncio.run(costs())
    asyncio.run(parallel_steps())
