"""Puts calls to whoever must approve them, and remembers what they said."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NoReturn, TypeAlias

from planloop.core.approval import Approve, Approver, Proposal
from planloop.core.budget import Meter
from planloop.core.event import Event
from planloop.core.results import ErrorKind, ToolResult, refusal
from planloop.core.status import Halt, HaltFlag, Status, describe
from planloop.core.tools import Refusal, Tool
from planloop.runtime.recorder import Recorder
from planloop.trace.events import ApprovalDecided, ApprovalRequested, QuestionAsked, ToolCalled
from planloop.util.terminal import confirm, is_interactive
from planloop.util.threads import being_cancelled, call_any
from planloop.util.values import JsonObject, Unconvertible, digest, shorten, show_call, to_json

_LAPSED = (
    "Not run: what this call would act on changed after it was approved, so the approval lapsed."
)


Propose: TypeAlias = Callable[[], Awaitable[ToolResult]]


class BadEdit(Halt):
    """A resume was given arguments that their tool does not take."""


async def ask_the_user(proposal: Proposal) -> str:
    """The approver where none is given: ask at the terminal, or else pause."""
    allowed = await confirm(f"Approve {proposal}") if is_interactive() else None
    return {True: "allow", False: "refuse", None: "pause"}[allowed]


class Approvals:
    """One run's approvals. Its state is a function of the trace, so it survives a resume."""

    def __init__(self, recorder: Recorder, halt_flag: HaltFlag, deps: Any = None) -> None:
        self._recorder, self._halt_flag, self._deps = recorder, halt_flag, deps
        self._one_at_a_time = asyncio.Lock()
        self._asked: dict[str, ApprovalRequested] = {}
        self._decided: dict[str, ApprovalDecided] = {}
        #: The addresses of calls that were allowed and have not started.
        self._unspent: set[str] = set()
        for event in recorder.events:
            self._take(event)

    def settle(self, path: str, decided: ApprovalDecided) -> None:
        """Take a person's word on a call that waits, with any arguments that it was left with."""
        waiting = self._decided.get(path)
        if decided.decision == "allow" and decided.args is None and waiting:
            decided = replace(decided, args=waiting.args)
        self._add(replace(decided), path)

    def was_asked(self, call: ToolCalled, path: str) -> bool:
        return self._decision(path, call) is not None

    def edited(self, call: ToolCalled, path: str) -> JsonObject | None:
        """The arguments that an allowed call is to have, if they are not its own."""
        args = self._decided[path].args if self._decision(path, call) == "allow" else None
        return None if args == call.args else args

    def require_fitting(
        self, call: ToolCalled, path: str, bind: Callable[[JsonObject], object]
    ) -> None:
        """Leave a call waiting if a person has allowed it with arguments that do not fit."""
        if (args := self.edited(call, path)) is not None and (misfit := _misfit(bind, args)):
            self._add(ApprovalDecided(decision="pause", reason=misfit), path)
            self._halt_flag.set(BadEdit(Status.PAUSED, misfit))

    def answer_to(self, call: ToolCalled, path: str, question: str) -> ToolResult:
        """What the user said to a question. Raises Halt to ask it."""
        if self._decision(path, call) != "answer":
            self._halt_flag.check()
            self._add(_request(QuestionAsked, call, ToolResult(text=question)), path)
            self._halt_flag.set(Halt(Status.PAUSED, f"The model asks: {question}"))
        answer = self._decided[path].reason or ""
        return ToolResult(answer, text=answer)

    def refusal(self, call: ToolCalled, path: str) -> ToolResult | None:
        """The call's result, if it has been refused."""
        if self._decision(path, call) != "refuse":
            return None
        reason = self._decided[path].reason or "Do not try it again, or get round it."
        return refusal(
            f"Not run: the user refused this call. {reason}", ErrorKind.DENIED, denied=True
        )

    def approvers_of(
        self, tool: Tool, call: ToolCalled, path: str, given: Sequence[Approver]
    ) -> Sequence[Approver]:
        # An agent's own calls are each approved, so handing it a task need not be.
        writes = not tool.read_only and not tool.composite
        if tool.needs_approval or self._decision(path, call):
            return given or [ask_the_user]
        return given if writes else ()

    async def seek(
        self,
        call: ToolCalled,
        path: str,
        approvers: Sequence[Approver],
        propose: Propose,
        bind: Callable[[JsonObject], object],
        meter: Meter,
    ) -> ToolResult | None:
        """Return None if the call may run now, else its result. Raises Halt to pause."""
        async with self._one_at_a_time:
            self._halt_flag.check()
            proposed = await propose()
            if proposed.outcome == "error":
                return proposed
            if self._decision(path, call) != "allow":
                await self._ask(
                    _request(ApprovalRequested, call, proposed), path, approvers, bind, meter
                )
                if refused := self.refusal(call, path):
                    return refused
                proposed = await propose()
            if proposed.outcome == "error" or proposed.value != self._asked[path].target:
                self._add(ApprovalDecided(decision="lapsed"), path)
                return refusal(f"{_LAPSED} {proposed.text}", ErrorKind.LAPSED, lapsed=True)
            self._unspent.discard(path)
            return None

    async def _ask(
        self,
        asked: ApprovalRequested,
        path: str,
        approvers: Sequence[Approver],
        bind: Callable[[JsonObject], object],
        meter: Meter,
    ) -> None:
        self._add(asked, path)
        self._recorder.require_written()
        if (earlier := self._same_as(asked)) is not None:
            decided = ApprovalDecided(
                decision="allow", by="earlier", args=self._decided[earlier].args
            )
        else:
            with meter.stopped():
                decided = await _consult_all(approvers, asked, self._deps)
        if decided.args is not None and (misfit := _misfit(bind, decided.args)):
            decided = ApprovalDecided(decision="pause", reason=misfit)
        self._add(decided, path)
        if decided.decision == "pause":
            self._pause(asked, decided)

    def _pause(self, asked: ApprovalRequested, decided: ApprovalDecided) -> NoReturn:
        shown = shorten(show_call(asked.tool, asked.args), 300)
        parts = [f"{shown} is waiting for approval.", asked.text, decided.reason]
        self._halt_flag.set(Halt(Status.PAUSED, " ".join(filter(None, parts))))

    def _same_as(self, asked: ApprovalRequested) -> str | None:
        """An unused approval of this very call on this very target.

        If a pause lost a browser, the approved click can only come later, at another address.
        """
        wanted = digest([asked.hash, asked.target])
        for path in sorted(self._unspent) if asked.target is not None else ():
            if digest([self._asked[path].hash, self._asked[path].target]) == wanted:
                return path
        return None

    def _decision(self, path: str, call: ToolCalled | None = None) -> str | None:
        if path not in self._asked or (call and call.hash != self._asked[path].hash):
            return None
        return self._decided[path].decision if path in self._decided else "pause"

    def _add(self, event: Event, path: str) -> None:
        self._recorder.add(event, path)
        self._take(event)

    def _take(self, event: Event) -> None:
        path = event.path
        if isinstance(event, ApprovalRequested):
            self._asked[path] = event
            self._decided.pop(path, None)
            self._unspent.discard(path)
        elif isinstance(event, ApprovalDecided) and path in self._asked:
            self._decided[path] = event
            self._unspent.discard(path)
            if event.by == "earlier":
                self._unspent.discard(self._same_as(self._asked[path]) or "")
            if event.decision == "allow":
                self._unspent.add(path)
        elif isinstance(event, ToolCalled):
            if event.counted:
                self._unspent.discard(path)
            if self._decision(path) == "pause":  # it failed before it could be asked about again
                del self._asked[path]


