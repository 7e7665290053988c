"""Tools and results, from the official filesystem server and from our own."""

import base64
import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from planloop import Agent
from planloop.toolsets import MCP
from tests.support import PNG, ROOT, Script, act, events, plan, program, step
from tests.toolsets.mcp.support import HERE, caller, results_of
from tests.toolsets.support import failures, run_programs

OFFICIAL = ROOT / ".venv/npm/node_modules/@modelcontextprotocol/server-filesystem/dist/index.js"
KEY = {"Authorization": "Bearer sesame"}


@pytest.fixture
def files(tmp_path):
    if not (shutil.which("node") and OFFICIAL.exists()):
        pytest.skip("needs npm, with which scripts/test.py installs the filesystem server")
    (tmp_path / "a.txt").write_text("héllo", "utf-8")
    return MCP(["node", OFFICIAL, tmp_path])


@pytest.fixture
def url(request):
    command = [sys.executable, HERE / "http_server.py", getattr(request, "param", "")]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        yield f"http://127.0.0.1:{int(server.stdout.readline())}/mcp"
        server.kill()


def test_a_plan_is_checked_and_then_run_on_the_official_server(files, tmp_path):
    read = step("read_text_file", path=str(tmp_path / "a.txt"))
    copy = str(tmp_path / "b.txt")
    model = Script(
        plan(read, step("write_file", path=copy, contents="#E1[content]")),
        plan(read, step("write_file", path=copy, content="#E1[content]")),
        "Copied.",
    )
    run = Agent(model, tools=[files], strategy="rewoo").run("Copy a.txt")
    assert (run.answer, run.usage.tool_calls) == ("Copied.", 2)
    assert "content is missing; there is no contents" in model.last(1)
    assert "-> {content: str}" in model.prompts[0][0].content
    assert (tmp_path / "b.txt").read_text("utf-8") == "héllo"
    read_only = {tool["name"]: tool["read_only"] for tool in events(run, "opened")[0].tools}
    assert (read_only["read_text_file"], read_only["write_file"]) == (True, False)


def test_react_on_the_official_server(files, tmp_path):
    model = Script(act("read_text_file", path=str(tmp_path / "a.txt")), "Final Answer: ok")
    assert Agent(model, tools=[files], strategy="react").run("Read a.txt").answer == "ok"
    assert "héllo" in model.last()


def test_outcomes_on_the_official_server(files, tmp_path):
    (tmp_path / "dot.png").write_bytes(PNG)
    (tmp_path / "bare").mkdir()
    image, empty, missing = results_of(
        files,
        ("read_media_file", {"path": str(tmp_path / "dot.png")}),
        ("list_directory", {"path": str(tmp_path / "bare")}),
        ("read_text_file", {"path": str(tmp_path / "none.txt")}),
    )
    assert image.images == (PNG,)
    assert (empty.outcome, missing.outcome) == ("empty", "error")
    assert "ENOENT" in missing.text


@pytest.mark.parametrize("url", ["", "sessions"], indirect=True)
def test_http_and_a_death_there(url):
    area = ("s_area", {"box": {"width": 2, "height": 3}})
    good, bad, died, after = results_of(
        MCP(url, headers=KEY, prefix="s_"), area, ("s_area", {"box": {"width": 2}}), "s_die", area
    )
    assert good.value == {"result": 6}
    assert "area(box: {width: int, height: int}): box.height is missing" in bad.text
    assert "may still have taken effect" in died.text
    assert "stopped answering" in after.text
    assert "did not start: ConnectError" in caller(MCP(url))[0].run("Go").reason


@pytest.mark.parametrize("url", ["sessions"], indirect=True)
def test_a_lost_session_is_replaced_and_only_a_read_is_sent_again(url):
    area = ("area", {"box": {"width": 2, "height": 3}})
    calls = "end_session", area, "end_session", "die", area
    _, read, _, write, after = results_of(MCP(url, headers=KEY), *calls)
    assert (read.value, after.value) == ({"result": 6},) * 2
    assert (write.effect, "ended this session" in write.text) == ("none", True)


