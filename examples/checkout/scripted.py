"""The three outcomes in a real Chromium. No model runs: the clicks are scripted.

Give a folder to keep the traces in, and `PLANLOOP_HOME=FOLDER planloop view` draws the clicks.
"""

import json
import sys
from pathlib import Path

from planloop.jobs import ui_test

PAGE = Path(__file__).with_name("checkout.html").resolve().as_uri()


def scripted(*steps):
    """A model that takes these steps, and then claims success whatever happened."""
    replies = (f"Action: {name}\nAction Input: {json.dumps(args)}" for name, args in steps)
    return lambda messages: next(replies, "Final Answer: The coupon is applied.")


def click(x, y):
    return "click_at", {"x": x, "y": y}


AIMED = [click(686, 248), ("type_keys", {"text": "SAVE10"}), click(823, 248)]
ASTRAY = [click(690, 300), click(820, 286), click(890, 250)]

for name, url, steps in [
    ("working page", PAGE, AIMED),
    ("broken page", f"{PAGE}?broken", AIMED),
    ("every click misses", PAGE, ASTRAY),
]:
    result = ui_test(
        url,
        goal="Apply the coupon SAVE10",
        control="#apply",
        expect="cart.discount === 0.1",
        pixels=True,
        model=scripted(*steps),
        store=sys.argv[1] if sys.argv[1:] else None,
    )
    print(f"{name}: {result.verdict}")
    print(f"  the agent: {result.run.answer}")
    print(f"  the evidence: {result.reason}")
