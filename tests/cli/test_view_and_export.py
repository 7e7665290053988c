import json
import os
import socket
import stat
import subprocess
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import pytest

from tests.cli.test_commands import COMMAND, planloop
from tests.viewer.support import TASK, file_of, frozen_run, react_run


@pytest.fixture
def store():
    return Path(os.environ["PLANLOOP_HOME"])


def is_private(file):
    return os.name == "nt" or stat.S_IMODE(file.stat().st_mode) == 0o600


def test_view_serves_until_it_is_stopped(store):
    run = react_run(store)
    command = [*COMMAND, "view", "last", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            home, _, route = json.loads(process.stdout.readline())["url"].partition("#")
            with build_opener(ProxyHandler({})).open(f"{home}runs/{run.id}") as answer:
                assert json.load(answer)["heading"]["task"] == TASK
        finally:
            process.terminate()
        assert (route, process.wait(30)) == (f"/run/{run.id}", 0)
        assert home.split("/")[3].encode() not in process.stderr.read()


def test_view_writes_one_private_file(store, tmp_path):
    run, file = react_run(store), tmp_path / "run.html"
    file.write_text("old")
    done = planloop("view", run.id[-8:], "-o", file, "--json")
    assert json.loads(done.stdout) == {"file": str(file)}
    assert TASK in file.read_text() and is_private(file)
    assert list(tmp_path.iterdir()) == [file]


def test_mistakes_are_named_and_lose_nothing(store, tmp_path):
    trace = file_of(store, react_run(store, "kettle"))
    kept, damaged = trace.read_bytes(), tmp_path / "damaged.jsonl"
    damaged.write_bytes(kept + b"damage\n")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        mistakes = {
            ("view", "-o", tmp_path / "a.html"): "Say which run",
            ("view", "nothing"): "There is no run 'nothing'",
            ("view", damaged, "-o", tmp_path / "a.html"): "damaged.jsonl is damaged at line",
            ("view", "last", "-o", tmp_path / "no" / "a.html"): "cannot be written",
            ("view", "--port", taken.getsockname()[1]): "cannot be used",
            ("export",): "Name the runs",
            ("export", "last", damaged): "damaged.jsonl is damaged at line",
            ("export", "last", "-o", trace): "is a trace, and would be lost",
        }
        for arguments, cause in mistakes.items():
            done = planloop(*arguments)
            assert (done.returncode, done.stdout, cause in done.stderr) == (2, "", True), arguments
    assert trace.read_bytes() == kept
    assert list(tmp_path.iterdir()) == [damaged]


def test_export_takes_only_runs_that_passed(store, tmp_path):
    failed, passed = react_run(store), react_run(store, "kettle")
    done = planloop("export", failed.id, passed.id, "last")
    (example,) = map(json.loads, done.stdout.splitlines())
    assert example["messages"][-1]["content"] == "Final Answer: A kettle."
    assert f"The verdict of {failed.id} is fail." in done.stderr

    frozen_run(store)
    (store / "broken.jsonl").write_text("{}\n")
    file = tmp_path / "train.jsonl"
    done = planloop("export", "--all", "-o", file, "--json")
    assert json.loads(done.stdout) == {"runs": 2, "examples": 4, "not_passed": 1, "unreadable": 1}
    assert "broken.jsonl" in done.stderr and is_private(file)

    done = planloop("export", failed.id, "-o", file)
    assert (done.returncode, len(file.read_text().splitlines())) == (1, 4)
