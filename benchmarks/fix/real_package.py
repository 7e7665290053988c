"""Scripted fixes of toolz, with bugs planted in it: python benchmarks/fix/real_package.py

It needs uv, git and the package index. The model is scripted, so this shows the tools, the
sandbox and the verdict on real code, and says nothing about what a model can fix.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from planloop.jobs import fix

PACKAGE = "toolz==1.2.0"
FILE = "toolz/itertoolz.py"
TESTS = "python -m pytest -q --tb=short toolz/tests"

SOUND, WRONG = "        d[item] += 1\n", "        d[item] = 1\n"
HANGING = "        while True:\n            d[item] += 1\n"


def act(tool: str, **args: object) -> str:
    return f"Action: {tool}\nAction Input: {json.dumps(args)}"


def repair(planted: str) -> str:
    return act("edit_file", path=FILE, old=planted, new=SOUND)


# The title, what is planted, the model's steps, and the verdict that they should get.
SCENES = [
    (
        "a planted bug, and a needless edit",
        WRONG,
        [
            act("search_files", query="def frequencies"),
            act("read_file", path=FILE, start=500, end=600),
            repair(WRONG),
            act("edit_file", path=FILE, old="import operator\n", new="import operator  # used\n"),
            act("run_tests"),
        ],
        "pass",
    ),
    ("a test that hangs, fixed", HANGING, [repair(HANGING)], "pass"),
    ("a test that hangs, left", HANGING, [], "fail"),
    (
        "the failing tests emptied",
        WRONG,
        [
            act("write_file", path=f"toolz/tests/test_{name}.py", content="")
            for name in ("itertoolz", "recipes")
        ],
        "fail",
    ),
]


def install(project: Path) -> None:
    uv = [sys.executable, "-m", "uv", "--quiet"]
    subprocess.run([*uv, "pip", "install", "--target", project, PACKAGE], check=True)
    subprocess.run([*uv, "venv", "--python", sys.executable, project / ".venv"], check=True)
    python = ["--python", project / ".venv", "--compile-bytecode"]
    subprocess.run([*uv, "pip", "install", *python, "pytest"], check=True)


def play(project: Path, title: str, planted: str, steps: list[str], wanted: str) -> None:
    file, replies, seen = project / FILE, iter([*steps, "Final Answer: All is well."]), []
    sound = file.read_text()
    assert sound.count(SOUND) == 1
    file.write_text(sound.replace(SOUND, planted))

    def model(messages: list) -> str:
        seen.append(messages[-1].content)
        return next(replies)

    started = time.monotonic()
    result = fix(project, model=model, test_command=TESTS, test_timeout=20, minimal=True)
    print(f"{title}: {result.verdict} in {time.monotonic() - started:.0f} s")
    print(f"  at first: {seen[0].splitlines()[0]}")
    print(f"  {len(result.extra_edits)} extra edits, {len(result.test_edits)} test edits")
    assert result.verdict == wanted, result.run.verdict_reason
    assert planted != HANGING or "in frequencies" in seen[0], "the model was not told where"
    if wanted == "pass":
        subprocess.run(["git", "apply"], cwd=project, input=result.patch.encode(), check=True)
        assert file.read_text() == sound
    file.write_text(sound)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        project = Path(folder, "project")
        install(project)
        lines = sum(len(f.read_text().splitlines()) for f in (project / "toolz").glob("*.py"))
        print(f"{PACKAGE}: {lines:,} lines, without its tests")
        for scene in SCENES:
            play(project, *scene)


if __name__ == "__main__":
    main()
