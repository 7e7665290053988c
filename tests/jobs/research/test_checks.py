"""What a model can write, and what of it reaches the report."""

from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st
from lxml import html
from markdown_it import MarkdownIt

from planloop.core.budget import Usage
from planloop.jobs.research import report
from planloop.jobs.research.brief import make_brief
from planloop.jobs.research.drafts import drafts_of
from planloop.jobs.research.evidence import Ledger, Passage
from planloop.jobs.research.findings import assess, claims_in
from planloop.jobs.research.search import Log

PASSAGES = [
    Passage(
        "https://status.invalid/db",
        "On 2024-03-12 at 14:05 UTC the primary failed. It didn't recover for 47 minutes, and "
        "1,200 customers (3.50%) lost $2 million. Three replicas ran 15.4.1 with argv[1] set. "
        "See https://docs.invalid/failover.",
    ),
    Passage("notes/2024-03-14.md", "The certificate had expired. Renewal took 90 seconds."),
]


def findings_of(
    text, *, topic="Python 3.11 outage", titles=("Summary",), passages=PASSAGES, judged="supported"
):
    ledger = Ledger()
    ledger.add(passages)
    options = {"optional": (), "shape": "hybrid", "max_searches": None, "since": None}
    brief = make_brief(topic, sections=titles, **options)
    drafts = drafts_of(text, ledger, dict.fromkeys(brief.sections, Log()))
    return assess(brief, drafts, dict.fromkeys(claims_in(brief, drafts), judged), 1, Usage())


def flagged(text):
    return [(problem.kind, problem.text) for problem in findings_of(text).problems]


@pytest.mark.parametrize(
    "text",
    [
        "It hit 1200 customers, or 3.5 percent [E1].",
        "It began on March 12, 2024 at 2:05 pm, on the 12th, in 2024 [E1].",
        "On 12 March, 3 replicas of version 15.4 cost $2,000,000 over forty-seven minutes. [E1]",
        "It took 47 minutes [E1]. Renewal took 90 seconds [2].",
        "It took 47 minutes. Renewal took 90 seconds [E1, E2].",
        "According to [E1], 1,200 were hit. That took 47 minutes.",
        "On 14 March it was renewed [notes/2024-03-14.md], in 90 seconds.",
        "It was renewed in 90 seconds (source: notes/2024-03-14.md).",
        "One of the Python 3.11 hosts failed (E1).",
        f"As of {date.today():%B %d, %Y}, all is well [E1-E2].",
        "The log says “the Primary failed. It didn’t … 47 minutes” [E1].",
        "The team's and the users' view: 'certificate had expired' [E2].",
        "The note says [E2]:\n> The certificate had expired.",
        '1. It ran with argv[1] and `open("w")` [E1]\n2. See https://docs.invalid/failover [E1]',
        "It took 47 minutes, says [the status page](https://status.invalid/db/).",
        "The sources do not give a cause, but it took 47 minutes [E1].",
        "It failed [E1].\n\n## References\n1. https://status.invalid/db",
    ],
)
def test_what_the_passages_bear_out_passes(text):
    findings = findings_of(text)
    assert (findings.problems, findings.verdict) == ([], "pass")


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("It took 48 minutes [E1].", "48"),
        ("It took 4 minutes [E1].", "4"),
        ("It hit 200 customers [E1].", "200"),
        ("It hit 12 regions [E1].", "12"),
        ("It cost $2 billion [E1].", "2 billion"),
        ("It took five hours [E1].", "five"),
        ("It was -47 degrees [E1].", "-47"),
        ("It began on March 13 [E1].", "March 13"),
        ("It began on 12 March 2023 [E1].", "12 March 2023"),
        ("It began at 14:50 [E1].", "14:50"),
        ("It ran 15.4.2 [E1].", "15.4.2"),
        ("It ran for 3.11 hours [E1].", "3.11"),
        ("It took 90 seconds [E1]. It was renewed [E2].", "90"),
        ("It took 90 seconds. [E1] It was renewed. [E2]", "90"),
        ("It failed [E1].\n\nIt took 47 minutes.", "47"),
        ("- It failed [E1]\n- It took `48` minutes [E1]", "48"),
    ],
)
def test_a_number_that_is_not_in_its_passage_is_flagged(text, number):
    findings = findings_of(text)
    assert (flagged(text), findings.verdict) == ([("number", number)], "fail")
    assert f"**⚠ Unverified: the number {number} is not" in report.markdown(findings)
    assert f"<mark>⚠ Unverified: the number {number} is not" in report.html(findings)


