"""One- to three-step tasks whose answers exist only behind their tools.

No prompt was tuned on them, and none should be: benchmarks/tuning_tasks.py is for that.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from planloop.bench.suites.tasks import Suite, Task
from planloop.core.tools import tool

T = TypeVar("T")

read = tool(read_only=True)


def look_up(table: dict[str, T], key: str) -> T:
    """Forgiving about case and plurals, as a real service would be."""
    for name, value in table.items():
        if re.search(rf"\b{re.escape(name)}(e?s)?\b", key, re.I):
            return value
    raise LookupError(f"{key!r} is not known")


def tasks_with(
    site: str, tools: list[Callable[..., Any]], *rows: tuple[str, str, int]
) -> list[Task]:
    """Each row has a task, a pattern for its answer, and the number of steps that it takes."""
    return [
        Task(
            id=f"{site}-{number}",
            task=text,
            regex=_as_a_whole_word(answer),
            site=site,
            template=f"{steps}-step",
            tools=tools,
        )
        for number, (text, answer, steps) in enumerate(rows, 1)
    ]


def _as_a_whole_word(answer: str) -> str:
    with_commas = re.sub(r"(?<=\d)(?=(\d{3})+$)", ",?", answer)
    return rf"(?i)(?<![\w.])(?<!\d,)({with_commas})(\.0+)?(?!\w|[.,]\d)"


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
def shelf_of(title: str) -> str:
    """The shelf that holds a book."""
    return look_up({"Salt Roads": "K4", "Paper Tides": "M9", "Iron Orchard": "T2"}, title)


@read
def floor_of(shelf: str) -> str:
    """The floor that a shelf stands on."""
    return look_up({"K4": "mezzanine", "M9": "basement", "T2": "attic"}, shelf)


@read
def closing_time(floor: str) -> str:
    """The time at which a floor closes."""
    return look_up({"mezzanine": "18:45", "basement": "16:20", "attic": "21:10"}, floor)


@read
def page_count(title: str) -> int:
    """The number of pages in a book."""
    return look_up({"Salt Roads": 318, "Paper Tides": 204, "Iron Orchard": 552}, title)


@read
def host_for(app: str) -> str:
    """Return the name of the server that runs an app."""
    return look_up({"wiki": "basalt", "chat": "granite", "payroll": "marble"}, app)


@read
def memory_gb(server: str) -> int:
    """Return a server's memory in gigabytes."""
    return look_up({"basalt": 48, "granite": 176, "marble": 22}, server)


@read
def rack_for(server: str) -> str:
    """Return the rack that a server is mounted in."""
    return look_up({"basalt": "R31", "granite": "R58", "marble": "R76"}, server)


@read
def power_watts(rack: str) -> int:
    """Return the power that a rack draws, in watts."""
    return look_up({"R31": 2140, "R58": 3905, "R76": 1267}, rack)


@read
def calories(dish: str) -> int:
    """Calories in one serving of a dish."""
    return look_up({"soup": 135, "risotto": 610, "salad": 92, "pie": 447}, dish)


@read
def main_ingredient(dish: str) -> str:
    """The main ingredient of a dish."""
    return look_up({"soup": "parsnip", "risotto": "barley", "pie": "quince"}, dish)


@read
def farm(ingredient: str) -> str:
    """The farm that grows an ingredient."""
    return look_up({"parsnip": "Highmoor", "barley": "Eastfen", "quince": "Oldgate"}, ingredient)


@dataclass
class Ferry:
    destination: str
    seats: int
    pier: str


@read
def ferry(name: str) -> Ferry:
    """Details of a ferry."""
    fleet = {"Puffin": Ferry("Skarra", 126, "north"), "Gannet": Ferry("Tolvey", 340, "west")}
    return look_up(fleet, name)


@read
def fare(destination: str) -> int:
    """The price of one ticket to a destination, in euros."""
    return look_up({"Skarra": 19, "Tolvey": 34}, destination)


_TASKS = [
    *tasks_with(
        "library",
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
    *tasks_with(
        "servers",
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
    *tasks_with(
        "kitchen",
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
    *tasks_with(
        "ferries",
        [ferry, fare, add, multiply],
        ("How many seats does the ferry Gannet have?", "340", 1),
        ("What is the fare to Skarra?", "19", 1),
        ("What does a ticket cost to where the ferry Gannet goes?", "34", 2),
        ("What do 6 tickets to Tolvey cost?", "204", 2),
        ("How many seats do the ferries Puffin and Gannet have together?", "466", 3),
        ("What do one ticket to Skarra and one to Tolvey cost in all?", "53", 3),
    ),
]


def suite() -> Suite:
    return Suite(_TASKS, name="tools")
