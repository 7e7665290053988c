"""A whole stored trace, with what a resume or a replay takes from it."""

import base64
from collections import defaultdict
from collections.abc import Sequence
from itertools import chain

from planloop.core.addresses import enclosing, follows
from planloop.core.budget import Spent
from planloop.core.event import Event
from planloop.core.messages import Attachment, Message, ToolCall
from planloop.core.model import ContextFull, ModelError, Reply
from planloop.core.results import ToolResult
from planloop.trace.events import (
    ArgumentsChecked,
    Attached,
    CutShort,
    ModelFailed,
    ModelReplied,
    ModelRequested,
    Resumed,
    RunStarted,
    Sampled,
    UnknownEvent,
)
from planloop.trace.index import ToolUse, TraceIndex, active_seconds, ending_of
from planloop.util.values import Json, to_json


class Recording(TraceIndex):
    def __init__(self, events: Sequence[Event]) -> None:
        manifest = events[0]
        assert isinstance(manifest, RunStarted)
        if missing := _first_missing(events):  # a write that it recorded might be made again
            raise ValueError(f"The trace of {manifest.id} is damaged: event {missing} is missing.")
        self.events, self.manifest, self.ending = list(events), manifest, ending_of(events)
        #: The limits that it last ran under.
        self.budget = manifest.budget
        self.arguments: dict[str, dict[str, ArgumentsChecked]] = defaultdict(dict)
        #: The last word on each write of unknown effect that was about to be made again.
        self.doubts: dict[str, CutShort] = {}
        #: By address and source, in order.
        self.samples: dict[tuple[str, str], list[Json]] = defaultdict(list)
        #: The events inside each tool call, by how many resumes came before them.
        self._stretches: dict[str, dict[int, list[Event]]] = defaultdict(dict)
        self._resumes = 0
        super().__init__(events)

    def take(self, event: Event) -> None:
        super().take(event)
        for outer in filter(None, enclosing(event.path)):
            self._stretches[outer].setdefault(self._resumes, []).append(event)
        match event:
            case Resumed():
                self.budget, self._resumes = event.budget, self._resumes + 1
            case ArgumentsChecked():
                self.arguments[event.path][event.hash] = event
            case CutShort():
                self.doubts[event.path] = event
            case Sampled():
                self.samples[event.path, event.source].append(event.value)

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
        stretches = list(self._stretches[path].values()) if path else [self.events]
        spent = Spent(seconds=sum(map(active_seconds, stretches)))
        for call in self.inside(path):
            spent.tool_calls += call.counted
            spent.llm_calls += isinstance(call.answer, ModelFailed)
        for event in chain.from_iterable(stretches):
            if isinstance(event, ModelReplied):
                tokens = (event.input_tokens or 0) + (event.output_tokens or 0)
                charged = event.estimate or {"tokens": tokens, "usd": event.usd or 0.0}
                spent.llm_calls += 1
                spent.tokens += charged["tokens"]
                spent.usd += charged["usd"]
        return spent

    def attachments(self) -> list[Attachment]:
        events = [event for event in self.events if isinstance(event, Attached)]
        if len(events) < len(self.manifest.attachments):
            raise ValueError(
                f"{self.manifest.id} was cut short before its attachments were stored."
            )
        return [
            Attachment(
                name=event.name,
                media_type=event.media_type,
                text=event.text,
                images=self._images(event.images),
                pdf=base64.b64decode(self.blob(event.pdf) or ""),
            )
            for event in events
        ]

    def blob(self, name: str | None) -> Json:
        return self.blobs[name].content if name else None

    def message(self, name: str) -> Message:
        fields = to_json(self.messages[name])
        fields["images"] = self._images(fields.get("images", ()))
        fields["tool_calls"] = tuple(
            ToolCall(call["id"], call["name"], call["arguments"], call.get("opaque"))
            for call in fields.get("tool_calls", ())
        )
        return Message(**{k: v for k, v in fields.items() if k in Message.__dataclass_fields__})

    def reply_at(self, path: str, purpose: str) -> Reply:
        """Raises ModelError if the model failed there, or was asked nothing of the kind."""
        call = self.calls.get(path)
        if call and isinstance(call.start, ModelRequested) and call.start.purpose == purpose:
            if isinstance(call.answer, ModelReplied):
                return self.reply(call.answer)
            if isinstance(failed := call.answer, ModelFailed):
                raise (ContextFull if failed.context_full else ModelError)(failed.error)
        raise ModelError(f"The recording has no reply for call {path}, which is new.")

    def reply(self, event: ModelReplied) -> Reply:
        counts = event.input_tokens, event.cached_tokens, event.output_tokens
        return Reply(self.message(event.id), *counts, event.usd)

    def result(self, call: ToolUse) -> ToolResult:
        return call.result(self._images(call.answer.images if call.answer else ()))

    def _images(self, names: Sequence[str]) -> tuple[bytes, ...]:
        return tuple(base64.b64decode(self.blobs[name].content) for name in names)


def _first_missing(events: Sequence[Event]) -> int | None:
    seen = {event.seq for event in events}
    last = max(event.seq for event in events if not isinstance(event, UnknownEvent))
    return next((seq for seq in range(last) if seq not in seen), None)
