"""`planloop prune`."""

import math
from typing import Annotated

import typer

from planloop.cli import printing
from planloop.trace.store import Store
from planloop.trace.store import prune as prune_store
from planloop.util.files import home
from planloop.util.values import counted


def prune(
    older_than: Annotated[
        float | None,
        typer.Option(metavar="DAYS", min=0, help="Delete runs that have been idle for this long."),
    ] = None,
    keep: Annotated[
        int | None, typer.Option(metavar="N", min=0, help="Keep the N latest runs.")
    ] = None,
    waiting_too: Annotated[
        bool, typer.Option("--all", help="Delete paused and unfinished runs too.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="List the runs, and delete nothing.")
    ] = False,
    as_json: printing.JsonFlag = False,
) -> None:
    """Delete old runs: their traces and their files."""
    if (older_than is None and keep is None) or math.isnan(older_than or 0):
        printing.refuse("Say which runs to delete: --older-than DAYS, --keep N, or both.")
    deleted = prune_store(
        Store(home()),
        days=older_than,
        keep=keep,
        waiting_too=waiting_too,
        dry_run=dry_run,
        warn=printing.warn,
    )
    if as_json:
        printing.print_json(deleted)
        return
    for run_id in deleted:
        printing.console().print(printing.line(run_id))
    done = "would be deleted" if dry_run else "deleted"
    printing.console(stderr=True).print(f"{counted(len(deleted), 'run')} {done}.")
