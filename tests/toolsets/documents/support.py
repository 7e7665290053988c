"""Builds folders of documents, and PDFs to put in them."""

from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager
from pathlib import Path

from planloop.toolsets import Documents
from planloop.toolsets.documents.toolset import Reader


def write(folder: Path, files: Mapping[str, str | bytes]) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)


def opened(
    folder: Path, files: Mapping[str, str | bytes] | None = None
) -> AbstractAsyncContextManager[Reader]:
    write(folder, files or {})
    return Documents(folder).open(folder.parent / "run")


def found(reader: Reader, query: str) -> list[str]:
    return [hit["source"] for hit in reader.search(query).value]


def pdf(*pages: str | None, title: str = "", encrypted: bool = False) -> bytes:
    """A PDF with a page for each text. None gives a page that is only a picture."""
    kids = " ".join(f"{4 + 2 * number} 0 R" for number in range(len(pages)))
    font = "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica /Encoding /WinAnsiEncoding >>"
    objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        f"<< /Type /Pages /Kids [{kids}] /Count {len(pages)} >>",
        f"<< /Title ({title}) >>",
    ]
    for text in pages:
        if text is None:
            stream = "BI /W 1 /H 1 /BPC 8 /CS /G ID x EI"
        else:
            lines = " ".join(f"({line}) Tj T*" for line in text.splitlines())
            stream = f"BT /F 12 Tf 14 TL 72 720 Td {lines} ET"
        objects += [
            f"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] /Contents {len(objects) + 2} 0 R"
            f" /Resources << /Font << /F {font} >> >> >>",
            f"<< /Length {len(stream)} >>\nstream\n{stream}\nendstream",
        ]
    body, table = "%PDF-1.4\n", "0000000000 65535 f \n"
    for number, content in enumerate(objects, 1):
        table += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{content}\nendobj\n"
    key = f"<{'ab' * 32}>"
    lock = f"/Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O {key} /U {key} >> /ID [{key} {key}]"
    size = len(objects) + 1
    trailer = f"<< /Size {size} /Root 1 0 R /Info 3 0 R {lock if encrypted else ''} >>"
    ending = f"xref\n0 {size}\n{table}trailer\n{trailer}\nstartxref\n{len(body)}\n%%EOF\n"
    return (body + ending).encode("cp1252")
