"""Your own tools, and a check of what the run changed.

python examples/shop.py
planloop run "Order 2 kettles" --tools examples/shop.py --check examples/shop.py:ordered
"""

import os

from planloop import Agent, Run, ToolError, tool

PRICES = {"lamp": 58.0, "kettle": 37.0}
cart: dict[str, int] = {}


@tool(read_only=True)
def price(product: str) -> float:
    """Look up a product's price in dollars."""
    return PRICES[_sold(product)]


def order(product: str, count: int) -> None:
    """Place an order."""
    cart[_sold(product)] = count


def _sold(product: str) -> str:
    name = product.lower().removesuffix("s")
    if name not in PRICES:
        raise ToolError(f"There is no {product}.")  # nothing was changed, and the model is told
    return name


def ordered(run: Run) -> bool:
    return cart == {"kettle": 2}


TOOLS = [price, order]

if __name__ == "__main__":
    agent = Agent(os.environ.get("PLANLOOP_MODEL", "local"), tools=TOOLS)
    run = agent.run("Order 2 kettles if a kettle's price is under 40 dollars.", check=ordered)
    print(run.status, run.verdict, cart)
    print(run.answer)
