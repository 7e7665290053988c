"""The support agent, and the shop's books that it works on."""

import os
import sqlite3
from contextlib import closing
from dataclasses import dataclass

from planloop import Agent, Context, ToolError, ask_user, tool

BOOKS = os.environ.get("SERVICE_BOOKS", "books.sqlite")
#: Every customer of this shop has these orders.
ORDERS = {1: ("desk lamp", 58.0), 2: ("kettle", 37.0), 3: ("piano", 5000.0)}


@dataclass
class Session:
    customer: str


def query(statement, *values):
    with closing(sqlite3.connect(BOOKS, timeout=60)) as books, books:
        books.execute("create table if not exists refunds (customer, number, dollars)")
        return books.execute(statement, values).fetchall()


def refunded(customer, order):
    asked = "select total(dollars) from refunds where customer = ? and number = ?"
    return query(asked, customer, order)[0][0]


@tool(read_only=True)
def orders(ctx: Context) -> list[dict[str, str | float]]:
    """The customer's orders, each with `order`, `item`, `dollars` and `refunded`."""
    return [
        {"order": n, "item": item, "dollars": dollars, "refunded": refunded(ctx.deps.customer, n)}
        for n, (item, dollars) in ORDERS.items()
    ]


def refund(ctx: Context, order: int, dollars: float) -> str:
    """Pay money back for one of the customer's orders."""
    if order not in ORDERS or not 0 < dollars <= ORDERS[order][1]:
        raise ToolError("There is no such order, or it did not cost that much.")
    query("insert into refunds values (?, ?, ?)", ctx.deps.customer, order, dollars)
    return f"Refunded ${dollars:g} of order {order}."


agent = Agent(
    os.environ.get("PLANLOOP_MODEL", "local"),
    tools=[orders, refund, ask_user],
    instructions=lambda session: f"You are a shop's support desk, talking to {session.customer}.",
    approve=lambda call: "pause",
    store=os.environ.get("PLANLOOP_STORE", "runs"),
)
