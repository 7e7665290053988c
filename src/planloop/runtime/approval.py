"""Puts calls to whoever must approve them, and remembers what they said."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import NoReturn, TypeAlias

from planloop.core.approval import Approver, Proposal
from planloop.core.budget import Meter
from planloop.core.event import Event
from planloop.core.results import ErrorKind, ToolResult, refusal
from planloop.core.status import Halt, HaltFlag, Status, describe
from planloop.core.tools import Tool
from planloop.runtime.recorder import Recorder
from planloop.trace.events import ApprovalDecided, ApprovalRequested, ToolCalled
from planloop.util.terminal import confirm, is_interactive
from planloop.util.threads import being_cancelled, call_any
from planloop.util.values import digest, shorten, show_call, to_json

_LAPSED = (
    "Not run: what this call would act on changed after it was approved, so the approval lapsed."
)


Propose: TypeAlias = Callable[[], Awaitable[ToolResult]]


async def ask_the_user(proposal: Proposal) -> str:
    """The approver where none is given: ask at the terminal, or else pause."""
    allowed = await confirm(f"Approve {proposal}") if is_interactive() else None
    return {True: "allow", False: "refuse", None: "pause"}[allowed]


class Approvals:
    """One run's approvals. Its state is a function of the trace, so it survives a resume."""

    def __init__(self, recorder: Recorder, halt_flag: HaltFlag) -> None:
        self._recorder, self._halt_flag = recorder, halt_flag
        self._one_at_a_time = asyncio.Lock()
        self._asked: dict[str, ApprovalRequested] = {}
        self._decided: dict[str, ApprovalDecided] = {}
        #: The addresses of calls that were allowed and have not started.
        self._unspent: set[str] = set()
        for event in recorder.events:
            self._take(event)

    def answer(self, allowed: bool) -> None:
        """Settle the question that the run was paused on, if there is one."""
        waiting = [asked for path, asked in self._asked.items() if self._decision(path) == "pause"]
        if waiting:
            path = max(waiting, key=lambda asked: asked.seq).path
            self._add(ApprovalDecided(decision="allow" if allowed else "refuse", by="resume"), path)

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
        meter: Meter,
    ) -> ToolResult | None:
        """Return None if the call may run now, else its result. Raises Halt to pause."""
        async with self._one_at_a_time:
            self._halt_flag.check()
            proposed = await propose()
            if proposed.outcome == "error":
                return proposed
            if self._decision(path, call) != "allow":
                await self._ask(call, path, proposed, approvers, meter)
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
        call: ToolCalled,
        path: str,
        proposed: ToolResult,
        approvers: Sequence[Approver],
        meter: Meter,
    ) -> None:
        target, text = proposed.value, proposed.text
        asked = ApprovalRequested(
            hash=call.hash,
            tool=call.tool,
            args=call.args,
            step=call.step,
            program=call.program,
            line=call.line,
            target=target,
            text=text,
        )
        self._add(asked, path)
        self._recorder.require_written()
        decided = ApprovalDecided(decision="allow", by="earlier")
        if self._same_as(asked) is None:
            with meter.stopped():
                decided = await _consult_all(approvers, asked)
        self._add(decided, path)
        if decided.decision == "pause":
            self._pause(asked, decided)

    def _pause(self, asked: ApprovalRequested, decided: ApprovalDecided) -> NoReturn:
        shown = shorten(show_call(asked.tool, asked.args), 300)
        parts = [f"{shown} is waiting for approval.", asked.text, decided.reason]
        self._halt_flag.set(Halt(Status.PAUSED, " ".join(filter(None, parts))))

    def _same_as(self, asked: ApprovalRequested) -> str | None:
        """An unused approval of this very call on this very target.

        A pause loses a browser, so the approved click can only come later, at another address.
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


async def _consult_all(approvers: Sequence[Approver], asked: ApprovalRequested) -> ApprovalDecided:
    """A refusal outweighs a pause, so that answering the pause cannot override it."""
    decisions = []
    for approver in approvers:
        args, target = to_json([asked.args, asked.target])  # copies, which it is free to change
        proposal = Proposal(tool=asked.tool, args=args, target=target, text=asked.text)
        decisions.append(await _consult(approver, proposal))
        if decisions[-1].decision == "refuse":
            return decisions[-1]
    return next((one for one in decisions if one.decision == "pause"), decisions[-1])


async def _consult(approver: Approver, proposal: Proposal) -> ApprovalDecided:
    """A broken approver pauses the run: nothing is allowed by mistake, and nothing is lost."""
    by = "function"
    if approver is ask_the_user:
        by = "terminal" if is_interactive() else ""
    try:
        said = await call_any(approver, proposal)
    except (Exception, SystemExit, asyncio.CancelledError) as error:
        if being_cancelled():
            raise
        return ApprovalDecided(decision="pause", reason=f"The approver raised {describe(error)}")
    if isinstance(said, bool):
        said = "allow" if said else "refuse"
    if not isinstance(said, str) or not said.strip():
        reason = f'The approver returned {said!r:.80}; return True, False or "pause".'
        return ApprovalDecided(decision="pause", reason=reason)
    if (word := said.strip().lower()) in ("allow", "refuse", "pause"):
        return ApprovalDecided(decision=word, by=by or None)
    return ApprovalDecided(decision="refuse", by=by, reason=shorten(said, 2000))
