"""Each job's function has the name of its package."""

import subprocess
import sys

import pytest

_SCRIPT = """
import importlib, inspect, pkgutil
from planloop.jobs.{first} import *
import planloop.jobs

for module in pkgutil.walk_packages(planloop.jobs.__path__, "planloop.jobs."):
    importlib.import_module(module.name)
from planloop.jobs import fix, research, ui_test

print([job.__name__ for job in (fix, research, ui_test) if inspect.isfunction(job)])
"""


@pytest.mark.parametrize("first", ["fix.grading", "research", "ui_test.junit"])
def test_the_names_are_functions_whatever_is_imported_first(first):
    shown = subprocess.check_output([sys.executable, "-c", _SCRIPT.format(first=first)], text=True)
    assert shown.strip() == "['fix', 'research', 'ui_test']"
