"""Reading, checking and running one plan."""

import asyncio
import json
import threading
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from planloop import Agent, Budget, Model, tool
from planloop.strategies.plan.plan import check
from planloop.strategies.plan.planner import is_prose, parse_plan
from planloop.strategies.references import MissingPart, references_in, substitute
from planloop.util.lenient_json import Unreadable
from tests.support import Bench, Script, cases, completion, events, plan, step
from tests.util.test_lenient_json import values

TOOLS = Bench().by_name
WRITE = step("write_file", path="a", content="x")
awkward = st.lists(
    st.sampled_from(
        ["#E1", "#E2", "#E10", "#item", "#E", "#", "[0]", "[", "]", "{", '"', "\\1", " "]
    )
).map("".join)


def rewoo(tools, *replies):
    model = Script(*replies)
    return Agent(model, tools=tools, strategy="rewoo").run("go"), model


@pytest.mark.parametrize("strategy", ["rewoo", "plan-execute"])
@pytest.mark.parametrize("case", cases("plans.jsonl"), ids=lambda case: case["kind"])
def test_the_cases(case, strategy, bench):
    bad = "error" in case["expect"]
    model = Script(*[case["text"]] * (3 if bad else 1), "done")
    run = Agent(model, tools=bench.tools, strategy=strategy).run("go")
    assert bench.calls == case["expect"].get("calls", [])
    assert (run.status, run.usage.llm_calls) == (("stuck", 3) if bad else ("finished", 2))


@pytest.mark.parametrize(
    "text",
    [
        f"Here is the plan [1]:\n{plan(step('search', query='x'))}\nIt uses one [tool].",
        "[{'id': 'E1', 'tool': 'search', 'args': {'query': 'x'},},]",
        '[ // first\n{"id": "#E1", "tool": "Search", "args": "x", "description": "look"}]',
        '{"plan": [{"name": "search", "arguments": {"query": "x"}}]}',
        '{"id": 1, "tool": "search", "args": {"query": "x"}, "expect": null}',
        'Plan: Look. #E1 = search(query="x")',
    ],
)
def test_other_ways_to_write_a_plan(text):
    assert [s.record for s in parse_plan(text, TOOLS)] == [{"id": "E1"} | step("search", query="x")]


