"""Patches, as real git reads them, and applying changes to the user's folder."""

import shutil
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from planloop.jobs.fix.grading import join, split
from planloop.toolsets.workspace.changes import (
    Change,
    Content,
    as_patch,
    changes_between,
    write_changes,
)
from planloop.toolsets.workspace.tree import Selection
from tests.toolsets.workspace.support import git_apply, make, opened, snapshot

LINES = [b"a\n", b"b\n", b"c\r\n", b"\n", b"-- d\n", b"e", b"\xe9\n", b"\0", "é\n".encode()]
FILES = st.builds(
    Content,
    st.lists(st.sampled_from(LINES), max_size=20).map(b"".join),
    st.sampled_from([0o100644, 0o100755]),
)
TREES = st.dictionaries(
    st.sampled_from(["a", "b c.py", 'd/"é\t', "d/e/f"]),
    FILES | st.just(Content(b"elsewhere", 0o120777)),
)


@settings(max_examples=60)
@given(TREES, TREES)
def test_git_turns_the_old_tree_into_the_new(tmp_path_factory, old, new):
    top = tmp_path_factory.mktemp("trees")
    for name, files in {"old": old, "new": new, "ours": old}.items():
        write_changes(make(top / name, {}), [Change(path, None, c) for path, c in files.items()])
    changes = changes_between(top / "old", top / "new", Selection(top / "old"))
    if changes:
        git_apply(top / "old", as_patch(changes))
    write_changes(top / "ours", join(split(changes)))
    assert snapshot(top / "old") == snapshot(top / "ours") == snapshot(top / "new")


@pytest.mark.parametrize("where", [".", "project"])
async def test_a_project_inside_a_repository(tmp_path, where):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    async with opened(tmp_path, {"a.py": "x = 1\n"}) as copy:
        copy.edit_file("a.py", "1", "2")
    git_apply(tmp_path / where, copy.patch)
    assert (tmp_path / "project/a.py").read_text() == "x = 2\n"


@pytest.mark.parametrize("meanwhile", ["edited", "deleted", "created", "linked", "blocked"])
async def test_nothing_is_applied_over_a_change(tmp_path, meanwhile):
    project = tmp_path / "project"
    async with opened(tmp_path, {"a.py": "1", "b.py": "1", "sub/c.py": "1"}) as copy:
        for name in ("a.py", "b.py", "sub/c.py", "z/new.py"):
            copy.write_file(name, "2")
    if meanwhile == "deleted":
        (project / "b.py").unlink()
    elif meanwhile == "linked":
        (project / "sub").symlink_to(shutil.move(project / "sub", tmp_path / "moved"))
    else:
        make(project, {{"edited": "b.py", "created": "z/new.py", "blocked": "z"}[meanwhile]: "3"})
    before = snapshot(tmp_path)
    with pytest.raises(ValueError, match="Nothing was applied"):
        copy.apply()
    assert snapshot(tmp_path) == before


async def test_a_change_to_another_file_is_no_obstacle(tmp_path):
    async with opened(tmp_path, {"a.py": "1", "b.py": "1"}) as copy:
        copy.write_file("a.py", "2")
    project = make(tmp_path / "project", {"b.py": "3"})
    copy.apply()
    assert snapshot(project) == {"a.py": (b"2", 0), "b.py": (b"3", 0)}
