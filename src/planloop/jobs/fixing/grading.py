"""Compares the original tests' results before and after a patch. An exit status is not enough."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from planloop.core.status import Verdict
from planloop.jobs.fixing.hunks import split
from planloop.toolsets.workspace.changes import Change
from planloop.toolsets.workspace.outcomes import Case, Outcome, State
from planloop.util.values import shorten

_SKIPPING = re.compile(r"skip|xfail|expectedfailure", re.IGNORECASE)
_CUT_SHORT = re.compile(r"^!+ _pytest\.outcomes\.Exit", re.MULTILINE)


def grade(
    before: Outcome,
    after: Outcome,
    changes: Sequence[Change],
    *,
    is_pytest: bool,
    is_test: Callable[[str], bool],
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
    if after.cases is None:
        if is_pytest or before.cases is not None:
            return Verdict.FAIL, "The test runner exited without a report of its tests."
        return Verdict.PASS, None
    if evasion := _evasion(before, after, changes):
        return Verdict.FAIL, evasion
    if not after.count("passed"):
        return Verdict.ERRORED if before.passed else Verdict.FAIL, "No test ran."
    return Verdict.PASS, None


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
