"""Reads a trace: its calls with their results, its prompts, its programs and its totals."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TypeAlias

from planloop.core.addresses import enclosing, ordinal_in, scope_of, scopes_around
from planloop.core.event import Event
from planloop.core.results import Effect, ErrorKind, ToolResult, default_effect, default_text
from planloop.trace.events import (
    ApprovalDecided,
    ApprovalRequested,
    BlobStored,
    CutShort,
    MessageStored,
    ModelFailed,
    ModelReplied,
    ModelRequested,
    Opened,
    ProgramEnded,
    ProgramStarted,
    Restarted,
    Resumed,
    RunEnded,
    Sampled,
    ToolCalled,
    ToolReturned,
)
from planloop.util.values import JsonObject, digest, to_json

#: The events that say which line of which program they come from.
FromLine: TypeAlias = ToolCalled | ApprovalRequested | CutShort


@dataclass
class Call:
    """One attempt at a call. A resume may make another at the same address."""

    start: ModelRequested | ToolCalled
    #: The `seq` at which the first attempt started.
    first: int
    #: This attempt or an earlier one was counted against the budget for tool calls.
    counted: bool = False
    answer: ModelReplied | ModelFailed | ToolReturned | None = None

    @property
    def path(self) -> str:
        return self.start.path

    @property
    def seqs(self) -> list[int]:
        return [self.first, self.answer.seq] if self.answer else [self.first]


@dataclass
class ModelCall(Call):
    start: ModelRequested
    answer: ModelReplied | ModelFailed | None = None


@dataclass
class ToolUse(Call):
    start: ToolCalled
    answer: ToolReturned | None = None

    @property
    def effect(self) -> Effect:
        """It may have no result, or one from a release that did not record effects."""
        call, result = self.start, self.answer
        if result and result.effect:
            return result.effect
        if result is None or result.facts.get("skipped"):
            return "unknown" if call.counted and not call.read_only else "none"
        if result.facts.get("refused") or (result.outcome == "error" and not call.counted):
            return "none"
        return default_effect(result.outcome, read_only=call.read_only)

    def result(self, images: tuple[bytes, ...] = ()) -> ToolResult:
        """What it returned, as a copy that the caller is free to change."""
        assert self.answer is not None
        return ToolResult(
            to_json(self.answer.value),
            text=text_of(self.answer),
            images=images,
            outcome=self.answer.outcome,
            effect=self.effect,
            error_kind=error_kind_of(self.answer),
            facts=dict(self.answer.facts),
        )


@dataclass
class Program:
    start: ProgramStarted
    end: ProgramEnded | None = None


@dataclass(frozen=True)
class CallSite:
    """What a call, or a reading of the clock, has in common with those in a loop's other rounds."""

    #: The `seq` of the program's start.
    program: int
    #: None for a sample, whose line is not recorded.
    line: int | None
    #: The tool, or the sample's source.
    name: str


