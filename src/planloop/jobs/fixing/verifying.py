"""Runs the original tests on the patched code, outside the loop, and finds needless edits."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from planloop.core.run import CHECK_SECONDS
from planloop.core.status import Verdict
from planloop.jobs.fixing.grading import grade
from planloop.jobs.fixing.hunks import Hunk, join, split
from planloop.jobs.fixing.protection import Protection
from planloop.toolsets.workspace.changes import Change
from planloop.toolsets.workspace.environment import WorkingCopy
from planloop.toolsets.workspace.outcomes import Outcome
from planloop.util.threads import in_thread

MAX_UNDOINGS = 100

_SPARE_SECONDS = 30


@dataclass(kw_only=True)
class Findings:
    verdict: Verdict
    reason: str | None
    code: list[Change] = field(default_factory=list)
    tests: list[Change] = field(default_factory=list)
    needed: list[Hunk] = field(default_factory=list)
    extra: list[Hunk] = field(default_factory=list)
    #: How many hunks were kept without being tried, for want of time.
    untried: int = 0


async def verify(copy: WorkingCopy, before: Outcome, protect: Sequence[str]) -> Findings:
    deadline = time.monotonic() + CHECK_SECONDS - _SPARE_SECONDS
    if before.obstacle:
        return Findings(verdict=Verdict.ERRORED, reason=before.headline)
    verifier = _Verifier(copy, before, await in_thread(Protection, copy, protect))
    findings = await verifier.judge(await in_thread(copy.changes))
    if findings.verdict == Verdict.PASS:
        await verifier.undo_in_turn(findings, deadline)
    return findings


class _Verifier:
    def __init__(self, copy: WorkingCopy, before: Outcome, protection: Protection) -> None:
        self._copy, self._before, self._protection = copy, before, protection
        self._collected = {case.file for case in before.cases or () if case.file}

    async def judge(self, changes: list[Change]) -> Findings:
        tests = self._protection.among(changes, self._collected)
        while True:
            code = [change for change in changes if change not in tests]
            after = await self._test(code)
            # The first run may have stopped before it reached some of the tests.
            self._collected |= {case.file for case in after.cases or () if case.file}
            if not (more := self._protection.among(code, self._collected)):
                verdict, reason = self._grade(after, code)
                return Findings(verdict=verdict, reason=reason, code=code, tests=tests)
            tests += more

    async def undo_in_turn(self, findings: Findings, deadline: float) -> None:
        """A hunk that is not needed stays undone, so of two that each suffice, one is kept."""
        hunks = split(findings.code)
        needed, waiting = list(hunks), list(reversed(hunks))
        tried: set[Hunk] = set()
        for _ in range(MAX_UNDOINGS):
            if not waiting or time.monotonic() + self._copy.runner.seconds > deadline:
                break
            hunk = waiting.pop(0)
            tried.add(hunk)
            rest = [other for other in needed if other is not hunk]
            changes = join(rest)
            if self._grade(await self._test(changes), changes)[0] == Verdict.PASS:
                # Those tried before may have been needed only by this one.
                needed = rest
                waiting += [other for other in rest if other not in waiting]
        findings.needed, findings.extra = needed, [h for h in hunks if h not in needed]
        findings.untried = len(hunks) - len(tried)

    async def _test(self, changes: list[Change]) -> Outcome:
        if not changes:
            return self._before
        return await self._copy.runner.test(self._copy.original, changes)

    def _grade(self, after: Outcome, changes: list[Change]) -> tuple[Verdict, str | None]:
        return grade(
            self._before,
            after,
            changes,
            is_pytest=self._copy.runner.command.is_pytest,
            is_test=lambda path: self._protection.by_name(path) or path in self._collected,
        )
