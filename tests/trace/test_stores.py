"""One suite for every kind of store, and then what only Postgres has."""

import asyncio
import json
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from types import SimpleNamespace

import pytest

from planloop import Agent, RunInUse, RunNotFound, StoreError, tool
from planloop.trace.store import Query
from planloop.trace.stores import open_store
from planloop.viewer.runs import Catalogue
from tests.agent.support import Shop
from tests.postgres import drop_connections, execute, free_port
from tests.support import PNG, Script, program

BUY = program("order('lamp'); order('rug'); finish('Bought.')")


class InMemory:
    """All that the docs ask of a store."""

    def __init__(self):
        self.lines, self.held = {}, {}

    def lock(self, run_id):
        if self.held.setdefault(run_id, mine := object()) is not mine:
            raise RunInUse(run_id)
        return SimpleNamespace(
            append=lambda lines: self.append(run_id, lines),
            delete=lambda: self.lines.pop(run_id),
            release=lambda: self.held.pop(run_id),
        )

    def append(self, run_id, lines):
        self.lines.setdefault(run_id, []).extend(lines)

    def read(self, run_id, start=0):
        return self.lines.get(run_id, [])[start:]

    def runs(self, query):
        return [(lines[0], lines[-1]) for lines in list(self.lines.values())]


@pytest.fixture(params=["folder", "postgres", "own"])
def store(request, tmp_path):
    if request.param == "postgres":
        return request.getfixturevalue("database")
    return tmp_path / "runs" if request.param == "folder" else InMemory()


def agent(store, shop, *replies, **options):
    options = {"approve": lambda call: "pause"} | options
    return Agent(Script(*replies), tools=shop.tools, store=store, **options)


def test_the_protocol(store):
    raw = open_store(store).store
    lines = [json.dumps(event.record) for event in Agent(Script("Hi")).run("Go").trace]
    lease = raw.lock("r-1")
    with pytest.raises(RunInUse):
        raw.lock("r-1")
    lease.append(lines[:2])
    lease.release()
    lease = raw.lock("r-1")
    lease.append(lines[2:])
    assert (raw.read("r-1"), raw.read("r-1", 3), raw.read("r-2")) == (lines, lines[3:], [])
    assert list(raw.runs(Query())) == [(lines[0], lines[-1])]
    lease.delete()
    lease.release()
    raw.lock("r-2").release()
    assert (raw.read("r-1"), list(raw.runs(Query()))) == ([], [])


def test_another_agent_loads_lists_resumes_and_replays(store):
    shop, awkward = Shop(), "Buy \0 \ud800 \u2028 '; drop table planloop_runs; -- é"
    run = agent(store, shop, BUY).run(awkward, metadata={"customer": "c-7", "tier": 2})
    other = agent(store, shop, "Hello.")
    done = other.run("Hi", metadata={"customer": "c-8"})
    loaded = other.load(run.id)
    assert (loaded.task, loaded.pending, loaded.trace) == (awkward, run.pending, run.trace)
    assert [one.id for one in other.runs()] == [done.id, run.id]
    assert [one.id for one in other.runs(limit=1)] == [done.id]
    for query in ({"status": "paused"}, {"metadata": {"tier": 2}}, {"conversation": run.id}):
        assert [one.id for one in other.runs(**query)] == [run.id]
    assert other.runs(status="paused", metadata={"customer": "c-8"}) == []
    while run.pending:
        run = other.resume(run.id, decisions={run.pending[0].id: True})
    assert (run.answer, shop.ordered, other.runs(status="paused")) == (
        "Bought.",
        ["lamp", "rug"],
        [],
    )
    assert other.replay(run.id).answer == "Bought."


@pytest.mark.parametrize("name", ["nope", "last", "2", "../runs/x", "a\0b", "x" * 5000, ""])
def test_only_a_whole_id_is_loaded(store, name):
    worker = agent(store, Shop(), "Hi")
    worker.run("Go")
    for use in (worker.load, worker.delete, lambda name: worker.run("And?", after=name)):
        with pytest.raises(RunNotFound):
            use(name)
    assert len(worker.runs()) == 1


