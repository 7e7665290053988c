"""The Chat Completions API: its replies, as servers really send them, and its requests."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

from planloop.core.messages import Message, ToolCall
from planloop.core.model import ModelError, Request
from planloop.core.tools import Tool
from planloop.models.api import (
    Api,
    data_url,
    kept,
    lower_cap,
    past_arguments,
    past_name,
    pdf_fields,
    with_tool_images,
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
from planloop.util.values import Json, JsonObject, as_text, dump

#: Reasoning that a server wants back with the history.
ECHOED = ("reasoning_content", "reasoning_details", "extra_content")

# The words that servers have for a normal end. With any other, the text may be only a part.
_WHOLE = {"", "stop", "tool_calls", "function_call", "eos", "eos_token", "stop_sequence"}
_WHOLE |= {"end_turn", "tool_use", "tool_call", "complete"}
_CUT_OFF = ("length", "max_tokens", "model_length")
_CAPS = ("max_completion_tokens", "max_tokens")
# What Google documents for a call that its model did not sign.
_UNSIGNED = {"google": {"thought_signature": "skip_thought_signature_validator"}}


class ChatReader(Reader):
    noun = "a chat completion"

    def __init__(self, request: Request, model: str) -> None:
        super().__init__(request, model)
        self._whole: JsonObject | None = None
        self._deltas: list[JsonObject] = []
        self._ending: Json = None
        self._usage: Json = None

    def _take(self, document: JsonObject) -> Json:
        self._usage = document.get("usage") or self._usage
        # With `n` above 1, the other choices' deltas come in the same stream.
        firsts = (choice for choice in document.get("choices") or () if not choice.get("index"))
        choice: JsonObject = next(firsts, {})
        self._ending = self._ending or choice.get("finish_reason")
        if choice.get("message") is not None:
            self._whole = choice["message"]
        elif choice:
            self._deltas.append(choice.get("delta") or {})
            return _text(self._deltas[-1].get("content"))
        return None

    def _finish(self) -> Reading:
        if self._ending == "content_filter":
            raise ModelError(FILTERED)
        ending = as_text(self._ending or "").lower()
        if ending not in (*_WHOLE, *_CUT_OFF):
            raise PassingFault(f"The server left the reply unfinished, as {ending!r:.60}.")
        if self._whole is None and not self._ending:
            raise PassingFault(ENDED_EARLY if self._deltas else "The reply has no choices.")
        said = _merged(self._deltas) if self._whole is None else self._whole
        if said.get("refusal"):
            raise refusal(said["refusal"])
        message = Message(
            "assistant",
            _text(said.get("content")),
            tool_calls=tuple(map(self._read_call, said.get("tool_calls") or ())),
            cut_off=ending in _CUT_OFF,
            opaque=self._signed({name: said[name] for name in ECHOED if said.get(name)}),
        )
        return Reading(message, openai_tokens(self._usage, "prompt_tokens", "completion_tokens"))

    def _read_call(self, call: JsonObject) -> ToolCall:
        function, extra = call["function"], call.get("extra_content")
        opaque = self._signed({"extra_content": extra} if extra else {})
        return self._call(call.get("id"), function.get("name"), function.get("arguments"), opaque)


def _text(content: Json) -> str:
    if isinstance(content, list):
        return "".join(part["text"] for part in content if part.get("type") == "text")
    return as_text(content) if content else ""


def _merged(deltas: list[JsonObject]) -> JsonObject:
    """The message that a stream's deltas add up to."""
    said: JsonObject = {
        name: "".join(_text(delta.get(name)) for delta in deltas)
        for name in ("content", "refusal", "reasoning_content")
    }
    calls: list[JsonObject] = []
    details: list[JsonObject] = []
    for delta in deltas:
        said["extra_content"] = delta.get("extra_content") or said.get("extra_content")
        for part in delta.get("reasoning_details") or ():
            _add_detail(part, details)
        for part in delta.get("tool_calls") or ():
            call, function = _call_for(part, calls), part.get("function") or {}
            call |= {name: part[name] for name in ("id", "extra_content") if part.get(name)}
            call["function"]["name"] = call["function"]["name"] or function.get("name")
            call["function"]["arguments"] += as_text(function.get("arguments") or "")
    return said | {"tool_calls": calls, "reasoning_details": details}


def _add_detail(part: JsonObject, details: list[JsonObject]) -> None:
    """A signature covers a whole block of reasoning, so the block's pieces are put together."""
    field = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(part.get("type", ""))
    last = details[-1] if details else {}
    if field and all(last.get(name) == part.get(name) for name in ("type", "index")):
        text = (last.get(field) or "") + (part.get(field) or "")
        last |= {name: value for name, value in part.items() if value} | {field: text}
    else:
        details.append(part)


def _call_for(part: JsonObject, calls: list[JsonObject]) -> JsonObject:
    """The call that a delta continues: by its index, or else by its id, or else the last."""
    index, name = part.get("index"), part.get("id")
    starts_one = index is None and not name and (part.get("function") or {}).get("name")
    for call in () if starts_one else reversed(calls):
        if index in (None, call["index"]) and (not name or call.get("id", name) == name):
            return call
    calls.append({"index": index, "function": {"name": None, "arguments": ""}})
    return calls[-1]


class ChatApi(Api):
    reader = ChatReader
    path = "/chat/completions"

    @property
    def needs_object(self) -> bool:
        return bool(self._preset.vendor)  # self-hosted servers take any root

    def _tool(self, tool: Tool) -> JsonObject:
        function = {"name": tool.name, "description": tool.description}
        return {
            "type": "function",
            "function": function | {"parameters": as_parameters(tool.parameters)},
        }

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
        for message in with_tool_images(messages, lambda _: True):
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


def _joined(first: Message, second: Message) -> Message:
    text = "\n\n".join(filter(None, [first.content, second.content]))
    return replace(
        second, content=text, images=first.images + second.images, pdfs=first.pdfs + second.pdfs
    )


def _content(message: Message) -> Json:
    if not (message.images or message.pdfs) or message.role != "user":
        return message.content
    text = [{"type": "text", "text": message.content}] if message.content else []
    urls = map(data_url, message.images)
    files = [{"type": "file", "file": pdf_fields(pdf)} for pdf in message.pdfs]
    return [*files, *text, *({"type": "image_url", "image_url": {"url": url}} for url in urls)]
