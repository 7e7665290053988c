"""A routine that was edited by hand, and the rows of a batch."""

import shutil

import pytest

from planloop import Routine
from planloop.routines.batch.rows import rows_from
from planloop.routines.format.script import Script
from tests.routines.support import RESIZE, RESIZE_1, Fleet, loaded, rows_for
from tests.support import ROOT

CASES = ROOT / "tests" / "cases"


@pytest.mark.parametrize(
    ("old", "new", "hint"),
    [
        ("format: 1", "format: 3", "line 1: the format is 3.*upgrade"),
        (
            "  - tool: resize",
            "  - tol: resize",
            "line 15: there is no key 'tol'. Did you mean tool",
        ),
        ("size: ${size}", "size: ${sise}", "line 18: there is no input 'sise'. Did you mean size"),
        ("size: ${size}", "size: ${size", r"line 18: \$\{ is not closed"),
        ("source: '#E1'", "source: #E1", "line 12: # starts a comment"),
        ("source: '#E1'", "source: '#E3'", "line 12: #E3 is not an earlier step"),
        ("source: '#E1'", "source: '#item'", "line 12: #item needs for_each"),
        ("source: '#E1'", "source: '#E1", "line 12: a quote that opens here is not closed"),
        ("size: large", "size: a: b", "line 5: not YAML"),
        ("equals:", "is:", "line 23: .*comparison is one of"),
        ("  size: large", "  size: large\n  size: small", "line 6: size is given twice"),
        ("  size: large", "  size: large\n  spare: x", "line 6: the program does not use spare"),
        ("  - tool: server", "  - id: E1\n    tool: server", "line 19: two steps have the id E1"),
        ("    leaves:", "    commits: maybe\n    leaves:", "line 22: commits should be true or"),
        ("  size: large", "  size: &a [x]\n  more: *a", "aliases"),
        (RESIZE_1, "just words", "is not a routine"),
        (RESIZE_1, "[\n" * 3000, "nesting"),
    ],
    ids=lambda value: value[:24],
)
def test_a_mistake_in_format_1_is_named_with_its_line(old, new, hint, tmp_path):
    with pytest.raises(ValueError, match=hint):
        loaded(tmp_path, RESIZE_1.replace(old, new, 1))


@pytest.mark.parametrize(
    ("old", "new", "hint"),
    [
        ("size=size)", "size=size", "line 8: SyntaxError"),
        ("size=size", "sise=size", "line 8: Bad arguments"),
        ("  server(", "  servers(", "line 9: .*Did you mean server"),
        ("_gives", "_leads_to", "line 9: only a browser"),
        ("program:", "progam:", "Did you mean program"),
    ],
)
def test_a_mistake_in_a_program_is_named_with_its_line(old, new, hint, fleet, tmp_path):
    with pytest.raises(ValueError, match=hint):
        loaded(tmp_path, RESIZE.replace(old, new)).run(rows_for("Birch")[0], tools=fleet.tools)
    assert fleet.changes == []


def test_every_step_is_checked_against_its_tool_before_any_runs(fleet, tmp_path):
    text = RESIZE_1.replace("tool: server", "tool: servers").replace("  name: $", "  nome: $", 1)
    with pytest.raises(
        ValueError, match=r"(?s)line 7: Bad arguments.*line 19: .*Did you mean server"
    ):
        loaded(tmp_path, text).run(rows_for("Birch")[0], tools=fleet.tools)
    assert fleet.changes == []


def test_a_value_that_a_later_step_would_refuse_stops_the_first(fleet, tmp_path):
    text = RESIZE_1.replace("'#E2[server][id]'\n    leaves", "${size}\n    leaves")
    run = loaded(tmp_path, text).run(rows_for("Birch")[0], tools=fleet.tools)
    assert (run.status, run.usage.tool_calls) == ("infeasible", 0)


