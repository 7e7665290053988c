"""Which files are documents, and the readers of text, Markdown and reStructuredText."""

import re
from collections.abc import Iterator
from dataclasses import replace

from planloop.toolsets.documents.document import Document, Heading, UnreadableError
from planloop.toolsets.documents.html import read_html
from planloop.toolsets.documents.office import read_office
from planloop.toolsets.documents.pdf import read_pdf
from planloop.toolsets.documents.tables import csv_table, markdown_tables
from planloop.util.isolation import Overwhelmed, isolated
from planloop.util.text import NotTextError, decode
from planloop.util.workbooks import COMPOUND, ZIP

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
#: For a PDF or an Office file, which is mostly pictures.
MAX_BINARY_BYTES = 500_000_000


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
    "doc docm dot dotx ppt pptm potx ppsx odt odp rtf pages numbers epub mobi djvu "
    "xps chm ps eml msg mht mhtml one tif tiff zip tar gz tgz bz2 xz zst 7z rar"
)
_OFFICE = _set("docx pptx xlsx xlsm xlsb xls ods")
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
        raise UnreadableError(f".{kind} files are not supported (save it as PDF or .docx)")
    limit = MAX_BINARY_BYTES if kind in ("pdf", *_OFFICE) else MAX_TEXT_BYTES
    if size > limit:
        raise UnreadableError(f"it is over the limit of {limit // 1_000_000} MB")


def read_document(source: str, data: bytes) -> Document:
    kind = extension(source)
    try:
        if kind == "pdf" or _PDF_START.match(data):
            return isolated(read_pdf, data)
        # Programs export HTML and CSV under the name .xls.
        if kind in _OFFICE and (kind != "xls" or data.startswith((ZIP, COMPOUND))):
            return isolated(read_office, kind, data)
        if kind in _HTML:
            return read_html(data)
        text = decode(data)
    except (NotTextError, Overwhelmed) as error:
        raise UnreadableError(str(error)) from None
    if kind in ("", "xls") and _HTML_START.match(text):
        return read_html(data)
    if kind in ("csv", "tsv", "xls"):
        return Document(text, tables=[csv_table(text)])
    # Elsewhere, as in code and settings, a `#` starts a comment.
    document = read_text(text, hash_headings=kind in _PROSE)
    return replace(document, tables=markdown_tables(text)) if kind in _PROSE else document
