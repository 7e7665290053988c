"""Gives a routine the tools that its file and a command's options name."""

import contextlib
import sys
from dataclasses import replace
from pathlib import Path

from planloop.agent.loader import Loader
from planloop.agent.setup import Setup, SetupError
from planloop.cli.equipping import Wanted, equip
from planloop.core.budget import Budget
from planloop.core.run import Check, Run
from planloop.core.status import Verdict
from planloop.models import Model
from planloop.routines import Routine
from planloop.routines.compile.manifest import moved
from planloop.routines.format import reader
from planloop.routines.run.runner import Runner
from planloop.runtime.approval import ask_the_user
from planloop.toolsets import Browser
from planloop.toolsets.browser.demo.check import check_for
from planloop.toolsets.browser.toolset import DEMO
from planloop.toolsets.mcp.address import HIDDEN
from planloop.trace.events import RunStarted
from planloop.util.values import JsonObject


def command_for(routine: Routine, flags: JsonObject) -> JsonObject:
    """The options for the tools: each flag that is given, in place of the file's own."""
    script = routine._source.script
    own = moved(script.uses, routine._folder, None).model_dump(exclude_defaults=True)
    given = {name: value for name, value in flags.items() if value}
    if given.keys() & {"login", "attach"}:
        own = {name: value for name, value in own.items() if name not in ("login", "attach")}
    command = own | given
    named = [secret.partition("@")[0] for secret in command.get("secrets", ())]
    if unnamed := [name for name in script.secrets if name not in named]:
        command["secrets"] = [*command.get("secrets", ()), *unnamed]
    if hidden := [server for server in command.get("mcp", ()) if HIDDEN in server]:
        raise SetupError(f"The routine hides a secret as {HIDDEN}. Give it: --mcp {hidden[0]!r}")
    return {"name": "routine", "folder": str(Path.cwd()), **command}


def runner_for(
    source: reader.Source,
    command: JsonObject,
    *,
    model: Model | None,
    budget: Budget,
    protocol: str | None,
    reading_window: int,
) -> Runner:
    loader, wanted = Loader(), Wanted.from_record(command)
    with contextlib.redirect_stdout(sys.stderr):
        check = loader.function(command["check"]) if command["check"] else None
        equipped = equip(wanted, "", loader, leave_out=[check])
    runner = Runner.of(
        source,
        tools=equipped.tools,
        mend=model,
        budget=budget,
        approve=ask_the_user if command.get("approve_writes") else None,
        check=check or (_demo_check if wanted.browser == DEMO else None),
        check_timeout=command.get("check_timeout", 0),
        reading_window=reading_window,
        protocol=protocol,
    )
    return replace(runner, command=command | equipped.record)


def rebuilt(
    manifest: RunStarted, command: JsonObject, model: Model, budget: Budget
) -> tuple[Setup, Check | None]:
    """The trace holds the routine's text, so its file may since have changed or gone."""
    routine = command["routine"]
    runner = runner_for(
        reader.read(routine["text"], "The routine"),
        command,
        model=model if routine["mend"] else None,
        budget=budget,
        protocol=manifest.protocol,
        reading_window=manifest.reading_window,
    )
    setup, job = replace(runner, small=routine["small"]).prepare(routine["inputs"])
    return setup, job.check


def _demo_check(run: Run) -> object:
    browsers = (toolset for toolset, _ in run._environments if isinstance(toolset, Browser))
    browser = next(browsers, None)
    check = check_for(run.task, browser) if browser else None
    return check(run) if check else Verdict.UNCHECKED
