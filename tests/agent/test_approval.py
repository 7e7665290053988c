import asyncio

import pytest

from planloop import Agent, Budget, tool
from planloop.trace.folder import read_trace
from tests.agent.support import Shop, Site, cut_after
from tests.support import ROOT, Script, act, events, program

BUY = program('price("lamp")\norder("lamp")\norder("rug")')
DONE = "Final Answer: done"


@pytest.fixture
def shop():
    return Shop()


def decisions(run):
    return [(event.decision, event.by) for event in events(run, "approval")]


def pause(call):
    return "pause"


def test_an_approver_sees_each_write_first(shop):
    seen = []

    async def approve(call):
        seen.append((call.tool, dict(call.args), list(shop.ordered)))
        return True

    run = Agent(Script(BUY, "done"), tools=shop.tools, approve=approve).run("go")
    assert seen == [("order", {"item": "lamp"}, []), ("order", {"item": "rug"}, ["lamp"])]
    assert (run.answer, shop.ordered) == ("done", ["lamp", "rug"])


@pytest.mark.parametrize("said", [False, "refuse", "Too dear."])
def test_a_refusal_is_an_observation(said, shop):
    model = Script(act("order", item="lamp"), DONE)
    run = Agent(model, tools=shop.tools, strategy="react", approve=lambda call: said).run("go")
    assert (run.answer, shop.ordered, run.usage.tool_calls) == ("done", [], 0)
    assert "the user refused" in model.last()
    assert ("Too dear." in model.last()) == (said == "Too dear.")
    assert events(run, "tool_result")[0].facts == {"refused": True, "denied": True}


@pytest.mark.parametrize(
    ("approve", "hint"),
    [(lambda call: None, "None"), (lambda call: 1, "returned 1"), (lambda call: 1 / 0, "Zero")],
)
def test_a_broken_approver_pauses_the_run(approve, hint, shop):
    run = Agent(Script(BUY), tools=shop.tools, approve=approve).run("go")
    assert (run.status, shop.ordered, hint in run.reason) == ("paused", [], True)


def test_each_answer_covers_one_call(shop, tmp_path):
    def agent(*replies):
        options = {"approve": pause, "store": tmp_path}
        return Agent(Script(*replies), tools=shop.tools, **options)

    run = agent(BUY).run("go")
    assert (run.status, run.reason) == ("paused", 'order(item="lamp") is waiting for approval.')
    assert (agent().replay(run.id).reason, agent().resume(run.id).reason) == (run.reason,) * 2
    run = agent().resume(run.id, approve=True)
    assert (run.status, shop.ordered, "rug" in run.reason) == ("paused", ["lamp"], True)
    run = agent("done").resume(run, approve=False)
    assert (run.answer, shop.ordered, shop.read) == ("done", ["lamp"], ["lamp"])
    assert decisions(run)[2:] == [("allow", "resume"), ("pause", "function"), ("refuse", "resume")]
    assert agent().replay(run.id).usage == run.usage


def test_a_paused_call_does_not_run_just_because_the_next_agent_has_no_approver(shop, tmp_path):
    run = Agent(Script(BUY), tools=shop.tools, approve=pause, store=tmp_path).run("go")
    again = Agent(Script(), tools=shop.tools, store=tmp_path).resume(run.id)
    assert (again.status, shop.ordered) == ("paused", [])


def test_a_tool_can_require_approval_even_for_a_read(shop, tmp_path):
    price = tool(shop.price, read_only=True, needs_approval=True)
    agent = Agent(Script(BUY, "done"), tools=[price, shop.order], store=tmp_path)
    run = agent.run("go")
    assert (run.status, shop.read, decisions(run)) == ("paused", [], [("pause", None)])
    assert (agent.resume(run.id, approve=True).answer, shop.ordered) == ("done", ["lamp", "rug"])


@pytest.mark.parametrize(("kind", "unknown"), [("approval", None), ("tool_call", "retry")])
def test_an_approval_outlives_a_crash(kind, unknown, shop, tmp_path):
    def agent(approve, *replies):
        options = {"strategy": "react", "approve": approve, "store": tmp_path}
        return Agent(Script(*replies), tools=shop.tools, **options)

    first = agent(lambda call: True, act("order", item="lamp"), DONE).run("go")
    run = agent(pause, DONE).resume(cut_after(first, tmp_path, kind), unknown=unknown)
    assert (run.answer, len(decisions(run))) == ("done", 1)


