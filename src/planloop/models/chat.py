"""The Chat Completions API, on any server that speaks it."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from urllib.parse import urlsplit, urlunsplit

from planloop.core.messages import Message, ToolCall, image_text, image_type
from planloop.core.model import Backend, Complete, Reply, Request, Traits, Warn
from planloop.core.values import Json, JsonObject, dump
from planloop.models.chat_replies import read_reply
from planloop.models.transport import Endpoint, open_endpoint

_CAPS = ("max_completion_tokens", "max_tokens")


class ChatBackend(Backend):
    traits = Traits(protocol="native")

    def __init__(self, model: str, base_url: str, params: JsonObject, key: str | None) -> None:
        parts = urlsplit(base_url)
        path = parts.path.rstrip("/").removesuffix("/chat/completions")
        # A query may hold a key, so the name leaves it out.
        self.name = f"chat:{model}@{urlunsplit((parts.scheme, parts.netloc, path, '', ''))}"
        self._url = urlunsplit(parts._replace(path=f"{path}/chat/completions", fragment=""))
        self._fixed = {"model": model} | params
        self._key = key

    @classmethod
    def parse(cls, spec: str, params: JsonObject, key: str | None) -> "ChatBackend":
        """Read `NAME@BASE_URL`. Raises ValueError."""
        model, _, rest = spec.partition("@http")
        parts = urlsplit(f"http{rest}")
        if not model or parts.scheme not in ("http", "https") or not parts.hostname:
            raise ValueError(
                "A chat model is chat:NAME@BASE_URL, such as chat:small@http://127.0.0.1:8080/v1."
            )
        if parts.username or parts.password:
            raise ValueError("Keep secrets out of the address: use PLANLOOP_API_KEY or api_key=.")
        _ = parts.port  # raises if it is not a port
        key = key and key.strip()
        if key and not (key.isascii() and key.isprintable()):
            raise ValueError("The API key holds a line break or another character that keys lack.")
        return cls(model, parts.geturl(), params, key)

    @asynccontextmanager
    async def connect(self, warn: Warn) -> AsyncIterator[Complete]:
        async with open_endpoint(self._url, self._key) as endpoint:
            yield lambda request: complete(endpoint, request, self._fixed, warn)


async def complete(endpoint: Endpoint, request: Request, fixed: JsonObject, warn: Warn) -> Reply:
    """Send one request. `fixed` holds the model's name and the user's parameters."""
    used_ids = {call.id for message in request.messages for call in message.tool_calls}
    reply = await endpoint.post(_body(request, fixed), lambda found: read_reply(found, used_ids))
    if _tools_were_dropped(request, reply):
        warn(
            "The server counted too few tokens to have shown the model its tools: its template "
            "probably has no place for them. Use the protocol text or json, or mark the model "
            "as small."
        )
    return reply


def _tools_were_dropped(request: Request, reply: Reply) -> bool:
    if not request.tools or reply.message.tool_calls or reply.input_tokens is None:
        return False
    if len(request.messages) > 2:  # later on, the history's own size would hide the gap
        return False
    text = sum(len(message.content) for message in request.messages)
    tools = sum(len(dump(tool.record)) for tool in request.tools)
    return reply.input_tokens < text / 4 + tools / 12


def _body(request: Request, fixed: JsonObject) -> JsonObject:
    body = fixed | {"messages": _messages(request.messages)}
    if request.tools:
        body["tools"] = [
            {
                "type": "function",
                "function": {
                    "name": t.name,
                    "description": t.description,
                    "parameters": t.parameters,
                },
            }
            for t in request.tools
        ]
    else:  # these are refused on a request without tools
        body.pop("tool_choice", None)
        body.pop("parallel_tool_calls", None)
    if request.schema:
        wanted = {"name": "reply", "schema": request.schema}
        body["response_format"] = {"type": "json_schema", "json_schema": wanted}
    if request.max_tokens:
        # A user who sets `max_tokens` has a server that knows only that older name.
        name = next((name for name in _CAPS if name in fixed), _CAPS[0])
        own = fixed.get(name)
        limited = isinstance(own, int) and 0 < own < request.max_tokens
        body[name] = own if limited else request.max_tokens
    return body


def _messages(messages: Sequence[Message]) -> list[JsonObject]:
    written: list[JsonObject] = []
    images: list[bytes] = []
    for index, message in enumerate(messages):
        written.append(_message(message))
        if message.role != "tool":
            continue
        # A tool message holds only text, so its images follow the last one as a user message.
        images += message.images
        if images and (index + 1 == len(messages) or messages[index + 1].role != "tool"):
            written.append({"role": "user", "content": _content("The tools' images:", images)})
            images = []
    return written


def _message(message: Message) -> JsonObject:
    if message.role == "tool":
        return {"role": "tool", "tool_call_id": message.tool_call_id, "content": message.content}
    written = {"role": message.role, "content": _content(message.content, message.images)}
    if message.tool_calls:
        written["tool_calls"] = [_call(call) for call in message.tool_calls]
    return written | dict(message.opaque or {})


def _call(call: ToolCall) -> JsonObject:
    # Servers parse past arguments, and broken ones would fail every later request.
    arguments = dump(call.arguments) if isinstance(call.arguments, dict) else "{}"
    function = {"name": call.name, "arguments": arguments}
    return {"id": call.id, "type": "function", "function": function} | dict(call.opaque or {})


def _content(text: str, images: Sequence[bytes]) -> Json:
    if not images:
        return text
    urls = [f"data:{image_type(image)};base64,{image_text(image)}" for image in images]
    parts = [{"type": "image_url", "image_url": {"url": url}} for url in urls]
    return [{"type": "text", "text": text}, *parts]
