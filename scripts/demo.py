"""Install planloop, and have the embedded model answer a question from examples/handbook.

Arguments go to `planloop run`: `python3 scripts/demo.py --strategy react`.
"""

import sys

from environment import BIN, prepare, run

QUESTION = "Which office does the team that owns the billing service work from?"

if __name__ == "__main__":
    prepare(for_tests=False)
    print(f'$ planloop run "{QUESTION}" --docs examples/handbook', file=sys.stderr, flush=True)
    run(BIN / "planloop", "run", QUESTION, "--docs", "examples/handbook", *sys.argv[1:])
