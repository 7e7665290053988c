"""`planloop research`."""

import contextlib
import json
import os
import stat
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from planloop.agent.runner import Job
from planloop.agent.setup import Setup, SetupError
from planloop.agent.spec import RunSpec
from planloop.agent.uses import Uses
from planloop.cli.options.agent import AgentOptions
from planloop.cli.options.groups import JsonFlag, Many, Variant, argument, option
from planloop.cli.options.toolsets import ToolOptions
from planloop.cli.output import terminal
from planloop.cli.output.files import saving
from planloop.cli.output.progress import watch
from planloop.core.run import Check, Run, judge
from planloop.core.status import Status, Verdict
from planloop.jobs.research.brief import make_brief
from planloop.jobs.research.job import ResearchResult, grade, options_for, report_of, set_up
from planloop.jobs.research.shapes import Research
from planloop.jobs.research.sources import Sources
from planloop.util.threads import in_thread

# The shape that each of `run`'s strategies is most like.
_LIKE = {"auto": "hybrid", "plan-execute": "hybrid", "rewoo": "pipeline"}

_report, _source = partial(option, "Report"), partial(option, "Sources")


@dataclass(frozen=True)
class ReportOptions:
    section: Annotated[
        Many, _report("A section. By default the model plans them.", metavar="TITLE")
    ] = None
    optional: Annotated[Many, _report("A section that may lack evidence.", metavar="TITLE")] = None
    shape: Annotated[str, _report("pipeline, react or hybrid.", "--shape", "--strategy")] = "hybrid"
    since: Annotated[
        str | None, _report("Leave out older sources: 2026-03-01, 7d or 2w.", metavar="DATE")
    ] = None
    max_searches: Annotated[
        int | None, _report("Queries for a section; in react, for the report.")
    ] = None
    output: Annotated[
        list[Path] | None,
        _report("Save it, as .md, .html or .json.", "--output", "-o", metavar="FILE"),
    ] = None
    url: Annotated[Many, _source("A page or a PDF.", "--url", metavar="URL")] = None
    wikipedia: Annotated[bool, _source("The English Wikipedia.", "--wikipedia")] = False
    wiki: Annotated[
        Many, _source("A Wikipedia's language, or a wiki's api.php.", metavar="SITE")
    ] = None


def research(
    topic: Annotated[str, argument("What to report on.")],
    report: ReportOptions,
    toolsets: ToolOptions,
    agent: Annotated[AgentOptions, Variant(without=["strategy"], llm_calls=None, tool_calls=None)],
    as_json: JsonFlag = False,
) -> None:
    """Write a report on a topic, and grade it on its evidence."""
    with terminal.setting_up():
        brief = make_brief(
            topic,
            sections=report.section or (),
            optional=report.optional or (),
            shape=_LIKE.get(report.shape, report.shape),
            max_searches=report.max_searches,
            since=report.since,
        )
        sources = Sources(
            docs=toolsets.docs or (),
            urls=report.url or (),
            wikis=list(dict.fromkeys(["en"] * report.wikipedia + (report.wiki or []))),
            web=toolsets.engine,
            allow_private=toolsets.allow_private or (),
        )
        files = [_writable(file) for file in report.output or ()]
        spec = agent.spec(
            "research",
            brief.budget,
            uses=Uses(tools=toolsets.tools or [], mcp=toolsets.mcp or []),
            options=options_for(brief, sources) | {"output": files},
        )
        setup, job = prepare(spec, brief.topic)
    watch(setup, job, as_json=as_json)


def prepare(spec: RunSpec, task: str) -> tuple[Setup, Job]:
    strategy, setup, job = set_up(spec)
    check = _concluding(strategy, spec.options.get("output", ()), setup.check)
    return setup, replace(job, check=check)


def _concluding(strategy: Research, files: Sequence[str], checker: Check | None) -> Check:
    """Saving is part of the check, so that a resume saves too and a lost report is no pass."""

    async def conclude(run: Run) -> tuple[Verdict, str | None]:
        run.verdict, run.verdict_reason = grade(strategy, run)
        if run.status != Status.FINISHED:
            return run.verdict, run.verdict_reason
        report = report_of(strategy, run)
        saved = [await in_thread(_save, report, Path(file)) for file in files]
        if checker and report.verdict == Verdict.PASS:
            await judge(run, checker, 0)
        if not all(saved):
            return Verdict.ERRORED, "The report could not be saved."
        return run.verdict, run.verdict_reason

    return conclude


def _writable(file: Path) -> str:
    """Found out now, and not once the report has been paid for."""
    file = file.expanduser().absolute()
    if file.is_dir():
        raise SetupError(f"{file} is a folder: -o takes the name of a file.")
    if not file.exists() and not (file.parent.is_dir() and os.access(file.parent, os.W_OK)):
        raise SetupError(f"{file} cannot be written: its folder is missing or read-only.")
    return str(file)


def _save(report: ResearchResult, file: Path) -> bool:
    text = report.html if file.suffix.lower() in (".html", ".htm") else f"{report.markdown}\n"
    if file.suffix.lower() == ".json":
        parts = ("sections", "references", "problems")
        record = {"id": report.run.id, "verdict": report.verdict, "searches": report.searches}
        record |= {part: [asdict(one) for one in getattr(report, part)] for part in parts}
        text = json.dumps(record | {"usage": asdict(report.run.usage)}, indent=2) + "\n"
    mode = None
    with contextlib.suppress(OSError):  # a report is for others to read, unlike a trace
        if not file.exists():
            file.touch()
        mode = file.stat().st_mode
    try:
        with saving(file) as stream:
            stream.write(text.encode())
    except typer.Exit:  # it has said why
        return False
    if mode and stat.S_ISREG(mode):
        with contextlib.suppress(OSError):
            file.chmod(stat.S_IMODE(mode))
    return True
