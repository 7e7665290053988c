"""Hooks, worked examples and replaced prompts."""

import pytest

from planloop import Agent, Budget, Decision, ReAct
from planloop.strategies.prompts import PROMPTS
from tests.support import Script, act, completion, events, plan, step


def test_the_plain_class_is_react_with_a_bounded_scratchpad(bench):
    model = Script(*(act("search", query=f"q{n}") for n in range(5)), "Final Answer: ok")
    run = Agent(model, tools=bench.tools, strategy=ReAct(last_steps=2)).run("go")
    assert (run.answer, run.usage.tool_calls) == ("ok", 5)
    assert [f"result for q{n}" in model.last() for n in range(5)] == [False] * 3 + [True] * 2
    assert {len(prompt) for prompt in model.prompts} == {2}


def test_every_hook_has_its_say(bench):
    class Counting(ReAct):
        def init_state(self, ctx, task):
            state = super().init_state(ctx, task)
            state.data["total"] = 0
            return state

        def build_system_prompt(self, state):
            return f"Count with {', '.join(state.ctx.tools)}."

        def prepare(self, state):
            return f"Total: {state.data['total']}"

        async def decide(self, state):
            return Decision(tool="add", args={"a": 2, "b": 3}) if not state.steps else None

        def reduce(self, state, step):
            state.data["total"] += step.result.value
            state.data.setdefault("thoughts", []).append(step.thought)
            seen.append(state.data["thoughts"])

    seen = []
    model = Script(f"Thought: Once more.\n{act('add', a=1, b=1)}", "Final Answer: 7")
    run = Agent(model, tools=[bench.add], strategy=Counting(), instructions="Be exact.").run("go")
    assert [m.content for m in model.prompts[0]] == ["Count with add.\n\nBe exact.", "Total: 5"]
    assert (model.last(), run.usage.llm_calls, run.usage.tool_calls) == ("Total: 7", 2, 2)
    assert seen[-1] == ["", "Once more."]


def test_decisions_alone_make_no_model_call_and_still_meet_the_limits(bench):
    class Looping(ReAct):
        def decide(self, state):
            return Decision(tool="now")

    class Knowing(ReAct):
        def decide(self, state):
            return Decision(answer=0)

    assert Agent(Script(), tools=bench.tools, strategy=Looping()).run("go").status == "stuck"
    assert Agent(Script(), strategy=Knowing()).run("go", output=int).answer == 0


def test_the_parser_can_be_swapped(bench):
    def parser(text):
        word, _, rest = text.partition(" ")
        if word not in ("FIND", "SAY"):
            raise ValueError("start with FIND or SAY")
        return (
            Decision(tool="search", args={"query": rest})
            if word == "FIND"
            else Decision(answer=rest)
        )

    model = Script("hm", "FIND owls", "SAY mice")
    run = Agent(model, tools=bench.tools, strategy=ReAct(parser=parser)).run("go")
    assert (run.answer, bench.calls[0]["args"]) == ("mice", {"query": "owls"})
    assert "start with FIND or SAY" in model.last(1)


def test_the_class_speaks_native_too(serve, bench):
    server = serve(completion(calls=[("add", {"a": 1, "b": 2}), ("now", {})]), "3")
    run = Agent(server.model, tools=bench.tools, strategy=ReAct()).run("go")
    assert (run.answer, run.usage.tool_calls) == ("3", 2)
    assert "Result: 3" in server.requests[1]["messages"][-1]["content"]


def test_a_bounded_agents_trace_grows_linearly(bench):
    def size(steps):
        model = Script(*(act("add", a=n, b=1) for n in range(steps)), "Final Answer: ok")
        budget = Budget(llm_calls=None, tool_calls=None)
        return len(
            str(Agent(model, tools=bench.tools, strategy=ReAct(), budget=budget).run("go").trace)
        )

    assert size(200) < 4.4 * size(50)


EXAMPLE = {
    "task": "Look up the sum of 1 and 2",
    "steps": [
        {"thought": "Sum first.", "tool": "add", "args": {"a": 1, "b": 2}, "result": 3},
        {"tool": "search", "args": {"query": "route #E1"}, "result": "a road"},
    ],
    "answer": "A road.",
}


@pytest.mark.parametrize(
    ("strategy", "protocol", "shown", "hidden"),
    [
        ("plan-execute", "text", '"args": {"query": "route #E1"}', "a road"),
        ("react", "text", 'Action Input: {"query": "route 3"}', "#E1"),
        ("react", "xml", "<observation>a road</observation>", "#E1"),
        ("react", "json", '"thought": "Sum first."', "#E1"),
        ("react", "native", 'search(query="route 3") gave: a road', "#E1"),
        ("act", "text", "Action: add", "Sum first."),
        ("cot", "text", "Thought: Sum first.\nFinal Answer: A road.", "Action"),
    ],
)
def test_one_example_serves_every_strategy(bench, strategy, protocol, shown, hidden):
    model = Script()
    Agent(model, tools=bench.tools, strategy=strategy, protocol=protocol, examples=[EXAMPLE]).run(
        "go"
    )
    text = "\n".join(message.content for message in model.prompts[0])
    assert shown in text
    assert hidden not in text


@pytest.mark.parametrize(
    ("options", "hint"),
    [
        ({"examples": [{"task": "t"}]}, "Example 1: answer is missing"),
        ({"examples": [EXAMPLE | {"steps": [{"tool": "t", "args": {"a": "#E2"}}]}]}, "reference"),
        ({"prompts": {"planner": "x"}}, "plan_again"),
        ({"strategy": ReAct}, "ReAct\\(\\)"),
    ],
)
def test_mistakes_are_refused_at_once(options, hint):
    with pytest.raises((TypeError, ValueError), match=hint):
        Agent(Script(), **options)


def test_every_planning_prompt_can_be_replaced(bench):
    prompts = {name: f'<{name}> {{"json": 1}} {{task}}' for name in PROMPTS}
    steps = [step("extract", source="text", question="q"), step("add", a="#E1", b=1)]
    model = Script(plan(*steps), "text", "[]", "ok")
    run = Agent(model, tools=bench.tools, strategy="plan-execute", prompts=prompts).run(
        "the {task}"
    )
    sent = str([[message.content for message in prompt] for prompt in model.prompts])
    names = ["plan", "plan_again", "solve", "solve_task", "extract", "extract_task"]
    assert [name for name in PROMPTS if f"<{name}>" in sent] == names
    assert model.last() == '<solve_task> {"json": 1} the {task}'
    assert events(run, "run_start")[0].prompts == prompts


def test_a_loop_of_refused_calls_ends(bench):
    class Misspelling(ReAct):
        def decide(self, state):
            return Decision(tool="search", args={"qery": state.steps})

    run = Agent(Script(), tools=bench.tools, strategy=Misspelling()).run("go")
    assert (run.status, len(events(run, "tool_call"))) == ("stuck", 100)


def test_async_hooks_and_a_parser_set_on_the_class():
    class Keyed(ReAct):
        parser = lambda text: Decision(answer={"a": "one"}[text])  # noqa: E731

        async def prepare(self, state: ReAct.State):
            return "Pick."

    model = Script("b", "a")
    assert Agent(model, strategy=Keyed()).run("go").answer == "one"
    assert "KeyError" in model.last()
