import pytest

from planloop.bench import Arm, Suite, compare
from tests.bench.support import lines


@pytest.fixture(autouse=True)
def _no_plot(request, monkeypatch):
    """Drawing takes longer than most benchmarks here, and only the report's own tests look."""
    if request.path.stem != "test_report":
        monkeypatch.setattr("planloop.bench.reports.page.success_against_cost", lambda *_: "")


@pytest.fixture
def play(tmp_path_factory):
    """Run tasks in one arm, and return their lines of results in the tasks' order."""

    def run(model, *tasks, judge=None, **settings):
        suite = tasks[0] if isinstance(tasks[0], Suite) else Suite(tasks)
        arm = Arm("arm", model=model, **{"strategy": "react"} | settings)
        run.folder = tmp_path_factory.mktemp("bench")
        run.summary = compare(suite, [arm], folder=run.folder, judge=judge, concurrency=1)
        return lines(run.folder)

    return run
