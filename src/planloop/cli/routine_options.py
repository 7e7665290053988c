"""The options that only routines have."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, TypeAlias

import typer

from planloop.agent.setup import SetupError

_BATCH = "Batch"


class Choice(StrEnum):
    RETRY = "retry"
    SKIP = "skip"


Inputs: TypeAlias = Annotated[
    list[str] | None, typer.Option("--input", metavar="NAME=VALUE", help="One input's value.")
]
Mend: TypeAlias = Annotated[
    bool,
    typer.Option(
        "--mend", help="Give a step that no longer works to the model.", rich_help_panel="Model"
    ),
]
RowsFile: TypeAlias = Annotated[
    Path | None,
    typer.Option(
        "--inputs",
        metavar="ROWS",
        help="Run it for each row of a CSV or JSON Lines file.",
        rich_help_panel=_BATCH,
    ),
]
ResultsFile: TypeAlias = Annotated[
    Path | None,
    typer.Option(
        "--results",
        metavar="FILE",
        help="CSV or JSON Lines. By default ROWS.results.csv.",
        rich_help_panel=_BATCH,
    ),
]
DryRun: TypeAlias = Annotated[
    bool,
    typer.Option(
        "--dry-run", help="Check the routine and its inputs; run nothing.", rich_help_panel=_BATCH
    ),
]
Limit: TypeAlias = Annotated[
    int | None, typer.Option("--limit", help="The most rows to run now.", rich_help_panel=_BATCH)
]
MaxFailures: TypeAlias = Annotated[
    int | None,
    typer.Option("--max-failures", help="Stop after this many.", rich_help_panel=_BATCH),
]
Concurrency: TypeAlias = Annotated[
    int, typer.Option("--concurrency", help="Rows to run at once.", rich_help_panel=_BATCH)
]
Unknown: TypeAlias = Annotated[
    Choice | None,
    typer.Option(
        "--unknown", help="What to do with rows of unknown outcome.", rich_help_panel=_BATCH
    ),
]
Done: TypeAlias = Annotated[
    list[int] | None,
    typer.Option(
        "--done",
        metavar="ROW",
        help="A row of unknown outcome that did take effect.",
        rich_help_panel=_BATCH,
    ),
]


def read_inputs(given: list[str] | None) -> dict[str, str]:
    inputs: dict[str, str] = {}
    for pair in given or ():
        name, equals, value = pair.partition("=")
        if not name or not equals:
            raise SetupError(f"--input takes NAME=VALUE, not {pair!r}.")
        if name in inputs:
            raise SetupError(f"--input {name} is given twice.")
        inputs[name] = value
    return inputs
