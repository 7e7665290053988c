"""A stored trace, indexed by address so that a resume or a replay can look its calls up."""

import base64
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from planloop.core.addresses import enclosing, follows, ordinal_in, within
from planloop.core.budget import Spent
from planloop.core.event import Event
from planloop.core.messages import Message, ToolCall
from planloop.core.model import Reply
from planloop.core.results import ToolResult
from planloop.trace.events import (
    ApprovalRequested,
    ArgumentsChecked,
    BlobStored,
    CutShort,
    MessageStored,
    ModelFailed,
    ModelReplied,
    ModelRequested,
    Opened,
    Restarted,
    Resumed,
    RunStarted,
    Sampled,
    ToolCalled,
    ToolReturned,
    UnknownEvent,
)
from planloop.trace.index import active_seconds, effect_of, ending_of, error_kind_of, text_of
from planloop.util.values import Json, JsonObject, digest, to_json


@dataclass
class Call:
    """A recorded call. It may have been started more than once, across resumes."""

    start: ModelRequested | ToolCalled
    #: The `seq` of its first start.
    first: int
    answer: ModelReplied | ModelFailed | ToolReturned | None = None
    #: It is a tool call that has been counted against the budget.
    counted: bool = False

    @property
    def seqs(self) -> list[int]:
        return [self.first, self.answer.seq] if self.answer else [self.first]


