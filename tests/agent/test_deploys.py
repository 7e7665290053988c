"""A run that waits outlives a deploy: of the user's code, or of planloop."""

import shutil

import pytest

from planloop import Agent, tool
from planloop.trace.folder import read_trace
from tests.agent.support import Shop, Site, cut_after
from tests.support import ROOT, Script, act, events, plan, program, step

RELEASED = ROOT / "tests" / "cases" / "traces-v1"
ORDER_ALL = program('for item in ["lamp", "rug", "pen"]:\n    order(item)\nfinish("Ordered.")')
ORDER_PEN = program('order("pen")\nfinish("Ordered.")')
REACT = [act("order", item="lamp"), act("order", item="rug")]
REACT_ON = [act("order", item="pen"), "Final Answer: Ordered."]


def rugs_wait(call):
    return "pause" if call.args.get("item") == "rug" else True


def agent_for(shop, folder, *replies, more=(), **options):
    model = Script(*replies)
    options = {"tools": [*more, *shop.tools], "approve": rugs_wait, "store": folder} | options
    return Agent(model, **options), model


@tool(read_only=True)
def stock(item: str) -> int:
    return 1


@pytest.mark.parametrize(
    ("strategy", "before", "after"), [("auto", [ORDER_ALL], []), ("react", REACT, REACT_ON)]
)
@pytest.mark.parametrize(
    "deploy",
    [{"instructions": "Be brief."}, {"more": [stock]}, {"more": [Site()]}, {"reading_window": 200}],
)
def test_a_changed_prompt_strands_no_run(strategy, before, after, deploy, tmp_path):
    shop = Shop()
    paused = agent_for(shop, tmp_path, *before, strategy=strategy)[0].run("Order.")
    agent, _ = agent_for(shop, tmp_path, *after, strategy=strategy, **deploy)
    run = agent.resume(paused.id, approve=True)
    assert (run.answer, shop.ordered) == ("Ordered.", ["lamp", "rug", "pen"])
    assert not events(run, "restart")


@pytest.mark.parametrize(("approve", "ordered"), [(True, ["rug"]), (False, [])])
def test_another_strategy_goes_on_from_the_record(approve, ordered, tmp_path):
    shop = Shop()
    paused = agent_for(shop, tmp_path, ORDER_ALL)[0].run("Order.")
    agent, model = agent_for(shop, tmp_path, REACT[0], *REACT_ON, strategy="react")
    run = agent.resume(paused.id, approve=approve)
    assert (run.answer, shop.ordered) == ("Ordered.", ["lamp", *ordered, "pen"])
    assert 'order(item="lamp") -> receipt-lamp' in model.last(0)
    assert ("receipt-rug" if approve else "the user refused") in model.last(0)
    assert "it was done before the run was interrupted" in model.last(1)
    assert [e.type for e in read_trace(tmp_path / f"{run.id}.jsonl")].count("resume") == 1
    assert agent.replay(run.id).answer == "Ordered."


def test_a_restarted_run_pauses_and_resumes_like_any_other(tmp_path):
    shop = Shop()
    paused = agent_for(shop, tmp_path, *REACT, strategy="react")[0].run("Order.")
    again = program("order('lamp')")
    agent, _ = agent_for(shop, tmp_path, again, ORDER_PEN, approve=lambda call: "pause")
    assert (agent.resume(paused.id).status, shop.ordered) == ("paused", ["lamp"])
    assert (agent.resume(paused.id, approve=True).status, len(shop.ordered)) == ("paused", 2)
    run = agent.resume(agent.load(paused.id), approve=True)
    assert (run.answer, shop.ordered) == ("Ordered.", ["lamp", "rug", "pen"])
    assert [end.state for end in events(run, "program_end")] == ["repeat", "finished"]
    assert len(events(run, "restart")) == 1
    assert agent.replay(run.id).answer == "Ordered."


@pytest.mark.parametrize(
    ("strategy", "replies"),
    [
        ("auto", [program("order('lamp')"), program("order('lamp', _again=True)")]),
        (
            "plan-execute",
            [plan(step("order", item="lamp") | mark) for mark in ({}, {"again": True})],
        ),
    ],
)
def test_a_restarted_run_repeats_a_write_that_is_marked_as_meant(strategy, replies, tmp_path):
    shop = Shop()
    paused = agent_for(shop, tmp_path, *REACT, strategy="react")[0].run("Order.")
    agent, _ = agent_for(shop, tmp_path, *replies, "Ordered.", strategy=strategy)
    run = agent.resume(paused.id, approve=True)
    assert (run.answer, shop.ordered) == ("Ordered.", ["lamp", "rug", "lamp"])
    assert agent.replay(run.id).answer == "Ordered."


@pytest.mark.parametrize("items", [["lamp"], ["lamp", "mat"], ["ink"]])
def test_the_approved_call_is_the_one_that_runs(items, tmp_path):
    def ordering(items):
        async def strategy(ctx, task):
            return [(await ctx.call("order", {"item": item})).outcome for item in items]

        return strategy

    shop = Shop()
    paused = agent_for(shop, tmp_path, strategy=ordering(["lamp", "rug"]))[0].run("Order.")
    run = agent_for(shop, tmp_path, strategy=ordering(items))[0].resume(paused.id, approve=True)
    assert run.status == "finished"
    assert shop.ordered == ["lamp", "rug", *(item for item in items if item != "lamp")]


