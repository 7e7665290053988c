import os
import sys
import unicodedata
from pathlib import Path

import pytest

from planloop.toolsets.documents import folder as scanning
from planloop.toolsets.documents import formats
from planloop.toolsets.documents.formats import read_text
from planloop.toolsets.documents.html import read_html
from tests.toolsets.documents.support import found, opened, pdf, write

posix = pytest.mark.skipif(os.name != "posix", reason="needs links and pipes")
linux = pytest.mark.skipif(sys.platform != "linux", reason="needs names that are any bytes")

PAGES = {
    "a.md": "# Café\n\nOuvert à 8 h.\n\n## Prix\n\nL’entrée coûte 5 €.\n",
    "a.html": "<meta charset=utf-8>\n<h1>Café</h1>\n<h2>Prix</h2>\n<p>L’entrée\ncoûte 5 €.</p>\n",
}


@pytest.mark.parametrize("name", PAGES)
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
async def test_saved_any_way_a_file_gives_the_same_results(
    folder: Path, name: str, ending: str, encoding: str
) -> None:
    results = []
    for data in (PAGES[name].encode(), PAGES[name].replace("\n", ending).encode(encoding)):
        async with opened(folder, {name: data}) as reader:
            results.append((reader.search("entree"), reader.read(name), reader.warnings))
    assert results[0] == results[1]
    assert "Café > Prix: L’entrée coûte 5 €." in results[0][0].text


@pytest.mark.parametrize(
    ("name", "source"),
    [
        ("My Notes/week 1 (final).TXT", "My Notes/week 1 (final).TXT"),
        ("README", "README"),
        ("[draft] 说明.md", "[draft] 说明.md"),
        (unicodedata.normalize("NFD", "résumé.md"), "résumé.md"),
        pytest.param(os.fsdecode(b"caf\xe9.txt"), "café.txt", marks=linux, id="undecodable"),
        pytest.param("two\nlines.txt", "two lines.txt", marks=linux),
    ],
)
async def test_file_names(folder: Path, name: str, source: str) -> None:
    async with opened(folder, {name: "A zeppelin."}) as reader:
        assert found(reader, "zeppelin") == [source]
        assert reader.read(source).value == "A zeppelin."
        assert reader.read(unicodedata.normalize("NFD", source)).value == "A zeppelin."


@linux
async def test_two_names_that_look_alike_are_both_kept(folder: Path) -> None:
    async with opened(folder, {"\xe9.txt": "lamp", "e\u0301.txt": "kettle"}) as reader:
        texts = [reader.read(found(reader, word)[0]).value for word in ("lamp", "kettle")]
    assert texts == ["lamp", "kettle"]


def test_html_keeps_content_and_drops_the_rest() -> None:
    page = read_html(
        b"""<title>Prices - Shop</title><style>p {}</style><script>var a = "<p>";</script>
        <nav><a href=/>Home</a></nav><div role=navigation>Next</div><!-- note -->
        <main><h1>Prices<a class=headerlink href=#>#</a></h1><p>Fish &amp; <b>ch</b>ips<br>to go
        <table><tr><th>Item<th>Cost<tr><td>Lamp</td> <td>9</table><pre>a\n  b</pre></main>
        <footer>Made with care</footer>"""
    )
    assert page.title == "Prices"
    assert page.text == "Prices\n\nFish & chips\nto go\n\nItem | Cost\nLamp | 9\n\na\n  b"


@pytest.mark.parametrize(
    ("data", "text"),
    [
        ('<meta charset="windows-1254"><p>Açıkça'.encode("cp1254"), "Açıkça"),
        ('<META content="text/html; charset=gb2312"><p>狗'.encode("gbk"), "狗"),
        ('<?xml version="1.0" encoding="koi8-r"?><html><p>да'.encode("koi8_r"), "да"),
        (b"<font>" * 5000 + b"deep", "deep"),
        (b"<html><body><p>early</p></body></html><p>late", "early\n\nlate"),
        (b"<p>Hello<footer>Open on Sundays</footer>", "Hello\n\nOpen on Sundays"),
        (b"<p>cafe&#769;", "café"),
    ],
    ids=["meta", "http-equiv", "xml", "unclosed tags", "after the end", "footer", "entity"],
)
def test_html_as_it_is_written(data: bytes, text: str) -> None:
    assert read_html(data).text == text


@pytest.mark.parametrize(
    ("text", "title", "headings"),
    [
        ("# A\n\n```sh\n# comment\n```\n\n## B ##\n", "A", ["A", "B"]),
        ("---\ntitle: 'T'\ntag: x\n---\n\n## B\n", "T", ["B"]),
        ("=====\nA\n=====\n\ntext\n\nB\n---\n\nC\n~~~\n\n## D\n", "A", ["A", "B", "C", "D"]),
        ("# A\n\ntext\n\n# B\n", "", ["A", "B"]),
    ],
)
def test_titles_and_headings(text: str, title: str, headings: list[str]) -> None:
    document = read_text(text, hash_headings=True)
    assert (document.title, [heading.text for heading in document.headings]) == (title, headings)


