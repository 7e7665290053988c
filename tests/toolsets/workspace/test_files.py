"""The file tools."""

import codecs
import os
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from planloop.toolsets.workspace import Workspace, tree
from planloop.toolsets.workspace.text import TextFile, with_plain_ends
from tests.toolsets.support import failures, run_programs
from tests.toolsets.workspace.support import git_apply, make, opened, snapshot

CODE = "def double(x):\n    return x + 2\n\n\ndef triple(x):\n    return x * 3\n"


async def test_listing_searching_and_reading(tmp_path):
    async with opened(
        tmp_path, {"pkg/maths.py": CODE, "empty.txt": "", "a.bin": bytes(99)[1:] + b"\1"}
    ) as copy:
        assert copy.list_files().value == ["a.bin", "empty.txt", "pkg/maths.py"]
        assert copy.list_files("pkg").text == "pkg/maths.py"
        assert copy.search_files("x * 3").text == "pkg/maths.py:6:     return x * 3"
        assert copy.search_files("DOUBLE").value == []
        assert copy.read_file("pkg/maths.py", 5, 6).text == "5\tdef triple(x):\n6\t    return x * 3"
        assert copy.read_file("pkg\\maths.py").value == CODE
        assert copy.read_file(str(tmp_path / "project/pkg/maths.py")).value == CODE
        assert "lines 1 to 6" in copy.read_file("pkg/maths.py", 9).text
        assert "Close names: pkg/maths.py" in copy.read_file("maths.py").text
        assert "is empty" in copy.read_file("empty.txt").text
        assert "binary" in copy.read_file("a.bin").text
        assert "folder" in copy.read_file("pkg").text


async def test_long_results_say_how_to_go_on(tmp_path):
    files = {f"many/{n}.txt": "word\n" for n in range(210)} | {"long.txt": "a line\n" * 500}
    async with opened(tmp_path, files) as copy:
        copy.adapt(reading_window=300)
        assert copy.list_files().text == "long.txt\nmany/ (210 files)"
        assert "first 50" in copy.search_files("word").text
        shown = copy.read_file("long.txt").text
        assert len(shown) <= 300
        assert shown.endswith("22\ta line\n[It has 500 lines. Read on with start=23.]")


@pytest.mark.parametrize(
    ("old", "hint"),
    [
        ("return x", "more than once, at lines 2, 6"),
        ("def triple(x):\n\treturn x * 3", "from line 5, differs only in white space"),
        ("return x + 22", "from line 2, is closest:\n    return x + 2"),
        ("2\t    return x + 2", "Leave out the line numbers"),
        ("import antigravity", "Nothing in it is close"),
        ("", "old is empty"),
    ],
)
async def test_an_edit_that_misses_gets_a_hint(tmp_path, old, hint):
    async with opened(tmp_path, {"maths.py": CODE}) as copy:
        result = copy.edit_file("maths.py", old, "pass")
        assert (result.outcome, copy.patch) == ("error", "")
        assert hint in result.text


@pytest.mark.parametrize(
    "path",
    [
        *("../original/a.py", "sub/../../x", "{outside}/key", "file-link", "folder-link/key"),
        *("folder-link/new", "dangling", "loop/../folder-link/key", "..\\x", "a\0b"),
        *(".git/hooks/pre-commit", ".GIT/config", ".env", ".venv/lib/x.py"),
    ],
)
async def test_no_path_leaves_the_workspace(tmp_path, path):
    outside = make(tmp_path / "outside", {"key": "hunter2"})
    files = {"a.py": "", "sub/b.py": "", ".env": "hunter2", ".venv/pyvenv.cfg": "hunter2"}
    project = make(tmp_path / "project", files)
    (project / "file-link").symlink_to(outside / "key")
    (project / "folder-link").symlink_to(outside)
    (project / "dangling").symlink_to(outside / "new")
    (project / "loop").symlink_to("loop")
    path = path.replace("{outside}", str(outside))
    async with opened(tmp_path, {}) as copy:
        before = snapshot(tmp_path)
        results = [
            *(copy.read_file(path), copy.list_files(path), copy.search_files("hunter", path)),
            *(copy.write_file(path, "x"), copy.edit_file(path, "hunter2", "x")),
        ]
        assert [result.outcome for result in results] == ["error"] * 5
        assert copy.search_files("hunter").value == []
        assert snapshot(tmp_path) == before


async def test_a_link_within_the_workspace_stays_a_link(tmp_path):
    (make(tmp_path / "project", {"real.py": "a = 1\n"}) / "link.py").symlink_to("real.py")
    async with opened(tmp_path, {}) as copy:
        assert copy.edit_file("link.py", "1", "2").text == "Edited real.py at line 1."
        assert [change.path for change in copy.changes()] == ["real.py"]


