"""`planloop ui-test`."""

import json
import signal
from xml.etree import ElementTree

import pytest
from typer.testing import CliRunner

from planloop.cli import app
from tests.support import ROOT, act, program

PAGE = ROOT / "examples" / "checkout" / "checkout.html"
MORE = ["--goal", "Buy two", "--control", "#more", "--expect", "cart.quantity === 2"]


@pytest.fixture
def planloop(monkeypatch):
    monkeypatch.setattr(signal, "signal", lambda *given: None)  # the tests' handlers stay
    return lambda *arguments: CliRunner().invoke(app, list(map(str, arguments)))


def test_a_file_of_tests_gives_junit_and_one_mistake_loses_nothing(planloop, serve, tmp_path):
    tests = [
        ("<broken> \\u001b&", "#more", 3),
        ("mistyped", "#more]", 2),
        ("unverified", "#order", 2),
    ]
    entry = '[[test]]\nname = "{}"\ngoal = "Buy"\ncontrol = "{}"\nexpect = "cart.quantity === {}"\n'
    (file := tmp_path / "shop.toml").write_text("".join(entry.format(*test) for test in tests))
    server = serve(*[program('click("Increase quantity")'), "It works."] * 2)
    report = tmp_path / "new" / "junit.xml"
    done = planloop(
        "ui-test", PAGE, "--file", file, "--junit", report, "--model", server.model, "--json"
    )
    printed = json.loads(done.stdout)
    assert (done.exit_code, printed["verdict"]) == (3, "errored")
    assert [test["verdict"] for test in printed["tests"]] == [
        "fail",
        "unchecked",
        "errored",
    ]
    assert "cart.quantity" not in json.dumps(server.requests)
    suite = ElementTree.parse(report).find("testsuite")
    assert [suite.get(name) for name in ("name", "tests", "failures", "errors")] == [
        "shop",
        "3",
        "1",
        "2",
    ]
    assert [case[0].tag for case in suite] == ["failure", "error", "error"]
    assert suite[0].get("name") == "<broken> \\x1b&"
    assert "not a CSS selector" in suite[1][0].get("message")
    assert "above the control" in suite[2].findtext("system-out")


def test_a_test_is_resumed_and_replayed_with_no_flags(planloop, serve):
    click = act("click_at", x=848, y=176)
    server = serve(click, click, "Final Answer: Done.")
    flags = ["--pixels", "--protocol", "text", "--model", server.model, "--llm-calls", "0"]
    stopped = planloop("ui-test", PAGE, *MORE, *flags)
    assert (stopped.exit_code, stopped.stdout.splitlines()[0]) == (3, "errored: Buy two")
    resumed = planloop("resume", "last", "--llm-calls", "5", "--json")
    assert (resumed.exit_code, json.loads(resumed.stdout)["verdict"]) == (0, "pass"), resumed.stderr
    assert "image_url" in json.dumps(server.requests[0])
    assert "no difference" in planloop("replay", "last").stderr


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ([PAGE, *MORE[:4]], "--expect is missing"),
        (MORE, "url is missing"),
        ([PAGE, *MORE, "--ruler"], "--ruler needs --pixels"),
        ([PAGE, *MORE, "--pixels"], "cannot take images"),
        ([PAGE, *MORE, "--model", "human", "--junit", ROOT], "is a folder"),
        (["--file", "gone.toml"], "cannot be read"),
    ],
)
def test_wrong_usage(planloop, arguments, said):
    done = planloop("ui-test", *arguments)
    assert done.exit_code == 2
    assert said in done.stderr
