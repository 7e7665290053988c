"""UI tests: an agent works a page, and the page's own events give the verdict."""

from planloop.jobs.ui.job import UiTestResult, ui_test
from planloop.jobs.ui.rule import ui_check

__all__ = ["UiTestResult", "ui_check", "ui_test"]
