"""Tasks, and the suites that hold them."""

import json
import re
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, TypeAlias

from planloop.agent.setup import ToolLike
from planloop.bench.grading.answers import matches_exactly, require_address
from planloop.bench.suites.environment import Kit, Stage, Trial, call_with
from planloop.core.toolset import Toolset
from planloop.util.values import Json, JsonObject, digest

MAX_TASKS = 100_000
IMPOSSIBLE = "N/A"

Tools: TypeAlias = Sequence[ToolLike] | Callable[..., Any]


@dataclass(frozen=True, kw_only=True)
class Task:
    """Something to do, and how to grade it. A run passes if every grader that is given passes.

    `tools`, `reset` and `check` may be functions with a parameter named `task` or `seed`, and are
    then given this task, or the run's seed.

    Args:
        id: Unique in its suite. By default, its place there, from 1.
        task: What the agent is told.
        answer: The answer, or several that are each right. Case, punctuation and articles do not
            count; a number's sign and point do. `N/A` marks a task that is impossible, and passes
            a run that says so.
        min_f1: Pass an answer whose F1 against `answer` is at least this.
        must_include: Words or phrases that the answer has to hold, all of them.
        regex: A regular expression that the answer has to hold.
        url: The address that the browser has to end on, or several that are each right.
        check: A function of the run that inspects its environment.
        judge: What a right answer says, for a model to judge.
        template: A name shared by the tasks that differ only in their values.
        site: A name to group its results by.
        values: Anything else that its functions need to know.
        tools: Functions and toolsets, or a function that makes that list for each run.
        reset: Called before each run. Such runs go one at a time.
    """

    task: str
    id: str = ""
    answer: str | Sequence[str] | None = None
    min_f1: float | None = None
    must_include: Sequence[str] = ()
    regex: str | None = None
    url: str | Sequence[str] | None = None
    check: Callable[..., Any] | None = None
    judge: str | None = None
    template: str | None = None
    site: str | None = None
    values: Mapping[str, Any] = field(default_factory=dict)
    tools: Tools = ()
    reset: Callable[..., Any] | None = None
    _kit: Kit = field(default=Kit(), repr=False)
    #: Why it cannot be graded.
    _obstacle: str | None = field(default=None, repr=False)

    #: For a kind of task that brings its own grader: what that looks at.
    _graded_by: ClassVar[str] = ""
    #: Its runs change something that other runs would see.
    _shares_state: ClassVar[bool] = False

    def __post_init__(self) -> None:
        if not isinstance(self.task, str) or not self.task.strip():
            raise ValueError(f"A task is text that says what to do, not {self.task!r}.")
        for name in ("answer", "must_include", "url"):
            if not all(isinstance(one, str) and one.strip() for one in listed(getattr(self, name))):
                raise ValueError(f"{name} is text or a list of it, not {getattr(self, name)!r}.")
        for name in ("check", "reset"):
            if not (getattr(self, name) is None or callable(getattr(self, name))):
                raise TypeError(f"{name}= takes a function, not {getattr(self, name)!r}.")
        for address in listed(self.url):
            require_address(address)
        try:
            re.compile(self.regex or "")
        except (re.error, RecursionError, OverflowError) as error:
            raise ValueError(f"{self.regex!r} is not a regular expression: {error}.") from None
        if self.min_f1 is not None and not (self.answer and 0 < self.min_f1 <= 1):
            raise ValueError("min_f1 needs an answer, and is above 0 and at most 1.")
        if self._impossible and (self.must_include or self.regex or self.min_f1):
            raise ValueError(
                "The answer N/A marks an impossible task, which has no text to grade. If this "
                "task is possible, leave its answer empty."
            )

    @property
    def _impossible(self) -> bool:
        return [one.strip().upper() for one in listed(self.answer)] == [IMPOSSIBLE]

    @property
    def _graders(self) -> list[str]:
        by_answer = IMPOSSIBLE if self._impossible else "F1" if self.min_f1 else "exact match"
        given = {
            by_answer: self.answer,
            "must include": self.must_include,
            "regex": self.regex,
            "URL": self.url,
            "check": self.check or self._kit.check,
            "model judge": self.judge,
            self._graded_by: self._graded_by,
        }
        return [name for name, there in given.items() if there]

    @property
    def _runs_alone(self) -> bool:
        return bool(self._shares_state or self.reset or self._kit.reset)

    @property
    def _labels(self) -> list[str]:
        """What a near miss is near to."""
        return [*listed(self.answer), *listed(self.must_include)]

    def _is_answer(self, said: str, label: str) -> bool:
        return matches_exactly(said, label)

    def _own_fault(self, answer: str) -> str | None:
        """For a subclass with its own rules for an answer: what is wrong with this one."""
        return None

    @property
    def _fingerprint(self) -> str:
        """Changes if results from before could no longer be counted with new ones."""
        graded: list[Json] = [listed(getattr(self, n)) for n in ("answer", "must_include", "url")]
        own = [self.task, self.min_f1, self.regex, self.judge, self._details]
        # Only its type stands for a value that is not JSON: its text may hold its address.
        values = json.dumps(dict(self.values), default=lambda value: type(value).__name__)
        return digest([*own, *graded, self._kit.identity, values])

    @property
    def _details(self) -> Json:
        """What else sets a subclass's task apart."""
        return None

    @asynccontextmanager
    async def _stage(self, trial: Trial) -> AsyncIterator[Stage]:
        """Make one run's environment."""
        if self.reset:
            await call_with(self.reset, task=self, seed=trial.seed)
        if callable(self.tools):
            tools = list(await call_with(self.tools, task=self, seed=trial.seed))
        else:
            tools = list(self.tools)
            for toolset in (one for one in tools if isinstance(one, Toolset)):
                await trial.commons.hold(toolset)
        yield Stage(text=self.task, tools=tools, checks=[self.check] if self.check else [])


