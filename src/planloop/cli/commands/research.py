"""`planloop research`."""

import contextlib
import json
import os
import stat
import sys
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated, Any

import typer

from planloop.agent.loader import Loader
from planloop.agent.runner import Job
from planloop.agent.setup import SetupError, make_setup, with_free_names
from planloop.cli import options, web_options
from planloop.cli.equipping import Equipped, Wanted, equip
from planloop.cli.output import terminal
from planloop.cli.output.files import saving
from planloop.cli.output.progress import watch
from planloop.core.run import Check, Run, judge
from planloop.core.status import Status, Verdict
from planloop.core.window import DEFAULT_READING_WINDOW
from planloop.jobs.research import sources
from planloop.jobs.research.brief import Brief, make_brief
from planloop.jobs.research.job import ResearchResult, command_record, grade, named, report_of
from planloop.jobs.research.shapes import Research
from planloop.runtime.approval import ask_the_user
from planloop.toolsets import MCP
from planloop.util.threads import in_thread
from planloop.util.values import JsonObject

# The shape that each of `run`'s strategies is most like.
_LIKE = {"auto": "hybrid", "plan-execute": "hybrid", "rewoo": "pipeline"}


def _option(panel: str, *names: str, metavar: str | None = None, help: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, rich_help_panel=panel)


def research(
    topic: Annotated[str, typer.Argument(help="What to report on.", show_default=False)],
    section: Annotated[
        list[str] | None,
        _option("Report", metavar="TITLE", help="A section. By default the model plans them."),
    ] = None,
    optional: Annotated[
        list[str] | None,
        _option("Report", metavar="TITLE", help="A section that may lack evidence."),
    ] = None,
    shape: Annotated[
        str, _option("Report", "--shape", "--strategy", help="pipeline, react or hybrid.")
    ] = "hybrid",
    since: Annotated[
        str | None,
        _option("Report", metavar="DATE", help="Leave out older sources: 2026-03-01, 7d or 2w."),
    ] = None,
    output: Annotated[
        list[Path] | None,
        _option(
            "Report", "--output", "-o", metavar="FILE", help="Save it, as .md, .html or .json."
        ),
    ] = None,
    docs: Annotated[
        list[str] | None, _option("Sources", metavar="DIR", help="A folder of documents.")
    ] = None,
    url: Annotated[
        list[str] | None, _option("Sources", "--url", metavar="URL", help="A page or a PDF.")
    ] = None,
    wikipedia: Annotated[
        bool, _option("Sources", "--wikipedia", help="The English Wikipedia.")
    ] = False,
    wiki: Annotated[
        list[str] | None,
        _option("Sources", metavar="SITE", help="A Wikipedia's language, or a wiki's api.php."),
    ] = None,
    tools: Annotated[
        list[str] | None, _option("Sources", metavar="FILE.py", help="A file of functions.")
    ] = None,
    mcp: Annotated[
        list[str] | None,
        _option("Sources", metavar="COMMAND", help="An MCP server's command or URL."),
    ] = None,
    web: web_options.Web = False,
    search: web_options.Search = None,
    allow_private: web_options.AllowPrivate = None,
    model: options.ModelName = "local",
    param: options.Params = None,
    price: options.PriceText = None,
    small: options.Small = None,
    context_tokens: options.ContextTokens = None,
    protocol: options.ProtocolName = None,
    instructions: options.Instructions = "",
    max_searches: Annotated[
        int | None, _option("Limits", help="Queries for a section; in react, for the report.")
    ] = None,
    llm_calls: Annotated[int | None, _option("Limits", help="Model calls.")] = None,
    tool_calls: Annotated[int | None, _option("Limits", help="Tool calls.")] = None,
    tokens: options.Tokens = None,
    usd: options.Usd = None,
    seconds: options.Seconds = None,
    plan_tokens: options.PlanTokens = None,
    reading_window: options.ReadingWindow = DEFAULT_READING_WINDOW,
    approve_writes: options.ApproveWrites = False,
    check: options.CheckName = None,
    check_timeout: options.CheckTimeout = 0,
    as_json: terminal.JsonFlag = False,
) -> None:
    """Write a report on a topic, and grade it on its evidence."""
    loader = Loader()
    try:
        brief = make_brief(
            topic,
            sections=section or (),
            optional=optional or (),
            shape=_LIKE.get(shape, shape),
            max_searches=max_searches,
            since=since,
        )
        wanted = sources.Sources(
            docs=docs or (),
            urls=url or (),
            wikis=list(dict.fromkeys(["en"] * wikipedia + (wiki or []))),
            web=web_options.engine_of(web, search),
            allow_private=allow_private or (),
        )
        command = command_record(brief, asdict(wanted)) | {
            "tools": tools or [],
            "mcp": mcp or [],
            "output": [_writable(file) for file in output or ()],
            "price": price,
            "approve_writes": approve_writes,
            "check": check,
            "check_timeout": check_timeout,
        }
        with contextlib.redirect_stdout(sys.stderr):
            checker = loader.function(check) if check else None
            strategy, equipped = equip_research(command, loader, checker)
        calls: JsonObject = {"llm_calls": llm_calls, "tool_calls": tool_calls}
        given = {name: limit for name, limit in calls.items() if limit is not None}
        setup = make_setup(
            options.read_model(model, param, price, small, context_tokens),
            tools=equipped.tools,
            strategy=strategy,
            protocol=protocol,
            instructions=instructions,
            budget=replace(
                brief.budget,
                tokens=tokens,
                usd=usd,
                seconds=seconds,
                plan_tokens=plan_tokens,
                **given,
            ),
            reading_window=reading_window,
            approve=ask_the_user if approve_writes else None,
        )
        job = Job(
            task=brief.topic,
            check=equipped.check,
            check_timeout=check_timeout,
            command=command | equipped.record,
        )
    except (ValueError, TypeError, ImportError, OSError) as error:
        terminal.refuse(str(error))
    watch(named(setup, brief), job, as_json=as_json)


def equip_research(
    command: JsonObject, loader: Loader, checker: Check | None
) -> tuple[Research, Equipped]:
    """The strategy, tools and check for a command's options. A replay gives no `sources`."""
    brief = Brief.from_record(command["brief"])
    strategy = Research(brief)
    own = equip(Wanted(tools=command["tools"]), brief.topic, loader, [checker]).tools
    if "sources" not in command:
        return strategy, Equipped(own, {})
    servers = [with_free_names(MCP(server), "mcp", own) for server in command.get("mcp", ())]
    wanted = sources.Sources.from_record(command["sources"])
    tools, record = sources.equip(wanted, [*own, *servers], brief.since)
    check = _concluding(strategy, command.get("output", ()), checker)
    return strategy, Equipped(tools, {"sources": record, "mcp": list(map(str, servers))}, check)


def _concluding(strategy: Research, files: Sequence[str], checker: Check | None) -> Check:
    """Saving is part of the check, so that a resume saves too and a lost report is no pass."""

    async def conclude(run: Run) -> Verdict:
        run.verdict = grade(strategy, run)
        if run.status != Status.FINISHED:
            return run.verdict
        report = report_of(strategy, run)
        saved = [await in_thread(_save, report, Path(file)) for file in files]
        if checker and report.verdict == Verdict.PASS:
            await judge(run, checker, 0)
            if run.verdict_reason:
                terminal.warn(run.verdict_reason)
        return run.verdict if all(saved) else Verdict.ERRORED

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
