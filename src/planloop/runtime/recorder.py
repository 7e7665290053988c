"""Writes a run's events: to memory, to its store, to OpenTelemetry and to whoever listens."""

import copy
import logging
import sys
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from planloop.core.event import Event
from planloop.core.messages import Attachment, Message, image_id, image_text, image_type
from planloop.core.model import Reply, Request
from planloop.core.status import Status, Stop
from planloop.trace.events import (
    Attached,
    BlobStored,
    MessageStored,
    ModelReplied,
    ModelRequested,
    RunEnded,
    TextArrived,
    ToolCalled,
    ToolReturned,
    Warned,
)
from planloop.trace.writer import Writer
from planloop.util.redaction import Redactor
from planloop.util.values import Json, JsonObject, digest, digest_bytes, encode

logger = logging.getLogger("planloop")


@dataclass(frozen=True)
class _Prompt:
    """An earlier request, kept so that a later one can be stored as its extension."""

    seq: int | None
    messages: Sequence[Message]
    #: hashes[n] covers the first n messages.
    hashes: list[str]


_NO_PROMPT = _Prompt(None, (), [""])
_NEVER_NOTES = (MessageStored, BlobStored, ModelRequested, ModelReplied, ToolCalled, ToolReturned)


class Recorder:
    """The one writer of a trace. Each message, image and schema is stored once."""

    def __init__(
        self,
        writer: Writer | None,
        listener: Callable[[Event], None] | None = None,
        *,
        streams: bool = False,
        earlier: Sequence[Event] = (),
    ) -> None:
        self.events = list(earlier)
        #: Every event passes through it.
        self.redactor = Redactor()
        self._writer, self._listener, self._streams = writer, listener, streams
        self._stored = {
            e.id for e in earlier if isinstance(e, MessageStored | BlobStored | ModelReplied)
        }
        self._warnings = {event.text for event in earlier if isinstance(event, Warned)}
        self._old_notes = Counter(
            _note_key(e, e.path) for e in earlier if not isinstance(e, _NEVER_NOTES)
        )
        self._prompts: dict[tuple[str, ...], _Prompt] = {}
        #: A resume's events wait here until it has something to do, so a try that finds the code
        #: changed leaves no mark.
        self.held: list[Event] | None = [] if earlier else None

    def add(self, event: Event, path: str = "") -> None:
        """Append an event. Only `sync` makes sure that it would survive a crash."""
        event.seq, event.path = len(self.events), path
        event.type, event.time = event.kind, round(time.time(), 6)
        event = self._redacted(event)
        self.events.append(event)
        if self.held is None:
            self._publish([event])
        else:
            self.held.append(event)

    def note(self, event: Event, path: str) -> None:
        """Append an event that a resume comes to again, unless it is there from before."""
        if self._old_notes and self._old_notes[key := _note_key(self._redacted(event), path)]:
            self._old_notes[key] -= 1
        else:
            self.add(event, path)

    def _redacted(self, event: Event) -> Event:
        data = event.data
        if (clean := self.redactor.redact(data)) is not data:
            event = copy.copy(event)
            vars(event).update(clean)
        return event

    def on_text(self, path: str) -> Callable[[int, str], None] | None:
        """What takes a reply's pieces to the listener, if it wants them. They are not recorded."""
        listener = self._listener
        if not (self._streams and listener):
            return None
        return lambda offset, text: listener(
            TextArrived(
                seq=-1, path=path, type=TextArrived.kind, time=time.time(), offset=offset, text=text
            )
        )

    def _publish(self, events: Sequence[Event]) -> None:
        if self._writer:
            self._writer.append([encode(event.record) for event in events])
        if self._listener:
            for event in events:
                self._listener(event)

    @property
    def fault(self) -> str | None:
        """Set once the store has failed."""
        return self._writer.fault if self._writer else None

    @property
    def is_stored(self) -> bool:
        return self._writer is not None

    async def sync(self) -> None:
        """Wait until every event would survive a crash, or stop the run."""
        self.require_written()
        if self._writer:
            await self._writer.sync()
            self.require_written()

    def leave_no_mark(self) -> None:
        """Only the listener hears of what is held, and of all that follows."""
        self._writer = None

    async def end(self, ending: RunEnded) -> Callable[[], None]:
        """Store the ending and give the run up. Returns what tells the listener of it.

        That comes last, so that whoever hears of a pause can resume the run at once.
        """
        self.release()
        listener, self._listener = self._listener, None
        self.add(ending)
        if self._writer:
            await self._writer.close()
        return lambda: listener(self.events[-1]) if listener else None

    def release(self) -> None:
        if (held := self.held) is not None:
            self.held = None
            self._publish(held)

    def require_written(self) -> None:
        """Stop the run rather than do something that leaves no record."""
        self.release()
        if self.fault:
            raise Stop(Status.ERROR, self.fault)

    def warn(self, text: str) -> None:
        if (text := self.redactor.redact(text)) not in self._warnings:
            self._warnings.add(text)
            self.add(Warned(text=text))
            logger.warning("%s", text)

    def attach(self, file: Attachment) -> None:
        images = self.images(file.images)
        pdf = self.images([file.pdf], file.media_type)[0] if file.pdf else None
        self.add(
            Attached(
                name=file.name, media_type=file.media_type, text=file.text, images=images, pdf=pdf
            )
        )

    def images(self, images: Sequence[bytes], media_type: str | None = None) -> list[str]:
        ids = [image_id(image) for image in images]
        for name, image in zip(ids, images, strict=True):
            if self._is_new(name):
                kind = media_type or image_type(image) or "application/octet-stream"
                self.add(BlobStored(id=name, media_type=kind, content=image_text(image)))
        return ids

    def message(self, message: Message) -> str:
        if self._is_new(message.id):
            self.images(message.images)
            self.add(MessageStored(id=message.id, message=message.record))
        return message.id

    def request(self, request: Request, path: str, *, purpose: str, model: str) -> None:
        """Record a prompt as what it adds to an earlier one, which keeps a trace linear."""
        base, keep, hashes = self._extend(request.messages)
        added = [self.message(message) for message in request.messages[keep:]]
        tools = self._blob([tool.record for tool in request.tools])
        schema = self._blob(request.schema)
        event = ModelRequested(
            hash=_hash(request, hashes[-1], tools, schema),
            purpose=purpose,
            model=model,
            extends=base.seq if keep else None,
            keep=keep,
            messages=added,
            tools=tools,
            schema=schema,
            max_tokens=request.max_tokens,
            stop=list(request.stop),
        )
        self.add(event, path)
        self._prompts[_opening(request.messages)] = _Prompt(event.seq, request.messages, hashes)

    def recognise(self, request: Request, recorded: ModelRequested | ToolCalled) -> str:
        """A request's hash. If it is the recorded one, later prompts may extend it."""
        _, _, hashes = self._extend(request.messages)
        parts = ([tool.record for tool in request.tools], request.schema)
        hashed = _hash(request, hashes[-1], *(digest(part) if part else None for part in parts))
        if hashed == recorded.hash:
            prompt = _Prompt(recorded.seq, request.messages, hashes)
            self._prompts[_opening(request.messages)] = prompt
        return hashed

    def _extend(self, messages: Sequence[Message]) -> tuple[_Prompt, int, list[str]]:
        """The earlier prompt that this extends, how many messages they share, and its hashes."""
        opening = _opening(messages)
        base = self._prompts.get(opening) or self._prompts.get(opening[:1], _NO_PROMPT)
        keep = 0
        for old, new in zip(base.messages, messages, strict=False):
            if old is not new and old.id != new.id:
                break
            keep += 1
        hashes = base.hashes[: keep + 1]
        for message in messages[keep:]:
            hashes.append(digest_bytes((hashes[-1] + message.id).encode()))
        return base, keep, hashes

    def reply(
        self,
        reply: Reply,
        path: str,
        *,
        usd: float | None,
        seconds: float,
        estimate: JsonObject | None,
    ) -> None:
        self._stored.add(reply.message.id)
        event = ModelReplied(
            id=reply.message.id,
            message=reply.message.record,
            input_tokens=reply.input_tokens,
            cached_tokens=reply.cached_tokens,
            output_tokens=reply.output_tokens,
            usd=usd,
            seconds=round(seconds, 6),
            estimate=estimate,
            model=reply.backend.name if reply.backend else None,
        )
        self.add(event, path)

    def _blob(self, content: Json) -> str | None:
        if not content:
            return None
        name = digest(content)
        if self._is_new(name):
            self.add(BlobStored(id=name, media_type="application/json", content=content))
        return name

    def _is_new(self, name: str) -> bool:
        known = name in self._stored
        self._stored.add(name)
        return not known


