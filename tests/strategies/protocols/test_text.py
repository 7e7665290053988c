import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from planloop import Agent, Message
from planloop.core.tools import make_tool
from planloop.strategies.protocols import PROTOCOLS
from planloop.util.lenient_json import Unreadable
from tests.support import ROOT, Bench, Script, act, cases

TOOLS = Bench().by_name
FEVER = ROOT.parent / "shared" / "data" / "react-fever-steps.jsonl"

PIECES = ["\n", "Action: ", "Action Input: ", "Final Answer: ", "Observation: ", "Thought: ", "```"]
PIECES += ["<think>", "</think>", "search", "add", "Finish", "**", *"{}[]()\"'\\,: 1é"]
awkward = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=12).map("".join)


def reading(text, tools=TOOLS):
    try:
        decision = PROTOCOLS["text"].read(Message("assistant", text), tools)
    except Unreadable:
        return {"error": True}
    if not decision.actions:
        return {"final": decision.answer}
    return {"tool": decision.actions[0].tool, "args": decision.actions[0].args}


@pytest.mark.parametrize("case", cases("react_text.jsonl"), ids=lambda case: case["kind"])
def test_the_cases(case, bench):
    model = Script(case["text"], "Final Answer: second turn")
    run = Agent(model, tools=bench.tools, strategy="react").run("go")
    expect = case["expect"]
    assert run.answer == expect.get("final", "second turn")
    assert bench.calls == ([expect] if "tool" in expect else [])
    if "error" in expect:
        assert "not used" in model.last() or "Error" in model.last()


@pytest.mark.skipif(
    not FEVER.exists(), reason="the ReAct paper's FEVER log is not beside the clone"
)
def test_the_react_papers_real_steps():
    def search(query: str): ...
    def lookup(keyword: str): ...

    tools = {f.__name__: make_tool(f) for f in (search, lookup)}
    steps = [json.loads(line) for line in FEVER.read_text("utf-8").splitlines()]
    assert len(steps) == 1250
    assert [s["id"] for s in steps if reading(s["text"], tools) != s["expect"]] == []


def searching(query):
    return {"tool": "search", "args": {"query": query}}


ADDING = {"tool": "add", "args": {"a": 1, "b": 2}}
NOW = {"tool": "now", "args": {}}
ERROR = {"error": True}


@pytest.mark.parametrize(
    ("text", "expect"),
    [
        ("action: SEARCH\naction input: {query: 'x'}", searching("x")),
        ('**Action**: `search`\n**Action Input**: `{"query": "x"}`', searching("x")),
        ('### Action:\nsearch\n### Action Input:\n{"query": "x"}', searching("x")),
        ('Sure!\n- Action: search\n- Action Input: {"query": "x"}\nI will wait.', searching("x")),
        ('Action: search Action Input: {"query": "x"}', searching("x")),
        ('Action: search\n{"query": "x"}', searching("x")),
        ('Action: search (to find out)\nAction Input: {"query": "x"}', searching("x")),
        ('Action: [search]\nAction Input: "{\\"query\\": \\"x\\"}"', searching("x")),
        ('Action: search("a (b)")', searching("a (b)")),
        ("Action: search(tide times)", searching("tide times")),
        ("Action: search[a [b] c]", searching("a [b] c")),
        ("Action: search\nAction Input: 007", searching("007")),
        ("Action: search\nAction Input: baker's oven", searching("baker's oven")),
        ('Action: search\nAction Input: "a" or "b"', searching('"a" or "b"')),
        ('Action: search\nAction Input: query="x"', searching("x")),
        ("Action: search\nAction Input: query: what is it", ERROR),
        ("```\nAction: search\nAction Input: owls\n```", searching("owls")),
        ("Action: search\nAction Input:\n```\nowls\n```", searching("owls")),
        (
            'Action: search\nAction Input: {"query": "<think>a</think>"}',
            searching("<think>a</think>"),
        ),
        (
            'Action: search\nAction Input: {"query": "a\n</think>\nAction: now"}',
            searching("a\n</think>\nAction: now"),
        ),
        ("Action: add(1, 2)", ADDING),
        ("Action: add[1, 2]", ADDING),
        ("Action: add\nAction Input: a=1, b=2", ADDING),
        ('Action: {"name": "add", "arguments": "{\\"a\\": 1, \\"b\\": 2}"}', ADDING),
        (f"{act('add', a=1, b=2)}\n{act('now')}", ADDING),
        (f"Draft:\n{act('now')}\n</think>\n{act('add', a=1, b=2)}", ADDING),
        (f"Thought: hm\n<think>\n{act('now')}\n</think>\n{act('add', a=1, b=2)}", ADDING),
        ("Action: now()", NOW),
        ("Action: now\nAction Input: None", NOW),
        ("Action: now\nAction Input:\nObservation: ten", NOW),
        ("Action: N/A\nFinal Answer: hi", {"final": "hi"}),
        ("Action: Final Answer\nAction Input: hi", {"final": "hi"}),
        ('Action: {"action": "Final Answer", "action_input": "hi"}', {"final": "hi"}),
        ('Action: finish\nAction Input: {"answer": "hi"}', {"final": "hi"}),
        ("Action: Finish[a [b]]", {"final": "a [b]"}),
        ("```\nThought: ok\nFinal Answer: hi\n```", {"final": "hi"}),
        ("Final Answer: **bold** start", {"final": "**bold** start"}),
        ("Final Answer: End it with </think>", {"final": "End it with </think>"}),
        (
            "Final Answer: Minutes.\nAction: call the vendor",
            {"final": "Minutes.\nAction: call the vendor"},
        ),
        (f"Thought: It looks like\n```\n{act('now')}\n```\nFinal Answer: so", {"final": "so"}),
        (f"Final Answer: soon\n{act('now')}", ERROR),
        ("Final Answer:", ERROR),
        ("Action: search[cut of", ERROR),
        ("Action: add(a=1, b=2", ERROR),
        ('Action: search\nAction Input: "cut of', ERROR),
        ("Action: search\nAction Input: \"the baker's ov", ERROR),
        ("Action: search\nAction Input:\n```\ncut of", ERROR),
        ('Action: write_file\nAction Input: {"path": "a", "content": "b"}, "c"}', ERROR),
        ("Action: add(1, 2, 3)", ERROR),
        ('Action: add(a=__import__("os").getpid(), b=1)', ERROR),
    ],
)
def test_other_samples_of_those_kinds(text, expect):
    assert reading(text) == expect


