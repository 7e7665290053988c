"""`planloop replay`."""

import contextlib
import sys
from dataclasses import asdict, replace
from typing import NoReturn

from planloop.agent.replay import replay as replay_run
from planloop.cli import options, printing
from planloop.cli.rebuilding import command_of, find_run, rebuild, refusing_mistakes
from planloop.cli.watching import report
from planloop.core.budget import Budget
from planloop.core.messages import Message
from planloop.models import Model
from planloop.trace.events import RunEnded
from planloop.trace.store import Summary
from planloop.util.threads import run_sync
from planloop.util.values import to_json

# The options that name the user's own code. Every other tool is taken from the trace.
_CODE = ("folder", "tools", "strategy", "check", "brief", "routine")


def replay(run: options.RunName, as_json: printing.JsonFlag = False) -> None:
    """Run a stored run's strategy again over its trace, with no model, key or tool."""
    with refusing_mistakes():
        _, recording = find_run(run)
        manifest = recording.manifest
        command = command_of(manifest, "replay")
        model = Model(_unasked, small=manifest.small, context_tokens=manifest.context_tokens)
        budget = Budget(plan_tokens=manifest.budget["plan_tokens"])
        code = {name: command[name] for name in _CODE if name in command}
        setup = rebuild(manifest, code, model, budget).setup
    with printing.showing_notices(), contextlib.redirect_stdout(sys.stderr):
        setup = replace(setup, toolsets_unknown=True)
        replayed = run_sync(replay_run(setup, recording.events, None))
    if not replayed.differs:
        said = f"run {manifest.id} replayed: no difference from its trace"
        printing.console(stderr=True).print(printing.line((said, "dim")))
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
