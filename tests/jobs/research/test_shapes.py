import asyncio
import json
import os
import re
from datetime import date, timedelta

import pytest

from planloop import Budget, Model, tool
from planloop.jobs import research
from planloop.jobs.research.entailment import PROMPT
from planloop.jobs.research.search import rewordings
from tests import support
from tests.support import act, completion, events
from tests.toolsets.web.support import reply, searx

NOTES = {
    "impact": "The outage lasted 47 minutes.",
    "cause": "An expired certificate was the cause.",
    "followup": "Renewal is now automatic.",
}
SECTIONS = ["Impact", "Root cause"]
REPORT = "## Impact\nIt lasted 47 minutes [E1].\n## Root cause\nA certificate expired [E2]."


class Script(support.Script):
    """It also judges sentences: all are borne out, but for those that speak of a lack."""

    async def __call__(self, messages):
        if messages[0].content != PROMPT:
            return await super().__call__(messages)
        sentences = re.findall(r"(?m)^(\d+)\. (.*)", messages[1].content)
        return json.dumps(
            {n: "no_claim" if "not " in s.lower() else "supported" for n, s in sentences}
        )


class Notes:
    """A source that, like most engines, needs every word to match."""

    def __init__(self):
        self.queries = []

    def search_notes(self, query: str) -> list[dict]:
        """Search the notes."""
        self.queries.append(query)
        return [{"source": f"{query}.md", "text": NOTES[query]}] if query in NOTES else []


def planned(*queries):
    return json.dumps([{"title": t, "query": q} for t, q in zip(SECTIONS, queries, strict=True)])


def pipeline(*replies, tools=None, **options):
    tools = [Notes().search_notes] if tools is None else tools
    return research("Outage", model=Script(*replies), tools=tools, shape="pipeline", **options)


def by_section(**scripts):
    """A model with a script for each section, since sections are researched side by side."""

    async def model(messages):
        if messages[0].content == PROMPT:
            return await Script()(messages)
        title = re.search(r'Write the section "(\w+)', messages[1].content)[1]
        return await scripts[title](messages)

    return model


def states(report):
    return [section.state for section in report.sections]


def test_a_pipeline_plans_writes_and_checks_and_searches_side_by_side():
    both = asyncio.Barrier(2)

    @tool(read_only=True, timeout=10)
    async def notes(query: str):
        await both.wait()
        return Notes().search_notes(query)

    report = pipeline(planned("impact", "cause"), REPORT, tools=[notes])
    assert (report.verdict, report.run.usage.llm_calls, report.searches) == ("pass", 3, 2)
    assert report.run.answer == report.markdown
    assert report.markdown == (
        f"# Outage\n\n*Researched on {date.today()}.*\n\n"
        "## Impact\n\nIt lasted 47 minutes [1].\n\n## Root cause\n\nA certificate expired [2].\n\n"
        "## References\n\n1. impact.md: “The outage lasted 47 minutes.”\n"
        "2. cause.md: “An expired certificate was the cause.”\n\n---\n\n"
        "*Evidence: pass · shape: pipeline · 2 searches · 3 model calls · 2 tool calls · "
        "cost not known*"
    )


def test_a_pipeline_rewords_by_rule_at_no_more_calls():
    notes = Notes()
    report = pipeline(
        planned("impact", 'What was the "cause"?'), REPORT, tools=[notes.search_notes]
    )
    assert (report.verdict, report.run.usage.llm_calls) == ("pass", 3)
    assert report.sections[1].queries == ['What was the "cause"?', "cause"]


def test_rewordings_drop_operators_then_words():
    query = 'latest "database failover" in eu-west-1 site:status.invalid -mysql 2026-03-01'
    tries = ["database failover eu-west-1", "database eu-west-1", "eu-west-1", "Larkspur"]
    found = [rewordings(query, "Weekly Larkspur outages", count) for count in (0, 1, 2, 9)]
    assert found == [[], tries[:1], [tries[0], tries[-1]], tries]


def test_a_pipeline_rewords_for_each_source_that_had_nothing():
    def search_archive(query: str):
        return "Old news."

    notes = Notes()
    pipeline(planned("the impact", "cause"), REPORT, tools=[notes.search_notes, search_archive])
    assert sorted(notes.queries) == ["cause", "impact", "the impact"]


def test_an_answer_to_another_query_does_not_hide_a_failure():
    def search_notes(query: str):
        return NOTES[query]

    searches = [act("search", query=query) for query in ("broken", "impact")]
    model = Script(*searches, "Final Answer: ## Impact\nIt lasted 47 minutes [E1].")
    report = research("Outage", model=model, tools=[search_notes], sections=SECTIONS, shape="react")
    assert (report.verdict, states(report)) == ("errored", ["supported", "unreachable"])
    assert "failed" in model.last(1)
    assert "failed" not in model.last(2)


def test_an_unreadable_plan_is_not_asked_for_again():
    report = pipeline("I will search.", REPORT, sections=SECTIONS)
    assert (report.run.status, report.sections[0].queries[0]) == ("finished", "Outage Impact")
    assert report.run.usage.llm_calls <= 3


