"""Ready-made jobs, each graded on evidence."""

from planloop.jobs.fixing import FixResult, fix
from planloop.jobs.researching.job import ResearchResult, research
from planloop.jobs.ui import UiTestResult, ui_check, ui_test

__all__ = ["FixResult", "ResearchResult", "UiTestResult", "fix", "research", "ui_check", "ui_test"]
