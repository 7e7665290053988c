"""Rows and results as people keep them, and rows that must not be done twice."""

import datetime

import pytest
import xlsxwriter

from planloop import ToolError
from planloop.bench import load_suite
from planloop.util.workbooks import read_sheets
from tests.routines.support import loaded

PAY = """\
format: 2
task: Pay ${name}
inputs: {name: Ann, amount: 1.5, day: '2026-01-31'}
program: |
  pay(name, amount, day)
"""
HEAD = "name,amount,day\n"


@pytest.fixture
def paid():
    return []


@pytest.fixture
def batch(paid, tmp_path):
    async def pay(name: str, amount: float, day: str) -> None:
        if name == "Nobody":
            raise ToolError("There is no such account.")
        paid.append((name, amount, day))

    def run(rows=None, results="results.csv", **options):
        if isinstance(rows, str):
            (tmp_path / "rows").write_text(rows, "utf-8")
        elif rows:
            workbook(tmp_path / "rows", rows)
        return run.routine.map(
            tmp_path / "rows", tools=[pay], results=tmp_path / results, **options
        )

    run.routine, run.pay = loaded(tmp_path, PAY), pay
    return run


def workbook(file, rows):
    with xlsxwriter.Workbook(file, {"default_date_format": "dd/mm/yyyy"}) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate(rows):
            sheet.write_row(number, 0, row)


@pytest.mark.parametrize(
    ("first", "again", "outcome"),
    [
        ("Ann,10.50,2026-03-01", "Ann,10.5,2026-03-01", "passed"),
        ("Ann,10.50,2026-03-21", 'Ann,"10,5",21.03.2026', "passed"),
        ("Ann,1200,2026-03-21", 'Ann,"$1,200.00",3/21/26', "passed"),
        ("Ann,10,2026-03-01", "Ann,10,1 Mar 2026", "passed"),
        ("Ann,10,2026-03-01", "Ann,10,01/03/2026", "unknown"),
        ("Ann,10,2026-03-01", "Ann,10,46082", "unknown"),
        ("Ann,10.456,2026-03-01", "Ann,10.46,2026-03-01", "unknown"),
        ("007,10,2026-03-01", "7,10,2026-03-01", "unknown"),
        ("4111111111111111111,1,2026-03-01", "4.11111E+18,1,2026-03-01", "unknown"),
        ("Zoë,1,2026-03-01", "Zo?,1,2026-03-01", "unknown"),
        ("MARCH1,1,2026-03-01", "1-Mar,1,2026-03-01", "unknown"),
    ],
)
def test_a_row_that_was_saved_again_is_not_new(first, again, outcome, batch, paid):
    batch(HEAD + first)
    for _ in range(2):
        done = batch(f"{HEAD}{again}\nBo,2,2026-04-04" if "-" in again[-6:] else HEAD + again)
        assert done.rows[0].outcome == outcome
    assert len([one for one in paid if one[0] != "Bo"]) == 1


def test_a_row_that_was_really_changed_is_new(batch, paid):
    batch(HEAD + "Ann,10,2026-03-01")
    batch(HEAD + "Ann,11,2026-03-01\nAnn,10,2026-04-01\nAnna,10,2026-03-01")
    assert len(paid) == 4


def test_workbooks_serve_for_rows_and_results(batch, paid, tmp_path):
    day = datetime.date(2026, 3, 1)
    batch(HEAD + "Ann,10.50,2026-03-01", "out.xlsx")
    rows = [
        ["Payments"],
        [],
        ["Name", "Amount", "Day"],
        ["Ann", 10.5, day],
        ["'=1+1", 0.1 + 0.2, day],
    ]
    assert batch(rows, "out.xlsx").counts == {"passed": 2}
    assert paid == [("Ann", 10.5, "2026-03-01"), ("'=1+1", 0.3, "2026-03-01")]
    (sheet,) = read_sheets((tmp_path / "out.xlsx").read_bytes())
    assert [cells[:3] for _, cells in sheet.rows[1:]] == [
        ["4", "passed", "Ann"],
        ["5", "passed", "'=1+1"],
    ]
    (tmp_path / ".out.xlsx.journal").unlink()
    assert batch(None, "out.xlsx").ran == 0


