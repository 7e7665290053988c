"""Install what the tests need; check the style, types, layers and docs; then run the tests.

Arguments go to pytest: `python3 scripts/test.py -m slow`. `--quick` runs the checks and the tests
of the runtime and the strategies, which need no browser, server or model.
"""

import os
import sys
from concurrent.futures import ThreadPoolExecutor

from environment import (
    BIN,
    prepare,
    prepare_mcp_server,
    prepare_model,
    prepare_programs,
    prepare_textworld,
    run,
)

PYTEST = BIN / "python", "-m", "pytest"
WITHOUT_THE_MODEL = "-m", "not real_model", "--numprocesses=2", "--dist=worksteal"
QUICK = (
    *(f"tests/{part}" for part in ("util", "core", "trace", "runtime", "strategies", "agent")),
    "--ignore=tests/agent/test_kills.py",
)


def check_the_code() -> None:
    run(BIN / "ruff", "check", ".")
    run(BIN / "ruff", "format", "--check", ".")
    run(BIN / "mypy")
    run(BIN / "lint-imports", "--no-logo")
    run(BIN / "mkdocs", "build", "--strict")


if __name__ == "__main__":
    # The tests start hundreds of processes, each of which would compile all that it imports.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    prepare(for_tests=True)
    if sys.argv[1:] == ["--quick"]:
        check_the_code()
        run(*PYTEST, *WITHOUT_THE_MODEL, *QUICK)
        sys.exit()
    with ThreadPoolExecutor() as pool:
        chores = check_the_code, prepare_programs, prepare_textworld, prepare_mcp_server
        started = [pool.submit(chore) for chore in chores]
        if not sys.argv[1:]:
            pool.submit(prepare_model)
        for chore in started:
            chore.result()
        run(*PYTEST, *(sys.argv[1:] or WITHOUT_THE_MODEL))
    if not sys.argv[1:]:  # the embedded model needs every core, so its tests run apart
        run(*PYTEST, "-m", "real_model and not slow")
