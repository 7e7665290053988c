"""`planloop resume` and `replay`, which build a run again from the spec in its trace."""

import contextlib
import os
import sys
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Annotated

from planloop.agent.replay import replay as replay_run
from planloop.agent.resume import Resumption, is_settled
from planloop.agent.resume import resume as resume_run
from planloop.agent.runner import Job, ending_record
from planloop.agent.setup import Setup, SetupError
from planloop.agent.spec import RunSpec
from planloop.cli.commands import research
from planloop.cli.options.agent import (
    CheckName,
    Headers,
    PriceText,
    read_headers,
    read_price,
    with_limits,
)
from planloop.cli.options.decisions import DecisionOptions
from planloop.cli.options.groups import (
    JsonFlag,
    Many,
    RunName,
    StoreAddress,
    argument,
    option,
)
from planloop.cli.output import terminal
from planloop.cli.output.progress import follow, report
from planloop.core.budget import Budget, from_record
from planloop.jobs.fix.job import prepare as prepare_fix
from planloop.jobs.ui_test.job import prepare as prepare_test
from planloop.toolsets.mcp.address import HIDDEN
from planloop.trace.events import Resumed, RunStarted
from planloop.trace.recording import Recording
from planloop.trace.store import Summary
from planloop.trace.stores import default_store, find_run
from planloop.util.threads import run_sync
from planloop.util.values import counted


def _limit(what: str) -> object:
    return option("Limits", f"{what}, those so far included.")


@dataclass(frozen=True)
class Changes:
    """What is to be different from here on."""

    mcp: Annotated[
        Many, option(None, "Each MCP server whose secret the trace hides.", metavar="COMMAND")
    ] = None
    model: Annotated[
        str | None, option("Model", "Another model, or the same one at a new address.")
    ] = None
    header: Headers = None
    price: PriceText = None
    llm_calls: Annotated[int | None, _limit("Model calls")] = None
    tool_calls: Annotated[int | None, _limit("Tool calls")] = None
    tokens: Annotated[int | None, _limit("Tokens")] = None
    usd: Annotated[float | None, _limit("Dollars")] = None
    seconds: Annotated[float | None, _limit("Seconds")] = None
    check: CheckName = None
    check_timeout: Annotated[float | None, option("Check", "As for run.")] = None

    def applied_to(self, spec: RunSpec, recording: Recording) -> RunSpec:
        resumes = [event for event in recording.events if isinstance(event, Resumed)]
        model = self.model or (resumes[-1].model if resumes else spec.model)
        # A price that was looked up is looked up again: the list knows more than three rates.
        price = spec.price if model == spec.model else None
        assert spec.uses is not None
        return replace(
            spec,
            model=model,
            headers=read_headers(self.header),
            price=read_price(self.price) if self.price else price,
            budget=with_limits(from_record(Budget, recording.budget), self),
            uses=spec.uses.model_copy(update={"mcp": _servers(spec.uses.mcp, self.mcp or [])}),
            check_timeout=spec.check_timeout if self.check_timeout is None else self.check_timeout,
        )


def resume(
    run: RunName,
    call: Annotated[str | None, argument("The id of the call that you are deciding on.")] = None,
    *,
    said: DecisionOptions,
    changes: Changes,
    address: StoreAddress = None,
    as_json: JsonFlag = False,
) -> None:
    """Go on with a stored run, repeating nothing that it has done."""
    with terminal.setting_up():
        stored = find_run(run, default_store(address))
        recording = Recording(stored.events())
        manifest, ending = recording.manifest, recording.ending
        spec = _spec_of(manifest, "resume")
        if spec.kind == "bench":
            raise SetupError(
                f"The run {manifest.id} belongs to a benchmark: give that command again."
            )
        if (check := changes.check) is not None:  # the run's folder may not be this one
            spec = replace(spec, check=check and str(Path(check).expanduser().absolute()))
        decisions = said.decisions(call, recording)
    has_check = bool(spec.check) or spec.kind != "run"  # a job has its own
    if ending and is_settled(ending, has_check=has_check):
        terminal.warn(f"The run {manifest.id} is over, so nothing was done.")
        report(Summary(manifest, ending), as_json=as_json, events=recording.events)
    with terminal.setting_up():
        setup, job = _rebuild(changes.applied_to(spec, recording), manifest.task)
        resumption = Resumption(
            decisions=decisions,
            budget=setup.budget,
            check=job.check,
            check_timeout=job.check_timeout,
        )
    going = partial(resume_run, setup, stored, resumption)
    follow(setup, going, as_json=as_json, earlier=recording.events, trace=stored)


def replay(run: RunName, address: StoreAddress = None, as_json: JsonFlag = False) -> None:
    """Run a stored run's strategy again over its trace, with no model, key or tool."""
    with terminal.setting_up():
        recording = Recording(find_run(run, default_store(address)).events())
        manifest = recording.manifest
        setup, _ = _rebuild(_spec_of(manifest, "replay").for_replay(), manifest.task)
    with terminal.showing_notices(), contextlib.redirect_stdout(sys.stderr):
        replayed = run_sync(replay_run(setup, recording.events, None))
    if not replayed.differs:
        said = f"run {manifest.id} replayed: no difference from its trace"
        terminal.console(stderr=True).print(terminal.line((said, "dim")))
    report(Summary(manifest, ending_record(replayed.run)), as_json=as_json, events=recording.events)


def _spec_of(manifest: RunStarted, verb: str) -> RunSpec:
    spec = RunSpec.from_manifest(manifest)
    if not spec or not spec.folder:
        raise SetupError(
            f"The run {manifest.id} was not started by `planloop run`, so its trace does not say "
            f"where its tools are. In Python, call agent.{verb}({manifest.id!r})."
        )
    return spec


def _rebuild(spec: RunSpec, task: str) -> tuple[Setup, Job]:
    """This moves to the folder that the run was started in, if it is still there."""
    with contextlib.suppress(OSError):
        os.chdir(spec.folder or "")
    if spec.kind == "routine":  # imported here, so that the other commands start without it
        from planloop.routines.run.runner import prepare

        return prepare(spec, task)
    jobs = {"fix": prepare_fix, "research": research.prepare, "ui-test": prepare_test}
    return jobs.get(spec.kind or "", RunSpec.prepare)(spec, task)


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