@pytest.mark.parametrize(
    "text",
    [
        "NOT FOUND",
        "",
        "It was surely DNS.",
        "[E1]",
        "Not found. [E1]",
        "INFEASIBLE: no",
        "The root cause is not available for this outage. [E1]",
        "The passages do not mention a cause [E1].",
        "The cause is not stated in the given passages. [E1]",
    ],
)
@pytest.mark.parametrize(("optional", "verdict"), [([], "fail"), (["root cause"], "pass")])
def test_a_section_without_evidence_says_so(text, optional, verdict):
    written = f"## Impact\nIt lasted 47 minutes [E1].\n## Root cause\n{text}"
    report = pipeline(planned("impact", "zebra"), written, sections=SECTIONS, optional=optional)
    assert (report.verdict, states(report)) == (verdict, ["supported", "empty"])
    assert "## Root cause\n\n> **No evidence was found." in report.markdown
    assert "DNS" not in report.markdown + report.html
    assert ("did not pass" in report.markdown) == (verdict == "fail")


@pytest.mark.parametrize("optional", [[], SECTIONS])
def test_a_source_that_fails_is_errored_and_not_reworded(optional):
    def search_status(query: str):
        raise ConnectionError("it is down")

    report = pipeline(planned("impact", "cause"), tools=[search_status], optional=optional)
    assert (report.verdict, states(report), report.searches) == ("errored", ["unreachable"] * 2, 2)
    assert "the search failed" in report.markdown
    assert "it is down" in report.markdown


def test_a_failed_source_is_named_when_another_has_the_evidence(site):
    gone = f"{site({}).url}/status"
    report = pipeline(planned("impact", "cause"), REPORT, urls=[gone])
    assert report.verdict == "pass"
    assert "HTTP 404" in report.sections[0].note
    assert "may be incomplete" in report.html


def test_many_sections_with_the_same_empty_search_are_no_loop():
    titles = [f"Part {letter}" for letter in "BCDEFGH"]
    report = pipeline(json.dumps(dict.fromkeys(titles, "zebra")), sections=titles)
    assert (report.run.status, states(report)) == ("finished", ["empty"] * 7)


def test_code_calls_no_tool_but_a_search():
    called = []

    def delete_ticket(query: str):
        called.append(query)

    report = pipeline(
        planned("impact", "cause"), REPORT, tools=[Notes().search_notes, delete_ticket]
    )
    assert (report.verdict, called) == ("pass", [])
    alone = pipeline(tools=[delete_ticket])
    assert (alone.verdict, alone.run.usage.llm_calls) == ("errored", 0)
    assert "hybrid" in alone.markdown


def test_hybrid_sections_react_apart_and_know_the_date():
    impact = Script(act("search", query="impact"), "Final Answer: It lasted 47 minutes [E1].")
    cause = Script(act("search", query="cause"), "Final Answer: A certificate expired [E1].")
    model = by_section(Impact=impact, Root=cause)
    report = research("Outage", model=model, tools=[Notes().search_notes], sections=SECTIONS)
    assert f"Today is {date.today()}" in impact.last(0)
    assert "Nothing was found" in cause.last(0)
    assert "[E1] (cause.md) An expired" in cause.last()
    assert (report.verdict, [one.source for one in report.references]) == (
        "pass",
        ["impact.md", "cause.md"],
    )


def test_a_section_cannot_cite_what_only_another_was_shown():
    impact = Script(act("search", query="impact"), "Final Answer: It lasted 47 minutes [E1].")
    model = by_section(Impact=impact, Root=Script("Final Answer: A certificate expired [E1]."))
    report = research("Outage", model=model, tools=[Notes().search_notes], sections=SECTIONS)
    assert (report.verdict, states(report)) == ("fail", ["supported", "empty"])
    assert [(p.section, p.kind) for p in report.problems] == [("Root cause", "citation")]


def test_react_stops_at_its_cap_and_still_writes():
    notes = Notes()
    model = Script(*(act("search", query=query) for query in NOTES), "It lasted 47 minutes [E1].")
    report = research(
        "Outage", model=model, tools=[notes.search_notes], shape="react", max_searches=2
    )
    assert (report.verdict, notes.queries) == ("pass", ["impact", "cause"])
    assert "no searches left" in model.last(2)


def test_react_over_native_calls_with_the_users_other_tools(serve):
    def incident(number: int) -> dict:
        """Get an incident."""
        return {"minutes": 47, "url": f"https://status.invalid/{number}"}

    calls = [("incident", {"number": 7}), ("search", {"query": "cause"}), ("search", {"q": 1})]
    server = serve(completion(calls=calls), REPORT, '{"1": "supported", "2": "supported"}')
    model = Model(server.model, price=(1, 5))
    tools = [incident, Notes().search_notes]
    report = research("Outage", model=model, tools=tools, sections=SECTIONS, shape="react")
    assert report.verdict == "pass"
    assert [one.source for one in report.references] == ["https://status.invalid/7", "cause.md"]
    assert "900 tokens in, 30 out" in report.markdown


