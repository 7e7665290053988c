"""`planloop ui-test`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, NoReturn

import typer

from planloop.agent.runner import Job, perform
from planloop.agent.setup import Setup, SetupError
from planloop.agent.uses import Uses
from planloop.cli.options.agent import AgentOptions
from planloop.cli.options.groups import JsonFlag, Variant, argument, given, option
from planloop.cli.options.toolsets import BrowserOptions
from planloop.cli.output import terminal
from planloop.cli.output.files import saving
from planloop.cli.output.progress import attend, how_to_go_on
from planloop.jobs.ui_test.cases import Case, make_case, read_cases
from planloop.jobs.ui_test.job import default_strategy, instructions_with, prepare
from planloop.jobs.ui_test.junit import Outcome, junit_xml
from planloop.jobs.ui_test.verdict import clicks_of, described
from planloop.trace.store import Summary
from planloop.trace.stores import default_store
from planloop.util.terminal import printable
from planloop.util.values import JsonObject, counted

NAME = "ui-test"

_STATUSES_IN_ORDER = (130, 4, 3, 1, 0)
_VERDICTS_IN_ORDER = ("errored", "unchecked", "fail", "pass")

_pixels = partial(option, "Pixels", show_default=False)


@dataclass(frozen=True)
class CaseOptions:
    url: Annotated[str | None, argument("An address or an HTML file.")] = None
    goal: Annotated[str | None, option(None, "What to do, in plain words.")] = None
    control: Annotated[str | None, option(None, "The control under test.", metavar="CSS")] = None
    expect: Annotated[
        str | None, option(None, "What is true once it has worked.", metavar="JS")
    ] = None
    pixels: Annotated[bool, _pixels("Work from screenshots.", "--pixels")] = False
    ruler: Annotated[bool, _pixels("Draw a grid of coordinates.", "--ruler")] = False
    marks: Annotated[bool, _pixels("Number the controls.", "--marks")] = False
    zoom: Annotated[bool, _pixels("Let the model magnify a part.", "--zoom")] = False
    pixel_ratio: Annotated[float | None, _pixels("Device pixels for a CSS pixel.")] = None
    viewport: Annotated[str | None, option("Browser", "By default 1280x720.", metavar="WxH")] = None


def ui_test(
    test: CaseOptions,
    *,
    file: Annotated[
        Path | None, option(None, "Run the tests of a file.", metavar="TESTS.toml")
    ] = None,
    junit: Annotated[
        Path | None, option(None, "Write the results as JUnit XML.", metavar="FILE")
    ] = None,
    browser: Annotated[
        BrowserOptions, Variant(only=["allow", "secrets", "login", "attach", "visible"])
    ],
    strategy: Annotated[
        str | None, option("Model", "By default auto, or react with --pixels.")
    ] = None,
    agent: Annotated[AgentOptions, Variant(without=["strategy"])],
    as_json: JsonFlag = False,
) -> None:
    """Test a control on a page: it works (pass), is broken (fail), or was never hit (errored)."""
    tests = []
    with terminal.setting_up():  # every test before any is run, so that a mistake costs nothing
        for case in _cases(file, given(vars(test))):
            spec = agent.spec(
                NAME,
                strategy=strategy or default_strategy(pixels=case.pixels),
                instructions=instructions_with(agent.instructions),
                uses=Uses(**given(vars(browser))),
                options=asdict(case),
            )
            setup, job = prepare(spec, case.goal)
            setup.require_ready()
            tests.append((case.name, setup, job))
        _make_room_for(junit, file)
    _run(tests, file, junit, as_json=as_json)


def _cases(file: Path | None, typed: JsonObject) -> list[Case]:
    if not file and (lacking := [n for n in ("goal", "control", "expect") if n not in typed]):
        raise SetupError(
            f"--{lacking[0]} is missing. Give URL, --goal, --control and --expect, or --file."
        )
    cases = read_cases(file, typed) if file else [make_case(typed)]
    unused = [name for name in ("ruler", "marks", "zoom", "pixel_ratio") if name in typed]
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
        seen = attend(setup, partial(perform, setup, default_store(), job))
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