def _opening(messages: Sequence[Message]) -> tuple[str, ...]:
    # Two messages tell conversations apart; one finds a conversation's own first turn.
    return tuple(message.id for message in messages[:2])


def _hash(request: Request, messages: str, tools: str | None, schema: str | None) -> str:
    # A grammar is large, and follows from the task and the tools, so only its hash is kept.
    return digest(
        [messages, tools, schema, request.grammar, request.max_tokens, list(request.stop)]
    )


def _note_key(event: Event, path: str) -> str:
    return digest([event.kind, path, event.data])


Listener: TypeAlias = Callable[[Event], None]


def with_spans(listener: Listener | None, earlier: Sequence[Event] = ()) -> Listener | None:
    """A listener that also makes spans, or the same one if nobody would receive them.

    Args:
        earlier: What a resumed run had recorded. It is read for context, and makes no spans.
    """
    # Nobody can have set a provider without importing this module.
    trace = sys.modules.get("opentelemetry.trace")
    if trace is None:
        return listener
    provider = trace.get_tracer_provider()
    if isinstance(provider, trace.ProxyTracerProvider | trace.NoOpTracerProvider):
        return listener
    from planloop.trace.spans import Spans

    spans = Spans(provider, earlier)

    def listen(event: Event) -> None:
        spans.take(event)
        if listener:
            listener(event)

    return listen
