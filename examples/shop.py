"""Your own tools, and a check of what the run changed.

python examples/shop.py
planloop run "Order 2 kettles" --tools examples/shop.py --check examples/shop.py:ordered
"""

import os

from planloop import Agent, Run, tool

PRICES = {"lamp": 58.0, "kettle": 37.0}
cart: dict[str, int] = {}


@tool(read_only=True)
def price(product: str) -> float:
    """Look up a product's price in dollars."""
    return PRICES[product.lower().removesuffix("s")]


def order(product: str, count: int) -> None:
    """Place an order."""
    price(product)  # raises for a product that is not sold, and the model is told
    cart[product.lower().removesuffix("s")] = count


def ordered(run: Run) -> bool:
    return cart == {"kettle": 2}


TOOLS = [price, order]

if __name__ == "__main__":
    agent = Agent(os.environ.get("PLANLOOP_MODEL", "local"), tools=TOOLS)
    run = agent.run("Order 2 kettles if a kettle's price is under 40 dollars.", check=ordered)
    print(run.status, run.verdict, cart)
    print(run.answer)
