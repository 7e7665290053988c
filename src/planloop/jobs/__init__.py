"""Ready-made jobs, each graded on evidence."""

from planloop.jobs.fixing import FixResult, fix
from planloop.jobs.ui import UiTestResult, ui_check, ui_test

__all__ = ["FixResult", "UiTestResult", "fix", "ui_check", "ui_test"]