def _request(
    kind: type[ApprovalRequested], call: ToolCalled, proposed: ToolResult
) -> ApprovalRequested:
    names = ("hash", "tool", "args", "step", "program", "line")
    same = {name: getattr(call, name) for name in names}
    return kind(**same, target=proposed.value, text=proposed.text)


def _misfit(bind: Callable[[JsonObject], object], args: JsonObject) -> str | None:
    try:
        bind(args)
    except Refusal as refused:
        return f"The approver's arguments cannot be used. {refused}"
    return None


async def _consult_all(
    approvers: Sequence[Approver], asked: ApprovalRequested, deps: Any
) -> ApprovalDecided:
    """A refusal outweighs a pause, so that answering the pause cannot override it.

    Once one has changed the arguments, each of the others decides on the call as it now is.
    """
    args, decisions, left = asked.args, list[ApprovalDecided](), list(approvers)
    while left:
        approver = left.pop(0)
        copies = to_json({"args": args, "target": asked.target})
        decided = await _consult(
            approver, Proposal(tool=asked.tool, text=asked.text, deps=deps, **copies)
        )
        if decided.decision == "refuse":
            return decided
        if decided.args not in (None, args):
            if args is not asked.args:
                return ApprovalDecided(decision="pause", reason="Two approvers changed the call.")
            args, decisions, left = decided.args, [], [a for a in approvers if a is not approver]
        decisions.append(decided)
    decided = next((one for one in decisions if one.decision == "pause"), decisions[-1])
    return replace(decided, args=None if args is asked.args else args)


async def _consult(approver: Approver, proposal: Proposal) -> ApprovalDecided:
    """A broken approver pauses the run: nothing is allowed by mistake, and nothing is lost."""
    by: str | None = "function"
    if approver is ask_the_user:
        by = "terminal" if is_interactive() else None
    shown = to_json(proposal.args)
    try:
        said = await call_any(approver, proposal)
    except (Exception, SystemExit, asyncio.CancelledError) as error:
        if being_cancelled():
            raise
        return ApprovalDecided(decision="pause", reason=f"The approver raised {describe(error)}")
    decided = decision_from(said, by)
    if decided.decision == "allow" and decided.args is None and proposal.args != shown:
        # It may have meant an edit, or only have tidied them for its log.
        reason = "The approver changed call.args. To run it so, return Approve(args=call.args)."
        return ApprovalDecided(decision="pause", reason=reason)
    return decided


def decision_from(said: object, by: str | None) -> ApprovalDecided:
    """Whatever is no decision leaves the call waiting."""
    if isinstance(said, Approve):
        with suppress(Unconvertible):
            if isinstance(args := to_json(said.args), dict | None):
                return ApprovalDecided(decision="allow", by=by, args=args)
    if isinstance(said, bool):
        said = "allow" if said else "refuse"
    if not isinstance(said, str) or not said.strip():
        reason = f'The approver returned {said!r:.80}; return True, False or "pause".'
        return ApprovalDecided(decision="pause", reason=reason)
    if (word := said.strip().lower()) in ("allow", "refuse", "pause"):
        return ApprovalDecided(decision=word, by=by)
    return ApprovalDecided(decision="refuse", by=by, reason=shorten(said, 2000))
