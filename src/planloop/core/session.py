"""What an agent's calls have in common."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path

from planloop.core.approval import Approvals, Approver
from planloop.core.budget import Meter
from planloop.core.effects import Write
from planloop.core.events import Stopped
from planloop.core.losses import Losses
from planloop.core.model import Backend, Complete
from planloop.core.pacer import Pacer
from planloop.core.playback import Playback
from planloop.core.recorder import Recorder
from planloop.core.recording import Call
from planloop.core.scope import Scope
from planloop.core.status import Brake, Stop
from planloop.core.window import Window


@dataclass(frozen=True, kw_only=True)
class Shared:
    """What every agent in one run shares."""

    recorder: Recorder
    brake: Brake
    approvals: Approvals
    #: Set in a resume or a replay.
    playback: Playback | None = None
    pacer: Pacer = field(default_factory=Pacer)
    #: In the order in which they ended.
    writes: list[Write] = field(default_factory=list)
    #: Those of unknown effect, so that a new write need not be compared with them all.
    doubts: list[Write] = field(default_factory=list)

    def keep(self, write: Write) -> None:
        self.writes.append(write)
        if write.result.effect == "unknown":
            self.doubts.append(write)

    def stir(self) -> None:
        """Note that a branch has just begun or ended."""
        self.pacer.stir()
        if self.playback:
            self.playback.turnstile.stir()

    async def hand_over(self, scope: Scope, recorded: Call | None = None) -> None:
        """Wait until an answer, new or recorded, may go to the strategy."""
        async with self.playback.turn_of(recorded) if self.playback and recorded else nullcontext():
            if scope.halts:  # it is in a gather
                await self.pacer.turn()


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
    losses: Losses = field(default_factory=Losses)

    @property
    def recorder(self) -> Recorder:
        return self.shared.recorder

    def admit(self, scope: Scope, path: str, count: Callable[[], None] | None = None) -> None:
        """Let a call start, or stop the run here."""
        self.shared.brake.check()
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
