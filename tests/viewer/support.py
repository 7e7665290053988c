"""Scripted runs to look at, and a way to write traces by hand."""

import base64
import json
import shutil
from functools import cache
from pathlib import Path
from types import SimpleNamespace

from planloop import Agent, Budget, Model, ToolError, ToolResult, tool
from planloop.trace.folder import FolderStore, read_trace, stored_file
from planloop.viewer.runs import Follower
from tests.support import ChatServer, Script, act, completion, plan, program, serving, step

#: One pixel.
IMAGE = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGNgYPgPAAEDAQAIicLsAAAAAElFTkSuQmCC"
)
TASK = "Order the cheaper of a lamp and a kettle"


@tool(read_only=True)
def price(product: str) -> int:
    """Look up a price."""
    return {"lamp": 30, "kettle": 25}[product]


@tool(read_only=True)
def cheaper(lamp: int, kettle: int) -> str:
    """Name the cheaper product."""
    return "lamp" if lamp < kettle else "kettle"


def order(product: str) -> ToolResult:
    """Order a product."""
    facts = {"url": "http://shop.test/cart", "element": 'button "Order"'}
    text = f"Ordered a {product}.\n\nheading: Your cart"
    return ToolResult({"number": 2**63 + 1}, text=text, images=(IMAGE,), facts=facts)


TOOLS = [price, cheaper, order]


def _shop_run(store, replies, passes, **options):
    priced = [completion(text, usage=(300 + 100 * n, 20)) for n, text in enumerate(replies)]
    with serving(ChatServer(priced)) as server:
        model = Model(server.model, price=(1, 5))
        agent = Agent(model, tools=TOOLS, protocol="text", store=store, **options)
        return agent.run(TASK, check=lambda _: passes)


def frozen_run(store, name="repaired"):
    """A run of release 8c17368, whose default strategy made JSON plans and repaired their steps.

    `repaired` passes, after a repair of E2. `explored` has an `explore` step and a failed repair.
    """
    file = Path(__file__).with_name("traces") / f"{name}.jsonl"
    trace = read_trace(file)
    shutil.copy(file, FolderStore(store).file_for(trace[0].id))
    return SimpleNamespace(id=trace[0].id, trace=trace)


def react_run(store, product="lamp"):
    """It passes if it orders a kettle."""
    replies = [
        act("price", product="lamp"),
        act("order", product=product),
        f"Final Answer: A {product}.",
    ]
    return _shop_run(store, replies, product == "kettle", strategy="react")


def long_run(store, steps):
    @tool(read_only=True)
    async def square(n: int) -> int:
        """Square a number."""
        return n * n

    model = Script(*(act("square", n=n) for n in range(steps)), "Final Answer: done")
    budget = Budget(llm_calls=None, tool_calls=None)
    agent = Agent(model, tools=[square], strategy="react", budget=budget, store=store)
    return agent.run("Square some numbers")


def file_of(store, run):
    return store / f"{run.id}.jsonl"


def steps_of(file):
    return Follower(stored_file(file)).changes()["steps"]


def append(file, *records):
    """Add events to a trace. Each is (path, type, fields), and they are a second apart."""
    lines = file.read_bytes().splitlines()
    last = json.loads(lines[-1])["time"]
    with file.open("a") as trace:
        for n, (path, kind, fields) in enumerate(records):
            common = {"seq": len(lines) + n, "path": path, "type": kind, "time": last + n + 1}
            trace.write(json.dumps(common | fields) + "\n")


def cut_after(file, kind):
    """Leave a trace as a kill would have, just after its last event of this type."""
    lines = file.read_bytes().splitlines(keepends=True)
    last = max(n for n, line in enumerate(lines) if json.loads(line)["type"] == kind)
    file.write_bytes(b"".join(lines[: last + 1]))


def paused_and_resumed(store):
    """A run that waited a day for its order to be approved."""
    model = Script(plan(step("order", product="lamp")), "Done.")
    agent = Agent(
        model, tools=TOOLS, strategy="plan-execute", approve=lambda _: "pause", store=store
    )
    run = agent.resume(agent.run(TASK).id, approve=True)
    at = next(event.seq for event in run.trace if event.type == "resume")
    records = [e.record | {"time": e.time + 86_400 * (e.seq >= at)} for e in run.trace]
    file_of(store, run).write_text("".join(json.dumps(record) + "\n" for record in records))
    return run


@tool(read_only=True)
async def invoices(count: int) -> list[int]:
    """List the invoices' numbers."""
    return list(range(count))


async def pay(invoice: int) -> str:
    """Pay an invoice."""
    if invoice == 212:
        raise ConnectionError("The bank hung up.")
    if invoice % 10 == 9:
        raise ToolError("It has no account.", kind="not_found")
    return f"Paid {invoice}."


PAY_ALL = """\
failed = []
for invoice in invoices(500):
    try:
        pay(invoice)
    except ToolError:
        failed.append(invoice)
print(len(failed), "failed")
failed[99]"""


def program_run(store, *replies, tools=(invoices, pay), **options):
    budget = Budget(tool_calls=None)
    return Agent(Script(*replies), tools=tools, budget=budget, store=store, **options).run("Pay")


@cache
def _loop_trace():
    return program_run(None, program(PAY_ALL), program('finish("Most are paid.")')).trace


def loop_run(store):
    """Its first program makes 500 writes, of which 50 are refused and one is in doubt."""
    trace = _loop_trace()
    lines = (json.dumps(event.record) + "\n" for event in trace)
    FolderStore(store).file_for(trace[0].id).write_text("".join(lines))
    return SimpleNamespace(id=trace[0].id, trace=trace)


def restarted_run(store):
    """It was paused, and a deploy then took away a tool that its program uses."""
    first = program("pay(1)\nfinish(invoices(1))")
    paused = program_run(store, first, approve=lambda _: "pause")
    deployed = Agent(Script(program("finish('Paid.')")), tools=[pay], store=store)
    return deployed.resume(paused.id, approve=True)
