"""Writes Chat Completions requests."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from planloop.core.messages import Message, ToolCall
from planloop.core.model import Request
from planloop.core.tools import Tool
from planloop.models.api import Api, data_url, kept, lower_cap, past_arguments, past_name
from planloop.models.chat_replies import ECHOED, ChatReader
from planloop.util.values import Json, JsonObject, dump

_CAPS = ("max_completion_tokens", "max_tokens")
# What Google documents for a call that its model did not sign.
_UNSIGNED = {"google": {"thought_signature": "skip_thought_signature_validator"}}


class ChatApi(Api):
    reader = ChatReader

    def fit_schema(self, schema: JsonObject) -> JsonObject | None:
        # Self-hosted servers take any root.
        return super().fit_schema(schema) if self._preset.vendor else schema

    def _tool(self, tool: Tool) -> JsonObject:
        function = {"name": tool.name, "description": tool.description}
        return {"type": "function", "function": function | {"parameters": tool.parameters}}

    def _add_options(self, body: JsonObject, request: Request) -> None:
        if request.on_text:
            body.setdefault("stream_options", {"include_usage": True})
        if request.schema:
            wanted = {"name": "reply", "schema": request.schema}
            body["response_format"] = {"type": "json_schema", "json_schema": wanted}
        if request.max_tokens:
            # A user who sets `max_tokens` has a server that knows only that older name.
            name = next((name for name in _CAPS if name in body), self._preset.cap)
            body[name] = lower_cap(body.get(name), request.max_tokens)

    def _history(self, messages: Sequence[Message]) -> Iterable[bytes]:
        turns: list[Message] = []
        for message in _with_tool_images(messages):
            last = turns[-1] if turns else None
            # Many chat templates refuse two turns of one role in a row.
            if last and last.role == message.role != "tool" and not last.tool_calls:
                turns[-1] = kept(message, f"after {last.id}", partial(_joined, last, message))
            else:
                turns.append(message)
        return map(self._written, turns)

    def _items(self, message: Message) -> list[JsonObject]:
        item: JsonObject = {"role": message.role, "content": _content(message)}
        if message.role == "tool":
            item["tool_call_id"] = message.tool_call_id
        item |= {name: value for name, value in self._own(message.opaque).items() if name in ECHOED}
        if message.tool_calls:
            item["tool_calls"] = [self._call(call) for call in message.tool_calls]
            if self._preset.demands == "signature":
                item["tool_calls"][0].setdefault("extra_content", _UNSIGNED)
            elif self._preset.demands == "reasoning":
                item.setdefault("reasoning_content", "")
        return [item]

    def _call(self, call: ToolCall) -> JsonObject:
        function = {"name": past_name(call), "arguments": dump(past_arguments(call))}
        item = {"id": call.id, "type": "function", "function": function}
        extra = self._own(call.opaque).get("extra_content")
        return item | {"extra_content": extra} if extra else item


def _with_tool_images(messages: Sequence[Message]) -> Iterator[Message]:
    """A tool message holds only text, so its images follow the last one as a user message."""
    shown: list[Message] = []
    for message in messages:
        if shown and message.role != "tool":
            yield from shown
            shown = []
        yield message
        if message.images and message.role == "tool":
            shown.append(kept(message, "its images", partial(_images_of, message)))
    yield from shown


def _images_of(result: Message) -> Message:
    return Message("user", f"Images from the call {result.tool_call_id}:", images=result.images)


def _joined(first: Message, second: Message) -> Message:
    text = "\n\n".join(filter(None, [first.content, second.content]))
    return replace(second, content=text, images=first.images + second.images)


def _content(message: Message) -> Json:
    if not message.images or message.role != "user":
        return message.content
    text = [{"type": "text", "text": message.content}] if message.content else []
    urls = map(data_url, message.images)
    return [*text, *({"type": "image_url", "image_url": {"url": url}} for url in urls)]
