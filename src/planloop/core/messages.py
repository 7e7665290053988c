"""What is said to a model and by it."""

import base64
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Literal

from planloop.util.values import Json, JsonObject, digest, digest_bytes

MAX_IMAGE_BYTES = 20 * 1024 * 1024

_SIGNATURES = {b"\x89PNG\r\n\x1a\n": "image/png", b"\xff\xd8\xff": "image/jpeg"}
_SIGNATURES |= {b"GIF87a": "image/gif", b"GIF89a": "image/gif"}


def image_type(data: bytes) -> str | None:
    """The media type of a PNG, JPEG, GIF or WebP file, else None."""
    if data[:4] == b"RIFF" and data[8:12] == b"WEBP":
        return "image/webp"
    return next((kind for start, kind in _SIGNATURES.items() if data.startswith(start)), None)


def image_id(data: bytes) -> str:
    return digest_bytes(data)


def image_text(data: bytes) -> str:
    return base64.b64encode(data).decode("ascii")


@dataclass(frozen=True)
class ToolCall:
    """A native tool call. `arguments` stays text when the model's JSON could not be read."""

    id: str
    name: str
    arguments: JsonObject | str
    opaque: Json = None


@dataclass(frozen=True)
class Message:
    """One turn of a conversation with a model."""

    role: Literal["system", "user", "assistant", "tool"]
    content: str = ""
    _: KW_ONLY
    images: tuple[bytes, ...] = ()
    tool_calls: tuple[ToolCall, ...] = ()
    tool_call_id: str | None = None
    is_error: bool = False
    #: On a reply: it reached an output limit, so its end is missing.
    cut_off: bool = False
    #: A provider's own blocks (reasoning, signatures), which go back to it untouched.
    opaque: Json = None

    def __post_init__(self) -> None:
        if self.role not in ("system", "user", "assistant", "tool"):
            raise ValueError(f"A role is system, user, assistant or tool, not {self.role!r}.")
        if not isinstance(self.content, str):
            raise TypeError(f"A message's content is text, not {type(self.content).__name__}.")

    @cached_property
    def record(self) -> JsonObject:
        """The form in which a trace keeps it, with images by id and defaults left out."""
        optional = {
            "images": [image_id(image) for image in self.images],
            "tool_calls": [vars(call) for call in self.tool_calls],
            "tool_call_id": self.tool_call_id,
            "is_error": self.is_error,
            "cut_off": self.cut_off,
            "opaque": self.opaque,
        }
        return {"role": self.role, "content": self.content} | {
            name: value for name, value in optional.items() if value
        }

    @cached_property
    def id(self) -> str:
        return digest(self.record)

    @cached_property
    def words(self) -> int:
        """A floor on its tokens: no tokenizer in use spends less than one on a word."""
        return len(self.content.split())
