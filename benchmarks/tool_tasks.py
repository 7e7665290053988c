"""One- to three-step tasks whose answers exist only behind their tools.

The small-model prompts were tuned on TUNING. HELD_OUT has other tools, and is only for reporting.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from planloop import tool

read = tool(read_only=True)


@dataclass(frozen=True)
class Task:
    text: str
    #: A regular expression that the answer must hold as a whole word or number.
    answer: str
    steps: int
    tools: list[Callable[..., Any]]

    def solved_by(self, answer: str | None) -> bool:
        plain = (answer or "").replace(",", "")
        return bool(re.search(rf"(?<![\w.])({self.answer})(\.0+)?(?!\w|\.\d)", plain, re.I))


def _look_up(table: dict[str, Any], key: str) -> Any:
    """Forgiving about case and plurals, as a real service would be."""
    for name, value in table.items():
        if re.search(rf"\b{re.escape(name)}(e?s)?\b", key, re.I):
            return value
    raise LookupError(f"{key!r} is not known")


def _tasks(tools: list[Callable[..., Any]], *rows: tuple[str, str, int]) -> list[Task]:
    return [Task(text, answer, steps, tools) for text, answer, steps in rows]


@read
def add(a: float, b: float) -> float:
    """Add two numbers."""
    return a + b


@read
def subtract(a: float, b: float) -> float:
    """Subtract b from a."""
    return a - b


@read
def multiply(a: float, b: float) -> float:
    """Multiply two numbers."""
    return a * b


@read
def divide(a: float, b: float) -> float:
    """Divide a by b."""
    return a / b


@read
def price(product: str) -> int:
    """Price of one product in dollars."""
    return _look_up({"stapler": 13, "monitor": 187, "keyboard": 46, "cable": 9}, product)


@read
def stock(product: str) -> int:
    """Number of units of a product in the warehouse."""
    return _look_up({"stapler": 71, "monitor": 24, "keyboard": 38, "cable": 412}, product)


@read
def supplier(product: str) -> str:
    """Name of the company that supplies a product."""
    makers = {"stapler": "Clipco", "monitor": "Brightpane", "keyboard": "Keyforge"}
    return _look_up(makers, product)


@read
def country(company: str) -> str:
    """Country where a company is based."""
    return _look_up({"Clipco": "Latvia", "Brightpane": "Chile", "Keyforge": "Kenya"}, company)


@read
def team(service: str) -> str:
    """Name of the team that owns a service."""
    return _look_up({"billing": "Otter", "login": "Heron", "reports": "Lynx"}, service)


@read
def office(team: str) -> str:
    """City where a team works."""
    return _look_up({"Otter": "Porto", "Heron": "Leeds", "Lynx": "Osaka"}, team)


@read
def temperature(city: str) -> int:
    """Current temperature in a city, in Celsius."""
    return _look_up({"Porto": 23, "Leeds": 11, "Osaka": 17}, city)


@read
def headcount(team: str) -> int:
    """Number of people in a team."""
    return _look_up({"Otter": 14, "Heron": 27, "Lynx": 8}, team)


@dataclass
class Order:
    customer: str
    status: str
    total: int


@read
def get_order(order_id: str) -> Order:
    """Look up an order by its id."""
    orders = {"A17": Order("Fernwood", "shipped", 340), "B52": Order("Quayside", "held", 95)}
    return _look_up(orders, order_id)


@read
def customer_phone(customer: str) -> str:
    """Phone extension of a customer."""
    return _look_up({"Fernwood": "4471", "Quayside": "9038"}, customer)


TUNING = [
    *_tasks(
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
    *_tasks(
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
    *_tasks(
        [get_order, customer_phone, multiply, divide],
        ("What is the status of order B52?", "held", 1),
        ("What is the phone extension of the customer who placed order A17?", "4471", 2),
        ("Order A17 is paid in 4 equal parts. How much is each part?", "85", 2),
        ("What is 1234 times 567?", "699678", 1),
        ("Give me the extension for Quayside.", "9038", 1),
    ),
]


@read
def shelf_of(title: str) -> str:
    """The shelf that holds a book."""
    return _look_up({"Salt Roads": "K4", "Paper Tides": "M9", "Iron Orchard": "T2"}, title)


@read
def floor_of(shelf: str) -> str:
    """The floor that a shelf stands on."""
    return _look_up({"K4": "mezzanine", "M9": "basement", "T2": "attic"}, shelf)


@read
def closing_time(floor: str) -> str:
    """The time at which a floor closes."""
    return _look_up({"mezzanine": "18:45", "basement": "16:20", "attic": "21:10"}, floor)


@read
def page_count(title: str) -> int:
    """The number of pages in a book."""
    return _look_up({"Salt Roads": 318, "Paper Tides": 204, "Iron Orchard": 552}, title)


@read
def host_for(app: str) -> str:
    """Return the name of the server that runs an app."""
    return _look_up({"wiki": "basalt", "chat": "granite", "payroll": "marble"}, app)


@read
def memory_gb(server: str) -> int:
    """Return a server's memory in gigabytes."""
    return _look_up({"basalt": 48, "granite": 176, "marble": 22}, server)


