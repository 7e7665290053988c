"""`planloop export`."""

import json
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import IO, Annotated

import typer

from planloop.cli.options.groups import StoreAddress
from planloop.cli.output import terminal
from planloop.cli.output.files import saving
from planloop.cli.output.terminal import line
from planloop.trace.export import NotPassed, examples_in
from planloop.trace.store import StoredRun, StoreError
from planloop.trace.stores import default_store, find_run
from planloop.util.values import counted


@dataclass
class _Tally:
    runs: int = 0
    examples: int = 0
    not_passed: int = 0
    unreadable: int = 0


def export(
    runs: Annotated[
        list[str] | None,
        typer.Argument(metavar="RUN...", help="Runs' ids, their starts or ends, files, or `last`."),
    ] = None,
    every: Annotated[bool, typer.Option("--all", help="Take every stored run.")] = False,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A file, in place of standard output.")
    ] = None,
    address: StoreAddress = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="With -o, print the counts as JSON.")
    ] = False,
) -> None:
    """Write the runs that passed their check as chat-format JSON Lines, for fine-tuning."""
    if bool(runs) == every:
        terminal.refuse("Name the runs to export, or give --all.")
    with terminal.setting_up():
        store = default_store(address)
        found = (find_run(name, store) for name in runs or ())
        named = list({(str(one.traces), one.key): one for one in found}.values())
        for stored in named:  # before the first line is written
            stored.events()
        chosen = named or [StoredRun(store, key) for key in sorted(store.keys())]
    with saving(output) if output else nullcontext(sys.stdout.buffer) as stream:
        tally = _write(chosen, stream, quiet=every)
        stream.flush()
        if not tally.examples:
            _report(tally, as_json=as_json and bool(output))
            raise typer.Exit(1)  # from inside, so that an earlier file stays as it was
    _report(tally, as_json=as_json and bool(output))


def _write(runs: Sequence[StoredRun], stream: IO[bytes], *, quiet: bool) -> _Tally:
    tally = _Tally()
    for run in runs:
        try:
            examples = examples_in(run)
        except NotPassed as error:
            tally.not_passed += 1
            if not quiet:
                terminal.warn(f"{error} It was left out.")
        except StoreError as error:
            tally.unreadable += 1
            terminal.warn(str(error))
        else:
            stream.writelines(json.dumps(example).encode() + b"\n" for example in examples)
            tally.runs += 1
            tally.examples += len(examples)
    return tally


def _report(tally: _Tally, *, as_json: bool) -> None:
    if as_json:
        terminal.print_json(asdict(tally))
    told = f"Exported {counted(tally.examples, 'example')} from {counted(tally.runs, 'run')}."
    if tally.not_passed:
        told += f" Left out {counted(tally.not_passed, 'run')} that passed no check (see --check)."
    terminal.console(stderr=True).print(line(told))
