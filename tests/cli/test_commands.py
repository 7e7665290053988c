import json
import os
import signal
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from planloop import Agent
from planloop.cli.output.terminal import showing_notices
from tests.support import ROOT, Script, act, program

COMMAND = [sys.executable, "-m", "planloop"]

SHOP = '''
import time
from os.path import join
from planloop import tool

cart = []
print("loaded")

def order(product: str) -> str:
    """Order a product."""
    print("ordering")
    cart.append(product)
    return f"\\x1b[2J[bold]{product}"

def search(query: str): ...
def wait(): time.sleep(60)
def connect(n: int): raise OSError("postgres://me:" + "hunter2@db is down\\x1b[2J")
def _private(): ...
def has_lamp(run): return cart == ["lamp"]
def _broken(run): raise OSError("shop is down")
async def _echo(ctx, task): return task.upper()
'''


def planloop(*arguments, typed=""):
    command = [*COMMAND, *map(str, arguments)]
    return subprocess.run(command, input=typed, capture_output=True, text=True, encoding="utf-8")


def human(*arguments, replies):
    return planloop("run", *arguments, "--model", "human", typed="\n\n".join(replies))


@pytest.fixture
def shop(tmp_path):
    file = tmp_path / "my shop.py"
    file.write_text(SHOP)
    return file


def ordering(product):
    return [program(f"order({product!r})"), "Ordered."]


def test_the_answer_goes_to_stdout_and_the_steps_to_stderr(serve, shop, monkeypatch):
    server = serve(*ordering("lamp"))
    monkeypatch.setenv("PLANLOOP_MODEL", server.model)
    done = planloop("run", "Buy", "--tools", shop, "--param", "temperature=0", "--price", "1,5")
    assert (done.returncode, done.stdout) == (0, "Ordered.\n")
    assert server.requests[0]["temperature"] == 0
    assert server.model in done.stderr
    assert """program 1\n   1 | order('lamp')\nline 1 order(product="lamp")""" in done.stderr
    assert "2 model calls · 1 tool call · 600 tokens in, 20 out · $0.0007" in done.stderr


def test_json_is_all_that_stdout_holds_and_the_check_sees_the_tools_state(shop):
    options = ["--tools", shop, "--check", f"{shop}:has_lamp", "--json"]
    done = human("Buy", *options, replies=ordering("lamp"))
    result = json.loads(done.stdout)
    assert list(result) == ["id", "status", "reason", "answer", "verdict", "usage"]
    assert (result["verdict"], result["usage"]["input_tokens"]) == ("pass", None)
    assert all(f"- {name}(" not in done.stderr for name in ("has_lamp", "_private", "join"))
    assert json.loads(planloop("show", result["id"], "--json").stdout) == result


@pytest.mark.parametrize(
    ("options", "replies", "status"),
    [
        (["--check", "{}:has_lamp"], ordering("kettle"), 1),
        (["--llm-calls", "1"], ordering("lamp"), 1),
        ([], ["INFEASIBLE: closed"], 1),
        (["--check", "{}:_broken"], ordering("lamp"), 3),
        ([], [], 3),
        (["--strategy", "{}:_echo"], [], 0),
    ],
)
def test_exit_statuses(shop, options, replies, status):
    done = human("Buy", "--tools", shop, *(o.format(shop) for o in options), replies=replies)
    assert done.returncode == status, done.stderr