class Recording:
    def __init__(self, events: Sequence[Event]) -> None:
        manifest = events[0]
        assert isinstance(manifest, RunStarted)
        if missing := _first_missing(events):  # a write that it recorded might be made again
            raise ValueError(f"The trace of {manifest.id} is damaged: event {missing} is missing.")
        self.events, self.manifest, self.ending = list(events), manifest, ending_of(events)
        #: The limits that it last ran under.
        self.budget = manifest.budget
        self.calls: dict[str, Call] = {}
        self.opened: dict[str, Opened] = {}
        self.arguments: dict[str, dict[str, ArgumentsChecked]] = defaultdict(dict)
        #: The last word on each write of unknown effect that was about to be made again.
        self.doubts: dict[str, CutShort] = {}
        #: By address and source, in order.
        self.samples: dict[tuple[str, str], list[Json]] = defaultdict(list)
        #: The calls that wait for a person's word, and so have not started.
        self.waiting: dict[str, ToolCalled] = {}
        #: The last restart of each agent that had one.
        self.restarts: dict[str, Restarted] = {}
        self._requests: dict[int, ModelRequested] = {}
        self._messages: dict[str, JsonObject] = {}
        self._blobs: dict[str, Json] = {}
        for event in events:
            self._index(event)
            self._keep(event)
            self._note_waiting(event)
        self._inside: dict[str, list[Call]] = defaultdict(list)
        for path, call in self.calls.items():
            for outer in enclosing(path):
                self._inside[outer].append(call)

    def _index(self, event: Event) -> None:
        match event:
            case ModelRequested() | ToolCalled():
                call = self.calls.get(event.path)
                if not call or call.start.hash != event.hash:
                    call = self.calls[event.path] = Call(event, event.seq)
                call.start, call.answer = event, None
                if isinstance(event, ModelRequested):
                    self._requests[event.seq] = event
                else:
                    call.counted |= event.counted
            case ModelReplied() | ModelFailed() | ToolReturned() if event.path in self.calls:
                self.calls[event.path].answer = event
            case Opened():
                self.opened[event.path] = event
            case Resumed():
                self.budget = event.budget
            case ArgumentsChecked():
                self.arguments[event.path][event.hash] = event
            case CutShort():
                self.doubts[event.path] = event
            case Sampled():
                self.samples[event.path, event.source].append(event.value)

    def _note_waiting(self, event: Event) -> None:
        if isinstance(event, ApprovalRequested | CutShort) and event.path not in self.calls:
            self.waiting[event.path] = ToolCalled(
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
        elif isinstance(event, ModelRequested | ToolCalled):
            self.waiting.pop(event.path, None)
        elif isinstance(event, Restarted):
            self.restarts[event.path.rpartition("/")[0]] = event

    def precedes_restart(self, path: str) -> bool:
        """Whether a call belongs to a part of the run that its strategy no longer goes through."""
        return any(
            within(path, agent) and ordinal_in(path, agent) < ordinal_in(restart.path, agent)
            for agent, restart in self.restarts.items()
        )

    def _keep(self, event: Event) -> None:
        if isinstance(event, BlobStored):
            self._blobs[event.id] = event.content
        elif isinstance(event, MessageStored | ModelReplied):
            self._messages[event.id] = event.message

    def inside(self, path: str) -> list[Call]:
        """The calls made inside a tool call, at any depth; for "", all of them."""
        return self._inside.get(path, [])

    def went_on_from(self, failed: ModelFailed, since: str | None = None) -> bool:
        """Whether the run got past a model's failure, so that what came later depends on it."""
        if any(outer and self.calls[outer].answer for outer in enclosing(failed.path)):
            return True
        return any(
            call.first > failed.seq and follows(path, since or failed.path)
            for path, call in self.calls.items()
        )

    def spent(self, path: str) -> Spent:
        """What the run, or the sub-agent at `path`, has used of its budget."""
        spent = Spent(seconds=self._seconds(path))
        for call in self.inside(path):
            spent.tool_calls += call.counted
            spent.llm_calls += isinstance(call.answer, ModelFailed)
        for event in self.events:
            if isinstance(event, ModelReplied) and within(event.path, path):
                tokens = (event.input_tokens or 0) + (event.output_tokens or 0)
                charged = event.estimate or {"tokens": tokens, "usd": event.usd or 0.0}
                spent.llm_calls += 1
                spent.tokens += charged["tokens"]
                spent.usd += charged["usd"]
        return spent

    def _seconds(self, path: str) -> float:
        if not path:
            return active_seconds(self.events)
        stretches: list[list[Event]] = [[]]
        for event in self.events:
            if isinstance(event, Resumed):
                stretches.append([])
            elif within(event.path, path):
                stretches[-1].append(event)
        return sum(map(active_seconds, stretches))

    def blob(self, name: str | None) -> Json:
        return self._blobs[name] if name else None

    def message(self, name: str) -> Message:
        fields = to_json(self._messages[name])
        fields["images"] = self._images(fields.get("images", ()))
        fields["tool_calls"] = tuple(
            ToolCall(call["id"], call["name"], call["arguments"], call.get("opaque"))
            for call in fields.get("tool_calls", ())
        )
        return Message(**{k: v for k, v in fields.items() if k in Message.__dataclass_fields__})

    def prompt(self, request: ModelRequested) -> list[JsonObject]:
        chain = [request]
        while chain[-1].extends is not None:
            chain.append(self._requests[chain[-1].extends])
        names: list[str] = []
        for link in reversed(chain):
            names[link.keep :] = link.messages
        return [self._messages[name] for name in names]

    def reply(self, event: ModelReplied) -> Reply:
        counts = event.input_tokens, event.cached_tokens, event.output_tokens
        return Reply(self.message(event.id), *counts, event.usd)

    def result(self, call: ToolCalled, event: ToolReturned) -> ToolResult:
        return ToolResult(
            to_json(event.value),  # a copy, which the strategy is free to change
            text=text_of(event),
            images=self._images(event.images),
            outcome=event.outcome,
            effect=effect_of(call, event),
            error_kind=error_kind_of(event),
            facts=dict(event.facts),
        )

    def _images(self, names: Sequence[str]) -> tuple[bytes, ...]:
        return tuple(base64.b64decode(self._blobs[name]) for name in names)


def _first_missing(events: Sequence[Event]) -> int | None:
    seen = {event.seq for event in events}
    last = max(event.seq for event in events if not isinstance(event, UnknownEvent))
    return next((seq for seq in range(last) if seq not in seen), None)
