"""The options that only `planloop bench` has, and the arms and environments that they ask for.

The benchmark's own modules are imported on use, so that the other commands start without them.
"""

import os
from dataclasses import dataclass
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeAlias

import typer

from planloop.agent.setup import SetupError
from planloop.cli.options.agent import AgentOptions, read_params, read_price
from planloop.cli.options.groups import Many, option
from planloop.cli.options.toolsets import BrowserOptions, ToolOptions
from planloop.util.values import JsonObject

if TYPE_CHECKING:
    from planloop.bench.runner.arms import Arm
    from planloop.bench.suites.tasks import Suite

_arms, _suite, _running = (partial(option, panel) for panel in ("Arms", "Suite", "Running"))

_AS_THEY_ARE = ("small", "context_tokens", "protocol", "instructions", "grounder", "seed")


class Cluster(StrEnum):
    TASK = "task"
    TEMPLATE = "template"


ClusterBy: TypeAlias = Annotated[
    Cluster, option(None, "What counts as one independent observation.")
]
Baseline: TypeAlias = Annotated[
    str | None, _arms("The arm that each other is compared with.", metavar="NAME")
]


@dataclass(frozen=True)
class ArmOptions:
    strategy: Annotated[
        Many, _arms("An arm for each. By default, auto and react.", metavar="NAME")
    ] = None
    model: Annotated[
        Many,
        _arms(
            "An arm for each. By default PLANLOOP_MODEL, else local.", "--model", metavar="MODEL"
        ),
    ] = None
    arms: Annotated[Path | None, _arms("Named arms, in YAML or JSON.", metavar="FILE")] = None
    arm: Annotated[Many, _arms("Run only these arms of the file.", metavar="NAME")] = None
    baseline: Baseline = None
    allow_unequal: Annotated[
        bool, _arms("Run arms whose limits or seeds differ.", "--allow-unequal")
    ] = False

    def read(self, ctx: typer.Context, agent: AgentOptions) -> tuple[list["Arm"], str | None]:
        """The arms and the baseline. Only an option that was typed overrides the file of arms."""
        from planloop.bench.runner.arms import LIMITS, read_arms

        typed = {
            name: ctx.params[name]
            for name in (*_AS_THEY_ARE, "reading_window", *LIMITS)
            if getattr(ctx.get_parameter_source(name), "name", "") == "COMMANDLINE"
        }
        typed["params"] = read_params(agent.param)
        typed |= {"price": read_price(agent.price)} if agent.price else {}
        usual = os.environ.get("PLANLOOP_MODEL") or "local"
        if not self.arms:
            if self.arm:
                raise SetupError("--arm chooses among the arms of a file, so it needs --arms.")
            return self._crossed(self.model or [usual], typed), self.baseline
        if self.strategy or len(self.model or ()) > 1:
            raise SetupError("With --arms, name the strategies and the models in that file.")
        typed |= {"model": absolute(self.model[0])} if self.model else {}
        arms, baseline = read_arms(self.arms, {"model": absolute(usual)}, typed)
        names = [arm.name for arm in arms]
        wanted = self.arm or names
        if unknown := [name for name in wanted if name not in names]:
            raise SetupError(f"There is no arm {unknown[0]}. The file has: {', '.join(names)}.")
        if baseline in names and baseline not in wanted:
            baseline = None
        return [arm for arm in arms if arm.name in wanted], self.baseline or baseline

    def _crossed(self, models: list[str], typed: JsonObject) -> list["Arm"]:
        from planloop.bench.runner.arms import make_arm

        strategies = self.strategy or (["auto"] if len(models) > 1 else ["auto", "react"])
        arms = []
        for model in models:
            for strategy in strategies:
                named = [model] * (len(models) > 1)
                named += [strategy] * (len(strategies) > 1 or not named)
                own = {"model": absolute(model), "strategy": absolute(strategy)}
                arms.append(make_arm(" ".join(named), typed, own))
        return arms


@dataclass(frozen=True)
class SuiteOptions:
    task: Annotated[
        Many, _suite("Only tasks with this id, template or site; * is any.", metavar="PATTERN,...")
    ] = None
    sample: Annotated[
        int | None, _suite("Only this many tasks, drawn by the seed.", metavar="N", min=1)
    ] = None
    per_template: Annotated[
        int | None, _suite("Only this many tasks of each template.", metavar="N", min=1)
    ] = None
    list_only: Annotated[
        bool, _suite("List the tasks and their graders, and run nothing.", "--list")
    ] = False
    site: Annotated[Many, _suite("A site of WebArena's, or FEVER's wiki.", metavar="NAME=URL")] = (
        None
    )
    reset: Annotated[
        str | None,
        _suite("Called before each run; runs then go singly.", metavar="FILE.py:FUNCTION"),
    ] = None
    judge: Annotated[
        str | None, option("Check", "The model for tasks that need a judge.", metavar="MODEL")
    ] = None

    def read(
        self, name: str, tools: ToolOptions, browser: BrowserOptions, check: str | None, seed: int
    ) -> "Suite":
        """The chosen tasks, each with an environment that has these tools."""
        from planloop.bench.suites.environment import Kit
        from planloop.bench.suites.loader import chosen, find_suite

        start = browser.browser
        is_file = start and "://" not in start and Path(start).is_file()
        kit = Kit(
            tools=tuple(map(_resolved, tools.tools or ())),
            docs=tuple(map(_resolved, tools.docs or ())),
            mcp=tuple(tools.mcp or ()),
            browser=Path(start).resolve() if start and is_file else start,
            allow=tuple(browser.allow or ()),
            login=_resolved(browser.login) if browser.login else None,
            check=absolute(check),
            reset=absolute(self.reset),
        )
        pairs = [one.partition("=") for one in self.site or ()]
        if wrong := next((site for site, _, address in pairs if not address), None):
            raise SetupError(f"--site takes NAME=URL, not {wrong!r}.")
        sites = {site.strip().lower(): address.strip() for site, _, address in pairs}
        parts = (part.strip() for one in self.task or () for part in one.split(","))
        patterns = [part for part in parts if part]
        return chosen(find_suite(name, kit, sites), patterns, self.sample, seed, self.per_template)


@dataclass(frozen=True)
class ScheduleOptions:
    repeats: Annotated[int, _running("Runs of each task in each arm.", metavar="N")] = 1
    seed: Annotated[int, _running("Decides the sample, and each run's own seed.", metavar="N")] = 0
    concurrency: Annotated[
        int | None, _running("Runs at once: 8, or 1 with local.", metavar="N")
    ] = None
    total_usd: Annotated[
        float | None, _running("Stop once all runs cost this much.", metavar="DOLLARS")
    ] = None
    retry_errors: Annotated[bool, _running("Do the errored runs again.", "--retry-errors")] = False
    ray: Annotated[str | None, _running("Run on this Ray cluster.", metavar="ADDRESS")] = None


def absolute(given: str | None) -> str | None:
    """A name as it is, and `FILE.py:NAME` so that it is found from any folder."""
    from planloop.bench.runner.arms import names_code

    return str(Path(given).expanduser().absolute()) if given and names_code(given) else given


def _resolved(path: str) -> Path:
    return Path(path).expanduser().resolve()
