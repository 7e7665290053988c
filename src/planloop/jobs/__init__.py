"""Ready-made jobs, each graded on evidence."""

from planloop.jobs.ui import UiTestResult, ui_check, ui_test

__all__ = ["UiTestResult", "ui_check", "ui_test"]
