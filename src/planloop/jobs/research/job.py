"""`research`, and the parts of it that the command shares."""

import datetime
import os
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from planloop.agent.runner import Job, perform
from planloop.agent.setup import Setup, ToolLike
from planloop.agent.spec import RunSpec
from planloop.core.approval import Approver
from planloop.core.budget import Budget
from planloop.core.run import Run
from planloop.core.status import Status, Verdict
from planloop.core.toolset import Toolset
from planloop.jobs.research import report
from planloop.jobs.research.brief import Brief, make_brief
from planloop.jobs.research.checks import Problem
from planloop.jobs.research.findings import Findings, Reference, Section
from planloop.jobs.research.shapes import Research
from planloop.jobs.research.sources import Sources, equip
from planloop.models import ModelLike
from planloop.toolsets.web.toolset import texts
from planloop.trace.stores import StoreLike, optional_store
from planloop.util.threads import run_sync
from planloop.util.values import JsonObject, to_json

_Folder = str | os.PathLike[str]


@dataclass(frozen=True, kw_only=True)
class ResearchResult:
    """What came of `research`.

    Attributes:
        markdown: The report. If the run did not finish, it says only that.
        html: The same, as a page that needs no other file.
        references: The passages that it cites, in the order of their numbers.
        problems: Its invented citations, and its sentences, quotations and numbers that lack
            support.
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
    store: StoreLike | None = None,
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
    spec = RunSpec(
        model=model,
        tools=own,
        protocol=protocol,
        instructions=instructions,
        budget=brief.budget if budget is None else budget,
        approve=approve,
        kind="research",
        options=options_for(brief, sources),
        # The command line can resume it, unless that would take functions of the caller's.
        folder=None if own or approve else str(Path.cwd()),
    )
    strategy, setup, job = set_up(spec)
    run = run_sync(perform(setup, optional_store(store), job))
    return report_of(strategy, run)


def options_for(brief: Brief, sources: Sources) -> JsonObject:
    """Its spec's `options`."""
    return brief.record | {name: to_json(value) for name, value in asdict(sources).items()}


def set_up(spec: RunSpec) -> tuple[Research, Setup, Job]:
    brief = Brief.from_record(spec.options)
    strategy = Research(brief)
    setup = replace(spec, strategy=strategy).build()
    setup = replace(setup, strategy_name=f"research:{brief.shape}")
    if not spec.replay:
        own: list[ToolLike] = [*setup.tools, *setup.toolsets]
        tools, engine = equip(Sources.from_record(spec.options), own, brief.since)
        setup = replace(setup, toolsets=[one for one in tools if isinstance(one, Toolset)])
        spec = replace(spec, options=spec.options | {"web": engine})
    return strategy, setup, spec.job(brief.topic, lambda run: grade(strategy, run))


def grade(strategy: Research, run: Run) -> tuple[Verdict, str | None]:
    if strategy.findings and run.status == Status.FINISHED:
        return strategy.findings.verdict, " ".join(strategy.findings.faults) or None
    if run.status in (Status.PAUSED, Status.CANCELLED):
        return Verdict.UNCHECKED, None
    return Verdict.ERRORED if run.status == Status.ERROR else Verdict.FAIL, None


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
