"""The three outcomes, read from a run's clicks: it works, it is broken, or nobody knows."""

import asyncio
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeAlias

from planloop.agent.setup import SetupError
from planloop.core.budget import Usage
from planloop.core.event import Event
from planloop.core.run import Check, Run, Watchful, judge
from planloop.core.status import Status, Verdict
from planloop.core.toolset import Toolset
from planloop.toolsets.browser import Browser
from planloop.toolsets.browser.errors import Problem
from planloop.toolsets.screen.geometry import offset_in_words
from planloop.trace.events import Resumed, ToolReturned
from planloop.util.values import JsonObject, shorten

Expectation: TypeAlias = str | Check
MAX_CHARACTERS = 10_000
_UNVERIFIED = "The UI is unverified:"


def clicks_of(trace: Sequence[Event]) -> list[JsonObject]:
    facts = (event.facts.get("click") for event in trace if isinstance(event, ToolReturned))
    return [click for click in facts if isinstance(click, dict) and "on_control" in click]


def described(click: JsonObject) -> str:
    (x, y), offset = click["point"], click["offset"]
    parts = [f"({x}, {y}) {'missed' if click['missed'] else 'hit ' + (click['hit'] or 'the page')}"]
    if click["on_control"]:
        parts.append("on the control")
    elif offset:
        parts.append(f"{offset_in_words(offset)} the control")
    return "; ".join([*parts, "the page changed" if click["changed"] else "nothing changed"])


if TYPE_CHECKING:
    from planloop.toolsets.screen.witness import Witness


def ui_check(*, control: str, expect: Expectation) -> Check:
    """A check for a run with a `Browser` or a `Screen`. Give it as `check=`, not inside another.

    The verdict is `pass` if the control was hit and `expect` holds, `fail` if it was hit and that
    does not hold, and `errored` if it was never hit, or only when `expect` held already.

    Args:
        control: A CSS selector for the control under test.
        expect: JavaScript that is true once the control has worked, or a function of the run.
    """
    return ThreeOutcomes(control, expect)


class ThreeOutcomes(Watchful):
    """It keeps no state, so runs can share it.

    Args:
        also: One more check, which must pass as well.
    """

    def __init__(self, control: str, expect: Expectation, also: Check | None = None) -> None:
        require_text("control", control)
        if not callable(expect):
            require_text("expectation", expect)
        self._control = control
        self._script = expect if isinstance(expect, str) else None
        self._expectations = [expect, *filter(None, [also])]

    async def watch(self, environments: Sequence[tuple[Toolset, Any]]) -> None:
        if (browser := _first_browser(environments)) is None:
            raise SetupError("ui_check needs an agent that has a Browser or a Screen.")
        from planloop.toolsets.screen.witness import Witness

        expect, loop = self._expectations[0], asyncio.get_running_loop()
        under_way = Run(
            id="",
            task="",
            answer=None,
            status=Status.FINISHED,
            reason=None,
            usage=Usage(),
            trace=[],
        )
        under_way._environments = list(environments)

        async def expectation(witness: Witness) -> bool:
            # The witness asks from the browser's thread, and a user's function belongs to this one.
            asking = _holds(expect, under_way, browser, witness)
            return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(asking, loop))

        witness = Witness(browser._visit.stepper, self._control, expectation)
        try:
            await browser._thread.call(witness.begin(self._script))
        except ValueError as error:
            raise SetupError(str(error)) from None

    async def conclude(self, run: Run) -> tuple[Verdict, str | None]:
        if (browser := _first_browser(run._environments)) is None:
            return Verdict.ERRORED, f"{_UNVERIFIED} the page was never opened."
        witness: Witness | None = browser._visit.stepper.onlooker
        if not witness or witness.control != self._control:
            return Verdict.ERRORED, (
                f"{_UNVERIFIED} {self._control} was not watched. ui_check must be the run's own "
                "check, and not be called from another."
            )
        if not witness.hit:
            return Verdict.ERRORED, f"{_UNVERIFIED} {self._never_hit(run, witness)}"
        hit = f"{self._control} was hit"
        for expect in self._expectations:
            named = shorten(expect, 200) if isinstance(expect, str) else "the check"
            try:
                if await _holds(expect, run, browser, witness):
                    continue
            except Problem as problem:
                cause = str(problem).rstrip(".")
                return Verdict.ERRORED, f"{_UNVERIFIED} {hit}, but {named} gave no answer: {cause}."
            if run.status in (Status.ERROR, Status.PAUSED):  # more steps may have been to come
                return Verdict.ERRORED, f"{_UNVERIFIED} {hit}, but the run was cut short."
            return Verdict.FAIL, f"The UI is broken: {hit}, and {named} does not hold."
        if not witness.tested:
            return Verdict.ERRORED, f"{_UNVERIFIED} the expectation held before {hit}."
        return Verdict.PASS, f"{hit}, and the expectation holds."

    def _never_hit(self, run: Run, witness: "Witness") -> str:
        said = f"{self._control} was never hit"
        if any(isinstance(event, Resumed) for event in run.trace):
            return f"{said} after the run was resumed on a fresh page."
        if not witness.seen:
            return f"{said}, and nothing matched that selector when a step began."
        offsets = [click["offset"] for click in clicks_of(run.trace) if click["offset"]]
        if not offsets:
            return f"{said}."
        nearest = min(offsets, key=lambda offset: math.hypot(*offset))
        covered = "" if any(nearest) else ", so something covered it"
        return f"{said}. The nearest click was {offset_in_words(nearest)} it{covered}."


async def _holds(expect: Expectation, run: Run, browser: Any, witness: "Witness") -> bool:
    if isinstance(expect, str):
        return bool(await browser._thread.call(witness.holds(expect)))
    await judge(tried := replace(run), expect, 0)
    if tried.verdict not in (Verdict.PASS, Verdict.FAIL):
        raise Problem(tried.verdict_reason or f"it returned {tried.verdict}")
    return tried.verdict == Verdict.PASS


def _first_browser(environments: Sequence[tuple[Toolset, Any]]) -> Any:
    return next((found for toolset, found in environments if isinstance(toolset, Browser)), None)


def require_text(what: str, given: object) -> None:
    if not isinstance(given, str):
        raise TypeError(f"The {what} is text, not {given!r:.80}.")
    if not given.strip():
        raise SetupError(f"The {what} is empty.")
    if len(given) > MAX_CHARACTERS:
        raise SetupError(f"The {what} is over the limit of {MAX_CHARACTERS:,} characters.")