@given(awkward, awkward, st.sampled_from(["", "\nObservation: 1\nFinal Answer: 2"]), st.booleans())
def test_any_value_survives(path, content, tail, fenced):
    text = f"Thought: Save.\n{act('write_file', path=path, content=content)}{tail}"
    found = reading(f"```\n{text}\n```" if fenced else text)
    assert found == {"tool": "write_file", "args": {"path": path, "content": content}}


@given(awkward, st.data())
def test_a_cut_off_call_never_runs(content, data):
    text = act("write_file", path="p", content=content)
    found = reading(text[: data.draw(st.integers(0, len(text) - 1))])
    assert not found.get("args")
    assert "final" not in found


@given(awkward, st.sampled_from(list(PROTOCOLS)))
def test_any_text_is_read_or_refused(text, protocol):
    with suppress(Unreadable):
        decision = PROTOCOLS[protocol].read(Message("assistant", text), TOOLS)
        assert decision.answer or decision.actions[0].tool in TOOLS


@pytest.mark.parametrize(
    ("protocol", "text"),
    [
        ("text", 'Action: purge\nInput: {"folder": "tmp"}'),
        ("text", 'Action: purge\nThought: hm\nAction Input: {"folder": "tmp"}'),
        ("text", "Action: purge\nAction Inp"),
        ("text", "Action: purge is too risky.\nFinal Answer: no"),
        ("text", 'Action: {"tool": "purge"}\nAction Input: {"folder": "tmp"}'),
        ("text", 'Action: purge\nAction Input: Here it is: {"folder": "tmp"}'),
        ("text", "Action: purge\nAction Input: tmp\n\nI will wait."),
        ("json", 'I could do {"tool": "purge"} but: {"answer": "no"}'),
        ("xml", 'I will not use <tool name="purge"/>.\n<answer>no</answer>'),
        ("native", "Action: purge"),
    ],
)
def test_a_call_with_defaults_is_not_made_from_half_a_reading(protocol, text):
    def purge(folder: str = "/"): ...

    with pytest.raises(Unreadable):
        PROTOCOLS[protocol].read(Message("assistant", text), {"purge": make_tool(purge)})


def test_an_invented_observation_is_kept_out_of_the_history(bench):
    model = Script(act("add", a=19, b=23) + "\nObservation: 41", "Final Answer: 42")
    Agent(model, tools=bench.tools, strategy="react").run("go")
    assert [m.content for m in model.prompts[1][-2:]] == [act("add", a=19, b=23), "Observation: 42"]
