"""The Anthropic Messages API: its replies, the schemas that it takes, and its requests."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import dropwhile, groupby, takewhile

from planloop.core.messages import Attachment, Message, ToolCall, image_text, image_type
from planloop.core.model import ContextFull, Request
from planloop.core.tools import Tool
from planloop.models.api import (
    Api,
    array,
    lower_cap,
    past_arguments,
    past_id,
    past_name,
    with_tool_images,
)
from planloop.models.providers import Tokens
from planloop.models.replies import (
    ENDED_EARLY,
    CapRefused,
    PassingFault,
    Reader,
    Reading,
    number,
    refusal,
)
from planloop.models.schemas import as_parameters
from planloop.models.transport import Endpoint
from planloop.util.schemas import tidy
from planloop.util.values import Json, JsonObject, dump, encode

# The field that each kind of delta has its piece in, and the block's field that it adds to.
_DELTAS = {
    "text_delta": ("text", "text"),
    "thinking_delta": ("thinking", "thinking"),
    "signature_delta": ("signature", "signature"),
    "input_json_delta": ("partial_json", "input"),
}

_CUT_OFF = ("max_tokens", "pause_turn")
_KEPT = ("type", "enum", "const", "required", "description")
# Without these a schema would mean something else, not just allow more.
_UNFIT = {"prefixItems", "patternProperties"}
VERSION = "2026-10-21"
#: The API demands a cap, and thinking counts against it.
DEFAULT_CAP = 16384
_LEAST_CAP = 1024
# Above this a reply may take over ten minutes, and the API wants it streamed.
_MOST_UNSTREAMED = 21333
_PROMPT = encode({"role": "user", "content": "Go on."})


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
        if reason not in (None, "end_turn", "stop_sequence", "tool_use", *_CUT_OFF):
            raise PassingFault(f"The server left the reply unfinished, as {reason!r:.60}.")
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
            cut_off=reason in _CUT_OFF,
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


class _Unfit(Exception):
    pass


def strict_schema(schema: JsonObject) -> JsonObject | None:
    """The schema with its objects closed, or None if that would rule out replies that it allows."""
    try:
        return _strict(tidy(schema))
    except _Unfit:
        return None


def _strict(node: Json) -> JsonObject:
    if not isinstance(node, dict) or node.keys() & _UNFIT:
        raise _Unfit
    rest = dict(node)
    fitted = {name: rest.pop(name) for name in _KEPT if name in rest}
    for name, known_as in (("anyOf", "anyOf"), ("oneOf", "anyOf"), ("allOf", "allOf")):
        if name in rest:
            fitted[known_as] = [_strict(option) for option in rest.pop(name)]
    if not fitted.keys() - {"description", "required"}:
        raise _Unfit
    kind = fitted.get("type")
    kinds = kind if isinstance(kind, list) else [kind]
    if "object" in kinds:
        if rest.pop("additionalProperties", "properties" not in rest) is not False:
            raise _Unfit
        fields = {name: _strict(field) for name, field in rest.pop("properties", {}).items()}
        fitted |= {"properties": fields, "additionalProperties": False}
    if "array" in kinds:
        fitted["items"] = _strict(rest.pop("items", None))
    if rest:  # bounds and formats are refused, but the model can still read them
        fitted["description"] = f"{fitted.get('description', '')} {dump(rest)}".strip()
    return fitted


class AnthropicApi(Api):
    reader = AnthropicReader
    path = "/messages"
    _default_cap = DEFAULT_CAP

    @staticmethod
    def base_path(given: str) -> str:
        # Anthropic's clients take a base without the version, so that is what servers publish.
        return given.removesuffix("/v1") + "/v1"

    @staticmethod
    def headers(key: str | None, *, hosted: bool) -> dict[str, str]:
        headers = Api.headers(key, hosted=hosted) | {"anthropic-version": VERSION}
        # Some other servers know only the header of the earlier versions.
        return headers | {"x-api-key": key} if key and not hosted else headers

    def fit_schema(self, schema: JsonObject) -> JsonObject | None:
        return strict_schema(schema)

    def _tool(self, tool: Tool) -> JsonObject:
        schema = as_parameters(tool.parameters)
        return {"name": tool.name, "description": tool.description, "input_schema": schema}

    async def ask(self, endpoint: Endpoint, request: Request) -> Reading:
        """A server that refuses our own cap, as against the user's, is offered a lower one."""
        cap = self._default_cap
        while True:
            try:
                return await super().ask(endpoint, request)
            except CapRefused:
                is_ours = not request.max_tokens and "max_tokens" not in self._fixed
                if not is_ours or cap <= _LEAST_CAP:
                    self._default_cap = DEFAULT_CAP  # the prompt was at fault
                    raise
                self._default_cap = cap = cap // 2

    def _add_options(self, body: JsonObject, request: Request) -> None:
        body["max_tokens"] = cap = _cap(body, request.max_tokens, self._default_cap)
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
        turns = with_tool_images(dropwhile(_is_system, messages), lambda result: result.is_error)
        said = [(message.role == "assistant", self._written(message)) for message in turns]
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
        images = () if message.is_error else message.images  # a failed result takes only text
        blocks = [*map(_document, message.pdfs), *_text(message.content), *map(_image, images)]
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


def _cap(body: JsonObject, asked: int | None, default: int) -> int:
    own, thinking = body.get("max_tokens"), body.get("thinking")
    # The cap must be above a thinking budget.
    budget = thinking.get("budget_tokens") if isinstance(thinking, dict) else None
    spare = budget if isinstance(budget, int) else 0
    if asked:
        return lower_cap(own, asked + spare)
    return own if isinstance(own, int) else default + spare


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


def _document(pdf: Attachment) -> JsonObject:
    source = {"type": "base64", "media_type": pdf.media_type, "data": image_text(pdf.pdf)}
    return {"type": "document", "source": source, "title": pdf.name}


def _call(call: ToolCall) -> JsonObject:
    named = {"type": "tool_use", "id": past_id(call.id), "name": past_name(call)}
    return named | {"input": past_arguments(call)}
