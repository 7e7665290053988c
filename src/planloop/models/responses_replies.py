"""Reads OpenAI Responses replies, streamed or whole."""

from planloop.core.messages import Message
from planloop.core.model import ModelError, Request
from planloop.models.faults import PassingFault
from planloop.models.reading import ENDED_EARLY, FILTERED, Reader, Reading, openai_tokens, refusal
from planloop.util.values import Json, JsonObject

_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed")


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
