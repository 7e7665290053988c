"""Writes OpenAI Responses requests. Each holds the whole history, so none needs a stored one."""

from collections.abc import Iterable, Sequence

from planloop.core.messages import Message, ToolCall
from planloop.core.model import Request
from planloop.core.tools import Tool
from planloop.models.api import Api, data_url, lower_cap, past_arguments, past_id, past_name
from planloop.models.responses_replies import ResponsesReader, text_of
from planloop.util.values import Json, JsonObject, dump

_LEAST_CAP = 16


class ResponsesApi(Api):
    reader = ResponsesReader
    history_field = "input"

    def _tool(self, tool: Tool) -> JsonObject:
        # Strict mode would make every optional argument a required one.
        named = {"type": "function", "name": tool.name, "description": tool.description}
        return named | {"parameters": tool.parameters, "strict": False}

    def _add_options(self, body: JsonObject, request: Request) -> None:
        if request.schema:
            form = {"type": "json_schema", "name": "reply", "schema": request.schema}
            body["text"] = (body.get("text") or {}) | {"format": form | {"strict": False}}
        if request.max_tokens:
            cap = lower_cap(body.get("max_output_tokens"), request.max_tokens)
            body["max_output_tokens"] = max(cap, _LEAST_CAP)

    def _history(self, messages: Sequence[Message]) -> Iterable[bytes]:
        return map(self._written, messages)

    def _items(self, message: Message) -> list[JsonObject]:
        if message.role == "tool":
            answered = {"type": "function_call_output", "call_id": past_id(message.tool_call_id)}
            return [answered | {"output": _content(message)}]
        if message.role != "assistant":
            return [{"type": "message", "role": message.role, "content": _content(message)}]
        calls = [_call(call) for call in message.tool_calls]
        items: list[JsonObject] = self._own(message.opaque).get("output") or []
        made = sum(item["type"] == "function_call" for item in items)
        # Reasoning is valid only with the items that followed it, so an edited reply loses it.
        if items and made == len(calls) and text_of(items) == message.content:
            left = iter(calls)
            return [i | next(left) if i["type"] == "function_call" else i for i in items]
        said = {"type": "message", "role": "assistant", "content": message.content}
        return [said, *calls] if message.content else calls


def _call(call: ToolCall) -> JsonObject:
    named = {"type": "function_call", "call_id": past_id(call.id), "name": past_name(call)}
    return named | {"arguments": dump(past_arguments(call))}


def _content(message: Message) -> Json:
    if not message.images:
        return message.content
    text = [{"type": "input_text", "text": message.content}] if message.content else []
    urls = map(data_url, message.images)
    return [*text, *({"type": "input_image", "image_url": url, "detail": "auto"} for url in urls)]
