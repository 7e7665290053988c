"""Reads the text of an HTML page, without its scripts, styles and navigation."""

import re
import unicodedata
from collections.abc import Mapping

from planloop.toolsets.documents.document import Document, Heading, UnreadableError
from planloop.util.text import clean, decode

_DECLARED = re.compile(
    rb"<(?:meta[^<>]{1,200}?charset|\?xml[^<>]{1,200}?encoding)\s*=\s*[\"']?\s*([\w-]+)",
    re.IGNORECASE,
)
_DROPPED_TAGS = {"script", "style", "nav", "template", "svg", "noscript", "iframe", "select"}
_DROPPED_ROLES = {"navigation", "search", "menu", "menubar"}
_DROPPED_CLASSES = {"headerlink", "nav", "navbar", "navigation", "breadcrumb", "breadcrumbs"}

# A term with an id is an entry of a reference page or glossary, and so is a heading too.
_LEVELS = {f"h{level}": level for level in range(1, 7)}
_ENTRY_LEVEL = 7

# What parts an element from the text around it. Where several meet, the last in _GAPS wins.
_GAPS = ("", " ", " | ", "\n", "\n\n")
_GAP = re.compile(r"\s*")
_GAP_AROUND = {
    tag: _GAPS.index(gap)
    for gap, tags in {
        " ": "button label img input textarea",
        " | ": "td th",
        "\n": "br div li tr dt dd caption figcaption summary legend address center",
        "\n\n": "p pre blockquote ul ol dl table hr section article aside header footer main "
        "figure form details h1 h2 h3 h4 h5 h6",
    }.items()
    for tag in tags.split()
}


def read_html(data: bytes) -> Document:
    from lxml import etree

    declared = _DECLARED.search(data, 0, 8192)
    markup = decode(data, declared=declared[1].decode() if declared else None)
    if not markup.strip():
        return Document("")
    # Events, not a tree: a tree has a greatest depth, which unclosed tags soon reach.
    parser = etree.HTMLParser(target=_Page(), encoding="utf-8", huge_tree=True)
    try:
        document: Document = etree.fromstring(markup.encode(), parser)
    except etree.LxmlError as error:
        raise UnreadableError(f"its HTML is damaged ({error})") from None
    if not document.text:
        raise UnreadableError("the page has no text outside its scripts and navigation")
    return document


class _Page:
    """Receives the parser's events and writes the text."""

    def __init__(self) -> None:
        self._parts: list[str] = []
        self._length = 0
        self._gap = 0
        self._title = ""
        self._headings: list[Heading] = []
        self._links: list[tuple[int, int]] = []
        self._tables: list[tuple[int, int]] = []
        #: Where each open table's first row starts, and whether it has heading cells.
        self._open_tables: list[tuple[int, bool]] = []
        # For each open element: what it is to us, and the length and part at which it began.
        self._open: list[tuple[str, int, int]] = []
        self._inside = dict.fromkeys(("dropped", "title", "pre", "heading", "link", "main", ""), 0)
        self._had_main = False

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        kind = "dropped" if self._inside["dropped"] else self._kind(tag, attributes)
        self._open.append((kind, self._length, len(self._parts)))
        self._inside[kind] += 1
        self._had_main |= kind == "main"
        if tag == "table":
            self._open_tables.append((-1, False))
        elif tag in ("th", "td") and self._open_tables and self._open_tables[-1][0] < 0:
            self._open_tables[-1] = self._length, tag == "th"
        if kind != "dropped":
            self._gap = max(self._gap, _GAP_AROUND.get(tag, 0))

    def _kind(self, tag: str, attributes: Mapping[str, str]) -> str:
        if tag in _DROPPED_TAGS or self._is_furniture(tag, attributes):
            return "dropped"
        if tag in ("title", "pre", "main"):
            return tag
        if tag in _LEVELS or (tag == "dt" and "id" in attributes):
            return "" if self._inside["heading"] else "heading"
        if tag == "a" and "href" in attributes:
            return "" if self._inside["link"] else "link"
        return "main" if attributes.get("role") == "main" else ""

    def _is_furniture(self, tag: str, attributes: Mapping[str, str]) -> bool:
        if tag in ("html", "body"):
            return False
        classes = attributes.get("class", "").split()
        if tag == "footer" or "footer" in classes:
            # It may hold what a reader wants, unless the page says that its content is elsewhere.
            return self._had_main and not self._inside["main"]
        return attributes.get("role") in _DROPPED_ROLES or not _DROPPED_CLASSES.isdisjoint(classes)

    def end(self, tag: str) -> None:
        if not self._open:
            return
        kind, start, part = self._open.pop()
        self._inside[kind] -= 1
        if tag == "table" and self._open_tables:
            top, has_header = self._open_tables.pop()
            if (
                has_header
                and top < self._length
                and not (self._tables and self._tables[-1][0] >= top)
            ):
                self._tables.append((top, self._length))
        if kind == "link":
            self._links.append((start, self._length))
        elif kind == "heading" and (text := "".join(self._parts[part:]).strip()):
            level = _LEVELS.get(tag, _ENTRY_LEVEL)
            self._headings.append(Heading(start, self._length, level, text))
        if kind != "dropped":
            self._gap = max(self._gap, _GAP_AROUND.get(tag, 0))

    def data(self, text: str) -> None:
        if self._inside["dropped"] or not text:
            return
        if self._inside["title"]:
            self._title += text
        elif self._inside["pre"]:
            self._write(text)
        else:
            if text[0].isspace():
                self._gap = self._gap or 1
            if words := text.split():
                self._write(" ".join(words))
                self._gap = int(text[-1].isspace())

    def _write(self, text: str) -> None:
        if self._parts:
            text = _GAPS[self._gap] + text
            if unicodedata.combining(text[0]):  # an accent written as an entity comes separately
                self._length -= len(self._parts[-1])
                text = unicodedata.normalize("NFC", self._parts.pop() + text)
        self._parts.append(text)
        self._length += len(text)
        self._gap = 0

    def close(self) -> Document:
        title = " ".join(clean(self._title).split())
        first = next((heading.text for heading in self._headings if heading.level == 1), "")
        # A <title> is often the first heading with the site's name added.
        if first and (not title or first in title):
            title = first
        text = "".join(self._parts)
        tables = [
            (top + len(gap[0]), end) for top, end in self._tables if (gap := _GAP.match(text, top))
        ]
        return Document(text or title, title, self._headings, self._links, tables)
