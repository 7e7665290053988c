"""Reads Chat Completions replies, streamed or whole, as servers really send them."""

from itertools import count

from planloop.core.lenient import Unreadable, read_whole
from planloop.core.messages import Message, ToolCall
from planloop.core.model import ModelError, Reply
from planloop.core.values import Json, JsonObject, as_text, shorten
from planloop.models.faults import PassingFault

# Reasoning that a server wants back with the history.
_ECHOED = ("reasoning_content", "reasoning_details")


def read_reply(documents: list[Json], used_ids: set[str]) -> Reply:
    """Read a completion, or the chunks of one. Each call gets an id that is not in `used_ids`."""
    try:
        return _read(documents, set(used_ids))
    except (AttributeError, TypeError, KeyError, IndexError):
        raise PassingFault("The server's reply is not a chat completion.") from None


def _read(documents: list[Json], used_ids: set[str]) -> Reply:
    choices = [document["choices"][0] for document in documents if document.get("choices")]
    if not choices:
        raise PassingFault("The server's reply has no choices.")
    finish = next((c["finish_reason"] for c in choices if c.get("finish_reason")), None)
    if "delta" in choices[0] and not finish:
        raise PassingFault("The reply's stream ended early.")
    said = _merged(choices) if "delta" in choices[0] else choices[0]["message"]
    if finish == "content_filter":
        raise ModelError("The provider's content filter blocked the reply.")
    if finish == "error":
        raise PassingFault("The server failed while it was writing the reply.")
    if said.get("refusal"):
        raise ModelError(f"The model refused: {shorten(as_text(said['refusal']), 300)}")

    message = Message(
        "assistant",
        _text(said.get("content")),
        tool_calls=tuple(_call(call, used_ids) for call in said.get("tool_calls") or ()),
        cut_off=finish == "length",
        opaque={name: said[name] for name in _ECHOED if said.get(name)} or None,
    )
    usage: JsonObject = next((d["usage"] for d in reversed(documents) if d.get("usage")), {})
    read, written = _count(usage, "prompt_tokens"), _count(usage, "completion_tokens")
    if read is not None and written is not None:  # some count reasoning only in the total
        written = max(written, (_count(usage, "total_tokens") or 0) - read)
    cached = _count(usage.get("prompt_tokens_details") or {}, "cached_tokens")
    return Reply(message, read, cached, written)


def _count(usage: JsonObject, name: str) -> int | None:
    number = usage.get(name)
    return number if type(number) is int and number >= 0 else None


def _text(content: Json) -> str:
    if isinstance(content, list):
        return "".join(part["text"] for part in content if part.get("type") == "text")
    return as_text(content) if content else ""


def _call(call: JsonObject, used_ids: set[str]) -> ToolCall:
    name = as_text(call.get("id") or "")
    if not name or name in used_ids:
        name = next(made for n in count(len(used_ids)) if (made := f"call_{n}") not in used_ids)
    used_ids.add(name)
    function = call["function"]
    opaque = {"extra_content": call["extra_content"]} if call.get("extra_content") else None
    tool = as_text(function.get("name") or "unnamed")
    return ToolCall(name, tool, _arguments(function.get("arguments")), opaque)


def _arguments(given: Json) -> JsonObject | str:
    value = given
    try:
        for _ in range(2):  # some servers encode them twice
            if isinstance(value, str):
                value = read_whole(value) if value.strip() else None
    except Unreadable:
        return as_text(given)
    return {} if value is None else value if isinstance(value, dict) else as_text(given)


def _merged(choices: list[JsonObject]) -> JsonObject:
    """The message that a stream's deltas add up to."""
    said: JsonObject = {}
    calls: list[JsonObject] = []
    for delta in (choice.get("delta") or {} for choice in choices):
        for name in ("content", "refusal", *_ECHOED):
            if delta.get(name):
                said[name] = said[name] + delta[name] if name in said else delta[name]
        for part in delta.get("tool_calls") or ():
            call, function = _call_for(part, calls), part.get("function") or {}
            call |= {name: part[name] for name in ("id", "extra_content") if part.get(name)}
            call["function"]["name"] = call["function"]["name"] or function.get("name")
            call["function"]["arguments"] += as_text(function.get("arguments") or "")
    return said | {"tool_calls": calls}


def _call_for(part: JsonObject, calls: list[JsonObject]) -> JsonObject:
    """The call that a delta continues: by its index, or else by its id, or else the last."""
    index, name = part.get("index"), part.get("id")
    starts_one = index is None and not name and (part.get("function") or {}).get("name")
    for call in () if starts_one else reversed(calls):
        if index in (None, call["index"]) and (not name or call.get("id", name) == name):
            return call
    calls.append({"index": index, "function": {"name": None, "arguments": ""}})
    return calls[-1]
