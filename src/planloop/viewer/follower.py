"""Reads a trace that may still be growing, and says what is new in it."""

import base64
import json
import os
import secrets
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from planloop.core.event import Event
from planloop.core.messages import image_type
from planloop.trace.events import FORMAT_VERSION, BlobStored, RunStarted, read_event
from planloop.trace.store import Summary, TraceError, read_trace
from planloop.util.values import JsonObject
from planloop.viewer.outline import Outline
from planloop.viewer.summary import heading

# A line can be an event, and still hold a message or a plan of the wrong shape.
_MISSHAPEN = (ValueError, LookupError, TypeError, AttributeError, RecursionError)


class Follower:
    """Each line is read once. Images stay in the file until they are asked for."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self._start_again(None)

    def _start_again(self, inode: int | None) -> None:
        self._inode = inode
        #: Tells this reading's cursors from those of an earlier one.
        self._reading = secrets.token_hex(4)
        self._offset = self._lines = 0
        self._events: list[Event] = []
        self._images: dict[str, int] = {}
        self._outline = Outline()
        self._damage: str | None = None

    def summary(self) -> Summary:
        self._catch_up()
        return Summary.of(self._events)

    def changes(self, cursor: str = "") -> JsonObject:
        """What has changed since the answer that gave `cursor`. Raises TraceError."""
        summary = self.summary()
        reading, _, count = cursor.partition("-")
        known = reading == self._reading and count.isdecimal() and len(count) < 12
        now = f"{self._reading}-{len(self._events)}"
        return {
            "cursor": now,
            "whole": not known,
            "damage": self._damage,
            "heading": None if cursor == now else heading(summary),
            **self._outline.since(int(count) if known else 0),
        }

    def image(self, name: str) -> tuple[str, bytes] | None:
        """An image's type and bytes. The type comes from the bytes, never from the trace's word."""
        self._catch_up()
        try:
            with self._file.open("rb") as lines:
                lines.seek(self._images[name])
                data = base64.b64decode(json.loads(lines.readline())["content"])
        except (OSError, *_MISSHAPEN):
            return None
        return (kind, data) if (kind := image_type(data)) else None

    def images(self) -> Iterator[tuple[str, tuple[str, bytes]]]:
        return ((name, found) for name in list(self._images) if (found := self.image(name)))

    def _catch_up(self) -> None:
        try:
            with self._file.open("rb") as lines:
                status = os.fstat(lines.fileno())
                if status.st_ino != self._inode or status.st_size < self._offset:
                    self._start_again(status.st_ino)
                self._read_on(lines)
        except OSError as error:
            raise TraceError(f"{self._file} cannot be read: {error.strerror}.") from None
        if not self._events:
            read_trace(self._file)  # it names the cause
            raise TraceError(f"{self._file} is damaged at line 1.")

    def _read_on(self, lines: IO[bytes]) -> None:
        lines.seek(self._offset)
        self._damage = None
        for line in lines:
            try:
                if line.strip():
                    self._take(read_event(json.loads(line)))
            except _MISSHAPEN:
                if line.endswith(b"\n"):  # else it is still being written, or was torn by a crash
                    self._damage = f"{self._file} is damaged at line {self._lines + 1}."
                return
            self._offset += len(line)
            self._lines += line.endswith(b"\n")

    def _take(self, event: Event) -> None:
        opens = isinstance(event, RunStarted) and event.format == FORMAT_VERSION
        if not (self._events or opens):
            raise ValueError("it is not a manifest of this version")
        if isinstance(event, BlobStored) and event.media_type != "application/json":
            self._images[event.id], event.content = self._offset, None
        self._outline.take(event, len(self._events))
        self._events.append(event)
