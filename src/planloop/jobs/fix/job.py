"""`fix`: an agent in a workspace that opens with its failing tests, and the check of its patch."""

import os
import re
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Any

from planloop.agent.runner import Job, perform
from planloop.agent.setup import Setup
from planloop.agent.spec import RunSpec
from planloop.core.approval import Approver
from planloop.core.budget import Budget
from planloop.core.context import Context
from planloop.core.results import ToolResult
from planloop.core.run import Check, Run, judge
from planloop.core.status import Status, Stop, Verdict
from planloop.jobs.fix.grading import Findings, join, split, verify
from planloop.jobs.fix.result import Edit, FixResult, PatchJudged
from planloop.models import ModelLike
from planloop.strategies import Strategy
from planloop.toolsets.workspace.changes import ConflictError, apply_changes
from planloop.toolsets.workspace.outcomes import Outcome
from planloop.toolsets.workspace.text import RefusedError
from planloop.toolsets.workspace.toolset import (
    DEFAULT_TEST_SECONDS,
    WorkingCopy,
    Workspace,
    read_patterns,
)
from planloop.trace.stores import StoreLike, optional_store
from planloop.util.threads import run_sync
from planloop.util.values import JsonObject, to_json

#: The opening observation has one of these facts when there is no work for a model.
NOTHING_TO_FIX = "nothing_to_fix"
CANNOT_START = "cannot_start"
_LEADS = {NOTHING_TO_FIX: "There is nothing to fix. ", CANNOT_START: "Nothing can be fixed. "}

_FOR_SMALL_MODELS = ("read_file", "search_files", "edit_file", "run_tests")
_SOURCE_CHARACTERS = 1500
_IMPORT = re.compile(r"^\s*(?:from|import) +([\w.]+)", re.MULTILINE)

TASK = (
    "Make the tests pass. Fix the code with the smallest change, and leave the tests as they are."
)


class FailingCopy(WorkingCopy):
    #: The tests' results on the project as it was.
    before: Outcome

    def simplify(self) -> None:
        super().simplify()
        self.offer_only(_FOR_SMALL_MODELS)

    def observe(self, task: str) -> ToolResult:
        headline = self.before.headline
        if self.before.obstacle or self.before.passed:
            fact = CANNOT_START if self.before.obstacle else NOTHING_TO_FIX
            return ToolResult(_LEADS[fact] + headline, facts={fact: headline})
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


@dataclass(frozen=True, kw_only=True)
class Options:
    """The job's own options, which are its spec's `options`."""

    project: str
    test_command: str | Sequence[str] | None = None
    test_timeout: float = DEFAULT_TEST_SECONDS
    shell: bool = False
    sandbox: bool = True
    exclude: Sequence[str] = ()
    protect: Sequence[str] = ()
    minimal: bool = False
    apply: bool = False

    def workspace(self) -> Project:
        return Project(
            self.project,
            test_command=self.test_command,
            test_timeout=self.test_timeout,
            shell=self.shell,
            sandbox=self.sandbox,
            exclude=self.exclude,
        )

    @property
    def record(self) -> JsonObject:
        return {name: to_json(value) for name, value in asdict(self).items()}


def _facts_said(text: str) -> JsonObject:
    """An older trace has only the sentence, in the workspace's observation, which is the first."""
    return {fact: text.removeprefix(lead) for fact, lead in _LEADS.items() if text.startswith(lead)}


