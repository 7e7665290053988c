"""`planloop tune`."""

import signal
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from planloop.cli.options.groups import JsonFlag, Many, argument, option
from planloop.cli.output import terminal
from planloop.core.model import ModelError
from planloop.trace.stores import default_store
from planloop.util.values import JsonObject

_training, _comparing = (partial(option, panel) for panel in ("Training", "Comparing"))


def tune(
    runs: Annotated[
        Many, argument("Benchmarks' folders, folders of traces, or runs' ids.", metavar="RUNS...")
    ] = None,
    *,
    output: Annotated[
        Path, option(None, "The model to write.", "--output", "-o", metavar="FILE.gguf")
    ],
    every: Annotated[bool, option(None, "Take every stored run.", "--all")] = False,
    base: Annotated[
        str, _training("A SmolLM2 or SmolLM3 model on the hub.", metavar="HUB/REPO")
    ] = "HuggingFaceTB/SmolLM2-360M-Instruct",
    epochs: Annotated[int, _training("Passes over the runs.", min=1, max=100, metavar="N")] = 1,
    learning_rate: Annotated[float, _training("At its peak.", metavar="RATE")] = 1e-3,
    seed: Annotated[int, _training("Decides the order, and what is held out.", metavar="N")] = 0,
    suite: Annotated[
        str | None, _comparing("The tasks, as bench takes them. By default, the runs' own.")
    ] = None,
    hold_out: Annotated[
        Many,
        _comparing("The tasks to hold out, by id, template or site.", metavar="PATTERN,..."),
    ] = None,
    share: Annotated[
        float, _comparing("Or else, the share of templates to hold out.", min=0.01, max=0.99)
    ] = 0.2,
    no_compare: Annotated[
        bool, _comparing("Train on every run, and compare nothing.", "--no-compare")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Fine-tune a small model on runs that passed. The same command again goes on with it."""
    from planloop.cli.output.bench import show, watch
    from planloop.tune.job import Settings, Tuning, finding
    from planloop.tune.runs import passed_runs
    from planloop.tune.split import split

    if bool(runs) == every:
        terminal.refuse("Name the runs to learn from, or give --all.")
    if no_compare and (suite or hold_out):
        terminal.refuse("With --no-compare nothing is held out: leave out --suite and --hold-out.")
    patterns = [part.strip() for one in hold_out or () for part in one.split(",") if part.strip()]
    settings = Settings(base=base, epochs=epochs, learning_rate=learning_rate, seed=seed)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with terminal.setting_up(), terminal.showing_notices():
            passed, held_out = passed_runs(runs or [], default_store()), None
            if not no_compare:
                passed, held_out = split(passed, suite, patterns, share, seed)
            tuning = Tuning(passed, held_out, output, settings)
            tuning.run()
            comparison = tuning.comparison()
    except ModelError as error:
        terminal.refuse(str(error))
    except KeyboardInterrupt:
        terminal.console(stderr=True).print("\nInterrupted. The same command goes on from here.")
        raise typer.Exit(130) from None
    made = {"model": str(tuning.output), "folder": str(tuning.folder)} | tuning.counts
    strategy = tuning.typical.strategy
    use = f"Use it with --model local:{output}" + f" --strategy {strategy}" * (strategy != "auto")

    def conclude(summary: JsonObject | None) -> None:
        gain, words = finding(summary) if summary else (None, "It was not compared.")
        if as_json:
            terminal.print_json(made | {"gain": gain, "comparison": summary})
            return
        if summary:
            show(summary, as_json=False)
        advice = "Keep to the model that you have." if gain is False else use
        terminal.console().print(terminal.line((f"\n{words}", "bold"), f"\n{advice}"))

    if comparison:
        watch(comparison, cluster=tuning.cluster, as_json=as_json, conclude=conclude)
    conclude(None)
