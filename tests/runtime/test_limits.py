import asyncio
import itertools

import pytest

from planloop import Agent, Budget, Context, Model, tool
from tests.support import Script, act, completion, events, plan, program, step


def counting():
    numbers = itertools.count()
    return lambda messages: act("add", a=next(numbers), b=1)


def test_the_default_budget_is_finite(bench):
    run = Agent(counting(), tools=bench.tools, strategy="react").run("count")
    assert (run.status, run.answer, run.usage.llm_calls) == ("budget", None, 30)
    assert "30 model calls" in run.reason
    assert len(events(run, "tool_result")) == 30


def test_parallel_steps_cannot_pass_the_tool_limit(bench):
    model = Script(program("parallel([search(str(n)) for n in range(8)])"))
    run = Agent(model, tools=bench.tools, budget=Budget(tool_calls=3)).run("go")
    assert (run.status, len(bench.calls), run.usage.tool_calls) == ("budget", 3, 3)
    assert len(events(run, "tool_result")) == 3


def test_parallel_asks_cannot_pass_the_call_limit():
    async def vote(ctx, task):
        return await ctx.gather(*(ctx.ask(task) for _ in range(5)))

    model = Script(*"abcde")
    run = Agent(model, strategy=vote, budget=Budget(llm_calls=2)).run("go")
    assert (run.status, len(model.prompts)) == ("budget", 2)


@pytest.mark.parametrize(("budget", "calls"), [(Budget(tokens=2500), 3), (Budget(usd=0.0025), 2)])
def test_tokens_and_dollars_overshoot_by_one_reply_at_most(serve, bench, budget, calls):
    replies = [completion(calls=[("add", {"a": n, "b": 1})], usage=(900, 100)) for n in range(9)]
    model = Model(serve(*replies).model, price={"input": 1, "output": 5})
    run = Agent(model, tools=bench.tools, strategy="react", budget=budget).run("count")
    assert (run.status, run.usage.llm_calls) == ("budget", calls)
    assert run.usage.usd == pytest.approx(calls * 0.0014)


def test_a_prompt_known_to_pass_the_limit_is_not_sent():
    model = Script("hi")
    run = Agent(model, budget=Budget(tokens=100)).run("word " * 500)
    assert (run.status, model.prompts) == ("budget", [])


def test_unreported_tokens_stay_unknown_but_still_meet_the_limit(bench):
    run = Agent(counting(), tools=bench.tools, strategy="react", budget=Budget(tokens=600)).run(
        "go"
    )
    assert "600 tokens" in run.reason
    assert (run.usage.input_tokens, run.usage.usd) == (None, None)


def test_a_budget_spent_inside_a_task_group_is_still_a_status():
    async def grouped(ctx, task):
        async with asyncio.TaskGroup() as group:
            for _ in range(3):
                group.create_task(ctx.ask(task))

    assert (
        Agent(Script("a"), strategy=grouped, budget=Budget(llm_calls=1)).run("go").status
        == "budget"
    )


def test_a_dollar_budget_needs_a_price():
    with pytest.raises(ValueError, match="price"):
        Agent(Script(), budget=Budget(usd=1))


@pytest.mark.parametrize("slow", ["tool", "model"])
def test_the_time_limit_cuts_a_call_short(slow):
    async def wait(*_):
        await asyncio.sleep(60)

    model = Script(act("wait")) if slow == "tool" else wait
    run = Agent(model, tools=[wait], strategy="react", budget=Budget(seconds=0.1)).run("go")
    assert (run.status, run.reason) == ("budget", "The run reached its limit of 0.1 seconds.")
    assert events(run, "stop")


def test_a_tool_cannot_swallow_a_spent_budget():
    async def stubborn(ctx: Context):
        while True:
            try:
                await ctx.ask("again")
            except Exception:
                continue

    run = Agent(
        lambda _: act("stubborn"), tools=[stubborn], strategy="react", budget=Budget(llm_calls=3)
    ).run("go")
    assert (run.status, run.usage.llm_calls) == ("budget", 3)


@pytest.mark.parametrize("limits", [{"llm_calls": -1}, {"tokens": 1.5}, {"usd": float("nan")}])
def test_a_senseless_budget_is_refused(limits):
    with pytest.raises((TypeError, ValueError), match=next(iter(limits))):
        Budget(**limits)


def test_a_repeat_draws_a_nudge_and_its_fourth_time_is_stuck(bench):
    model = Script(*[act("now")] * 9)
    run = Agent(model, tools=bench.tools, strategy="react").run("go")
    assert (run.status, run.answer, len(bench.calls)) == ("stuck", None, 4)
    assert ["same call" in model.last(n) for n in (1, 2, 3)] == [False, True, True]
    assert "now()" in run.reason


@pytest.mark.parametrize("period", [2, 3, 5])
def test_a_cycle_is_stuck_on_its_fourth_round(bench, period):
    queries = itertools.cycle(range(period))
    agent = Agent(
        lambda _: act("search", query=str(next(queries))), tools=bench.tools, strategy="react"
    )
    run = agent.run("go")
    assert (run.status, len(bench.calls)) == ("stuck", 4 * period)


def test_the_same_call_is_no_loop_while_something_new_happens(bench):
    polls = itertools.count()
    poll = tool(lambda: f"{next(polls)}%", name="poll", read_only=True)
    edits = [r for n in range(5) for r in (act("write_file", path="a", content=str(n)), act("now"))]
    model = Script(*[act("poll")] * 6, *edits, "Final Answer: done")
    run = Agent(model, tools=[poll, *bench.tools], strategy="react").run("go")
    assert (run.status, events(run, "nudge")) == ("finished", [])


def test_a_program_may_repeat_a_call(bench):
    model = Script(program('for _ in range(6):\n    write_file("a", "x")'), "done")
    run = Agent(model, tools=bench.tools).run("go")
    assert (run.status, len(bench.calls)) == ("finished", 6)


@pytest.mark.parametrize(
    ("strategy", "replies"),
    [
        ("react", ["Final Answer: INFEASIBLE: no such shop"]),
        ("auto", ["INFEASIBLE: no such shop"]),
        ("rewoo", [plan(step("now")), "Infeasible: no such shop"]),
    ],
)
def test_a_model_may_declare_a_task_infeasible_unprompted(bench, strategy, replies):
    model = Script(*replies)
    run = Agent(model, tools=bench.tools, strategy=strategy).run("go")
    assert (run.status, run.answer) == ("infeasible", None)
    assert run.reason.endswith("no such shop")
    assert "feasible" not in str(model.prompts).lower()


@pytest.mark.parametrize("strategy", ["react", "rewoo", "plan-execute", "auto"])
def test_unparsed_text_is_never_the_answer(bench, strategy):
    run = Agent(lambda _: '[{"tool": "sea', tools=bench.tools, strategy=strategy).run("go")
    assert (run.status, run.answer, bench.calls) == ("stuck", None, [])
    assert "could not be used" in run.reason
