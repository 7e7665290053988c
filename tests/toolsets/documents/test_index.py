import asyncio
import os
import shutil
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from planloop.toolsets import Documents
from planloop.toolsets.documents import formats, index
from planloop.toolsets.documents.document import Document
from planloop.toolsets.documents.folder import File
from tests.toolsets.documents.support import found, opened, pdf, write

NOTES = {f"{number}.txt": f"Crate k{number} holds pears." for number in range(40)}

# Prints the sources of two crates and the warnings. Given a source, it dies while writing that one.
PROGRAM = """
import asyncio, os, sys
from planloop.toolsets import Documents
from planloop.toolsets.documents import index

def forget(connection, source, forget=index._forget):
    forget(connection, source)
    if source in sys.argv[2:]:
        os._exit(9)

async def main():
    async with Documents(sys.argv[1]).open(None) as reader:
        print(*sorted(hit["source"] for hit in reader.search("k3 k39").value), *reader.warnings)

index._forget, index._BATCH_SECONDS = forget, 0
asyncio.run(main())
"""


@pytest.fixture
def parsed(monkeypatch: pytest.MonkeyPatch) -> list[str]:
    """The sources whose content has been parsed."""
    sources: list[str] = []
    original = formats.read_document

    def record(source: str, data: bytes) -> Document:
        sources.append(source)
        return original(source, data)

    monkeypatch.setattr(formats, "read_document", record)
    return sources


async def test_only_changed_files_are_parsed_again(folder: Path, parsed: list[str]) -> None:
    async with opened(folder, NOTES):
        assert sorted(parsed) == sorted(NOTES)
    parsed.clear()
    (folder / "1.txt").touch()
    async with opened(folder, {"2.txt": "plums"}) as reader:
        assert (found(reader, "k1"), found(reader, "plums")) == (["1.txt"], ["2.txt"])
    assert parsed == ["2.txt"]


async def test_changes_are_followed_within_a_run(folder: Path) -> None:
    async with opened(folder, {"a.txt": "lamp"}) as reader:
        write(folder, {"new/b.md": "kettle", "c.docx": "PK"})
        assert found(reader, "kettle") == ["new/b.md"]
        assert "c.docx" in reader.warnings[0]
        (folder / "new").rename(folder / "old")
        assert found(reader, "kettle") == ["old/b.md"]
        write(folder, {"old/b.md": bytes(range(256))})
        assert found(reader, "kettle") == []
        (folder / "a.txt").unlink()
        assert reader.read("a.txt").outcome == "error"
        assert found(reader, "lamp") == []
        shutil.rmtree(folder)
        assert found(reader, "lamp") == []
        assert "no such file or directory" in reader.warnings[-1].lower()


@pytest.mark.skipif(os.name != "posix", reason="needs the time of a file's last change")
async def test_a_change_that_keeps_size_and_date_is_followed(folder: Path) -> None:
    async with opened(folder) as reader:
        for number in range(10, 30):
            write(folder, {"a.txt": f"k{number}"})
            os.utime(folder / "a.txt", (1e9, 1e9))
            await asyncio.sleep(0.06 if number % 5 == 0 else 0)
            assert (found(reader, f"k{number}"), found(reader, f"k{number - 1}")) == (["a.txt"], [])


