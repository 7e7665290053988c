"""Reads Chat Completions replies, streamed or whole, as servers really send them."""

from planloop.core.messages import Message, ToolCall
from planloop.core.model import ModelError, Request
from planloop.models.faults import PassingFault
from planloop.models.reading import ENDED_EARLY, FILTERED, Reader, Reading, openai_tokens, refusal
from planloop.util.values import Json, JsonObject, as_text

#: Reasoning that a server wants back with the history.
ECHOED = ("reasoning_content", "reasoning_details", "extra_content")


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
        if self._ending == "error":
            raise PassingFault("The server failed while it was writing the reply.")
        if self._whole is None and not self._ending:
            raise PassingFault(ENDED_EARLY if self._deltas else "The reply has no choices.")
        said = _merged(self._deltas) if self._whole is None else self._whole
        if said.get("refusal"):
            raise refusal(said["refusal"])
        message = Message(
            "assistant",
            _text(said.get("content")),
            tool_calls=tuple(map(self._read_call, said.get("tool_calls") or ())),
            cut_off=self._ending == "length",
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
