"""Reading a trace: the prompts, calls and usage that its events add up to."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from planloop.core.budget import Usage, add_known
from planloop.core.event import Event
from planloop.core.results import (
    Effect,
    ErrorKind,
    default_effect,
    default_text,
)
from planloop.trace.events import (
    ApprovalDecided,
    MessageStored,
    ModelReplied,
    ModelRequested,
    Opened,
    Resumed,
    RunEnded,
    ToolCalled,
    ToolReturned,
)
from planloop.util.values import JsonObject


def usage_of(events: Sequence[Event], seconds: float) -> Usage:
    """Add up a trace. A model call counts once it has been answered."""
    replies = [event for event in events if isinstance(event, ModelReplied)]
    input_tokens: int | None = 0
    cached_tokens: int | None = 0
    output_tokens: int | None = 0
    usd: float | None = 0.0
    for reply in replies:
        input_tokens = add_known(input_tokens, reply.input_tokens)
        cached_tokens = add_known(cached_tokens, reply.cached_tokens)
        output_tokens = add_known(output_tokens, reply.output_tokens)
        usd = add_known(usd, reply.usd)
    return Usage(
        llm_calls=len(replies),
        tool_calls=len({e.path for e in events if isinstance(e, ToolCalled) and e.counted}),
        input_tokens=input_tokens,
        cached_tokens=cached_tokens,
        output_tokens=output_tokens,
        usd=usd if usd is None else round(usd, 10),
        seconds=round(seconds, 6),
    )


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


def text_of(result: ToolReturned) -> str:
    return default_text(result.value, result.outcome) if result.text is None else result.text


def finished_calls(events: Sequence[Event]) -> Iterator[tuple[ToolCalled, ToolReturned]]:
    """Pair each tool call with its result, in the order in which they finished."""
    started: dict[str, ToolCalled] = {}
    for event in events:
        if isinstance(event, ToolCalled):
            started[event.path] = event
        elif isinstance(event, ToolReturned) and event.path in started:
            yield started.pop(event.path), event


class Prompts:
    """Looks up the messages that a request refers to, given a trace's events in order."""

    def __init__(self) -> None:
        self._messages: dict[str, JsonObject] = {}

    def take(self, event: Event) -> None:
        if isinstance(event, MessageStored | ModelReplied):
            self._messages[event.id] = event.message

    def added_by(self, request: ModelRequested) -> list[JsonObject]:
        return [self._messages[name] for name in request.messages]


# The facts that stand for a kind of error in a trace that has no `error_kind`.
_KIND_BY_FACT = {
    "denied": ErrorKind.DENIED,
    "lapsed": ErrorKind.LAPSED,
    "lost": ErrorKind.LOST,
    "timed_out": ErrorKind.TIMEOUT,
    "refused": ErrorKind.REFUSED,
}


def effect_of(call: ToolCalled, result: ToolReturned | None) -> Effect:
    """A recorded call's effect. It may have no result, or one that does not state its effect."""
    if result and result.effect:
        return result.effect
    if result is None or result.facts.get("skipped"):
        return "unknown" if call.counted and not call.read_only else "none"
    if result.facts.get("refused") or (result.outcome == "error" and not call.counted):
        return "none"
    return default_effect(result.outcome, read_only=call.read_only)


def error_kind_of(result: ToolReturned) -> str | None:
    if result.error_kind or result.outcome != "error":
        return result.error_kind
    kinds = (kind for fact, kind in _KIND_BY_FACT.items() if result.facts.get(fact))
    return next(kinds, ErrorKind.TOOL_ERROR).value
