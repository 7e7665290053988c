"""Install what the tests need, then lint, check types and layers, and run them.

Arguments go to pytest: `python3 scripts/test.py -m "not real_model"`.
"""

import sys

from environment import BIN, prepare, prepare_mcp_server, prepare_programs, run

if __name__ == "__main__":
    prepare(for_tests=True)
    prepare_mcp_server()
    prepare_programs()
    run(BIN / "ruff", "check", ".")
    run(BIN / "ruff", "format", "--check", ".")
    run(BIN / "mypy")
    run(BIN / "lint-imports")
    pytest = BIN / "python", "-m", "pytest"
    if sys.argv[1:]:
        run(*pytest, *sys.argv[1:])
    else:  # the embedded model needs every core, so its tests run apart
        run(*pytest, "-m", "not real_model", "--numprocesses=2", "--dist=loadfile")
        run(*pytest, "-m", "real_model")
