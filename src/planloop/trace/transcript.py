"""Puts a trace's prompts back together, from the pieces in which they are stored."""

from collections.abc import Iterator

from planloop.core.event import Event
from planloop.trace.events import BlobStored, MessageStored, ModelReplied, ModelRequested
from planloop.util.values import JsonObject


class Transcript:
    """Takes a run's events in order. A look-up raises KeyError if the trace lacks a piece."""

    def __init__(self) -> None:
        self.messages: dict[str, JsonObject] = {}
        self.blobs: dict[str, BlobStored] = {}
        self._requests: dict[int, ModelRequested] = {}

    def take(self, event: Event) -> None:
        if isinstance(event, MessageStored | ModelReplied):
            self.messages[event.id] = event.message
        elif isinstance(event, BlobStored):
            self.blobs[event.id] = event
        elif isinstance(event, ModelRequested):
            self._requests[event.seq] = event

    def prompt(self, request: ModelRequested) -> list[JsonObject]:
        """Every message that the model was sent."""
        pieces = [
            one.messages[: max(shared - one.keep, 0)] for one, shared in self.lineage(request)
        ]
        return [self.messages[name] for piece in reversed(pieces) for name in piece]

    def lineage(self, request: ModelRequested) -> Iterator[tuple[ModelRequested, int]]:
        """A request and those that it extends, each with how many messages it shares with it."""
        shared = length_of(request)
        while True:
            yield request, shared
            if request.extends is None:
                return
            earlier = self._requests[request.extends]
            if earlier.seq >= request.seq:
                raise KeyError(request.extends)
            request, shared = earlier, min(shared, request.keep)


def length_of(request: ModelRequested) -> int:
    return request.keep + len(request.messages)


def scopes_around(path: str) -> Iterator[str]:
    """The scopes that hold a call, innermost first: `3/1.0/2` is in `3/1.0`, `3` and the run's."""
    while path:
        path = path.rpartition("/")[0]
        yield path
