"""Tests and shell commands, in the sandbox and with none. All that they reach for is made here."""

import asyncio
import json
import secrets
import socket
import sys
import sysconfig
import venv

import pytest

from planloop import Agent, Budget
from planloop.toolsets.workspace import Workspace
from planloop.toolsets.workspace.outcomes import excerpt
from tests.support import Script, act, events
from tests.toolsets.workspace.support import make, needs_bubblewrap, opened, running, snapshot

EITHER = pytest.mark.parametrize("sandbox", [pytest.param(True, marks=needs_bubblewrap), False])

LOOK = """
import json, os, socket, sys
import installed, mine

def works(action):
    try:
        action()
    except OSError:
        return False
    return True

print(json.dumps({
    "code": mine.VALUE,
    "key": "SHOP_API_KEY" in os.environ,
    "home": works(lambda: open(sys.argv[1]).close()),
    "server": works(lambda: socket.create_connection(("127.0.0.1", int(sys.argv[2])), 2)),
    "writes packages": works(lambda: open(installed.__file__, "a").close()),
    "capabilities": "CapEff:\\t0000000000000000" not in open("/proc/self/status").read(),
}))
open("litter", "w").close()
"""


@EITHER
@pytest.mark.parametrize("place", ["project/.venv", "envs/shop"])
async def test_what_tests_can_reach(tmp_path, monkeypatch, sandbox, place):
    """The project and its environment, with an editable install, are both under the home folder."""
    make(tmp_path, {"notes.txt": "private"})
    venv.create(tmp_path / place, symlinks=True)
    packages = tmp_path / sysconfig.get_path("purelib", "venv", {"base": place})
    make(packages, {"installed.py": "", "mine.pth": f"{tmp_path / 'project/src'}\n"})
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("SHOP_API_KEY", "made-up")
    monkeypatch.setenv("VIRTUAL_ENV", str(tmp_path / "envs/shop"))
    files = {"look.py": LOOK, "src/mine.py": "VALUE = 'old'"}
    with socket.create_server(("127.0.0.1", 0)) as server:
        command = ["python", "look.py", tmp_path / "notes.txt", str(server.getsockname()[1])]
        async with opened(tmp_path, files, test_command=command, sandbox=sandbox) as copy:
            copy.edit_file("src/mine.py", "old", "new")
            outcome = await copy.runner.test(copy.folder)
    assert outcome.status == 0, outcome.output
    seen = json.loads(outcome.output)
    assert (seen["code"], seen["key"]) == ("new", False)
    assert seen["home"] == seen["server"] == seen["writes packages"] == (not sandbox)
    assert not (sandbox and seen["capabilities"])
    assert [change.path for change in copy.changes()] == ["src/mine.py"]
    assert not (tmp_path / "project/litter").exists()
    assert len(copy.warnings) == (not sandbox)


async def test_one_line_says_that_there_is_no_isolation(tmp_path):
    async with opened(tmp_path, {}, sandbox=False) as copy:
        (warning,) = copy.warnings
    assert "no isolation" in warning


async def test_a_sandbox_that_fails_is_not_bypassed(tmp_path, monkeypatch):
    script = "#!/bin/sh\necho 'bwrap: No permissions to create new namespace'; exit 1"
    (make(tmp_path / "bin", {"bwrap": script}) / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    async with opened(tmp_path, {}, test_command="python -c pass") as copy:
        result = await copy.run_tests()
    assert result.outcome == "error"
    assert "bubblewrap could not make its sandbox" in result.text


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@EITHER
@pytest.mark.parametrize("ending", ["time-out", "cancel", "exit"])
async def test_no_process_is_left(tmp_path, sandbox, ending):
    marker = f"60.{secrets.randbelow(10**9)}"
    script = f"(setsid sleep {marker} &); sleep {marker} & echo started; "
    script += "sleep 0.1" if ending == "exit" else "wait"
    options = {"test_command": "sh run.sh", "test_timeout": 1 if ending == "time-out" else 30}
    async with opened(tmp_path, {"run.sh": script}, sandbox=sandbox, **options) as copy:
        task = asyncio.create_task(copy.run_tests())
        if ending == "cancel":
            while len(running(marker)) < 2:
                await asyncio.sleep(0.01)
            task.cancel()
        await asyncio.wait([task])
    assert running(marker) == []
    if ending == "time-out":
        assert "stopped after 1 seconds" in task.result().text


@EITHER
async def test_a_program_that_is_not_there(tmp_path, sandbox):
    async with opened(tmp_path, {}, test_command="no-such-runner", sandbox=sandbox) as copy:
        text = (await copy.run_tests()).text
    assert text == "The tests could not start: no-such-runner: No such file or directory"


def test_long_output_keeps_the_failures():
    noise = [f"log line {n}" for n in range(5000)]
    failure = ["___ test_total ___", "test_cart.py:9: in test_total", "E   assert 3 == 4"]
    names = [f"FAILED test_cart.py::test_{n}" for n in range(300)]
    lines = [*noise, *failure, "x" * 50_000, *noise, *names, "300 failed"]
    cut = excerpt("\n".join(lines), 1500)
    assert len(cut) <= 1500
    assert "\n".join(failure) in cut
    assert names[0] in cut
    assert cut.endswith("300 failed")


@EITHER
async def test_the_shell_is_by_opt_in(tmp_path, sandbox):
    async with opened(tmp_path, {"a": "1", "b": "2"}) as copy:
        assert tuple(tool.name for tool in copy.tools) == Workspace.tool_names
    async with opened(tmp_path, {}, shell=True, sandbox=sandbox) as copy:
        assert copy.tools[-1].name == "run_shell"
        result = await copy.run_shell("mv a c; chmod +x b; mkdir a; echo 3 >a/d; echo ok; exit 7")
        assert result.text == "Exit status 7.\nok"
        assert snapshot(copy.folder) == {"a/d": (b"3\n", 0), "b": (b"2", 0o100), "c": (b"1", 0)}
    assert snapshot(tmp_path / "project") == {"a": (b"1", 0), "b": (b"2", 0)}


def _interrupted(tmp_path):
    project = make(tmp_path / "project", {"a.txt": "one", "b.txt": "first"})
    model = Script(
        act("edit_file", path="a.txt", old="one", new="two"),
        act("read_file", path="b.txt"),
        act("edit_file", path="a.txt", old="two", new="three"),
        "Final Answer: done",
    )
    agent = Agent(
        model,
        tools=[Workspace(project)],
        strategy="react",
        budget=Budget(llm_calls=1),
        store=tmp_path / "runs",
    )
    run = agent.run("Count on")
    assert run.status == "budget"
    return agent, run, project


def test_a_resume_finds_the_workspace_as_it_was(tmp_path):
    agent, run, project = _interrupted(tmp_path)
    make(project, {"b.txt": "changed meanwhile"})
    run = agent.resume(run.id, budget=Budget())
    assert [e.value for e in events(run, "tool_result")][1:] == ["first", "Edited a.txt at line 1."]
    assert "-one\n\\ No newline at end of file\n+three" in run.environment(Workspace).patch
    assert "b.txt" not in run.environment(Workspace).patch
    assert agent.replay(run.id).answer == "done"


def test_a_resume_whose_files_are_gone_says_so(tmp_path):
    agent, run, _ = _interrupted(tmp_path)
    (tmp_path / "runs" / run.id).rename(tmp_path / "gone")
    run = agent.resume(run.id, budget=Budget())
    assert "environment was lost" in events(run, "tool_result")[1].text
