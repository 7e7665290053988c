"""The answer's text, apart from all else."""

import json

import pytest

from planloop import Agent
from tests.agent.support import Shop
from tests.support import Script, act, plan, program, step

LONG = "The lamp is a good one. " * 30 + "Enjoy it."
ORDER = "Let me order it.\n" + program("print(order('lamp'))")


def in_pieces(text):
    chunks = [{"delta": {"content": text[at : at + 7]}} for at in range(0, len(text), 7)]
    sse = [json.dumps({"choices": [one]}) for one in [*chunks, {"finish_reason": "stop"}]]
    return {"headers": {"content-type": "text/event-stream"}, "sse": sse}


async def states(stream):
    """What a page shows after each piece."""
    shown = [""]
    async for event in stream:
        if event.type == "answer":
            shown.append(shown[-1][: event.offset] + event.text)
    return shown[1:]


@pytest.mark.parametrize(
    ("options", "replies"),
    [
        ({}, [ORDER, f"<think>{'Hmm. ' * 100}</think>{LONG}"]),
        ({"strategy": "rewoo"}, [plan(step("order", item="lamp")), LONG]),
        (
            {"strategy": "react", "protocol": "text"},
            [act("order", item="lamp"), f"Thought: {'Hmm. ' * 100}\nFinal Answer: {LONG}"],
        ),
    ],
)
async def test_the_answer_comes_in_pieces_with_no_program_or_thought(serve, options, replies):
    agent = Agent(serve(*map(in_pieces, replies)).model, tools=Shop().tools, **options)
    shown = await states(agent.stream("Order"))
    assert (shown[-1], len(shown) > 20, all(map(LONG.startswith, shown))) == (LONG, True, True)


async def test_long_prose_that_leads_to_a_program_is_taken_back(serve):
    server = serve(in_pieces(f"{LONG}\n{program('finish(3)')}"))
    shown = await states(Agent(server.model).stream("Count"))
    assert (shown[-2:], any("finish" in text for text in shown)) == (["", "3"], False)


async def test_a_resume_streams_its_calls_and_its_answer(tmp_path):
    model = Script(program("finish(order('lamp'))"))
    agent = Agent(model, tools=Shop().tools, store=tmp_path, approve=lambda call: "pause")
    run = await agent.arun("Order")
    kinds = [event.type async for event in agent.stream_resume(run, approve=True)]
    assert kinds == "resume approval tool_call tool_result program_end answer run_end".split()  # noqa: SIM905
    assert await states(agent.stream_resume(run, approve=True)) == ["receipt-lamp"]
