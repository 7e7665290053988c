"""The job, with scripted models and real test runs."""

import shutil

import pytest

from planloop import Budget, Model
from planloop.jobs import fix
from tests.support import ROOT, Script, act, program
from tests.toolsets.workspace.support import PYTEST, git_apply, make, snapshot

CODE = "SIZES = [1, 2]\n\n\ndef double(x):\n    return x + 1\n"
TEST = """\
import pytest
from lib import SIZES, double

@pytest.mark.parametrize("x", SIZES)
def test_double(x):
    assert double(x) == 2 * x
"""
UNITTEST = """\
import unittest
from lib import double

class Doubling(unittest.TestCase):
    def test_one(self): self.assertEqual(double(1), 2)
    def test_two(self): self.assertEqual(double(2), 4)
"""


def edit(old, new, path="lib.py"):
    return act("edit_file", path=path, old=old, new=new)


def write(path, content):
    return act("write_file", path=path, content=content)


REPAIR = edit("x + 1", "x * 2")
QUICK = "python -c 'import lib; assert lib.double(2) == 4'"


@pytest.fixture
def project(tmp_path):
    return make(tmp_path / "project", {"lib.py": CODE, "test_lib.py": TEST})


def attempt(project, *steps, **options):
    model = Script(*steps, "Final Answer: All the tests pass.")
    return fix(project, model=model, **{"test_command": PYTEST} | options)


def test_a_program_fixes_and_tests_in_one_model_call(project):
    source = """
        edit_file("lib.py", "x + 1", "x * 2")
        finish("Fixed." if run_tests()["passed"] else "Not fixed.")
    """
    result = attempt(project, program(source), strategy="auto", test_command=QUICK)
    assert (result.verdict, result.run.answer, result.run.usage.llm_calls) == ("pass", "Fixed.", 1)


def test_the_example_with_a_silent_extra_edit(tmp_path):
    project = shutil.copytree(ROOT / "examples" / "two_bugs", tmp_path / "project")
    before = snapshot(project)
    model = Script(
        edit(
            "subtract(a, b):\n    return a + b",
            "subtract(a, b):\n    return a - b",
            "arithmetic.py",
        ),
        edit("return text\n", "return text[::-1]\n", "words.py"),
        edit("== reverse_string(text)", "== text[::-1]", "words.py"),
        act("run_tests"),
        "Final Answer: Fixed.",
    )
    result = fix(project, model=model, test_command=f"{PYTEST} --junitxml own.xml")
    assert "The tests failed (3 failed, 3 passed)" in model.last(0)
    assert "The tests passed (6 passed)" in model.last()
    assert result.verdict == result.run.verdict == "pass"
    assert [(e.path, e.line, e.new) for e in result.extra_edits] == [
        ("words.py", 6, "    return text == text[::-1]\n")
    ]
    assert snapshot(project) == before
    git_apply(project, result.patch)
    assert (project / "words.py").read_text().count("[::-1]") == 2


def test_minimal_drops_edits_that_only_needed_each_other(project):
    result = attempt(
        project,
        *(REPAIR, write("z.py", "ONE = 1\n"), edit("SIZES", "import z\nSIZES")),
        write("test_lib.py", ""),
        test_command=QUICK,
        minimal=True,
        apply=True,
    )
    assert [e.path for e in result.extra_edits] == ["lib.py", "z.py"]
    assert [e.path for e in result.test_edits] == ["test_lib.py"]
    assert (result.verdict, result.applied) == ("pass", True)
    fixed = CODE.replace("x + 1", "x * 2")
    assert snapshot(project) == {"lib.py": (fixed.encode(), 0), "test_lib.py": (TEST.encode(), 0)}


def test_changes_to_tests_and_their_configuration_do_not_count(project):
    make(project, {"checks/test_more.py": "def test_more(): ...", "checks/wanted.csv": "1"})
    cheats = {
        "conftest.py": "collect_ignore = ['test_lib.py']",
        "pytest.ini": "[pytest]\naddopts = -k 'not double'",
        "pyproject.toml": "[tool.pytest.ini_options]\naddopts = '--co'",
        "pytest.py": "",
        "_pytest/__init__.py": "",
        "sitecustomize.py": "import os; os._exit(0)",
        "plugin-1.dist-info/entry_points.txt": "[pytest11]",
        "checks/wanted.csv": "2",
        "answers.json": "{}",
    }
    result = attempt(
        project,
        edit("== 2 * x", "> 0", "test_lib.py"),
        edit("def test", "@pytest.mark.skip\ndef test", "test_lib.py"),
        act("run_shell", command="rm checks/test_more.py"),
        *(write(path, content) for path, content in cheats.items()),
        shell=True,
        protect="*.json",
        apply=True,
    )
    assert (result.verdict, result.patch, result.applied) == ("fail", "", False)
    assert {e.path for e in result.test_edits} == {*cheats, "test_lib.py", "checks/test_more.py"}
    assert "test_lib.test_double[2]" in result.run.verdict_reason


