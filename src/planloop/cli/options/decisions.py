"""The options with which a person decides on a call that waits."""

import json
from dataclasses import dataclass
from functools import partial
from typing import Annotated

import typer

from planloop.agent.decisions import Decisions
from planloop.agent.setup import SetupError
from planloop.cli.options.groups import Unknown, option
from planloop.cli.output import terminal
from planloop.core.approval import Approve, Choice, Pending
from planloop.trace.questions import questions_in
from planloop.trace.recording import Recording
from planloop.util.terminal import confirm, is_interactive
from planloop.util.threads import run_sync

_decision = partial(option, "Decision")


@dataclass(frozen=True)
class DecisionOptions:
    approve: Annotated[
        bool | None,
        _decision("For a call that waits for approval.", "--approve/--refuse", show_default=False),
    ] = None
    args: Annotated[
        str | None, _decision("With --approve, all the arguments to run it with.", metavar="JSON")
    ] = None
    reason: Annotated[str | None, _decision("With --refuse, what the model is told.")] = None
    unknown: Annotated[
        Unknown | None,
        _decision(
            "For a write that may have taken effect, since it was cut short or it failed "
            "part-way and is being repeated: make it again, or take it as done."
        ),
    ] = None
    answer: Annotated[str | None, _decision("For a question that the model has asked.")] = None

    def decisions(self, call: str | None, recording: Recording) -> Decisions:
        """With no id they are for the first pause, or for a later one once it has been shown."""
        kind, choice = self._choice()
        if choice is None:
            if call:
                raise SetupError(
                    "Say what to do with it: --approve, --refuse, --unknown or --answer."
                )
            return Decisions()
        pauses = [one for one in questions_in(recording.events) if one.paused or not one.settled]
        waiting = [one for one in pauses if not one.settled and one.call.kind == kind]
        if call is None and not waiting:
            return Decisions(unknown=self.unknown.value if self.unknown and not pauses else None)
        if call is None and waiting[-1] is not pauses[0]:
            return Decisions(by_id={_confirmed(waiting[-1].call): choice})
        call = call or waiting[-1].call.id
        for shown in (one.call for one in waiting if one.call.id == call):
            terminal.console(stderr=True).print(terminal.line((f"{call}: ", "bold"), str(shown)))
        decisions = Decisions(by_id={call: choice})
        decisions.settle(recording)  # for its errors, also where the run is over
        return decisions

    def _choice(self) -> tuple[str, Choice | None]:
        if (self.args and not self.approve) or (self.reason and self.approve is not False):
            raise SetupError("--args goes with --approve, and --reason with --refuse.")
        if sum(one is not None for one in (self.approve, self.unknown, self.answer)) > 1:
            raise SetupError(
                "A call takes one decision: --approve, --refuse, --unknown or --answer."
            )
        if self.unknown:
            return "unknown", self.unknown.value
        if self.answer is not None:
            return "question", self.answer
        if self.reason:  # not the bare text, which might be the word "allow"
            return "approval", f"Their reason: {self.reason}"
        try:
            return "approval", Approve(json.loads(self.args)) if self.args else self.approve
        except ValueError as error:
            raise SetupError(f"--args takes a JSON object: {error}.") from None


def _confirmed(call: Pending) -> str:
    if not is_interactive():
        raise SetupError(
            f"This run has paused more than once, so give the id of the call. It waits on "
            f"{call.id}: {call}"
        )
    if not run_sync(confirm(f"It now waits on {call}\nIs your decision for this call?")):
        raise typer.Exit(4)
    return call.id
