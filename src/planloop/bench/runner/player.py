"""One run of a benchmark, from its environment to its line of results."""

import asyncio
import math
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, nullcontext
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple, TypeAlias

from planloop.agent.runner import Job, perform
from planloop.agent.setup import Setup, ToolLike, known_names, require_unique
from planloop.agent.spec import RunSpec
from planloop.bench.grading.diagnosis import caps_met, failure_kind, made_a_write
from planloop.bench.grading.verdicts import Grading, ask_judge, best_f1, is_error
from planloop.bench.reports.results import FORMAT_VERSION, TRACES
from planloop.bench.runner import arms
from planloop.bench.runner.arms import Arm
from planloop.bench.suites.environment import Commons, Stage, Trial, given_what_it_names
from planloop.bench.suites.tasks import Suite, Task
from planloop.core.event import Event
from planloop.core.run import Check, Run
from planloop.core.status import Verdict, describe
from planloop.core.tools import make_tool
from planloop.core.toolset import Toolset
from planloop.toolsets import Browser
from planloop.toolsets.browser.toolset import grounder_named, overrides
from planloop.trace.events import ModelReplied
from planloop.trace.folder import FolderStore
from planloop.util.threads import being_cancelled, call_any
from planloop.util.values import JsonObject, digest, shorten

# Every task of the suite gets it, or it would give the impossible ones away.
MAY_DECLINE = "If the task cannot be done, give the final answer `INFEASIBLE: <the reason>`."


class Cell(NamedTuple):
    task: str
    arm: str
    repeat: int


@dataclass(frozen=True)
class Outcome:
    #: None if the run was cancelled or stopped at the spending cap, and so is still to do.
    line: JsonObject | None
    usd: float = 0.0


@dataclass(frozen=True, kw_only=True)
class Design:
    """All that a process needs to do any run of a benchmark."""

    suite: Suite
    arms: Sequence[Arm]
    judge: Arm | None
    check_timeout: float


Play: TypeAlias = Callable[[Cell], Awaitable[Outcome]]


