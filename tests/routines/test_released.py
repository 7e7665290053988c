"""Routines, runs and results that the first release wrote."""

import json
import runpy
import shutil

import pytest

from planloop import Routine
from tests.support import ROOT

FROZEN = ROOT / "tests/cases/routines-v1"
Books = runpy.run_path(str(FROZEN / "books.py"))["Books"]
RUNS = [json.loads(line) for line in (FROZEN / "runs.jsonl").read_text().splitlines()]


@pytest.mark.parametrize("was", RUNS, ids=lambda was: was["routine"])
@pytest.mark.parametrize("saved_again", [False, True])
def test_a_routine_does_what_it_did(was, saved_again, tmp_path):
    routine, books = Routine.load(FROZEN / f"{was['routine']}.yaml"), Books()
    if saved_again:
        routine.save(tmp_path / "new.yaml")
        routine = Routine.load(tmp_path / "new.yaml")
        assert str(routine).startswith("format: 2")
    run = routine.run(was["inputs"], tools=books.tools)
    now = {"task": run.task, "status": run.status, "answer": run.answer, "writes": books.writes}
    assert was | now == was, run.reason


def test_a_browsers_routine_keeps_its_marks():
    text = str(Routine.load(FROZEN / "browser.yaml"))
    assert "select(target='Size', option=size, _partial=True)" in text
    assert "click(target='Save', _leads_to='/', _commits=True)" in text


def test_a_paused_run_goes_on_and_pays_nothing_twice(tmp_path):
    name = json.loads((FROZEN / "paused.jsonl").read_text().splitlines()[0])["id"]
    shutil.copy(FROZEN / "paused.jsonl", tmp_path / f"{name}.jsonl")
    books = Books()
    run = Routine.load(FROZEN / "plan.yaml").resume(
        name, tools=books.tools, approve=True, store=tmp_path
    )
    while run.pending:
        run = Routine.load(FROZEN / "plan.yaml").resume(
            run, tools=books.tools, approve=True, store=tmp_path
        )
    assert run.status == "finished", run.reason
    assert [write[:2] for write in books.writes] == [["pay", "b-32"], ["send", "900"]]


@pytest.mark.parametrize("name", ["results.csv", "results.jsonl", "results.xlsx"])
@pytest.mark.parametrize("has_traces", [False, True])
def test_done_rows_stay_done_and_rows_that_paid_and_failed_wait(name, has_traces, tmp_path):
    file, books = shutil.copy(FROZEN / name, tmp_path), Books()
    store = shutil.copytree(FROZEN / "traces", tmp_path / "runs") if has_traces else None
    for _ in range(2):
        batch = Routine.load(FROZEN / "pay.yaml").map(
            FROZEN / "rows.csv", tools=books.tools, results=file, store=store
        )
        outcomes = [row.outcome for row in batch.rows]
        assert outcomes == ["passed", "unknown", "unknown", "failed", "passed", "passed", "passed"]
    assert books.writes == [["pay", "b-6", 9, "rent"]]
