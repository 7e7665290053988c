"""From what a user typed to the suite that it names."""

import importlib
import inspect
import os
import random
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import chdir
from copy import copy
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

from planloop.agent.setup import Loader, SetupError
from planloop.bench.suites.environment import Kit
from planloop.bench.suites.published import PUBLISHED, alfworld, layout_of, workbench
from planloop.bench.suites.records import read_records
from planloop.bench.suites.task_files import HEADINGS, read_tasks
from planloop.bench.suites.tasks import Suite, Task
from planloop.core.status import describe
from planloop.util.values import JsonObject

BUILT_IN = ("tools", "shop", "todomvc", "miniwob", "textworld", "fix")


def load_suite(source: str | os.PathLike[str], *, sites: Mapping[str, str] | None = None) -> Suite:
    """A built-in suite by its name, or the one in a file.

    Args:
        source: A name; a file of CSV, JSON Lines, YAML or Python; a file as HotpotQA, FEVER or
            WebArena publish it; `workbench:DIR`, for a clone of WorkBench; or `alfworld:DIR`.
        sites: For WebArena and FEVER: the address of each site, by its name.
    """
    return find_suite(os.fspath(source), Kit(), sites or {})


def find_suite(source: str, given: Kit, sites: Mapping[str, str]) -> Suite:
    """`given` is added to each task's environment."""
    suite = _read(source, given, sites)
    # A server's or a site's address may hold a password, so only files are noted.
    suite._origin = {
        "suite": source,
        "folder": str(Path.cwd()),
        **{name: list(map(str, getattr(given, name))) for name in ("tools", "docs")},
        **{name: getattr(given, name) for name in ("check", "reset")},
    }
    return suite


def found_again(origin: JsonObject) -> Suite:
    """The suite that a benchmark's manifest names as its source."""
    tools, docs = (tuple(map(Path, origin[name])) for name in ("tools", "docs"))
    given = Kit(tools=tools, docs=docs, check=origin["check"], reset=origin["reset"])
    with chdir(origin["folder"]):
        return find_suite(origin["suite"], given, {})


def _read(source: str, given: Kit, sites: Mapping[str, str]) -> Suite:
    kind, _, rest = source.partition(":")
    layout, file = (kind, Path(rest)) if kind in PUBLISHED and rest else (None, Path(source))
    file = file.expanduser()
    if source in BUILT_IN:
        suite: Suite = importlib.import_module(f"planloop.bench.suites.builtin.{source}").suite()
    elif kind == "workbench" and rest:
        suite = workbench.suite(Path(rest).expanduser())
    elif kind == "alfworld" and rest:
        suite = alfworld.suite(Path(rest).expanduser())
    elif source.endswith(".py") or source.rpartition(":")[0].endswith(".py"):
        suite = from_python(source)
    elif not file.exists():
        raise SetupError(
            f"There is no suite or file {file}. The built-in suites are {', '.join(BUILT_IN)}; "
            f"{', '.join(PUBLISHED)} need the path of their published file, and workbench:DIR and "
            "alfworld:DIR that of a folder."
        )
    else:
        content = read_records(file, HEADINGS, numbers_as_text=True)
        if not (layout := layout or layout_of(content)):
            return read_tasks(file, content, given)
        module = importlib.import_module(f"planloop.bench.suites.published.{layout}")
        suite = module.suite(file, content, sites)
    if given != Kit():
        suite.tasks = [replace(task, _kit=given.over(task._kit)) for task in suite.tasks]
    return suite


def from_python(source: str) -> Suite:
    """`FILE.py:NAME`, or a file's `SUITE`: a suite, a list of tasks, or a function for either."""
    path, _, name = (f"{source}:SUITE" if source.endswith(".py") else source).rpartition(":")
    file = Path(path).expanduser().resolve()
    found = getattr(Loader().module(file), name, None)
    try:
        found = found() if inspect.isfunction(found) else found
    except Exception as error:
        raise SetupError(f"{source} raised {describe(error)}") from error
    if not isinstance(found, Suite | list | tuple):
        raise SetupError(f"{path} has no {name} that is a Suite or a list of Task objects.")
    suite = copy(found) if isinstance(found, Suite) else Suite(found)
    suite.name = file.stem if suite.name == "suite" else suite.name
    suite._source = f"{file}:{name}"
    return suite


def chosen(
    suite: Suite,
    patterns: Sequence[str],
    sample: int | None,
    seed: int,
    per_template: int | None = None,
) -> Suite:
    """The tasks whose id, template or site fits a pattern; of those, a random sample.

    Args:
        per_template: The most to keep of each template, before the sample is drawn.
    """
    part = copy(suite)
    if patterns:
        names = {
            task.id: [task.id, *filter(None, (task.template, task.site))] for task in part.tasks
        }
        wanted: set[str] = set()
        for pattern in patterns:
            found = {pattern} & names.keys() or {
                task for task, own in names.items() if any(fnmatchcase(n, pattern) for n in own)
            }
            if not found:
                raise SetupError(f"No task's id, template or site is {pattern}. See --list.")
            wanted |= found
        part.tasks = [task for task in part.tasks if task.id in wanted]
    if per_template is not None:
        templates = defaultdict[str | None, list[Task]](list)
        for task in part.tasks:
            templates[task.template].append(task)
        if None in templates:
            raise SetupError(f"The task {templates[None][0].id} has no template to be drawn from.")
        drawn = set[str]().union(*(_drawn(own, per_template, seed) for own in templates.values()))
        part.tasks = [task for task in part.tasks if task.id in drawn]
    if sample is not None:
        drawn = _drawn(part.tasks, sample, seed)
        part.tasks = [task for task in part.tasks if task.id in drawn]
    return part


def _drawn(tasks: Sequence[Task], count: int, seed: int) -> set[str]:
    # By a key of its own for each task, so that a larger sample holds a smaller one.
    order = sorted(tasks, key=lambda task: random.Random(f"{seed} {task.id}").random())
    return {task.id for task in order[:count]}
