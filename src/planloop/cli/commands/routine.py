"""`planloop routine save` and `routine run`."""

from pathlib import Path
from typing import Annotated

import typer

from planloop.agent.setup import SetupError
from planloop.cli import browser_options, options, routine_options
from planloop.cli.output import terminal
from planloop.cli.rebuilding import find_run, refusing_mistakes
from planloop.cli.routine_options import Inputs, read_inputs
from planloop.core.budget import Budget
from planloop.core.window import DEFAULT_READING_WINDOW
from planloop.util.values import dump, shorten


def run(
    file: Annotated[Path, typer.Argument(help="The routine's file.", show_default=False)],
    given: routine_options.Inputs = None,
    rows: routine_options.RowsFile = None,
    results: routine_options.ResultsFile = None,
    dry_run: routine_options.DryRun = False,
    limit: routine_options.Limit = None,
    max_failures: routine_options.MaxFailures = None,
    concurrency: routine_options.Concurrency = 1,
    unknown: routine_options.Unknown = None,
    done: routine_options.Done = None,
    docs: Annotated[
        list[str] | None, typer.Option(metavar="DIR", help="In place of the file's own.")
    ] = None,
    tools: Annotated[
        list[str] | None, typer.Option(metavar="FILE.py", help="In place of the file's own.")
    ] = None,
    mcp: Annotated[
        list[str] | None, typer.Option(metavar="COMMAND", help="In place of the file's own.")
    ] = None,
    browser: browser_options.Start = None,
    allow: browser_options.Allow = None,
    secret: browser_options.Secrets = None,
    login: browser_options.Login = None,
    attach: browser_options.Attach = None,
    visible: browser_options.Visible = False,
    grounder: browser_options.GrounderName = "",
    upload: browser_options.Uploads = None,
    downloads: browser_options.Downloads = None,
    mend: routine_options.Mend = False,
    model: options.ModelName = "local",
    param: options.Params = None,
    price: options.PriceText = None,
    small: options.Small = None,
    context_tokens: options.ContextTokens = None,
    protocol: options.ProtocolName = None,
    llm_calls: options.LlmCalls = Budget.llm_calls or 0,
    tool_calls: options.ToolCalls = 10_000,
    tokens: options.Tokens = None,
    usd: options.Usd = None,
    seconds: options.Seconds = None,
    reading_window: options.ReadingWindow = DEFAULT_READING_WINDOW,
    approve_writes: options.ApproveWrites = False,
    check: options.CheckName = None,
    check_timeout: options.CheckTimeout = 0,
    as_json: terminal.JsonFlag = False,
) -> None:
    """Repeat a routine with no model: once, or for each row of a file."""
    # Here, so that the other commands start without them.
    from planloop.cli import routine_setup
    from planloop.cli.output import routine as routine_watching
    from planloop.routines import Routine
    from planloop.routines.batch.runner import Options

    with refusing_mistakes():
        if rows is None and (
            results or limit or max_failures or unknown or done or concurrency != 1
        ):
            raise SetupError("A batch's options need --inputs ROWS.")
        routine, inputs = Routine.load(file), routine_options.read_inputs(given)
        flags = {"docs": docs, "tools": tools, "mcp": mcp, "browser": browser, "allow": allow}
        command = routine_setup.command_for(
            routine,
            flags
            | {"secrets": secret, "login": login, "attach": attach, "grounder": grounder}
            | {"uploads": upload, "downloads": downloads, "visible": visible},
        )
        command |= {"price": price, "approve_writes": approve_writes}
        command |= {"check": check, "check_timeout": check_timeout}
        mender = None
        if mend:
            mender = options.read_model(model, param, price, small, context_tokens)
        runner = routine_setup.runner_for(
            routine._source,
            command,
            model=mender,
            budget=Budget(
                llm_calls=llm_calls, tool_calls=tool_calls, tokens=tokens, usd=usd, seconds=seconds
            ),
            protocol=protocol,
            reading_window=reading_window,
        )
        runner.require_fit()
        if rows is None:
            routine_watching.once(routine, runner, inputs, dry_run=dry_run, as_json=as_json)
        chosen = Options(
            dry_run=dry_run,
            limit=limit,
            max_failures=max_failures,
            concurrency=concurrency,
            unknown=unknown.value if unknown else None,
            done=done or (),
        )
        files = rows, results or rows.with_name(f"{rows.stem}.results.csv")
        routine_watching.batch(routine, runner, inputs, files, chosen, as_json=as_json)


app = typer.Typer(help="Save a run, and repeat it without the model.", no_args_is_help=True)


@app.command()
def save(
    run: options.RunName,
    file: Annotated[Path, typer.Argument(help="The YAML file to write.", show_default=False)],
    given: Inputs = None,
    as_json: terminal.JsonFlag = False,
) -> None:
    """Save a finished run as a routine. Each --input names a value that the run used."""
    from planloop.routines import Routine

    with refusing_mistakes():
        routine = Routine.from_run(find_run(run)[0], inputs=read_inputs(given))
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
    if constants:
        out.print("These stay the same in every run:")
    for step, name, value in constants:
        out.print(
            terminal.line((f"  {step} ", "bold cyan"), f"{name} = {shorten(dump(value), 200)}")
        )
    return None


app.command()(run)