@pytest.mark.parametrize(
    ("inputs", "hint"),
    [
        ({"customer": "Birch"}, "No value was given for: size"),
        ({"customer": "Birch", "size": " "}, "size is empty"),
        ({"customer": "Birch", "size": "s", "sise": "s"}, "no input 'sise'"),
    ],
)
def test_an_example_is_never_a_default(inputs, hint, resize, fleet):
    with pytest.raises(ValueError, match=hint):
        resize.run(inputs, tools=fleet.tools)


@pytest.mark.parametrize("results", ["results-v1.csv", "results-v1.jsonl"])
def test_the_frozen_files_still_work(results, tmp_path):
    fleet, file = Fleet("Fir"), shutil.copy(CASES / results, tmp_path)
    routine = Routine.load(CASES / "routine-v1.yaml")
    rows = rows_for("Birch", "Elm", "Cedar", "Fir")
    paused = routine.map(rows, tools=fleet.tools, results=file)
    assert [row.outcome for row in paused.rows] == ["passed", "unknown", "unknown", "passed"]
    batch = routine.map(rows, tools=fleet.tools, results=file, unknown="retry")
    assert (batch.counts, fleet.changes) == ({"passed": 3, "failed": 1}, ["Fir", "Cedar"])


CLEAN = 'code,full_name,other\n007,"Müller, Zoë",x\n1.10,"say ""hi""; €5",y\n'
SAVED = {
    "clean": CLEAN.encode(),
    "bom and crlf": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "windows-1252": CLEAN.encode("cp1252"),
    "utf-16 with tabs": 'code\tfull_name\n007\tMüller, Zoë\n1.10\t"say ""hi""; €5"'.encode(
        "utf-16"
    ),
    "semicolons": 'code;full_name\n007;Müller, Zoë\n1.10;"say ""hi""; €5"\n'.encode(),
    "stated separator": f"sep=,\n{CLEAN}".encode(),
    "other headings": CLEAN.replace("code,full_name", " CODE , Full Name").encode(),
    "empty rows": CLEAN.replace("\n", "\n,,\n\n").encode(),
    "title": f"Customers by code; May,,\n\n{CLEAN}".encode(),
    "fenced": f"```csv\n{CLEAN}```\n".encode(),
    "guarded zeros": CLEAN.replace("007", '="007"').encode(),
    "json lines": (
        '{"code": "007", "Full_Name": "Müller, Zoë"}\n\n'
        '{"full_name": "say \\"hi\\"; €5", "code": 1.10, "other": [1]}'
    ).encode(),
}


@pytest.mark.parametrize("data", SAVED.values(), ids=list(SAVED))
def test_rows_are_the_same_however_they_were_saved(data, tmp_path):
    (tmp_path / "rows").write_bytes(data)
    script = Script(format=2, task="Do", inputs={"code": "x", "full_name": "y"}, program="")
    assert [row.inputs for row in rows_from(tmp_path / "rows", script, {})] == [
        {"code": "007", "full_name": "Müller, Zoë"},
        {"code": "1.10", "full_name": 'say "hi"; €5'},
    ]


@pytest.mark.parametrize(
    ("data", "hint"),
    [
        (b"customer;plan\nBirch;x\n", "no column size. Its columns are: customer, plan"),
        (b"customer,size,Size\nBirch,a,b\n", "2 columns are named size"),
        (b"customer,size\nBirch,a\nBirch, Inc,b\n", "row 3 has more cells"),
        (b'customer,size\nBirch,"a\nCedar,b\n', "row 2 opens a quote"),
        (b"customer,size\n", "has no rows"),
        (b"PK\x03\x04", "damaged"),
        (
            b'{"customer": "Birch", "size": "a"}\n{"customer": "Cedar"}',
            "line 2, there is no column size",
        ),
        (b'{"customer": "Birch", "size": "a"}\n{"customer": ', "line 2 is not JSON"),
    ],
)
def test_a_bad_file_is_named_before_any_row_runs(data, hint, resize, fleet, tmp_path):
    (tmp_path / "rows.csv").write_bytes(data)
    with pytest.raises(ValueError, match=hint):
        resize.map(tmp_path / "rows.csv", tools=fleet.tools)
    assert fleet.changes == []
