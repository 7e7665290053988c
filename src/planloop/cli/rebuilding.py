"""Sets a stored run's agent up again, from the options in its trace."""

import contextlib
import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from planloop.agent.loader import Loader
from planloop.agent.setup import Setup, SetupError, make_setup
from planloop.cli.commands.fix import set_up_fix
from planloop.cli.commands.research import equip_research
from planloop.cli.commands.ui_test import equip_test
from planloop.cli.equipping import Wanted, equip
from planloop.cli.output import terminal
from planloop.core.budget import Budget
from planloop.core.run import Check
from planloop.models import Model
from planloop.runtime.approval import ask_the_user
from planloop.trace.events import RunStarted
from planloop.trace.recording import Recording
from planloop.trace.store import Store, TraceError, read_trace
from planloop.util.files import home
from planloop.util.values import JsonObject

_COMMANDS = ("run", "research", "fix", "ui-test", "routine", "bench")


@dataclass(frozen=True)
class Rebuilt:
    setup: Setup
    check: Check | None


@contextlib.contextmanager
def refusing_mistakes() -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, ImportError, OSError, TraceError) as error:
        terminal.refuse(str(error))


def find_run(name: str) -> tuple[Path, Recording]:
    file = Store(home()).find(name).absolute()
    return file, Recording(read_trace(file))


def command_of(manifest: RunStarted, verb: str) -> JsonObject:
    if not manifest.command or manifest.command.get("name") not in _COMMANDS:
        raise SetupError(
            f"The run {manifest.id} was not started by `planloop run`, so its trace does not say "
            f"where its tools are. In Python, call agent.{verb}({manifest.id!r})."
        )
    if manifest.command["name"] == "bench" and verb == "resume":
        raise SetupError(f"The run {manifest.id} belongs to a benchmark: give that command again.")
    return manifest.command


def rebuild(manifest: RunStarted, command: JsonObject, model: Model, budget: Budget) -> Rebuilt:
    """This moves to the folder that the run was started in, if it is still there."""
    with contextlib.suppress(OSError):
        os.chdir(command["folder"])
    if "routine" in command:
        from planloop.cli.routine_setup import rebuilt

        return Rebuilt(*rebuilt(manifest, command, model, budget))
    loader, strategy = Loader(), command["strategy"]
    with contextlib.redirect_stdout(sys.stderr):
        checker = loader.function(command["check"]) if command["check"] else None
        chosen = loader.function(strategy) if ".py:" in strategy else strategy
        left_out = [checker, chosen]
        if command.get("name") == "ui-test":  # its check takes the user's in
            equipped, checker = equip_test(command, checker), None
        elif "brief" in command:  # it is research, whose check takes the user's in
            (chosen, equipped), checker = equip_research(command, loader, checker), None
        else:
            equipped = equip(Wanted.from_record(command), manifest.task, loader, left_out)
    setup = make_setup(
        model,
        tools=equipped.tools,
        strategy=chosen,
        protocol=manifest.protocol,
        instructions=manifest.instructions,
        budget=budget,
        reading_window=manifest.reading_window,
        examples=manifest.examples,
        prompts=manifest.prompts,
        approve=ask_the_user if command.get("approve_writes") else None,
    )
    if (manifest.command or {}).get("name") == "fix":  # its check takes the user's in
        return Rebuilt(*set_up_fix(setup, command, checker))
    return Rebuilt(setup, checker or equipped.check)
