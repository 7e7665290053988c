"""Approval over a browser, and the command line."""

import json
import time

from typer.testing import CliRunner

from planloop import Agent
from planloop.cli import app
from tests.support import Script, act, plan, program, step

PAGE = """<table><tr><td id=name>srv-104<td><button onclick="fetch('/stop')">Stop</button></table>
<button onclick="fetch('/next')">Next</button>"""
STOP = step("click", target='Stop for "srv-104"')


def test_approval_is_asked_after_grounding(site, browser):
    site.pages["/"], asked = PAGE, []
    missing = act("click", target="Start"), "none"
    model = Script(*missing, act("click", **STOP["args"]), "Final Answer: Done")
    options = {"strategy": "react", "protocol": "text"}
    Agent(model, tools=[browser], approve=lambda c: not asked.append(c), **options).run("Stop it.")
    (call,) = asked
    assert (call.target["url"], call.target["element"]) == (
        f"{site.url}/",
        'button "Stop" in "srv-104"',
    )
    assert "/stop" in site.requests


def test_an_approval_lapses_when_the_page_changes(site, browser):
    def approve(call):
        site.pages["/state"] = "changed"
        before = len(site.requests)
        while len(site.requests) < before + 2:
            time.sleep(0.05)
        return True

    polls = """<p id=state></p><script>setInterval(async () => {
    state.textContent = (await fetch("/state")).status }, 1500)</script>"""
    site.pages["/"] = PAGE + polls
    model = Script(plan(STOP), "Not done.")
    Agent(model, tools=[browser], strategy="rewoo", approve=approve).run("Stop it.")
    assert "/stop" not in site.requests
    assert "lapsed" in model.last()


def command(*arguments, typed="", **variables):
    return CliRunner().invoke(app, arguments, input=typed, env=variables, catch_exceptions=False)


def test_the_demo_at_the_command_line_is_graded_and_keeps_its_secret():
    steps = program("""
        type_text("Search", "{{WORD}}", submit=True)
        finish(click('Add to cart for "Webcam"'))
    """)
    options = ["--browser", "demo", "--model", "human", "--secret", "WORD", "--json"]
    done = command("run", "Add a webcam to the cart", *options, typed=steps, WORD="webc")
    assert json.loads(done.stdout)["verdict"] == "pass", done.stderr
    assert "The cart holds 1 × Webcam." in done.stderr
    assert "q=webc" not in command("show", "last", "--full").stdout
    assert command("replay", "last").exit_code == 0


def test_wrong_browser_options_are_named():
    for options, cause in [
        (["--allow", "example.com"], "need --browser"),
        (["--browser", "demo", "--secret", "UNSET_VARIABLE"], "is not set"),
        (["--browser", "demo", "--secret", "KEY=hunter2"], "not a value"),
    ]:
        done = command("run", "Look", "--model", "human", *options)
        assert (done.exit_code, cause in done.stderr, "hunter2" in done.stderr) == (2, True, False)
