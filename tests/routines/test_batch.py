"""Many rows, and running them again."""

import asyncio
import csv
import re
from urllib.error import HTTPError

import pytest

from planloop import ToolError, tool
from tests.routines.support import RESIZE, Fleet, loaded, rows_for
from tests.support import Script, act


@pytest.fixture(params=["results.csv", "results.jsonl"])
def file(request, tmp_path):
    return tmp_path / request.param


def outcomes(batch):
    return [row.outcome for row in batch.rows]


def test_running_again_does_only_what_is_left(resize, fleet, file):
    rows = rows_for("Birch", "Elm", "Cedar", "Birch")
    first = resize.map(rows, tools=fleet.tools, results=file, limit=2)
    assert outcomes(first) == ["passed", "failed", "pending", "pending"]
    assert "no item with" in first.rows[1].reason
    resize.map(rows, tools=fleet.tools, results=file, limit=1)
    assert fleet.changes == ["Birch", "Cedar"]

    resize.map(rows_for("Alder"), tools=fleet.tools, results=file)
    fleet.ids["Elm"] = 4999
    last = resize.map(rows[::-1], tools=fleet.tools, results=file)
    assert (last.status, last.counts, last.ran, last.llm_calls) == ("finished", {"passed": 4}, 2, 0)
    assert sorted(fleet.changes) == ["Alder", "Birch", "Birch", "Cedar", "Elm"]


def test_a_dry_run_touches_nothing(resize, fleet, file):
    rows = [*rows_for("Birch"), *rows_for("Cedar", size="")]
    batch = resize.map(rows, tools=fleet.tools, results=file, dry_run=True)
    assert (outcomes(batch), fleet.changes, file.exists()) == (["pending", "failed"], [], False)


def test_failures_stop_a_batch_at_their_limit(resize, fleet):
    batch = resize.map(rows_for("Elm", "Birch", "Oak", "Cedar"), tools=fleet.tools, max_failures=2)
    assert (batch.status, outcomes(batch)) == ("stopped", ["failed", "passed", "failed", "pending"])


def test_a_row_that_wrote_and_failed_its_check_is_not_run_again(resize, fleet, file):
    def check(run, inputs):
        return inputs["customer"] == "Birch"

    for _ in range(2):
        batch = resize.map(rows_for("Birch", "Cedar"), tools=fleet.tools, check=check, results=file)
    assert (outcomes(batch), fleet.changes) == (["passed", "unknown"], ["Birch", "Cedar"])


@pytest.mark.parametrize(
    ("error", "outcome", "tries"),
    [
        (ToolError("The gateway timed out with a 504, before the change."), "failed", 2),
        (KeyError("Nothing was done"), "unknown", 1),
    ],
)
def test_a_row_runs_again_only_if_its_write_had_no_effect(
    error, outcome, tries, resize, fleet, file
):
    tried = []

    @tool(name="resize")
    async def failing(server_id: int, size: str) -> None:
        tried.append(server_id)
        raise error

    for _ in range(2):
        batch = resize.map(
            rows_for("Birch"), tools=[fleet.find, failing, fleet.server], results=file
        )
    assert (outcomes(batch), len(tried)) == ([outcome], tries)


@pytest.mark.parametrize(("concurrency", "most"), [(1, 1), (3, 3)])
def test_rows_overlap_only_when_asked(concurrency, most, resize):
    names, inside, peak = [f"Firm {n:02}" for n in range(10)], [], []
    fleet = Fleet(*names)

    @tool(name="resize")
    async def slowly(server_id: int, size: str) -> None:
        inside.append(server_id)
        peak.append(len(inside))
        await asyncio.sleep(0.02)
        await fleet.resize(server_id, size)
        inside.remove(server_id)

    resize.map(rows_for(*names), tools=[fleet.find, slowly, fleet.server], concurrency=concurrency)
    assert (max(peak), sorted(fleet.changes)) == (most, names)


@pytest.mark.parametrize(("choice", "changes"), [("retry", 2), ("skip", 1)])
async def test_a_write_that_was_cut_short_waits_for_a_choice(choice, changes, resize, fleet, file):
    written, rows = asyncio.Event(), rows_for("Birch", "Cedar")

    @tool(name="resize")
    async def hanging(server_id: int, size: str) -> None:
        await fleet.resize(server_id, size)
        written.set()
        await asyncio.Event().wait()

    tools = [fleet.find, hanging, fleet.server]
    going = asyncio.create_task(resize.amap(rows, tools=tools, results=file))
    await written.wait()
    with pytest.raises(ValueError, match="in use"):
        await resize.amap(rows, tools=fleet.tools, results=file)
    going.cancel()
    await asyncio.wait([going])

    paused = await resize.amap(rows, tools=fleet.tools, results=file)
    assert (paused.status, outcomes(paused), paused.ran) == ("paused", ["unknown", "passed"], 1)
    for _ in range(2):
        await resize.amap(rows, tools=fleet.tools, results=file, unknown=choice)
    assert sorted(fleet.changes) == ["Birch"] * changes + ["Cedar"]