async def test_pdf(folder: Path) -> None:
    data = pdf("The café is open.", "", "Its ware-\nhouse is shut.", title="Site guide")
    async with opened(folder, {"a.PDF": data}) as reader:
        text = "The café is open.\n\nIts warehouse is shut."
        assert reader.read("a.PDF").value == text
        assert reader.search("warehouse").text.startswith("[a.PDF] Site guide: The café")
        assert reader.warnings == []


async def test_a_table_of_contents_ranks_below_prose(folder: Path) -> None:
    contents = pdf("Descaling . . . . . . . . 2\nDescaling tips.......... 3")
    async with opened(folder, {"1.pdf": contents, "2.pdf": pdf("Descaling is quick.")}) as reader:
        assert found(reader, "descaling")[0] == "2.pdf"
        assert reader.read("1.pdf").value == "Descaling … 2\nDescaling tips … 3"


async def test_scanned_pages_among_others_are_named(folder: Path) -> None:
    async with opened(folder, {"a.pdf": pdf("A zeppelin.", None)}) as reader:
        assert found(reader, "zeppelin") == ["a.pdf"]
        assert reader.warnings == [
            "a.pdf was read only in part: no text on scanned or damaged page 2."
        ]


UNREADABLE = {
    "locked.pdf": (pdf("Secret.", encrypted=True), "encrypted"),
    "torn.pdf": (pdf("Torn.")[:60], "damaged"),
    "empty.pdf": (b"", "damaged"),
    "scan.pdf": (pdf(None), "no text"),
    "image.txt": (bytes(range(256)), "binary"),
    "image.html": (bytes(range(256)), "binary"),
    "app.html": (b"<script>render()</script>", "no text"),
    "sub/Report.ODT": (b"PK\3\4", ".odt files are not supported"),
}


@pytest.mark.parametrize("name", UNREADABLE)
async def test_an_unreadable_file_is_named_on_every_run(folder: Path, name: str) -> None:
    data, cause = UNREADABLE[name]
    write(folder, {name: data, "good.txt": "A zeppelin."})
    for _ in range(2):
        async with opened(folder) as reader:
            assert found(reader, "zeppelin") == ["good.txt"]
            (warning,) = reader.warnings
            assert warning.startswith(f"{name} was not read") and cause in warning
            assert reader.read(name).outcome == "error" and cause in reader.read(name).text


async def test_hidden_files_and_assets_are_passed_over(folder: Path) -> None:
    names = [".env", ".git/a.txt", "a.PNG", "a.css", "a.js", "~$a.docx", "Thumbs.db", "tls.key"]
    async with opened(folder, dict.fromkeys(names, "zeppelin") | {"empty.txt": ""}) as reader:
        assert (found(reader, "zeppelin"), reader.warnings) == ([], [])
        assert reader.read(".env").outcome == "error"
        assert reader.read("empty.txt").value == ""


@posix
async def test_links_and_pipes(folder: Path) -> None:
    write(folder.parent, {"outside/secret.txt": "zeppelin", "documents/sub/real.txt": "lamp"})
    links = {
        "alias.txt": "sub/real.txt",
        "alias": "sub",
        "broken.txt": "nowhere",
        "self.txt": "self.txt",
        "sub/up": "..",
        "out.txt": "../outside/secret.txt",
        "out": "../outside",
    }
    for name, target in links.items():
        (folder / name).symlink_to(target)
    os.mkfifo(folder / "pipe.txt")
    async with opened(folder) as reader:
        assert found(reader, "zeppelin") == []
        assert reader.read("alias.txt").value == "lamp"
        assert {reader.read(name).outcome for name in ("out.txt", "out/secret.txt")} == {"error"}
        assert reader.warnings == [
            "broken.txt was not read: it is a broken link.",
            "out was not read: it is a link that leads out of the folder.",
            "out.txt was not read: it is a link that leads out of the folder.",
            "pipe.txt was not read: it is a pipe, socket or device, not a file.",
            "self.txt was not read: it is a link that loops.",
            "sub/up was not read: it is a link that loops.",
        ]


async def test_a_file_that_cannot_be_opened_is_tried_again(
    folder: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    def refuse(file: scanning.File) -> bytes:  # a file's mode would not stop root
        raise PermissionError(13, "Permission denied")

    with monkeypatch.context() as patch:
        patch.setattr(scanning.File, "read", refuse)
        async with opened(folder, {"a.txt": "zeppelin"}) as reader:
            assert reader.warnings == ["a.txt was not read: permission denied."]
    async with opened(folder) as reader:
        assert (found(reader, "zeppelin"), reader.warnings) == (["a.txt"], [])


async def test_a_file_over_the_limit_is_refused(folder: Path) -> None:
    with (folder / "huge.txt").open("wb") as file:
        file.truncate(formats.MAX_TEXT_BYTES + 1)
    async with opened(folder) as reader:
        assert reader.warnings == ["huge.txt was not read: it is over the limit of 50 MB."]


async def test_a_folder_over_the_limit_is_refused(
    folder: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setattr(scanning, "MAX_ENTRIES", 2)
    with pytest.raises(ValueError, match="more than 2 files"):
        async with opened(folder, dict.fromkeys("abc", "text")):
            pass
