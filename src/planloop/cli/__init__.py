"""The `planloop` command."""

import gc
import io
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from planloop._version import VERSION
from planloop.cli.commands.bench import bench, bench_report
from planloop.cli.commands.export import export
from planloop.cli.commands.fix import fix
from planloop.cli.commands.login import login
from planloop.cli.commands.research import research
from planloop.cli.commands.resume import replay, resume
from planloop.cli.commands.routine import app as routine
from planloop.cli.commands.run import run
from planloop.cli.commands.runs import prune, runs, show
from planloop.cli.commands.tune import tune
from planloop.cli.commands.ui_test import ui_test
from planloop.cli.commands.view import view
from planloop.cli.options.groups import with_groups


class _Commands(TyperGroup):
    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        """`bench` takes a suite where other commands have a verb, so `bench report` is one name."""
        joined = ["bench report", *args[2:]] if args[:2] == ["bench", "report"] else args
        return super().resolve_command(ctx, joined)


app = typer.Typer(
    cls=_Commands,
    help="Run LLM agents that call the model only when they must.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    *(run, research, fix, ui_test),
    *(runs, show, view, export, resume, replay, prune, login, bench, tune),
):
    app.command()(with_groups(command))
app.command("bench report")(bench_report)
app.add_typer(routine, name="routine")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"planloop {VERSION}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    gc.freeze()  # searching the imported modules for garbage took a quarter of a short command
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a narrow encoding must not lose a paid answer
            stream.reconfigure(errors="backslashreplace")
    app(prog_name="planloop")
