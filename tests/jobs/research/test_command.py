import json
import shutil
import signal
import sys

import pytest
from typer.testing import CliRunner

from planloop.cli import app
from planloop.util.files import home
from tests.support import act, program
from tests.toolsets.web.support import reply, searx

PLAN = json.dumps({"Impact": "outage"})
TEXT = "The outage lasted 47 minutes [E1]."
SERVER = """
from mcp.server import MCPServer

server = MCPServer("tickets")

@server.tool()
def search(query: str) -> str:
    return "The outage lasted 47 minutes."

server.run()
"""


@pytest.fixture
def planloop(tmp_path, monkeypatch):
    """The command, in this process, where the fence holds."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(signal, "signal", lambda *args: None)
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes" / "db.md").write_text("The outage lasted 47 minutes.")
    return lambda *given: CliRunner().invoke(app, list(map(str, given)), catch_exceptions=False)


def researching(planloop, server, *more, shape="pipeline"):
    options = ["--section", "Impact", "--shape", shape, "--model", server.model]
    return planloop("research", "Outage", *options, *more)


def test_the_report_is_printed_and_saved_in_each_format(planloop, serve, tmp_path):
    (tmp_path / "r.html").touch(mode=0o640)
    files = ["-o", "r.md", "-o", "r.html", "-o", "r.json"]
    done = researching(planloop, serve(PLAN, TEXT), "--docs", "notes", "--price", "1,5", *files)
    assert (done.exit_code, done.stdout) == (0, (tmp_path / "r.md").read_text("utf-8"))
    assert (
        "1 search · 2 model calls · 1 tool call · 600 tokens in, 20 out · cost $0.0007"
        in done.stdout
    )
    assert '<a class="cite" href="#reference-1">' in (tmp_path / "r.html").read_text("utf-8")
    assert (tmp_path / "r.html").stat().st_mode & 0o777 == 0o640
    assert json.loads((tmp_path / "r.json").read_text())["references"][0]["source"] == "db.md"


def test_exit_statuses_tell_a_bad_report_from_a_lost_source(planloop, serve, site):
    wrong = researching(planloop, serve(PLAN, "It took 9 days [E1]."), "--docs", "notes", "--json")
    assert (wrong.exit_code, json.loads(wrong.stdout)["verdict"]) == (1, "fail")
    assert "the number 9 is not in" in wrong.stderr
    moved = site({"/status": reply("Down", 503)})
    lost = researching(planloop, serve(PLAN), "--url", f"{moved.url}/status", "--json")
    assert (lost.exit_code, json.loads(lost.stdout)["verdict"]) == (3, "errored")


@pytest.mark.parametrize(
    ("given", "hint"),
    [
        ([], "[research]"),
        (["--docs", "absent"], "no folder"),
        (["--docs", "absent", "--since", "7d"], "no folder"),
        (["--docs", "notes", "-o", "absent/r.md"], "cannot be written"),
        (["--docs", "notes", "--search", "brave"], "BRAVE_API_KEY"),
    ],
)
def test_wrong_usage_costs_nothing(given, hint, planloop, serve):
    server = serve(PLAN)
    done = researching(planloop, server, *given)
    assert (done.exit_code, server.requests) == (2, [])
    assert hint in done.stderr


@pytest.mark.parametrize(
    ("shape", "first"),
    [
        ("pipeline", PLAN),
        *((shape, act("search", query="minutes")) for shape in ("react", "hybrid")),
    ],
)
def test_resume_and_replay_need_no_options(shape, first, planloop, serve, tmp_path):
    server = serve(first, TEXT if shape == "pipeline" else f"Final Answer: {TEXT}")
    (tmp_path / "r.md").write_text("Last week")
    options = ["--docs", "notes", "--since", "7d", "--protocol", "text", "-o", "r.md"]
    stopped = researching(planloop, server, *options, "--llm-calls", 1, shape=shape)
    assert (stopped.exit_code, (tmp_path / "r.md").read_text()) == (1, "Last week")
    resumed = planloop("resume", "last", "--llm-calls", 9)
    assert (resumed.exit_code, len(server.requests)) == (0, 2)
    assert resumed.stdout == (tmp_path / "r.md").read_text("utf-8")
    shutil.rmtree(tmp_path / "notes")
    replayed = planloop("replay", "last")
    assert (replayed.exit_code, replayed.stdout) == (0, resumed.stdout)
    assert planloop("view", "last", "-o", "run.html").exit_code == 0


def test_sections_side_by_side_replay_the_same(planloop, serve):
    sections = [part for title in ("Length", "Cause", "Cost") for part in ("--section", title)]
    done = researching(planloop, serve(TEXT), "--docs", "notes", *sections, shape="hybrid")
    assert (done.exit_code, planloop("replay", "last").stdout) == (0, done.stdout)


def test_own_tools_and_an_own_check(planloop, serve, tmp_path):
    (tmp_path / "status_tools.py").write_text(
        "def search_status(query: str): return 'The outage lasted 47 minutes.'\n"
        "def names_a_cause(run): return 'cause' in run.answer\n"
    )
    options = ["--tools", "status_tools.py", "--check", "status_tools.py:names_a_cause"]
    done = researching(planloop, serve(PLAN, TEXT), *options)
    assert (done.exit_code, "Evidence: pass" in done.stdout) == (1, True)
    assert planloop("replay", "last").stdout == done.stdout


def test_an_mcp_server_is_a_source(planloop, serve, tmp_path):
    (tmp_path / "server.py").write_text(SERVER)
    done = researching(planloop, serve(PLAN, TEXT), "--mcp", f'"{sys.executable}" server.py')
    assert (done.exit_code, "The outage lasted 47 minutes." in done.stdout) == (0, True)


def test_run_takes_the_web_and_keeps_the_key_out_of_the_trace(planloop, serve, site, monkeypatch):
    monkeypatch.setenv("TAVILY_API_KEY", "key-of-the-test")
    pages = site({"/a": "<p>It lasted 47 minutes."})
    engine = site({"/search": searx({"url": f"{pages.url}/a", "title": "Status"})})
    steps = program('print(web_read(web_search("outage")[0]["source"]))')
    server = serve(steps, "47 minutes")
    options = ["--search", f"tavily@{engine.url}", "--allow-private", pages.host, "--docs", "notes"]
    done = planloop("run", "How long?", "--web", *options, "--model", server.model)
    assert (done.exit_code, done.stdout, len(pages.asked)) == (0, "47 minutes\n", 1)
    assert planloop("replay", "last").exit_code == 0
    assert all("key-of-the-test" not in file.read_text("utf-8") for file in home().glob("*.jsonl"))
