"""Worked examples for small models. Their tools are made up, so they give no answer away."""

from typing import TypeAlias

from planloop.core.briefing import Example, ExampleStep
from planloop.util.values import Json, JsonObject

#: A task and its steps.
PlanExample: TypeAlias = tuple[str, list[JsonObject]]


def _step(tool: str, **args: Json) -> JsonObject:
    return {"tool": tool, "args": args}


def _call(thought: str, tool: str, result: Json, **args: Json) -> ExampleStep:
    return ExampleStep(thought=thought, tool=tool, args=args, result=result)


EPISODES = [
    Example(
        task="How long is the river that flows through Vienna?",
        steps=[
            _call(
                "First I must find out which river flows through Vienna.",
                "river",
                "Danube",
                town="Vienna",
            ),
            _call(
                "The river is the Danube. The task asks how long it is.",
                "length",
                2850,
                river="#E1",
            ),
        ],
        answer="2850",
    ),
    Example(
        task="Which planet does Titan orbit?",
        steps=[_call("One call tells me what Titan orbits.", "planet", "Saturn", moon="Titan")],
        answer="Saturn",
    ),
    Example(
        task="How heavy are 4 bricks?",
        steps=[
            _call("First I must find out how heavy one brick is.", "weight", 3, thing="brick"),
            _call("One brick weighs 3. The task asks about 4 of them.", "times", 12, a="#E1", b=4),
        ],
        answer="12",
    ),
    Example(
        task="How much higher is Everest than Denali?",
        steps=[
            _call("First I must find out how high Everest is.", "height", 8849, peak="Everest"),
            _call("I also have to know how high Denali is.", "height", 6190, peak="Denali"),
            _call(
                "I have both heights. The task asks for their difference.",
                "minus",
                2659,
                a="#E1",
                b="#E2",
            ),
        ],
        answer="2659",
    ),
]

PLANS: list[PlanExample] = [
    (episode.task, [_step(step.tool, **step.args) for step in episode.steps])
    for episode in EPISODES
]

SEARCH_PLANS: list[PlanExample] = [
    (
        "When did the Hubble telescope launch?",
        [_step("search", query="Hubble telescope launch")],
    ),
    (
        "How long is the river that flows through Vienna?",
        [
            _step("search", query="river that flows through Vienna"),
            _step("extract", source="#E1", question="Which river flows through Vienna?"),
            _step("search", query="#E2 length"),
        ],
    ),
]

PART_PLAN: PlanExample = (
    "How far from the Sun is the planet that Io orbits?",
    [_step("moon", name="Io"), _step("distance", planet="#E1[planet]")],
)

FOR_EACH_PLAN: PlanExample = (
    "How wide is each moon of Mars?",
    [
        _step("moons", planet="Mars"),
        {"tool": "width", "for_each": "#E1", "args": {"moon": "#item"}},
    ],
)

EXPECT_PLANS: list[PlanExample] = [
    (
        "Close the roof if the sky is cloudy.",
        [_step("sky") | {"expect": {"equals": "cloudy"}}, _step("close", thing="roof")],
    ),
    (
        "If the wind on the pier is over 30, lower the flag.",
        [
            _step("wind", place="pier") | {"expect": {"greater_than": 30}},
            _step("lower", thing="flag"),
        ],
    ),
]

EXTRACTIONS = [
    (
        "Vienna lies on the Danube. The Seine flows through Paris.",
        "Which river flows through Paris?",
        "Seine",
    )
]