def listed(given: str | Sequence[str] | None) -> list[str]:
    return [] if given is None else list(given) if isinstance(given, list | tuple) else [given]  # type: ignore[list-item]


class Suite:
    """Tasks to compare arms on.

    Args:
        name: For the report and the results' folder.
        tools: For each task that has none of its own.
        reset: For each task that has none of its own.
        instructions: Added to every arm's system prompt.
    """

    def __init__(
        self,
        tasks: Iterable[Task],
        *,
        name: str = "suite",
        tools: Tools = (),
        reset: Callable[..., Any] | None = None,
        instructions: str = "",
    ) -> None:
        self.name, self.instructions = name, instructions
        self.tasks = [_completed(t, number, tools, reset) for number, t in enumerate(tasks, 1)]
        if not 0 < len(self.tasks) <= MAX_TASKS:
            raise ValueError(
                f"The suite {name} has {len(self.tasks):,} tasks; it needs 1 to {MAX_TASKS:,}."
            )
        twice, count = Counter(task.id for task in self.tasks).most_common(1)[0]
        if count > 1:
            raise ValueError(f"{count} tasks have the id {twice!r}.")
        #: Where another process can load it from, if it was made by a user's Python file.
        self._source: str | None = None
        #: How it was asked for, so that `found_again` can load it. None if it was made in Python.
        self._origin: JsonObject | None = None
        #: Things that the user should know about how it was read.
        self._notes: list[str] = []

    def __repr__(self) -> str:
        return f"Suite({self.name!r}, {len(self.tasks)} tasks)"


def _completed(task: Task, number: int, tools: Tools, reset: Callable[..., Any] | None) -> Task:
    if not isinstance(task, Task):
        raise TypeError(f"A suite holds Task objects; number {number} is {task!r:.80}.")
    if task.id and isinstance(task.id, str) and not tools and not reset:
        return task
    name = str(number if task.id == "" else task.id)
    return replace(task, id=name, tools=task.tools or tools, reset=task.reset or reset)
