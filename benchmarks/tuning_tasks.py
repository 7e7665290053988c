"""The tasks that the small-model prompts were tuned on. The `tools` suite is held out from that.

Usage: planloop bench benchmarks/tuning_tasks.py --strategy auto --strategy react
"""

from dataclasses import dataclass
from pathlib import Path

from planloop.bench import Task
from planloop.bench.suites.builtin.tools import (
    add,
    divide,
    look_up,
    multiply,
    read,
    subtract,
    tasks_with,
)
from planloop.toolsets import Documents

HANDBOOK = Path(__file__).parent.parent / "examples" / "handbook"


@read
def price(product: str) -> int:
    """Price of one product in dollars."""
    return look_up({"stapler": 13, "monitor": 187, "keyboard": 46, "cable": 9}, product)


@read
def stock(product: str) -> int:
    """Number of units of a product in the warehouse."""
    return look_up({"stapler": 71, "monitor": 24, "keyboard": 38, "cable": 412}, product)


@read
def supplier(product: str) -> str:
    """Name of the company that supplies a product."""
    makers = {"stapler": "Clipco", "monitor": "Brightpane", "keyboard": "Keyforge"}
    return look_up(makers, product)


@read
def country(company: str) -> str:
    """Country where a company is based."""
    return look_up({"Clipco": "Latvia", "Brightpane": "Chile", "Keyforge": "Kenya"}, company)


@read
def team(service: str) -> str:
    """Name of the team that owns a service."""
    return look_up({"billing": "Otter", "login": "Heron", "reports": "Lynx"}, service)


@read
def office(team: str) -> str:
    """City where a team works."""
    return look_up({"Otter": "Porto", "Heron": "Leeds", "Lynx": "Osaka"}, team)


@read
def temperature(city: str) -> int:
    """Current temperature in a city, in Celsius."""
    return look_up({"Porto": 23, "Leeds": 11, "Osaka": 17}, city)


@read
def headcount(team: str) -> int:
    """Number of people in a team."""
    return look_up({"Otter": 14, "Heron": 27, "Lynx": 8}, team)


@dataclass
class Order:
    customer: str
    status: str
    total: int


@read
def get_order(order_id: str) -> Order:
    """Look up an order by its id."""
    orders = {"A17": Order("Fernwood", "shipped", 340), "B52": Order("Quayside", "held", 95)}
    return look_up(orders, order_id)


@read
def customer_phone(customer: str) -> str:
    """Phone extension of a customer."""
    return look_up({"Fernwood": "4471", "Quayside": "9038"}, customer)


@read
def products(category: str) -> list[str]:
    """The products in a category."""
    return look_up({"desk": ["stapler", "cable"], "computer": ["monitor", "keyboard"]}, category)


def reorder(product: str, count: int) -> None:
    """Order more units of a product."""


def release(order_id: str) -> None:
    """Release an order that is held."""


def writing(number, text, *wanted):
    """A task that passes if the run makes just these writes, each given as its arguments."""

    def check(run):
        calls = [e for e in run.trace if e.kind == "tool_call" and not e.read_only]
        made = [[str(value).removesuffix("s") for value in c.args.values()] for c in calls]
        return run.status == "finished" and sorted(made) == sorted(map(str.split, wanted))

    tools = [price, stock, products, get_order, reorder, release]
    return Task(id=f"writes-{number}", task=text, site="writes", tools=tools, check=check)


WRITES = [
    ("Order 5 more cables.", "cable 5"),
    ("Order 10 monitors if we have fewer than 30.", "monitor 10"),
    ("Order 10 keyboards if we have fewer than 30.",),
    ("Should order B52 be held, release it.", "B52"),
    ("Release order A17, but only when its status is held.",),
    ("Order 2 of each product in the computer category.", "monitor 2", "keyboard 2"),
    ("Order 3 of every desk product that costs under 10 dollars.", "cable 3"),
    ("Do not order anything. Just tell me how many staplers we have.",),
]

SUITE = [
    *tasks_with(
        "supplies",
        [price, stock, supplier, country, add, multiply],
        ("What does a monitor cost?", "187", 1),
        ("How many cables do we have?", "412", 1),
        ("Who supplies our keyboards?", "Keyforge", 1),
        ("Which country is the supplier of staplers based in?", "Latvia", 2),
        ("Where is the company that supplies monitors based?", "Chile", 2),
        ("What do 7 keyboards cost?", "322", 2),
        ("I want to buy 12 staplers. How much will that be?", "156", 2),
        ("What do a monitor and a cable cost together?", "196", 3),
        ("How many staplers and keyboards are in the warehouse in total?", "109", 3),
        ("What is our whole stock of monitors worth?", "4488", 3),
    ),
    *tasks_with(
        "teams",
        [team, office, temperature, headcount, add, subtract],
        ("Which team owns the login service?", "Heron", 1),
        ("How warm is it in Osaka?", "17", 1),
        ("In which city does the team that owns the billing service work?", "Porto", 2),
        ("How many people are in the team that owns the reports service?", "8", 2),
        ("What is the temperature in the city where team Heron works?", "11", 2),
        ("What is the temperature where the owners of the billing service work?", "23", 3),
        ("How much warmer is Porto than Leeds?", "12", 3),
        ("How many people do the teams Otter and Heron have between them?", "41", 3),
        ("If 6 people leave team Heron, how many are left?", "21", 2),
    ),
    *tasks_with(
        "orders",
        [get_order, customer_phone, multiply, divide],
        ("What is the status of order B52?", "held", 1),
        ("What is the phone extension of the customer who placed order A17?", "4471", 2),
        ("Order A17 is paid in 4 equal parts. How much is each part?", "85", 2),
        ("What is 1234 times 567?", "699678", 1),
        ("Give me the extension for Quayside.", "9038", 1),
    ),
    *(writing(number, *row) for number, row in enumerate(WRITES, 1)),
    *tasks_with(
        "handbook",
        [Documents(HANDBOOK)],
        ("On which day does the on-call shift change hands?", "Wednesday", 1),
        ("How long do login tokens last?", "twelve|12", 1),
        ("How many engineers are in the team that owns the reports service?", "nine|9", 2),
        ("On which day do the owners of the login service hold their review?", "Thursday", 2),
    ),
]