def test_a_row_that_fails_after_its_write_is_not_simply_tried_again(resize, fleet):
    @tool(name="server", read_only=True)
    async def broken(server_id: int) -> dict:
        raise OSError("down")

    rows = rows_for("Birch", "Cedar", "Alder", "Elm Street")
    batch = resize.map(rows, tools=[fleet.find, fleet.resize, broken])
    assert (batch.status, outcomes(batch)) == ("paused", ["unknown"] * 3 + ["pending"])


@pytest.mark.parametrize(
    ("error", "outcome"),
    [
        (ToolError("The key is too old.", kind="unauthorized"), "errored"),
        (HTTPError("/resize", 401, "No", None, None), "unknown"),
    ],
)
def test_an_expired_token_stops_the_batch_unmended(error, outcome, resize, fleet):
    @tool(name="resize")
    async def expired(server_id: int, size: str) -> None:
        raise error

    tools = [fleet.find, expired, fleet.server]
    batch = resize.map(rows_for("Birch", "Cedar"), tools=tools, mend=Script())
    assert (batch.status, outcomes(batch)) == ("errored", [outcome, "pending"])


def test_a_crash_at_any_byte_of_a_line_loses_no_earlier_one(resize, fleet, file):
    rows, seen = rows_for("Birch", "Cedar"), []
    resize.map(
        rows, tools=fleet.tools, results=file, on_row=lambda _: seen.append(file.read_bytes())
    )
    file.with_name(f".{file.name}.journal").unlink(missing_ok=True)
    start = seen[1].rstrip().rindex(b"\n") + 1
    for end in range(start, len(seen[1]) - 3):
        file.write_bytes(seen[1][:end])
        batch = resize.map(rows, tools=fleet.tools, results=file, dry_run=True)
        assert outcomes(batch) == ["passed", "unknown"], seen[1][start:end]


def test_a_file_of_another_kind_is_left_alone(resize, fleet, file, tmp_path):
    other = loaded(tmp_path, RESIZE.replace("Resize the", "Shrink the"))
    other.map(rows_for("Birch"), tools=fleet.tools, results=file)
    texts = [file.read_bytes(), b"customer,size\nBirch,large\n", b'{"customer": "Birch"}', b"notes"]
    for text in texts:
        file.write_bytes(text)
        with pytest.raises(ValueError, match="cannot be this batch's results"):
            resize.map(rows_for("Cedar"), tools=fleet.tools, results=file)
        assert file.read_bytes() == text
    assert fleet.changes == ["Birch"]


def test_no_cell_of_the_results_is_a_formula(resize, tmp_path):
    names = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "a;=1", " =1", 'a\n=1,"b', "\r=2"]
    fleet, file = Fleet(*names), tmp_path / "results.csv"
    resize.map(rows_for(*names), tools=fleet.tools, results=file)
    lines = file.read_text("utf-8-sig").splitlines()
    cells = [cell for mark in ",;\t" for row in csv.reader(lines, delimiter=mark) for cell in row]
    assert [cell for cell in cells if re.match(r"\s*[=+@-]", cell)] == []
    assert len(lines) == len(names) + 1
    assert resize.map(rows_for(*names), tools=fleet.tools, results=file).ran == 0


def test_results_that_a_spreadsheet_saved_again_are_still_read(resize, fleet, tmp_path):
    file, rows = tmp_path / "results.csv", rows_for("Birch", "Cedar")
    resize.map(rows, tools=fleet.tools, results=file, limit=1)
    table = list(csv.reader(file.read_text("utf-8-sig").splitlines()))
    with file.open("w", encoding="cp1252", newline="") as stream:
        csv.writer(stream, delimiter=";").writerows(table)
    resize.map(rows, tools=fleet.tools, results=file)
    assert fleet.changes == ["Birch", "Cedar"]


def test_a_mend_is_made_once_and_changes_no_input(fleet, tmp_path):
    text = RESIZE.replace("size=size)", 'size="huge")  # the biggest')
    routine = loaded(tmp_path, text)
    model = Script(act("resize", server_id=4100, size="large"))
    batch = routine.map(rows_for("Birch", "Cedar"), tools=fleet.tools, mend=model, concurrency=2)
    assert (batch.counts, batch.llm_calls, fleet.changes) == ({"passed": 2}, 1, ["Birch", "Cedar"])
    assert str(batch.mended) == text.replace('"huge"', "'large'")
    assert "'large')  # the biggest\n" in routine.diff(batch.mended)


def test_a_paused_run_goes_on(resize, fleet, tmp_path):
    run = resize.run(
        rows_for("Birch")[0], tools=fleet.tools, approve=lambda _: "pause", store=tmp_path
    )
    assert (run.status, fleet.changes) == ("paused", [])
    run = resize.resume(run.id, tools=fleet.tools, approve=True, store=tmp_path)
    assert (run.status, fleet.changes) == ("finished", ["Birch"])
