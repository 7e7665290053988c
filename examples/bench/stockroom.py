"""Tools for tasks.yaml. Each run loads this file afresh, and so has a `stock` of its own."""

from planloop import ToolError, tool

stock = {"lamp": 12, "kettle": 3, "toaster": 7}


@tool(read_only=True)
def units_left(product: str) -> int:
    """How many of a product are in stock."""
    return stock[product]


def restock(product: str, count: int) -> None:
    """Add units of a product to the stock."""
    if product not in stock:
        raise ToolError(f"There is no {product}.")
    stock[product] += count


def has_total(run, task) -> bool:
    return stock[task.values["product"]] == int(task.values["total"])
