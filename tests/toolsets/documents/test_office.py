"""What an office's folder holds: forms, scans, tables, and Word, Excel and PowerPoint files."""

import ctypes
import io
import zipfile
from datetime import date

import docx
import pptx
import pypdfium2
import pytest
import xlsxwriter
from docx.oxml import parse_xml
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE

from planloop.toolsets.browser.engine import installed_chromium
from planloop.toolsets.documents.formats import read_document
from planloop.util.workbooks import COMPOUND
from tests.toolsets.documents.support import found, opened, pdf

W = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'


def saved(document):
    document.save(file := io.BytesIO())
    return file.getvalue()


def workbook(*rows, far=None):
    with xlsxwriter.Workbook(file := io.BytesIO(), {"default_date_format": "d/m/yy"}) as book:
        sheet = book.add_worksheet("Stock")
        for number, row in enumerate(rows):
            sheet.write_row(number, 0, row)
        if far:
            sheet.write(far, 1)
    return file.getvalue()


def test_word_with_its_tracked_changes_table_and_footer():
    document = docx.Document()
    document.add_heading("Lease", 1)
    changes = "<w:del {0}><w:r><w:delText>900</w:delText></w:r></w:del>"
    for change in (changes, "<w:ins {0}><w:r><w:t>950</w:t></w:r></w:ins>"):
        (document.paragraphs[1:] or [document.add_paragraph("Rent: ")])[0]._p.append(
            parse_xml(change.format(W))
        )
    for cell, text in zip(
        document.add_table(2, 2)._cells, ["Room", "Keys", "Hall", ""], strict=True
    ):
        cell.text = text
    document.sections[0].footer.paragraphs[0].text = "Draft 3"
    read = read_document("a.docx", saved(document))
    assert read.text == "Lease\n\nRent: 950\n\n| Room | Keys |\n| Hall |  |\n\nDraft 3"
    assert read.title == "Lease"


def test_slides_with_a_group_a_chart_and_notes():
    deck = pptx.Presentation()
    slide = deck.slides.add_slide(deck.slide_layouts[5])
    slide.shapes.title.text, slide.notes_slide.notes_text_frame.text = "Sales", "Speak slowly."
    slide.shapes.add_group_shape().shapes.add_textbox(0, 0, 9, 9).text = "Up again"
    data = CategoryChartData()
    data.categories = ["May", "June"]
    data.add_series("Lamps", [3, 5])
    slide.shapes.add_chart(XL_CHART_TYPE.LINE, 0, 0, 9, 9, data)
    assert read_document("a.pptx", saved(deck)).text == (
        "Slide 1: Sales\n\nUp again\n\nChart Lamps: May: 3; June: 5\n\nNotes: Speak slowly."
    )


ROWS = [["Part", "Bin", "Due"], *([f"part{n}", str(n), "2026-03-01"] for n in range(400))]
_CELLS = "".join(f"<tr>{''.join(f'<td>{cell}</td>' for cell in row)}</tr>" for row in ROWS)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "Stock list\n" + "\n".join(map(";".join, ROWS))),
        ("a.md", "# Stock\n\n" + "\n".join(map(" | ".join, [ROWS[0], ["---"] * 3, *ROWS[1:]]))),
        ("a.html", f"<p>Stock</p><table>{_CELLS.replace('td>', 'th>', 6)}</table>"),
        (
            "a.xlsx",
            workbook(
                ["Stock list"], ROWS[0], *([f"part{n}", n, date(2026, 3, 1)] for n in range(400))
            ),
        ),
    ],
    ids=["csv", "markdown", "html", "xlsx"],
)
async def test_a_row_deep_in_a_table_comes_with_its_columns(tmp_path, name, content):
    async with opened(tmp_path / "docs", {name: content}) as reader:
        first, *rows = reader.search("part300").value[0]["text"].replace(";", "|").splitlines()
    cells = [[cell.strip() for cell in row.strip("| ").split("|")] for row in rows]
    assert first.replace(" ", "").rstrip("|").endswith("Part|Bin|Due")
    assert ROWS[301] in cells
    assert all(row in ROWS for row in cells)


