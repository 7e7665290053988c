"""What is said to a model and by it."""

import base64
import os
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Literal, TypeAlias

from planloop.util.values import Json, JsonObject, digest, digest_bytes, dump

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


PDF = "application/pdf"

#: A file's path, its bytes, or its name and its bytes.
AttachmentLike: TypeAlias = str | os.PathLike[str] | bytes | tuple[str, bytes]


@dataclass(frozen=True, kw_only=True)
class Attachment:
    """A file that came with a task, as the text and images that any model can take."""

    name: str
    media_type: str
    text: str = ""
    images: tuple[bytes, ...] = ()
    #: The file itself, for a provider that takes it in place of those.
    pdf: bytes = b""

    @cached_property
    def shown(self) -> str:
        """Its part of a message's content."""
        count = f' images="{len(self.images)}"' if self.images else ""
        opening = f"<attachment name={dump(self.name)}{count}"
        text = self.text.strip().replace("</attachment", "<\\/attachment")
        return f"{opening}>\n{text}\n</attachment>" if text else f"{opening}/>"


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
    #: Attached PDFs, which `content` and `images` already show. The trace keeps them apart.
    pdfs: tuple[Attachment, ...] = ()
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
