"""Reads Word, Excel and PowerPoint files."""

import io
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from planloop.toolsets.documents.document import Document, Heading, UnreadableError
from planloop.toolsets.documents.tables import header_among
from planloop.util.text import clean
from planloop.util.workbooks import has_blank_formulas, read_sheets, require_openable

_W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_A = "{http://schemas.openxmlformats.org/drawingml/2006/main}"
_P = "{http://schemas.openxmlformats.org/presentationml/2006/main}"
_MATH = "{http://schemas.openxmlformats.org/officeDocument/2006/math}"
# A second copy for older programs, and text that a tracked change has taken away.
_LEFT_OUT = ("{*}Fallback", f"{_W}moveFrom", f"{_W}del")
_MARKS = {f"{_W}tab": "\t", f"{_W}br": "\n", f"{_W}cr": "\n", f"{_W}noBreakHyphen": "-"}
_BESIDE = ("header", "footer", "footnotes", "endnotes", "comments")
_EMBEDDED = ("oleObject", "package", "aFChunk")


class _Text:
    """Builds a document, block by block."""

    def __init__(self) -> None:
        self._blocks: list[str] = []
        self._length = 0
        self._headings: list[Heading] = []
        self._tables: list[tuple[int, int]] = []

    def add(self, text: str, level: int = 0) -> None:
        if text := clean(text).strip():
            if level:
                self._headings.append(Heading(self._length, self._length + len(text), level, text))
            self._blocks.append(text)
            self._length += len(text) + 2

    def add_table(self, rows: Iterable[Sequence[str]]) -> None:
        cells = [[" ".join(cell.split()).replace("|", "\\|") for cell in row] for row in rows]
        cells = [row for row in cells if any(row)]
        lines = [f"| {' | '.join(row)} |" for row in cells]
        top = header_among(cells)
        self.add("\n".join(" ".join(filter(None, row)) for row in cells[:top]))
        start = self._length
        self.add("\n".join(lines[top:]))
        self._tables += [(start, self._length - 2)] if lines else []

    def document(self, missing: Iterable[str] = ()) -> Document:
        if not self._blocks:
            raise UnreadableError("it has no text (any that is in its pictures needs OCR)")
        levels = [heading.level for heading in self._headings]
        leads = levels and levels[0] < min(levels[1:], default=levels[0] + 1)
        title = self._headings[0].text if leads else ""
        text, lost = "\n\n".join(self._blocks), "; ".join(dict.fromkeys(missing))
        return Document(text, title, self._headings, tables=self._tables, missing=lost)


def read_office(kind: str, data: bytes) -> Document:
    try:
        require_openable(data)
        if kind not in ("docx", "pptx"):
            return _read_workbook(data)
    except ValueError as error:
        raise UnreadableError(str(error)) from None
    try:
        return _read_docx(data) if kind == "docx" else _read_pptx(data)
    except (UnreadableError, MemoryError):
        raise
    except Exception:  # the libraries raise whatever a missing or broken part leads to
        raise UnreadableError(
            f"it is damaged, or is not a .{kind} file in the usual form"
        ) from None


def _read_workbook(data: bytes) -> Document:
    text = _Text()
    for sheet in (sheet for sheet in read_sheets(data) if sheet.rows):
        text.add(sheet.name if sheet.is_visible else f"{sheet.name} (hidden)", level=1)
        text.add_table(row for _, row in sheet.rows)
    blank = "some formulas have no value (open it in a spreadsheet program, and save it)"
    return text.document([blank] if has_blank_formulas(data) else [])


def _read_docx(data: bytes) -> Document:
    import docx
    from lxml import etree

    document, text = docx.Document(io.BytesIO(data)), _Text()
    levels = {style.style_id: _level_of(style.name or "") for style in document.styles}
    beside = [_xml(part) for part in _related(document.part, _BESIDE)]
    for root in (document.element.body, *beside):
        etree.strip_elements(root, *_LEFT_OUT, with_tail=False)
        for block in _outermost(root, (f"{_W}p", f"{_W}tbl")):
            if block.tag == f"{_W}tbl":
                text.add_table(map(_cells, _outermost(block, (f"{_W}tr",))))
            else:
                style = block.find(f"{_W}pPr/{_W}pStyle")
                text.add(
                    _words(block), 0 if style is None else levels.get(style.get(f"{_W}val"), 0)
                )
    return text.document(_add_drawings(text, document.part))