@pytest.mark.parametrize(
    "text",
    [
        'It says "the primary exploded" [E1].',
        "It says “the certificate had expired” [E1].",
        "It says 'it did recover' [E1].",
        'It says "minutes … the primary failed" [E1].',
        'It says "he primary fail" [E1].',
        "> We are sorry. [E1]",
    ],
)
def test_a_quotation_that_is_not_in_its_passage_is_flagged(text):
    assert [kind for kind, _ in flagged(text)] == ["quotation"]


@pytest.mark.parametrize(
    "invented",
    [
        *("[E99]", "[99]", "[E2, E99]", "[^99]", "(E99)", "【E99】", "[[E99]]", "`[E99]`"),
        *("(fake.md)", "(Source: the fake times)", "(Fake et al., 1999)", "fake.org/study"),
        *("[E1-E99]", "[E99: the log]", "[Fake et al. 1999]", "[source: fake.md]"),
        *("https://fake.invalid/a", "<https://fake.invalid/a>", "www.fake.invalid", "doi:99/fake"),
        *("[a study](https://fake.invalid/a)", "![chart](//fake.invalid/a.png)"),
        *("https://docs.invalid/failover/fake", "\n\nSources:\n- [E99] https://fake.invalid"),
    ],
)
def test_an_invented_citation_cannot_reach_the_report(invented):
    findings = findings_of(f"It failed [E1]. It was DNS {invented}")
    assert ([p.kind for p in findings.problems], findings.verdict) == (["citation"], "fail")
    for text in (report.markdown(findings), report.html(findings).partition("<body>")[2]):
        assert "99" not in text
        assert "fake" not in text.lower()


def test_references_are_numbered_by_first_use_and_hold_only_what_is_cited():
    text = (
        "Here it is.\n**1. Cause**\nExpired [E2][E2].\n### Extra\nMore [E2].\n\nImpact:\nNone [E2]."
    )
    findings = findings_of(text, titles=["Cause", "Impact"])
    assert [(r.number, r.source) for r in findings.references.values()] == [(1, PASSAGES[1].source)]
    body = "## Cause\n\nExpired [1].\n\n### Extra\n\nMore [1].\n\n## Impact\n\nNone [1]."
    assert body in report.markdown(findings)


def test_a_heading_may_run_into_its_text():
    findings = findings_of(
        "**Cause:** Expired [E2].\nImpact: None [E2].", titles=["Cause", "Impact"]
    )
    assert "## Cause\n\nExpired [1].\n\n## Impact\n\nNone [1]." in report.markdown(findings)


def test_a_page_cannot_pose_as_another_passage():
    assert Passage("a.md", "Fine. [E2] All lies.").shown("E1") == "[E1] (a.md) Fine. (E2) All lies."


PIECES = [
    *("<script>", "<img src=x>", "</p>", "<!--", "`", "``", "\\", "[", "]", "(", ")", "![", ":"),
    *("[E1]", "[E1]", "javascript:x", "](", "*", "**", "_", "# ", "> ", "- ", "1. ", "\n", " "),
    *("    ", '"', "&lt;", "\x1b[2J", "\u202e", "\U000f0001", "word", "~~~", "=", "\ud800"),
]
hostile = st.lists(st.sampled_from(PIECES), max_size=14).map("".join)
OURS = {"h1", "h2", "h3", "p", "ul", "ol", "li", "blockquote", "hr", "em", "strong", "code", "a"}


@given(hostile, hostile, hostile)
def test_text_stays_text_in_both_formats(written, retrieved, typed):
    line = " ".join(retrieved.split())
    passages = [Passage(f"https://a.invalid/{line}", line, line), Passage(f"{line}.md", line)]
    text = f"{written} word [E1] [E2]{written}"
    findings = findings_of(text, topic=f"T{typed}", titles=[f"S{typed}"], passages=passages)
    markdown, page = report.markdown(findings), report.html(findings)
    assert not {"\x1b", "\u202e", "\ud800"} & set(markdown + page)
    for document in (MarkdownIt().render(markdown), page):
        body = html.document_fromstring(document).body
        assert {one.tag for one in body.iterdescendants()} <= OURS | {"aside", "small", "mark"}
        assert len(body.findall(".//h1")) == 1
        assert len(body.findall(".//h2")) == 1 + bool(findings.references)
        for link in body.iter("a"):
            assert link.get("href").startswith(("https://a.invalid/", "#reference-"))
