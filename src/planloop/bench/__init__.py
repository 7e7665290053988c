"""Fair comparisons of agents: suites of tasks, arms to run on them, and the report."""

from planloop.bench.api import compare, report
from planloop.bench.runner.arms import Arm
from planloop.bench.suites.loader import load_suite
from planloop.bench.suites.tasks import Suite, Task
from planloop.bench.suites.text_env import TextEnv

__all__ = ["Arm", "Suite", "Task", "TextEnv", "compare", "load_suite", "report"]
