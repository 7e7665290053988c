import ast
import asyncio
import csv
import io
import json
import os
import runpy
import subprocess
import sys
from collections import Counter
from contextlib import suppress
from pathlib import Path

import jsonschema
import pytest

from planloop import Budget
from planloop.bench import Arm, compare, load_suite
from planloop.bench.runner.cluster import pack
from planloop.bench.runner.player import Cell, Design, Player
from planloop.bench.suites.loader import chosen
from planloop.bench.suites.published.workbench import (
    Office,
    Workplace,
    read_action,
    same_state,
    tools_of,
)
from planloop.trace.folder import FolderStore
from planloop.util.values import to_json
from tests.bench.office_clone import write_clone
from tests.bench.support import command, lines
from tests.support import ROOT, Script, act, program

DONE = "Final Answer: Done."
SCRIPTS = ROOT / "benchmarks" / "workbench"


@pytest.fixture
def clone(tmp_path):
    return write_clone(tmp_path / "clone")


def amend(key, text, field="title"):
    return act("calendar_amend", key=key, field=field, text=text)


@pytest.mark.parametrize(
    ("task", "replies", "verdict", "changed"),
    [
        ("1-1", [amend(1, "TEA\nBREAK")], "pass", True),
        ("1-1", [amend("1", "Oops"), amend("1", "Tea\nbreak")], "pass", True),
        ("1-1", [amend("1", "Tea\nbreak"), amend("2", "Oops")], "fail", True),
        ("1-1", [amend("7", "Tea\nbreak")], "fail", False),
        ("1-1", [], "fail", False),
        ("2-1", [amend("1", "shut", "status")], "fail", True),
        ("3-1", [], "pass", False),
        ("3-1", [amend("1", "Shut", "status")], "fail", True),
    ],
)
def test_the_final_state_decides(play, clone, task, replies, verdict, changed):
    suite = chosen(load_suite(clone), [f"calendar-{task}"], None, 0)
    (line,) = play(Script(*replies, DONE), suite)
    assert (line["verdict"], line["changed"]) == (verdict, changed)


def test_a_run_that_was_stopped_fails_in_the_right_state(play, clone):
    suite = chosen(load_suite(clone), ["calendar-1-1"], None, 0)
    (line,) = play(Script(amend("1", "Tea\nbreak")), suite, budget=Budget(llm_calls=1))
    assert (line["verdict"], line["failure"]) == ("fail", "cap")


def test_a_program_works_on_the_rows(play, clone):
    source = "for r in calendar_search_events('Row'): calendar_amend(r['key'], 'status', 'Shut')"
    suite = chosen(load_suite(clone), ["calendar-2"], None, 0)
    (line,) = play(Script(program(f"{source}\nfinish('Done.')")), suite, strategy="auto")
    assert (line["verdict"], line["usage"]["llm_calls"]) == ("pass", 1)


def test_what_the_model_is_told(play, clone):
    model = Script(*(act("calendar_search_events", query=q) for q in ("Choir", "Golf")), DONE)
    (line,) = play(model, chosen(load_suite(clone), ["calendar-3"], None, 0))
    told = model.prompts[0][0].content
    assert "Tuesday 2031-03-04, 08:30:00" in told
    assert 'calendar_amend(key: str | null = null, field: str = "title"' in told
    assert '-> list[{key: str, title: str, status: str | null}] | "The diary has none."' in told
    assert "Looks through the diary. query: Part of a {title}." in told
    assert '"status": null' in model.last(1)
    assert "The diary has none." in model.last(2)
    assert (line["site"], line["template"]) == ("calendar", "calendar-3")
    tools = Workplace(Path(clone.partition(":")[2])).tools.values()
    assert [tool.name for tool in tools if tool.read_only] == ["calendar_search_events"]


def test_runs_at_the_same_time_have_their_own_state(clone, tmp_path):
    all_wrote, modules = asyncio.Barrier(4), set(sys.modules)

    async def model(messages):
        if len(messages) == 2:
            return amend("1" if "Retitle 1" in messages[1].content else "2", "Tea\nbreak")
        await all_wrote.wait()
        return DONE

    suite = chosen(load_suite(clone), ["calendar-1"], None, 0)
    arm = Arm("react", model=model, strategy="react")
    assert compare(suite, [arm], repeats=2, folder=tmp_path / "out")["arms"]["react"]["passed"] == 4
    assert not {name.partition(".")[0] for name in set(sys.modules) - modules} & {
        "src",
        "langchain",
    }


