"""Against a mock. benchmarks/research/servers.py asks the same of a real MediaWiki."""

import threading
import time

import pytest

from planloop import Agent, Budget
from planloop.toolsets import Wikipedia
from planloop.toolsets.wikipedia.toolset import api_address
from tests.support import Script, act
from tests.toolsets.support import failures, run_programs
from tests.toolsets.web.support import read, reply, search, use

PAGES = {
    "Holm": "Holm is an island. Ann B. Lee mapped it. Three. Four. Five. Six.\n\n"
    "== Ferry ==\nThe ferry runs hourly. A second Ferry runs in May.",
    "Skerry": "A skerry is a rock. No ferry stops at one.",
}
EDITED = {"Holm": "2024-06-02T10:00:00Z", "Skerry": "2019-01-01T10:00:00Z"}


def api(asked, extracts=True):
    query = asked.query
    if query["action"] == "parse":
        return {"parse": {"text": f"<div><p>{PAGES[query['page']]}</p></div>"}}
    if query.get("srwhat") == "text":
        found = [title for title, text in PAGES.items() if query["srsearch"] in text]
        return {"query": {"search": [{"title": t, "timestamp": EDITED[t]} for t in found]}}
    title = query["titles"]
    if title not in PAGES:
        return {"query": {"pages": [{"title": title, "missing": True}]}}
    page = {"pageid": 1, "title": title, "fullurl": f"https://wiki.invalid/wiki/{title}"}
    page |= {"revisions": [{"timestamp": EDITED[title]}]}
    return {"query": {"pages": [page | ({"extract": PAGES[title]} if extracts else {})]}}


@pytest.fixture
def wiki(site):
    return lambda answer=api, **options: Wikipedia(site({"/api.php": answer}).url, **options)


def test_search_opens_a_page_and_lookup_steps_through_it(wiki):
    lookups = [("lookup", word) for word in ("ferry", "FERRY", "ferry", "zebra")]
    early, opened, *found = use(wiki(), ("lookup", "ferry"), ("search", "Holm"), *lookups)
    assert "search first" in early.text
    assert opened.value[0]["text"].endswith("Ann B. Lee mapped it. Three. Four. Five.")
    assert [(result.outcome, result.text) for result in found] == [
        ("ok", "(Result 1 / 2) The ferry runs hourly."),
        ("ok", "(Result 2 / 2) A second Ferry runs in May."),
        ("empty", "No more results in Holm."),
        ("empty", "No results in Holm."),
    ]


def test_another_query_gives_similar_titles_and_passages(wiki):
    found = search(wiki(), "ferry")
    assert 'Similar: ["Holm", "Skerry"]' in found.text
    assert found.value[0]["text"].startswith("Holm > Ferry: The ferry runs hourly.")
    assert search(wiki(), "zebra|Holm").outcome == "empty"
    assert [hit["title"] for hit in search(wiki(since="2024-06-01"), "ferry").value] == ["Holm"]


def test_calls_that_overlap_move_the_page_in_the_order_asked(wiki):
    def slow_holm(asked):
        time.sleep(0.1 * (asked.query.get("titles") == "Holm"))
        return api(asked)

    calls = [("search", "Holm"), ("lookup", "ferry"), ("search", "Skerry"), ("lookup", "ferry")]
    results = use(wiki(slow_holm), *calls, together=True)
    assert [r.value for r in results[1::2]] == ["The ferry runs hourly.", "No ferry stops at one."]


def test_a_resumed_run_looks_on_from_where_it_was(wiki, tmp_path):
    looking = act("lookup", keyword="ferry")
    model = Script(act("search", query="Holm"), looking, looking, "Final Answer: May")
    options = {"strategy": "react", "budget": Budget(llm_calls=2), "store": tmp_path}
    agent = Agent(model, tools=[wiki()], **options)
    assert agent.resume(agent.run("When?"), budget=Budget()).answer == "May"
    assert "(Result 2 / 2)" in model.last()


@pytest.mark.parametrize(
    "source",
    ["Skerry", "https://wiki.invalid/wiki/Skerry", "http://x.invalid/index.php?title=Skerry"],
)
def test_read_takes_a_title_or_an_address_and_needs_no_extension(source, wiki):
    assert read(wiki(lambda asked: api(asked, extracts=False)), source).value == PAGES["Skerry"]


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ({"error": {"code": "readapidenied", "info": "Log in."}}, "Log in. (readapidenied)"),
        (reply("Busy", 503), "HTTP 503"),
        ("<html>Main page", "api.php"),
    ],
)
def test_a_failure_is_never_empty(answer, cause, wiki):
    result = search(wiki(answer))
    assert result.outcome == "error"
    assert cause in result.text


def test_it_keeps_to_wikimedias_rules(wiki):
    room, agents, crowded = threading.Semaphore(3), set(), []

    def counting(asked):
        agents.add(asked.headers["user-agent"])
        crowded.append(not room.acquire(blocking=False))
        time.sleep(0.01)
        room.release()
        return api(asked)

    use(
        wiki(counting, contact="me@a.invalid"),
        *[("search", f"q{n}") for n in range(8)],
        together=True,
    )
    assert crowded == [False] * 16
    assert [agent.split()[1] for agent in agents] == ["(me@a.invalid)"]


@pytest.mark.parametrize(
    ("given", "address"),
    [
        ("de", "https://de.wikipedia.org/w/api.php"),
        ("fr.wikipedia.org", "https://fr.wikipedia.org/w/api.php"),
        ("http://wiki.invalid/w/index.php?title=A", "http://wiki.invalid/w/api.php"),
    ],
)
def test_a_site_is_a_language_or_an_address(given, address):
    assert str(api_address(given)) == address


def test_a_program_looks_up_until_there_is_no_more(wiki):
    source = """
        title = search("Holm")[0]["title"]
        found = []
        while sentence := lookup("ferry"):
            found.append(sentence)
        finish(f"{len(found)} in {read(title)[:4]}")
    """
    run, _ = run_programs(wiki(), 'read("Atlantis")', source)
    assert (run.answer, failures(run)) == ("2 in Holm", [("not_found", "none")])
