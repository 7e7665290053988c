"""WorkBench (Styles et al., 2024), from a clone of its repository: see docs/bench-suites.md."""

from planloop.bench.published.workbench.tasks import suite

__all__ = ["suite"]
