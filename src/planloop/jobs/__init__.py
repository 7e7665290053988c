"""Ready-made jobs, each graded on evidence."""

from planloop.jobs.fixing import FixResult, fix

__all__ = ["FixResult", "fix"]