async def test_a_change_within_one_tick_of_the_clock_is_followed(
    folder: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setattr(File, "stamp", "the same")
    monkeypatch.setattr(File, "is_settled", lambda file: False)
    async with opened(folder, {"a.txt": "lamp"}) as reader:
        write(folder, {"a.txt": "vase"})
        assert found(reader, "vase") == ["a.txt"]


@pytest.mark.skipif(os.name != "posix", reason="needs file modes")
async def test_the_index_is_private_and_outside_the_folder(folder: Path, cache: Path) -> None:
    async with opened(folder, {"a.txt": "lamp"}):
        assert {path.stat().st_mode & 0o777 for path in cache.rglob("*")} == {0o700, 0o600}
        assert [path.name for path in folder.iterdir()] == ["a.txt"]


@pytest.mark.parametrize("damage", ["header", "pages", "truncated", "version", "table"])
async def test_an_unusable_index_is_built_again(
    folder: Path, cache: Path, parsed: list[str], damage: str
) -> None:
    async with opened(folder, NOTES):
        (file,) = cache.rglob("*.sqlite")
    data = file.read_bytes()
    if damage in ("version", "table"):
        with closing(sqlite3.connect(file)) as connection:
            connection.execute(
                "DROP TABLE words" if damage == "table" else "PRAGMA user_version=99"
            )
    else:
        kept = data[: 0 if damage == "header" else 8192]
        file.write_bytes(kept if damage == "truncated" else kept.ljust(len(data), b"x"))
    for _ in range(2):
        async with opened(folder) as reader:
            assert (found(reader, "k7"), reader.warnings) == (["7.txt"], [])
    assert len(parsed) == 2 * len(NOTES)


@pytest.mark.parametrize("place", ["blocked/cache", "documents/cache"])
async def test_with_no_usable_cache_the_index_is_in_memory(
    folder: Path, monkeypatch: pytest.MonkeyPatch, parsed: list[str], place: str
) -> None:
    write(folder.parent, {"blocked": "a file", "documents/a.txt": "lamp"})
    monkeypatch.setenv("PLANLOOP_CACHE", str(folder.parent / place))
    documents = Documents(folder)
    for _ in range(2):
        async with documents.open(folder) as reader:
            assert found(reader, "lamp") == ["a.txt"]
            assert "in memory" in reader.warnings[0]
    assert parsed == [path.name for path in folder.iterdir()] == ["a.txt"]


async def test_cancelled_indexing_stops_and_is_taken_up_again(
    folder: Path, monkeypatch: pytest.MonkeyPatch, parsed: list[str]
) -> None:
    write(folder, NOTES)
    reached, proceed = threading.Event(), threading.Event()
    original = formats.read_document

    def wait_at_the_fifth(source: str, data: bytes) -> Document:
        if len(parsed) == 4:
            reached.set()
            proceed.wait(30)
        return original(source, data)

    monkeypatch.setattr(formats, "read_document", wait_at_the_fifth)
    monkeypatch.setattr(index, "_BATCH_SECONDS", -1)
    opening = asyncio.ensure_future(opened(folder).__aenter__())
    await asyncio.to_thread(reached.wait, 30)
    opening.cancel()
    await asyncio.sleep(0)
    proceed.set()
    with pytest.raises(asyncio.CancelledError):
        await opening
    assert len(parsed) == 5
    async with opened(folder) as reader:
        assert all(found(reader, f"k{name[:-4]}") == [name] for name in NOTES)
    assert len(parsed) == len(NOTES)


def launch(folder: Path, *arguments: str) -> subprocess.Popen[str]:
    command = [sys.executable, "-c", PROGRAM, str(folder), *arguments]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)


async def test_a_process_killed_while_indexing_leaves_nothing_wrong(folder: Path) -> None:
    async with opened(folder, dict.fromkeys(NOTES, "plums")):
        write(folder, NOTES)
    with launch(folder, "3.txt") as process:
        assert process.wait() == 9
    async with opened(folder) as reader:
        assert (found(reader, "k3"), found(reader, "plums"), reader.warnings) == (["3.txt"], [], [])


async def test_processes_share_one_index(folder: Path) -> None:
    write(folder, NOTES)
    processes = [launch(folder) for _ in range(4)]
    assert [process.communicate()[0] for process in processes] == ["3.txt 39.txt\n"] * 4
    async with opened(folder) as reader:
        assert {name: reader.read(name).value for name in NOTES} == NOTES


def test_threads_share_toolsets(folder: Path) -> None:
    write(folder, {f"{number}.pdf": pdf(f"Crate k{number}.") for number in range(16)})
    toolsets = [Documents(folder), Documents(folder)]

    async def run(number: int) -> list[str]:
        async with toolsets[number % 2].open(folder) as reader:
            return found(reader, f"k{number}") + reader.warnings

    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda number: asyncio.run(run(number)), range(16)))
    assert results == [[f"{number}.pdf"] for number in range(16)]
