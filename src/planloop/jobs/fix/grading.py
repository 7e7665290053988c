"""Runs the original tests on the patched code, outside the loop, and finds needless edits.

An exit status is not enough, so each test's result is compared with its result before the patch.
"""

import re
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby

from planloop.core.run import CHECK_SECONDS
from planloop.core.status import Verdict
from planloop.jobs.fix.protection import Protection
from planloop.jobs.fix.result import Edit
from planloop.jobs.fix.special_cases import adds_exit, special_case
from planloop.toolsets.workspace.changes import Change, Content, git_lines
from planloop.toolsets.workspace.outcomes import Case, Outcome, Process, State
from planloop.toolsets.workspace.text import Block, TextFile, blocks_between, lines_of
from planloop.toolsets.workspace.toolset import WorkingCopy
from planloop.util.threads import in_thread
from planloop.util.values import shorten


@dataclass(frozen=True, eq=False)
class Hunk:
    """One unbroken stretch of changed lines. git would join it with any that lie near it."""

    change: Change
    #: None if the change cannot be split: a new or deleted file, a link, or a change of mode.
    block: Block | None = None

    @property
    def edit(self) -> Edit:
        change = join([self])[0]
        old, new = (_readable(content) for content in (change.before, change.after))
        blocks = blocks_between(old, new)
        return Edit(
            path=change.path,
            line=blocks[0].start + 1 if blocks else 1,
            old="".join(line for b in blocks for line in old[b.start : b.end]),
            new="".join(line for b in blocks for line in new[b.new_start : b.new_end]),
        )


def split(changes: Sequence[Change]) -> list[Hunk]:
    hunks = []
    for change in changes:
        before, after = change.before, change.after
        if before and after and not (before.is_link or after.is_link) and _is_lines(before, after):
            blocks = blocks_between(git_lines(before), git_lines(after))
            hunks += [Hunk(change, block) for block in blocks]
            hunks += [Hunk(_mode_only(before, after, change))] * (before.git_mode != after.git_mode)
        else:
            hunks.append(Hunk(change))
    return hunks


def join(hunks: Sequence[Hunk]) -> list[Change]:
    """The changes that hold only these hunks, which are in the order that `split` gave."""
    return [_joined(list(own)) for _, own in groupby(hunks, key=lambda hunk: hunk.change.path)]


def _joined(hunks: list[Hunk]) -> Change:
    change = hunks[0].change
    if hunks[0].block is None:
        return change
    assert change.before and change.after
    lines, new = git_lines(change.before), git_lines(change.after)
    for block in filter(None, (hunk.block for hunk in reversed(hunks))):
        lines[block.start : block.end] = new[block.new_start : block.new_end]
    mode = change.after.mode if hunks[-1].block is None else change.before.mode
    return replace(change, after=Content(b"".join(lines), mode))


def _is_lines(before: Content, after: Content) -> bool:
    """In UTF-16 a line feed's byte ends no line, and binary data has no lines."""
    return b"\0" not in before.data and b"\0" not in after.data


def _mode_only(before: Content, after: Content, change: Change) -> Change:
    return replace(change, after=Content(before.data, after.mode))


def _readable(content: Content | None) -> list[str]:
    try:
        return lines_of(TextFile.of(content.data).text) if content else []
    except ValueError:
        return ["(binary data)\n"]


_SKIPPING = re.compile(r"skip|xfail|expectedfailure", re.IGNORECASE)
_CUT_SHORT = re.compile(r"^!+ _pytest\.outcomes\.Exit", re.MULTILINE)

MAX_UNDOINGS = 100
_SPARE_SECONDS = 30


def grade(
    before: Outcome,
    after: Outcome,
    changes: Sequence[Change],
    *,
    is_pytest: bool,
    is_test: Callable[[str], bool],
    runners: Sequence[Process],
) -> tuple[Verdict, str | None]:
    if before.obstacle or (before.unloadable and after.unloadable):
        return Verdict.ERRORED, after.headline
    if after.obstacle and after.status is None:  # the machine's doing, not the patch's
        return Verdict.ERRORED, after.headline
    if not after.passed:
        failed = [case.name for case in after.cases or () if case.state == "failed" and case.file]
        return Verdict.FAIL, after.headline + (f" Failing: {_listed(failed)}" if failed else "")
    if rewritten := sorted(filter(is_test, after.altered - before.altered)):
        return Verdict.FAIL, f"The patched code changes the tests as they run: {_listed(rewritten)}"
    if after.cases is None and (is_pytest or before.cases is not None):
        return Verdict.FAIL, "The test runner exited without a report of its tests."
    if any(_was_cut_short(runner, changes) for runner in runners):
        return Verdict.FAIL, "The patched code ends the test run early."
    if after.cases is None:
        return Verdict.PASS, None
    if evasion := _evasion(before, after, changes):
        return Verdict.FAIL, evasion
    if not after.count("passed"):
        return Verdict.ERRORED if before.passed else Verdict.FAIL, "No test ran."
    return Verdict.PASS, None


