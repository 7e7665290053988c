"""Worked examples for small models. Their tools are made up, so they give no answer away."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

from planloop.core.context import RunContext
from planloop.core.messages import Message
from planloop.core.tools import Tool
from planloop.core.values import Json, JsonObject
from planloop.strategies.plans import prompts

HEADING = "Example with other tools."


@dataclass(frozen=True)
class Call:
    thought: str
    tool: str
    args: JsonObject
    result: str


@dataclass(frozen=True)
class Episode:
    task: str
    calls: Sequence[Call]
    answer: str


#: A task, its hints and its steps.
PlanExample: TypeAlias = tuple[str, list[str], list[JsonObject]]


def _step(tool: str, **args: Json) -> JsonObject:
    return {"tool": tool, "args": args}


_EPISODES = [
    Episode(
        "How long is the river that flows through Vienna?",
        [
            Call("I need the river.", "river", {"town": "Vienna"}, "Danube"),
            Call("Now its length.", "length", {"river": "Danube"}, "2850"),
        ],
        "2850",
    ),
    Episode(
        "Which planet does Titan orbit?",
        [Call("I need the planet.", "planet", {"moon": "Titan"}, "Saturn")],
        "Saturn",
    ),
    Episode(
        "How much higher is Everest than Denali?",
        [
            Call("I need the height of Everest.", "height", {"peak": "Everest"}, "8849"),
            Call("Now Denali.", "height", {"peak": "Denali"}, "6190"),
            Call("Now the difference.", "minus", {"a": 8849, "b": 6190}, "2659"),
        ],
        "2659",
    ),
]

PLANS: list[PlanExample] = [
    (
        _EPISODES[0].task,
        ["length", "river"],
        [_step("river", town="Vienna"), _step("length", river="#E1")],
    ),
    (_EPISODES[1].task, ["planet"], [_step("planet", moon="Titan")]),
    (
        "How heavy are 4 bricks?",
        ["4"],
        [_step("weight", thing="brick"), _step("times", a="#E1", b=4)],
    ),
    (
        _EPISODES[2].task,
        ["height"],
        [
            _step("height", peak="Everest"),
            _step("height", peak="Denali"),
            _step("minus", a="#E1", b="#E2"),
        ],
    ),
]

SEARCH_PLANS: list[PlanExample] = [
    (
        "When did the Hubble telescope launch?",
        [],
        [_step("search", query="Hubble telescope launch")],
    ),
    (
        "How long is the river that flows through Vienna?",
        [],
        [
            _step("search", query="river that flows through Vienna"),
            _step("extract", source="#E1", question="Which river flows through Vienna?"),
            _step("search", query="#E2 length"),
        ],
    ),
]

PART_PLAN: PlanExample = (
    "How far from the Sun is the planet that Io orbits?",
    ["moon", "distance"],
    [_step("moon", name="Io"), _step("distance", planet="#E1[planet]")],
)

FOR_EACH_PLAN: PlanExample = (
    "How wide is each moon of Mars?",
    ["moons", "width"],
    [
        _step("moons", planet="Mars"),
        {"tool": "width", "for_each": "#E1", "args": {"moon": "#item"}},
    ],
)

EXPECT_PLANS: list[PlanExample] = [
    (
        "Close the roof if the sky is cloudy.",
        ["sky"],
        [_step("sky") | {"expect": {"equals": "cloudy"}}, _step("close", thing="roof")],
    ),
    (
        "If the wind on the pier is over 30, lower the flag.",
        ["wind"],
        [
            _step("wind", place="pier") | {"expect": {"greater_than": 30}},
            _step("lower", thing="flag"),
        ],
    ),
]


def is_search(tool: Tool) -> bool:
    """Whether it looks like a search, whose result is prose that a value has to be read from."""
    return tool.parameters.get("required") == ["query"]


def for_react(ctx: RunContext) -> list[Episode]:
    return _EPISODES if ctx.tools else []


def for_extract() -> list[Message]:
    text = "Vienna lies on the Danube. The Seine flows through Paris."
    prompt = prompts.EXTRACT_TASK.format(text=text, question="Which river flows through Paris?")
    return [Message("user", prompt), Message("assistant", "Seine")]
