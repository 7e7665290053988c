"""The OpenAI Responses API. Each request holds the whole history, so none needs a stored one."""

from collections.abc import Iterable, Sequence

from planloop.core.messages import Message, ToolCall
from planloop.core.model import ModelError, Request
from planloop.core.tools import Tool
from planloop.models.api import (
    Api,
    data_url,
    lower_cap,
    past_arguments,
    past_id,
    past_name,
    pdf_fields,
)
from planloop.models.replies import (
    ENDED_EARLY,
    FILTERED,
    PassingFault,
    Reader,
    Reading,
    openai_tokens,
    refusal,
)
from planloop.models.schemas import as_parameters
from planloop.util.values import Json, JsonObject, dump

_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed")

_LEAST_CAP = 16


class ResponsesReader(Reader):
    noun = "a response"

    def __init__(self, request: Request, model: str) -> None:
        super().__init__(request, model)
        self._response: JsonObject = {}
        self._streamed: list[JsonObject] = []
        self._answering = False

    def _take(self, document: JsonObject) -> Json:
        kind = document.get("type")
        if kind == "response.output_text.delta":
            return document["delta"]
        if kind == "response.output_item.added":
            if document["item"].get("phase") == "final_answer" and not self._answering:
                self._answering, self._offset = True, 0  # it takes the commentary's place
        elif kind == "response.output_item.done":
            self._streamed.append(document["item"])
        elif kind in _LAST_EVENTS:
            self._response, self.done = document["response"], True
        elif kind is None:
            self._response, self.done = document, True
        return None

    def _finish(self) -> Reading:
        if not self._response:
            raise PassingFault(ENDED_EARLY)
        response, status = self._response, self._response.get("status") or "completed"
        if (response.get("incomplete_details") or {}).get("reason") == "content_filter":
            raise ModelError(FILTERED)
        if status not in ("completed", "incomplete"):
            raise PassingFault(f"The server left the reply unfinished, as {status!r}.")
        items = self._output()
        for part in _parts(items):
            if part["type"] == "refusal":
                raise refusal(part.get("refusal"))
        calls = tuple(
            self._call(item.get("call_id"), item.get("name"), item.get("arguments"))
            for item in items
            if item["type"] == "function_call"
        )
        needed = any(item["type"] == "reasoning" or item.get("phase") for item in items)
        message = Message(
            "assistant",
            text_of(items),
            tool_calls=calls,
            cut_off=status == "incomplete",
            opaque=self._signed({"output": items} if needed else {}),
        )
        tokens = openai_tokens(response.get("usage"), "input_tokens", "output_tokens")
        return Reading(message, tokens)

    def _output(self) -> list[JsonObject]:
        # The finished items of a stream hold the whole reasoning. Its last event may hold none.
        listed = self._response.get("output") or []
        items = list(listed if len(listed) > len(self._streamed) else self._streamed)
        if not items and self._response.get("status") != "incomplete":
            raise PassingFault("The server's reply has no output.")
        while items and items[-1]["type"] == "reasoning":  # refused with nothing after it
            items.pop()
        return items


def text_of(items: list[JsonObject]) -> str:
    """The reply's text, without the commentary if there is a final answer."""
    final = [item for item in items if item.get("phase") == "final_answer"]
    return "".join(part["text"] for part in _parts(final or items) if part["type"] == "output_text")


def _parts(items: list[JsonObject]) -> list[JsonObject]:
    return [part for item in items if item["type"] == "message" for part in item["content"]]


class ResponsesApi(Api):
    reader = ResponsesReader
    path = "/responses"
    history_field = "input"

    def _tool(self, tool: Tool) -> JsonObject:
        # Strict mode would make every optional argument a required one.
        named = {"type": "function", "name": tool.name, "description": tool.description}
        return named | {"parameters": as_parameters(tool.parameters), "strict": False}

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
    if not message.images and not message.pdfs:
        return message.content
    text = [{"type": "input_text", "text": message.content}] if message.content else []
    urls = map(data_url, message.images)
    files = [{"type": "input_file"} | pdf_fields(pdf) for pdf in message.pdfs]
    return [
        *files,
        *text,
        *({"type": "input_image", "image_url": url, "detail": "auto"} for url in urls),
    ]
