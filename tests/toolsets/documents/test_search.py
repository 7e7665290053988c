import unicodedata
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from planloop.core.results import settle
from planloop.toolsets.documents import document, ranking
from planloop.toolsets.documents.formats import read_text
from tests.toolsets.documents.support import found, opened

OFFICE = {
    "returns.md": "# Returns\n\nA customer may return a lamp within 30 days.\n",
    "shipping.txt": "Parcels are shipped from the depot near the harbour on Mondays.\n",
    "menu.txt": "Le café sert une crème brûlée. Die Straße führt nach Łódź.\n",
    "zh.txt": "仓库每天早上八点开门，退货请联系客服部门。\n",
    "ja.txt": "東京の倉庫はサーバーを三台持っています。\n",
    "hi.txt": "गोदाम सुबह खुलता है\n",
}
POLICY = (
    "Staff who travel for work may claim trains, buses and taxis, provided that each receipt "
    "reaches the {} team within {} days of coming home, along with a short note on its purpose."
)


async def test_a_hit_has_its_source_text_and_start(folder: Path) -> None:
    async with opened(folder, OFFICE) as reader:
        result = reader.search("lamp")
    text = "Returns: A customer may return a lamp within 30 days."
    assert result.value == [{"source": "returns.md", "text": text, "start": 0}]
    assert result.text == f"[returns.md] {text}"


@pytest.mark.parametrize("query", ["zeppelin", "what is the zeppelin?", "", " ", "?!", "北京"])
async def test_no_match_is_an_empty_list(folder: Path, query: str) -> None:
    async with opened(folder, OFFICE) as reader:
        result = settle(reader.search(query), read_only=True)
    assert (result.value, result.outcome) == ([], "empty")


@pytest.mark.parametrize(
    ("query", "source"),
    [
        ("When does the depot ship a parcel?", "shipping.txt"),
        ("returning lamps", "returns.md"),
        ("CREME BRULEE", "menu.txt"),
        (unicodedata.normalize("NFD", "brûlée"), "menu.txt"),
        ("strasse", "menu.txt"),
        ("lodz", "menu.txt"),
        ("menu", "menu.txt"),
        ("ｌａｍｐ", "returns.md"),
        ("仓库几点开门？", "zh.txt"),
        ("退货", "zh.txt"),
        ("货", "zh.txt"),
        ("サーバーは何台ありますか", "ja.txt"),
        ("ｻｰﾊﾞｰ", "ja.txt"),
        (unicodedata.normalize("NFD", "サーバー"), "ja.txt"),
        ("गोदाम", "hi.txt"),
    ],
)
async def test_queries_as_people_type_them(folder: Path, query: str, source: str) -> None:
    async with opened(folder, OFFICE) as reader:
        assert found(reader, query) == [source]


@pytest.mark.parametrize(
    "query",
    [
        '"harbour',
        "harbour*",
        "NEAR(harbour depot, 2)",
        "harbour AND zeppelin",
        "NOT harbour",
        "-harbour",
        "body:harbour",
        "{title}: ^harbour + (",
        "zeppelin\0harbour",
        "\ud800 harbour",
        "'; DROP TABLE files; -- harbour",
        pytest.param(" ".join(f"w{n}" for n in range(5000)) + " harbour", id="many words"),
        pytest.param("harbour " + "x" * 1_000_000, id="long word"),
    ],
    ids=ascii,
)
async def test_a_query_is_never_syntax(folder: Path, query: str) -> None:
    async with opened(folder, OFFICE) as reader:
        assert found(reader, query) == ["shipping.txt"]


async def test_any_query_can_be_asked(folder: Path) -> None:
    async with opened(folder, OFFICE) as reader:

        @settings(derandomize=True, deadline=None, database=None)
        @given(st.text(st.characters() | st.sampled_from([*'"*^:-+#_.() c', "\udc80"])))
        def check(noise: str) -> None:
            assert "shipping.txt" in found(reader, f"{noise} harbour depot")

        check()
        assert reader.warnings == []


