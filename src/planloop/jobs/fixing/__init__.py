"""The job that makes a project's failing tests pass."""

from planloop.jobs.fixing.job import fix
from planloop.jobs.fixing.result import FixResult

__all__ = ["FixResult", "fix"]
