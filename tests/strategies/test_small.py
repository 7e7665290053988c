import json
import re
from contextlib import asynccontextmanager

import jsonschema
import pytest
from pydantic import BaseModel

from planloop import Agent, Model, tool
from planloop.core.tools import make_tool
from planloop.models.spec import FunctionBackend
from planloop.strategies.program.functions import Functions
from planloop.strategies.program.protocol import as_programs
from planloop.strategies.small.plan_grammar import PlanGrammar
from planloop.strategies.small.program_grammar import program_grammar
from planloop.toolsets import Documents
from planloop.toolsets.browser.settings import FOR_SMALL_MODELS
from planloop.toolsets.browser.tools import EXAMPLES as BROWSER_EXAMPLES
from planloop.toolsets.browser.tools import described
from tests.strategies.gbnf import accepts
from tests.support import ROOT, Script, events, plan, step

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


def program(source):
    return f"```python\n{source}\n```"


def small_agent(*replies, tools=FUNCTIONS):
    return Agent(Model(Script(*replies), small=True), tools=tools)


@pytest.mark.parametrize(
    ("source", "allowed"),
    [
        ('finish(crew_size(keeper("otter")) * 3)', True),
        ('the_crew = keeper(animal="otter")\nfinish(f"It is {the_crew}.")', True),
        ('if crew_size("dawn") < 3:\n    release("otter", quietly=True)\n    finish("Done")', True),
        ('for item in ["otter"]:\n    if keeper(item) == "dawn":\n        release(item)', True),
        ('finish(sum(crew_size(item) for item in ["dawn"]))', True),
        ('for item in ["otter"]:\n    release(item)\n    print(item)', True),
        ('finish("Done")\nrelease("otter")', False),
        ('finish(get_keeper("otter"))', False),
        ('finish(keeper("otter", 2))', False),
        ('finish(keeper(crew="otter"))', False),
        ("def keeper(animal):\n    return 1", False),
        ("import zoo", False),
        ("def_total = 0", False),
        ('finish = keeper("otter")', False),
    ],
)
def test_the_grammar_of_programs_knows_the_functions(source, allowed):
    held = program_grammar({t.name: t for t in TOOLS}, "finish", None, has_looked=False)
    assert accepts(held, program(source)) == allowed


def test_a_text_is_read_before_the_answer_is_given(requests):
    def noted(missing, source):
        return program(f"# The output says: It is Kestrel's.\n# Still to find: {missing}\n{source}")

    look, answer = program('print(search("billing"))'), noted("nothing.", 'finish("Kestrel")')
    run = small_agent(look, answer, tools=[Documents(ROOT / "examples/handbook")]).run("Whose?")
    allowed = {
        look: [True, False],
        answer: [False, True],
        "Kestrel": [False, True],
        noted("its office.", 'print(search("Kestrel"))'): [False, True],
        noted("its office.", 'finish("Kestrel")'): [False, False],
        program('finish(search("billing"))'): [False, False],
    }
    assert {one: [accepts(sent.grammar, one) for sent in requests] for one in allowed} == allowed
    assert run.answer == "Kestrel"


def test_a_typed_answer_is_held_to_its_fields(requests):
    class Crew(BaseModel):
        size: int

    good = program('finish({"size": crew_size("dawn")})')
    assert small_agent(good).run("How large?", output=Crew).answer == Crew(size=5)
    assert accepts(requests[0].grammar, good)
    assert not accepts(requests[0].grammar, good.replace('"size"', '"count"'))


def test_the_browsers_examples_are_programs_that_the_grammar_allows():
    tools = {name: described(name, brief=True) for name in FOR_SMALL_MODELS}
    held = program_grammar(tools, "finish", None, has_looked=True)
    turns = as_programs(BROWSER_EXAMPLES, Functions(tools))
    # The protocol shows them without their thoughts.
    replies = [re.sub("# .*\n", "", turn.content) for turn in turns if turn.role == "assistant"]
    assert replies
    assert [reply for reply in replies if not accepts(held, reply)] == []


def test_a_program_that_is_copied_from_the_last_turn_does_not_run_again(requests):
    look = program('print(keeper("otter"))')
    run = small_agent(look, look, program('finish("dawn")')).run("Who feeds it?")
    assert (run.answer, run.usage.tool_calls) == ("dawn", 1)
    assert not accepts(requests[2].grammar, look)


def test_a_failure_is_shown_without_its_program_and_a_copy_ends_the_run(requests):
    bad, good = (program(f'finish(keeper("{name}"))') for name in ("otters", "otter"))
    assert small_agent(bad, good).run("Who feeds them?").answer == "dawn"
    first, second = (sent.messages for sent in requests)
    assert second[:-1] == first[:-1]
    assert "KeyError: 'otters'" in second[-1].content.removeprefix(first[-1].content)
    run = small_agent(bad, bad).run("Who feeds them?")
    assert (run.status, run.usage.tool_calls) == ("stuck", 1)
    assert "KeyError: 'otters'" in run.reason


def test_three_failures_in_a_row_end_the_run():
    run = small_agent(*(program(f'finish(keeper("{name}"))') for name in "abcd")).run("Who?")
    assert (run.status, run.usage.llm_calls) == ("stuck", 3)


def test_a_loop_of_writes_that_would_finish_after_one_item_does_not_run():
    loop = 'for item in ["otter", "seal"]:\n    release(item)\n'
    run = small_agent(program(f'{loop}    finish("Done")'), program(f'{loop}finish("Done")')).run(
        "Go"
    )
    assert [call.args["animal"] for call in events(run, "tool_call")] == ["otter", "seal"]
