"""WorkBench's tasks, each graded by the state that its listed actions would leave."""

import ast
import asyncio
import csv
from collections import Counter
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, TypeAlias

from planloop.bench.kits import Kit
from planloop.bench.published.workbench.office import FOLDERS, Clone, Office
from planloop.bench.published.workbench.tools import describe_tools, tools_of
from planloop.bench.staging import Stage, Trial
from planloop.bench.tasks import Suite, Task
from planloop.core.run import Run
from planloop.core.status import Status, describe
from planloop.util.values import Json, JsonObject, shorten

_TASKS, _ENDING = "data/processed/queries_and_answers", "_queries_and_answers.csv"
#: The only columns in which WorkBench minds the case of letters.
_CASED = ("status", "list_name", "board")
_CONTEXT = (
    "It is now {now:%A %Y-%m-%d}, {now:%H:%M:%S}; take every date and time in the task from that. "
    "A meeting has to lie between 09:00 and 18:00."
)

Action: TypeAlias = tuple[str, JsonObject]
State: TypeAlias = dict[str, list[Json]]


class Workplace:
    """A clone, with all that is worked out from it once."""

    def __init__(self, root: Path) -> None:
        self.clone = Clone(root)
        untouched = Office(self.clone)
        self.tools, self.start = describe_tools(untouched), untouched.state()

    def after(self, actions: Sequence[Action]) -> State:
        office = Office(self.clone)
        for name, args in actions:
            office.call(name, **args)
        return office.state()


def same_state(one: State, other: State) -> bool:
    return _lowered(one) == _lowered(other)


def _lowered(state: State) -> State:
    return {
        name: [
            (index, {c: v.lower() if v and c not in _CASED else v for c, v in row.items()})
            for index, row in rows
        ]
        for name, rows in state.items()
    }


@dataclass(frozen=True, kw_only=True)
class OfficeTask(Task):
    root: Path
    #: The writes that do the task. There are none if its condition does not hold.
    actions: Sequence[Action]

    _graded_by: ClassVar[str] = "final state"

    @property
    def _details(self) -> Json:
        return self.actions

    @asynccontextmanager
    async def _stage(self, trial: Trial) -> AsyncIterator[Stage]:
        root = trial.commons.locate(self.root)
        place = await trial.commons.shared((Workplace, root), lambda: nullcontext(Workplace(root)))
        office = await asyncio.to_thread(Office, place.clone)

        def check(run: Run) -> bool:
            # WorkBench fails an agent that was stopped, whatever state it left.
            ended_itself = run.status in (Status.FINISHED, Status.INFEASIBLE)
            return ended_itself and same_state(office.state(), place.after(self.actions))

        yield Stage(
            text=self.task,
            tools=[*tools_of(office, place.tools)],
            checks=[check],
            changed=lambda: office.state() != place.start,
        )


def suite(folder: Path) -> Suite:
    root = folder.resolve()
    files = sorted((root / _TASKS).glob(f"*{_ENDING}"))
    if not files:
        raise ValueError(
            f"{folder} is not a clone of github.com/olly-styles/WorkBench: it has no tasks in "
            f"{_TASKS}."
        )
    try:
        place = Workplace(root)
    except ImportError:
        raise
    except Exception as error:
        raise ValueError(f"The tools in {folder} cannot be loaded: {describe(error)}") from error
    tasks = [task for file in files for task in _tasks_in(file, root, place)]
    return Suite(tasks, name="workbench", instructions=_CONTEXT.format(now=place.clone.now))


def _tasks_in(file: Path, root: Path, place: Workplace) -> Iterator[OfficeTask]:
    """Templates are numbered, not quoted, so that results hold none of WorkBench's text."""
    domain, kit = file.name.removesuffix(_ENDING), Kit(send=tuple(root / f for f in FOLDERS))
    numbers: dict[str, int] = {}
    instances = Counter[str]()
    with file.open(newline="", encoding="utf-8") as stream:
        for position, row in enumerate(csv.DictReader(stream), 1):
            try:
                template = f"{domain}-{numbers.setdefault(row['base_template'], len(numbers) + 1)}"
                instances[template] += 1
                yield OfficeTask(
                    id=f"{template}-{instances[template]}",
                    task=row["query"],
                    template=template,
                    site=domain,
                    root=root,
                    actions=[read_action(text, place) for text in ast.literal_eval(row["answer"])],
                    _kit=kit,
                )
            except (KeyError, ValueError, TypeError, AttributeError, SyntaxError) as error:
                problem = f"it has no {error}." if isinstance(error, KeyError) else str(error)
                raise ValueError(f"{file}, task {position}: {problem}") from None


def read_action(text: str, place: Workplace) -> Action:
    """Read `module.tool.func(name="value")`, whose strings may hold line breaks, as data."""
    call = ast.parse(text.replace("\n", "\\n"), mode="eval").body
    if isinstance(call, ast.Call) and not call.args:
        name = ast.unparse(call.func).removesuffix(".func")
        if name in place.tools:
            return name, {str(word.arg): ast.literal_eval(word.value) for word in call.keywords}
    raise ValueError(f"{shorten(text, 80)} is not a call of a tool with named arguments.")
