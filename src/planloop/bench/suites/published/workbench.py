"""WorkBench (Styles et al., 2024), from a clone of its repository.

The clone's functions become tools, with tables that are fresh for each run. A task is graded by
the state that its listed actions would leave.
"""

import ast
import asyncio
import builtins
import csv
import importlib.util
import inspect
import math
import threading
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from types import CodeType, ModuleType, SimpleNamespace
from typing import Any, ClassVar, TypeAlias

from planloop.bench.suites.environment import Kit, Stage, Trial
from planloop.bench.suites.tasks import Suite, Task
from planloop.core.run import Run
from planloop.core.status import Status, describe
from planloop.core.tools import Tool, make_tool
from planloop.util.values import Json, JsonObject, shorten

#: The table that each module's writes change.
TABLES = {
    "calendar": "CALENDAR_EVENTS",
    "email": "EMAILS",
    "analytics": "PLOTS_DATA",
    "project_management": "PROJECT_TASKS",
    "customer_relationship_manager": "CRM_DATA",
}
#: What a run reads from the clone.
FOLDERS = ("src", "data/processed", "data/raw")

_CLOCK = "src.data_generation.data_generation_utils"


@dataclass(frozen=True)
class Declared:
    """What the clone's code uses of a LangChain tool."""

    name: str
    func: Callable[..., Any]


def _declare(name: str, **_: object) -> Callable[[Callable[..., Any]], Declared]:
    return lambda function: Declared(name, function)


class Clone:
    """What all runs share: the compiled modules, the files' tables and the fixed date."""

    def __init__(self, root: Path) -> None:
        if not importlib.util.find_spec("pandas"):
            raise ImportError('WorkBench\'s tools need pandas: pip install ".[workbench]"')
        import pandas

        self.root, self._pandas = root, pandas
        self._code: dict[Path, CodeType] = {}
        self._tables: dict[str, Any] = {}
        # The modules name their files from the working directory, which all threads share.
        own_pandas = ModuleType("pandas")
        vars(own_pandas).update(vars(pandas), read_csv=self._read_csv)
        self._given: dict[str, Any] = {
            "pandas": own_pandas,
            "langchain.tools": SimpleNamespace(tool=_declare),
        }
        # Loaded once, since loading it seeds numpy's global generator.
        self._given[_CLOCK] = self.load(_CLOCK, {})
        self.now = self._given[_CLOCK].HARDCODED_CURRENT_TIME

    def load(self, name: str, loaded: dict[str, Any]) -> Any:
        """A module that shares state only with those in `loaded`, and is not in `sys.modules`."""
        if found := self._given.get(name) or loaded.get(name):
            return found

        def importer(wanted: str, _globals: Any, _locals: Any, names: Any, level: int) -> Any:
            if wanted not in self._given and wanted.partition(".")[0] != "src":
                return builtins.__import__(wanted, _globals, _locals, names, level)
            if self.root.joinpath(*wanted.split(".")).is_dir():
                return SimpleNamespace(**{n: self.load(f"{wanted}.{n}", loaded) for n in names})
            return self.load(wanted, loaded)

        file = self.root.joinpath(*name.split(".")).with_suffix(".py")
        if file not in self._code:
            self._code[file] = compile(file.read_bytes(), file, "exec")
        module = loaded[name] = ModuleType(name)
        vars(module)["__builtins__"] = vars(builtins) | {"__import__": importer}
        exec(self._code[file], vars(module))
        return module

    def _read_csv(self, path: str, **options: Any) -> Any:
        if (key := repr((path, options))) not in self._tables:
            # As in the pandas 2 that the tools were written for, a cell takes a value of any type.
            self._tables[key] = self._pandas.read_csv(self.root / path, **options).astype(object)
        return self._tables[key].copy()


class Office:
    """One run's calendar, mail, charts, board and customers."""

    def __init__(self, clone: Clone) -> None:
        self._modules: dict[str, Any] = {}
        kits = clone.load("src.tools.toolkits", self._modules)
        self.functions = {tool.name: tool.func for tool in kits.all_tools}
        self.writes = {tool.name for tool in kits.tools_with_side_effects}
        # Reads run side by side in threads, and a table is not safe for that.
        self._lock = threading.Lock()

    def call(self, name: str, /, **args: Json) -> Any:
        with self._lock:
            return self.functions[name](**args)

    def table(self, module: str, name: str) -> Any:
        return getattr(self._modules[f"src.tools.{module}"], name)

    def state(self) -> dict[str, list[Json]]:
        """Each table's rows in order, each with its index, and with None where there is no text."""
        with self._lock:
            tables = {module: self.table(module, name) for module, name in TABLES.items()}
            return {module: _rows(table) for module, table in tables.items()}


