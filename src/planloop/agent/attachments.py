"""The files that come with a task: reads them, fits them to the prompt, and offers them whole."""

import os
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path, PureWindowsPath

from planloop.agent.setup import SetupError
from planloop.core.messages import PDF, Attachment, AttachmentLike, image_type
from planloop.core.results import ErrorKind, ToolError, ToolResult
from planloop.core.tools import Tool, make_tool, tool
from planloop.strategies.context_window import shared_out
from planloop.toolsets.documents.document import UnreadableError
from planloop.util.isolation import Overwhelmed, isolated
from planloop.util.text import NotTextError, decode
from planloop.util.workbooks import ZIP

MAX_FILES = 20
MAX_SCANS = 20
MAX_BYTES = 20_000_000
MAX_TOTAL_BYTES = 50_000_000
#: The most text that goes in a prompt, however large the model's window.
MAX_SHOWN_CHARACTERS = 200_000

_KINDS = "An attachment is a PDF, a PNG, JPEG, GIF or WebP image, an Office file, or text."


def read_attachments(given: Iterable[AttachmentLike]) -> tuple[Attachment, ...]:
    """Raises SetupError, naming the file."""
    if isinstance(given, str | bytes | os.PathLike) or not isinstance(given, Iterable):
        raise TypeError('attachments= takes a list, such as ["receipt.pdf"].')
    items = list(given)
    if len(items) > MAX_FILES:
        raise SetupError(f"A run takes at most {MAX_FILES} attachments, not {len(items)}.")
    files: dict[str, bytes] = {}
    for number, item in enumerate(items, 1):
        name, data = _load(item, f"attachment-{number}")
        if len(data) > MAX_BYTES:
            raise SetupError(f"The attachment {name} is over the limit of {_mb(MAX_BYTES)}.")
        files[_unused(name, files)] = data
        if sum(map(len, files.values())) > MAX_TOTAL_BYTES:
            raise SetupError(
                f"The attachments are over the limit of {_mb(MAX_TOTAL_BYTES)} in all."
            )
    return tuple(_read(name, data) for name, data in files.items())


def _mb(size: int) -> str:
    return f"{size // 1_000_000} MB"


def _unused(name: str, taken: Collection[str]) -> str:
    names = (name if number == 1 else f"{number}-{name}" for number in range(1, len(taken) + 2))
    return next(one for one in names if one not in taken)


def _load(item: AttachmentLike, unnamed: str) -> tuple[str, bytes]:
    match item:
        case bytes():
            return unnamed, item
        case (str(name), bytes(data)):
            # An upload's name is the sender's to choose, and some browsers send a whole path.
            return " ".join(PureWindowsPath(name).name.split())[-200:] or unnamed, data
        case str() | os.PathLike():
            path = Path(item).expanduser()
            try:
                with path.open("rb") as file:
                    return path.name, file.read(MAX_BYTES + 1)
            except (OSError, ValueError) as error:
                why = error.strerror if isinstance(error, OSError) else error
                raise SetupError(f"The attachment {path!s:.200} cannot be read: {why}.") from None
    raise TypeError(
        f"An attachment is a path, bytes, or a pair of a name and bytes, not {type(item).__name__}."
    )


def _read(name: str, data: bytes) -> Attachment:
    """By its content, since a name can be wrong or missing."""
    if not data:
        raise SetupError(f"The attachment {name} is empty.")
    if kind := image_type(data):
        return Attachment(name=name, media_type=kind, images=(data,))
    if data.lstrip().startswith(b"%PDF-") or name.lower().endswith(".pdf"):
        return _read_pdf(name, data)
    from planloop.toolsets.documents.formats import read_document

    try:
        text = read_document(name, data).text if data.startswith(ZIP) else decode(data)
    except (NotTextError, UnreadableError) as error:
        raise SetupError(f"The attachment {name} cannot be read: {error}. {_KINDS}") from None
    return Attachment(name=name, media_type="text/plain", text=text)


def _read_pdf(name: str, data: bytes) -> Attachment:
    from planloop.toolsets.documents.pdf import read_with_scans

    try:
        document, scans = isolated(read_with_scans, data, MAX_SCANS + 1)
    except (UnreadableError, Overwhelmed) as error:
        raise SetupError(f"The attachment {name} cannot be read: {error}.") from None
    if len(scans) > MAX_SCANS:
        raise SetupError(f"The attachment {name} has over {MAX_SCANS} scanned pages.")
    return Attachment(name=name, media_type=PDF, text=document.text, images=tuple(scans), pdf=data)


def fitted(attachments: Sequence[Attachment], context_tokens: int | None) -> list[Attachment]:
    """With their text cut to about half of the model's window, at three characters a token."""
    room = min((context_tokens or MAX_SHOWN_CHARACTERS) * 3 // 2, MAX_SHOWN_CHARACTERS)
    texts = shared_out([one.text for one in attachments], room)
    return [
        one if text == one.text else replace(one, text=text, pdf=b"")
        for one, text in zip(attachments, texts, strict=True)
    ]


def reading_tool(attachments: Sequence[Attachment], taken: Collection[str]) -> Tool:
    by_name = {one.name: one for one in attachments}

    @tool(read_only=True, returns=str)
    async def read_attachment(name: str) -> ToolResult:
        """The whole text of an attachment, or its image, for code or a model to work on."""
        if (found := by_name.get(name)) is None:
            known = f"There is no attachment {name!r}. They are: {', '.join(by_name)}."
            raise ToolError(known, kind=ErrorKind.NOT_FOUND)
        return ToolResult(found.text or None, images=found.images)

    made = make_tool(read_attachment)
    while made.name in taken:
        made = replace(made, name=f"{made.name}_")
    return made
