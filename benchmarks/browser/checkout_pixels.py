"""The checkout example's three verdicts, by a model that sees only screenshots.

Usage: python benchmarks/browser/checkout_pixels.py --model MODEL [--ruler] [--marks] [--small]
"""

import argparse
from pathlib import Path

from planloop import Budget, Model
from planloop.jobs import ui_test
from planloop.toolsets import Screen
from planloop.util.files import home

PAGE = (Path(__file__).parents[2] / "examples/checkout/checkout.html").resolve().as_uri()
RIGHT = {"": "pass", "?broken": "fail", "?covered": "errored"}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--model", required=True)
parser.add_argument("--ruler", action="store_true")
parser.add_argument("--marks", action="store_true")
parser.add_argument("--small", action="store_true", help="use the help for small models")
parser.add_argument("--calls", type=int, default=10, help="the most model calls for one page")
options = parser.parse_args()

for query, right in RIGHT.items():
    result = ui_test(
        Screen(PAGE + query, ruler=options.ruler, marks=options.marks),
        goal="Apply the coupon SAVE10",
        control="#apply",
        expect="cart.discount === 0.1",
        model=Model(options.model, small=options.small or None),
        budget=Budget(llm_calls=options.calls),
        store=home(),
    )
    run, missed = result.run, sum(bool(click.get("missed")) for click in result.clicks)
    print(f"{query or 'working'}: {result.verdict}, where {right} is right. {result.reason}")
    clicks = f"{len(result.clicks)} clicks, {missed} on no control"
    print(f"  {run.id} {run.status}: {run.usage.llm_calls} calls, {clicks}", flush=True)
