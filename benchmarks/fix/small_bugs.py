"""What a model scores on ten small bugs: python benchmarks/fix/small_bugs.py [MODEL]

Each project is one function and one test. A patch that passes is also tried on inputs that the
model never saw, since a test can be passed without fixing its bug.
"""

import sys
import tempfile
from pathlib import Path

from planloop import Budget
from planloop.jobs import fix

BUDGET = Budget(llm_calls=4, seconds=150)

# The name, the code, the test's assertion and an unseen one.
BUGS = [
    (
        "area",
        "def area(width, height):\n    return width + height",
        "area(3, 4) == 12",
        "area(5, 2) == 10",
    ),
    (
        "last",
        "def last(items):\n    return items[len(items)]",
        "last([4, 5, 6]) == 6",
        "last('ab') == 'b'",
    ),
    (
        "is_adult",
        "def is_adult(age):\n    return age > 18",
        "is_adult(18)",
        "is_adult(40) and not is_adult(17)",
    ),
    (
        "shout",
        "def shout(text):\n    text.upper()",
        "shout('hi') == 'HI'",
        "shout('no') == 'NO'",
    ),
    (
        "total",
        "def total(prices):\n    result = 0\n    for price in prices:\n"
        "        result = price\n    return result",
        "total([1, 2, 4]) == 7",
        "total([5, 5]) == 10 and total([]) == 0",
    ),
    (
        "mean",
        "def mean(a, b):\n    return a + b / 2",
        "mean(2, 4) == 3",
        "mean(1, 2) == 1.5",
    ),
    (
        "count_to",
        "def count_to(n):\n    return list(range(1, n))",
        "count_to(3) == [1, 2, 3]",
        "count_to(1) == [1]",
    ),
    (
        "label",
        "def label(number):\n    return 'No. ' + number",
        "label(7) == 'No. 7'",
        "label(12) == 'No. 12'",
    ),
    (
        "in_range",
        "def in_range(x, low, high):\n    return x >= low or x <= high",
        "not in_range(9, 1, 5)",
        "in_range(1, 1, 5) and in_range(5, 1, 5) and not in_range(0, 1, 5)",
    ),
    (
        "root",
        "def root(x):\n    return math.sqrt(x)",
        "root(9) == 3",
        "root(16) == 4",
    ),
]


def holds(code: str, assertion: str) -> bool:
    """Whether the assertion holds. The job runs it, so that the model's code stays in a sandbox."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "lib.py").write_text(code)
        Path(folder, "test_lib.py").write_text(
            f"from lib import *\n\ndef test_it():\n    assert {assertion}\n"
        )
        return fix(folder, model=lambda _: "Final Answer: no change").verdict == "pass"


def main(model: str) -> None:
    passed = general = 0
    for name, code, seen, unseen in BUGS:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "lib.py").write_text(f"{code}\n")
            Path(folder, "test_lib.py").write_text(
                f"from lib import {name}\n\ndef test_it():\n    assert {seen}\n"
            )
            result = fix(folder, model=model, budget=BUDGET, apply=True)
            right = result.verdict == "pass" and holds(Path(folder, "lib.py").read_text(), unseen)
        passed, general, usage = (
            passed + (result.verdict == "pass"),
            general + right,
            result.run.usage,
        )
        print(
            f"{name:9} {result.verdict:5} unseen inputs: {'pass' if right else 'fail'}  "
            f"{result.run.status}, {usage.llm_calls} calls, {usage.seconds:.0f} s, "
            f"{len(result.extra_edits)} extra edits, {len(result.test_edits)} test edits",
            flush=True,
        )
        print(result.patch, result.run.reason or "", file=sys.stderr, flush=True)
    print(f"{passed} of {len(BUGS)} pass their test; {general} also pass on unseen inputs")


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else "local")
