"""Which files are documents, and the readers of text, Markdown, reStructuredText and PDF."""

import re
import threading
from collections.abc import Iterator
from contextlib import closing
from typing import Any

from planloop.toolsets.documents.document import Document, Heading, UnreadableError
from planloop.toolsets.documents.html import read_html
from planloop.util.text import NotTextError, clean, decode

# PDFium is not thread-safe, even between documents, so every object is also closed under this lock.
_PDFIUM = threading.Lock()

_PLACEHOLDER_TITLE = re.compile(r"^(untitled|microsoft \w+ - |document\d*$)|\.\w{3,4}$", re.I)
_LEADER = re.compile(r" ?(?:\. ?){6,}")
_CONTENTS_LINE = re.compile(r"^.* … \d+$", re.MULTILINE)
_LIGATURES = str.maketrans({"ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl"})


def read_pdf(data: bytes) -> Document:
    with _PDFIUM:
        import pypdfium2

        try:
            with closing(pypdfium2.PdfDocument(data)) as pdf:
                title = _title(pdf)
                pages = [_page_text(pdf, number) for number in range(len(pdf))]
        except pypdfium2.PdfiumError as error:
            locked = (pypdfium2.raw.FPDF_ERR_PASSWORD, pypdfium2.raw.FPDF_ERR_SECURITY)
            if error.err_code in locked:
                raise UnreadableError("the PDF is encrypted and needs a password") from None
            raise UnreadableError("it is damaged, or is not a PDF") from None
    if not any(pages):
        raise UnreadableError("the PDF has no text (if it is a scan, run OCR on it)")
    lost = [str(number) for number, text in enumerate(pages, 1) if text is None]
    listed = ", ".join(lost[:10]) + (f" and {len(lost) - 10} more" if lost[10:] else "")
    missing = f"no text on scanned or damaged page{'s' * (len(lost) > 1)} {listed}" if lost else ""
    text = _LEADER.sub(" … ", "\n\n".join(filter(None, pages)))
    # A line of a table of contents is a link in all but name.
    links = [line.span() for line in _CONTENTS_LINE.finditer(text)]
    return Document(text, title, links=links, missing=missing)


def _title(pdf: Any) -> str:
    try:
        title = clean(pdf.get_metadata_value("Title")).strip()
    except UnicodeError:
        return ""
    return "" if _PLACEHOLDER_TITLE.search(title) else title


def _page_text(pdf: Any, number: int) -> str | None:
    """A page's text, which is empty if the page is blank and None if it is scanned or damaged."""
    import pypdfium2

    try:
        with closing(pdf[number]) as page, closing(page.get_textpage()) as layer:
            # U+FFFE stands for a hyphen that broke a word over two lines.
            text = clean(layer.get_text_range().replace("\ufffe", "")).translate(_LIGATURES).strip()
            images = page.get_objects(filter=[pypdfium2.raw.FPDF_PAGEOBJ_IMAGE])
            return text or ("" if next(images, None) is None else None)
    except pypdfium2.PdfiumError:
        return None


_FRONT_MATTER = re.compile(r"---[ \t]*\n(\w[\w-]*:.{0,5000}?\n)(?:---|\.\.\.)[ \t]*\n", re.DOTALL)
_TITLE_FIELD = re.compile(r"^title:(.+)$", re.MULTILINE)
_STRUCTURE = re.compile(
    r"^(?: {0,3}(?P<fence>```+(?=[^`\n]*$)|~~~+).*"
    r"|(?P<hashes>#{1,6})[ \t]+(?P<after>\S.{0,200})"
    r"|(?<![^\n]\n)(?:[=*#-]{3,}\n)?(?P<above>\S.{0,200})\n(?P<rule>[=*^~-])(?P=rule){2,}[ \t]*)$",
    re.MULTILINE,
)
_MARKUP = re.compile(r":[a-z]+:(?=`)|`|\*\*|\s#+\s*$")


def read_text(text: str, *, hash_headings: bool) -> Document:
    front = _FRONT_MATTER.match(text)
    headings = list(_headings(text, front.end() if front else 0, hash_headings))
    if front and (field := _TITLE_FIELD.search(front[1])):
        return Document(text, field[1].strip(" \t\"'"), headings)
    # A first heading that has peers names only its own section.
    leads = headings and all(other.level > headings[0].level for other in headings[1:])
    return Document(text, headings[0].text if leads else "", headings)


def _headings(text: str, start: int, hash_headings: bool) -> Iterator[Heading]:
    fence = ""
    rules: list[str] = []  # an underline's level is its order of appearance
    for match in _STRUCTURE.finditer(text, start):
        if fence:
            if match[0].rstrip().endswith(fence):
                fence = ""
        elif match["fence"]:
            fence = match["fence"]
        elif match["hashes"] and hash_headings:
            yield Heading(*match.span(), len(match["hashes"]), _MARKUP.sub("", match["after"]))
        elif match["rule"]:
            if match["rule"] not in rules:
                rules.append(match["rule"])
            level = rules.index(match["rule"]) + 1
            yield Heading(*match.span(), level, _MARKUP.sub("", match["above"]))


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
