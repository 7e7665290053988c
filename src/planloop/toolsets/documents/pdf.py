"""Reads a PDF: its text in reading order, and what has been filled in on it."""

import ctypes
import re
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import closing
from io import BytesIO
from itertools import accumulate, groupby, pairwise
from typing import Any

from planloop.toolsets.documents.document import Document, UnreadableError
from planloop.util.text import clean

_PLACEHOLDER_TITLE = re.compile(r"^(untitled|microsoft \w+ - |document\d*$)|\.\w{3,4}$", re.I)
_LEADER = re.compile(r" ?(?:\. ?){6,}")
_CONTENTS_LINE = re.compile(r"^.* … \d+$", re.MULTILINE)
_PRESENTATION_FORMS = re.compile("[\ufb00-\ufdff\ufe70-\ufefc]+")
_RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
_MIRRORED = str.maketrans("()[]{}", ")(][}{")
# A page number, a stamp or a scanner's footer is shorter than this.
_FEW_CHARACTERS = 200
_PICTURE_DPI, _MAX_PICTURE_SIDE = 120, 2000


def read_pdf(data: bytes) -> Document:
    document, _ = read_with_scans(data, most=0)
    if not document.text:
        raise UnreadableError("the PDF has no text (if it is a scan, run OCR on it)")
    return document


def read_with_scans(data: bytes, most: int) -> tuple[Document, list[bytes]]:
    """Also gives up to `most` of its scanned pages, as JPEG files."""
    import pypdfium2

    try:
        with closing(pypdfium2.PdfDocument(data)) as pdf:
            pdf.init_forms()
            title = _title(pdf)
            pages = [_read_page(pdf, number) for number in range(len(pdf))]
            lost = [number for number, (_, is_whole) in enumerate(pages) if not is_whole]
            scans = [_picture(pdf, number) for number in lost[:most]]
            is_dynamic = pdf.get_formtype() == pypdfium2.raw.FORMTYPE_XFA_FULL
    except pypdfium2.PdfiumError as error:
        locked = (pypdfium2.raw.FPDF_ERR_PASSWORD, pypdfium2.raw.FPDF_ERR_SECURITY)
        if error.err_code in locked:
            raise UnreadableError("the PDF is encrypted and needs a password") from None
        raise UnreadableError("it is damaged, or is not a PDF") from None
    listed = ", ".join(str(number + 1) for number in lost[:10])
    listed += f" and {len(lost) - 10} more" if lost[10:] else ""
    missing = (
        [f"no text on scanned or damaged page{'s' * (len(lost) > 1)} {listed}"] if lost else []
    )
    missing += ["it is an XFA form, whose fields cannot be read"] if is_dynamic else []
    text = _LEADER.sub(" … ", "\n\n".join(text for text, _ in pages if text))
    # A line of a table of contents is a link in all but name.
    links = [line.span() for line in _CONTENTS_LINE.finditer(text)]
    return Document(text, title, links=links, missing="; ".join(missing)), scans


def _title(pdf: Any) -> str:
    try:
        title = clean(pdf.get_metadata_value("Title")).strip()
    except UnicodeError:
        return ""
    return "" if _PLACEHOLDER_TITLE.search(title) else title


def _read_page(pdf: Any, number: int) -> tuple[str, bool]:
    """A page's text, and whether that is all that it says."""
    import pypdfium2

    try:
        with closing(pdf[number]) as page, closing(page.get_textpage()) as layer:
            text = layer.get_text_range()
            if _RIGHT_TO_LEFT.search(text):
                text = "\n".join(_lines_in_reading_order(layer))
            # U+FFFE stands for a hyphen that broke a word over two lines.
            text = clean(text.replace("\ufffe", "")).strip()
            text = _PRESENTATION_FORMS.sub(lambda run: unicodedata.normalize("NFKC", run[0]), text)
            is_scan = len(text) < _FEW_CHARACTERS and _pictured(page) > (0.4 if text else 0)
            return "\n".join(filter(None, [text, *_entries(pdf, page)])), not is_scan
    except pypdfium2.PdfiumError:
        return "", False


def _pictured(page: Any) -> float:
    """The share of a page that images cover."""
    import pypdfium2

    area = 0.0
    for image in page.get_objects(filter=[pypdfium2.raw.FPDF_PAGEOBJ_IMAGE]):
        bounds, container = image.get_bounds(), image.container
        while container:  # a stamping tool wraps the scan, in a space of its own
            bounds, container = container.get_matrix().on_rect(*bounds), container.container
        left, bottom, right, top = bounds
        area += (right - left) * (top - bottom)
    return float(area / max(page.get_width() * page.get_height(), 1))


def _picture(pdf: Any, number: int) -> bytes:
    with closing(pdf[number]) as page:
        scale = min(_PICTURE_DPI / 72, _MAX_PICTURE_SIDE / max(*page.get_size(), 1))
        page.render(scale=scale).to_pil().convert("RGB").save(file := BytesIO(), "JPEG", quality=85)
    return file.getvalue()


