"""Install what the tests need, then lint, check types and layers, and run them.

Arguments go to pytest: `python3 scripts/test.py -m slow`.
"""

import os
import sys
from concurrent.futures import ThreadPoolExecutor

import environment
from environment import BIN, run

PYTEST = BIN / "python", "-m", "pytest"


def check_the_code() -> None:
    environment.prepare_textworld()  # first, as mypy reads what is installed
    run(BIN / "ruff", "check", ".")
    run(BIN / "ruff", "format", "--check", ".")
    run(BIN / "mypy")
    run(BIN / "lint-imports", "--no-logo")


if __name__ == "__main__":
    # The tests start hundreds of processes, each of which would compile all that it imports.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    environment.prepare(for_tests=True)
    chores = [check_the_code, environment.prepare_programs, environment.prepare_mcp_server]
    chores += [] if sys.argv[1:] else [environment.prepare_model]
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda chore: chore(), chores))
    if sys.argv[1:]:
        run(*PYTEST, *sys.argv[1:])
    else:  # the embedded model needs every core, so its tests run apart
        run(*PYTEST, "-m", "not real_model", "--numprocesses=2", "--dist=loadfile")
        run(*PYTEST, "-m", "real_model and not slow")