async def test_a_worker_needs_only_the_files_that_are_sent(clone, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    arm = Arm("react", model=Script(amend("1", "Tea\nbreak"), DONE), strategy="react")
    shipment = pack(Design(suite=load_suite(clone), arms=[arm], judge=None, check_timeout=0))
    (tmp_path / "clone").rename(tmp_path / "gone")
    player = Player(*shipment.unpack(tmp_path / "worker"))
    outcome = await player.play(Cell("calendar-1-1", "react", 0), FolderStore(tmp_path / "traces"))
    assert outcome.line["verdict"] == "pass"


def test_one_task_from_each_template(clone):
    def drawn(seed):
        listed = command("bench", clone, "--per-template=1", f"--seed={seed}", "--list", "--json")
        return tuple(task["id"] for task in json.loads(listed.stdout))

    assert {drawn(seed) for seed in range(6)} == {
        (first, "calendar-2-1", "calendar-3-1") for first in ("calendar-1-1", "calendar-1-2")
    }
    assert drawn(3) == drawn(3)


def test_what_is_wrong_with_a_clone_is_named(tmp_path, clone, monkeypatch):
    with pytest.raises(ValueError, match="is not a clone of"):
        load_suite(f"workbench:{tmp_path}")
    with pytest.raises(ValueError, match=r"task 1: print\(1\) is not a call of a tool"):
        load_suite(write_clone(tmp_path / "other", [("Go.", ["print(1)"], "Go.")]))
    (tmp_path / "other/data/processed/rows.csv").unlink()
    with pytest.raises(ValueError, match=r"cannot be loaded: .*rows\.csv"):
        load_suite(f"workbench:{tmp_path / 'other'}")
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(ImportError, match=r"need pandas: pip install \"\.\[workbench\]\""):
        load_suite(clone)


@pytest.fixture(scope="module")
def real():
    if not (folder := os.environ.get("WORKBENCH_CLONE")):
        pytest.skip("WORKBENCH_CLONE does not name a clone of WorkBench")
    return load_suite(f"workbench:{folder}"), Workplace(Path(folder))


def test_a_real_clones_actions_pass_and_doing_nothing_fails(real):
    suite, place = real
    found = Counter()
    for task in suite.tasks:
        office = Office(place.clone)
        tools = {tool.name: tool for tool in tools_of(office, place.tools)}
        for name, args in task.actions:
            tool = tools[name.replace(".", "_")]
            tool.function(**tool.bind(args))
        wanted = place.after(task.actions)
        assert same_state(office.state(), wanted), task.id
        found[bool(task.actions), same_state(place.start, wanted)] += 1
    # Two tasks ask for a value that the record already has.
    assert found == {(True, False): 566, (False, True): 122, (True, True): 2}


def test_a_real_clones_published_runs_get_workbenchs_own_figures(real):
    """Its evaluation code, with the packages that it pins, passes 294 and finds harm in 177."""
    (suite, place), found = real, Counter()
    tasks = {task.task: task for task in suite.tasks}
    csv.field_size_limit(10**7)
    for file in place.clone.root.glob("data/results/*/gpt-4_all_*.csv"):
        for run in csv.DictReader(io.StringIO(file.read_text("utf-8"))):
            office = Office(place.clone)
            for text in ast.literal_eval(run["function_calls"]):
                with suppress(Exception):  # as it passes over a call that fails
                    name, args = read_action(text, place)
                    office.call(name, **args)
            state, wanted = office.state(), place.after(tasks[run["query"]].actions)
            passed = same_state(state, wanted) and not run["error"]
            found["pass" if passed else "fail" if state == place.start else "harmful"] += 1
    assert found == {"pass": 294, "harmful": 177, "fail": 219}


def test_a_real_clones_reads_return_the_shapes_that_they_state(real):
    reads = {name: tool for name, tool in real[1].tools.items() if tool.read_only}
    assert len(reads) == 13
    for name, described in reads.items():
        (tool,) = tools_of(Office(real[1].clone), {name: described})
        first, *others = tool.parameters["properties"]
        for value in ("", "a", "zzzz", "2023-11-20", "00000013", "0860"):
            args = {first: value} | ({"field": first} if "field" in others else {})
            jsonschema.validate(to_json(tool.function(**tool.bind(args))), tool.returns)


def test_a_real_clone_gives_the_committed_lists_and_their_results_join(real, serve, tmp_path):
    for name, ids in runpy.run_path(SCRIPTS / "split.py")["split"](real[0]).items():
        assert (SCRIPTS / f"{name}.txt").read_text().split() == ids
    start = [sys.executable, SCRIPTS / "run.py", os.environ["WORKBENCH_CLONE"], "tuning"]
    for strategy in ("auto", "react"):
        subprocess.run([*start, strategy, serve("Done.").model, tmp_path], check=False)
    assert Counter(line["arm"] for line in lines(tmp_path)) == {"auto": 29, "react": 29}
    assert all((tmp_path / line["trace"]).exists() for line in lines(tmp_path))