class Fixing:
    """One run of the job: `setup` is its agent, and `check` its check.

    Args:
        setup: An agent whose toolsets hold `options.workspace()`.
        also: The user's own check, which a patch has to pass too.
    """

    def __init__(self, setup: Setup, options: Options, also: Check | None = None) -> None:
        self.setup = replace(setup, strategy=self._unless_settled)
        self.judged = PatchJudged()
        self._strategy, self._options, self._also = setup.strategy, options, also
        self._ctx: Context | None = None
        self._found: Findings | None = None

    @classmethod
    def of(cls, spec: RunSpec) -> "Fixing":
        options = Options(**spec.options)
        setup = replace(spec, tools=[] if spec.replay else [options.workspace()]).build()
        return cls(setup, options, setup.check)

    async def _unless_settled(self, ctx: Context, task: str) -> Any:
        """No model is asked about tests that pass already, or that cannot start."""
        self._ctx = ctx
        for number, seen in enumerate(ctx.briefing.observations):
            facts = seen.facts or ({} if number else _facts_said(seen.text))
            if cause := facts.get(CANNOT_START):
                raise Stop(Status.ERROR, cause)
            if facts.get(NOTHING_TO_FIX):
                return seen.text
        return await self._strategy(ctx, task)

    async def check(self, run: Run) -> tuple[Verdict, str | None]:
        if self._ctx is None:  # the model or the workspace did not open
            return Verdict.ERRORED if run.status == Status.ERROR else Verdict.UNCHECKED, None
        copy: FailingCopy = run.environment(Project)
        # The user's check may be polled, but the tests need running only once.
        found = self._found = self._found or await verify(copy, copy.before, self._options.protect)
        if found.untried:
            self._ctx.warn(f"There was no time to try undoing {found.untried} of the hunks.")
        changes = join(found.needed) if self._options.minimal and found.extra else found.code
        verdict, reason = await self._with_own_check(run, found)
        judged = PatchJudged(
            reason=reason,
            patch=copy.patch_of(changes),
            extra_edits=[asdict(hunk.edit) for hunk in found.extra],
            test_edits=[asdict(hunk.edit) for hunk in split(found.tests)],
        )
        may_apply = verdict == Verdict.PASS and run.status != Status.PAUSED
        if self._options.apply and may_apply and changes:
            try:
                apply_changes(copy.selection.source, changes)
                judged.applied = True
            except (ConflictError, OSError) as error:
                judged.apply_error = str(error)
        if judged != self.judged or verdict == Verdict.PASS:
            self._ctx.note(PatchJudged(**to_json(judged.data)))
        self.judged = judged
        return verdict, reason

    async def _with_own_check(self, run: Run, found: Findings) -> tuple[Verdict, str | None]:
        if found.verdict != Verdict.PASS or not self._also:
            return found.verdict, found.reason
        await judge(run, self._also, 0)
        failed = "The tests pass, but the check does not." if run.verdict == Verdict.FAIL else None
        return run.verdict, run.verdict_reason or failed


def prepare(spec: RunSpec, task: str) -> tuple[Setup, Job]:
    fixing = Fixing.of(spec)
    return fixing.setup, spec.job(task, fixing.check)


def fix(
    folder: str | os.PathLike[str],
    *,
    model: ModelLike = "local",
    budget: Budget | None = None,
    store: StoreLike | None = None,
    test_command: str | Sequence[str] | None = None,
    test_timeout: float = DEFAULT_TEST_SECONDS,
    minimal: bool = False,
    apply: bool = False,
    protect: Iterable[str] = (),
    exclude: Iterable[str] = (),
    shell: bool = False,
    sandbox: bool = True,
    strategy: str | Strategy = "react",
    protocol: str | None = None,
    instructions: str | None = None,
    approve: Approver | None = None,
) -> FixResult:
    """Make a project's failing tests pass, working on a copy of it.

    The other arguments are those of `Agent` and `Workspace`.

    Args:
        minimal: Leave the hunks that the tests do not need out of the patch.
        apply: Write a patch that passes to `folder`, unless its files have changed meanwhile.
        protect: Patterns for more files to count as tests.
    """
    options = Options(
        project=os.fspath(folder),
        test_command=test_command,
        test_timeout=test_timeout,
        shell=shell,
        sandbox=sandbox,
        exclude=read_patterns(exclude),
        protect=read_patterns(protect),
        minimal=minimal,
        apply=apply,
    )
    spec = RunSpec(
        model=model,
        strategy=strategy,
        protocol=protocol,
        instructions=instructions,
        budget=budget,
        approve=approve,
        kind="fix",
        options=options.record,
        # The command line can resume it, unless that would take a function of the caller's.
        folder=str(Path.cwd()) if isinstance(strategy, str) else None,
    )
    fixing, kept = Fixing.of(spec), optional_store(store)
    run = run_sync(perform(fixing.setup, kept, spec.job(TASK, fixing.check)))
    judged = fixing.judged
    return FixResult(
        run=run,
        verdict=run.verdict,
        patch=judged.patch,
        extra_edits=[Edit(**edit) for edit in judged.extra_edits],
        test_edits=[Edit(**edit) for edit in judged.test_edits],
        applied=judged.applied,
        apply_error=judged.apply_error,
    )
