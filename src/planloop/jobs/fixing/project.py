"""A workspace that opens with its failing tests."""

import re
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from pathlib import Path, PurePosixPath

from planloop.core.results import ToolResult
from planloop.toolsets.workspace.editing import RefusedError
from planloop.toolsets.workspace.environment import WorkingCopy
from planloop.toolsets.workspace.outcomes import Outcome
from planloop.toolsets.workspace.toolset import Workspace

#: The opening observation has one of these facts when there is no work for a model.
NOTHING_TO_FIX = "nothing_to_fix"
CANNOT_START = "cannot_start"

_FOR_SMALL_MODELS = ("read_file", "search_files", "edit_file", "run_tests")
_SOURCE_CHARACTERS = 1500
_IMPORT = re.compile(r"^\s*(?:from|import) +([\w.]+)", re.MULTILINE)


class FailingCopy(WorkingCopy):
    #: The tests' results on the project as it was.
    before: Outcome

    def simplify(self) -> None:
        super().simplify()
        self.offer_only(_FOR_SMALL_MODELS)

    def observe(self, task: str) -> ToolResult:
        headline = self.before.headline
        if self.before.obstacle:
            return ToolResult(f"Nothing can be fixed. {headline}", facts={CANNOT_START: headline})
        if self.before.passed:
            return ToolResult(f"There is nothing to fix. {headline}", facts={NOTHING_TO_FIX: True})
        shown = "\n\n".join(self._suspects()) if self._brief else ""
        shown = shown or super().observe(task).value
        return ToolResult(f"{self.describe(self.before, beside=len(shown) + 2)}\n\n{shown}")

    def save_patch(self) -> None:
        """The job gives its own patch, which leaves out changes to the tests."""

    def _suspects(self) -> Iterator[str]:
        """The short modules that the failing tests import: a small model edits without looking."""
        failing = (c.file for c in self.before.cases or () if c.state in ("failed", "unloaded"))
        tests = "\n".join(map(self._text, dict.fromkeys(failing)))
        endings = tuple(f"/{name.strip('.').replace('.', '/')}" for name in _IMPORT.findall(tests))
        room = _SOURCE_CHARACTERS
        for path in self.selection.files(self.folder):
            module = f"/{path.removesuffix('.py').removesuffix('/__init__')}"
            if PurePosixPath(path).suffix == ".py" and module.endswith(endings):
                text = self._text(path).strip()
                if 0 < len(text) <= room:
                    room -= len(text)
                    yield f"{path}:\n{text}"

    def _text(self, path: str) -> str:
        try:
            return self.files.text(path)
        except (RefusedError, OSError):
            return ""


class Project(Workspace):
    _instance = FailingCopy

    @asynccontextmanager
    async def open(self, folder: Path) -> AsyncIterator[WorkingCopy]:
        async with super().open(folder) as copy:
            assert isinstance(copy, FailingCopy)
            copy.before = await copy.runner.test(copy.original)
            yield copy
