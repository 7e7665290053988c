"""The fixture, in a pytest session of its own."""

import os
import stat
import subprocess
import sys
from unittest import mock

import pytest

import planloop.testing
from tests.support import program

TESTS = """
import asyncio, os
from pathlib import Path
import pytest
from planloop import Agent

def order(item: str) -> None:
    with Path("orders").open("a") as file:
        print(item, file=file)

env = os.environ
agent = Agent(env["MODEL"], tools=[order], instructions=env.get("RULE"), protocol="text")

@pytest.mark.parametrize("item", ["a/b", "A b"])
def test_buying(recorded, item):
    run = recorded.run(agent, env.get("TASK", "Buy"), check=lambda run: Path("orders").exists())
    again = asyncio.run(recorded.arun(agent, "How many?", output=int, after=run))
    assert (run.answer, run.verdict, again.answer) == ("Bought.", "pass", 1)
"""
REPLIES = [program("order('lamp')\nfinish('Bought.')"), program("finish(1)")] * 2


@pytest.fixture
def run_tests(tmp_path, capsys, monkeypatch):
    (tmp_path / "test_shop.py").write_text(TESTS)
    monkeypatch.chdir(tmp_path)

    def run(*flags, new_process=False, **variables):
        env = {k: v for k, v in os.environ.items() if k not in ("CI", "ANTHROPIC_API_KEY")}
        env |= {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "MODEL": "anthropic:any"} | variables
        flags = ["-p", "planloop.testing", "--import-mode=importlib", "--capture=sys", *flags]
        if new_process:
            command = [sys.executable, "-m", "pytest", *flags]
            return subprocess.run(command, env=env, capture_output=True, text=True).stdout
        with mock.patch.dict(os.environ, env, clear=True):
            pytest.main(flags)
        del sys.modules["test_shop"]
        return capsys.readouterr().out

    return run


def test_it_records_once_then_replays_with_no_key_and_shows_a_change(run_tests, serve, tmp_path):
    server = serve(*REPLIES, *REPLIES)
    assert "CI is set, and there is no recording" in run_tests(MODEL=server.model, CI="true")
    assert server.requests == []
    assert "2 passed" in run_tests(MODEL=server.model)
    files = list((tmp_path / "recordings" / "test_shop").iterdir())
    assert [stat.S_IMODE(file.stat().st_mode) for file in files] == [0o600] * 4

    (tmp_path / "orders").unlink()
    assert "2 passed" in run_tests(CI="true", new_process=True)
    changed = run_tests(RULE="Be brief.")
    assert all(part in changed for part in ("2 failed", "+ Be brief.", "--planloop-record"))
    assert "- Buy\n+ Sell" in run_tests(TASK="Sell")
    assert (len(server.requests), (tmp_path / "orders").exists()) == (4, False)
    assert "2 passed" in run_tests("--planloop-record", MODEL=server.model, RULE="Be brief.")
    assert "2 passed" in run_tests(RULE="Be brief.")


def test_a_failed_run_is_not_kept(run_tests, serve, tmp_path):
    assert "2 failed" in run_tests(MODEL=serve({"status": 401, "body": "no"}).model)
    assert not (tmp_path / "recordings").exists()


def test_loading_the_plugin_imports_nothing_else():
    code = (
        "import sys, pytest; before = set(sys.modules); import planloop.testing; "
        "print(*sorted(set(sys.modules) - before))"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout.split() == ["planloop", "planloop._version", "planloop.testing"]
    assert planloop.testing.__all__ == ["recorded"]
