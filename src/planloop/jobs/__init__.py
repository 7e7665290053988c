"""Ready-made jobs, each graded on evidence.

`fix`, `research` and `ui_test` each name a package and its function. Python binds a package's name
only when it first loads it, so these imports must stay eager: then the functions always win.
"""

from planloop.jobs.fix.job import fix
from planloop.jobs.fix.result import FixResult
from planloop.jobs.research.job import ResearchResult, research
from planloop.jobs.ui_test.job import UiTestResult, ui_test
from planloop.jobs.ui_test.verdict import ui_check

__all__ = ["FixResult", "ResearchResult", "UiTestResult", "fix", "research", "ui_check", "ui_test"]
