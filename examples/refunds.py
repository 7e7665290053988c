"""The tools and the check for the README's task. Give it a capable model:

planloop run "Refund the shipping on each of Alder's orders that came over 2 days late." \
    --tools examples/refunds.py --check examples/refunds.py:late_ones_refunded --model MODEL
"""

from datetime import date

from pydantic import BaseModel

from planloop import Run, ToolError, tool


class Order(BaseModel):
    id: str
    total: float
    shipping: float


class Delivery(BaseModel):
    promised: date
    arrived: date | None


ORDERS = {
    "Alder": [
        Order(id="A-1", total=58, shipping=4.5),
        Order(id="A-2", total=120, shipping=9),
        Order(id="A-3", total=37, shipping=4.5),
        Order(id="A-4", total=212, shipping=12),
        Order(id="A-5", total=19, shipping=3),
    ],
}
DELIVERIES = {
    "A-1": Delivery(promised=date(2026, 3, 2), arrived=date(2026, 3, 2)),
    "A-2": Delivery(promised=date(2026, 3, 9), arrived=date(2026, 3, 14)),
    "A-3": Delivery(promised=date(2026, 3, 16), arrived=date(2026, 3, 18)),
    "A-4": Delivery(promised=date(2026, 3, 30), arrived=date(2026, 4, 2)),
    "A-5": Delivery(promised=date(2026, 4, 20), arrived=None),
}
refunded: list[tuple[str, float]] = []


@tool(read_only=True)
def orders(customer: str) -> list[Order]:
    """List a customer's orders. Amounts are in dollars."""
    return ORDERS.get(customer, [])


@tool(read_only=True)
def delivery(order: str) -> Delivery:
    """When an order was promised and when it arrived, as YYYY-MM-DD; null if it has not."""
    return DELIVERIES[order]


def refund(order: str, dollars: float) -> None:
    """Pay back a part of an order."""
    if order not in DELIVERIES:
        raise ToolError(f"There is no order {order}.")
    refunded.append((order, dollars))


def late_ones_refunded(run: Run) -> bool:
    return sorted(refunded) == [("A-2", 9), ("A-4", 12)]


TOOLS = [orders, delivery, refund]