async def test_of_many_resumes_at_once_one_makes_the_call(store):
    shop = Shop()
    run = await agent(store, shop, BUY).arun("Buy")
    decisions = {run.pending[0].id: True}
    resumes = [agent(store, shop).aresume(run.id, decisions=decisions) for _ in range(12)]
    outcomes = await asyncio.gather(*resumes, return_exceptions=True)
    assert shop.ordered == ["lamp"]
    assert all(isinstance(one, RunInUse) or one.status == "paused" for one in outcomes)


async def test_a_run_is_free_and_whole_when_its_ending_is_heard(store):
    shop = Shop()
    async for event in agent(store, shop, BUY).stream("Buy"):
        if event.type == "run_end":
            await agent(store, shop).aresume(event.run, approve=True)
    assert shop.ordered == ["lamp"]


def test_a_write_is_stored_before_it_runs(store):
    seen = []

    def pay():
        (run,) = worker.runs(status="unfinished")
        seen.append(run.trace[-1].type)
        with pytest.raises(RunInUse):
            worker.delete(run.id)

    worker = Agent(Script(program("pay(); finish('Paid.')")), tools=[pay], store=store)
    assert (worker.run("Pay").answer, seen) == ("Paid.", ["tool_call"])


def test_deleting_a_turn_deletes_its_conversation(store):
    worker = agent(store, Shop(), "One", "Two", "Three", "Other")
    first = worker.run("First")
    second = worker.run("Second", after=first.id)
    third, other = worker.run("Third", after=second), worker.run("Other")
    assert worker.delete(second.id) == [third.id, second.id, first.id]
    assert [run.id for run in worker.runs()] == [other.id]


def test_the_viewer_follows_a_run(store):
    look = tool(lambda: PNG, name="look", read_only=True)
    worker = Agent(
        Script(program("look(); pay(); finish('Paid.')")),
        store=store,
        tools=[look, tool(lambda: None, name="pay")],
        approve=lambda call: "pause",
    )
    run, catalogue = worker.run("Pay the rent"), Catalogue(open_store(store))
    assert [row["id"] for row in catalogue.page("rent", "paused", 1)["runs"]] == [run.id]
    before = catalogue.follower(run.id).changes()
    worker.resume(run, approve=True)
    after = catalogue.follower(run.id).changes(before["cursor"])
    assert (after["whole"], after["heading"]["status"]) == (False, "finished")
    assert [image for _, (_, image) in catalogue.follower(run.id).images()] == [PNG]


@pytest.mark.parametrize("failing", range(1, 7))
def test_no_write_runs_unrecorded_when_the_store_fails(failing):
    class Failing(InMemory):
        count = 0

        def append(self, run_id, lines):
            self.count += 1
            if self.count == failing:
                raise OSError("no route to postgresql://app:hunter2222@db/x")
            super().append(run_id, lines)

    store, shop = Failing(), Shop()
    run = agent(store, shop, BUY, approve=None).run("Buy")
    stored = [json.loads(line) for line in store.read(run.id)]
    assert [e["args"]["item"] for e in stored if e["type"] == "tool_call"] == shop.ordered
    assert [event["seq"] for event in stored] == list(range(len(stored)))
    assert run.status == "error" or shop.ordered == ["lamp", "rug"]
    assert "hunter" not in str(run.reason)
    assert not store.held


@pytest.mark.parametrize(
    "address",
    ["mysql://u:hunter2@db/x", "postgresql+psycopg://u:hunter2@db", "host=db password=hunter2", ""],
)
def test_any_other_address_is_refused(address, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match="a postgresql:// address") as refused:
        Agent(Script(), store=address)
    assert ("hunter2" in str(refused.value), list(tmp_path.iterdir())) == (False, [])


def test_an_unreachable_database_is_named_before_the_model_is_asked():
    model, port = Script(), free_port()
    with pytest.raises(StoreError, match=f"postgresql://127.0.0.1:{port}/x failed") as refused:
        Agent(model, store=f"postgresql://app:hunter2@127.0.0.1:{port}/x").run("Go")
    assert ("hunter2" in str(refused.value), model.prompts) == (False, [])


