"""`planloop routine save` and `routine run`."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Annotated, TypeAlias

import typer

from planloop.agent.setup import SetupError
from planloop.agent.uses import Uses
from planloop.cli.options.agent import AgentOptions
from planloop.cli.options.groups import (
    JsonFlag,
    Many,
    RunName,
    Unknown,
    Variant,
    argument,
    option,
    with_groups,
)
from planloop.cli.options.toolsets import BrowserOptions, ToolOptions, WorkspaceOptions, uses_from
from planloop.cli.output import terminal
from planloop.toolsets.mcp.address import HIDDEN
from planloop.trace.stores import default_store, find_run
from planloop.util.values import dump, shorten

Inputs: TypeAlias = Annotated[
    Many, option(None, "One input's value.", "--input", metavar="NAME=VALUE")
]
_batch = partial(option, "Batch")


@dataclass(frozen=True)
class BatchOptions:
    rows: Annotated[
        Path | None,
        _batch(
            "Run it for each row of a workbook, CSV or JSON Lines file.", "--inputs", metavar="ROWS"
        ),
    ] = None
    results: Annotated[
        Path | None,
        _batch("A .csv, .xlsx or JSON Lines file. By default ROWS.results.csv.", metavar="FILE"),
    ] = None
    dry_run: Annotated[
        bool, _batch("Check the routine and its inputs; run nothing.", "--dry-run")
    ] = False
    limit: Annotated[int | None, _batch("The most rows to run now.")] = None
    max_failures: Annotated[int | None, _batch("Stop after this many.")] = None
    concurrency: Annotated[int, _batch("Rows to run at once.")] = 1
    unknown: Annotated[Unknown | None, _batch("What to do with rows of unknown outcome.")] = None
    done: Annotated[
        list[int] | None, _batch("A row of unknown outcome that did take effect.", metavar="ROW")
    ] = None


app = typer.Typer(help="Save a run, and repeat it without the model.", no_args_is_help=True)


@app.command()
@with_groups
def save(
    run: RunName,
    file: Annotated[Path, argument("The YAML file to write.")],
    *,
    given: Inputs = None,
    generalise: Annotated[
        bool,
        option("Model", "Have the model write the general program.", "--generalise"),
    ] = False,
    agent: Annotated[AgentOptions, Variant(without=["strategy", "instructions", "plan_tokens"])],
    as_json: JsonFlag = False,
) -> None:
    """Save a finished run as a routine. Each --input names a value that the run used."""
    from planloop.routines import Routine

    with terminal.refusing_mistakes(), terminal.showing_notices():
        trace, spec = find_run(run, default_store()).events(), agent.spec("routine")
        routine = Routine._from_trace(
            trace, dict(_read_inputs(given)), spec if generalise else None
        )
        routine.save(file)
    for note in routine.notes:
        terminal.warn(note)
    constants = routine.constants
    if as_json:
        listed = [{"step": s, "argument": name, "value": value} for s, name, value in constants]
        record = {"file": str(file), "inputs": routine.inputs, "constants": listed}
        return terminal.print_json(record | {"notes": routine.notes})
    out = terminal.console()
    out.print(terminal.line(f"Saved {file}. Inputs: {', '.join(routine.inputs) or 'none'}."))
    out.print(terminal.line((routine._source.script.program, "dim")))
    if constants:
        out.print("These stay the same in every run:")
    for step, name, value in constants:
        out.print(
            terminal.line((f"  {step} ", "bold cyan"), f"{name} = {shorten(dump(value), 200)}")
        )
    if routine.notes:
        offer = "To have a model write the general program, add --generalise and a --model."
        terminal.console(stderr=True).print(terminal.line(offer))
    return None


@app.command()
@with_groups
def run(
    file: Annotated[Path, argument("The routine's file.")],
    *,
    given: Inputs = None,
    batch: BatchOptions,
    # With no defaults, so that only an option that is typed replaces the file's own.
    toolsets: ToolOptions,
    browser: Annotated[BrowserOptions, Variant(grounder=None)],
    workspace: Annotated[WorkspaceOptions, Variant(test_timeout=None)],
    mend: Annotated[
        bool, option("Model", "Give a step that no longer works to the model.", "--mend")
    ] = False,
    agent: Annotated[
        AgentOptions,
        Variant(without=["strategy", "instructions", "plan_tokens"], tool_calls=10_000),
    ],
    as_json: JsonFlag = False,
) -> None:
    """Repeat a routine with no model: once, or for each row of a file.

    An option for a toolset replaces that entry of the file's `uses`.
    """
    # Here, so that the other commands start without them.
    from planloop.cli.output import routine as output
    from planloop.routines import Routine
    from planloop.routines.batch.runner import Options
    from planloop.routines.run.runner import Runner

    with terminal.setting_up():
        if batch.rows is None and replace(batch, dry_run=False) != BatchOptions():
            raise SetupError("A batch's options need --inputs ROWS.")
        routine, inputs = Routine.load(file), _read_inputs(given)
        script = routine._source.script
        uses = uses_from(toolsets, browser, workspace, script.uses.moved(routine._folder, None))
        spec = agent.spec("routine", uses=_with_secrets(uses, script.secrets))
        runner = Runner.of(routine._source, spec, mends=mend)
        runner.require_fit()
    for note in routine.notes:
        terminal.warn(note)
    with terminal.refusing_mistakes():
        if batch.rows is None:
            output.once(routine, runner, inputs, dry_run=batch.dry_run, as_json=as_json)
        chosen = Options(
            dry_run=batch.dry_run,
            limit=batch.limit,
            max_failures=batch.max_failures,
            concurrency=batch.concurrency,
            unknown=batch.unknown.value if batch.unknown else None,
            done=batch.done or (),
        )
        results = batch.results or batch.rows.with_name(f"{batch.rows.stem}.results.csv")
        output.batch(routine, runner, inputs, (batch.rows, results), chosen, as_json=as_json)


def _with_secrets(uses: Uses, typed: list[str]) -> Uses:
    """With each secret that the steps type. An MCP server's own has to be given again."""
    if hidden := [server for server in uses.mcp if HIDDEN in server]:
        raise SetupError(f"The routine hides a secret as {HIDDEN}. Give it: --mcp {hidden[0]!r}")
    named = [secret.partition("@")[0] for secret in uses.secrets]
    unnamed = [name for name in typed if name not in named]
    return uses.model_copy(update={"secrets": uses.secrets + unnamed})


def _read_inputs(given: Many) -> dict[str, str]:
    inputs: dict[str, str] = {}
    for pair in given or ():
        name, equals, value = pair.partition("=")
        if not name or not equals:
            raise SetupError(f"--input takes NAME=VALUE, not {pair!r}.")
        if name in inputs:
            raise SetupError(f"--input {name} is given twice.")
        inputs[name] = value
    return inputs