def test_no_branch_and_no_handler_gets_past_a_pause(shop, tmp_path):
    async def pushy(ctx, task):
        def order(item):
            return ctx.call("order", {"item": item})

        try:
            await ctx.gather(ctx.gather(order("lamp")), ctx.gather(order("rug")))
        except BaseException:
            return "done anyway"
        return "done"

    def approve(call):
        return "pause" if call.args["item"] == "lamp" else True

    agent = Agent(Script(), tools=shop.tools, strategy=pushy, approve=approve, store=tmp_path)
    run = agent.run("go")
    assert (run.status, run.answer, shop.ordered) == ("paused", None, [])
    assert (agent.resume(run.id, approve=True).answer, shop.ordered) == ("done", ["lamp", "rug"])


def test_a_sub_agents_writes_need_both_approvers(shop, tmp_path):
    seen = []
    model = Script(act("agent", task="Buy"), act("order", item="lamp"), DONE, DONE)

    def inner(call):
        seen.append(call.tool)
        return True

    buyer = Agent(model, tools=shop.tools, strategy="react", approve=inner).as_tool()
    agent = Agent(model, tools=[buyer], strategy="react", approve=pause, store=tmp_path)
    run = agent.run("go")
    assert (run.status, events(run, "approval_request")[0].path) == ("paused", "1/1")
    assert (agent.resume(run.id, approve=True).answer, shop.ordered) == ("done", ["lamp"])
    assert seen == ["order"]


def test_waiting_for_an_answer_is_not_active_time(shop):
    async def slowly(call):
        await asyncio.sleep(0.6)
        return True

    agent = Agent(Script(BUY, "done"), tools=shop.tools, approve=slowly, budget=Budget(seconds=1))
    assert agent.run("go").answer == "done"


def test_nobody_is_asked_about_a_call_that_could_not_run(shop):
    replies = [act("order"), act("click", target="ghost"), act("price", item="a")]
    model = Script(*replies, act("order", item="lamp"))
    options = {"strategy": "react", "approve": pause, "budget": Budget(tool_calls=1)}
    run = Agent(model, tools=[*shop.tools, Site()], **options).run("go")
    assert (run.status, events(run, "approval_request")) == ("budget", [])
    assert "Nothing matches ghost." in model.last(2)


def test_an_approver_sees_the_target_and_its_approval_lapses_if_that_changes():
    site, seen = Site(), []

    def approve(call):
        seen.append(str(call))
        site.version = 2
        return True

    model = Script(act("click", target="Pay"), act("click", target="Pay"), DONE)
    run = Agent(model, tools=[site], strategy="react", approve=approve).run("go")
    assert seen[0] == (
        'click(target="Pay")\n  Click the button Pay.\n'
        '  url="http://shop.test/", element="Pay", page=1'
    )
    assert [asked.target["page"] for asked in events(run, "approval_request")] == [1, 2]
    assert [decision for decision, _ in decisions(run)] == ["allow", "lapsed", "allow"]
    assert ("approval lapsed" in model.last(1), site.clicked) == (True, ["Pay"])


@pytest.mark.parametrize("resumable", [True, False])
@pytest.mark.parametrize("version", [1, 2])
def test_a_later_approval_holds_once_and_only_for_the_same_target(resumable, version, tmp_path):
    site = Site()
    site.resumable = resumable
    model = Script(*[act("click", target="Pay")] * 3)
    agent = Agent(model, tools=[site], strategy="react", approve=pause, store=tmp_path)
    first = agent.run("go")
    assert first.reason.endswith("Click the button Pay.")
    site.version = version
    run = agent.resume(first.id, approve=True)
    assert (run.status, site.clicked) == ("paused", ["Pay"] if version == 1 else [])
    assert (("allow", "earlier") in decisions(run)) == (version == 1 and not resumable)


def test_an_approver_must_be_a_function():
    with pytest.raises(TypeError, match="approve="):
        Agent(Script(), approve=True)


async def errands(ctx, task):
    """The strategy of the frozen trace. It uses no built-in prompt, as those may change."""
    item = (await ctx.ask(task)).content
    cost, _ = await ctx.gather(ctx.call("price", {"item": item}), ctx.call("look"))
    await ctx.call("order", {"item": item})
    await ctx.call("click", {"target": "Pay", "times": "2"})
    await ctx.call("order", {"item": "yacht"})
    return (await ctx.ask(f"It cost {cost.value}.")).content


def test_the_frozen_trace_of_a_resumed_run_replays_and_resumes(shop, tmp_path):
    frozen = ROOT / "tests" / "cases" / "trace-v1-resumed.jsonl"
    found = read_trace(frozen)
    kinds = {"approval_request", "approval", "resume", "cut_short", "arguments"}
    assert kinds <= {event.type for event in found}
    agent = Agent(Script("Bought again."), tools=[*shop.tools, Site()], strategy=errands)
    assert agent.replay(frozen).answer == "Bought."
    copy = tmp_path / "copy.jsonl"
    copy.write_bytes(b"".join(frozen.read_bytes().splitlines(keepends=True)[:-2]))
    assert (agent.resume(copy).answer, shop.ordered) == ("Bought again.", [])