@pytest.mark.parametrize("results", ["out.csv", "out.xlsx"])
def test_an_old_copy_saved_over_the_results_makes_no_row_new(results, batch, paid, tmp_path):
    batch(HEAD + "Ann,1,2026-03-01\nBo,2,2026-03-01", results, limit=1)
    old = (tmp_path / results).read_bytes()
    batch(None, results)
    (tmp_path / results).write_bytes(old)
    assert (batch(None, results).ran, len(paid)) == (0, 2)
    (tmp_path / results).unlink()
    assert batch(None, results).ran == 2


@pytest.mark.parametrize(
    ("rows", "amounts"),
    [
        ("name;amount;day\nAnn;1.000;2026-03-01\nBo;2,50;2026-03-01", [1000, 2.5]),
        (f'{HEAD}Ann,"1,200",2026-03-01\nBo,2.50,2026-03-01', [1200, 2.5]),
        (f"{HEAD}Ann,1.000,2026-03-01", [1]),
        (f"{HEAD}A,10,2026-03-01\nB,20,2026-03-01\nC,30,2026-03-01", [10, 20, 30]),
    ],
)
def test_numbers_are_read_by_the_files_own_convention(rows, amounts, batch, paid):
    batch(rows)
    assert [amount for _, amount, _ in paid] == amounts


@pytest.mark.parametrize(
    ("rows", "hint"),
    [
        ("name;amount;day\nAnn;1.000;2026-03-01", "row 2, the amount 1.000 may be 1.000 or 1000"),
        (f'{HEAD}Ann,"1,200",2026-03-01', "row 2, the amount 1,200 may be"),
        (f"{HEAD}Ann,1,01/03/2026", "may be 2026-01-03 or 2026-03-01"),
        (f"{HEAD}Ann,150,2026-03-01\nBo,200,2026-03-01\nTotal,350,", "row 4 looks like a total"),
        (f"{HEAD}Ann,150,2026-03-01\nBo,200,2026-03-01\nΣύνολο,350,", "row 4 looks like a total"),
        (
            f"{HEAD}Ann,1,2026-03-01\nname,amount,day,note\nBo,2,2026-03-01,x",
            "row 3 is a second header",
        ),
        (f"{HEAD}Ann,1,2026-03-01\nExported on Monday", "row 3 has only"),
        (f"{HEAD}Ann,1,46082", "46082 is a day's number"),
        (f"{HEAD}Ann,#REF!,2026-03-01", "row 2 holds #REF!"),
        (HEAD + "A,1,2026-03-01\n" * 200_000, "over 100,000 rows"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_doubtful_file_is_refused_before_any_row_runs(rows, hint, batch, paid):
    with pytest.raises(ValueError, match=hint):
        batch(rows)
    assert paid == []


def test_a_row_that_was_finished_through_resume_is_done(batch, paid, tmp_path):
    store = tmp_path / "runs"
    (row,) = batch(HEAD + "Ann,1,2026-03-01", store=store, approve=lambda _: "pause").rows
    batch.routine.resume(row.run, tools=[batch.pay], approve=True, store=store)
    again = batch(store=store)
    assert (again.counts, again.ran, len(paid)) == ({"passed": 1}, 0, 1)


def test_a_paused_row_that_ran_again_cannot_also_be_resumed(batch, paid, tmp_path):
    store = tmp_path / "runs"
    (row,) = batch(HEAD + "Ann,1,2026-03-01", store=store, approve=lambda _: "pause").rows
    assert batch(store=store).counts == {"passed": 1}
    old = batch.routine.resume(row.run, tools=[batch.pay], approve=True, store=store)
    assert (old.reason, len(paid)) == ("Its batch ran the row again.", 1)


def test_bench_tasks_may_be_in_a_workbook(tmp_path):
    workbook(tmp_path / "tasks.xlsx", [["Task", "Answer"], ["Add 1 and 2.5", 3.5]])
    (task,) = load_suite(tmp_path / "tasks.xlsx").tasks
    assert (task.task, task.answer) == ("Add 1 and 2.5", ["3.5"])
