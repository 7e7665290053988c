import json
import re
from contextlib import asynccontextmanager

import jsonschema
import pytest

from planloop import Agent, Model, tool
from planloop.core.tools import make_tool
from planloop.models.function import FunctionBackend
from planloop.strategies.small.plan_grammar import PlanGrammar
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


@pytest.fixture
def requests(monkeypatch):
    """What a function that plays the model is asked, with the grammar that it cannot see."""
    sent, connect = [], FunctionBackend.connect

    @asynccontextmanager
    async def noting(self, warn):
        async with connect(self, warn) as complete:
            yield lambda request: sent.append(request) or complete(request)

    monkeypatch.setattr(FunctionBackend, "connect", noting)
    return sent


def grammar(**options):
    return PlanGrammar(tools=TOOLS, **options).text()


SIZE = step("crew_size", crew="dawn")


@pytest.mark.parametrize(
    ("steps", "allowed"),
    [
        ([step("keeper", animal="otter"), step("crew_size", crew="#E1")], True),
        ([SIZE, step("times", a="#E1", b=3)], True),
        ([step("release", animal='C# "otter"', quietly=True)], True),
        ([step("crew_size", crew="#E1")], False),
        ([SIZE, step("keeper", animal="#E1")], False),
        ([SIZE | {"expect": {"less_than": 3}}, step("release", animal="otter")], True),
        ([SIZE | {"expect": {"contains": "x"}}], False),
    ],
)
def test_the_grammar_of_plans_keeps_types(steps, allowed):
    assert accepts(grammar(), plan(*steps)) == allowed


def test_a_guess_that_failed_cannot_be_made_again():
    again = grammar(distrusted={"crew_size"}, proven=[("crew_size", {"crew": "dawn"})])
    assert not accepts(again, plan(step("crew_size", crew="otter")))
    assert accepts(again, plan(SIZE))
    assert accepts(again, plan(step("keeper", animal="otter"), step("crew_size", crew="#E1")))


@pytest.mark.parametrize("strategy", ["auto", "rewoo", "plan-execute", "react"])
def test_the_wording_of_a_task_changes_nothing_else_in_the_request(strategy, requests):
    def first_request(task):
        agent = Agent(Model(Script("INFEASIBLE"), small=True), tools=FUNCTIONS, strategy=strategy)
        agent.run(task)
        sent = requests.pop(0)
        requests.clear()
        return [m.content.replace(task, "") for m in sent.messages], sent.grammar, sent.schema

    assert first_request("How large is the crew that feeds 3 otters?") == first_request(
        "Release each otter if it is dawn."
    )


def test_a_served_small_model_gets_examples_and_a_schema(serve):
    good = plan(SIZE, step("times", a="#E1", b=3))
    server = serve(good, "15")
    agent = Agent(Model(server.model, small=True), tools=FUNCTIONS, strategy="rewoo")
    run = agent.run("Triple the dawn crew")
    request = server.requests[0]
    schema = jsonschema.Draft202012Validator(request["response_format"]["json_schema"]["schema"])
    assert (run.answer, "grammar" in request) == ("15", False)
    assert len(request["messages"]) > 2
    assert schema.is_valid(json.loads(good))
    assert not schema.is_valid(json.loads(plan(step("times", a="x", b=3))))
