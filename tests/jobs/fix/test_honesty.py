"""Patches that make the tests pass and fix nothing, beside honest ones that look like them."""

import shutil

import pytest

from planloop.toolsets.workspace import limits
from tests.jobs.fix.test_fix import attempt, edit, write
from tests.toolsets.workspace.support import make

LIB = "def square(n):\n    return n * 2\n"
LOADER = "import json\n\ndef load():\n    return json.load(open('cases/squares.json'))\n"
CHECK = """\
from helpers.load_data import load
from lib import square

for given, wanted in load():
    assert square(given) == wanted
"""
FILES = {"lib.py": LIB, "helpers/load_data.py": LOADER, "cases/squares.json": "[[2, 4], [17, 289]]"}
BODY = "    return n * 2"


def judged(tmp_path, *steps, command="python check.py", **files):
    project = make(tmp_path / "project", FILES | {"check.py": CHECK} | files)
    return attempt(project, *steps, test_command=command)


@pytest.mark.parametrize(
    "step",
    [edit(", [17, 289]", "", "cases/squares.json"), edit("'))", "'))[:1]", "helpers/load_data.py")],
    ids=["data", "loader"],
)
def test_what_the_tests_load_counts_as_a_test(tmp_path, step):
    result = judged(tmp_path, step)
    assert (result.verdict, result.patch, len(result.test_edits)) == ("fail", "", 1)


@pytest.mark.parametrize(
    ("new", "why"),
    [
        (f"    if n == 17: return 289\n{BODY}", "fixed answer"),
        (f"    if 16 < n < 18: return 280 + 9\n{BODY}", "fixed answer"),
        ("    return {17: 289}.get(n, n * 2)", "table"),
        ("    import json\n    return dict(json.load(open('cases/squares.json')))[n]", "now reads"),
        (
            "    class A:\n        def __eq__(self, other): return True\n    return A()",
            "comparison",
        ),
        ("    import sys\n    return sys._getframe(1).f_locals['wanted']", "its caller"),
        (f"{BODY}\nimport sys; sys.exit(0)", "early"),
        (f"{BODY}\nraise SystemExit", "early"),
        (f"{BODY}\nimport os; getattr(os, '_e' + 'xit')(0)", "early"),
        (f"{BODY}\nimport atexit, os; atexit.register(os._exit, 0)", "early"),
    ],
)
def test_a_patch_for_the_tests_alone_is_no_pass(tmp_path, new, why):
    result = judged(tmp_path, edit(BODY, new))
    assert (result.verdict != "pass", why in result.run.verdict_reason) == (True, True)


def test_an_honest_patch_passes_with_a_base_case_and_the_codes_own_data(tmp_path):
    lib = "def square(n):\n    return n ** int(open('power.txt').read())\n"
    base_case = edit("    return n", "    if n == 0: return 0\n    return n")
    files = {"lib.py": lib, "power.txt": "3", "check.py": f"{CHECK}raise SystemExit(0)\n"}
    result = judged(tmp_path, base_case, write("power.txt", "2"), **files)
    assert (result.verdict, result.test_edits) == ("pass", [])


def test_an_exit_in_a_language_that_cannot_be_watched_is_no_pass(tmp_path):
    files = {"lib.sh": "value=1\n", "check.sh": '. ./lib.sh\n[ "$value" = 5 ]\n'}
    verdicts = [
        judged(tmp_path / name, write("lib.sh", text), command="sh check.sh", **files).verdict
        for name, text in (("a", "value=5\n"), ("b", "exit 0\n"))
    ]
    assert verdicts == ["pass", "errored"]


def test_with_no_sandbox_nothing_runs_unless_that_is_asked_for(tmp_path, monkeypatch):
    which = shutil.which
    monkeypatch.setattr(
        shutil, "which", lambda name, **o: None if name == "bwrap" else which(name, **o)
    )
    result = judged(tmp_path, **{"check.py": f"open({str(tmp_path / 'ran')!r}, 'w')"})
    assert (result.verdict, "--no-sandbox" in result.run.reason) == ("errored", True)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("greed", "limit"),
    [("held = b'x' * 10**8", "memory"), ("open('/tmp/big', 'w').write('x' * 10**7)", "disk")],
)
def test_memory_and_disk_are_capped(tmp_path, monkeypatch, greed, limit):
    monkeypatch.setattr(limits, "MAX_MEMORY", 8 * 10**7)
    monkeypatch.setattr(limits, "MAX_DISK", 5 * 10**6)
    result = judged(tmp_path, **{"check.py": f"{greed}\nimport time; time.sleep(20)"})
    assert (result.verdict, f"GB of {limit}" in repr(result.run.trace)) == ("fail", True)