def _entries(pdf: Any, page: Any) -> Iterator[str]:
    """The form's fields, and text that was typed over the page. Neither is in its text layer."""
    from pypdfium2 import raw

    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, index)
        try:
            kind = raw.FPDFAnnot_GetSubtype(annotation)
            if kind == raw.FPDF_ANNOT_WIDGET and pdf.formenv:
                yield _field(pdf.formenv, annotation)
            elif kind in (raw.FPDF_ANNOT_FREETEXT, raw.FPDF_ANNOT_TEXT):
                yield _string(raw.FPDFAnnot_GetStringValue, annotation, b"Contents")
        finally:
            raw.FPDFPage_CloseAnnot(annotation)


def _field(form: Any, widget: Any) -> str:
    from pypdfium2 import raw

    kind = raw.FPDFAnnot_GetFormFieldType(form, widget)
    name = _string(raw.FPDFAnnot_GetFormFieldAlternateName, form, widget)
    name = name or _string(raw.FPDFAnnot_GetFormFieldName, form, widget)
    value = _string(raw.FPDFAnnot_GetFormFieldValue, form, widget)
    if kind == raw.FPDF_FORMFIELD_CHECKBOX:
        value = "checked" if raw.FPDFAnnot_IsChecked(form, widget) else "not checked"
    elif kind == raw.FPDF_FORMFIELD_RADIOBUTTON:
        value = value if raw.FPDFAnnot_IsChecked(form, widget) else ""
    elif kind in (raw.FPDF_FORMFIELD_COMBOBOX, raw.FPDF_FORMFIELD_LISTBOX):
        options = range(raw.FPDFAnnot_GetOptionCount(form, widget))
        chosen = (n for n in options if raw.FPDFAnnot_IsOptionSelected(form, widget, n))
        value = (
            ", ".join(_string(raw.FPDFAnnot_GetOptionLabel, form, widget, n) for n in chosen)
            or value
        )
    elif raw.FPDFAnnot_GetFormFieldFlags(form, widget) & raw.FPDF_FORMFLAG_TEXT_PASSWORD:
        value = ""
    return value and f"{name}: {value}"


def _string(getter: Callable[..., int], *handles: Any) -> str:
    size = getter(*handles, None, 0)
    buffer = (ctypes.c_ushort * (size // 2))()
    getter(*handles, buffer, size)
    return clean(bytes(buffer).decode("utf-16-le", "replace")).strip()


def _lines_in_reading_order(layer: Any) -> Iterator[str]:
    """PDFium turns some right-to-left words round and not others, so go by where letters stand."""
    from pypdfium2 import raw

    letters = [(chr(raw.FPDFText_GetUnicode(layer, n)), n) for n in range(layer.count_chars())]
    for is_break, group in groupby(letters, lambda letter: letter[0] in "\r\n"):
        line = list(group)
        text = "".join(letter for letter, _ in line)
        if _RIGHT_TO_LEFT.search(text):
            yield _logical(_as_seen(layer, line))
        elif not is_break:
            yield text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _as_seen(layer: Any, line: list[tuple[str, int]]) -> str:
    """From left to right. PDFium tells words apart well, but gives punctuation to either side."""
    words = accumulate(letter.isspace() for letter, _ in line)
    placed = [
        (sum(layer.get_charbox(n, loose=True)[::2]), letter, word, n)
        for (letter, n), word in zip(line, words, strict=True)
        if not letter.isspace()
    ]
    placed.sort(key=lambda one: one[0])
    seen = [placed[0][1]]
    for (_, before, its_word, m), (_, letter, word, n) in pairwise(placed):
        is_apart = word != its_word
        if not (before + letter).isalpha() or _class(before) != _class(letter):
            _, bottom, _, top = layer.get_charbox(n, loose=True)
            has_gap = layer.get_charbox(n)[0] - layer.get_charbox(m)[2] > 0.25 * (top - bottom)
            # Whatever its shape leaves free, a comma on the left follows the word on its right.
            is_apart = has_gap and not (before in ".,:;!?،؛؟" and _class(letter) == "R")
        seen.append(f" {letter}" if is_apart else letter)
    return "".join(seen)


_CLASSES = {"R": "R", "AL": "R", "L": "L", "EN": "N", "AN": "N", "ET": "%", "CS": ",", "ES": ","}


def _class(letter: str) -> str:
    return _CLASSES.get(unicodedata.bidirectional(letter), " ")


def _logical(seen: str) -> str:
    """Undo the layout of a line that runs both ways."""

    def classes(text: str) -> str:
        return "".join(map(_class, text))

    def turned(text: str, runs: str) -> str:
        for run in re.finditer(runs, classes(text)):
            text = text[: run.start()] + text[run.start() : run.end()][::-1] + text[run.end() :]
        return text

    if classes(seen).count("R") >= classes(seen).count("L"):
        text = turned(seen[::-1], r"(?:N[ ,N]*)?L(?:[^R]*L)?|N(?:,?N)*")
    else:
        text = turned(seen, "R(?:[^L]*R)?")
        text = turned(text, r"(?<=R )N(?:,?N)*(?=[^L]*R)")
    first = re.search(r"[][(){}]", text)
    return text.translate(_MIRRORED) if first and first[0] in ")]}" else text
