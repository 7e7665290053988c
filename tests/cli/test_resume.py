"""`resume`, `replay` and `prune`, each in a process of its own."""

import json
import os
import re
import select
import shlex
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from planloop import Agent
from planloop.trace.folder import FolderStore
from tests.agent.support import Shop, cut_after, file_of
from tests.cli.test_commands import COMMAND, planloop
from tests.support import ROOT, Script, completion, plan, program, step
from tests.toolsets.mcp.support import Raw, eventually

SHOP = '''
import time
from pathlib import Path

def order(product: str) -> None:
    """Order a product."""
    with Path("orders").open("a") as file:
        print(product, file=file)
    if product == "vase":
        raise TimeoutError("no receipt")
    while Path("stall").exists():
        time.sleep(0.05)

def has_both(run): return Path("orders").read_text() == "lamp\\nrug\\n"
'''
BOTH = plan(step("order", product="lamp"), step("order", product="rug"))


@pytest.fixture
def home():
    return Path(os.environ["PLANLOOP_HOME"])


@pytest.fixture
def folder(tmp_path, monkeypatch):
    (tmp_path / "shop.py").write_text(SHOP)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def buying(server, *flags):
    return ["run", "Buy", "--tools", "shop.py", "--model", server.model, *flags]


def test_a_killed_command_is_resumed_from_elsewhere_by_one_process(serve, folder, monkeypatch):
    server = serve(program("for product in ['lamp', 'rug']:\n    order(product)"), "Bought.")
    (folder / "stall").touch()
    arguments = buying(server, "--check", "shop.py:has_both", "--param", "seed=7", "--price", "1,5")
    with subprocess.Popen([*COMMAND, *arguments], stderr=subprocess.DEVNULL) as process:
        try:
            eventually((folder / "orders").exists)
            busy = planloop("resume", "last")
        finally:
            process.kill()
    assert (busy.returncode, "still going" in busy.stderr) == (2, True)
    (folder / "stall").unlink()
    monkeypatch.chdir(folder.parent)
    paused = planloop("resume", "last")
    assert (paused.returncode, "--unknown retry" in paused.stderr) == (4, True)
    assert "waiting at line 2 of program 1\n   2 |     order(product)" in paused.stderr
    done = planloop("resume", "last", "--unknown", "skip", "--json")
    result = json.loads(done.stdout)
    assert (done.returncode, result["answer"], result["verdict"]) == (0, "Bought.", "pass")
    assert ([request["seed"] for request in server.requests], result["usage"]["usd"]) == (
        [7, 7],
        0.0007,
    )
    for command in ("resume", "replay", "show"):
        assert json.loads(planloop(command, "last", "--json").stdout) == result
    assert "line 2 outcome unknown: order" in planloop("show", "last").stdout


def test_a_repeat_of_a_write_in_doubt_waits_and_says_why(serve, folder):
    server = serve(program("order('vase')"), program("order('vase')\nfinish('Bought.')"))
    paused = planloop(*buying(server))
    assert (paused.returncode, "[timeout, effect unknown]" in paused.stderr) == (4, True)
    for told in ("waiting at line 1 of program 2", "could double it", "--unknown skip (it did"):
        assert told in paused.stderr
    done = planloop("resume", "last", "--unknown", "skip")
    assert (done.stdout, (folder / "orders").read_text()) == ("Bought.\n", "vase\n")
    assert "program 2\n   1 | order('vase')" in done.stderr


def test_writes_wait_for_another_process_and_limits_can_be_raised(serve, folder):
    server = serve(BOTH, "Bought one.")
    paused = planloop(
        *buying(server, "--approve-writes", "--strategy", "rewoo", "--llm-calls", "1")
    )
    assert (paused.returncode, ", or --refuse" in paused.stderr) == (4, True)
    second = planloop("resume", "last", "--approve")
    assert (second.returncode, planloop("resume", "last", "--refuse").returncode) == (4, 2)
    call = second.stderr.split()[-1]
    assert "limit of 1 model calls" in planloop("resume", "last", "--refuse", call).stderr
    other = serve("Bought one.")
    done = planloop("resume", "last", "--llm-calls", "2", "--model", other.model)
    assert (done.stdout, (folder / "orders").read_text()) == ("Bought one.\n", "lamp\n")
    assert "the user refused" in other.requests[0]["messages"][-1]["content"]


