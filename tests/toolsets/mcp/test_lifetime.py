"""Servers that die, hang or cannot start, and the processes that they leave."""

import asyncio
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from planloop import Agent, Budget
from planloop.toolsets import MCP
from tests.support import Script
from tests.toolsets.mcp.support import caller, eventually, results_of

pytestmark = pytest.mark.skipif(os.name != "posix", reason="looks for processes with signals")


@pytest.mark.parametrize("mode", ["", "stubborn"])
def test_no_process_outlives_a_run(raw, mode, capfd):
    (result,) = results_of(MCP(raw.command(mode)), "pid")
    assert result.outcome == "ok"
    assert raw.alive() == []
    assert capfd.readouterr() == ("", "")


def test_no_process_outlives_an_error(raw):
    async def broken(ctx, task):
        raise KeyError(task)

    assert Agent(Script(), tools=[MCP(raw.command())], strategy=broken).run("Go").status == "error"
    assert raw.alive() == []


def test_no_process_outlives_a_budget_stop(raw):
    agent, _ = caller(MCP(raw.command()), "pid", "my_name", budget=Budget(tool_calls=1))
    assert agent.run("Go").status == "budget"
    assert raw.alive() == []


@pytest.mark.parametrize("starting", [False, True])
async def test_no_process_outlives_a_cancel(raw, starting):
    agent, _ = caller(MCP(raw.command("mute" if starting else "")), "hang")
    task = asyncio.create_task(agent.arun("Go"))
    await asyncio.to_thread(eventually, raw.starts if starting else raw.hanging.exists)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert raw.alive() == []


def test_no_process_outlives_a_killed_owner(raw):
    code = f"from planloop.toolsets import MCP\nwith MCP({raw.command('stubborn')}): input('up\\n')"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as owner:
        owner.stdout.readline()
        assert len(raw.alive()) >= 3
        owner.kill()
    eventually(lambda: not raw.alive())


def test_a_death_is_an_observation_and_the_next_run_starts_afresh(raw):
    with MCP(raw.command()) as server:
        died, after, again = results_of(server, "die", "pid", "die")
        assert (died.error_kind, died.effect) == ("disconnected", "unknown")
        assert (after.error_kind, after.effect) == ("disconnected", "none")
        assert "may still have taken effect" in died.text
        assert "out of cheese" in died.text
        assert after.text.startswith("Not run: the MCP server has stopped.")
        assert "may have taken effect" in again.text
        assert results_of(server, "pid")[0].outcome == "ok"
    assert (raw.starts(), raw.alive()) == (2, [])


def test_a_hang_is_an_observation(raw):
    with MCP(raw.command()) as server:
        server._timeout = 1  # only now, since a busy machine may take longer to start it
        hung, after = results_of(server, "hang", "pid")
    assert "hang timed out after 1 second" in hung.text
    assert after.outcome == "ok"


def test_a_crash_at_the_start_names_the_cause_but_not_the_key(raw):
    agent, _ = caller(MCP(raw.command("crash"), env={"SERVICE_KEY": "opensesame"}))
    run = agent.run("Go")
    assert run.status == "error"
    assert run.reason.endswith("the key *** is wrong\n(exit status 1)")
    assert len(run.reason) < 2000
    assert raw.alive() == []


def test_a_server_that_never_answers(raw):
    run = caller(MCP(raw.command("mute"), timeout=1))[0].run("Go")
    assert run.status == "error"
    assert "no answer in 1 seconds" in run.reason
    assert raw.alive() == []


def test_a_command_is_not_given_to_a_shell(tmp_path):
    run = caller(MCP(f"no-such-program; touch {tmp_path}/made"))[0].run("Go")
    assert run.status == "error"
    assert "no-such-program;: No such file" in run.reason
    assert not (tmp_path / "made").exists()


async def test_the_server_survives_the_loop_that_started_it(raw):
    server = MCP(raw.command())
    await asyncio.to_thread(asyncio.run, server.__aenter__())

    def on_its_own_loop(_):
        agent, results = caller(server, "pid")
        asyncio.run(agent.arun("Go"))
        return results[0].value

    with ThreadPoolExecutor(6) as pool:
        pids = set(pool.map(on_its_own_loop, range(6)))
    await server.__aexit__()
    assert pids == {raw.file.read_text().split()[0]}
    assert (raw.starts(), raw.alive()) == (1, [])


async def test_concurrent_runs_share_one_server(raw):
    agent, results = caller(MCP(raw.command()), "pid")
    await asyncio.gather(*(agent.arun("Go") for _ in range(10)))
    assert [result.outcome for result in results] == ["ok"] * 10
    assert (raw.starts(), raw.alive()) == (1, [])