def test_a_program_that_needs_a_skipped_writes_value_stops_there(tmp_path):
    shop = Shop()
    source = program("receipt = order('lamp')\norder(f'frame for {receipt}')\nfinish('Both.')")
    run = agent_for(Shop(), tmp_path, source)[0].run("Order.")
    agent, model = agent_for(shop, tmp_path, "Only the lamp.")
    run = agent.resume(cut_after(run, tmp_path, "tool_call"), unknown="skip")
    assert (run.answer, shop.ordered) == ("Only the lamp.", [])
    assert "its result is not known" in model.last()


def test_a_programs_arguments_keep_their_meaning_when_parameters_move(tmp_path):
    shop, moved = Shop(), []
    before = tool(lambda source, target: None, name="move")
    after = tool(lambda target, source: moved.append((source, target)), name="move")
    first = program("order('rug')\nmove('a', 'b')")
    paused = agent_for(shop, tmp_path, first, more=[before])[0].run("Order.")
    agent, _ = agent_for(shop, tmp_path, program("move('d', 'c')\nfinish(1)"), more=[after])
    run = agent.resume(paused.id, approve=True)
    assert (run.answer, moved) == ("1", [("a", "b"), ("c", "d")])


def buyer(shop, name, *replies):
    return [Agent(Script(*replies), tools=shop.tools).as_tool(name=name)]


def test_a_run_that_waits_in_a_sub_agent_outlives_that_agents_name(tmp_path):
    shop = Shop()
    old = buyer(shop, "buyer", ORDER_ALL)
    paused = agent_for(shop, tmp_path, program("buyer('Go.')"), more=old)[0].run("Order.")
    new = buyer(shop, "shopper", ORDER_ALL, program("order('rug')\nfinish('Ordered.')"))
    agent, model = agent_for(shop, tmp_path, program("finish(shopper('Go.'))"), more=new)
    assert (agent.resume(paused.id, approve=True).status, shop.ordered) == ("paused", ["lamp"])
    assert "receipt-lamp" in model.last()
    run = agent.resume(agent.load(paused.id), approve=True)
    assert (run.answer, shop.ordered) == ("Ordered.", ["lamp", "rug"])
    assert len(events(run, "restart")) == 1


def test_a_write_cut_short_in_a_sub_agent_that_is_gone_is_not_made_again(tmp_path):
    shop, old = Shop(), buyer(Shop(), "buyer", ORDER_PEN)
    run = agent_for(shop, tmp_path, program("finish(buyer('Go.'))"), more=old)[0].run("Order.")
    agent, _ = agent_for(shop, tmp_path, ORDER_PEN)
    assert agent.resume(cut_after(run, tmp_path, "tool_call", 2)).status == "paused"
    assert (agent.resume(run.id, unknown="skip").answer, shop.ordered) == ("Ordered.", [])


def released(name, folder):
    return shutil.copy(RELEASED / f"{name}.jsonl", folder)


@pytest.mark.parametrize(
    ("name", "strategy", "replies"),
    [
        ("auto-paused", "auto", [ORDER_ALL, ORDER_PEN]),
        ("explore-paused", "auto", [ORDER_PEN]),
        ("react-paused", "react", REACT_ON),
        ("plan-execute-paused", "plan-execute", ["Ordered."]),
    ],
)
def test_a_released_paused_run_resumes_with_nothing_done_twice(name, strategy, replies, tmp_path):
    shop = Shop()
    agent, _ = agent_for(shop, tmp_path, *replies, strategy=strategy)
    run = agent.resume(released(name, tmp_path), approve=True)
    assert (run.answer, shop.ordered, shop.read) == ("Ordered.", ["rug", "pen"], [])


def test_a_released_run_that_waits_inside_a_sub_agent_resumes(tmp_path):
    shop = Shop()
    buyer = Agent(Script("The lamp and the rug are ordered."), tools=shop.tools)
    agent, model = agent_for(shop, tmp_path, ORDER_PEN, more=[buyer.as_tool(name="buyer")])
    run = agent.resume(released("sub-agent-paused", tmp_path), approve=True)
    assert (run.answer, shop.ordered) == ("Ordered.", ["rug", "pen"])
    assert "The lamp and the rug are ordered." in model.last()
    assert agent.replay(run).answer == "Ordered."


@pytest.mark.parametrize(("choice", "ordered"), [("retry", ["rug", "pen"]), ("skip", ["pen"])])
def test_a_released_run_that_was_killed_in_a_write_asks_first(choice, ordered, tmp_path):
    shop, file = Shop(), released("auto-killed", tmp_path)
    agent, _ = agent_for(shop, tmp_path, ORDER_PEN, approve=None)
    assert (agent.resume(file).status, shop.ordered) == ("paused", [])
    assert (agent.resume(file, unknown=choice).answer, shop.ordered) == ("Ordered.", ordered)


def test_a_released_finished_run_can_be_checked_and_does_nothing(tmp_path):
    shop = Shop()
    agent, _ = agent_for(shop, tmp_path)
    run = agent.resume(released("auto-finished", tmp_path), check=lambda run: True)
    assert (run.answer, run.verdict, shop.ordered) == ("Ordered.", "pass", [])


def test_a_released_react_run_replays():
    agent = Agent(Script(), tools=Shop().tools, strategy="react")
    assert agent.replay(RELEASED / "react-finished.jsonl").answer == "Ordered."
