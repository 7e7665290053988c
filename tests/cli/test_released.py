"""The first release's command line, and the runs that it stored with a `command`."""

import json
import shutil
import signal
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

from planloop import Routine, tool
from planloop.cli import app
from planloop.util.files import home
from tests.support import ROOT, act

RELEASED = ROOT / "tests" / "cases" / "commands-v1"
DONE = "Final Answer: Done."


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Where the runs were started. They are resumed from elsewhere."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(signal, "signal", lambda *given: None)  # the tests' handlers stay
    return shutil.copytree(RELEASED / "folder", tmp_path / "folder")


def restore(name, folder, model=""):
    text = (RELEASED / f"{name}.jsonl").read_text("utf-8")
    text = text.replace("FOLDER", folder.as_posix()).replace("MODEL", model)
    home().mkdir(parents=True, exist_ok=True)
    (file := home() / f"{json.loads(text.splitlines()[0])['id']}.jsonl").write_text(text, "utf-8")
    return file


def planloop(*arguments):
    return CliRunner().invoke(app, arguments, catch_exceptions=False)


def passes(*flags):
    done = planloop("resume", "last", "--json", *flags)
    assert (done.exit_code, json.loads(done.stdout)["verdict"]) == (0, "pass"), done.stderr
    return json.loads(done.stdout)


def test_every_flag_is_still_there_with_its_default():
    def flags(command, path):
        for name, inner in getattr(command, "commands", {}).items():
            yield from flags(inner, [*path, name])
        for one in command.params:
            yield (" ".join(path), "/".join(one.opts + one.secondary_opts)), one.default

    today = dict(flags(typer.main.get_command(app), []))
    released = json.loads((RELEASED / "flags.json").read_text())
    released["routine run"]["--grounder"] = None  # which stands for the file's own, as "" did
    expected = {(name, flag): one for name in released for flag, one in released[name].items()}
    assert {key: today.get(key, "gone") for key in expected} == expected


def test_a_run_keeps_its_tools_price_parameters_and_check_and_can_be_saved(folder, serve):
    read = act("read_file", path="lib.py")  # the first is only told that the workspace was lost
    server = serve(read, read, act("search", query="outage"), DONE)
    restore("run", folder, server.model)
    assert passes("--approve")["usage"]["usd"] == pytest.approx(5 * 0.00035)
    told = json.dumps(server.requests[-1])
    assert ("return x + 1" in told, "47 minutes" in told, '"seed": 7' in told) == (True,) * 3
    assert planloop("routine", "save", "last", "saved.yaml").exit_code == 0
    assert planloop("routine", "run", "saved.yaml").exit_code == 0
    assert (folder / "orders").read_text() == "lamp\nlamp\n"


def test_a_fix_is_replayed_and_applied(folder, serve):
    edit = act("edit_file", path="lib.py", old="x + 1", new="x * 2")
    restore("fix", folder, serve(edit, edit, DONE).model)
    assert "no difference" in planloop("replay", "last").stderr
    assert passes("--llm-calls", "5")["applied"]
    assert "x * 2" in (folder / "project" / "lib.py").read_text()


def test_a_report_is_saved(folder, serve):
    server = serve(json.dumps({"Impact": "outage"}), "The outage lasted 47 minutes [E1].")
    restore("research", folder, server.model)
    passes("--llm-calls", "5")
    assert "47 minutes" in (folder / "report.md").read_text("utf-8")


def test_a_ui_test_is_judged(folder, serve):
    click = act("click", target="Buy")
    restore("ui-test", folder, serve(click, click, DONE).model)
    passes("--llm-calls", "5")


def test_a_routine_needs_no_file(folder):
    restore("routine", folder)
    (folder / "order.yaml").unlink()
    result = passes("--approve")
    assert json.loads(planloop("replay", "last", "--json").stdout) == result


def test_a_routine_from_python_goes_on_in_python(folder):
    @tool
    def order(product: str) -> str:
        """Order a product."""
        return f"One {product}."

    file = restore("routine-from-python", folder)
    assert "In Python" in planloop("resume", "last").stderr
    run = Routine.load(folder / "order.yaml").resume(file, tools=[order], approve=True)
    assert run.answer == "One lamp."


def test_a_spec_of_a_later_release_is_refused(folder):
    planloop(
        "routine", "run", str(folder / "order.yaml"), "--input", "product=a", "--approve-writes"
    )
    (file,) = home().glob("*.jsonl")
    file.write_text(file.read_text().replace('"version":2', '"version":3'))
    refused = planloop("resume", "last", "--approve")
    assert (refused.exit_code, "Upgrade planloop" in refused.stderr) == (2, True)
    assert not Path("orders").exists()
