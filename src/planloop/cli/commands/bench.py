"""`planloop bench` and `bench report`."""

import contextlib
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from planloop.agent.setup import SetupError
from planloop.cli import bench_options, browser_options, options
from planloop.cli import bench_options as own
from planloop.cli.output import terminal
from planloop.cli.rebuilding import refusing_mistakes
from planloop.core.budget import Budget
from planloop.core.window import DEFAULT_READING_WINDOW
from planloop.util.values import JsonObject


def bench(
    ctx: typer.Context,
    suite: own.SuiteName,
    strategy: own.Strategies = None,
    model: own.Models = None,
    arms: own.ArmsFile = None,
    arm: own.ArmNames = None,
    baseline: own.Baseline = None,
    allow_unequal: own.AllowUnequal = False,
    task: own.Patterns = None,
    sample: own.Sample = None,
    per_template: own.PerTemplate = None,
    list_only: own.ListOnly = False,
    site: own.Sites = None,
    tools: own.Tools = None,
    docs: own.Docs = None,
    mcp: own.Servers = None,
    browser: browser_options.Start = None,
    allow: browser_options.Allow = None,
    login: browser_options.Login = None,
    grounder: browser_options.GrounderName = "context",
    reset: own.Reset = None,
    check: options.CheckName = None,
    check_timeout: options.CheckTimeout = 0,
    judge: own.Judge = None,
    repeats: own.Repeats = 1,
    seed: own.Seed = 0,
    concurrency: own.Concurrency = None,
    total_usd: own.TotalUsd = None,
    retry_errors: own.RetryErrors = False,
    ray: own.Ray = None,
    param: options.Params = None,
    price: options.PriceText = None,
    small: options.Small = None,
    context_tokens: options.ContextTokens = None,
    protocol: options.ProtocolName = None,
    instructions: options.Instructions = "",
    llm_calls: options.LlmCalls = Budget.llm_calls or 0,
    tool_calls: options.ToolCalls = Budget.tool_calls or 0,
    tokens: options.Tokens = None,
    usd: options.Usd = None,
    seconds: options.Seconds = None,
    plan_tokens: options.PlanTokens = None,
    reading_window: options.ReadingWindow = DEFAULT_READING_WINDOW,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="DIR", help="A folder for results and traces."),
    ] = None,
    cluster: own.ClusterBy = own.Cluster.TASK,
    as_json: terminal.JsonFlag = False,
) -> None:
    """Compare strategies and models on a suite of tasks. The same command again goes on with it."""
    from planloop.bench.api import require_extra
    from planloop.bench.runner.benchmark import Benchmark
    from planloop.bench.suites.loader import chosen, find_suite
    from planloop.cli import bench_setup
    from planloop.cli.output import bench as bench_watching

    with refusing_mistakes(), terminal.showing_notices(), contextlib.redirect_stdout(sys.stderr):
        found = find_suite(suite, bench_setup.kit_of(ctx.params), _sites(site))
        patterns = [part.strip() for one in task or () for part in one.split(",") if part.strip()]
        found = chosen(found, patterns, sample, seed, per_template)
        for note in found._notes:
            terminal.warn(note)
    if list_only:
        bench_watching.list_tasks(found, has_judge=bool(judge), as_json=as_json)
    with refusing_mistakes(), terminal.showing_notices(), contextlib.redirect_stdout(sys.stderr):
        require_extra()
        compared, named = bench_setup.arms_of(ctx)
        benchmark = Benchmark(
            found,
            compared,
            repeats=repeats,
            folder=output,
            baseline=baseline or named,
            concurrency=concurrency,
            total_usd=total_usd,
            allow_unequal=allow_unequal,
            judge=bench_setup.absolute(judge),
            check_timeout=check_timeout,
            retry_errors=retry_errors,
            ray=ray,
        )
        if cluster == own.Cluster.TEMPLATE and not benchmark.has_templates:
            raise SetupError("This suite has no templates to cluster by.")
    for names in benchmark.twins:
        terminal.warn(f"These arms differ only in name: {', '.join(names)}.")
    bench_watching.watch(benchmark, cluster=cluster.value, as_json=as_json)


def _sites(given: list[str] | None) -> dict[str, Any]:
    pairs = [one.partition("=") for one in given or ()]
    if wrong := next((name for name, _, address in pairs if not address), None):
        raise SetupError(f"--site takes NAME=URL, not {wrong!r}.")
    return {name.strip().lower(): address.strip() for name, _, address in pairs}


def bench_report(
    results: Annotated[
        Path, typer.Argument(help="A file of results, or a benchmark's folder.", show_default=False)
    ],
    baseline: bench_options.Baseline = None,
    cluster: bench_options.ClusterBy = bench_options.Cluster.TASK,
    html: Annotated[
        Path | None,
        typer.Option("--html", "--output", "-o", metavar="FILE", help="Also write it as a page."),
    ] = None,
    as_json: terminal.JsonFlag = False,
) -> None:
    """Work out every figure again from a file of results, of any harness."""
    from planloop.bench.api import report

    with refusing_mistakes():
        summary = report(results, baseline=baseline, cluster=cluster.value, html=html)
    show(summary, as_json=as_json)
    if html:
        terminal.console(stderr=True).print(terminal.line((f"\nReport: {html}", "dim")))


def show(summary: JsonObject, *, as_json: bool) -> None:
    if as_json:
        terminal.print_json(summary)
        return
    from planloop.bench.reports.terminal import print_report

    print_report(terminal.console(), summary)
