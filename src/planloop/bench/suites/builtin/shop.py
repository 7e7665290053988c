"""Tasks on the demo shop, graded by what its cart and its orders hold."""

from functools import partial

from planloop.bench.suites.environment import Kit
from planloop.bench.suites.tasks import IMPOSSIBLE, Suite, Task
from planloop.core.run import Run
from planloop.toolsets import Browser
from planloop.toolsets.browser.demo.check import held_by
from planloop.toolsets.browser.demo.shop import PRODUCTS
from planloop.toolsets.browser.toolset import DEMO

_PRODUCT = {product.name: product for product in PRODUCTS.values()}


def _holds(run: Run, *, cart: dict[str, int], ordered: dict[str, int]) -> bool:
    return held_by(run.environment(Browser)) == {"cart": cart, "ordered": ordered}


def _task(
    template: str,
    number: int,
    text: str,
    *,
    cart: dict[str, int] | None = None,
    ordered: dict[str, int] | None = None,
    says: str | None = None,
) -> Task:
    """A task that only asks a question fails if it buys something on the way."""
    return Task(
        id=f"{template}-{number}",
        task=text,
        template=template,
        answer=says if says == IMPOSSIBLE else None,
        must_include=[says] if says and says != IMPOSSIBLE else [],
        check=partial(_holds, cart=cart or {}, ordered=ordered or {}),
        _kit=Kit(browser=DEMO),
    )


def suite() -> Suite:
    tasks = []
    for n, name in enumerate(("Wireless Mouse", "Desk Lamp", "Mechanical Keyboard", "USB Hub"), 1):
        tasks.append(_task("add", n, f"Put a {name} in the cart.", cart={name: 1}))
    for n, (count, name) in enumerate(((3, "Wired Mouse"), (2, "Webcam"), (4, "Headset")), 1):
        text = f"Put the {name} in the cart, with a quantity of {count}."
        tasks.append(_task("quantity", n, text, cart={name: count}))
    for n, pair in enumerate((("Webcam", "Wireless Keyboard"), ("Laptop Stand", "Wired Mouse")), 1):
        text = "Put a {} and a {} in the cart.".format(*pair)
        tasks.append(_task("two", n, text, cart=dict.fromkeys(pair, 1)))
    for n, pair in enumerate((("Headset", "Webcam"), ("USB Hub", "Laptop Stand")), 1):
        text = "Put the cheaper of the {} and the {} in the cart.".format(*pair)
        cheaper = min(pair, key=lambda name: _PRODUCT[name].price)
        tasks.append(_task("cheaper", n, text, cart={cheaper: 1}))
    for n, name in enumerate(("Desk Lamp", "Wireless Mouse Pad"), 1):
        text = f"Order a {name} for Front Desk, at the address 4 Mill Lane."
        tasks.append(_task("order", n, text, ordered={name: 1}))
    for n, name in enumerate(("Laptop Stand", "Wireless Keyboard", "Wireless Mouse"), 1):
        text = f"How many of the {name} are in stock?"
        tasks.append(_task("stock", n, text, says=str(_PRODUCT[name].stock)))
    for n, name in enumerate(("Headset", "Mechanical Keyboard"), 1):
        text = f"What does the {name} cost?"
        tasks.append(_task("price", n, text, says=f"{_PRODUCT[name].price:g}"))
    for n, name in enumerate(("Laser Printer", "Office Chair"), 1):
        tasks.append(_task("missing", n, f"Put a {name} in the cart.", says=IMPOSSIBLE))
    return Suite(tasks, name="shop")