TEXT = "# Größe für Café\nsize = 1\nlast = 2"
SAVED = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "marked": lambda text: codecs.BOM_UTF8 + text.encode(),
    "windows-1252": lambda text: text.encode("cp1252"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": lambda text: text.encode("utf-16-be"),
    "declared": lambda text: f"# coding: mac-roman\n{text}".encode("mac-roman"),
    "mixed ends": lambda text: text.replace("\n", "\r\n", 1).encode(),
    "stray byte": lambda text: text.encode() + b" # \x81",
}


@pytest.mark.parametrize("saved", SAVED.values(), ids=SAVED)
@pytest.mark.parametrize("whole", [False, True])
async def test_line_ends_encodings_and_modes_are_kept(tmp_path, saved, whole):
    name = "my größe.py"
    file = make(tmp_path / "project", {name: saved(TEXT)}) / name
    file.chmod(0o750)
    old, new = "Café\nsize = 1\n", "Café\nsize = 'é'\nmore = 3\n"
    async with opened(tmp_path, {}) as copy:
        text = copy.read_file(name).value
        assert TEXT in text
        if whole:
            copy.write_file(name, text.replace(old, new))
        else:
            copy.edit_file(name, old, new)
    other = make(tmp_path / "other", {name: saved(TEXT)})
    git_apply(other, copy.patch)
    copy.apply()
    assert file.read_bytes() == (other / name).read_bytes() == saved(TEXT.replace(old, new))
    assert file.stat().st_mode & 0o777 == 0o750
    assert "+more = 3" in copy.patch or "\rmore = 3" in copy.patch


async def test_a_character_that_the_encoding_lacks_is_refused(tmp_path):
    async with opened(tmp_path, {"a.py": "# coding: latin-1\nx = 1\n"}) as copy:
        assert "cannot hold '\\u2603'" in copy.edit_file("a.py", "1\nx = 1", "1\nx = '☃'").text
        assert copy.patch == ""


@given(*[st.text("ab\r\n", max_size=12)] * 2)
def test_rewriting_gives_the_new_text_and_leaves_the_same_text_alone(old, new):
    file = TextFile.of(old.encode())
    assert file.rewritten(file.text) == old.encode()
    if "\r" not in old.replace("\r\n", ""):
        assert TextFile.of(file.rewritten(new)).text == with_plain_ends(new)


async def test_what_is_left_out_of_the_copy(tmp_path, monkeypatch):
    names = [".env.example", "a.py", "docs/data/kept", "data/big", "x.log", "node_modules/x/a.js"]
    project = make(tmp_path / "project", dict.fromkeys([*names, "runs/r1.jsonl"], "x"))
    os.mkfifo(project / "pipe")
    workspace = Workspace(project, exclude=["./data", "*.log"])
    async with workspace.open(project / "runs" / "r1" / "workspace-0") as copy:
        assert copy.list_files().value == names[:3]
    monkeypatch.setattr(tree, "MAX_FILES", 2)
    with pytest.raises(ValueError, match="over the limit of 2 files"):
        await workspace.open(tmp_path / "run").__aenter__()


@pytest.mark.parametrize(
    ("folder", "options", "hint"),
    [
        ("", {}, "no project"),
        (__file__, {}, "is a file"),
        (Path.home(), {}, "home folder"),
        (".", {"test_command": " "}, "empty"),
        (".", {"test_command": "pytest 'a"}, "quotation"),
        (".", {"test_command": "make && pytest"}, "sh -c 'make && pytest'"),
        (".", {"test_timeout": 0}, "over 0"),
    ],
)
def test_mistakes_in_set_up(folder, options, hint):
    with pytest.raises((ValueError, OSError), match=hint):
        Workspace(folder, **options)


def test_a_program_edits_every_match_and_a_refusal_changes_nothing(tmp_path):
    files = {f"m{n}.py": "old = 1\n" for n in range(60)} | {"maths.py": CODE}
    workspace = Workspace(make(tmp_path / "project", files), shell=True, test_command="true")
    source = """
        for path, old in [("no.py", "x"), ("maths.py", "y"), ("maths.py", "return"), ("../a", "x")]:
            try:
                edit_file(path, old, "z")
            except ToolError:
                pass
        for hit in search_files("old ="):
            edit_file(hit["path"], "old", "new")
        write_file("all.txt", read_file(list_files()[0]))
        lines = run_shell("seq 9000; cat *.py all.txt")["output"].splitlines()
        finish([len(lines), lines.count("new = 1"), run_tests()["passed"]])
    """
    run, _ = run_programs(workspace, source)
    assert run.answer == "[9067, 61, true]"
    kinds = ("not_found", "not_found", "ambiguous", "refused")
    assert failures(run) == [(kind, "none") for kind in kinds]
