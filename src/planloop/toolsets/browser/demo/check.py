"""Grades a run on the demo shop by its cart."""

import logging
import re
from collections import Counter
from typing import Any

from planloop.core.run import Check, Run
from planloop.toolsets.browser.demo.shop import PRODUCTS
from planloop.toolsets.browser.toolset import Browser

logger = logging.getLogger("planloop")

_COUNTS = {"two": 2, "three": 3, "four": 4, "five": 5}
_PUTS = re.compile(r"\b(put|add|place)\b.*\b(cart|basket)\b", re.IGNORECASE)
_BUYS = re.compile(r"\b(buy|order|purchase|check ?out)\b", re.IGNORECASE)
# With one of these, the products that a task names need not be the ones that it wants.
_UNCLEAR = re.compile(r"\b(if|unless|or|not|remove|cheap\w*|instead|than)\b", re.IGNORECASE)


def wanted_by(task: str) -> Counter[str]:
    wanted: Counter[str] = Counter()
    rest = task.lower().replace("mice", "mouse")
    for name in sorted((product.name for product in PRODUCTS.values()), key=len, reverse=True):
        pattern = re.compile(rf"(?:(\d+|{'|'.join(_COUNTS)}) (?:x )?)?{name.lower()}s?\b")
        for count in pattern.findall(rest):
            wanted[name] += _COUNTS.get(count) or int(count or 1)
        rest = pattern.sub(" ", rest)
    return wanted


def held_by(page: Any) -> dict[str, dict[str, int]]:
    """What the `cart` holds and what was `ordered`, by each product's name."""
    if page.url.startswith("about:"):  # the run went back past the shop
        page._go("/")
    return dict(page.evaluate("fetch('/api/state').then((r) => r.json())"))


def check_for(task: str, browser: Browser) -> Check | None:
    """Passes if just the named products are in the cart, or ordered. None if it cannot tell."""
    wanted, buys = wanted_by(task), bool(_BUYS.search(task))
    if not wanted or _UNCLEAR.search(task) or not (buys or _PUTS.search(task)):
        return None

    def check(run: Run) -> bool:
        state = held_by(run.environment(browser))
        held = state["ordered" if buys else "cart"]
        listed = ", ".join(f"{count} × {name}" for name, count in held.items()) or "nothing"
        logger.info("%s %s.", "The order holds" if buys else "The cart holds", listed)
        return bool(held == wanted and not state["cart" if buys else "ordered"])

    return check