@pytest.mark.parametrize(
    ("arguments", "hint"),
    [
        (["run", "x", "--model", "gpt"], "chat:NAME@BASE_URL"),
        (["run", "x", "--strategy", "reakt"], "plan-execute"),
        (["run", "x", "--docs", "nowhere"], "nowhere"),
        (["run", "x", "--tools", "nowhere.py"], "nowhere.py"),
        (["run", "x", "--check", "nocolon"], "FILE.py:FUNCTION"),
        (["run", "x", "--param", "oops"], "KEY=VALUE"),
        (["run", "x", "--seconds", "-1"], "seconds"),
        (["run", " "], "empty"),
        (["show", "nothing"], "no run"),
    ],
)
def test_wrong_usage_is_a_line_not_a_traceback(arguments, hint):
    done = planloop(*arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert hint in done.stderr
    assert "Traceback" not in done.stderr


def test_a_missing_extra_gives_the_install_line():
    code = "import sys; sys.modules['xllamacpp'] = None; from planloop.cli import main; main()"
    done = subprocess.run([sys.executable, "-c", code, "run", "x"], capture_output=True, text=True)
    assert done.returncode == 2
    assert "pip install" in done.stderr
    assert "[local]" in done.stderr


def test_runs_are_listed_newest_first_past_a_damaged_trace():
    assert json.loads(planloop("runs", "--json").stdout) == []
    for word in ("first", "second"):
        human(f"the {word} task", replies=[word])
    (Path(os.environ["PLANLOOP_HOME"]) / "bad.jsonl").write_text("{oops\n")
    listed = planloop("runs", "--json")
    found = json.loads(listed.stdout)
    assert [run["answer"] for run in found] == ["second", "first"]
    assert "bad.jsonl" in listed.stderr
    assert found[0]["id"] in planloop("runs").stdout.splitlines()[1]
    assert "the first task" in planloop("show", found[1]["id"][-8:]).stdout


def test_outside_text_cannot_drive_the_terminal(shop):
    replies = [act("order", product="lamp"), "Final Answer: \x1b]0;title\x07 [red]:smile:"]
    done = human("Buy\x1b[1m", "--tools", shop, "--strategy", "react", replies=replies)
    shown = planloop("show", "last", "--full").stdout
    assert "\x1b" not in done.stdout + done.stderr + shown + planloop("runs").stdout
    assert r"\x1b[2J[bold]lamp" in shown
    assert "[red]:smile:" in shown
    assert "Action Input: its arguments" in shown


def test_a_traceback_stays_out_of_the_progress_and_is_one_command_away(shop):
    done = human("Go", "--tools", shop, "--json", replies=[program("connect(1)"), "It is down."])
    run = json.loads(done.stdout)["id"]
    assert "Traceback" not in done.stderr
    assert f"To see 1 traceback: planloop show {run} --tracebacks" in done.stderr
    shown = planloop("show", run, "--tracebacks").stdout
    assert shown.startswith("The tool connect raised an exception.\nTraceback")
    assert shown.endswith("OSError: postgres://me:***@db is down\\x1b[2J\n")
    assert "in connect" in shown
    file = Path(os.environ["PLANLOOP_HOME"], run, "tracebacks.log")
    assert os.name == "nt" or stat.S_IMODE(file.stat().st_mode) == 0o600


def test_where_tracebacks_are_not_kept_each_place_is_printed_once(capsys):
    def divide(n: int):
        return 1 / 0 if n % 2 else [][n]

    source = "for n in range(6):\n    try: divide(n)\n    except ToolError: pass"
    with showing_notices():
        Agent(Script(program(source), "No."), tools=[divide]).run("Divide")
    assert capsys.readouterr().err.count("Traceback") == 2


def test_documents_get_a_prefix_on_a_clash(shop):
    replies = [program("docs_search('billing owner')"), "Kestrel"]
    done = human("Who?", "--tools", shop, "--docs", ROOT / "examples" / "handbook", replies=replies)
    assert "[services/billing.md]" in done.stderr


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_ends_the_run_as_cancelled(serve, shop, sent):
    command = [
        *COMMAND,
        "run",
        "x",
        "--tools",
        shop,
        "--json",
        "--model",
        serve(program("wait()")).model,
    ]
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        next(line for line in process.stderr if line.startswith("line 1 wait"))
        process.send_signal(sent)
        result = json.loads(process.communicate()[0])
    assert (process.returncode, result["status"]) == (130, "cancelled")
    assert json.loads(planloop("runs", "--json").stdout) == [result]
