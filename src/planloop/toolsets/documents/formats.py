"""Which files are documents, and which reader each one goes to."""

import re

from planloop.toolsets.documents.document import Document, UnreadableError
from planloop.toolsets.documents.html import read_html
from planloop.toolsets.documents.pdf import read_pdf
from planloop.toolsets.documents.text import read_text
from planloop.util.text import NotTextError, decode

MAX_TEXT_BYTES = 50_000_000
MAX_PDF_BYTES = 500_000_000


def _set(names: str) -> frozenset[str]:
    return frozenset(names.split())


_HTML = _set("html htm xhtml shtml")
_PROSE = _set("md markdown mdown mkd mdx qmd rmd txt text") | {""}
_ASSETS = _set(
    "png jpg jpeg gif webp avif heic bmp ico icns svg css scss less js mjs cjs map wasm "
    "woff woff2 ttf otf eot mp3 wav ogg flac m4a mp4 m4v mov avi mkv webm "
    "pyc pyo class o a so dll dylib exe lnk pem key p12 pfx"
)
_UNSUPPORTED = _set(
    "doc docx docm dot dotx xls xlsx xlsm ppt pptx odt ods odp rtf pages numbers epub mobi djvu "
    "xps chm ps eml msg mht mhtml one tif tiff zip tar gz tgz bz2 xz zst 7z rar"
)
_CLUTTER = _set("thumbs.db desktop.ini __macosx __pycache__ node_modules")

_PDF_START = re.compile(rb"\s*%PDF-\d")
_HTML_START = re.compile(r"\s*<(!doctype html|html)\b", re.IGNORECASE)


def extension(source: str) -> str:
    _, dot, last = source.rpartition(".")
    return last.lower() if dot and "/" not in last else ""


def is_hidden(name: str) -> bool:
    """Whether a file or folder is a program's own, such as `.git` or an editor's lock."""
    return name.startswith((".", "~$")) or name.endswith("~") or name.lower() in _CLUTTER


def is_asset(name: str) -> bool:
    return extension(name) in _ASSETS


def check_readable(source: str, size: int) -> None:
    """Refuse, without opening it, a file whose name or size rules it out."""
    kind = extension(source)
    if kind in _UNSUPPORTED:
        raise UnreadableError(f".{kind} files are not supported (text, Markdown, HTML and PDF are)")
    limit = MAX_PDF_BYTES if kind == "pdf" else MAX_TEXT_BYTES
    if size > limit:
        raise UnreadableError(f"it is over the limit of {limit // 1_000_000} MB")


def read_document(source: str, data: bytes) -> Document:
    kind = extension(source)
    try:
        if kind == "pdf" or _PDF_START.match(data):
            return read_pdf(data)
        if kind in _HTML:
            return read_html(data)
        text = decode(data)
    except NotTextError as error:
        raise UnreadableError(str(error)) from None
    if not kind and _HTML_START.match(text):
        return read_html(data)
    # Elsewhere, as in code and settings, a `#` starts a comment.
    return read_text(text, hash_headings=kind in _PROSE)
