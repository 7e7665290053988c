"""`fix` and `run --workspace`, each in a process of its own."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.cli.test_commands import COMMAND, human, planloop
from tests.support import act
from tests.toolsets.workspace.support import git_apply, make

CODE = b"# doubling\r\n\r\ndef double(x):\r\n    return x + 1\r\n"
TEST = ["--test", "python -c 'import lib; assert lib.double(2) == 4'"]
REPAIR = act("edit_file", path="lib.py", old="x + 1", new="x * 2")
EXTRA = act("edit_file", path="lib.py", old="doubling", new="\x1b[2J")
FIXED = CODE.replace(b"x + 1", b"x * 2")


@pytest.fixture
def project(tmp_path):
    return make(tmp_path / "my project", {"lib.py": CODE})


def test_the_patch_is_all_that_is_printed(project):
    typed = "\n\n".join([REPAIR, EXTRA, "Final Answer: Fixed."]).encode()
    command = [*COMMAND, "fix", project, *TEST, "--model", "human", "--minimal"]
    done = subprocess.run(command, input=typed, capture_output=True)
    assert done.returncode == 0, done.stderr
    assert b"1 edit that the tests did not need (left out of the patch)" in done.stderr
    assert b"\x1b" not in done.stderr
    assert (project / "lib.py").read_bytes() == CODE
    git_apply(project, done.stdout.decode())
    assert (project / "lib.py").read_bytes() == FIXED


def test_resume_and_replay_need_no_flags(project, serve):
    server = serve(EXTRA, REPAIR, "Final Answer: Fixed.")
    options = ["--model", server.model, "--protocol", "text", "--llm-calls", 1, "--apply"]
    stopped = planloop("fix", project, *TEST, *options)
    assert (stopped.returncode, (project / "lib.py").read_bytes()) == (1, CODE)
    assert "Nothing was applied." in stopped.stderr

    resumed = planloop("resume", "last", "--llm-calls", 5, "--json")
    result = json.loads(resumed.stdout)
    assert (resumed.returncode, result["verdict"], result["applied"]) == (0, "pass", True)
    assert result["extra_edits"] == [
        {"path": "lib.py", "line": 1, "old": "# doubling\n", "new": "# \x1b[2J\n"}
    ]
    assert (project / "lib.py").read_bytes() == FIXED.replace(b"doubling", b"\x1b[2J")

    shutil.rmtree(project)
    assert json.loads(planloop("replay", "last", "--json").stdout) == result
    assert len(server.requests) == 3


def test_exit_statuses(project):
    assert planloop("fix", project / "nowhere").returncode == 2
    done = planloop("fix", project, "--test", "no-such-runner", "--model", "human", "--json")
    assert (done.returncode, json.loads(done.stdout)["verdict"]) == (3, "errored")


def test_run_with_a_workspace_leaves_a_patch(project):
    replies = [REPAIR, act("run_tests"), "Final Answer: Fixed."]
    done = human("Fix it", "--workspace", project, *TEST, "--strategy", "react", replies=replies)
    assert (done.stdout, (project / "lib.py").read_bytes()) == ("Fixed.\n", CODE)
    assert "The tests passed" in done.stderr
    git_apply(project, Path(re.search(r"git apply (.+)", done.stderr)[1]).read_bytes().decode())
    assert (project / "lib.py").read_bytes() == FIXED
