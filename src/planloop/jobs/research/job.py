"""`research`, and the parts of it that the command shares."""

import datetime
import os
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from planloop.agent.runner import Job, perform
from planloop.agent.setup import Setup, ToolLike, make_setup
from planloop.core.approval import Approver
from planloop.core.budget import Budget
from planloop.core.run import Run
from planloop.core.status import Status, Verdict
from planloop.core.window import DEFAULT_READING_WINDOW
from planloop.jobs.research import report
from planloop.jobs.research.brief import Brief, make_brief
from planloop.jobs.research.checks import Problem
from planloop.jobs.research.findings import Findings, Reference, Section
from planloop.jobs.research.shapes import Research
from planloop.jobs.research.sources import Sources, equip
from planloop.models import ModelLike
from planloop.toolsets.web.toolset import texts
from planloop.trace.store import Store
from planloop.util.threads import run_sync
from planloop.util.values import JsonObject

_Folder = str | os.PathLike[str]


@dataclass(frozen=True, kw_only=True)
class ResearchResult:
    """What came of `research`.

    Attributes:
        markdown: The report. If the run did not finish, it says only that.
        html: The same, as a page that needs no other file.
        references: The passages that it cites, in the order of their numbers.
        problems: Its invented citations, and its quotations and numbers that lack support.
        searches: Queries made, counted once for each source.
    """

    run: Run = field(repr=False)
    verdict: Verdict
    markdown: str = field(repr=False)
    html: str = field(repr=False)
    sections: list[Section]
    references: list[Reference] = field(repr=False)
    problems: list[Problem]
    searches: int


def research(
    topic: str,
    *,
    model: ModelLike = "local",
    docs: _Folder | Iterable[_Folder] = (),
    urls: Iterable[str] = (),
    wikis: Iterable[str] = (),
    tools: Iterable[ToolLike] = (),
    web: bool | str | None = None,
    allow_private: Iterable[str] = (),
    sections: Iterable[str] = (),
    optional: Iterable[str] = (),
    shape: str = "hybrid",
    since: datetime.date | str | None = None,
    max_searches: int | None = None,
    instructions: str | None = None,
    protocol: str | None = None,
    approve: Approver | None = None,
    budget: Budget | None = None,
    store: _Folder | None = None,
) -> ResearchResult:
    """Research a topic, and write a report that is graded on its evidence.

    A mistake in these arguments raises. Nothing that the model or a source does raises.

    Args:
        docs: Folders of documents.
        urls: Pages and PDFs.
        wikis: Wikipedia language codes such as `en`, or addresses of a MediaWiki's `api.php`.
        tools: Your own functions and toolsets.
        web: True, or an engine as for `Web`. By default, it is used if no other source is named.
        allow_private: Private or loopback hosts that a model or a page may lead to, or `*`.
        sections: The report's sections. By default the model plans them.
        optional: Sections that may lack evidence. Those not in `sections` come after them.
        shape: `pipeline`, `react` or `hybrid`.
        since: Leave out sources known to be older than this: a date, `7d` or `2w`.
        max_searches: The most queries for a section; in `react`, for the report.
        budget: By default, one that lets the shape reach its caps.
    """
    brief = make_brief(
        topic,
        sections=sections,
        optional=optional,
        shape=shape,
        max_searches=max_searches,
        since=since,
    )
    if isinstance(tools, str) or not isinstance(tools, Iterable):
        raise TypeError("tools= takes a list of functions and toolsets.")
    own, folders = list(tools), [docs] if isinstance(docs, str | os.PathLike) else docs
    sources = Sources(
        docs=[os.fspath(folder) for folder in folders],
        urls=texts(urls, "urls"),
        wikis=texts(wikis, "wikis"),
        web="auto" if web is True else web or None,
        allow_private=texts(allow_private, "allow_private"),
    )
    if web is False and not (own or sources.docs or sources.urls or sources.wikis):
        raise ValueError("With web=False, name a source: docs, urls, wikis or tools.")
    equipped, record = equip(sources, own, brief.since)
    strategy = Research(brief)
    setup = make_setup(
        model,
        tools=equipped,
        strategy=strategy,
        protocol=protocol,
        instructions=instructions or "",
        budget=brief.budget if budget is None else budget,
        reading_window=DEFAULT_READING_WINDOW,
        approve=approve,
    )
    # The command line can resume it, unless that would take functions of the caller's.
    command = None if own or approve else command_record(brief, record)
    job = Job(task=brief.topic, check=lambda run: grade(strategy, run), command=command)
    run = run_sync(perform(named(setup, brief), None if store is None else Store(Path(store)), job))
    return report_of(strategy, run)


def named(setup: Setup, brief: Brief) -> Setup:
    """Have the trace name the shape as the strategy."""
    return replace(setup, strategy_name=f"research:{brief.shape}")


def command_record(brief: Brief, sources: JsonObject) -> JsonObject:
    """What `resume` and `replay` need beside the manifest. The command adds its own options."""
    return {
        "name": "research",
        "folder": str(Path.cwd()),
        "brief": brief.record,
        "sources": sources,
        "strategy": brief.shape,
        "tools": [],
        "check": None,
        "check_timeout": 0,
    }


def grade(strategy: Research, run: Run) -> Verdict:
    if strategy.findings and run.status == Status.FINISHED:
        return strategy.findings.verdict
    if run.status in (Status.PAUSED, Status.CANCELLED):
        return Verdict.UNCHECKED
    return Verdict.ERRORED if run.status == Status.ERROR else Verdict.FAIL


def report_of(strategy: Research, run: Run) -> ResearchResult:
    findings = strategy.findings or Findings(
        brief=strategy.brief,
        sections=[],
        blocks={},
        references={},
        problems=[],
        searches=strategy.searches,
        usage=run.usage,
        unfinished=f"The run ended as {run.status} before it was written. {run.reason}",
    )
    return ResearchResult(
        run=run,
        verdict=run.verdict,
        markdown=report.markdown(findings),
        html=report.html(findings),
        sections=findings.sections,
        references=list(findings.references.values()),
        problems=findings.problems,
        searches=findings.searches,
    )
