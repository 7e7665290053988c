import json
import re

import jsonschema
import pytest

from planloop import Agent, Model, tool
from planloop.core.tools import make_tool
from planloop.strategies.small.grammar import PlanGrammar
from planloop.strategies.small.relevance import description_in, named_tools, usable_numbers
from tests.support import Script, plan, step

read = tool(read_only=True)


@read
def keeper(animal: str) -> str:
    """The crew that feeds an animal."""
    return {"otter": "dawn"}[animal]


@read
def crew_size(crew: str) -> int:
    """How large a crew is."""
    return {"dawn": 5}[crew]


@read
def times(a: float, b: float) -> float:
    """Multiply two numbers."""
    return a * b


def release(animal: str, quietly: bool = False):
    """Let an animal go."""


FUNCTIONS = [keeper, crew_size, times, release]
TOOLS = [make_tool(function) for function in FUNCTIONS]


def accepts(grammar, text):
    """Match GBNF by writing it out as a regular expression, to a bounded depth."""
    rules = dict(line.split(" ::= ", 1) for line in grammar.strip().splitlines())
    token = re.compile(r'"(?:\\.|[^"\\])*"|\[(?:\\.|[^\]\\])*\]|[a-z]+\d*|\S')

    def pattern(name, depth):
        out = []
        for part in token.findall(rules[name]):
            if part[0] == '"':
                out.append(f"(?:{re.escape(json.loads(part))})")
            elif part in rules:
                deeper = depth - part.startswith(("step", "any"))
                out.append(f"(?:{pattern(part, deeper)})" if deeper >= 0 else "(?!)")
            else:
                out.append("(?:" if part == "(" else part)
        return "".join(out)

    return bool(re.fullmatch(pattern("root", text.count('"id"')), text))


def grammar(**options):
    defaults = {"numbers": ["3"], "reads_to_condition": 0, "for_each": False}
    return PlanGrammar(tools=TOOLS, **defaults | options).text()


SIZE = step("crew_size", crew="dawn")


@pytest.mark.parametrize(
    ("steps", "allowed"),
    [
        ([step("keeper", animal="otter"), step("crew_size", crew="#E1")], True),
        ([SIZE, step("times", a="#E1", b=3)], True),
        ([step("release", animal='C# "otter"', quietly=True)], True),
        ([step("crew_size", crew="#E1")], False),
        ([SIZE, step("keeper", animal="#E1")], False),
        ([SIZE, step("times", a="#E1", b=7)], False),
        ([SIZE, step("times", a=3, b=3)], False),
        ([SIZE, step("times", a="#E1", b="#E1")], False),
    ],
)
def test_the_grammar_keeps_types_and_invents_no_number(steps, allowed):
    assert accepts(grammar(), plan(*steps)) == allowed


def test_in_a_conditional_task_no_write_comes_before_the_condition():
    freeing = step("release", animal="otter")
    conditional = grammar(reads_to_condition=1)
    assert accepts(conditional, plan(SIZE | {"expect": {"less_than": 3}}, freeing))
    assert not accepts(conditional, plan(SIZE, freeing))


def test_a_guess_that_failed_cannot_be_made_again():
    again = grammar(distrusted={"crew_size"}, proven=[("crew_size", {"crew": "dawn"})])
    assert not accepts(again, plan(step("crew_size", crew="otter")))
    assert accepts(again, plan(SIZE))
    assert accepts(again, plan(step("keeper", animal="otter"), step("crew_size", crew="#E1")))


@pytest.mark.parametrize(
    ("task", "names"),
    [
        ("How large is the crew that feeds the otter?", ["keeper", "crew_size"]),
        ("How large is the dawn crew?", ["crew_size"]),
        ("What is the number two?", []),
    ],
)
def test_the_tools_that_a_task_names(task, names):
    assert [found.name for found in named_tools(task, TOOLS)] == names


@pytest.mark.parametrize(
    ("task", "numbers"),
    [
        ("Buy 1,200 at 2.50 or -3.", ["1200", "2.50", "-3"]),
        ("Order A17 of srv-104 on 2026-01-02 at 10:30", []),
        ("Take 15% of three", ["15", "3", "0.15", "100"]),
        ("Room 007 and 0.05", ["7", "0.05"]),
    ],
)
def test_the_numbers_that_a_task_gives(task, numbers):
    assert usable_numbers(task) == numbers


@pytest.mark.parametrize(
    ("task", "described"),
    [
        ("How large is the crew that feeds the otter?", "the crew that "),
        ("What is the size of the keeper of the otter?", "the keeper of "),
        ("What is the price of a lamp?", None),
        ("How long is a shift?", None),
    ],
)
def test_a_question_that_needs_two_searches(task, described):
    assert description_in(task) == described


def test_a_write_is_never_suggested():
    model = Script(plan(SIZE), "5")
    Agent(Model(model, small=True), tools=FUNCTIONS).run(
        "Say how large the crew is; release nothing"
    )
    assert model.last(0).endswith("Use at least: crew_size")


def test_a_served_small_model_gets_examples_and_a_schema(serve):
    good = plan(SIZE, step("times", a="#E1", b=3))
    server = serve(good, "15")
    run = Agent(Model(server.model, small=True), tools=FUNCTIONS).run("Triple the dawn crew")
    request = server.requests[0]
    schema = jsonschema.Draft202012Validator(request["response_format"]["json_schema"]["schema"])
    assert (run.answer, "grammar" in request) == ("15", False)
    assert len(request["messages"]) > 2
    assert schema.is_valid(json.loads(good))
    assert not schema.is_valid(json.loads(plan(step("times", a="x", b=3))))
