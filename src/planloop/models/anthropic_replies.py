"""Reads Anthropic Messages replies, streamed or whole."""

from collections import defaultdict

from planloop.core.messages import Message
from planloop.core.model import ContextFull, Request
from planloop.models.faults import PassingFault
from planloop.models.prices import Tokens
from planloop.models.reading import ENDED_EARLY, Reader, Reading, number, refusal
from planloop.util.values import Json, JsonObject

# The field that each kind of delta has its piece in, and the block's field that it adds to.
_DELTAS = {
    "text_delta": ("text", "text"),
    "thinking_delta": ("thinking", "thinking"),
    "signature_delta": ("signature", "signature"),
    "input_json_delta": ("partial_json", "input"),
}


class AnthropicReader(Reader):
    noun = "a message"

    def __init__(self, request: Request, model: str) -> None:
        super().__init__(request, model)
        self._blocks: dict[int, JsonObject] = {}
        self._pieces: defaultdict[tuple[int, str], list[str]] = defaultdict(list)
        self._ending: JsonObject = {}
        self._usage: JsonObject = {}

    def _take(self, document: JsonObject) -> Json:
        kind = document.get("type", "message")
        if kind == "content_block_delta" and document["delta"]["type"] in _DELTAS:
            source, field = _DELTAS[document["delta"]["type"]]
            piece = document["delta"][source]
            self._pieces[document["index"], field].append(piece)
            return piece if field == "text" else None
        if kind == "content_block_start":
            block = self._blocks[document["index"]] = document["content_block"]
            return block.get("text")
        if kind == "message":
            self._blocks, self._ending = dict(enumerate(document["content"])), document
        elif kind == "message_delta":
            self._ending = document["delta"]
        # A stream's counts are running totals, and one that has not changed may be null.
        usage = (document["message"] if kind == "message_start" else document).get("usage")
        self._usage |= {name: count for name, count in (usage or {}).items() if count is not None}
        self.done = self.done or kind in ("message", "message_stop")
        return None

    def _finish(self) -> Reading:
        reason = self._ending.get("stop_reason")
        if not reason and not (self.done and self._blocks):
            raise PassingFault(ENDED_EARLY)
        if reason == "refusal":
            raise refusal((self._ending.get("stop_details") or {}).get("explanation"))
        if reason == "model_context_window_exceeded":
            raise ContextFull("The model's context window filled up before its reply ended.")
        if reason == "schema_enforcement_failed":
            raise PassingFault("The model's reply did not follow its schema.")
        for (index, field), pieces in self._pieces.items():
            block, text = self._blocks[index], "".join(pieces)
            if text:
                block[field] = text if field == "input" else (block.get(field) or "") + text
        blocks = list(self._blocks.values())
        calls = tuple(
            self._call(block.get("id"), block.get("name"), block.get("input"))
            for block in blocks
            if block["type"] == "tool_use"
        )
        needed = any(block["type"] not in ("text", "tool_use") for block in blocks)
        message = Message(
            "assistant",
            text_of(blocks),
            tool_calls=calls,
            cut_off=reason in ("max_tokens", "pause_turn"),
            opaque=self._signed({"blocks": blocks} if needed else {}),
        )
        return Reading(message, _tokens(self._usage))


def text_of(blocks: list[JsonObject]) -> str:
    return "".join(block["text"] for block in blocks if block["type"] == "text")


def _tokens(usage: JsonObject) -> Tokens:
    """Anthropic's `input_tokens` leaves out what the cache read and wrote."""
    fresh, cached = number(usage, "input_tokens"), number(usage, "cache_read_input_tokens")
    written = number(usage, "cache_creation_input_tokens") or 0
    for_an_hour = number(usage.get("cache_creation"), "ephemeral_1h_input_tokens") or 0
    read = None if fresh is None else fresh + (cached or 0) + written
    return Tokens(read, number(usage, "output_tokens"), cached, written, for_an_hour)
