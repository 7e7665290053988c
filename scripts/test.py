"""Install what the tests need, then lint, check types and layers, and run them.

Arguments go to pytest: `python3 scripts/test.py -m "not real_model"`.
"""

import sys

from environment import BIN, prepare, prepare_mcp_server, run

if __name__ == "__main__":
    prepare(for_tests=True)
    prepare_mcp_server()
    run(BIN / "ruff", "check", ".")
    run(BIN / "ruff", "format", "--check", ".")
    run(BIN / "mypy")
    run(BIN / "lint-imports")
    run(BIN / "python", "-m", "pytest", *sys.argv[1:])