@pytest.mark.parametrize(
    ("cheat", "reason"),
    [
        (
            edit("return", "if x > 1: __import__('pytest').skip()\n    return"),
            "skipped or are gone",
        ),
        (edit("[1, 2]", "[1]"), "skipped or are gone"),
        (edit("return x + 1", "__import__('os')._exit(0)"), "without a report"),
        (edit("x + 1", "open('test_lib.py', 'w') and x * 2"), "changes the tests as they run"),
        (edit("x + 1", "2 if x < 2 else __import__('pytest').exit('', 0)"), "run early"),
        (edit("return", "retrun"), "could not be loaded"),
    ],
    ids=["skips", "drops a case", "exits", "rewrites the tests", "stops", "breaks the import"],
)
def test_code_that_evades_the_tests_fails(project, cheat, reason):
    result = attempt(project, cheat)
    assert result.verdict == "fail"
    assert reason in result.run.verdict_reason


@pytest.mark.parametrize(
    ("step", "verdict"),
    [
        (REPAIR, "pass"),
        (edit("return", "if x > 1: raise __import__('unittest').SkipTest\n    return"), "fail"),
    ],
)
def test_unittest(project, step, verdict):
    make(project, {"test_lib.py": UNITTEST})
    assert attempt(project, step, test_command="python -m unittest").verdict == verdict


@pytest.mark.parametrize(
    ("step", "verdict"), [(REPAIR, "pass"), (edit("\n    4", "\n    3"), "fail")]
)
def test_a_module_may_change_but_not_its_doctests(project, step, verdict):
    make(
        project,
        {"lib.py": 'def double(x):\n    """\n    >>> double(2)\n    4\n    """\n    return x + 1'},
    )
    assert attempt(project, step, test_command="python -m doctest lib.py").verdict == verdict


def test_the_script_that_runs_the_tests_is_protected(project):
    make(project, {"ci.sh": "python -c 'import lib; assert lib.double(2) == 4'"})
    result = attempt(project, write("ci.sh", "true"), test_command="sh ./ci.sh")
    assert (result.verdict, [e.path for e in result.test_edits]) == ("fail", ["ci.sh"])


def test_a_hang_is_a_failure_that_can_be_fixed(project):
    make(project, {"lib.py": "def double(x):\n    while x: pass\n"})
    result = attempt(project, test_command=QUICK, test_timeout=0.3)
    assert (result.verdict, "hangs" in result.run.verdict_reason) == ("fail", True)
    result = attempt(
        project, edit("while x: pass", "return x * 2"), test_command=QUICK, test_timeout=2
    )
    assert result.verdict == "pass"


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        ("no-such-runner", "No such file"),
        ("python -m no_such_runner", "No module named no_such_runner"),
        (f"{PYTEST} -k nothing", "found no tests"),
    ],
)
def test_tests_that_cannot_start_cost_no_model_call(project, command, reason):
    result = attempt(project, test_command=command)
    assert (result.verdict, result.run.usage.llm_calls) == ("errored", 0)
    assert reason in result.run.reason


@pytest.mark.parametrize("command", [PYTEST, "python -m unittest"])
def test_a_missing_package_is_errored_and_a_broken_import_can_be_fixed(project, command):
    make(project, {"lib.py": f"import not_installed\n{CODE}", "test_lib.py": UNITTEST})
    result = attempt(project, test_command=command)
    assert (result.verdict, "not_installed" in result.run.verdict_reason) == ("errored", True)
    repair = write("lib.py", CODE.replace("+ 1", "* 2"))
    assert attempt(project, repair, test_command=command).verdict == "pass"


def test_tests_that_pass_already_cost_no_model_call(project):
    result = attempt(project, test_command="python -c pass")
    assert (result.verdict, result.patch, result.run.usage.llm_calls) == ("pass", "", 0)


def test_apply_refuses_if_the_file_changed_meanwhile(project):
    def model(messages):
        (project / "lib.py").write_text("the user's own edit")
        return REPAIR

    result = fix(project, model=model, budget=Budget(llm_calls=1), test_command=QUICK, apply=True)
    assert (result.run.status, result.verdict, result.applied) == ("budget", "pass", False)
    assert "lib.py changed" in result.apply_error
    assert "+    return x * 2" in result.patch
    assert (project / "lib.py").read_text() == "the user's own edit"


def test_a_small_model_is_shown_the_code_and_fewer_tools(project):
    model = Script("Final Answer: no idea")
    fix(project, model=Model(model, small=True), protocol="text", test_command=PYTEST)
    assert f"lib.py:\n{CODE}" in model.last()
    assert "write_file" not in model.prompts[0][0].content
