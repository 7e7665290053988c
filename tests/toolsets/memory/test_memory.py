import asyncio
import os
import re
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from planloop import Agent
from planloop.toolsets import Memory
from planloop.toolsets.memory import notebook
from planloop.toolsets.memory.notebook import Index
from planloop.util import fulltext
from tests.support import Script, act, program
from tests.toolsets.support import failures, run_programs


def execute(file, script):
    with closing(sqlite3.connect(file)) as connection:
        connection.executescript(script)


@pytest.fixture
def file(tmp_path):
    """The frozen sample."""
    path = tmp_path / "my notes?.db"
    execute(path, Path(__file__).with_name("version-1.sql").read_text("utf-8"))
    return path


def use(memory, name, *texts):
    results = []

    async def strategy(ctx, task):
        for text in texts:
            results.append(await ctx.call(name, {"query" if name == "recall" else "note": text}))
        return "done"

    Agent(Script(), tools=[memory], strategy=strategy).run("Go")
    return results


def test_a_later_run_is_offered_only_the_notes_that_match(tmp_path):
    file = tmp_path / "new" / "notes.db"
    saving = program('remember("Lamps ship in pairs"); remember("Tea is hot")')
    Agent(Script(saving, "Saved."), tools=[Memory(file)]).run("Note these")
    model = Script(act("m_recall", query="tea"), "Final Answer: ok")
    Agent(model, tools=[Memory(file, prefix="m_")], strategy="react").run("Is a lamp shipping?")
    assert re.search(r"- \[\d{4}-\d\d-\d\d\] Lamps ship in pairs", model.last(0))
    assert "Tea" not in model.last(0)
    assert "Tea is hot" in model.last(1)
    assert os.name != "posix" or file.stat().st_mode & 0o777 == 0o600


def test_reading_makes_no_file(tmp_path):
    memory = Memory(tmp_path / "notes.db")
    assert use(memory, "recall", "lamp")[0].outcome == "empty"
    assert (memory.notes(), memory.forget(1), list(tmp_path.iterdir())) == ([], False, [])


def test_the_first_format_opens(file):
    cafe, store, latest = use(Memory(file), "recall", "CAFE", "倉庫", "")
    assert cafe.value == [{"id": 1, "text": "The café closes on Mondays.", "date": "2026-01-05"}]
    assert store.text == "- [2026-02-06] 東京の倉庫は満杯です"
    assert [note["id"] for note in latest.value] == [3, 1]


def test_a_change_to_folding_strands_no_note(file, monkeypatch):
    use(Memory(file), "remember", "Lamps ship in pairs")
    monkeypatch.setattr(fulltext, "fold", lambda text: text.lower().replace("a", "q"))
    assert use(Memory(file), "recall", "lamps")[0].outcome == "ok"


def test_a_note_is_stored_once_and_saying_it_again_renews_it(file):
    memory = Memory(file)
    (again,) = use(memory, "remember", " The cafe\u0301 closes on Mondays.\n")
    assert again.text == "That note was saved already."
    assert [note["id"] for note in memory.notes()] == [1, 3]


def test_limits(file, monkeypatch):
    monkeypatch.setattr(notebook, "MAX_NOTES", 3)
    blank, long, fits, full = use(Memory(file), "remember", " ", "x" * 1001, "x" * 1000, "more")
    assert "1 to 1,000 characters" in blank.text
    assert "not 1001" in long.text
    assert (fits.outcome, full.outcome) == ("ok", "error")
    assert len(Memory(file).notes()) == 3


def test_a_forgotten_note_leaves_the_file_and_an_open_memory(file):
    with Memory(file) as memory:
        assert use(memory, "recall", "Monday")[0].outcome == "ok"
        assert (Memory(file).forget(1), Memory(file).forget(1)) == (True, False)
        assert use(memory, "recall", "Monday")[0].outcome == "empty"
    assert b"Mondays" not in file.read_bytes()


def test_any_query_is_plain_text(file):
    index = Index(notebook.Notebook(file))

    @given(st.text() | st.text('"*^:()-+ NEAROTD\x00\ud800'))
    def finds(noise):
        assert 1 in [note["id"] for note in index.search(f"Mondays {noise}", 5)]

    finds()
    index.close()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda file: execute(file, "PRAGMA user_version = 2"), "newer planloop"),
        (lambda file: execute(file, "PRAGMA application_id = 0"), "not a memory file"),
        (lambda file: file.write_text("My diary\n" * 50), "not a memory file"),
        (lambda file: file.write_text("x"), "not a memory file"),
        (lambda file: file.write_bytes(file.read_bytes()[:5000]), "damaged"),
        (lambda file: file.write_bytes(file.read_bytes()[:4096] + b"?" * 12288), "damaged"),
    ],
)
def test_a_bad_file_is_refused_and_left_alone(file, spoil, message):
    earlier = Memory(file)
    spoil(file)
    before = file.read_bytes()
    with pytest.raises(ValueError, match=message):
        Memory(file)
    with pytest.raises(ValueError, match=message):
        earlier.forget(1)
    run = Agent(Script(), tools=[earlier]).run("Go")
    assert (run.status, message in run.reason) == ("error", True)
    assert file.read_bytes() == before


async def test_concurrent_runs_and_processes_lose_nothing(tmp_path):
    file = tmp_path / "notes.db"
    code = (
        "import pathlib, sys; from planloop.toolsets.memory.notebook import Notebook\n"
        "book = Notebook(pathlib.Path(sys.argv[1])); input('ready\\n')\n"
        "for n in range(20): book.add(f'{sys.argv[2]} {n}'); book.add(f'shared {n}')"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    others = [subprocess.Popen([sys.executable, "-c", code, file, who], **pipes) for who in "ab"]

    async def strategy(ctx, task):
        await ctx.call("remember", {"note": task})
        return (await ctx.call("recall", {"query": task})).value[0]["text"]

    agent = Agent(Script(), tools=[Memory(file)], strategy=strategy)
    assert [other.stdout.readline().strip() for other in others] == [b"ready"] * 2
    tasks = [f"run{n}" for n in range(20)]
    *runs, _, _ = await asyncio.gather(
        *map(agent.arun, tasks), *(asyncio.to_thread(other.communicate, b"\n") for other in others)
    )
    assert [run.answer for run in runs] == tasks
    assert [other.returncode for other in others] == [0, 0]
    assert len(Memory(file).notes()) == 80


def test_a_program_recalls_what_it_saved(file):
    source = """
        remember("Lamps ship in pairs")
        finish([note["text"] for note in recall("lamps") + recall("zebra")][-1])
    """
    run, _ = run_programs(Memory(file), 'remember(" ")', source)
    assert (run.answer, failures(run)) == ("Lamps ship in pairs", [("bad_arguments", "none")])
