"""Reads the text layer of a PDF."""

import re
import threading
from contextlib import closing
from typing import Any

from planloop.toolsets.documents.document import Document, UnreadableError
from planloop.util.text import clean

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
