"""What the writers of every API's requests share."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import ClassVar, TypeVar

from planloop.core.messages import PDF, Attachment, Message, ToolCall, image_text, image_type
from planloop.core.model import Request
from planloop.core.tools import Tool
from planloop.models.providers import PRESETS, Preset
from planloop.models.replies import Reader, Reading
from planloop.models.transport import Endpoint
from planloop.util.values import Json, JsonObject, digest, encode

T = TypeVar("T")

_READ_PDFS = ("openai", "anthropic", "openrouter")


class Api(ABC):
    """One provider's way of writing a request, for one model.

    `fixed` goes with every request: the model's name and the user's parameters.
    """

    reader: ClassVar[type[Reader]]
    #: What follows the base address.
    path: ClassVar[str]
    #: The field that holds the conversation.
    history_field: ClassVar[str] = "messages"

    def __init__(self, model: str, fixed: JsonObject, preset: Preset = PRESETS["chat"]) -> None:
        self._model, self._fixed, self._preset = model, fixed, preset
        self._form = f"written for {preset.api} {preset.demands} {model}"

    @staticmethod
    def base_path(given: str) -> str:
        return given

    @staticmethod
    def headers(key: str | None, *, hosted: bool) -> dict[str, str]:
        return {"Authorization": f"Bearer {key}"} if key else {}

    @property
    def needs_object(self) -> bool:
        """Whether a reply's schema must have an object at its root, and no tuple."""
        return True

    def fit_schema(self, schema: JsonObject) -> JsonObject | None:
        """A reply's schema in a form that the API takes, or None if it has none."""
        return schema

    def with_pdfs(self, request: Request, hosted: bool) -> list[Message]:
        """A vendor that reads PDFs gets them in place of their text and their pages' images."""
        is_native = hosted and self._preset.vendor in _READ_PDFS
        return [
            (_without_extracts(one) if is_native else replace(one, pdfs=())) if one.pdfs else one
            for one in request.messages
        ]

    async def ask(self, endpoint: Endpoint, request: Request) -> Reading:
        """Send one request, whose schema already fits."""
        body = dict(self._fixed)
        if request.tools:
            body["tools"] = [self._tool(tool) for tool in request.tools]
        else:  # these are refused on a request without tools
            body.pop("tool_choice", None)
            body.pop("parallel_tool_calls", None)
        if request.on_text:
            body["stream"] = True
        else:
            body.pop("stream_options", None)
        self._add_options(body, request)
        history = array(self._history(request.messages))
        data = b'{"%b":%b,%b' % (self.history_field.encode(), history, encode(body)[1:])
        return await endpoint.post(
            data, lambda: self.reader(request, self._model), "stream" in body, request.has_fallback
        )

    @abstractmethod
    def _tool(self, tool: Tool) -> JsonObject:
        """A tool's definition."""

    @abstractmethod
    def _add_options(self, body: JsonObject, request: Request) -> None:
        """Add the output cap, the schema and whatever else the API needs."""

    @abstractmethod
    def _history(self, messages: Sequence[Message]) -> Iterable[bytes]:
        """The conversation's items, as JSON."""

    @abstractmethod
    def _items(self, message: Message) -> list[JsonObject]:
        """What one message becomes."""

    def _written(self, message: Message) -> bytes:
        """A message's items as JSON with commas between, made once however often it is sent."""
        known: bytes | None = vars(message).get(self._form)  # the usual case, without a closure
        return known or kept(message, self._form, lambda: encode(self._items(message))[1:-1])

    def _own(self, opaque: Json) -> JsonObject:
        """Opaque blocks, unless another model made them."""
        ours = isinstance(opaque, dict) and opaque.get("model", self._model) == self._model
        return opaque if ours else {}


def _without_extracts(message: Message) -> Message:
    text, pages = message.content, {image for pdf in message.pdfs for image in pdf.images}
    for pdf in message.pdfs:
        text = text.replace(pdf.shown, replace(pdf, text="", images=()).shown, 1)
    return replace(message, content=text, images=tuple(i for i in message.images if i not in pages))


def pdf_fields(pdf: Attachment) -> JsonObject:
    """As both of OpenAI's APIs name them."""
    return {"filename": pdf.name, "file_data": f"data:{PDF};base64,{image_text(pdf.pdf)}"}


def kept(message: Message, name: str, make: Callable[[], T]) -> T:
    """A value made from a message. Like a cached property, it lives as long as the message."""
    held = vars(message)
    if name not in held:
        held[name] = make()
    value: T = held[name]
    return value


def with_tool_images(
    messages: Iterable[Message], is_text_only: Callable[[Message], bool]
) -> Iterator[Message]:
    """Where a tool's result holds only text, its images follow the last one as a user message."""
    shown: list[Message] = []
    for message in messages:
        if shown and message.role != "tool":
            yield from shown
            shown = []
        yield message
        if message.images and message.role == "tool" and is_text_only(message):
            shown.append(kept(message, "its images", partial(_images_of, message)))
    yield from shown


def _images_of(result: Message) -> Message:
    return Message("user", f"Images from the call {result.tool_call_id}:", images=result.images)


def array(items: Iterable[bytes]) -> bytes:
    return b"[%b]" % b",".join(filter(None, items))


def lower_cap(own: Json, asked: int) -> int:
    """The lower of the user's output cap and a request's."""
    return own if isinstance(own, int) and 0 < own < asked else asked


def data_url(image: bytes) -> str:
    return f"data:{image_type(image)};base64,{image_text(image)}"


def past_id(call_id: str | None) -> str:
    """A call's id in the form that the strictest API takes: another server may have made it."""
    return call_id if call_id and re.fullmatch(r"[\w-]{1,64}", call_id, re.A) else digest(call_id)


def past_name(call: ToolCall) -> str:
    """A name that the model made up can hold characters that would fail every later request."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", call.name)[:64]


def past_arguments(call: ToolCall) -> JsonObject:
    """Servers parse past arguments, and broken ones would fail every later request."""
    return call.arguments if isinstance(call.arguments, dict) else {}
