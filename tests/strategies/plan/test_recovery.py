"""What `plan-execute` does when a plan breaks, and what it may not do."""

import cProfile
import pstats
from decimal import Decimal

import pytest
from pydantic import BaseModel

from planloop import Agent, Budget, Model, ToolResult, tool
from planloop.core.window import holds_cut_mark
from tests.strategies.desk import BROKEN, RESIZE, Desk
from tests.support import Script, act, events, plan, step

AGAIN = {"again": True}
ON, OFF = step("notify", text="on"), step("notify", text="off")


@pytest.fixture
def desk():
    return Desk()


def test_a_new_plan_sees_the_failure_and_uses_finished_results(desk):
    run = desk.run(
        plan(step("size", server="db"), step("notify"), step("resize", server="www", size="#E1")),
        plan(step("resize", server="web", size="#E1"), start=4),
        "done",
    )
    assert desk.log == ["size db", "notify hi", "resize web 4"]
    assert 'E1: size(server="db") = 4' in desk.model.last(1)
    assert "There is no www." in desk.model.last(1)
    assert run.answer == "done"


def test_a_repeated_write_is_put_to_the_model_and_runs_if_it_is_meant(desk):
    run = desk.run(plan(ON, OFF, BROKEN), plan(ON, start=4), plan(ON | AGAIN, start=5), "ok")
    assert desk.writes == ["notify on", "notify off", "notify on"]
    assert 'an earlier plan has made notify(text="on") already' in desk.model.last(2)
    assert Agent(Script(), tools=desk.tools, strategy="plan-execute").replay(run).answer == "ok"


@pytest.mark.parametrize("start", [1, 4])
def test_a_restated_write_is_not_doubled_and_nothing_after_it_runs(desk, start):
    def steps(first):
        return [step("size", server="web"), step("notify", text=f"was #E{first}")]

    restated = plan(*steps(start), RESIZE, start=start)
    desk.run(plan(*steps(1), BROKEN), restated, "[]", "ok")
    assert desk.writes == ["notify was 2"]


class Line(BaseModel):
    item: str
    count: int = 1


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ({}, {"note": "", "price": 0}),
        ({"note": 7}, {"note": "7"}),
        ({"price": "10.50"}, {"price": 10.5}),
        ({"line": {"item": "a"}}, {"line": {"count": "1", "item": "a"}}),
        ({"tags": ["a", "b"]}, {"tags": ["b", "a"]}),
    ],
)
def test_a_write_is_known_again_however_it_is_spelt(desk, one, other):
    def order(
        note: str = "", price: Decimal = 0, line: Line | None = None, tags: set[str] | None = None
    ):
        desk.log.append("order")

    desk.tools.append(order)
    desk.run(plan(step("order", **one), BROKEN), plan(step("order", **other)), "[]", "ok")
    assert desk.log.count("order") == 1


def test_a_repeat_within_one_plan_is_a_new_call(desk):
    desk.run(plan(BROKEN), plan(ON, OFF, ON), "ok")
    assert desk.writes == ["notify on", "notify off", "notify on"]


def test_finished_items_do_not_run_again_in_a_new_plan(desk):
    lists = (["db", "www"], ["db", "web"], ["web"])
    desk.run(*(plan(step("resize", for_each=one, server="#item", size=1)) for one in lists), "done")
    assert desk.writes == ["resize db 1", "resize web 1"]


def test_a_write_that_failed_after_taking_effect_is_not_made_again(desk):
    def pay():
        desk.log.append("pay")
        return ToolResult(text="No receipt.", outcome="error", effect="done")

    desk.tools.append(pay)
    desk.run(plan(step("pay")), plan(step("pay")), "Paid.")
    assert desk.log == ["pay"]
    assert "FAILED (effect done): No receipt." in desk.model.last(1)


@pytest.mark.parametrize("repeat", [step("helper", task="Say on"), ON])
def test_nor_is_a_sub_agents(desk, repeat):
    model, budget = Script(act("notify", text="on")), Budget(llm_calls=1)
    helper = Agent(model, tools=[desk.notify], strategy="react", budget=budget)
    desk.tools.append(helper.as_tool(name="helper"))
    desk.run(plan(step("helper", task="Say on")), plan(repeat), "It is on.")
    assert desk.writes == ["notify on"]
    assert "an earlier plan has made" in desk.model.last()


@pytest.mark.parametrize(
    ("second", "writes"),
    [([ON, OFF, RESIZE], ["resize web 8"]), ([ON, RESIZE], []), ([ON], []), ([OFF], [])],
)
def test_a_small_model_that_plans_afresh_must_restate_all_its_writes_or_none(desk, second, writes):
    model = Script(plan(ON, OFF, BROKEN), plan(*second), "Done.")
    run = Agent(Model(model, small=True), tools=desk.tools, strategy="plan-execute").run("Go")
    assert desk.writes == ["notify on", "notify off", *writes]
    assert events(run, "model_request")[-1].purpose == ("solve" if writes else "plan")


def test_a_read_that_is_asked_for_again_runs_again(desk):
    levels = iter([5, 3])
    desk.tools.append(tool(lambda: next(levels), name="stock", read_only=True))
    desk.run(plan(step("stock"), BROKEN), plan(step("stock")), "3")
    assert "stock() = 3" in desk.model.last()


