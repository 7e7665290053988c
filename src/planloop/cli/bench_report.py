"""`planloop bench report`."""

from pathlib import Path
from typing import Annotated

import typer

from planloop.cli import bench_options, printing
from planloop.cli.rebuilding import refusing_mistakes
from planloop.util.values import JsonObject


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
    as_json: printing.JsonFlag = False,
) -> None:
    """Work out every figure again from a file of results, of any harness."""
    from planloop.bench.comparing import report

    with refusing_mistakes():
        summary = report(results, baseline=baseline, cluster=cluster.value, html=html)
    show(summary, as_json=as_json)
    if html:
        printing.console(stderr=True).print(printing.line((f"\nReport: {html}", "dim")))


def show(summary: JsonObject, *, as_json: bool) -> None:
    if as_json:
        printing.print_json(summary)
        return
    from planloop.bench.reporting.terminal import print_report

    print_report(printing.console(), summary)
