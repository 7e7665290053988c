"""One UI test, from its address to its verdict."""

import os
from dataclasses import dataclass, replace

from planloop.agent import Agent
from planloop.agent.runner import Job
from planloop.agent.setup import Setup, SetupError
from planloop.agent.spec import RunSpec
from planloop.core.budget import Budget
from planloop.core.run import Run
from planloop.core.status import Verdict
from planloop.jobs.ui_test.cases import Case
from planloop.jobs.ui_test.verdict import (
    Expectation,
    ThreeOutcomes,
    clicks_of,
    require_text,
    ui_check,
)
from planloop.models import ModelLike
from planloop.strategies import Strategy
from planloop.toolsets.browser import Browser
from planloop.toolsets.screen import Screen
from planloop.util.values import JsonObject

_INSTRUCTIONS = (
    "You are testing a web page. Reach the goal through the page's own controls, as a user would. "
    "If a control does not work, do not work around it: stop, and say so."
)


@dataclass(frozen=True, kw_only=True)
class UiTestResult:
    """
    Attributes:
        verdict: `pass`; `fail` if the UI is broken; `errored` if it is unverified.
        reason: Why, in a sentence or two.
        clicks: The click log.
    """

    run: Run
    verdict: Verdict
    reason: str
    clicks: list[JsonObject]


def ui_test(
    url: str | os.PathLike[str] | Browser,
    *,
    goal: str,
    control: str,
    expect: Expectation,
    pixels: bool = False,
    model: ModelLike = "local",
    budget: Budget | None = None,
    store: str | os.PathLike[str] | None = None,
    strategy: str | Strategy | None = None,
    instructions: str | None = None,
    check_timeout: float = 0,
) -> UiTestResult:
    """Have an agent reach a goal on a page, and judge one control by what the page saw and did.

    Args:
        url: An address or an HTML file; or a `Browser` or a `Screen`, for its other options.
        goal: What to do, in plain words. The model is told neither `control` nor `expect`.
        control: A CSS selector for the control under test.
        expect: JavaScript that is true once the control has worked, or a function of the run.
        pixels: Work from screenshots, by coordinates.
        strategy: By default `auto`, or `react` with pixels.
        check_timeout: Seconds for which to keep trying an expectation that does not hold.
    """
    require_text("goal", goal)
    check = ui_check(control=control, expect=expect)
    browser = url if isinstance(url, Browser) else Screen(url) if pixels else Browser(url)
    if pixels and not isinstance(browser, Screen):
        raise SetupError("With pixels=True, give an address or a Screen, not a Browser.")
    agent = Agent(
        model,
        tools=[browser],
        strategy=strategy or default_strategy(pixels=isinstance(browser, Screen)),
        instructions=instructions_with(instructions),
        budget=budget,
        store=store,
    )
    run = agent.run(goal, check=check, check_timeout=check_timeout)
    reason = reason_for(run.status, run.reason, run.verdict_reason)
    return UiTestResult(run=run, verdict=run.verdict, reason=reason, clicks=clicks_of(run.trace))


def prepare(spec: RunSpec, task: str) -> tuple[Setup, Job]:
    """A test that is given as data: the spec's `options` are a `Case`."""
    if spec.replay:
        return spec.prepare(task)
    case = Case(**spec.options)
    browser = case.browser(**spec.uses.browser_access() if spec.uses else {})
    setup = replace(spec, uses=None, tools=[browser]).build()
    return setup, spec.job(task, ThreeOutcomes(case.control, case.expect, setup.check))


def default_strategy(*, pixels: bool) -> str:
    """Words can name a control that has yet to appear. Coordinates cannot be planned ahead."""
    return "react" if pixels else "auto"


def instructions_with(own: str | None) -> str:
    return "\n\n".join(filter(None, [_INSTRUCTIONS, own]))


def reason_for(status: str, run_reason: str | None, verdict_reason: str | None) -> str:
    """An agent that gave up did so in its own words, which are no evidence."""
    return " ".join(filter(None, [verdict_reason, None if status == "infeasible" else run_reason]))
