"""`routine save` and `routine run`, each in a process of its own."""

import json
import subprocess
from pathlib import Path

import pytest

from tests.cli.test_commands import COMMAND, planloop
from tests.support import completion, program
from tests.toolsets.mcp.support import eventually

SHOP = '''
import time
from pathlib import Path
from planloop import ToolError

def order(code: str, speed: str) -> str:
    """Order a product."""
    if speed == Path("retired").read_text() or code == "404":
        raise ToolError("There is no such thing.")
    with Path("orders").open("a") as file:
        print(code, file=file)
    while Path(f"stall-{code}").exists():
        time.sleep(0.05)
    return f"Ordered {code}."

def is_ordered(run, inputs): return inputs["code"] in Path("orders").read_text().split()
'''
ROUTINE = """\
format: 2
task: Order ${code}
inputs:
  code: '001'
uses:
  tools:
    - ../shop.py
program: |
  finish(order(code=code, speed='rush'))
"""
RUN = ("routine", "run", "kept/order.yaml")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("kept").mkdir()
    for name, text in {"shop.py": SHOP, "retired": "", "orders": "", RUN[2]: ROUTINE}.items():
        Path(name).write_text(text)


def orders():
    return Path("orders").read_text().split()


def test_a_run_is_saved_repeated_and_replayed(serve, monkeypatch):
    Path(RUN[2]).unlink()
    server = serve(program('finish(order("001", "rush"))'))
    planloop("run", "Order 001", "--tools", "shop.py", "--model", server.model)
    saved = planloop("routine", "save", "last", RUN[2], "--input", "code=001")
    assert 'line 9 speed = "rush"' in saved.stdout
    assert Path(RUN[2]).read_text() == ROUTINE

    monkeypatch.setenv("PLANLOOP_MODEL", "anthropic:needs-a-key")
    done = planloop(*RUN, "--input", "code=007", "--check", "shop.py:is_ordered", "--json")
    record = json.loads(done.stdout)
    assert (done.returncode, record["verdict"], record["usage"]["llm_calls"]) == (0, "pass", 0)
    Path(RUN[2]).unlink()
    assert json.loads(planloop("replay", "last", "--json").stdout) == record
    assert orders() == ["001", "007"]


def test_a_paused_run_resumes_with_no_model():
    assert planloop(*RUN, "--input", "code=007", "--approve-writes").returncode == 4
    resumed = planloop("resume", "last", "--approve")
    assert (resumed.returncode, resumed.stdout, orders()) == (0, "Ordered 007.\n", ["007"])


def test_a_mend_is_offered_and_the_file_left_alone(serve):
    Path("retired").write_text("rush")
    server = serve(completion(calls=[("order", {"code": "007", "speed": "express"})]))
    done = planloop(*RUN, "--input", "code=007", "--mend", "--model", server.model)
    assert (done.returncode, len(server.requests)) == (0, 1)
    assert "+  finish(order(code=code, speed='express'))\n" in done.stderr
    assert Path(RUN[2]).read_text() == ROUTINE
    assert planloop("replay", "last").returncode == 0


def test_a_batch_that_is_killed_repeats_no_row():
    Path("rows.csv").write_text("Orders\nCode;Other\n001;a\n002;b\n404;c\n003;d\n")
    Path("stall-002").touch()
    batch = (*RUN, "--inputs", "rows.csv")
    with subprocess.Popen([*COMMAND, *batch], stderr=subprocess.DEVNULL) as process:
        try:
            eventually(lambda: "002" in orders())
        finally:
            process.kill()
    paused = planloop(*batch)
    assert (paused.returncode, "row 4 (002) unknown" in paused.stderr) == (4, True)
    assert planloop(*batch, "--done", "2", "--unknown", "retry").returncode == 2
    assert "--done ROW" in paused.stderr
    done = planloop(*batch, "--done", "4", "--json")
    counts = json.loads(done.stdout)["counts"]
    assert (done.returncode, counts) == (1, {"passed": 2, "skipped": 1, "failed": 1})
    assert orders() == ["001", "002", "003"]
    assert len(Path("rows.results.csv").read_text().splitlines()) == 5


def test_a_mistake_is_wrong_usage():
    Path(RUN[2]).write_text(ROUTINE.replace("speed", "sped"))
    done = planloop(*RUN, "--input", "code=007")
    assert (done.returncode, "order.yaml, line 9: Bad arguments" in done.stderr) == (2, True)


def test_a_run_in_a_workspace_is_saved_with_it_and_a_flag_replaces_one_entry(serve, monkeypatch):
    for name in ("project", "other"):
        Path(name).mkdir()
        Path(name, "lib.py").write_text(f"# {name}\nLIMIT = 1\n")
    steps = 'edit_file("lib.py", "LIMIT = 1", "LIMIT = 25")\nfinish(run_shell("cat lib.py"))'
    flags = ["--workspace", "project", "--shell", "--model", serve(program(steps)).model]
    assert planloop("run", "Raise the limit to 25", *flags).returncode == 0
    assert planloop("routine", "save", "last", "kept/limit.yaml").returncode == 0
    assert "workspace:\n    folder: ../project\n" in Path("kept/limit.yaml").read_text()

    monkeypatch.chdir("kept")
    for flags, name in [((), "project"), (("--workspace", "../other"), "other")]:
        done = planloop("routine", "run", "limit.yaml", *flags)
        assert (done.returncode, done.stdout.count(name)) == (0, 1), done.stderr
        assert "LIMIT = 25" in done.stdout
