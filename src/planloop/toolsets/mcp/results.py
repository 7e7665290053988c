"""Reads a server's reply to a call."""

import base64

from mcp import types

from planloop.core.messages import MAX_IMAGE_BYTES, image_type
from planloop.core.results import MAY_HAVE_WORKED, ErrorKind, ToolResult, failure
from planloop.util.values import as_text, is_blank


def failed(text: str, kind: ErrorKind, *, read_only: bool) -> ToolResult:
    """A call that was sent. A server does not say how far a write had come when it failed."""
    if read_only:
        return failure(text, kind, effect="none")
    return failure(f"{text}\n{MAY_HAVE_WORKED}", kind, effect="unknown")


def read_result(reply: types.CallToolResult, *, read_only: bool) -> ToolResult:
    parts = [_read_block(block) for block in reply.content]
    text = "\n".join(part for part in parts if isinstance(part, str))
    images = tuple(part for part in parts if isinstance(part, bytes))
    data = reply.structured_content
    if reply.is_error:
        text = text.strip() or as_text(data or "The tool failed, and gave no reason.")
        return failed(text, ErrorKind.TOOL_ERROR, read_only=read_only)
    if data is None:
        return ToolResult(text or None, images=images)
    # Structured content is an object, so servers wrap even nothing: {"result": []}.
    hollow = isinstance(data, dict) and all(map(is_blank, data.values())) and not images
    return ToolResult(data, text=text, images=images, outcome="empty" if hollow else "ok")


def _read_block(block: types.ContentBlock) -> str | bytes:
    """Its text or its image. What a model cannot take is named, so that it is not missed."""
    content = block.resource if isinstance(block, types.EmbeddedResource) else block
    if isinstance(content, types.TextContent | types.TextResourceContents):
        return content.text
    if isinstance(content, types.ResourceLink):
        return f"[{content.name}]({content.uri})"
    try:
        data = base64.b64decode(
            content.blob if isinstance(content, types.BlobResourceContents) else content.data
        )
    except ValueError:
        return "[Left out: damaged data.]"
    if image_type(data) and len(data) <= MAX_IMAGE_BYTES:
        return data
    return f"[Left out: {len(data):,} bytes of {content.mime_type or 'binary data'}.]"
