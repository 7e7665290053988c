"""What an agent's calls have in common."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path

from planloop.core.approval import Approver
from planloop.core.budget import Meter
from planloop.core.effects import Write
from planloop.core.model import Backend, Complete
from planloop.core.status import HaltFlag, Stop
from planloop.core.window import Window
from planloop.runtime.approval import Approvals
from planloop.runtime.lost_environments import LostEnvironments
from planloop.runtime.order import BranchScheduler
from planloop.runtime.playback import Playback
from planloop.runtime.recorder import Recorder
from planloop.runtime.scope import Scope
from planloop.trace.events import Stopped
from planloop.trace.index import Call


@dataclass(frozen=True, kw_only=True)
class Shared:
    """What every agent in one run shares."""

    recorder: Recorder
    halt_flag: HaltFlag
    approvals: Approvals
    #: Set in a resume or a replay.
    playback: Playback | None = None
    scheduler: BranchScheduler = field(default_factory=BranchScheduler)
    #: In the order in which they ended.
    writes: list[Write] = field(default_factory=list)
    #: Those of unknown effect, so that a new write need not be compared with them all.
    doubts: list[Write] = field(default_factory=list)

    def keep(self, write: Write) -> None:
        self.writes.append(write)
        if write.result.effect == "unknown":
            self.doubts.append(write)

    def note_activity(self) -> None:
        """Note that a branch has just begun or ended."""
        self.scheduler.note_activity()
        if self.playback:
            self.playback.order.note_activity()

    async def hand_over(self, scope: Scope, recorded: Call | None = None) -> None:
        """Wait until an answer, new or recorded, may go to the strategy."""
        async with self.playback.turn_of(recorded) if self.playback and recorded else nullcontext():
            if scope.halts:  # it is in a gather
                await self.scheduler.turn()


@dataclass(frozen=True, kw_only=True)
class Session:
    """One agent's part in one run. A sub-agent has its own."""

    shared: Shared
    meter: Meter
    model: Backend
    complete: Complete
    window: Window
    folder: Path
    #: Its own approver, after those of the agents that it works for.
    approvers: Sequence[Approver] = ()
    lost_environments: LostEnvironments = field(default_factory=LostEnvironments)

    @property
    def recorder(self) -> Recorder:
        return self.shared.recorder

    def admit(self, scope: Scope, path: str, count: Callable[[], None] | None = None) -> None:
        """Let a call start, or stop the run here."""
        self.shared.halt_flag.check()
        scope.raise_if_halted()
        self.recorder.require_written()
        try:
            if count:
                count()
        except Stop as stop:
            self.recorder.add(
                Stopped(status=stop.status, reason=stop.reason, limit=stop.limit), path
            )
            raise
