"""A bad program is stopped, the model is told why, and the host and other runs go on."""

import asyncio
import os
import signal
import subprocess
import sys

import pytest

from planloop import Agent, tool
from planloop.strategies.program import built_ins, interpreter, pool, sandbox
from tests.support import Script, events, program


@pytest.fixture(autouse=True)
def short_limit(monkeypatch):
    monkeypatch.setattr(sandbox, "MAX_SECONDS", 0.5)
    monkeypatch.setattr(built_ins, "MAX_READINGS", 150)
    monkeypatch.setattr(interpreter, "MAX_PUT_OFF", 20)
    monkeypatch.setattr(interpreter, "MAX_FREE_CALLS", 150)


@pytest.mark.parametrize(
    ("source", "state", "told"),
    [
        ("while True: pass", "limit", "computed for over"),
        (
            "while True:\n try:\n  while True: pass\n except BaseException: pass",
            "limit",
            "computed",
        ),
        ("x = [0] * 10**10", "limit", "MB of memory"),
        ("while True: print('x' * 100_000)", "limit", "printed over"),
        ("import time\nwhile True: time.sleep(5)", "limit", "would sleep for over"),
        ("import time\nwhile True: time.time()", "limit", "read the clock over"),
        ("parallel([ask('Odd?', n) for n in range(10**6)])", "limit", "gave parallel over"),
        ("10**5000", "raised", "4300 digits"),
        ("x = []\nx.append(x)\nmark(x)", "raised", "nested too deeply"),
        ("while True:\n try: mark(n=[kept])\n except Exception: pass", "limit", "did nothing"),
        ("def f(): return f()\nf()", "raised", "RecursionError"),
        ("raise TimeoutError('mine')", "raised", "TimeoutError: mine"),
        ("x = []\nfor _ in range(10**4): x = [x]\nmark(x)", "raised", "Error"),
        ("x = []\nfor _ in range(80): x = [x, x]\nmark(x)", "raised", "too large"),
        ("x = " + "[" * 5000 + "]" * 5000, "invalid", "nested"),
        ("x = 1" + " + 1" * 40_000, "invalid", "nested"),
        ("x = 1\n" * 50_000, "invalid", "over the limit"),
        ("x = '\0'", "invalid", "null bytes"),
        ("import socket", "invalid", "No module named 'socket'"),
        ("import subprocess", "invalid", "No module named 'subprocess'"),
        ("import os\nprint(os.environ)", "invalid", "no files, network"),
        ("import os\nprint(os.getenv('HOME'))", "raised", "no files, network"),
        ("from pathlib import Path\nPath('notes.txt').write_text('x')", "raised", "no files"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_program_is_stopped_and_replays_exactly(source, state, told, tmp_path):
    def mark(n: int) -> int:
        return n

    model = Script(program("kept = 1"), program(source), program("finish(kept)"))
    agent = Agent(model, tools=[mark], store=tmp_path)
    run = agent.run("Go.")
    assert (events(run, "program_end")[1].state, run.answer) == (state, "1")
    assert told in model.last()
    assert agent.replay(run.id).answer == "1"


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="it kills a process")
def test_a_crashed_worker_loses_no_record(tmp_path, monkeypatch):
    opened, marks = [], []
    check_out = sandbox.Sandbox._check_out
    monkeypatch.setattr(sandbox.Sandbox, "_check_out", lambda s: (opened.append(s), check_out(s)))

    def mark(n: int) -> None:
        marks.append(n)
        if n == 2:
            os.kill(opened[-1]._pid, signal.SIGKILL)

    crashing = program("kept = 2\nfor n in [1, 2, 3]:\n    mark(n)")
    model = Script(program("kept = 1"), crashing, program("mark(3)\nfinish(kept)"))
    agent = Agent(model, tools=[mark], store=tmp_path)
    run = agent.run("Go.")
    assert (run.answer, marks) == ("1", [1, 2, 3])
    assert "crashed" in model.last()
    assert "- mark(n=1) -> Done.\n- mark(n=2) -> Done." in model.last()
    assert agent.replay(run.id).answer == "1"


async def test_more_programs_than_workers_can_wait_at_once():
    runs = pool.WORKERS * 3
    all_in = asyncio.Barrier(runs)

    @tool(read_only=True, timeout=60)
    async def meet() -> None:
        await all_in.wait()

    def agent(n):
        return Agent(Script(program(f"print('a')\nn = {n}\nmeet()\nprint(n)"), "ok"), tools=[meet])

    done = await asyncio.gather(*(agent(n).arun("Go.") for n in range(runs)))
    assert [events(run, "program_end")[0].output for run in done] == [
        f"a\n{n}\n" for n in range(runs)
    ]


def test_sub_agents_nest_deeper_than_the_pool():
    agent = Agent(Script(program("finish('bottom')")))
    for _ in range(min(pool.WORKERS + 1, 7)):
        agent = Agent(Script(program("finish(inner('Go.'))")), tools=[agent.as_tool(name="inner")])
    assert agent.run("Go.").answer == "bottom"


async def test_a_cancel_stops_a_program_that_computes_and_frees_its_worker(monkeypatch):
    monkeypatch.setattr(sandbox, "MAX_SECONDS", 600)
    for _ in range(pool.WORKERS + 1):
        began = asyncio.Event()
        begin = _setter(began)
        task = asyncio.create_task(
            Agent(Script(program("begin()\nwhile True: pass")), tools=[begin]).arun("Go.")
        )
        await began.wait()
        await asyncio.sleep(0.05)
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)
    assert (await Agent(Script(program("finish(1)"))).arun("Go.")).answer == "1"


def _setter(event):
    async def begin() -> None:
        event.set()

    return begin


@pytest.mark.skipif(not hasattr(os, "fork"), reason="it forks")
def test_a_forked_child_runs_programs_too():
    script = """if True:
        import multiprocessing, planloop
        def go(n):
            reply = f"```python\\nfinish({n} * 2)\\n```"
            return planloop.Agent(lambda messages: reply, store=None).run("Go.").answer
        first = go(1)
        with multiprocessing.get_context("fork").Pool(2) as workers:
            print(first, *workers.map(go, [2, 3]), go(4))
    """
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, timeout=60
    )
    assert (done.returncode, done.stdout) == (0, "2 4 6 8\n")
