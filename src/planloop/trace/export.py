"""A run as chat-format examples, for fine-tuning a model on what worked."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate

from planloop.core.event import Event
from planloop.core.status import Verdict
from planloop.trace.conversation import Conversation, room_for
from planloop.trace.events import (
    MessageStored,
    ModelReplied,
    ModelRequested,
    ProgramEnded,
    ReplyRejected,
)
from planloop.trace.index import TraceIndex
from planloop.trace.store import StoredRun, StoreError, Summary
from planloop.util.values import Json, JsonObject, as_text, digest


class NotPassed(Exception):
    """No check has found that the run worked, so it is nothing to learn from."""


@dataclass
class _Turn:
    request: ModelRequested
    reply: JsonObject
    #: The run used the reply.
    usable: bool


def examples_in(run: StoredRun) -> list[JsonObject]:
    """The conversations of a stored run. Raises NotPassed or StoreError."""
    events = run.events()
    summary = Summary.of(events)
    if summary.end.verdict != Verdict.PASS:
        raise NotPassed(f"The verdict of {summary.start.id} is {summary.end.verdict}.")
    if after := summary.start.after:
        room, window = room_for(summary.start.context_tokens), summary.start.reading_window
        earlier = Conversation(after, run.traces.events, room, window)
        if earlier.missing:
            raise StoreError(f"{run.key} follows up the run {earlier.missing}, which is gone.")
        for message in (event.message for event in events if isinstance(event, MessageStored)):
            message["content"] = message["content"].replace(earlier.reference, earlier.text, 1)
    try:
        return conversations(events)
    except (KeyError, TypeError):
        raise StoreError(f"{run.key} is damaged: a part of a prompt is missing.") from None


def conversations(events: Sequence[Event]) -> list[JsonObject]:
    """One example for each conversation, in which a reply that the run used has weight 1.

    A rejected reply is left out with the answer to it, since many trainers ignore weights.
    """
    index = TraceIndex()
    turns, examples = _turns(events, index), []
    rejected = {seq: turn for seq, turn in turns.items() if not turn.usable}
    # From the last call back, since a late prompt holds the earlier turns of its conversation.
    while turns:
        _, turn = turns.popitem()
        if turn.usable:
            examples.append(_example(turn, turns, rejected, index))
    return list({digest(example): example for example in reversed(examples)}.values())


def _turns(events: Sequence[Event], index: TraceIndex) -> dict[int, _Turn]:
    """Feeds the index as it goes, since a rejection is about the replies that came before it."""
    turns: dict[str, _Turn] = {}
    #: By their own addresses, and by those of the gathers that they are in.
    replies_at: dict[str, list[_Turn]] = defaultdict(list)
    for event in events:
        index.take(event)
        if isinstance(event, ModelReplied):
            if not (call := index.model_call(event.path)):
                raise KeyError(event.path)
            usable = not event.message.get("cut_off")
            turn = turns[event.path] = _Turn(call.start, event.message, usable)
            for address in accumulate(event.path.split("."), "{}.{}".format):
                replies_at[address].append(turn)
        elif _rejects(event):
            # It has the next call's address. After a gather, it does not say which branch it means.
            scope, slash, ordinal = event.path.rpartition("/")
            before = f"{scope}{slash}{int(ordinal) - 1}" if ordinal.isdecimal() else ""
            for turn in replies_at.pop(before, ()):
                turn.usable = False
    return {turn.request.seq: turn for turn in turns.values()}


def _rejects(event: Event) -> bool:
    invalid = isinstance(event, ProgramEnded) and event.state == "invalid"
    return invalid or isinstance(event, ReplyRejected)


def _example(
    last: _Turn, waiting: dict[int, _Turn], rejected: dict[int, _Turn], index: TraceIndex
) -> JsonObject:
    """The conversation that ends with `last`. Its earlier turns are taken out of `waiting`."""
    messages = [*index.prompt(last.request), last.reply]
    learned, unused = {len(messages) - 1}, set()
    for request, shared in index.lineage(last.request):
        turn, at = waiting.get(request.seq), request.length
        fits = shared == at and request.tools == last.request.tools
        if turn and turn.usable and fits and _is_kept_form(messages[at], turn.reply):
            learned.add(at)
            del waiting[request.seq]
        elif request.seq in rejected and shared == at and messages[at]["role"] == "assistant":
            unused.add(at)
    # After a compaction, only its text tells that a reply was rejected.
    unused |= {
        at
        for at, message in enumerate(messages)
        if any(_is_kept_form(message, turn.reply) for turn in rejected.values())
    }
    example: JsonObject = {"messages": list(_chat(messages, learned, unused - learned, index))}
    if last.request.tools:
        example["tools"] = [_tool(tool) for tool in index.blobs[last.request.tools].content]
    return example


def _is_kept_form(message: JsonObject, reply: JsonObject) -> bool:
    """A history keeps a reply whole, or without the result that the model invented after it."""
    if message["role"] != "assistant" or message.get("tool_calls"):
        return message == reply
    return bool(message["content"]) and message["content"] in reply["content"]


def _chat(
    messages: Sequence[JsonObject], learned: set[int], unused: set[int], index: TraceIndex
) -> Iterator[JsonObject]:
    shown: list[str] = []
    skipping = False
    for at, message in enumerate(messages):
        role, images = message["role"], message.get("images", [])
        if skipping := (at in unused if role == "assistant" else skipping):
            continue
        if shown and role != "tool":  # only a user message can hold images
            yield {"role": "user", "content": _content("", shown, index)}
            shown = []
        item = {"role": role, "content": message["content"]}
        if role == "user":
            item["content"] = _content(message["content"], images, index)
        elif role == "tool":
            item["tool_call_id"] = message.get("tool_call_id")
            shown += images
        elif role == "assistant":
            if calls := message.get("tool_calls"):
                item["tool_calls"] = [_call(call) for call in calls]
            item["weight"] = int(at in learned)
        yield item


def _content(text: str, images: Sequence[str], index: TraceIndex) -> Json:
    if not images:
        return text
    blobs = [index.blobs[name] for name in images]
    urls = [f"data:{blob.media_type};base64,{blob.content}" for blob in blobs]
    words = [{"type": "text", "text": text}] if text else []
    return [*words, *({"type": "image_url", "image_url": {"url": url}} for url in urls)]


def _call(call: JsonObject) -> JsonObject:
    function = {"name": call["name"], "arguments": as_text(call["arguments"])}
    return {"id": call["id"], "type": "function", "function": function}


def _tool(tool: JsonObject) -> JsonObject:
    function = {name: tool[name] for name in ("name", "description", "parameters")}
    return {"type": "function", "function": function}
