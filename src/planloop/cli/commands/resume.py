"""`planloop resume` and `replay`."""

import contextlib
import sys
from dataclasses import asdict, replace
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated, Any, NoReturn

import typer

from planloop.agent import resuming
from planloop.agent.replay import replay as replay_run
from planloop.agent.setup import SetupError
from planloop.cli import options
from planloop.cli.output import terminal
from planloop.cli.output.progress import follow, report
from planloop.cli.rebuilding import command_of, find_run, rebuild, refusing_mistakes
from planloop.core.budget import Budget, from_record
from planloop.core.messages import Message
from planloop.models import Model
from planloop.toolsets.mcp.address import HIDDEN
from planloop.trace.events import Resumed, RunEnded
from planloop.trace.recording import Recording
from planloop.trace.store import Summary
from planloop.util.threads import run_sync
from planloop.util.values import JsonObject, counted, to_json


class _Choice(StrEnum):
    RETRY = "retry"
    SKIP = "skip"


def _limit(what: str) -> Any:
    return typer.Option(help=f"{what}, those so far included.", rich_help_panel="Limits")


def resume(
    run: options.RunName,
    approve: Annotated[
        bool | None,
        typer.Option(
            "--approve/--refuse", help="Answer for the call that it waits on.", show_default=False
        ),
    ] = None,
    unknown: Annotated[
        _Choice | None,
        typer.Option(
            help="For a write that may have taken effect, since it was cut short or it failed "
            "part-way and is being repeated: make it again, or take it as done."
        ),
    ] = None,
    mcp: Annotated[
        list[str] | None,
        typer.Option(metavar="COMMAND", help="Each MCP server whose secret the trace hides."),
    ] = None,
    model: Annotated[
        str | None, typer.Option(help="Another model, or the same one at a new address.")
    ] = None,
    price: options.PriceText = None,
    llm_calls: Annotated[int | None, _limit("Model calls")] = None,
    tool_calls: Annotated[int | None, _limit("Tool calls")] = None,
    tokens: Annotated[int | None, _limit("Tokens")] = None,
    usd: Annotated[float | None, _limit("Dollars")] = None,
    seconds: Annotated[float | None, _limit("Seconds")] = None,
    check: options.CheckName = None,
    check_timeout: Annotated[
        float | None, typer.Option(help="As for run.", rich_help_panel="Check")
    ] = None,
    as_json: terminal.JsonFlag = False,
) -> None:
    """Go on with a stored run, repeating nothing that it has done."""
    limits: JsonObject = {"llm_calls": llm_calls, "tool_calls": tool_calls, "tokens": tokens}
    limits |= {"usd": usd, "seconds": seconds}
    with refusing_mistakes():
        file, recording = find_run(run)
        manifest, ending = recording.manifest, recording.ending
        command = command_of(manifest, "resume")
        command = command | _given({"check_timeout": check_timeout, "check": _absolute(check)})
        has_check = bool(command["check"]) or command["name"] != "run"  # a job has its own
        if ending and resuming.is_settled(ending, has_check=has_check):
            terminal.warn(f"The run {manifest.id} is over, so nothing was done.")
            report(Summary(manifest, ending), as_json=as_json, events=recording.events)
        command |= {"mcp": _servers(command.get("mcp", []), mcp or [])}
        budget = replace(from_record(Budget, recording.budget), **_given(limits))
        rebuilt = rebuild(manifest, command, _model(recording, model, price), budget)
        said = resuming.Resumption(
            approve=approve,
            unknown=unknown.value if unknown else None,
            budget=budget,
            check=rebuilt.check,
            check_timeout=command["check_timeout"],
            may_restart="routine" not in command,
        )
    going = partial(resuming.resume, rebuilt.setup, file, said)
    follow(rebuilt.setup, going, as_json=as_json, earlier=recording.events, trace=file)


def _given(flags: JsonObject) -> JsonObject:
    return {name: value for name, value in flags.items() if value is not None}


def _absolute(check: str | None) -> str | None:
    """The run goes on in its own folder, which may not be this one."""
    return check and str(Path(check).expanduser().absolute())


def _model(recording: Recording, name: str | None, price: str | None) -> Model:
    manifest = recording.manifest
    assert manifest.command is not None
    if manifest.model == "none":  # a routine's, which asks none
        return Model(lambda _: "")
    resumes = [event for event in recording.events if isinstance(event, Resumed)]
    name = name or (resumes[-1].model if resumes else manifest.model)
    # A price that was looked up is looked up again: the list knows more than three rates.
    own_price = manifest.command.get("price") if name == manifest.model else None
    return Model(
        name,
        params=manifest.params,
        price=options.read_price(price or own_price),
        small=manifest.small,
        context_tokens=manifest.context_tokens,
    )


def _servers(recorded: list[str], given: list[str]) -> list[str]:
    """The run's MCP servers, with those given now in place of all, or of those with secrets."""
    hidden = [server for server in recorded if HIDDEN in server]
    if len(given) == len(recorded):
        return given
    if len(given) == len(hidden):
        again = iter(given)
        return [next(again) if HIDDEN in server else server for server in recorded]
    if not hidden:
        raise SetupError(f"This run has {counted(len(recorded), 'MCP server')}.")
    flags = " ".join(f"--mcp {server!r}" for server in hidden)
    raise SetupError(f"The trace hides a secret as {HIDDEN}. Give it again, in full: {flags}")


# The options that name the user's own code. Every other tool is taken from the trace.
_CODE = ("folder", "tools", "strategy", "check", "brief", "routine")


def replay(run: options.RunName, as_json: terminal.JsonFlag = False) -> None:
    """Run a stored run's strategy again over its trace, with no model, key or tool."""
    with refusing_mistakes():
        _, recording = find_run(run)
        manifest = recording.manifest
        command = command_of(manifest, "replay")
        model = Model(_unasked, small=manifest.small, context_tokens=manifest.context_tokens)
        budget = Budget(plan_tokens=manifest.budget["plan_tokens"])
        code = {name: command[name] for name in _CODE if name in command}
        setup = rebuild(manifest, code, model, budget).setup
    with terminal.showing_notices(), contextlib.redirect_stdout(sys.stderr):
        setup = replace(setup, toolsets_unknown=True)
        replayed = run_sync(replay_run(setup, recording.events, None))
    if not replayed.differs:
        said = f"run {manifest.id} replayed: no difference from its trace"
        terminal.console(stderr=True).print(terminal.line((said, "dim")))
    again = replayed.run
    ending = RunEnded(
        status=again.status.value,
        reason=again.reason,
        answer=to_json(again.answer),
        verdict=again.verdict.value,
        verdict_reason=again.verdict_reason,
        usage=asdict(again.usage),
    )
    report(Summary(manifest, ending), as_json=as_json, events=recording.events)


def _unasked(messages: list[Message]) -> NoReturn:
    raise RuntimeError("a replay asks no model")
