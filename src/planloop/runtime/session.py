"""What an agent's calls have in common, and which of its environments a resume has lost."""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from planloop.core.addresses import follows
from planloop.core.approval import Approver
from planloop.core.budget import Meter
from planloop.core.effects import Write
from planloop.core.model import Backend, Complete
from planloop.core.results import ErrorKind, ToolResult, failure, refusal
from planloop.core.status import HaltFlag, Stop
from planloop.core.tools import Tool
from planloop.core.window import Window
from planloop.runtime.approval import Approvals
from planloop.runtime.playback import Playback
from planloop.runtime.recorder import Recorder
from planloop.runtime.scope import BranchScheduler, Scope
from planloop.trace.conversation import Conversation
from planloop.trace.events import Stopped
from planloop.trace.index import Call
from planloop.trace.recording import Recording
from planloop.util.values import JsonObject

_LOST = (
    "Not run: the run was interrupted, and this tool's environment was lost. It has been opened "
    "afresh, so whatever was under way in it is gone. Check what has taken effect before you "
    "repeat anything."
)
_STALE = "Not run: it was chosen before its environment was lost."


@dataclass
class _Loss:
    observe: Callable[[], Awaitable[ToolResult | None]]
    #: Where the model was told of it.
    path: str | None = None
    depth: int = 0
    #: The last plan that was written in ignorance of it.
    plan: int = -1
    #: The model has been asked since it was told.
    known: bool = False


class LostEnvironments:
    """One agent's lost environments, by the names of their tools."""

    def __init__(self) -> None:
        self._by_tool: dict[str, _Loss] = {}
        self._latest_plan = -1

    def add(
        self, tools: Iterable[str], observe: Callable[[], Awaitable[ToolResult | None]]
    ) -> None:
        self._by_tool |= dict.fromkeys(tools, _Loss(observe))

    def note_plan(self, plan: int) -> None:
        self._latest_plan = max(self._latest_plan, plan)

    def note_reply(self, path: str, depth: int) -> None:
        """Only a call that comes after the news counts, and not one inside some other tool."""
        for loss in self._by_tool.values():
            if loss.path is not None and depth <= loss.depth and follows(path, loss.path):
                loss.known = True

    async def bar(self, tool: str, path: str, depth: int, plan: int | None) -> ToolResult | None:
        """The call's result, if it may not run."""
        if (loss := self._by_tool.get(tool)) is None:
            return None
        if loss.path is not None:
            stale = not loss.known or (plan is not None and plan <= loss.plan)
            return refusal(_STALE, ErrorKind.LOST, lost=True) if stale else None
        loss.path, loss.depth, loss.plan = path, depth, self._latest_plan
        seen = await loss.observe() or ToolResult()
        news = failure("\n\n".join(filter(None, [_LOST, seen.text])), ErrorKind.LOST, effect="none")
        moved = {"snapshot_at": len(_LOST) + 2} if "snapshot" in seen.facts else {}
        return replace(news, images=seen.images, facts=seen.facts | moved | {"lost": True})


@dataclass(frozen=True, kw_only=True)
class Shared:
    """What every agent in one run shares."""

    recorder: Recorder
    halt_flag: HaltFlag
    approvals: Approvals
    #: Set in a resume or a replay.
    playback: Playback | None = None
    #: A recording that gives the model's replies, and nothing else.
    replies: Recording | None = None
    deps: Any = None
    #: The turns that the run follows up. A replay has no need of them.
    conversation: Conversation | None = None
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
    #: Gives the tool that a result announces in its fact `new_tools`.
    adopt: Callable[[JsonObject], Tool]
    #: Its own approver, after those of the agents that it works for.
    approvers: Sequence[Approver] = ()
    lost_environments: LostEnvironments = field(default_factory=LostEnvironments)
    #: The keys of the choices that the model has picked.
    picked: set[str] = field(default_factory=set)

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
