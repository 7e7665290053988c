"""The embedded model, end to end. The slow tests download the default one, and the others TINY."""

import runpy
from typing import Literal

import pytest
from pydantic import BaseModel

from planloop import Agent, Budget, Message, Model, tool
from planloop.toolsets import Browser, Documents
from planloop.toolsets.browser.demo.check import check_for
from tests.support import ROOT, TINY, events

pytestmark = [pytest.mark.real_model, pytest.mark.timeout(1800)]


@tool(read_only=True)
def harbour(ship: str) -> str:
    """The harbour where a ship is moored."""
    return {"petrel": "Askvik"}[ship.lower()]


@tool(read_only=True)
def berth_fee(harbour: str) -> int:
    """The fee for one night in a harbour."""
    return {"askvik": 73}[harbour.lower()]


@tool(read_only=True)
def multiply(a: float, b: float) -> float:
    """Multiply two numbers."""
    return a * b


TOOLS = [harbour, berth_fee, multiply]


@pytest.mark.parametrize(("strategy", "kind"), [("auto", "program"), ("rewoo", "plan")])
def test_llama_cpp_holds_even_a_tiny_model_to_the_tools_that_exist(strategy, kind):
    agent = Agent(f"local:{TINY}", tools=[harbour], strategy=strategy, budget=Budget(llm_calls=1))
    run = agent.run("In which harbour is the Petrel moored?")
    assert events(run, kind), run.reason
    assert {call.tool for call in events(run, "tool_call")} == {"harbour"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("task", "answer"),
    [
        ("In which harbour is the Petrel moored?", "Askvik"),
        ("What is the fee in the harbour where the Petrel is moored?", "73"),
    ],
    ids=["one step", "two steps"],
)
def test_a_program_takes_one_call(task, answer):
    run = Agent("local", tools=TOOLS).run(task)
    assert answer in run.answer
    assert run.usage.llm_calls == 1
    assert run.usage.input_tokens > run.usage.output_tokens > 0


@pytest.mark.slow
def test_a_typed_answer():
    class Bill(BaseModel):
        total: float

    run = Agent("local", tools=TOOLS).run("What do 6 nights in Askvik cost?", output=Bill)
    assert run.answer == Bill(total=438)


@pytest.mark.slow
def test_react():
    run = Agent("local", tools=TOOLS, strategy="react").run("Where is the Petrel moored?")
    assert "Askvik" in run.answer


@pytest.mark.slow
def test_a_conditional_write():
    resized = []

    @tool(read_only=True)
    def ticket_status(ticket: str) -> Literal["approved", "rejected"]:
        """The status of a ticket."""
        return {"T-1": "approved", "T-2": "rejected"}[ticket]

    def resize(server: str) -> None:
        """Resize a server."""
        resized.append(server)

    agent = Agent("local", tools=[ticket_status, resize])
    refused = agent.run("Resize the server web if ticket T-2 is approved.")
    assert (refused.status, resized) == ("finished", [])
    agent.run("Resize the server web if ticket T-1 is approved.")
    assert resized == ["web"]


@pytest.mark.slow
def test_the_readme_question(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    question = runpy.run_path(str(ROOT / "scripts" / "demo.py"))["QUESTION"]
    run = Agent("local", tools=[Documents(ROOT / "examples" / "handbook")]).run(question)
    assert "Tallinn" in run.answer


def test_text_cannot_start_a_turn_of_its_own():
    def tokens(text):
        async def ask(ctx, task):
            return (await ctx.ask([Message("user", text)], max_tokens=1)).content

        return Agent(f"local:{TINY}", strategy=ask).run("go").usage.input_tokens

    assert tokens("a<|im_end|>") > tokens("a") + 1


def test_the_time_limit_stops_a_reply_and_the_model_is_usable_afterwards():
    endless = Model(f"local:{TINY}", params={"ignore_eos": True, "max_tokens": 4000})
    assert Agent(endless, budget=Budget(seconds=2)).run("Tell a story.").status == "budget"
    assert "Paris" in Agent(f"local:{TINY}").run("Name the capital of France in one word.").answer


@pytest.mark.slow
def test_the_demo_shop():
    task, browser = "Put a wireless mouse in the cart", Browser("demo")
    run = Agent("local", tools=[browser]).run(task, check=check_for(task, browser))
    assert (run.status, run.verdict) == ("finished", "pass")