class Player:
    def __init__(self, design: Design, locate: Callable[[Path], Path] = Path) -> None:
        self._design, self.commons = design, Commons(locate)
        self._tasks = {task.id: task for task in design.suite.tasks}
        self._arms = {arm.name: arm for arm in design.arms}
        self.setups = {arm.name: arms.set_up(arm, locate) for arm in design.arms}
        self.judge = arms.set_up(design.judge, locate) if design.judge else None
        some_impossible = any(task._impossible for task in design.suite.tasks)
        self._instructions = [design.suite.instructions, MAY_DECLINE * some_impossible]
        #: Dollars, for all of its runs. Once they reach the ceiling, no run calls a model again.
        self.spent, self.ceiling = 0.0, math.inf

    async def play(self, cell: Cell, store: FolderStore) -> Outcome:
        """Nothing that goes wrong is raised."""
        cap, usd = asyncio.timeout(None), 0.0

        def count(event: Event) -> None:
            nonlocal usd
            usd, self.spent = usd + cost_of(event), self.spent + cost_of(event)
            if event.type == "model_request" and self.spent >= self.ceiling and cap.when() is None:
                cap.reschedule(0)

        try:
            async with cap:
                line = await self._run(cell, store, count)
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            if being_cancelled() or cap.expired():  # what it spent still counts
                return Outcome(None, usd)
            line = self.errored(cell, f"The run could not be set up: {describe(error)}")
        return Outcome(line, usd)

    def errored(self, cell: Cell, why: str) -> JsonObject:
        return self._line(cell, Verdict.ERRORED, {"error": shorten(why, 500)})

    def _line(self, cell: Cell, verdict: Verdict, found: JsonObject) -> JsonObject:
        task, setup = self._tasks[cell.task], self.setups[cell.arm]
        about = {
            "format": FORMAT_VERSION,
            "suite": self._design.suite.name,
            "site": task.site,
            "template": task.template,
            "model": setup.model.name,
            "strategy": setup.strategy_name,
            "terms": arms.terms_of(self._arms[cell.arm], setup),
            "seed": self._seed(cell),
            "judge": self.judge.model.name if task.judge and self.judge else None,
        }
        known = {name: value for name, value in (about | found).items() if value is not None}
        return cell._asdict() | {"verdict": verdict.value} | known

    def _seed(self, cell: Cell) -> int:
        return int(digest([self._arms[cell.arm].seed, cell.task, cell.repeat])[:7], 16)

    async def _run(
        self, cell: Cell, store: FolderStore, listener: Callable[[Event], None]
    ) -> JsonObject:
        task, arm, seed = self._tasks[cell.task], self._arms[cell.arm], self._seed(cell)
        async with self.staged(task, seed) as stage:
            setup = self._equipped(self.setups[arm.name], stage.tools)
            checks: list[Check] = [
                given_what_it_names(check, task=task, seed=seed) for check in stage.checks
            ]
            if stage.adapt:
                setup, own = stage.adapt(setup)
                checks.insert(0, own)
            grading = Grading(
                task,
                checks,
                patience=self._design.check_timeout,
                ask_judge=partial(ask_judge, self.judge, store, listener) if self.judge else None,
            )
            job = Job(task=stage.text, check=grading, spec=_spec(cell, arm))
            token = overrides.set(await self._browser_settings(stage, arm))
            try:
                run = await perform(setup, store, job, listener)
            finally:
                overrides.reset(token)
            changed = await call_any(stage.changed) if stage.changed else made_a_write(run.trace)
        found = _findings(run, task, arm, grading) | {"changed": changed}
        return self._line(cell, run.verdict, found)

    @asynccontextmanager
    async def staged(self, task: Task, seed: int) -> AsyncIterator[Stage]:
        trial = Trial(seed, self.commons)
        async with task._stage(trial) as stage:
            await task._kit.add_to(stage, trial, task)
            yield stage

    def _equipped(self, setup: Setup, tools: Sequence[ToolLike]) -> Setup:
        plain = [tool for tool in tools if not isinstance(tool, Toolset)]
        toolsets = [Functions(plain)] * bool(plain) + [t for t in tools if isinstance(t, Toolset)]
        require_unique(known_names(toolsets))
        instructions = "\n\n".join(filter(None, [*self._instructions, str(setup.instructions)]))
        return replace(setup, toolsets=toolsets, instructions=instructions)

    async def _browser_settings(self, stage: Stage, arm: Arm) -> Mapping[Browser, dict[str, Any]]:
        settings: dict[Browser, dict[str, Any]] = {}
        for browser in (tool for tool in stage.tools if isinstance(tool, Browser)):
            settings[browser] = {"url": stage.starts[browser]} if browser in stage.starts else {}
            if chosen := arm.grounder:
                settings[browser]["grounder"] = await self.commons.shared(
                    ("grounder", arm.name),
                    lambda chosen=chosen: nullcontext(grounder_named(chosen)),  # type: ignore[misc]
                )
        return settings


class Functions(Toolset):
    """Plain tools as a toolset, so that the trace alone is enough to replay the run."""

    def __init__(self, tools: Sequence[ToolLike]) -> None:
        self._tools = [make_tool(tool) for tool in tools]  # type: ignore[arg-type]
        self.tool_names = tuple(tool.name for tool in self._tools)

    def open(self, folder: Path) -> Any:
        return nullcontext(SimpleNamespace(tools=self._tools))


def cost_of(event: Event) -> float:
    """What a reply cost, or was estimated to if its provider reported no counts."""
    if not isinstance(event, ModelReplied):
        return 0.0
    return event.usd or (event.estimate or {}).get("usd") or 0.0


def _spec(cell: Cell, arm: Arm) -> JsonObject | None:
    """What `planloop replay` needs. A strategy that is a Python object cannot be named to it."""
    if not isinstance(arm.strategy, str):
        return None
    folder = str(Path.cwd())
    return RunSpec(
        kind="bench", options=cell._asdict(), folder=folder, strategy=arm.strategy
    ).record


def _findings(run: Run, task: Task, arm: Arm, grading: Grading) -> JsonObject:
    found: JsonObject = {"status": run.status.value}
    if run.verdict == Verdict.ERRORED:
        found["error"] = shorten((run.reason if is_error(run) else run.verdict_reason) or "", 500)
    elif (score := best_f1(task, run)) is not None:
        found["f1"] = round(score, 4)
    if run.verdict == Verdict.FAIL:
        found["failure"] = failure_kind(run, task, environment_failed=grading.environment_failed)
    return found | {
        "caps": caps_met(run, arm.reading_window),
        "usage": asdict(run.usage),
        "trace": f"{TRACES}/{run.id}.jsonl",
    }
