"""Reads a workbook's cells as text. Use `isolated`, as one far cell can fill the memory."""

import io
import re
import zipfile
from dataclasses import dataclass
from datetime import datetime

from planloop.util.text import clean

MAX_UNPACKED_BYTES = 500_000_000
#: What an Office file starts with: the present kind, and the older or an encrypted one.
ZIP, COMPOUND = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"

#: What is stripped from around a cell.
SPACES = " \t\n\u00a0\u202f\u200b"
_NEVER_WORKED_OUT = re.compile(rb"</f>(?:<v ?/>|<v></v>)?</c>")
_MAY_BE_BLANK = re.compile(rb't="str"')


@dataclass(frozen=True)
class Sheet:
    name: str
    is_visible: bool
    #: The rows that are not empty, each with its number.
    rows: list[tuple[int, list[str]]]


def require_openable(data: bytes) -> None:
    """Raises ValueError, with a message that completes "The file was not read: ..."."""
    if data.startswith(COMPOUND) and "EncryptedPackage".encode("utf-16-le") in data:
        raise ValueError("it is encrypted and needs a password")
    if data.startswith(ZIP):
        try:
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                size = sum(part.file_size for part in archive.infolist())
        except (zipfile.BadZipFile, NotImplementedError):
            raise ValueError("it is damaged, or was not saved to its end") from None
        if size > MAX_UNPACKED_BYTES:
            raise ValueError(f"unpacked, it is over the limit of {MAX_UNPACKED_BYTES // 10**6} MB")


def read_sheets(data: bytes, most_rows: int | None = None) -> list[Sheet]:
    """Raises ValueError, as `require_openable` does."""
    import python_calamine as calamine

    require_openable(data)
    sheets = []
    try:
        with calamine.load_workbook(io.BytesIO(data)) as book:
            for about in book.sheets_metadata:
                if about.typ != calamine.SheetTypeEnum.WorkSheet:
                    continue
                sheet = book.get_sheet_by_name(about.name)
                cells = (
                    (list(map(_shown, row)) for row in sheet.iter_rows()) if sheet.height else ()
                )
                rows = []
                for number, row in enumerate(cells, 1):
                    rows += [(number, row)] if any(row) else []
                    if most_rows and len(rows) > most_rows:
                        raise ValueError(f"it has over {most_rows:,} rows")
                is_visible = about.visible == calamine.SheetVisibleEnum.Visible
                sheets.append(Sheet(about.name, is_visible, rows))
    except calamine.PasswordError:
        raise ValueError("it is encrypted and needs a password") from None
    except (calamine.CalamineError, OSError) as error:
        raise ValueError(f"it is damaged, too large, or not a workbook ({error})") from None
    return sheets


def has_blank_formulas(data: bytes) -> bool:
    """A library writes formulas with no values, and they read as empty cells."""
    if not data.startswith(ZIP):
        return False
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        for name in (name for name in archive.namelist() if "worksheets/" in name):
            xml = archive.read(name)
            for found in _NEVER_WORKED_OUT.finditer(xml):
                if not _MAY_BE_BLANK.search(
                    xml, xml.rfind(b"<c ", 0, found.start()), found.start()
                ):
                    return True
    return False


def _shown(value: object) -> str:
    """With a point for decimals, and dates in ISO form."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):  # a spreadsheet keeps 15 digits, so 0.1 + 0.2 is 0.3
        return f"{value:.15g}"
    if isinstance(value, datetime):
        return str(value).removesuffix(" 00:00:00")
    return clean(str(value)).strip(SPACES)
