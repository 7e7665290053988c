"""`planloop routine`, and `planloop routine save`."""

from pathlib import Path
from typing import Annotated

import typer

from planloop.cli import options, printing
from planloop.cli.rebuilding import find_run, refusing_mistakes
from planloop.cli.routine_options import Inputs, read_inputs
from planloop.cli.routine_run import run
from planloop.util.values import dump, shorten

app = typer.Typer(help="Save a run, and repeat it without the model.", no_args_is_help=True)


@app.command()
def save(
    run: options.RunName,
    file: Annotated[Path, typer.Argument(help="The YAML file to write.", show_default=False)],
    given: Inputs = None,
    as_json: printing.JsonFlag = False,
) -> None:
    """Save a finished run as a routine. Each --input names a value that the run used."""
    from planloop.routines import Routine

    with refusing_mistakes():
        routine = Routine.from_run(find_run(run)[0], inputs=read_inputs(given))
        routine.save(file)
    for note in routine.notes:
        printing.warn(note)
    constants = routine.constants
    if as_json:
        listed = [{"step": s, "argument": name, "value": value} for s, name, value in constants]
        record = {"file": str(file), "inputs": routine.inputs, "constants": listed}
        return printing.print_json(record | {"notes": routine.notes})
    out = printing.console()
    out.print(printing.line(f"Saved {file}. Inputs: {', '.join(routine.inputs) or 'none'}."))
    if constants:
        out.print("These stay the same in every run:")
    for step, name, value in constants:
        out.print(
            printing.line((f"  {step} ", "bold cyan"), f"{name} = {shorten(dump(value), 200)}")
        )
    return None


app.command()(run)