def _level_of(style: str) -> int:
    """The built-in styles have these names in the file, whatever language shows them."""
    found = re.fullmatch(r"heading (\d)|title", style.lower())
    return int(found[1] or 0) + 1 if found else 0


def _outermost(element: Any, tags: Sequence[str]) -> Iterator[Any]:
    """Controls, links and tracked insertions wrap what they hold."""
    for child in element:
        yield from [child] if child.tag in tags else _outermost(child, tags)


def _words(element: Any) -> str:
    if element.tag in (f"{_W}t", f"{_MATH}t"):
        return str(element.text or "")
    inner = "".join(_words(child) for child in element if child.tag != f"{_W}pPr")
    return f"\n{inner}\n" if element.tag == f"{_W}p" else _MARKS.get(element.tag, inner)


def _cells(row: Any) -> list[str]:
    cells = []
    for cell in _outermost(row, (f"{_W}tc",)):
        span = cell.find(f"{_W}tcPr/{_W}gridSpan")
        cells += [
            _words(cell),
            *[""] * (0 if span is None else min(int(span.get(f"{_W}val")), 64) - 1),
        ]
    return cells


def _read_pptx(data: bytes) -> Document:
    import pptx

    text, missing = _Text(), []
    for number, slide in enumerate(pptx.Presentation(io.BytesIO(data)).slides, 1):
        title = slide.shapes.title
        named = f": {' '.join(_drawn_text(title.element).split())}" if title is not None else ""
        text.add(f"Slide {number}{named}".removesuffix(": "), level=1)
        notes = slide.notes_slide.notes_placeholder if slide.has_notes_slide else None
        for block in _outermost(slide.element, (f"{_A}tbl", f"{_P}txBody")):
            if block.tag == f"{_A}tbl":
                rows = block.iter(f"{_A}tr")
                text.add_table([_drawn_text(cell) for cell in row.iter(f"{_A}tc")] for row in rows)
            elif title is None or block.getparent() is not title.element:
                text.add(_drawn_text(block))
        missing += _add_drawings(text, slide.part)
        if notes is not None and (said := _drawn_text(notes.element).strip()):
            text.add(f"Notes: {said}")
    return text.document(missing)


def _drawn_text(element: Any) -> str:
    pieces = (one.iter(f"{_A}t", f"{_A}br", f"{_MATH}t") for one in element.iter(f"{_A}p"))
    lines = ("".join("\n" if p.tag == f"{_A}br" else p.text or "" for p in line) for line in pieces)
    return "\n".join(filter(None, lines))


def _add_drawings(text: _Text, part: Any) -> list[str]:
    """Add diagrams' words and charts' numbers. Returns what else there is, which is not read."""
    for drawing in map(_xml, _related(part, ("diagramData", "chart"))):
        text.add(_drawn_text(drawing))
        for series in drawing.iter("{*}ser"):
            name, labels, values = (
                [str(one.text) for kind in kinds for one in series.iterfind(f"{{*}}{kind}//{{*}}v")]
                for kinds in (("tx",), ("cat", "xVal"), ("val", "yVal"))
            )
            points = (
                map(": ".join, zip(labels, values, strict=True))
                if len(labels) == len(values)
                else values
            )
            text.add(f"Chart {' '.join(name)}: {'; '.join(points)}")
    return ["it has another file embedded in it"] if _related(part, _EMBEDDED) else []


def _related(part: Any, kinds: Sequence[str]) -> list[Any]:
    inside = [one for one in part.rels.values() if not one.is_external]
    return [one.target_part for kind in kinds for one in inside if one.reltype.endswith(f"/{kind}")]


def _xml(part: Any) -> Any:
    from lxml import etree

    return etree.fromstring(part.blob, etree.XMLParser(resolve_entities=False))