@pytest.mark.skipif(os.name != "posix", reason="it needs a pseudo-terminal")
@pytest.mark.parametrize(("last", "status"), [(b"n\n", 0), (b"p\n", 4), (b"\x04", 4), (None, 130)])
def test_at_a_terminal_the_user_sees_the_call_and_answers(last, status, serve, folder):
    sly = step("order", product="rug\x1b[2J\u202e\n")
    server = serve(plan(step("order", product="lamp"), sly), "Bought one.")
    ours, theirs = os.openpty()
    command = [*COMMAND, *buying(server, "--approve-writes", "--strategy", "rewoo")]
    shown = b""
    with subprocess.Popen(command, stdin=theirs, stderr=theirs, stdout=subprocess.PIPE) as process:
        try:
            for number, typed in enumerate([b"what\n", b"y\n", last], 1):
                while shown.count(b"[p]ause?") < number:
                    assert select.select([ours], [], [], 60)[0]
                    shown += os.read(ours, 65536)
                os.write(ours, typed) if typed else process.send_signal(signal.SIGINT)
            while process.poll() is None:
                if select.select([ours], [], [], 0.05)[0]:
                    os.read(ours, 65536)
        finally:
            process.kill()
            os.close(ours)
            os.close(theirs)
    assert (process.returncode, (folder / "orders").read_text()) == (status, "lamp\n")
    assert rb'Approve order(product="rug\u001b[2J\u202e\n")' in shown


def test_an_mcp_tool_is_approved_and_its_secret_is_asked_for_again(serve, folder):
    raw = Raw(folder)
    command = shlex.join(raw.command("--token", "hunter2-hunter2"))
    server = serve(completion(calls=[("die", {})]), "Left it.")
    arguments = ["--mcp", command, "--approve-writes", "--strategy", "react"]
    assert planloop("run", "Go", "--model", server.model, *arguments).returncode == 4
    refused = planloop("resume", "last", "--refuse")
    assert (refused.returncode, "hides a secret as ***" in refused.stderr) == (2, True)
    assert planloop("resume", "last", "--refuse", "--mcp", command).stdout == "Left it.\n"
    assert (planloop("replay", "last").stdout, raw.starts()) == ("Left it.\n", 2)


def test_a_replay_needs_no_key_or_documents_and_shows_a_change(serve, folder, home, monkeypatch):
    shutil.copytree(ROOT / "examples" / "handbook", folder / "docs")
    server = serve(program("search('Kestrel')\norder('lamp')"), "Done.")
    assert planloop(*buying(server, "--docs", "docs")).returncode == 0
    shutil.rmtree(folder / "docs")
    (trace,) = home.glob("*.jsonl")
    trace.write_text(trace.read_text().replace(server.model, "anthropic:any"))
    monkeypatch.delenv("ANTHROPIC_API_KEY", raising=False)
    done = planloop("replay", "last")
    assert (done.returncode, done.stdout, (folder / "orders").read_text()) == (
        0,
        "Done.\n",
        "lamp\n",
    )
    (folder / "shop.py").write_text(SHOP.replace("Order a product", "Buy"))
    changed = planloop("replay", "last")
    assert changed.returncode == 3
    assert re.search(r"^\+ .*order\(product: str\).* Buy\.$", changed.stderr, re.MULTILINE)
    keyless = planloop("run", "Go", "--model", "anthropic:any")
    assert (keyless.returncode, "ANTHROPIC_API_KEY" in keyless.stderr) == (2, True)


@pytest.mark.parametrize("command", ["resume", "replay"])
def test_a_run_from_python_is_sent_back_to_python(command, home):
    run = Agent(Script(), store=home).run("go")
    done = planloop(command, run.id)
    assert (done.returncode, f"agent.{command}(" in done.stderr) == (2, True)


def test_prune_spares_what_is_recent_waiting_in_use_or_not_a_trace(home):
    def stored(days, **options):
        model = Script(program("order('a')"), "ok")
        run = Agent(model, tools=Shop().tools, store=home, **options).run("go")
        (home / run.id).mkdir()
        (home / run.id / "download").touch()
        ages[file_of(run, home)] = days
        return run

    def pruned(*flags):
        return json.loads(planloop("prune", *flags, "--json").stdout)

    ages = {home / "notes.jsonl": 99}
    new, old, older, busy, killed = (stored(days) for days in (0, 10, 20, 30, 40))
    paused = stored(50, approve=lambda call: "pause")
    cut_after(killed, home, "tool_call")
    (home / "notes.jsonl").write_text('{"mine": 1}\n')
    for file, days in ages.items():
        os.utime(file, (time.time() - days * 86400,) * 2)
    held = FolderStore(home).lock(busy.id)
    try:
        assert planloop("prune").returncode == 2
        assert pruned("--keep", "1", "--dry-run") == [old.id, older.id]
        assert pruned("--older-than", "15") == [older.id]
        assert pruned("--older-than", "5", "--keep", "2", "--all") == [killed.id, paused.id]
    finally:
        held.release()
    assert sorted(path.stem for path in home.iterdir()) == sorted(
        [new.id, old.id, busy.id] * 2 + ["notes"]
    )