def test_a_lost_connection_stops_the_run_and_the_next_use_connects_again(database):
    shop = Shop()
    unplug = tool(lambda: drop_connections(database), name="unplug", read_only=True)
    buying = program("order('lamp'); unplug(); order('rug'); finish('Bought.')")
    run = Agent(Script(buying), tools=[*shop.tools, unplug], store=database).run("Buy")
    assert (run.status, shop.ordered) == ("error", ["lamp"])
    plugged = tool(lambda: None, name="unplug", read_only=True)
    run = Agent(Script(), tools=[*shop.tools, plugged], store=database).resume(run.id)
    assert (run.answer, shop.ordered) == ("Bought.", ["lamp", "rug"])


def test_workers_that_start_together_make_the_tables_once(database):
    def start(number):
        return Agent(Script("Hi"), store=f"{database}&connect_timeout={20 + number}").run("Go")

    with ThreadPoolExecutor(6) as pool:
        assert {run.status for run in pool.map(start, range(6))} == {"finished"}
    assert execute(database, "select version from planloop_version") == [(1,)]
    execute(database, "update planloop_version set version = 2")
    with pytest.raises(StoreError, match=r"version 2.*upgrade planloop"):
        Agent(Script(), store=database).runs()


def _hang_in_a_write(database):
    def order(item: str) -> str:
        threading.Event().wait()

    Agent(Script(BUY), tools=[order], store=database).run("Buy")


def test_a_dead_workers_run_is_taken_over(database):
    shop = Shop()
    survivor = agent(database, shop, "Bought.", approve=None)
    worker = multiprocessing.get_context("spawn").Process(
        target=exec, args=(_WORKER, {"database": database})
    )
    worker.start()
    try:
        while not (runs := survivor.runs()) or runs[0].trace[-1].type != "tool_call":
            assert worker.is_alive()
            time.sleep(0.05)
        with pytest.raises(RunInUse):
            survivor.resume(runs[0].id)
    finally:
        os.kill(worker.pid, signal.SIGKILL)
        worker.join()
    run = None
    while run is None:
        with suppress(RunInUse):  # until the server has seen the connection close
            run = survivor.resume(runs[0].id)
    assert ([call.kind for call in run.pending], shop.ordered) == (["unknown"], [])
    assert survivor.resume(run, unknown="skip").answer == "Bought."
    assert shop.ordered == ["rug"]


_WORKER = "from tests.trace.test_stores import _hang_in_a_write as hang; hang(database)"


def test_the_commands_work_on_postgres(database, serve, tmp_path):
    (tmp_path / "shop.py").write_text(
        "def order(item: str):\n    print(item, file=open('log', 'a'))\n"
    )
    model = serve(BUY).model

    def planloop(*words):
        command = [sys.executable, "-m", "planloop", *words, "--store", database]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    started = planloop(
        "run", "Buy", "--tools", "shop.py", "--model", model, "--approve-writes", "--json"
    )
    run = json.loads(started.stdout)
    lamp = run["pending"][0]["id"]
    assert f"--approve {lamp}" in started.stderr
    for _ in range(2):
        assert planloop("resume", run["id"], "--approve", lamp).returncode == 4
    unnamed = planloop("resume", "last", "--approve")
    assert (unnamed.returncode, 'order(item="rug")' in unnamed.stderr) == (2, True)
    assert (tmp_path / "log").read_text() == "lamp\n"
    assert [
        one["id"] for one in json.loads(planloop("runs", "--status", "paused", "--json").stdout)
    ] == [run["id"]]
    assert "To go on: planloop resume" in planloop("show", run["id"][-8:]).stdout
    assert planloop("view", "last", "-o", "run.html").returncode == 0
    assert json.loads(planloop("prune", "--keep", "0", "--json").stdout) == []
    assert json.loads(planloop("prune", "--keep", "0", "--all", "--json").stdout) == [run["id"]]
    assert execute(database, "select count(*) from planloop_events") == [(0,)]
