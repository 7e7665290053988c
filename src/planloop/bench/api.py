"""`compare` and `report`."""

import importlib.util
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from planloop.bench.reports.results import RESULTS, Results, read_results
from planloop.bench.runner.arms import Arm
from planloop.bench.runner.benchmark import Benchmark
from planloop.bench.runner.ledger import read_manifest
from planloop.bench.suites.loader import load_suite
from planloop.bench.suites.tasks import Suite
from planloop.models import ModelLike
from planloop.trace.events import new_run_id
from planloop.util.files import home
from planloop.util.threads import run_sync
from planloop.util.values import JsonObject

PAGE = "report.html"


def require_extra() -> None:
    if not all(map(importlib.util.find_spec, ("numpy", "scipy", "matplotlib"))):
        raise ImportError('A benchmark\'s report needs an extra: pip install ".[bench]"')


def compare(
    suite: Suite | str | os.PathLike[str],
    arms: Iterable[Arm],
    *,
    repeats: int = 1,
    folder: str | os.PathLike[str] | None = None,
    baseline: str | None = None,
    concurrency: int | None = None,
    total_usd: float | None = None,
    allow_unequal: bool = False,
    judge: ModelLike | None = None,
    check_timeout: float = 0,
    retry_errors: bool = False,
    ray: str | None = None,
) -> JsonObject:
    """Run every arm on every task, and return what `report` does.

    A mistake in the arguments raises before any model is called. What goes wrong in a run is
    counted as an error.

    Args:
        suite: A suite, or what `load_suite` takes.
        folder: For the results, the traces and the report's page. Runs that it holds already are
            not done again. By default, a new one among planloop's traces.
        baseline: The arm that each other is compared with. By default, every pair is compared.
        concurrency: Runs at once. By default 8, or 1 with the embedded model.
        total_usd: Stop once the runs in the folder have cost this much.
        allow_unequal: Run arms whose budgets, reading windows or seeds differ.
        judge: The model for tasks that have `judge`. Without one they are left out.
        check_timeout: Seconds for which to keep trying a check that has not passed.
        retry_errors: Do the folder's errored runs again.
        ray: The address of a Ray cluster to run on.
    """
    require_extra()
    benchmark = Benchmark(
        suite if isinstance(suite, Suite) else load_suite(suite),
        arms,
        repeats=repeats,
        # Python objects can change unseen, so no earlier folder is taken up unasked.
        folder=folder or home() / "bench" / new_run_id(),
        baseline=baseline,
        concurrency=concurrency,
        total_usd=total_usd,
        allow_unequal=allow_unequal,
        judge=judge,
        check_timeout=check_timeout,
        retry_errors=retry_errors,
        ray=ray,
    )
    with benchmark.open() as ledger:
        run_sync(benchmark.run(ledger, lambda line: None))
    return report(benchmark.folder, html=benchmark.folder / PAGE)


def report(
    results: str | os.PathLike[str],
    *,
    baseline: str | None = None,
    cluster: Literal["task", "template"] = "task",
    html: str | os.PathLike[str] | None = None,
) -> JsonObject:
    """Work out every figure from a file of results, or from a benchmark's folder.

    Args:
        baseline: The arm that each other is compared with. By default, the benchmark's own.
        cluster: What counts as one independent observation.
        html: Also write the report to this file, as one page.
    """
    require_extra()
    from planloop.bench.reports.summary import summarise

    file = Path(results).expanduser().absolute()
    file = file / RESULTS if file.is_dir() else file
    manifest = read_manifest(file.parent) if file.name == RESULTS else {}
    read = Results() if manifest and not file.exists() else read_results(file)
    if not read.runs and not manifest:
        raise ValueError(f"{file} has no results.")
    summary = {"results": str(file)} | summarise(read, manifest, baseline, cluster)
    if html is not None:
        from planloop.bench.reports.page import write_page

        write_page(Path(html).expanduser(), summary, read.runs)
    return summary
