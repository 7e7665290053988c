import json
import subprocess
import sys
from pathlib import Path

import pytest

from planloop import Agent, Message
from planloop.core.results import settle
from planloop.core.tools import make_tool
from planloop.toolsets import Documents
from planloop.toolsets.documents import toolset
from tests.toolsets.documents.support import opened, write
from tests.toolsets.support import failures, run_programs

FILES = {"policies/returns.md": "Return a lamp within 30 days.", "menu.txt": "Soup."}


def test_the_folder_must_exist(folder: Path) -> None:
    write(folder, FILES)
    for missing in (folder / "nowhere", ""):
        with pytest.raises(FileNotFoundError, match="no folder of documents"):
            Documents(missing)
    with pytest.raises(NotADirectoryError, match=r"menu\.txt is a file"):
        Documents(folder / "menu.txt")


def test_importing_loads_no_reader() -> None:
    code = "import sys, planloop.toolsets; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"lxml", "pypdfium2", "chardet"}.isdisjoint(loaded)


async def test_its_tools(folder: Path) -> None:
    async with opened(folder, FILES) as reader:
        tools = [make_tool(function) for function in reader.tools]
    assert tuple(tool.name for tool in tools) == Documents.tool_names
    assert [list(tool.parameters["properties"]) for tool in tools] == [
        ["query"],
        ["source", "start"],
    ]
    assert all(tool.read_only for tool in tools)


async def test_an_empty_folder_is_worth_a_warning(folder: Path) -> None:
    async with opened(folder) as reader:
        assert reader.warnings == [
            "The folder of documents has no file of a kind that can be read."
        ]


@pytest.mark.parametrize(
    "form", ["{}/returns.md", "./{}/returns.md", "[{}/returns.md]", "{}\\returns.md"]
)
async def test_read(folder: Path, form: str) -> None:
    async with opened(folder, FILES) as reader:
        assert reader.read(form.format("policies"), 9).value == "lamp within 30 days."


@pytest.mark.parametrize("start", [-1, 5, 10**30])
async def test_a_start_outside_the_text_is_an_error(folder: Path, start: int) -> None:
    async with opened(folder, FILES) as reader:
        result = reader.read("menu.txt", start)
    assert (result.outcome, result.text) == ("error", "start must be from 0 to 4 for menu.txt.")


async def test_a_text_too_long_for_one_result_says_where_to_go_on(
    folder: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setattr(toolset, "MAX_RESULT_CHARACTERS", 300)
    async with opened(folder, {"a.txt": "word " * 100}) as reader:
        assert reader.read("a.txt").text.endswith("[Read on with start=200.]")
        assert reader.read("a.txt", 200).value == "word " * 60


@pytest.mark.parametrize("source", ["returns", "Returns.MD", "policy/retruns.md"])
async def test_an_unknown_source_gets_close_names(folder: Path, source: str) -> None:
    async with opened(folder, FILES) as reader:
        result = reader.read(source)
    assert result.outcome == "error"
    assert result.text.endswith("Close names: policies/returns.md")


async def test_only_the_folder_can_be_read(folder: Path) -> None:
    write(folder.parent, {"secret.txt": "zeppelin"})
    outside = ["../secret.txt", "policies/../../secret.txt", str(folder.parent / "secret.txt")]
    async with opened(folder, FILES) as reader:
        for source in [*outside, "", "policies", "\0", "\ud800"]:
            result = settle(reader.read(source), read_only=True)
            assert result.outcome == "error" and "zeppelin" not in result.text


def ask(documents: Documents, *calls: tuple[str, dict[str, object]]) -> list[str]:
    """Have an agent make these calls, and return what its model read after each."""
    seen: list[str] = []

    def model(messages: list[Message]) -> str:
        seen.append(messages[-1].content)
        if len(seen) > len(calls):
            return "Final Answer: done"
        name, arguments = calls[len(seen) - 1]
        return f"Action: {name}\nAction Input: {json.dumps(arguments)}"

    run = Agent(model, tools=[documents], strategy="react").run("What is the policy on returns?")
    assert (run.status, run.answer) == ("finished", "done")
    return seen[1:]


def test_an_agent_searches_and_reads(folder: Path) -> None:
    write(folder, FILES)
    hit, nothing, text = ask(
        Documents(folder, prefix="shop_"),
        ("shop_search", {"query": "Can I return lamps?"}),
        ("shop_search", {"query": "zeppelin"}),
        ("shop_read", {"source": "menu.txt"}),
    )
    assert "[policies/returns.md] Return a lamp within 30 days." in hit
    assert "Nothing was found." in nothing
    assert "Soup." in text


def test_an_agent_can_read_on_in_a_long_document(folder: Path) -> None:
    write(folder, {"long.txt": "Some words. " * 5000})
    (text,) = ask(Documents(folder), ("read", {"source": "long.txt"}))
    assert "of 60000" in text and "read_more" in text


def test_each_run_logs_the_unreadable_files(folder: Path, caplog: pytest.LogCaptureFixture) -> None:
    write(folder, FILES | {"plan.docx": "PK"})
    with Documents(folder) as documents:
        for _ in range(2):
            ask(documents)
    assert caplog.text.count("plan.docx was not read") == 2


def test_a_program_reads_what_it_found(folder: Path) -> None:
    write(folder, FILES)
    run, model = run_programs(
        Documents(folder),
        'print(search("zebra")); read("returns.md")',
        'finish(read(search("lamp")[0]["source"]).split()[-2])',
    )
    assert (run.answer, failures(run)) == ("30", [("not_found", "none")])
    assert "Close names: policies/returns.md" in model.last()
