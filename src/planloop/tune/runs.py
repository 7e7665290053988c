"""Finds the runs to learn from: stored runs, folders of traces and benchmarks' folders."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

from planloop.agent.setup import SetupError
from planloop.bench.reports.results import RESULTS, Result, read_results
from planloop.trace.events import Opened, RunStarted
from planloop.trace.export import NotPassed, examples_in
from planloop.trace.folder import stored_file
from planloop.trace.store import StoredRun, StoreError, Traces
from planloop.trace.stores import find_run
from planloop.util.values import JsonObject, counted

Listed: TypeAlias = tuple[StoredRun, Result | None]

logger = logging.getLogger("planloop")


@dataclass(frozen=True, kw_only=True)
class PassedRun:
    start: RunStarted
    conversations: list[JsonObject]
    #: None of its tools can change anything.
    read_only: bool
    #: The benchmark that it is from, and its line of results there.
    folder: Path | None
    result: Result | None


def passed_runs(names: Sequence[str], store: Traces) -> list[PassedRun]:
    """With no names, those of the store. Raises if there are none, or a named run is unreadable."""
    found: dict[str, PassedRun] = {}
    others: set[str] = set()
    for name in names or [""]:
        path = Path(name).expanduser()
        path = path.parent if path.name == RESULTS and path.is_file() else path
        is_folder = path.is_dir()
        if not name:
            keys = store.keys()
            listed: Iterable[Listed] = ((StoredRun(store, key), None) for key in keys)
        else:
            listed = _traces_in(path) if is_folder else [(find_run(name, store), None)]
        for stored, result in listed:
            try:
                run = _read(stored, path.absolute() if result else None, result)
            except NotPassed:
                others.add(stored.key)
            except StoreError as error:
                if not is_folder:
                    raise
                logger.warning("%s It is left out.", error)
            else:
                if result or run.start.id not in found:
                    found[run.start.id] = run
    if not found:
        raise SetupError(
            f"There are no passing runs to learn from, among {counted(len(others), 'run')}. A run "
            "passes only if it has a check: see --check, or planloop bench."
        )
    if others:
        logger.info("Left out %s that passed no check.", counted(len(others), "run"))
    return [found[name] for name in sorted(found)]


def _traces_in(folder: Path) -> Iterator[Listed]:
    if (folder / RESULTS).is_file():
        results = read_results(folder / RESULTS).runs
        yield from ((stored_file(folder / one.trace), one) for one in results if one.trace)
    else:
        yield from ((stored_file(file), None) for file in sorted(folder.glob("*.jsonl")))


def _read(stored: StoredRun, folder: Path | None, result: Result | None) -> PassedRun:
    events = stored.events()
    start = events[0]
    assert isinstance(start, RunStarted)
    tools = [tool for event in events if isinstance(event, Opened) for tool in event.tools]
    return PassedRun(
        start=start,
        conversations=examples_in(stored),
        read_only=all(tool.get("read_only") for tool in tools),
        folder=folder,
        result=result,
    )
