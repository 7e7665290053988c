"""Writes a run's events: to memory, to its file and to whoever is listening."""

import logging
import os
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from planloop.core.events import (
    BlobStored,
    Event,
    MessageStored,
    ModelReplied,
    ModelRequested,
    TextArrived,
    Warned,
)
from planloop.core.messages import Message, image_id, image_text, image_type
from planloop.core.model import Reply, Request
from planloop.core.status import Status, Stop
from planloop.core.values import Json, digest, digest_bytes, encode

logger = logging.getLogger("planloop")


@dataclass(frozen=True)
class _Prompt:
    """An earlier request, kept so that a later one can be stored as its extension."""

    seq: int | None
    messages: Sequence[Message]
    #: hashes[n] covers the first n messages.
    hashes: list[str]


_NO_PROMPT = _Prompt(None, (), [""])


class Recorder:
    """The one writer of a trace. Each message, image and schema is stored once."""

    def __init__(
        self,
        file: Path | None,
        listener: Callable[[Event], None] | None = None,
        *,
        streams: bool = False,
    ) -> None:
        self.events: list[Event] = []
        self.file = file
        #: Set once the file can no longer be written.
        self.fault: str | None = None
        self._listener, self._streams = listener, streams
        self._stored: set[str] = set()
        self._warnings: set[str] = set()
        self._prompts: dict[tuple[str, ...], _Prompt] = {}
        self._descriptor: int | None = None
        if file:
            flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL | os.O_APPEND | getattr(os, "O_BINARY", 0)
            self._descriptor = os.open(file, flags, 0o600)

    def add(self, event: Event, path: str = "") -> None:
        """Append an event. It has reached the operating system when this returns."""
        event.seq, event.path = len(self.events), path
        event.type, event.time = event.kind, round(time.time(), 6)
        self.events.append(event)
        if self._descriptor is not None:
            self._write(self._descriptor, encode(event.record) + b"\n")
        if self._listener:
            self._listener(event)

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

    def _write(self, descriptor: int, line: bytes) -> None:
        try:
            while line:
                line = line[os.write(descriptor, line) :]
        except OSError as error:
            self.fault = f"The trace {self.file} could not be written: {error.strerror}."
            self.close()

    def require_written(self) -> None:
        """Stop the run rather than do something that leaves no record."""
        if self.fault:
            raise Stop(Status.ERROR, self.fault)

    def close(self) -> None:
        if self._descriptor is not None:
            descriptor, self._descriptor = self._descriptor, None
            os.close(descriptor)

    def warn(self, text: str) -> None:
        if text not in self._warnings:
            self._warnings.add(text)
            self.add(Warned(text=text))
            logger.warning("%s", text)

    def images(self, images: Sequence[bytes]) -> list[str]:
        ids = [image_id(image) for image in images]
        for name, image in zip(ids, images, strict=True):
            if self._is_new(name):
                kind = image_type(image) or "application/octet-stream"
                self.add(BlobStored(id=name, media_type=kind, content=image_text(image)))
        return ids

    def message(self, message: Message) -> str:
        if self._is_new(message.id):
            self.images(message.images)
            self.add(MessageStored(id=message.id, message=message.record))
        return message.id

    def request(self, request: Request, path: str, *, purpose: str, model: str) -> None:
        """Record a prompt as what it adds to an earlier one, which keeps a trace linear."""
        messages = request.messages
        # Two messages tell conversations apart; one finds a conversation's own first turn.
        opening = tuple(message.id for message in messages[:2])
        base = self._prompts.get(opening) or self._prompts.get(opening[:1], _NO_PROMPT)
        keep = 0
        for old, new in zip(base.messages, messages, strict=False):
            if old is not new and old.id != new.id:
                break
            keep += 1
        added = [self.message(message) for message in messages[keep:]]
        hashes = base.hashes[: keep + 1]
        for name in added:
            hashes.append(digest_bytes((hashes[-1] + name).encode()))
        tools = self._blob([tool.record for tool in request.tools])
        schema = self._blob(request.schema)
        # A grammar is large, and follows from the task and the tools, so only its hash is kept.
        options = [tools, schema, request.grammar, request.max_tokens, list(request.stop)]
        event = ModelRequested(
            hash=digest([hashes[-1], *options]),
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
        self._prompts[opening] = _Prompt(event.seq, messages, hashes)

    def reply(self, reply: Reply, path: str, *, usd: float | None, seconds: float) -> None:
        self._stored.add(reply.message.id)
        event = ModelReplied(
            id=reply.message.id,
            message=reply.message.record,
            input_tokens=reply.input_tokens,
            cached_tokens=reply.cached_tokens,
            output_tokens=reply.output_tokens,
            usd=usd,
            seconds=round(seconds, 6),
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
