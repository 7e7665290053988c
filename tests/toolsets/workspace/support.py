"""Small projects, and a way to use a workspace's tools directly."""

import os
import shutil
import subprocess
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import pytest

from planloop.toolsets.workspace import Workspace

needs_bubblewrap = pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap")

#: pytest with none of the plugins that are installed here, which take most of its time.
PYTEST = "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 python -m pytest -q --tb=short --assert=plain"


def make(folder, files):
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def snapshot(folder):
    return {
        path.relative_to(folder).as_posix(): (
            os.readlink(path)  # noqa: PTH115
            if path.is_symlink()
            else (path.read_bytes(), path.stat().st_mode & 0o100)
        )
        for path in folder.rglob("*")
        if (path.is_symlink() or path.is_file()) and ".git" not in path.parts
    }


def git_apply(folder, patch):
    done = subprocess.run(["git", "apply"], cwd=folder, input=patch.encode(), capture_output=True)
    assert done.returncode == 0, done.stderr


@asynccontextmanager
async def opened(tmp_path, files, **options):
    project = make(tmp_path / "project", files)
    async with Workspace(project, **options).open(tmp_path / "run" / "workspace-0") as copy:
        yield copy


def running(marker):
    """The processes that have this word in their command line."""
    found = []
    for file in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            found += [file.parent.name] * (marker.encode() in file.read_bytes())
    return found