@pytest.mark.parametrize(
    "nothing", [{"results": [], "total": 0}, {"result": "[]"}, "No results found for 'x'.", None]
)
def test_a_tools_own_way_to_say_nothing_is_no_evidence(nothing):
    def search_tickets(query: str):
        return nothing

    report = pipeline(planned("impact", "cause"), tools=[search_tickets])
    assert (report.verdict, report.references) == ("fail", [])


def test_a_long_document_is_read_in_parts(tmp_path):
    (tmp_path / "log.md").write_text("All was calm that day. " * 400 + "It lasted 47 minutes.")
    reads = [act("docs_read", source="log.md", start=start) for start in (0, 9200)]

    class Reading(Script):
        async def __call__(self, messages):
            if not self.replies and messages[0].content != PROMPT:
                return (
                    f"Final Answer: 47 minutes {re.findall(r'.E[0-9]+.', messages[-1].content)[0]}"
                )
            return await super().__call__(messages)

    model = Reading(*reads)
    report = research("Outage", model=model, docs=tmp_path, shape="react")
    assert "use start=6000" in model.last()
    assert (report.verdict, report.references[0].source) == ("pass", "log.md")


def test_since_finds_this_weeks_file_in_an_archive(tmp_path):
    today = date.today()
    for week in range(2, 30):
        text = f"# Outage\nOutage impact: outage number {week} had an impact."
        (tmp_path / f"{today - timedelta(weeks=week)}.md").write_text(text)
    (tmp_path / "dated.md").write_text("---\ndate: 2019-01-01\n---\nOutage impact long ago")
    (tmp_path / "untouched.md").write_text("Outage impact from before")
    os.utime(tmp_path / "untouched.md", (1e9, 1e9))
    (tmp_path / f"{today}.md").write_text("We had an outage of 47 minutes. " + "Calm since. " * 30)
    model = Script("Final Answer: It lasted 47 minutes [E1].")
    report = research("Outage", model=model, docs=tmp_path, sections=["Impact"], since="7d")
    assert (report.verdict, [one.source for one in report.references]) == ("pass", [f"{today}.md"])
    assert "[E2]" not in model.last()
    assert f"from {today - timedelta(7)} or later" in model.last()


def test_naming_a_source_turns_the_web_off(site, monkeypatch):
    pages = site({"/a": reply("<title>Status</title><p>The cause was a certificate.")})
    engine = site({"/search": searx({"url": f"{pages.url}/a", "title": "Status"})})
    monkeypatch.setenv("SEARXNG_URL", engine.url)
    pipeline(planned("impact", "cause"), REPORT)
    assert engine.asked == []
    both = pipeline(planned("impact", "cause"), REPORT, web=True)
    assert (len(engine.asked), both.searches, pages.asked) == (2, 4, [])
    written = "## Impact\nSome [E1].\n## Root cause\nA certificate [E1]."
    alone = pipeline(planned("cause", "cause"), written, tools=[], allow_private=[pages.host])
    assert f"1. [Status]({pages.url}/a): “Status: The cause was a certificate.”" in alone.markdown


def test_a_small_model_asks_for_a_search_in_one_line():
    model = Script("SEARCH: cause", "A certificate expired [E1].")
    options = {"tools": [Notes().search_notes], "sections": ["Why"]}
    report = research("Outage", model=Model(model, small=True), **options)
    assert (report.verdict, report.sections[0].queries[-1]) == ("pass", "cause")
    assert not events(report.run, "rejected")


@pytest.mark.parametrize(
    ("title", "verdict"), [("Impact", "pass"), ("Minutes lasting", "pass"), ("Root cause", "fail")]
)
def test_a_small_model_is_not_shown_what_lacks_the_words_of_its_section(title, verdict):
    def search_notes(query: str):
        return NOTES["impact"]

    model = Model(lambda messages: "The outage lasted 47 minutes [E1].", small=True)
    options = {"tools": [search_notes], "sections": [title], "max_searches": 2}
    report = research("Outage", model=model, **options)
    assert (report.verdict, report.problems) == (verdict, [])


def test_a_run_that_is_stopped_says_so_and_does_not_pass():
    report = pipeline(planned("impact", "cause"), budget=Budget(llm_calls=1))
    assert (report.run.status, report.verdict, report.searches) == ("budget", "fail", 2)
    assert "limit of 1 model calls" in report.markdown


@pytest.mark.parametrize(
    ("options", "hint"),
    [
        ({"topic": " "}, "topic"),
        ({"shape": "tree"}, "pipeline, react, hybrid"),
        ({"sections": ["Cause", "cause"]}, "Two sections"),
        ({"sections": ["?"]}, "title"),
        ({"max_searches": 0}, "from 1"),
        ({"since": "soon"}, "7d"),
        ({"tools": [], "web": False}, "name a source"),
        ({"allow_private": "*"}, "no effect"),
    ],
)
def test_mistakes_raise_before_any_call(options, hint):
    with pytest.raises(ValueError, match=hint):
        research(
            **{"topic": "Outage", "model": Script(), "tools": [Notes().search_notes]} | options
        )
