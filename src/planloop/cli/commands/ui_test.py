"""`planloop ui-test`."""

import contextlib
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated, Any, NoReturn

import typer

from planloop.agent.loader import Loader
from planloop.agent.runner import Job, perform
from planloop.agent.setup import Setup, SetupError, make_setup
from planloop.cli import browser_options, options
from planloop.cli.equipping import Equipped, secrets_from
from planloop.cli.output import terminal
from planloop.cli.output.files import saving
from planloop.cli.output.progress import attend, how_to_go_on
from planloop.core.budget import Budget
from planloop.core.run import Check
from planloop.core.window import DEFAULT_READING_WINDOW
from planloop.jobs.ui_test.cases import Case, make_case, read_cases
from planloop.jobs.ui_test.job import default_strategy, instructions_with
from planloop.jobs.ui_test.junit import Outcome, junit_xml
from planloop.jobs.ui_test.verdict import ThreeOutcomes, clicks_of, described
from planloop.runtime.approval import ask_the_user
from planloop.trace.store import Store, Summary
from planloop.util.files import home
from planloop.util.terminal import printable
from planloop.util.values import JsonObject, counted

NAME = "ui-test"

_STATUSES_IN_ORDER = (130, 4, 3, 1, 0)
_VERDICTS_IN_ORDER = ("errored", "unchecked", "fail", "pass")


def _pixels(*names: str, help: str) -> Any:
    return typer.Option(*names, help=help, rich_help_panel="Pixels", show_default=False)


def ui_test(
    url: Annotated[
        str | None, typer.Argument(help="An address or an HTML file.", show_default=False)
    ] = None,
    goal: Annotated[str | None, typer.Option(help="What to do, in plain words.")] = None,
    control: Annotated[
        str | None, typer.Option(metavar="CSS", help="The control under test.")
    ] = None,
    expect: Annotated[
        str | None, typer.Option(metavar="JS", help="What is true once it has worked.")
    ] = None,
    file: Annotated[
        Path | None, typer.Option(metavar="TESTS.toml", help="Run the tests of a file.")
    ] = None,
    junit: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the results as JUnit XML.")
    ] = None,
    pixels: Annotated[bool, _pixels("--pixels", help="Work from screenshots.")] = False,
    ruler: Annotated[bool, _pixels("--ruler", help="Draw a grid of coordinates.")] = False,
    marks: Annotated[bool, _pixels("--marks", help="Number the controls.")] = False,
    zoom: Annotated[bool, _pixels("--zoom", help="Let the model magnify a part.")] = False,
    pixel_ratio: Annotated[float | None, _pixels(help="Device pixels for a CSS pixel.")] = None,
    viewport: Annotated[
        str | None,
        typer.Option(metavar="WxH", help="By default 1280x720.", rich_help_panel="Browser"),
    ] = None,
    allow: browser_options.Allow = None,
    secret: browser_options.Secrets = None,
    login: browser_options.Login = None,
    attach: browser_options.Attach = None,
    visible: browser_options.Visible = False,
    model: options.ModelName = "local",
    param: options.Params = None,
    price: options.PriceText = None,
    small: options.Small = None,
    context_tokens: options.ContextTokens = None,
    strategy: Annotated[
        str | None,
        typer.Option(help="By default auto, or react with --pixels.", rich_help_panel="Model"),
    ] = None,
    protocol: options.ProtocolName = None,
    instructions: options.Instructions = "",
    llm_calls: options.LlmCalls = Budget.llm_calls or 0,
    tool_calls: options.ToolCalls = Budget.tool_calls or 0,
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
    """Test a control on a page: it works (pass), is broken (fail), or was never hit (errored)."""
    given: JsonObject = {"url": url, "goal": goal, "control": control, "expect": expect}
    given |= {"pixels": pixels, "ruler": ruler, "marks": marks, "zoom": zoom}
    given |= {"pixel_ratio": pixel_ratio, "viewport": viewport}
    common: JsonObject = {"name": NAME, "folder": str(Path.cwd()), "tools": [], "price": price}
    common |= {"allow": allow or [], "secrets": secret or [], "login": login, "attach": attach}
    common |= {"visible": visible, "approve_writes": approve_writes}
    common |= {"check": check, "check_timeout": check_timeout}
    loader, tests = Loader(), []
    try:
        cases = _cases(file, {k: v for k, v in given.items() if v is not None and v is not False})
        chosen = options.read_model(model, param, price, small, context_tokens)
        limits = {"llm_calls": llm_calls, "tool_calls": tool_calls, "tokens": tokens}
        budget = Budget(**limits, usd=usd, seconds=seconds, plan_tokens=plan_tokens)
        for case in cases:  # all before any is run, so that a mistake costs nothing
            named = strategy or default_strategy(pixels=case.pixels)
            command = common | {"test": asdict(case), "strategy": named}
            with contextlib.redirect_stdout(sys.stderr):
                equipped = equip_test(command, loader.function(check) if check else None)
                function = loader.function(named) if ".py:" in named else named
            setup = make_setup(
                chosen,
                tools=equipped.tools,
                strategy=function,
                protocol=protocol,
                instructions=instructions_with(instructions),
                budget=budget,
                reading_window=reading_window,
                approve=ask_the_user if approve_writes else None,
            )
            setup.require_ready()
            job = Job(
                task=case.goal, check=equipped.check, check_timeout=check_timeout, command=command
            )
            tests.append((case.name, setup, job))
        _make_room_for(junit, file)
    except (ValueError, TypeError, ImportError, OSError) as error:
        terminal.refuse(str(error))
    _run(tests, file, junit, as_json=as_json)