def test_a_filled_in_form():
    fields = [
        "/FT /Tx /T (f1) /TU (Surname) /V (Okafor)",
        "/FT /Btn /T (Smoker) /V /Off /AS /Off",
        "/FT /Ch /Ff 131072 /T (Plan) /Opt [[(b) (Basic)] [(g) (Gold)]] /V (g)",
        "/FT /Tx /Ff 8192 /T (PIN) /V (1234)",
    ]
    widgets = " ".join(f"{number} 0 R" for number in range(4, 8))
    objects = [
        f"/Type /Catalog /Pages 2 0 R /AcroForm << /Fields [{widgets}] >>",
        "/Type /Pages /Kids [3 0 R] /Count 1",
        f"/Type /Page /Parent 2 0 R /MediaBox [0 0 99 99] /Annots [{widgets}]",
        *(f"/Subtype /Widget /Rect [0 0 9 9] {field}" for field in fields),
    ]
    body = "".join(f"{n} 0 obj << {one} >> endobj\n" for n, one in enumerate(objects, 1))
    form = f"%PDF-1.4\n{body}trailer << /Root 1 0 R >>".encode()
    assert read_document("a.pdf", form).text == "Surname: Okafor\nSmoker: not checked\nPlan: Gold"


@pytest.mark.parametrize(("side", "warned"), [(600, True), (60, False)], ids=["scan", "logo"])
def test_a_scanned_page_with_a_typed_number(side, warned):
    document = pypdfium2.PdfDocument(pdf("Page 3"))
    image, page = pypdfium2.PdfImage.new(document), document[0]
    image.set_bitmap(pypdfium2.PdfBitmap.new_native(2, 2, 2, buffer=(ctypes.c_ubyte * 12)()))
    image.set_matrix(pypdfium2.PdfMatrix().scale(side, side))
    page.insert_obj(image)
    page.gen_content()
    read = read_document("a.pdf", saved(document))
    assert (read.text, "scanned" in read.missing) == ("Page 3", warned)


@pytest.mark.skipif(not installed_chromium(), reason="needs Chromium")
def test_right_to_left_text_printed_by_chromium():
    from playwright.sync_api import sync_playwright

    lines = [
        "يمكن إرجاع السلع خلال 30 يوما من الشراء (مع الإيصال) لدى Acme Ltd في الأردن.",
        "السلام عليكم، لا نقبل الطلبات للعملاء بعد الساعة 17:30",
        "אפשר להחזיר מוצרים תוך 14 ימים, עם קבלה.",
        "The words سلام عليكم are a greeting.",
    ]
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=installed_chromium()).new_page()
        page.set_content("".join(f"<p dir=auto>{line}</p>" for line in lines))
        printed = page.pdf()
    assert read_document("a.pdf", printed).text.splitlines() == lines


def test_one_sentence_of_turkish_in_its_code_page():
    sentence = "Şirketimiz iade başvurularını ağustos ayında değerlendirir."
    assert read_document("a.txt", sentence.encode("cp1254")).text == sentence


def _bomb():
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("word/document.xml", b"0" * 1000)
        archive.filelist[0].file_size = 2**31 - 2
    return file.getvalue()


async def test_what_cannot_be_read_is_named_and_the_rest_is_read(tmp_path):
    good = workbook(["Part"], ["lamp"])
    files = {
        "bomb.docx": _bomb(),
        "cut.xlsx": good[:-200],
        "far.xlsx": workbook(["Part"], far="CQ1048576"),
        "good.xlsx": good,
        "locked.pptx": COMPOUND + "EncryptedPackage".encode("utf-16-le"),
        "other.docx": good,
    }
    async with opened(tmp_path / "docs", files) as reader:
        assert found(reader, "lamp") == ["good.xlsx"]
        causes = ["over the limit", "damaged", "GB of memory", "password", "not a .docx"]
        pairs = zip(causes, reader.warnings, strict=True)
        assert [said for cause, said in pairs if cause not in said] == []
