"""Writes Anthropic Messages requests."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import dropwhile, groupby, takewhile

from planloop.core.messages import Message, ToolCall, image_text, image_type
from planloop.core.model import Request
from planloop.core.tools import Tool
from planloop.models.anthropic_replies import AnthropicReader, text_of
from planloop.models.anthropic_schemas import strict_schema
from planloop.models.api import Api, array, lower_cap, past_arguments, past_id, past_name
from planloop.util.values import JsonObject, encode

VERSION = "2026-10-21"
#: The API demands a cap, and thinking counts against it.
DEFAULT_CAP = 16384
# Above this a reply may take over ten minutes, and the API wants it streamed.
_MOST_UNSTREAMED = 21333
_PROMPT = encode({"role": "user", "content": "Go on."})


class AnthropicApi(Api):
    reader = AnthropicReader

    @staticmethod
    def headers(key: str | None, *, hosted: bool) -> dict[str, str]:
        headers = Api.headers(key, hosted=hosted) | {"anthropic-version": VERSION}
        # Some other servers know only the header of the earlier versions.
        return headers | {"x-api-key": key} if key and not hosted else headers

    def fit_schema(self, schema: JsonObject) -> JsonObject | None:
        return strict_schema(schema)

    def _tool(self, tool: Tool) -> JsonObject:
        return {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}

    def _add_options(self, body: JsonObject, request: Request) -> None:
        body["max_tokens"] = cap = _cap(body, request.max_tokens)
        if cap > _MOST_UNSTREAMED:
            body["stream"] = True
        if request.schema:
            form = {"type": "json_schema", "schema": request.schema}
            body["output_config"] = (body.get("output_config") or {}) | {"format": form}
        # This mark moves with the history's end. The system prompt's lets other runs share it.
        caching = body.pop("cache_control", {"type": "ephemeral"})
        mark = {"cache_control": caching} if caching else {}
        body |= mark
        system = "\n\n".join(message.content for message in takewhile(_is_system, request.messages))
        if system.strip():
            body["system"] = [{"type": "text", "text": system} | mark]

    def _history(self, messages: Sequence[Message]) -> Iterator[bytes]:
        """Turns that alternate, and that start and end with the user's."""
        said = [(m.role == "assistant", self._written(m)) for m in dropwhile(_is_system, messages)]
        said = [pair for pair in said if pair[1]]
        if said and said[0][0]:
            yield _PROMPT
        for by_model, group in groupby(said, key=lambda pair: pair[0]):
            role = b"assistant" if by_model else b"user"
            yield b'{"role":"%b","content":%b}' % (role, array(blocks for _, blocks in group))
        if not said or said[-1][0]:
            yield _PROMPT

    def _items(self, message: Message) -> list[JsonObject]:
        if message.role == "assistant":
            return self._reply_blocks(message)
        blocks = [*_text(message.content), *map(_image, message.images)]
        if message.role != "tool":
            return blocks
        result = {"type": "tool_result", "tool_use_id": past_id(message.tool_call_id)}
        failed = {"is_error": True} if message.is_error else {}
        return [result | failed | {"content": blocks or "(no output)"}]

    def _reply_blocks(self, message: Message) -> list[JsonObject]:
        calls = [_call(call) for call in message.tool_calls]
        blocks: list[JsonObject] = self._own(message.opaque).get("blocks") or []
        made = sum(block["type"] == "tool_use" for block in blocks)
        if blocks and made == len(calls) and text_of(blocks) == message.content:
            return list(_in_order(blocks, iter(calls)))
        # An edited reply keeps its thinking, which is tied only to what came before it.
        thinking = takewhile(lambda block: block["type"].endswith("thinking"), blocks)
        said = [*_text(message.content), *calls]
        return [*thinking, *said] if said else []


def _cap(body: JsonObject, asked: int | None) -> int:
    own, thinking = body.get("max_tokens"), body.get("thinking")
    # The cap must be above a thinking budget.
    budget = thinking.get("budget_tokens") if isinstance(thinking, dict) else None
    spare = budget if isinstance(budget, int) else 0
    if asked:
        return lower_cap(own, asked + spare)
    return own if isinstance(own, int) else DEFAULT_CAP + spare


def _in_order(blocks: Iterable[JsonObject], calls: Iterator[JsonObject]) -> Iterator[JsonObject]:
    for block in blocks:
        if block["type"] == "tool_use":
            yield block | next(calls)
        elif block["type"] != "text" or block["text"].strip():
            yield block


def _is_system(message: Message) -> bool:
    return message.role == "system"


def _text(text: str) -> list[JsonObject]:
    """The API refuses a blank block."""
    return [{"type": "text", "text": text}] if text.strip() else []


def _image(image: bytes) -> JsonObject:
    source = {"type": "base64", "media_type": image_type(image), "data": image_text(image)}
    return {"type": "image", "source": source}


def _call(call: ToolCall) -> JsonObject:
    named = {"type": "tool_use", "id": past_id(call.id), "name": past_name(call)}
    return named | {"input": past_arguments(call)}