@pytest.mark.parametrize(
    ("bad", "hint"),
    [
        (plan(WRITE, step("add", a="#E9", b=1)), "#E9 refers to no step"),
        (plan(WRITE, step("add", a="#E2", b=1)), "cycle"),
        (plan(WRITE, step("add", a="one", b="#E1")), "valid integer"),
        (plan(WRITE, step("add", a="#E1 + 1", b=1)), "valid integer"),
        (plan(WRITE, step("add", a="#E1", b=1, c="#E1")), "there is no c"),
        (plan(WRITE, step("search", query="#item")), "for_each"),
        (plan(step("now"), WRITE | {"if": "#E1 == noon"}), 'no "if"'),
        (plan(step("now", expect="result == 'noon'"), WRITE), "equals"),
        (plan(step("now"), WRITE | {"expect": {"part": "#E1", "equals": 1}}), "own result"),
        (plan(WRITE, step("extract", source="#E1", question="q")), "no tool 'extract'"),
        (f"{plan(WRITE)}\nOr better:\n{plan(step('now'))}", "more than one plan"),
        ('{"steps": [' + json.dumps({"id": "E1"} | WRITE) + ",", "cut off"),
        (f"Draft: #E1 = now[]\nFinal:\n{plan(WRITE)}", "more than one plan"),
        (f"{plan(WRITE)}\nNo, nothing:\n[]", "more than one plan"),
        ("#E1 = search[a]\nPlan: next\n#E2 = sear", "whole call"),
        (plan(*[step("now")] * 1001), "at most 1,000"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_bad_plan_runs_nothing_and_the_model_is_told_why(bench, bad, hint):
    run, model = rewoo(bench.tools, bad, "[]", "done")
    assert (bench.calls, run.answer) == ([], "done")
    assert hint in model.last(1)


@pytest.mark.parametrize("strategy", ["rewoo", "plan-execute"])
@pytest.mark.parametrize(
    "words",
    [
        "Which file do you mean?",
        "どのファイルですか？",
        "I can search (slowly) or add [1]. Which one:\n- search\n- add\n\n[1] Two numbers.",
        "Run this yourself:\n```sh\nls -l\n```",
    ],
)
def test_prose_in_place_of_a_plan_is_the_answer(bench, strategy, words):
    run = Agent(Script(words), tools=bench.tools, strategy=strategy).run("Fix it")
    assert (run.status, run.answer, run.usage.llm_calls) == ("finished", words, 1)


def test_prose_that_is_not_of_the_answers_type_goes_to_the_solver(bench):
    agent = Agent(Script("It is four.", "4"), tools=bench.tools, strategy="rewoo")
    assert agent.run("2 + 2", output=int).answer == 4


@pytest.mark.parametrize(
    "reply",
    [
        "Here is the plan:",
        "Here it is. [",
        "Here it is.\n```json",
        '["search", "add"]',
        "[step one, step two]",
        '{"answer": 1',
        "Plan: look it up first",
        "E1: look it up",
        "- tool: search\n  args: {query: x}",
        "First search[x], and then I will see.",
        "```python\nprint(now())\n```",
        "Action: now",
        "<tool_call>now</tool_call>",
        completion("Which one do", finish="length"),
        completion("Let me look.", calls=[("now", {})]),
    ],
)
def test_a_broken_plan_or_a_call_is_never_the_answer(serve, bench, reply):
    run = Agent(serve(reply).model, tools=bench.tools, strategy="rewoo").run("go")
    assert (run.status, run.answer, bench.calls) == ("stuck", None, [])


@pytest.mark.parametrize("frame", ["", "Sure. ", "The plan\n```json\n"])
def test_no_start_of_a_plan_is_prose(frame):
    text = plan(step("search", query="x"))
    assert not any(is_prose(frame + text[:end], TOOLS) for end in range(1, len(text)))


@given(
    st.lists(st.text() | awkward, min_size=1, max_size=4),
    st.sampled_from(["{}", "```json\n{}\n```"]),
)
def test_any_argument_survives_parsing(queries, frame):
    text = frame.format(plan(*(step("search", query=query) for query in queries)))
    assert [s.args["query"] for s in parse_plan(text, TOOLS)] == queries


@given(st.lists(awkward, min_size=1, max_size=3), st.data())
def test_no_cut_off_plan_is_read(queries, data):
    text = plan(*(step("search", query=query) for query in queries))
    with pytest.raises(Unreadable):
        parse_plan(text[: data.draw(st.integers(0, len(text) - 1))], TOOLS)


@given(st.lists(st.lists(st.integers(1, 6), max_size=2), min_size=1, max_size=6))
def test_a_checked_plan_runs_each_step_after_those_it_needs(needs):
    text = plan(*(step("search", query=" ".join(f"#E{n}" for n in some)) for some in needs))
    with suppress(Unreadable):
        order = check(parse_plan(text, TOOLS))
        ids = [s.id for s in order]
        assert sorted(ids) == [f"E{n + 1}" for n in range(len(needs))]
        assert all(ids.index(name) < ids.index(s.id) for s in order for name in s.needs)


@given(values(st.text() | awkward))
def test_a_whole_reference_keeps_its_value(value):
    assert substitute({"a": ["#E1"], "#E1": 0}, {"E1": value}) == {"a": [value], "#E1": 0}


@given(awkward, awkward)
def test_splicing_is_one_pass(one, ten):
    assert substitute("<#E1|#E10>", {"E1": one, "E10": ten}) == f"<{one}|{ten}>"


@given(st.text() | awkward)
def test_text_without_references_is_left_alone(text):
    assert references_in(text) or "#!" in text or substitute(text, {}) == text


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("#E1[rows][-1][n]", 2),
        ("#E1['rows'][0]", {"n": 1}),
        ("#E1.name", "x"),
        ("#E2[k]", 5),
        ("#E2.k", 5),
        ("#E1[name].txt", "x.txt"),
        ("#E1[name]_copy的", "x_copy的"),
        ("#E1[rows]!", '[{"n": 1}, {"n": 2}]!'),
        ("#E10000 #E1E1E1 #items #!E1[0]", "#E10000 #E1E1E1 #items #E1[0]"),
    ],
)
def test_parts(text, value):
    results = {"E1": {"name": "x", "rows": [{"n": 1}, {"n": 2}]}, "E2": '{"k": 5}'}
    assert substitute(text, results) == value


@pytest.mark.parametrize("text", ["#E1[nope]", "#E1[rows][2]", "#E1[rows][n]", "#E1[name][0]"])
def test_a_missing_part_is_an_error(text):
    with pytest.raises(MissingPart):
        substitute(text, {"E1": {"name": "x", "rows": [1, 2]}})


def test_two_calls_for_a_long_plan(bench):
    steps = [step("add", a=0, b=1), *(step("add", a=f"#E{n}", b=1) for n in range(1, 60))]
    run, model = rewoo(bench.tools, plan(*steps), "60")
    assert (run.usage.llm_calls, run.usage.tool_calls) == (2, 60)
    assert "E60: add(a=59, b=1) = 60" in model.last()


@pytest.mark.parametrize("shape", ["steps", "for_each"])
def test_eight_reads_are_in_flight_at_once(shape):
    everyone = threading.Barrier(8, timeout=20)

    @tool(read_only=True)
    def meet(n: int) -> int:
        everyone.wait()
        return n

    steps = [step("meet", n=n) for n in range(8)]
    if shape == "for_each":
        steps = [step("meet", for_each=list(range(8)), n="#item")]
    run, _ = rewoo([meet], plan(*steps), "met")
    assert [e.outcome for e in events(run, "tool_result")] == ["ok"] * 8


def test_a_write_is_a_barrier():
    log = []

    async def work(n: int) -> int:
        log.append(f"+{n}")
        await asyncio.sleep(0.01 * (3 - n % 3))
        log.append(f"-{n}")
        return n

    tools = [tool(work, name="read", read_only=True), tool(work, name="write")]
    kinds = ["read", "read", "write", "write", "read"]
    rewoo(tools, plan(*(step(kind, n=n) for n, kind in enumerate(kinds))), "ok")
    assert log[:2] == ["+0", "+1"]
    assert log[4:] == ["+2", "-2", "+3", "-3", "+4", "-4"]


def test_an_error_is_never_passed_on_and_no_write_follows_it(bench):
    @tool(read_only=True)
    def broken() -> str:
        raise OSError("disk gone")

    steps = [step("broken"), step("search", query="#E1"), WRITE, step("now")]
    run, model = rewoo([broken, *bench.tools], plan(*steps), "It failed.")
    assert bench.calls == [{"tool": "now", "args": {}}]
    assert "E1: broken() FAILED: OSError: disk gone" in model.last()
    assert model.last().count("NOT RUN") == 2
    assert run.usage.llm_calls == 2


def test_for_each_gives_a_list(bench):
    rows = tool(lambda: [{"n": 1}, {"n": 2}], name="rows", read_only=True)
    steps = [
        step("rows"),
        step("add", for_each="#E1", a="#item[n]", b=10),
        step("write_file", for_each="#E2", path="#item.txt", content="#E2[0]"),
    ]
    rewoo([rows, *bench.tools], plan(*steps), "ok")
    assert [c["args"] for c in bench.calls[2:]] == [
        {"path": "11.txt", "content": "11"},
        {"path": "12.txt", "content": "11"},
    ]


def test_for_each_does_not_walk_through_a_string(bench):
    _, model = rewoo(
        bench.tools, plan(step("now"), step("search", for_each="#E1", query="#item")), "no"
    )
    assert len(bench.calls) == 1
    assert "for_each needs a list" in model.last()


@pytest.mark.parametrize(
    ("params", "budget", "cap"),
    [
        ({}, Budget(), {}),
        ({}, Budget(plan_tokens=300), {"max_completion_tokens": 300}),
        ({"max_tokens": 100_000}, Budget(plan_tokens=300), {"max_tokens": 300}),
        ({"max_tokens": 50}, Budget(), {"max_tokens": 50}),
    ],
)
def test_only_the_planning_call_is_capped(serve, bench, params, budget, cap):
    server = serve(plan(step("now")), "noon")
    Agent(
        Model(server.model, params=params), tools=bench.tools, strategy="rewoo", budget=budget
    ).run("go")
    caps = [{k: v for k, v in r.items() if k.startswith("max_")} for r in server.requests]
    assert caps == [cap, params]


def test_a_plan_that_hit_the_cap_is_neither_run_nor_paid_for_twice(serve, bench):
    looping = completion(plan(WRITE) + " and again" * 2000, finish="length")
    server = serve(looping, plan(step("now")), "noon")
    Agent(server.model, tools=bench.tools, strategy="rewoo").run("go")
    assert [call["tool"] for call in bench.calls] == ["now"]
    assert len(json.dumps(server.requests[1])) < 4000
