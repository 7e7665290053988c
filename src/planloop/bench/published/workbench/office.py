"""Runs a clone's tool modules, which keep their tables in globals, afresh for each run."""

import builtins
import importlib.util
import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import CodeType, ModuleType, SimpleNamespace
from typing import Any

from planloop.util.values import Json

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