@pytest.mark.parametrize(
    ("query", "exact", "near"),
    [
        ("os.path.join", "Call os.path.join here.", "os path join, os path join, os.path.joined"),
        (
            "Who owns srv-104?",
            "Billing owns srv-104.",
            "Search owns srv-1040, srv-105 and 104 srv.",
        ),
        ("srv-104", "Billing has srv‑104 in its rack.", "srv-104-b and srv-104-c"),
        ("__init__", "Define __init__ on the class.", "init, init and init"),
        ("C++", "It is written in C++.", "C, C and C#"),
        ("IT policy", "The IT policy is short.", "The policy, the travel policy."),
    ],
)
async def test_the_exact_form_is_first(folder: Path, query: str, exact: str, near: str) -> None:
    async with opened(folder, {"1.txt": near, "2.txt": exact}) as reader:
        assert found(reader, query)[0] == "2.txt"


async def test_a_passage_is_found_by_its_title_and_heading(folder: Path) -> None:
    text = "# Kettle\n\nIt boils water.\n\n## Warranty\n\nTwo years.\n\n## Care\n\nDescale it.\n"
    other = "# Lamp\n\n## Warranty\n\nFive years.\n"
    async with opened(folder, {"1.md": text, "2.md": other}) as reader:
        result = reader.search("kettle warranty")
        start = text.index("## Warranty")
        assert result.text.startswith(f"[1.md] Kettle > Warranty: Two years. (start={start})")
        assert reader.read("1.md", result.value[0]["start"]).value == text[start:]


async def test_results_are_few_and_short(folder: Path) -> None:
    text = " ".join(f"Crate {number} of the pears is in the barn." for number in range(500))
    async with opened(folder, {"stock.txt": text}) as reader:
        hits = reader.search("pears").value
    assert len(hits) == ranking.MAX_HITS
    assert all(len(hit["text"]) <= document.LONGEST and hit["text"][-1] == "." for hit in hits)


async def test_weak_hits_are_dropped(folder: Path) -> None:
    files = {f"{number}.txt": f"Report {number} is late." for number in range(9)}
    async with opened(folder, files | {"a.txt": "The zeppelin report is out."}) as reader:
        assert found(reader, "zeppelin report") == ["a.txt"]


async def test_a_word_in_half_of_a_small_folder_still_counts(folder: Path) -> None:
    files = {
        "1.txt": "Lamps cost 9.",
        "2.txt": "Kettles cost 7.",
        "3.txt": "Kettles hold 2 litres.",
    }
    async with opened(folder, files) as reader:
        assert set(found(reader, "lamp kettle")) == set(files)


async def test_common_words_rank_well_in_a_large_folder(
    folder: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setattr(ranking, "_MOST_SCORED", 10)
    files = {f"{word}{n}.txt": f"{word} {n}" for word in ("red", "lamp") for n in range(70)}
    async with opened(folder, files | {"z.txt": "A lamp that is red."}) as reader:
        assert found(reader, "red lamp")[0] == "z.txt"


async def test_copies_and_exports_are_shown_once(folder: Path) -> None:
    text = POLICY.format("finance", 30)
    files = {"a.txt": text, "b.txt": f"Draft. {text}", "a.html": f"<h1>Travel</h1><p>{text}"}
    async with opened(folder, files) as reader:
        assert len(found(reader, "taxi receipt")) == 1


@pytest.mark.parametrize(
    "other",
    [
        POLICY.format("finance", 60),
        POLICY.format("payroll", 30),
        POLICY.format("finance", 30).replace("may", "may not"),
    ],
    ids=["number", "name", "negation"],
)
async def test_a_passage_that_differs_in_one_fact_is_kept(folder: Path, other: str) -> None:
    async with opened(folder, {"a.txt": POLICY.format("finance", 30), "b.txt": other}) as reader:
        assert sorted(found(reader, "taxi receipt")) == ["a.txt", "b.txt"]


async def test_a_list_of_links_ranks_below_prose(folder: Path) -> None:
    files = {
        "1.html": "<ul><li><a href=2.html>Descaling</a><li><a href=2.html>Descaling tips</a></ul>",
        "2.html": "<p>Descaling takes an hour and some vinegar.",
    }
    async with opened(folder, files) as reader:
        assert found(reader, "descaling")[0] == "2.html"


PIECES = [
    "# Head\n",
    "## Sub\n",
    "Name\n====\n",
    "```\n",
    "\n",
    " ",
    "Words here. " * 20,
    "字" * 300,
]


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
def test_passages_tile_their_document(text: str) -> None:
    parts = list(document.split(read_text(text, hash_headings=True)))
    assert "".join(part.text for part in parts) == text
    assert all(text.startswith(part.text, part.start) for part in parts)
    assert all(len(part.text[part.lead :].strip()) <= document.LONGEST for part in parts)