@read
def rack_for(server: str) -> str:
    """Return the rack that a server is mounted in."""
    return _look_up({"basalt": "R31", "granite": "R58", "marble": "R76"}, server)


@read
def power_watts(rack: str) -> int:
    """Return the power that a rack draws, in watts."""
    return _look_up({"R31": 2140, "R58": 3905, "R76": 1267}, rack)


@read
def calories(dish: str) -> int:
    """Calories in one serving of a dish."""
    return _look_up({"soup": 135, "risotto": 610, "salad": 92, "pie": 447}, dish)


@read
def main_ingredient(dish: str) -> str:
    """The main ingredient of a dish."""
    return _look_up({"soup": "parsnip", "risotto": "barley", "pie": "quince"}, dish)


@read
def farm(ingredient: str) -> str:
    """The farm that grows an ingredient."""
    return _look_up({"parsnip": "Highmoor", "barley": "Eastfen", "quince": "Oldgate"}, ingredient)


@dataclass
class Ferry:
    destination: str
    seats: int
    pier: str


@read
def ferry(name: str) -> Ferry:
    """Details of a ferry."""
    fleet = {"Puffin": Ferry("Skarra", 126, "north"), "Gannet": Ferry("Tolvey", 340, "west")}
    return _look_up(fleet, name)


@read
def fare(destination: str) -> int:
    """The price of one ticket to a destination, in euros."""
    return _look_up({"Skarra": 19, "Tolvey": 34}, destination)


HELD_OUT = [
    *_tasks(
        [shelf_of, floor_of, closing_time, page_count, add, divide],
        ("Which shelf is Paper Tides on?", "M9", 1),
        ("How many pages does Iron Orchard have?", "552", 1),
        ("When does the attic close?", "21:10|9:10", 1),
        ("On which floor will I find the book Salt Roads?", "mezzanine", 2),
        ("When does the floor with shelf M9 close?", "16:20|4:20", 2),
        ("I read 12 pages a day. How many days will Paper Tides take me?", "17", 2),
        ("When does the floor that holds the book Iron Orchard close?", "21:10|9:10", 3),
        ("How many pages do Salt Roads and Paper Tides have in total?", "522", 3),
        ("What is the combined page count of Iron Orchard and Salt Roads?", "870", 3),
        ("Tell me the floor of the shelf that has Iron Orchard.", "attic", 2),
    ),
    *_tasks(
        [host_for, memory_gb, rack_for, power_watts, add, subtract, multiply],
        ("Which server runs the payroll app?", "marble", 1),
        ("How much memory does the server granite have?", "176", 1),
        ("How much power does rack R76 draw?", "1267", 1),
        ("How much memory does the server that runs the wiki have?", "48", 2),
        ("Which rack holds the server that runs the chat app?", "R58", 2),
        ("How many watts does the rack of the server basalt draw?", "2140", 2),
        ("How much memory would 5 servers like marble have?", "110", 2),
        ("How much power does the rack draw that holds the server of the chat app?", "3905", 3),
        ("How much more memory does granite have than basalt?", "128", 3),
        ("What do racks R31 and R58 draw together?", "6045", 3),
    ),
    *_tasks(
        [calories, main_ingredient, farm, add, subtract, multiply],
        ("How many calories are in the risotto?", "610", 1),
        ("What is the soup mostly made of?", "parsnips?", 1),
        ("Who grows our barley?", "Eastfen", 1),
        ("Which farm grows the main ingredient of the pie?", "Oldgate", 2),
        ("Where does the main ingredient of the soup come from?", "Highmoor", 2),
        ("How many calories are in 3 servings of salad?", "276", 2),
        ("Count the calories in 9 servings of soup.", "1215", 2),
        ("I had the soup and the pie. How many calories was that?", "582", 3),
        ("How many more calories does the risotto have than the salad?", "518", 3),
        ("What is the difference in calories between the pie and the soup?", "312", 3),
    ),
    *_tasks(
        [ferry, fare, add, multiply],
        ("How many seats does the ferry Gannet have?", "340", 1),
        ("What is the fare to Skarra?", "19", 1),
        ("What does a ticket cost to where the ferry Gannet goes?", "34", 2),
        ("What do 6 tickets to Tolvey cost?", "204", 2),
        ("How many seats do the ferries Puffin and Gannet have together?", "466", 3),
        ("What do one ticket to Skarra and one to Tolvey cost in all?", "53", 3),
    ),
]