def _rows(table: Any) -> list[Json]:
    columns = list(table.columns)
    return [
        (index, {c: v if isinstance(v, str) else None for c, v in zip(columns, row, strict=True)})
        for index, *row in table.itertuples(name=None)
    ]


_TEXT: JsonObject = {"type": "string"}
_FIELD: JsonObject = {"type": "object", "additionalProperties": _TEXT}


def _by_date(kind: str) -> JsonObject:
    return {
        "type": "object",
        "propertyNames": {"type": "string", "format": "date"},
        "additionalProperties": {"type": kind},
        "description": "by date",
    }


# Several of the docstrings state another shape than the code returns, so they cannot be the source.
_RETURNS: dict[str, JsonObject] = {
    "analytics.total_visits_count": _by_date("integer"),
    "analytics.engaged_users_count": _by_date("integer"),
    "analytics.traffic_source_count": _by_date("integer"),
    "analytics.get_average_session_duration": _by_date("number"),
    "calendar.get_event_information_by_id": {"anyOf": [_FIELD, _TEXT]},
    "email.get_email_information_by_id": {"anyOf": [_FIELD, _TEXT]},
    "project_management.get_task_information_by_id": {"anyOf": [_FIELD, _TEXT]},
}
#: The reads that return rows, and the table that they are from.
_ROWS_OF = {
    "analytics.get_visitor_information_by_id": "ANALYTICS_DATA",
    "calendar.search_events": TABLES["calendar"],
    "email.search_emails": TABLES["email"],
    "project_management.search_tasks": TABLES["project_management"],
    "customer_relationship_manager.search_customers": TABLES["customer_relationship_manager"],
}
_DIRECTORY = "company_directory.find_email_address"


def describe_tools(office: Office) -> dict[str, Tool]:
    """By WorkBench's name for each. They cannot be called until `tools_of` gives them an office."""
    return {
        name: replace(
            make_tool(_typed(name, function)),
            read_only=name not in office.writes,
            returns=_returns(name, office),
        )
        for name, function in sorted(office.functions.items())
    }


def tools_of(office: Office, described: dict[str, Tool]) -> list[Tool]:
    def call(name: str, /, **args: Json) -> Any:
        return _without_nan(office.call(name, **args))

    return [replace(tool, function=partial(call, name)) for name, tool in described.items()]


def _typed(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    """Every parameter is text: the docstrings say so, and WorkBench grades each as text."""

    def typed() -> None: ...

    signature = inspect.signature(function)
    typed.__name__, typed.__signature__ = name.replace(".", "_"), signature  # type: ignore[attr-defined]
    typed.__annotations__ = {
        p.name: str | None if p.default is None else str for p in signature.parameters.values()
    }
    # Its braces are doubled for LangChain's templates.
    typed.__doc__ = (function.__doc__ or "").replace("{{", "{").replace("}}", "}")
    return typed


def _returns(name: str, office: Office) -> JsonObject | None:
    if name in office.writes:
        return _TEXT
    if name == _DIRECTORY:
        item = _TEXT
    elif name in _ROWS_OF:
        table = office.table(name.partition(".")[0], _ROWS_OF[name])
        columns = {column: _column(table[column]) for column in table.columns}
        item = {"type": "object", "properties": columns, "required": list(columns)}
    else:
        return _RETURNS.get(name)
    # The messages tell a model whether finding nothing gives text or an empty list.
    messages = [{"type": "string", "const": text} for text in _messages(office.functions[name])]
    return {"anyOf": [{"type": "array", "items": item}, *messages]}


def _column(values: Any) -> JsonObject:
    if values.dtype == bool:
        return {"type": "boolean"}
    return {"anyOf": [_TEXT, {"type": "null"}]} if values.isna().any() else _TEXT


def _messages(function: Callable[..., Any]) -> list[str]:
    nodes = ast.walk(ast.parse(inspect.getsource(function)))
    returned = (node.value for node in nodes if isinstance(node, ast.Return))
    return [v.value for v in returned if isinstance(v, ast.Constant) and isinstance(v.value, str)]


def _without_nan(value: Any) -> Any:
    """An empty cell is NaN, which JSON lacks."""
    if isinstance(value, list):
        return [_without_nan(item) for item in value]
    if isinstance(value, dict):
        return {key: _without_nan(item) for key, item in value.items()}
    return None if isinstance(value, float) and math.isnan(value) else value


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