def test_a_new_plan_takes_work_in_proportion_to_the_finished_steps():
    async def put(row: dict) -> None: ...

    @tool(read_only=True)
    async def get(n: int) -> int:
        return 1 // (n + 1)

    def work(count):
        def steps(start):
            numbers = range(start, start + count)
            return [s for n in numbers for s in (step("get", n=n), step("put", row={"n": n}))]

        model = Script(plan(*steps(0), step("get", n=-1)), plan(*steps(count)), "ok")
        budget = Budget(tool_calls=None)
        agent = Agent(model, tools=[put, get], strategy="plan-execute", budget=budget, store=None)
        with cProfile.Profile() as profile:
            assert agent.run("go").usage.tool_calls == 4 * count + 1
        return pstats.Stats(profile).total_calls

    work(1)
    assert work(200) < 10.5 * work(20)


def test_a_reused_id_does_not_carry_its_old_value(desk):
    again = plan(step("size", server="www"), step("resize", server="web", size="#E1"))
    first = plan(step("size", server="db"), step("size", server="x"))
    desk.run(first, again, "[]", "no")
    assert desk.writes == []


def test_planning_again_has_a_limit(desk):
    plans = [plan(step("size", server=f"s{n}")) for n in range(4)]
    run = desk.run(*plans)
    assert (run.status, run.answer) == ("stuck", None)
    assert "s3" in run.reason


@pytest.mark.parametrize("strategy", ["rewoo", "plan-execute"])
def test_an_empty_read_is_an_answer_when_nothing_needs_its_value(desk, strategy):
    desk.tools.append(tool(list, name="overdue", read_only=True))
    each = step("resize", for_each="#E2", server="#item", size=1)
    steps = [step("find", text="x"), step("overdue"), each, step("notify", text="Due: #E2")]
    run = desk.run(plan(*steps), "none", strategy=strategy)
    assert (run.answer, desk.writes) == ("none", ["notify Due: []"])


@pytest.mark.parametrize("read", [step("find", text="x"), step("ticket", id="T3")])
@pytest.mark.parametrize("text", ["#E1", "#E1@example.org"])
def test_nothing_is_not_passed_on_as_a_value(desk, read, text):
    desk.run(plan(read, step("notify", text=text)), "[]", "no")
    assert desk.writes == []
    assert "E1, which found nothing" in desk.model.last(1)


def test_a_write_that_returns_nothing_has_not_failed(desk):
    assert desk.run(plan(RESIZE), "done").usage.llm_calls == 2


@pytest.mark.parametrize(
    "replies", [["null"], ["N/A", "null"], ["The text does not mention one."] * 3]
)
def test_extracts_not_found_is_not_data(desk, replies):
    asking = step("extract", source="#E1", question="Who?")
    first = plan(step("find", text="notes"), asking, step("notify", text="#E2"))
    desk.run(first, *replies, "[]", "no")
    assert desk.writes == []


def test_extract_does_not_ask_about_nothing(desk):
    desk.run(plan(step("find", text="x"), step("extract", source="#E1", question="Who?")), "no")
    assert "= Nothing was found." in desk.model.last()


@pytest.mark.parametrize("reply", [act("size", server="db"), plan(step("size", server="db"))])
def test_a_call_is_not_the_solvers_answer(desk, reply):
    assert desk.run("[]", reply, "four").answer == "four"


def test_extract_pulls_a_value_for_one_more_call(desk):
    steps = [
        step("find", text="notes"),
        step("extract", source="#E1", question="Which server?"),
        step("size", server="#E2"),
    ]
    run = desk.run(plan(*steps), "web", "2")
    assert "The site runs on web" in desk.model.last(1)
    assert (desk.log[-1], run.usage.tool_calls) == ("size web", 2)


def test_extract_reads_past_the_window(desk):
    desk.tools.append(tool(lambda: "filler " * 1000 + "db, web", name="page", read_only=True))
    steps = [
        step("page"),
        step("extract", source="#E1", question="Which servers?"),
        step("size", for_each="#E2", server="#item"),
    ]
    desk.run(plan(*steps), '["db", "web"]', "6")
    assert sorted(desk.log) == ["size db", "size web"]


def test_a_users_tool_keeps_a_built_in_name(desk):
    desk.tools.append(tool(desk.notify, name="extract"))
    desk.run(plan(step("extract", text="mine")), "ok")
    assert desk.writes == ["notify mine"]


def test_a_value_that_was_cut_to_fit_is_marked_and_cannot_be_written(desk):
    desk.tools.append(tool(lambda: "k" * 5000, name="key", read_only=True))

    def model(messages):
        shown = messages[-1].content.partition("key() = ")[2].partition("\n")[0]
        seen.append(shown)
        return [plan(step("key"), BROKEN), plan(step("notify", text=shown)), "No."][len(seen) - 1]

    seen = []
    Agent(Model(model, context_tokens=1000), tools=desk.tools, strategy="plan-execute").run("go")
    assert holds_cut_mark(seen[1])
    assert desk.writes == []


def test_a_result_that_an_earlier_turn_cut_is_marked(desk):
    desk.tools.append(tool(lambda: "k" * 9000, name="key", read_only=True))
    desk.run("Which key?", after=desk.run(plan(step("key")), "Got it."))
    assert "kkk [Cut at character" in desk.model.last()
