"""The time of one click and its new observation on TodoMVC, in planloop and in browser-use.

No LLM is involved. Both drive the same installed Chromium, headless, and take turns. browser-use
is handed the element's index and takes no screenshot; planloop's time includes finding the
element from words. browser-use is installed in an environment of its own on first use.

Usage: python benchmarks/browser/click_speed.py [--rounds N]
"""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
from pathlib import Path

from packaged import OFFLINE, serve_todomvc
from sites import installed_chromium
from sites.serving import python_environment

from planloop import Agent
from planloop.toolsets import Browser

HERE = Path(__file__).parent
TODOS = [f"Task {letter}" for letter in "ABCDEFGHIJ"]
TICKED = "document.querySelectorAll('#todo-list li.completed').length"
NO_TELEMETRY = {
    "ANONYMIZED_TELEMETRY": "false",
    "BROWSER_USE_CLOUD_SYNC": "false",
    "BROWSER_USE_VERSION_CHECK": "false",
    "BROWSER_USE_DISABLE_EXTENSIONS": "1",
    "BROWSER_USE_LOGGING_LEVEL": "result",
}


def planloop_clicks(url: str) -> list[float]:
    """Add the todos, tick each, and return the seconds of each tick."""
    adding = [{"target": "the new todo field", "text": todo, "submit": True} for todo in TODOS]
    plan = [{"tool": "type_text", "args": args} for args in adding]
    plan += [{"tool": "click", "args": {"target": f'the checkbox for "{todo}"'}} for todo in TODOS]
    replies = iter([json.dumps(plan), "Done."])
    browser = Browser(url, args=OFFLINE)
    run = Agent(lambda _: next(replies), tools=[browser], strategy="rewoo").run(
        "Add the todos and tick them.",
        check=lambda run: run.environment(browser).evaluate(TICKED) == len(TODOS),
    )
    if run.verdict != "pass":
        raise RuntimeError(f"planloop did not tick every todo: {run.status}, {run.reason}")
    return [e.seconds for e in run.trace if e.type == "tool_result" and e.tool == "click"]


def browser_use_clicks(url: str) -> list[float]:
    python = python_environment("browser-use", HERE / "click_speed_peer.txt")
    job = {"url": url, "todos": TODOS, "ticked": TICKED}
    job |= {"chromium": installed_chromium(), "args": OFFLINE}
    with tempfile.TemporaryDirectory() as folder:
        variables = os.environ | NO_TELEMETRY | {"BROWSER_USE_CONFIG_DIR": folder, "TMPDIR": folder}
        command = [python, HERE / "click_speed_peer.py", json.dumps(job)]
        return json.loads(subprocess.check_output(command, env=variables).splitlines()[-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, help=f"of {len(TODOS)} clicks each")
    rounds = parser.parse_args().rounds
    if rounds < 1:
        parser.error("--rounds must be at least 1")
    ours, theirs = [], []
    with serve_todomvc() as base:
        for _ in range(rounds):
            ours += planloop_clicks(f"{base}/examples/vanillajs/")
            theirs += browser_use_clicks(f"{base}/examples/vanillajs/")
    print(f"One click and its observation, scripted, over {len(ours)} clicks each:")
    for name, seconds in [("planloop", ours), ("browser-use", theirs)]:
        low, middle, high = (1000 * value for value in statistics.quantiles(seconds))
        print(f"{name:>12}   median {middle:,.0f} ms   quartiles {low:,.0f} to {high:,.0f}")
    print(f"{'ratio':>12}   {statistics.median(ours) / statistics.median(theirs):.2f}")


if __name__ == "__main__":
    main()
