"""What a server has beside its tools."""

import subprocess
import sys
import threading
import urllib.request
import webbrowser

import pytest

from planloop import Agent
from planloop.toolsets import MCP
from tests.support import Script, program
from tests.toolsets.mcp.support import HERE, Raw, results_of

COMMAND = [sys.executable, HERE / "full_server.py"]


@pytest.fixture(scope="module")
def depot():
    with MCP(COMMAND) as server:
        yield server


def test_instructions_resources_and_prompts(depot):
    reading = """
        uris = [one["uri"].replace("{number}", "7") for one in depot_resources()]
        texts = [depot_read_resource(uri) for uri in uris]
        finish(" ".join(texts + [depot_get_prompt(depot_prompts()[0]["name"], {"town": "Oslo"})]))
    """
    model = Script(program(reading))
    run = Agent(model, tools=[depot]).run("Read")
    assert "Weights are in grams." in model.last()
    assert run.answer == "No parcel over 9000. Parcel 7 weighs 120. Write a label for Oslo."


def test_data_is_shown_beside_a_text_that_only_sums_it_up(depot):
    (result,) = results_of(depot, "parcels")
    assert result.text == '3 items\n{"items": ["p1", "p2", "p3"]}'


def test_a_tool_that_appears_can_be_used_in_that_run_and_is_replayed(depot):
    model = Script(program("unlock()"), program("finish(ship())"))
    agent = Agent(model, tools=[depot])
    run = agent.run("Ship")
    assert "New functions:\n[write] ship()" in model.last()
    assert run.answer == agent.replay(run).answer == "shipped"
    assert results_of(depot, "ship")[0].outcome == "ok"


def test_a_cursor_that_comes_round_again_ends_the_list(tmp_path):
    assert results_of(MCP(Raw(tmp_path).command("circular")), "my_name")[0].outcome == "ok"


def test_oauth_signs_in_once_and_records_no_token(monkeypatch):
    opened = []

    def browse(url, *args, **options):
        opened.append(url)
        threading.Thread(target=lambda: urllib.request.urlopen(url).close()).start()
        return True

    monkeypatch.setattr(webbrowser, "open", browse)
    with subprocess.Popen([*COMMAND, "oauth"], stdout=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().strip()
            assert "HTTP 401" in Agent(Script(), tools=[MCP(url)]).run("Go").reason
            for _ in range(2):
                model = Script(program("finish(parcels()['items'][0])"))
                run = Agent(model, tools=[MCP(url, auth="oauth", timeout=20)]).run("Go")
                assert (run.answer, "token-0" in repr(run.trace)) == ("p1", False), run.reason
        finally:
            server.kill()
    assert len(opened) == 1