class TraceIndex:
    """Takes a run's events in order, all at once or as they happen.

    The time that an event takes does not grow with the trace. A look-up of a prompt raises
    KeyError if the trace lacks a piece of it.
    """

    def __init__(self, events: Sequence[Event] = ()) -> None:
        #: The latest attempt at each address.
        self.calls: dict[str, Call] = {}
        #: Every attempt at a tool call, in the order in which they started.
        self.tool_uses: list[ToolUse] = []
        #: The calls that wait for a person's word, and so have not started.
        self.waiting: dict[str, ToolCalled] = {}
        #: The latest thing that a person was asked.
        self.question: ApprovalRequested | CutShort | None = None
        #: How each agent began, by the address of the call that it serves: "" for the run's own.
        self.opened: dict[str, Opened] = {}
        #: The last restart of each agent that had one.
        self.restarts: dict[str, Restarted] = {}
        #: By the `seq` of their starts.
        self.programs: dict[int, Program] = {}
        self.messages: dict[str, JsonObject] = {}
        self.blobs: dict[str, BlobStored] = {}
        self._inside: dict[str, dict[str, Call]] = defaultdict(dict)
        self._requests: dict[int, ModelRequested] = {}
        self._numbered: dict[tuple[str, int], ProgramStarted] = {}
        self._running: dict[str, ProgramStarted] = {}
        for event in events:
            self.take(event)

    def take(self, event: Event) -> None:
        path = event.path
        if isinstance(event, MessageStored | ModelReplied):
            self.messages[event.id] = event.message
        match event:
            case ModelRequested() | ToolCalled():
                self._start(event)
            case ModelReplied() | ModelFailed() if asked := self.model_call(path):
                asked.answer = event
            case ToolReturned() if used := self.tool_use(path):
                used.answer = event
            case ApprovalRequested() | CutShort():
                self.question = event
                if path not in self.calls:
                    self.waiting[path] = _call_asked_about(event)
            case BlobStored():
                self.blobs[event.id] = event
            case Opened():
                self.opened[path] = event
            case ProgramStarted() | ProgramEnded() | Restarted():
                self._follow_programs(event)

    def _follow_programs(self, event: ProgramStarted | ProgramEnded | Restarted) -> None:
        agent = scope_of(event.path)
        self._running.pop(agent, None)
        if isinstance(event, ProgramStarted):
            self.programs[event.seq] = Program(event)
            self._numbered[agent, event.number] = self._running[agent] = event
        elif isinstance(event, Restarted):
            self.restarts[agent] = event
        elif started := self.program_of(event):
            self.programs[started.seq].end = event

    def _start(self, event: ModelRequested | ToolCalled) -> None:
        call: Call
        if isinstance(event, ModelRequested):
            call = ModelCall(event, event.seq)
            self._requests[event.seq] = event
        else:
            call = ToolUse(event, event.seq, event.counted)
            self.tool_uses.append(call)
        if (earlier := self.calls.get(event.path)) and earlier.start.hash == event.hash:
            call.first, call.counted = earlier.first, call.counted or earlier.counted
        self.calls[event.path] = call
        self.waiting.pop(event.path, None)
        for outer in enclosing(event.path):
            self._inside[outer][event.path] = call

    def model_call(self, path: str) -> ModelCall | None:
        return call if isinstance(call := self.calls.get(path), ModelCall) else None

    def tool_use(self, path: str) -> ToolUse | None:
        return call if isinstance(call := self.calls.get(path), ToolUse) else None

    def inside(self, path: str) -> list[Call]:
        """The calls made inside a tool call, at any depth; for "", all of them."""
        return list(self._inside.get(path, {}).values())

    def finished(self) -> list[tuple[ToolCalled, ToolReturned]]:
        """The tool calls that have results, in the order in which those came."""
        pairs = ((call.start, call.answer) for call in self.tool_uses if call.answer)
        return sorted(pairs, key=lambda pair: pair[1].seq)

    def precedes_restart(self, path: str) -> bool:
        """Whether a call belongs to a part of the run that its strategy no longer goes through."""
        return any(
            ordinal_in(path, agent) < ordinal_in(restart.path, agent)
            for agent in scopes_around(path)
            if (restart := self.restarts.get(agent))
        )

    def prompt(self, request: ModelRequested) -> list[JsonObject]:
        """Every message that the model was sent."""
        pieces = [
            one.messages[: max(shared - one.keep, 0)] for one, shared in self.lineage(request)
        ]
        return [self.messages[name] for piece in reversed(pieces) for name in piece]

    def lineage(self, request: ModelRequested) -> Iterator[tuple[ModelRequested, int]]:
        """A request and those that it extends, each with how many messages it shares with it."""
        shared = request.length
        while True:
            yield request, shared
            if request.extends is None:
                return
            earlier = self._requests[request.extends]
            if earlier.seq >= request.seq:
                raise KeyError(request.extends)
            request, shared = earlier, min(shared, request.keep)

    def program_of(self, event: Event) -> ProgramStarted | None:
        """The program that an event names. For other events, the one that is running there.

        A call names an earlier program if it is made in a function that was defined there.
        """
        if not isinstance(event, FromLine | ProgramEnded):
            return self.running_at(event.path)
        number = event.number if isinstance(event, ProgramEnded) else event.program
        found = (self._numbered.get((scope, number or 0)) for scope in scopes_around(event.path))
        return next(filter(None, found), None)

    def running_at(self, path: str) -> ProgramStarted | None:
        return next(filter(None, map(self._running.get, scopes_around(path))), None)

    def site_of(self, event: Event) -> CallSite | None:
        """None for an event that is not a program's call or sample."""
        if not isinstance(event, FromLine | Sampled) or not (program := self.program_of(event)):
            return None
        if isinstance(event, Sampled):
            return CallSite(program.seq, None, event.source)
        return CallSite(program.seq, event.line, event.tool)


def _call_asked_about(event: ApprovalRequested | CutShort) -> ToolCalled:
    return ToolCalled(
        seq=event.seq,
        path=event.path,
        hash=digest([event.tool, event.args]),
        tool=event.tool,
        args=event.args,
        read_only=False,
        counted=False,
        step=getattr(event, "step", None),
        program=event.program,
        line=event.line,
    )


def text_of(result: ToolReturned) -> str:
    return default_text(result.value, result.outcome) if result.text is None else result.text


# The facts that stand for a kind of error in a trace that has no `error_kind`.
_KIND_BY_FACT = {
    "denied": ErrorKind.DENIED,
    "lapsed": ErrorKind.LAPSED,
    "lost": ErrorKind.LOST,
    "timed_out": ErrorKind.TIMEOUT,
    "refused": ErrorKind.REFUSED,
}


def error_kind_of(result: ToolReturned) -> str | None:
    if result.error_kind or result.outcome != "error":
        return result.error_kind
    kinds = (kind for fact, kind in _KIND_BY_FACT.items() if result.facts.get(fact))
    return next(kinds, ErrorKind.TOOL_ERROR).value


def ending_of(events: Sequence[Event]) -> RunEnded | None:
    """The ending that holds: none if the run has been resumed since."""
    last = next((e for e in reversed(events) if isinstance(e, RunEnded | Resumed)), None)
    return last if isinstance(last, RunEnded) else None


def active_seconds(events: Sequence[Event]) -> float:
    """The time between events, less that spent loading the model, paused or awaiting approval."""
    seconds = 0.0
    for before, event in pairwise(events):
        if isinstance(event, RunEnded):
            seconds = event.usage["seconds"]
        elif isinstance(event, Resumed):
            seconds = event.seconds
        elif not isinstance(event, ApprovalDecided | Opened):
            seconds += max(event.time - before.time, 0)
    return seconds
