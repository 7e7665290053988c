"""Sends a run to OpenTelemetry, if the program has set that up."""

import sys
from collections.abc import Callable, Sequence
from typing import TypeAlias

from planloop.core.event import Event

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
