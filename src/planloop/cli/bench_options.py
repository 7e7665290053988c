"""The options that only `planloop bench` and `planloop bench report` have."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, TypeAlias

import typer

_ARMS, _SUITE, _RUNNING = "Arms", "Suite", "Running"


class Cluster(StrEnum):
    TASK = "task"
    TEMPLATE = "template"


def _option(flag: str, metavar: str | None, panel: str, help: str, **more: Any) -> Any:
    return typer.Option(flag, metavar=metavar, help=help, rich_help_panel=panel, **more)


SuiteName: TypeAlias = Annotated[
    str,
    typer.Argument(
        help="tools, shop, todomvc, miniwob, textworld or fix; a file of tasks (CSV, JSON Lines, "
        "YAML or Python); a published file of HotpotQA, FEVER or WebArena; or workbench:DIR.",
        show_default=False,
    ),
]
Strategies: TypeAlias = Annotated[
    list[str] | None,
    _option("--strategy", "NAME", _ARMS, "An arm for each. By default, auto and react."),
]
Models: TypeAlias = Annotated[
    list[str] | None,
    _option("--model", "MODEL", _ARMS, "An arm for each. By default PLANLOOP_MODEL, else local."),
]
ArmsFile: TypeAlias = Annotated[
    Path | None, _option("--arms", "FILE", _ARMS, "Named arms, in YAML or JSON.")
]
ArmNames: TypeAlias = Annotated[
    list[str] | None, _option("--arm", "NAME", _ARMS, "Run only these arms of the file.")
]
Baseline: TypeAlias = Annotated[
    str | None, _option("--baseline", "NAME", _ARMS, "The arm that each other is compared with.")
]
AllowUnequal: TypeAlias = Annotated[
    bool, _option("--allow-unequal", None, _ARMS, "Run arms whose limits or seeds differ.")
]
Patterns: TypeAlias = Annotated[
    list[str] | None,
    _option(
        "--task", "PATTERN,...", _SUITE, "Only tasks with this id, template or site; * is any."
    ),
]
Sample: TypeAlias = Annotated[
    int | None, _option("--sample", "N", _SUITE, "Only this many tasks, drawn by the seed.", min=1)
]
PerTemplate: TypeAlias = Annotated[
    int | None,
    _option("--per-template", "N", _SUITE, "Only this many tasks of each template.", min=1),
]
ListOnly: TypeAlias = Annotated[
    bool, _option("--list", None, _SUITE, "List the tasks and their graders, and run nothing.")
]
Sites: TypeAlias = Annotated[
    list[str] | None,
    _option("--site", "NAME=URL", _SUITE, "A site of WebArena's, or FEVER's wiki."),
]
Tools: TypeAlias = Annotated[
    list[Path] | None,
    _option("--tools", "FILE.py", _SUITE, "Functions, loaded afresh for each run."),
]
Docs: TypeAlias = Annotated[
    list[Path] | None, _option("--docs", "DIR", _SUITE, "A folder of documents to search.")
]
Servers: TypeAlias = Annotated[
    list[str] | None, _option("--mcp", "COMMAND", _SUITE, "An MCP server's command or URL.")
]
Reset: TypeAlias = Annotated[
    str | None,
    _option("--reset", "FILE.py:FUNCTION", _SUITE, "Called before each run; runs then go singly."),
]
Judge: TypeAlias = Annotated[
    str | None, _option("--judge", "MODEL", "Check", "The model for tasks that need a judge.")
]
Repeats: TypeAlias = Annotated[
    int, _option("--repeats", "N", _RUNNING, "Runs of each task in each arm.")
]
Seed: TypeAlias = Annotated[
    int, _option("--seed", "N", _RUNNING, "Decides the sample, and each run's own seed.")
]
Concurrency: TypeAlias = Annotated[
    int | None, _option("--concurrency", "N", _RUNNING, "Runs at once: 8, or 1 with local.")
]
TotalUsd: TypeAlias = Annotated[
    float | None, _option("--total-usd", "DOLLARS", _RUNNING, "Stop once all runs cost this much.")
]
RetryErrors: TypeAlias = Annotated[
    bool, _option("--retry-errors", None, _RUNNING, "Do the errored runs again.")
]
Ray: TypeAlias = Annotated[
    str | None, _option("--ray", "ADDRESS", _RUNNING, "Run on this Ray cluster.")
]
ClusterBy: TypeAlias = Annotated[
    Cluster, typer.Option("--cluster", help="What counts as one independent observation.")
]