def equip_test(command: JsonObject, also: Check | None) -> Equipped:
    """A test's browser and its check, from the options as its trace holds them."""
    case = Case(**command["test"])
    browser = case.browser(
        allow=command["allow"],
        secrets=secrets_from(command["secrets"]),
        login=command["login"],
        attach=command["attach"],
        headless=not command["visible"],
    )
    return Equipped([browser], command, ThreeOutcomes(case.control, case.expect, also))


def _cases(file: Path | None, given: JsonObject) -> list[Case]:
    if not file and (lacking := [n for n in ("goal", "control", "expect") if n not in given]):
        raise SetupError(
            f"--{lacking[0]} is missing. Give URL, --goal, --control and --expect, or --file."
        )
    cases = read_cases(file, given) if file else [make_case(given)]
    unused = [name for name in ("ruler", "marks", "zoom", "pixel_ratio") if name in given]
    if unused and not any(case.pixels for case in cases):
        raise SetupError(f"--{unused[0].replace('_', '-')} needs --pixels.")
    return cases


def _make_room_for(junit: Path | None, file: Path | None) -> None:
    if not junit:
        return
    if junit.is_dir() or (file and junit.exists() and junit.samefile(file)):
        raise SetupError(f"--junit {junit} is a folder, or the file of tests.")
    junit.parent.mkdir(parents=True, exist_ok=True)


def _run(
    tests: Sequence[tuple[str, Setup, Job]], file: Path | None, junit: Path | None, *, as_json: bool
) -> NoReturn:
    outcomes: list[Outcome] = []
    interrupted = False
    for name, setup, job in tests:
        if interrupted:
            outcomes.append(Outcome(name, []))
            continue
        seen = attend(setup, partial(perform, setup, Store(home()), job))
        # In a file, one test's bad selector must not lose the others' results.
        if seen.mistake and not (file and seen.events):
            terminal.refuse(seen.mistake)
        interrupted = seen.interrupted
        outcomes.append(outcome := Outcome(name, seen.events))
        if outcome.trace:
            _show(outcome, as_json=as_json)
    ran = [outcome for outcome in outcomes if outcome.trace]
    if ran and file:
        _sum_up([outcome.record for outcome in ran], as_json=as_json)
    elif ran and as_json:
        terminal.print_json(ran[0].record)
    if junit:
        with saving(junit) as stream:
            stream.write(junit_xml(file.stem if file else NAME, outcomes))
    statuses = [terminal.exit_status(Summary.of(outcome.trace).end) for outcome in ran]
    raise typer.Exit(130 if interrupted else min(statuses, key=_STATUSES_IN_ORDER.index))


def _show(outcome: Outcome, *, as_json: bool) -> None:
    errors, summary = terminal.console(stderr=True), Summary.of(outcome.trace)
    errors.print()
    for number, click in enumerate(clicks_of(outcome.trace), 1):
        errors.print(terminal.line((f"click {number}: ", "dim"), described(click)))
    errors.print(terminal.ending_lines(summary.end)[-1])
    if hint := how_to_go_on(summary, outcome.trace):
        errors.print(terminal.line((hint, "dim")))
    if not as_json:
        said = f"{summary.end.verdict}: {outcome.name}\n  {' '.join(outcome.reason.split())}"
        print(printable(said), flush=True)
    errors.print()


def _sum_up(records: list[JsonObject], *, as_json: bool) -> None:
    counts = Counter(record["verdict"] for record in records)
    if as_json:
        verdict = min(counts, key=_VERDICTS_IN_ORDER.index)
        terminal.print_json({"verdict": verdict, "tests": records})
    else:
        listed = (f"{counts[one]} {one}" for one in reversed(_VERDICTS_IN_ORDER) if counts[one])
        print(f"{counted(len(records), 'test')}: {', '.join(listed)}", flush=True)
