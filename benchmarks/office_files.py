"""Reads every Office file under some folders, and checks it against the file's own strings.

Usage: python benchmarks/office_files.py FOLDER...

A file counts if its properties say that an office program wrote it. It is read rightly if each run
of text in its body, slides or shared strings is in what `Documents` gives.
"""

import html
import re
import sys
import zipfile
from collections import Counter
from pathlib import Path

from planloop.toolsets.documents.document import UnreadableError
from planloop.toolsets.documents.formats import read_document
from planloop.util.text import clean

PARTS = re.compile(r"word/(document|\w+notes)\d*.xml|ppt/slides/slide\d+.xml|xl/sharedStrings.xml")


def bare(text):
    return re.sub(r"_x[0-9A-F]{4}_|[\s\\]", "", clean(text))


def outcome(file):
    with zipfile.ZipFile(file) as archive:
        names = archive.namelist()
        about = archive.read("docProps/app.xml") if "docProps/app.xml" in names else b""
        if not re.search(rb"<Application>(Microsoft|LibreOffice)", about):
            return None
        xml = "".join(archive.read(name).decode() for name in names if PARTS.fullmatch(name))
    runs = [
        bare(html.unescape(run)) for run in re.findall(r"<(?:[wa]:)?t(?: [^>]*)?>([^<]*)<", xml)
    ]
    try:
        document = read_document(file.name, file.read_bytes())
    except UnreadableError as error:
        return f"{'not read' if any(runs) else 'has no text, and says'}: {error}"
    text = bare(document.text)
    if lost := [run for run in runs if run not in text]:
        print(file, "lacks", lost[:3], file=sys.stderr)
        return "lacks text"
    return f"right, and warns: {document.missing}" if document.missing else "right"


if __name__ == "__main__":
    for kind in ("docx", "xlsx", "pptx"):
        files = [file for folder in sys.argv[1:] for file in Path(folder).rglob(f"*.{kind}")]
        print(kind, dict(Counter(filter(None, map(outcome, filter(zipfile.is_zipfile, files))))))
