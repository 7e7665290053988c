"""`planloop bench` and `bench report`."""

from pathlib import Path
from typing import Annotated

import typer

from planloop.agent.setup import SetupError
from planloop.cli.options.agent import AgentOptions
from planloop.cli.options.bench import (
    ArmOptions,
    Baseline,
    Cluster,
    ClusterBy,
    ScheduleOptions,
    SuiteOptions,
    absolute,
)
from planloop.cli.options.groups import JsonFlag, Variant, argument, option
from planloop.cli.options.toolsets import BrowserOptions, ToolOptions
from planloop.cli.output import terminal


def bench(
    ctx: typer.Context,
    suite: Annotated[
        str,
        argument(
            "tools, shop, todomvc, miniwob, textworld or fix; a file of tasks (CSV, JSON Lines, "
            "YAML or Python); a published file of HotpotQA, FEVER or WebArena; or workbench:DIR."
        ),
    ],
    compared: ArmOptions,
    tasks: SuiteOptions,
    toolsets: Annotated[ToolOptions, Variant(only=["tools", "docs", "mcp"])],
    browser: Annotated[BrowserOptions, Variant(only=["browser", "allow", "login", "grounder"])],
    schedule: ScheduleOptions,
    agent: Annotated[
        AgentOptions,
        Variant(without=["model", "strategy", "approve_writes", "header", "fallback", "ask_model"]),
    ],
    output: Annotated[
        Path | None,
        option(None, "A folder for results and traces.", "--output", "-o", metavar="DIR"),
    ] = None,
    cluster: ClusterBy = Cluster.TASK,
    as_json: JsonFlag = False,
) -> None:
    """Compare strategies and models on a suite of tasks. The same command again goes on with it."""
    from planloop.bench.api import require_extra
    from planloop.bench.runner.benchmark import Benchmark
    from planloop.cli.output.bench import list_tasks, watch

    with terminal.setting_up(), terminal.showing_notices():
        found = tasks.read(suite, toolsets, browser, agent.check, schedule.seed)
        for note in found._notes:
            terminal.warn(note)
    if tasks.list_only:
        list_tasks(found, has_judge=bool(tasks.judge), as_json=as_json)
    with terminal.setting_up(), terminal.showing_notices():
        require_extra()
        arms, baseline = compared.read(ctx, agent)
        benchmark = Benchmark(
            found,
            arms,
            repeats=schedule.repeats,
            folder=output,
            baseline=baseline,
            concurrency=schedule.concurrency,
            total_usd=schedule.total_usd,
            allow_unequal=compared.allow_unequal,
            judge=absolute(tasks.judge),
            check_timeout=agent.check_timeout,
            retry_errors=schedule.retry_errors,
            ray=schedule.ray,
        )
        if cluster == Cluster.TEMPLATE and not benchmark.has_templates:
            raise SetupError("This suite has no templates to cluster by.")
    for names in benchmark.twins:
        terminal.warn(f"These arms differ only in name: {', '.join(names)}.")
    watch(benchmark, cluster=cluster.value, as_json=as_json)


def bench_report(
    results: Annotated[Path, argument("A file of results, or a benchmark's folder.")],
    baseline: Baseline = None,
    cluster: ClusterBy = Cluster.TASK,
    html: Annotated[
        Path | None,
        typer.Option("--html", "--output", "-o", metavar="FILE", help="Also write it as a page."),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Work out every figure again from a file of results, of any harness."""
    from planloop.bench.api import report
    from planloop.cli.output.bench import show

    with terminal.refusing_mistakes():
        summary = report(results, baseline=baseline, cluster=cluster.value, html=html)
    show(summary, as_json=as_json)
    if html:
        terminal.console(stderr=True).print(terminal.line((f"\nReport: {html}", "dim")))