def test_a_refused_key_is_named_as_such_and_not_shown(url):
    run = caller(MCP(f"{url}?k=hunter22", headers={"Authorization": "hunter33"}))[0].run("Go")
    assert run.status == "error"
    assert "HTTP 401" in run.reason
    assert "hunter" not in run.reason


def test_every_page_is_listed_under_valid_names(raw):
    agent, results = caller(MCP(raw.command(), prefix="p_"), "p_my_name", "p_my_name_2")
    run = agent.run("Go")
    assert [result.value for result in results] == ["my_name", "my.name"]
    names = [tool["name"] for tool in events(run, "opened")[0].tools]
    assert (len(names), names[-1]) == (8, "p_" + "x" * 62)
    assert "malformed is left out" in events(run, "warning")[0].text


def test_kinds_of_result(raw):
    data = base64.b64encode(PNG).decode()
    blocks = [
        {"type": "resource", "resource": {"uri": "note://1", "text": "inside"}},
        {"type": "resource_link", "uri": "note://2", "name": "two"},
        {"type": "audio", "data": "AAAA", "mimeType": "audio/wav"},
        {"type": "image", "data": data, "mimeType": "image/png"},
    ]
    replies = [
        {"content": blocks},
        {"content": []},
        {"content": [], "structuredContent": {"count": 0}},
        {"content": [], "isError": True},
        {"content": "not a list"},
    ]
    mixed, *rest = results_of(MCP(raw.command()), *[("reply", {"result": r}) for r in replies])
    assert mixed.value == "inside\n[two](note://2)\n[Left out: 3 bytes of audio/wav.]"
    assert mixed.images == (PNG,)
    assert [result.outcome for result in rest] == ["empty", "ok", "error", "error"]
    assert rest[1].text == '{"count": 0}'


def test_a_banner_on_standard_output_is_passed_over(raw, caplog):
    assert results_of(MCP(raw.command("banner")), "my_name")[0].value == "my_name"
    assert "Traceback" not in caplog.text


def test_the_server_gets_no_key_of_ours(raw, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "ours")
    (result,) = results_of(MCP(raw.command(), env={"GIVEN": "yes"}), "environment")
    seen = json.loads(result.value)
    assert (seen["GIVEN"], seen["PATH"]) == ("yes", os.environ["PATH"])
    assert "OPENAI_API_KEY" not in seen


def test_the_command_settles_clashes_and_records_no_secret(raw, serve):
    server = serve(program("assert len({pid(), mcp_pid(), mcp2_pid()}) == 3; finish('Three.')"))
    option = ["--mcp", shlex.join(raw.command("--api-key", "hunter22"))]
    command = [sys.executable, "-m", "planloop", "run", "Go", "--model", server.model, *option * 3]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "Three.\n"), done.stderr
    assert (raw.starts(), raw.alive()) == (3, [])
    (trace,) = Path(os.environ["PLANLOOP_HOME"]).rglob("*.jsonl")
    recorded = json.loads(trace.read_text("utf-8").splitlines()[0])["spec"]["uses"]["mcp"]
    assert recorded == [shlex.join(raw.command("--api-key", "***"))] * 3
    assert "hunter22" not in trace.read_text("utf-8") + done.stderr


def test_a_program_on_the_official_server(files, tmp_path):
    source = f"""
        text = read_text_file({str(tmp_path / "a.txt")!r})["content"]
        write_file({str(tmp_path / "b.txt")!r}, content=text.upper())
        move_file({str(tmp_path / "none.txt")!r}, {str(tmp_path / "c.txt")!r})
    """
    run, model = run_programs(files, source)
    assert (tmp_path / "b.txt").read_text("utf-8") == "HÉLLO"
    assert failures(run) == [("tool_error", "unknown")]
    assert "may still have taken effect" in model.last()
