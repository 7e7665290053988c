"""Fair comparisons of agents: suites of tasks, arms to run on them, and the report."""

from planloop.bench.arms import Arm
from planloop.bench.comparing import compare, report
from planloop.bench.suites.finding import load_suite
from planloop.bench.tasks import Suite, Task
from planloop.bench.text_env import TextEnv

__all__ = ["Arm", "Suite", "Task", "TextEnv", "compare", "load_suite", "report"]