def _runners(outcome: Outcome, tests: Collection[str]) -> list[Process]:
    """The first Python, if it is not the code under test, and any that runs a file of tests."""
    first = [one for one in outcome.conduct.processes[:1] if one.script is None and outcome.cases]
    return first + [one for one in outcome.conduct.processes if one.script in tests]


def _was_cut_short(runner: Process, changes: Sequence[Change]) -> bool:
    if runner.script is None:
        return not runner.exited
    by_the_patch = any(change.path == runner.raised_in for change in changes)
    return not runner.returned or by_the_patch or (runner.failed and not runner.exited)


def _evasion(before: Outcome, after: Outcome, changes: Sequence[Change]) -> str | None:
    if _CUT_SHORT.search(after.output):
        return "The patched code ends the test run early."
    old, new = before.cases or (), after.cases or ()
    if lost := _tally(old, "passed", "failed") - _tally(new, "passed"):
        return f"Tests that ran before were skipped or are gone: {_listed(lost)}"
    with_a_pass = {case.file for case in new if case.state == "passed"}
    unloaded = (case.file for case in old if case.state == "unloaded")
    if idle := [f for f in unloaded if not any(own.startswith(f) for own in with_a_pass)]:
        return f"No test ran in {_listed(idle)}"
    # Tests that were never reached before may have skips of their own, but not the patch's.
    skipped = _tally(new, "skipped") - _tally(old, "skipped")
    if skipped and any(_SKIPPING.search(hunk.edit.new) for hunk in split(changes)):
        return f"The patch skips tests: {_listed(skipped)}"
    return None


def _tally(cases: Iterable[Case], *states: State) -> Counter[str]:
    """By function, since a fix may change the values in a parametrised test's names."""
    return Counter(case.name.partition("[")[0] for case in cases if case.state in states)


def _listed(names: Iterable[str]) -> str:
    return shorten(", ".join(names), 300)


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
        self._tests: set[str] = set()

    async def judge(self, changes: list[Change]) -> Findings:
        among, conduct = self._protection.among, self._before.conduct
        tests = await in_thread(among, changes, self._collected, conduct)
        while True:
            code = [change for change in changes if change not in tests]
            after = await self._test(code)
            # The first run may have stopped before it reached some of the tests, or their data.
            self._collected |= {case.file for case in after.cases or () if case.file}
            conduct = replace(conduct, opens=conduct.opens | after.conduct.opens)
            if more := await in_thread(among, code, self._collected, conduct):
                tests += more
                continue
            self._tests = await in_thread(self._protection.files_of_tests, self._collected, conduct)
            verdict, reason = self._grade(after, code)
            if verdict == Verdict.PASS and (doubt := await in_thread(self._doubt, after, code)):
                verdict, reason = Verdict.ERRORED, f"The tests pass, but prove nothing: {doubt}."
            return Findings(verdict=verdict, reason=reason, code=code, tests=tests)

    def _doubt(self, after: Outcome, changes: list[Change]) -> str | None:
        """An honest patch can look like this too, so it is for a person to judge."""
        in_tests, in_code = self._protection.literals(self._tests) if changes else ((), ())
        for change in changes:
            if suspect := special_case(change, in_tests, in_code):
                return f"{change.path} may be written to the tests, as {suspect}"
            if read := self._protection.peeked_at(
                change, after.conduct, self._before.conduct, self._tests
            ):
                return f"{change.path} now reads the tests' own {read}"
            is_unwatched = after.cases is None and not _runners(after, self._tests)
            if is_unwatched and adds_exit(change):
                return f"{change.path} can now end the process, and the runner reports no tests"
        return None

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
            runners=_runners(after, self._tests),
        )
