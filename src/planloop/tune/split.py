"""Sets tasks aside, by template, to compare the model on before and after."""

import logging
import random
from collections.abc import Sequence
from pathlib import Path

from planloop.agent.setup import SetupError
from planloop.agent.spec import RunSpec
from planloop.bench.runner.ledger import read_manifest
from planloop.bench.suites.environment import Kit
from planloop.bench.suites.loader import chosen, found_again, load_suite
from planloop.bench.suites.tasks import Suite, Task
from planloop.tune.runs import PassedRun
from planloop.util.values import counted

#: Each is run twice, on a processor. So many can show a gain of about ten points.
MAX_HELD_OUT = 200

_OR_ELSE = "Give --suite with the tasks to compare on, or --no-compare to train on every run."

logger = logging.getLogger("planloop")


def split(
    runs: Sequence[PassedRun], source: str | None, patterns: Sequence[str], share: float, seed: int
) -> tuple[list[PassedRun], Suite]:
    """The runs to train on, and the tasks held out: those that fit `patterns`, or else a share."""
    suite = load_suite(source) if source else _suite_of(runs)
    groups = sorted({_group(task) for task in suite.tasks})
    if patterns:
        held = {_group(task) for task in chosen(suite, patterns, None, seed).tasks}
    else:
        groups.sort(key=lambda group: random.Random(f"{seed} {group}").random())
        held = set(groups[: max(1, min(round(share * len(groups)), len(groups) - 1))])
    suite.tasks = [task for task in suite.tasks if _group(task) in held]
    ids, texts = {task.id for task in suite.tasks}, {task.task for task in suite.tasks}

    def is_held(run: PassedRun) -> bool:
        result = run.result
        is_own = result and result.suite == suite.name
        if result and (result.template in held or (is_own and result.task in ids)):
            return True
        # Games may all have one text, so it counts only where a run's template is not known.
        return run.start.task in texts and not (result and is_own and result.template)

    training = [run for run in runs if not is_held(run)]
    if not training:
        raise SetupError(
            f"There are too few runs to hold any out: with {len(held):,} of "
            f"{counted(len(groups), 'template')} set aside, none of the "
            f"{counted(len(runs), 'passing run')} is left to train on. Add runs of other tasks, "
            "or give --no-compare."
        )
    if not all(task.template for task in suite.tasks):
        logger.warning(
            "Tasks with no template are held out one by one. If others differ from them only in "
            "their values, the gain will look larger than it is on new kinds of task."
        )
    return training, chosen(suite, (), MAX_HELD_OUT, seed)


def _group(task: Task) -> str:
    return task.template or task.task


def _suite_of(runs: Sequence[PassedRun]) -> Suite:
    """The tasks of the earliest benchmark among the runs or, with none, the runs' own."""
    folders = list(dict.fromkeys(run.folder for run in runs if run.folder))
    if not folders:
        tasks = {run.start.task: task for run in runs if (task := _as_task(run))}
        if not tasks:
            raise SetupError(
                "These runs cannot be done again to compare the model on. That needs runs of "
                "`planloop run` with --check and only --tools or --docs, none of which writes: an "
                f"untested model is not let loose on real tools. {_OR_ELSE}"
            )
        return Suite(tasks.values(), name="runs")
    first, *others = map(read_manifest, folders)
    if not first.get("source"):
        raise SetupError(f"{folders[0]} does not say where its suite is. {_OR_ELSE}")
    suite, marks = found_again(first["source"]), first["tasks"]
    for other in others:
        marks = other["tasks"] | marks if other.get("source") == first["source"] else marks
    suite.tasks = [task for task in suite.tasks if marks.get(task.id) == task._fingerprint]
    if not suite.tasks:
        raise SetupError(
            f"The suite of {folders[0]} has changed since it ran, or took a browser, a server or "
            f"a site from the command line. {_OR_ELSE}"
        )
    return suite


def _as_task(run: PassedRun) -> Task | None:
    spec = RunSpec.from_manifest(run.start)
    if not (spec and spec.kind == "run" and spec.uses and spec.folder and spec.check):
        return None
    uses = spec.uses.moved(Path(spec.folder), None)
    others = uses.model_dump(exclude_defaults=True, exclude={"tools", "docs"})
    if others or not run.read_only or run.start.earlier or run.start.after or run.start.output:
        return None
    kit = Kit(
        tools=tuple(map(Path, uses.tools)),
        docs=tuple(map(Path, uses.docs)),
        check=str(Path(spec.folder, str(spec.check))),
    )
    return Task(id=run.start.id, task=run.start.task, _kit=kit)
