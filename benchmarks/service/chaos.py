"""The example service under kills, double clicks and a deploy. The model is scripted.

Usage: python -m benchmarks.service.chaos [CONVERSATIONS [KILLS]]

Each customer says hello, then asks for three refunds in one program. Staff approve two and
refuse the third, and send each decision twice to each of two workers on one Postgres. A write of
unknown effect is settled as a person would settle it, by looking in the books.
"""

import asyncio
import json
import multiprocessing
import os
import random
import shutil
import sqlite3
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

import aiohttp
from aiohttp import web

from tests.postgres import execute, free_port, postgres_server
from tests.support import ROOT, completion, program

REFUNDS = program("""
    for number, dollars in [(1, 58), (2, 37), (3, 5000)]:
        try:
            refund(number, dollars)
        except Exception:
            pass
    finish("Seen to.")
""")
# A real payment takes a while, and a kill can land on either side of it.
SLOW_PAYMENT = """
import time
_query = query
def query(statement, *values):
    time.sleep(0.3 * statement.startswith("insert"))
    rows = _query(statement, *values)
    time.sleep(0.3 * statement.startswith("insert"))
    return rows
"""


def work(folder, port):
    import uvicorn

    sys.path.insert(0, folder)
    uvicorn.run("app:app", port=port, log_level="critical")


class Workers:
    def __init__(self, folder):
        self.folder, self.ports, self.kills = folder, [free_port(), free_port()], 0
        self._context = multiprocessing.get_context("forkserver")
        loaded = ["fastapi", "uvicorn", "planloop.agent", "planloop.trace.postgres", "aiohttp"]
        self._context.set_forkserver_preload([*loaded, "planloop.strategies.auto", "__main__"])
        self._running = [self._start(port) for port in self.ports]

    def _start(self, port):
        process = self._context.Process(target=work, args=(str(self.folder), port))
        process.start()
        return process

    def kill(self, index):
        self._running[index].kill()
        self._running[index].join()
        self._running[index] = self._start(self.ports[index])

    def deploy(self):
        code = self.folder / "support.py"
        text = code.read_text().replace("a shop's support desk", "a courteous clerk")
        added = "def opening_hours() -> str:\n    return '9 to 5'\n\nagent = Agent("
        code.write_text(
            text.replace("agent = Agent(", added).replace("[orders,", "[opening_hours, orders,")
        )
        for index in range(2):
            self.kill(index)

    def stop(self):
        for process in self._running:
            process.kill()


class Trial:
    def __init__(self, http, workers, books):
        self.http, self.workers, self.books = http, workers, books
        self.approved, self.seen, self.early = set(), Counter(), set()
        self.progress, self.seen_calls, self.rng = 0, set(), random.Random(0)

    def paid(self):
        with closing(sqlite3.connect(self.books, timeout=60)) as books:
            return Counter(books.execute("select customer, number from refunds"))

    async def send(self, path, body=None, worker=None):
        port = self.workers.ports[self.rng.randrange(2) if worker is None else worker]
        try:
            url = f"http://127.0.0.1:{port}{path}"
            async with self.http.request("POST" if body else "GET", url, json=body) as reply:
                text = await reply.text()
                self.seen[f"HTTP {reply.status}"] += bool(body)
                return json.loads(text) if reply.status == 200 and not body else None
        except aiohttp.ClientError:
            self.seen["requests lost to a kill"] += bool(body)

    async def converse(self, customer):
        path, texts = f"/customers/{customer}/messages", ["Hello", "Refund everything"]
        while True:
            turns = await self.send(path)
            if turns is None or (turns and turns[-1]["status"] == "unfinished"):
                await asyncio.sleep(self.rng.uniform(0.5, 2))
            elif turns and turns[-1]["pending"]:
                await self.decide(customer, turns[-1]["id"], turns[-1]["pending"][0])
            elif len(turns) < 2:
                await self.send(path, {"text": texts[len(turns)], "request": str(len(turns))})
            else:
                return [turn["answer"] for turn in turns]

    async def decide(self, customer, run, call):
        refund, paid = (customer, call["args"]["order"]), self.paid()
        self.early |= paid.keys() - self.approved
        if call["kind"] == "unknown":
            decision = "skip" if paid[refund] else "retry"
        elif decision := refund[1] != 3:
            self.approved.add(refund)
        path = f"/runs/{run}/calls/{call['id']}"
        self.seen[f"decided {decision}"] += path not in self.seen_calls
        self.progress += path not in self.seen_calls and call["kind"] == "approval"
        self.seen_calls.add(path)
        await asyncio.gather(*(self.send(path, {"decision": decision}, n % 2) for n in range(4)))

    async def disturb(self, kills, decisions, address):
        """Kills are spread over the work, each at a random moment after its share has been done."""
        for number in range(kills):
            while self.progress < decisions * 0.9 * number / kills:  # noqa: ASYNC110
                await asyncio.sleep(0.05)
            await asyncio.sleep(self.rng.uniform(0.1, 1.5))
            busy = "select count(*) from planloop_runs where status = '{}'"
            if number == kills // 3:
                self.seen["runs waiting at the deploy"] = execute(address, busy.format("paused"))[
                    0
                ][0]
                self.workers.deploy()
            self.workers.kill(self.rng.randrange(2))
            self.workers.kills += 1


async def model(request):
    last = (await request.json())["messages"][-1]["content"]
    await asyncio.sleep(0.05)
    return web.json_response(completion("Hi." if last.endswith("Hello") else REFUNDS)["body"])


async def main(folder, address, conversations=200, kills=100):
    runner = web.AppRunner(web.Application())
    runner.app.router.add_post("/v1/chat/completions", model)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", port := free_port(), backlog=1000).start()
    shutil.copytree(ROOT / "examples" / "service", folder / "app")
    with (folder / "app" / "support.py").open("a") as code:
        code.write(SLOW_PAYMENT)
    books = folder / "books.sqlite"
    with closing(sqlite3.connect(books)) as new:
        new.execute("create table refunds (customer, number, dollars)")
    os.environ |= {"PLANLOOP_STORE": address, "SERVICE_BOOKS": str(books)}
    os.environ |= {
        "PLANLOOP_MODEL": f"chat:m@http://127.0.0.1:{port}/v1",
        "PYTHONDONTWRITEBYTECODE": "1",
    }
    workers, started = Workers(folder / "app"), time.monotonic()
    try:
        async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as http:
            trial = Trial(http, workers, books)
            disturbing = asyncio.create_task(trial.disturb(kills, 3 * conversations, address))
            answers = await asyncio.gather(*(trial.converse(f"c{n}") for n in range(conversations)))
            disturbing.cancel()
    finally:
        workers.stop()
        await runner.cleanup()
    paid = trial.paid()
    figures = {
        "conversations finished": answers.count(["Hi.", "Seen to."]),
        "kills while they went on": workers.kills,
        "refunds approved": len(trial.approved),
        "doubled": sum(count > 1 for count in paid.values()),
        "lost": len(trial.approved - paid.keys()),
        "unapproved": len(trial.early | (paid.keys() - trial.approved)),
        "seconds": round(time.monotonic() - started),
    }
    print(json.dumps(figures | dict(+trial.seen), indent=1))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, postgres_server(durable=True) as server:
        asyncio.run(main(Path(scratch), server, *map(int, sys.argv[1:])))
