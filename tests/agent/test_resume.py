import asyncio
import errno
import json
import os
from contextlib import asynccontextmanager

import pytest
from pydantic import BaseModel

from planloop import Agent, Budget, Context, Model, Toolset, tool
from planloop.trace.folder import FolderStore, read_trace
from tests.agent.support import Shop, Site, cut_after, file_of
from tests.support import Script, act, completion, events, plan, program, step

TWO_ORDERS = program('order("lamp")\norder("rug")')
DONE = "Final Answer: done"


@pytest.fixture
def shop():
    return Shop()


@pytest.fixture
def make(shop, tmp_path):
    def agent(*replies, **options):
        return Agent(Script(*replies), **{"tools": shop.tools, "store": tmp_path} | options)

    return agent


def test_a_provider_outage(serve, shop, tmp_path):
    server = serve(TWO_ORDERS, {"status": 503, "body": "down"})
    agent = Agent(Model(server.model, price=(1, 5)), tools=shop.tools, store=tmp_path)
    first = agent.run("go")
    assert first.status == "error"
    server.replies, server.requests = [completion("done")], []
    run = agent.resume(first.id, check=lambda run: shop.ordered == ["lamp", "rug"])
    assert (run.id, run.answer, run.verdict, len(server.requests)) == (first.id, "done", "pass", 1)
    assert (run.usage.llm_calls, run.usage.input_tokens, run.usage.usd) == (2, 600, 0.0007)
    assert read_trace(file_of(run, tmp_path)) == run.trace
    assert len(events(run, "program")) == len(events(run, "opened")) == 1
    (listed,) = FolderStore(tmp_path).summaries(pytest.fail)
    assert listed.end.status == "finished"


def test_an_outage_of_every_sample_is_retried_and_a_passed_failure_is_not(tmp_path):
    def agent(*replies):
        return Agent(Script(*replies), strategy="cot-sc:3", store=tmp_path)

    assert agent(DONE, DONE, DONE).resume(agent().run("go").id).usage.llm_calls == 3
    partly = agent(DONE, DONE).run("go")
    again = agent().resume(partly.id, check=lambda run: True)
    assert (again.answer, again.verdict, len(events(again, "model_request"))) == ("done", "pass", 3)


def test_an_overflow_that_the_run_got_past_is_not_sent_again(serve, shop, tmp_path):
    full = {
        "status": 400,
        "body": {"error": {"code": "context_length_exceeded", "message": "long"}},
    }
    reads = [act("price", item="x" * n) for n in range(1, 5)]
    server = serve(*reads, full, act("order", item="lamp"), DONE)
    options = {"strategy": "react", "protocol": "text", "store": tmp_path}
    agent = Agent(server.model, tools=shop.tools, **options)
    first = agent.run("go")
    assert events(first, "model_error")[0].context_full
    server.requests = []
    run = agent.resume(cut_after(first, tmp_path, "model_request", first.usage.llm_calls + 1))
    assert (run.answer, len(server.requests), len(events(run, "compaction"))) == ("done", 1, 1)
    assert agent.replay(run.id).answer == "done"


@pytest.mark.parametrize(
    ("limit", "more"),
    [
        ({"llm_calls": 2}, 3),
        ({"tool_calls": 2}, 3),
        ({"tokens": 620}, 930),
        ({"usd": 0.0007}, 0.00105),
    ],
)
def test_limits_add_up_over_resumes(limit, more, serve, shop, tmp_path):
    server = serve(*(act("order", item=str(n)) for n in range(9)), DONE)
    options = {"strategy": "react", "protocol": "text", "store": tmp_path, "tools": shop.tools}
    agent = Agent(Model(server.model, price=(1, 5)), budget=Budget(**limit), **options)
    first = agent.run("go")
    assert (agent.resume(first.id).status, len(shop.ordered)) == ("budget", 2)
    run = agent.resume(first.id, budget=Budget(**dict.fromkeys(limit, more)))
    assert (run.status, len(shop.ordered), run.usage.tool_calls) == ("budget", 3, 3)
    assert agent.resume(first.id).reason == run.reason  # the larger limit is remembered
    run = Agent(Model(server.model, price=(1, 5)), **options).resume(first.id)
    assert (run.answer, shop.ordered, len(server.requests)) == ("done", list("012345678"), 10)


def test_estimated_tokens_add_up_too(make, shop):
    steps = [act("order", item=str(n)) for n in range(20)]
    first = make(*steps, strategy="react", budget=Budget(tokens=900)).run("go")
    run = make(*steps, strategy="react", budget=Budget(tokens=900)).resume(first.id)
    assert (run.status, run.usage.llm_calls) == ("budget", first.usage.llm_calls)


def test_seconds_add_up_and_leave_out_the_time_between(make, tmp_path):
    first = make(TWO_ORDERS, budget=Budget(llm_calls=1)).run("go")
    file = file_of(first, tmp_path)
    records = [json.loads(line) for line in file.read_text().splitlines()]
    records[-1]["usage"]["seconds"] = 500
    file.write_text("".join(json.dumps(r | {"time": r["time"] - 9000}) + "\n" for r in records))
    assert "400 seconds" in make("done").resume(first.id, budget=Budget(seconds=400)).reason
    run = make("done").resume(first.id, budget=Budget(seconds=900))
    assert (run.answer, 500 < run.usage.seconds < 900) == ("done", True)


def test_a_read_that_was_cut_short_runs_again(make, shop, tmp_path):
    first = make(program('print(price("lamp"))'), "4").run("go")
    run = make("4").resume(cut_after(first, tmp_path, "tool_call"), budget=Budget(tool_calls=1))
    assert (run.answer, shop.read, run.usage.tool_calls) == ("4", ["lamp", "lamp"], 1)


@pytest.mark.parametrize(("choice", "ordered"), [("retry", ["lamp", "rug"]), ("skip", ["rug"])])
def test_a_write_that_was_cut_short_waits_for_a_choice(choice, ordered, make, shop, tmp_path):
    run_id = cut_after(make(TWO_ORDERS, "done").run("go"), tmp_path, "tool_call")
    shop.ordered.clear()
    for _ in range(2):
        paused = make().resume(run_id, approve=True)
        assert (paused.status, shop.ordered) == ("paused", [])
        assert 'order(item="lamp") was cut short, so its outcome is unknown' in paused.reason
    assert (make("done").resume(run_id, unknown=choice).answer, shop.ordered) == ("done", ordered)
    assert make().replay(run_id).answer == "done"


def test_a_skipped_write_has_no_value_and_only_its_own_plan_may_repeat_it(make, shop, tmp_path):
    lamp = step("order", item="lamp")
    planning = {"strategy": "plan-execute"}
    first = make(plan(lamp, step("order", item="box for #E1"), lamp), "done", **planning).run("go")
    shop.ordered.clear()
    make("done", **planning).resume(cut_after(first, tmp_path, "tool_call"), unknown="skip")
    assert shop.ordered == ["lamp"]

    order = act("order", item="lamp")
    first = make(order, DONE, strategy="react").run("go")
    shop.ordered.clear()
    make(order, DONE, strategy="react").resume(
        cut_after(first, tmp_path, "tool_call"), unknown="skip"
    )
    assert shop.ordered == []


async def test_a_running_run_cannot_be_resumed_and_a_cancelled_one_can(tmp_path):
    started, proceed = asyncio.Event(), asyncio.Event()

    async def model(messages):
        started.set()
        await proceed.wait()
        return "done"

    agent = Agent(model, store=tmp_path)
    for begin in (lambda: agent.arun("go"), lambda: agent.aresume("last")):
        started.clear()
        going = asyncio.create_task(begin())
        await started.wait()
        (listed,) = FolderStore(tmp_path).summaries(pytest.fail)
        assert listed.end.status == "unfinished"
        with pytest.raises(ValueError, match="still going"):
            await agent.aresume(listed.start.id)
        going.cancel()
        await asyncio.wait([going])
    proceed.set()
    run = await agent.aresume("last")
    assert [end.status for end in events(run, "run_end")] == ["cancelled", "cancelled", "finished"]


@pytest.mark.parametrize("lost", [1, 30])
def test_a_torn_last_line_is_mended(lost, make, shop, tmp_path):
    first = make(TWO_ORDERS, "done").run("go")
    cut_after(first, tmp_path, "model_request", 2)
    file = file_of(first, tmp_path)
    file.write_bytes(file.read_bytes()[:-lost])
    run = make("done").resume(file)
    assert (run.answer, read_trace(file), shop.ordered) == ("done", run.trace, ["lamp", "rug"])


def test_a_trace_with_a_line_missing_is_refused(make, tmp_path):
    file = file_of(make(TWO_ORDERS).run("go"), tmp_path)
    lines = file.read_text().splitlines(keepends=True)
    file.write_text("".join(line for line in lines if '"tool_call"' not in line))
    for use in (make().resume, make().replay):
        with pytest.raises(ValueError, match=f"{file.stem} is damaged"):
            use(file)


@pytest.mark.parametrize("nth", range(1, 13))
def test_a_disk_that_fills_at_any_line_doubles_and_loses_nothing(nth, make, shop, monkeypatch):
    write, lines = os.write, []

    def filling(descriptor, data):
        lines.append(data)
        if len(lines) > nth + 1:
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(descriptor, data[:9] if len(lines) > nth else data)

    def model(messages):
        return "done" if "receipt" in messages[-1].content else TWO_ORDERS

    agent = Agent(model, tools=shop.tools, store=make()._store.folder)
    with monkeypatch.context() as patched:
        patched.setattr(os, "write", filling)
        first = agent.run("go")
        assert "No space left" in first.reason
        before = list(shop.ordered)
        assert "No space left" in agent.resume(first.id, unknown="retry").reason
        assert shop.ordered == before
    assert (agent.resume(first.id, unknown="skip").answer, shop.ordered) == (
        "done",
        ["lamp", "rug"],
    )


def test_a_write_that_has_moved_to_another_address_is_not_made_again(make, shop, monkeypatch):
    async def before(ctx, task):
        await ctx.call("order", {"item": "lamp"})
        await ctx.ask("fails")

    async def after(ctx, task):
        await ctx.gather(ctx.call("order", {"item": "lamp"}))

    monkeypatch.setattr("planloop.runtime.scope.PATIENCE", 0.01)
    run = make(strategy=after).resume(make(strategy=before).run("go").id)
    assert "is no longer made" in events(run, "restart")[0].reason
    assert (run.status, shop.ordered) == ("finished", ["lamp"])


class Quote(BaseModel):
    dollars: int


def test_typed_answers_follow_ups_and_runs_that_are_over(make, tmp_path):
    earlier = make(program('price("rug")'), "3").run("Rug?")
    first = make(program('price("lamp")')).run("Lamp?", output=Quote, after=earlier)
    with pytest.raises(ValueError, match="output="):
        make().resume(first.id)
    run = make('{"dollars": 4}').resume(first, output=Quote)
    before = file_of(run, tmp_path).read_bytes()
    assert make().resume(first.id, output=Quote) == run
    assert (run.answer, file_of(run, tmp_path).read_bytes()) == (Quote(dollars=4), before)


@pytest.mark.parametrize(
    ("name", "options", "hint"),
    [
        ("nothing", {}, "no run 'nothing'"),
        ("../elsewhere", {}, "no run"),
        (7, {}, "id or its trace file"),
        ("last", {"approve": "yes"}, "True or False"),
        ("last", {"unknown": "maybe"}, "retry"),
        ("last", {"budget": 3}, "Budget"),
        ("last", {"budget": Budget(usd=1)}, "price"),
    ],
)
def test_a_mistake_is_named(name, options, hint, make):
    make().run("go")
    with pytest.raises((ValueError, TypeError), match=hint):
        make().resume(name, **options)
    with pytest.raises(ValueError, match="no store="):
        make(store=None).resume("last")


class Notepad(Toolset):
    """Keeps its state in its folder, as a workspace does."""

    broken = False

    @asynccontextmanager
    async def open(self, folder):
        if self.broken:
            raise OSError("it is not mounted")
        folder.mkdir(parents=True, exist_ok=True)
        self.file = folder / "notes"
        self.file.touch()
        self.tools = [self.jot]
        yield self

    def observe(self, task):
        return f"Notes: {self.file.read_text()}"

    def jot(self, text: str) -> str:
        self.file.write_text(self.file.read_text() + text)
        return self.file.read_text()


def test_a_sub_agent_goes_on_inside_with_its_own_folder_and_limit(make, tmp_path):
    pad = Notepad()

    def boss(*replies):
        model = Script(*replies)
        clerk = Agent(model, tools=[pad], strategy="react", budget=Budget(tool_calls=2))
        return Agent(model, tools=[clerk.as_tool()], store=tmp_path, budget=Budget(llm_calls=2))

    first = boss(program('agent("Jot")'), act("jot", text="a")).run("go")
    pad.broken = True
    assert "not mounted" in boss().resume(first.id).reason
    pad.broken = False
    later = [act("jot", text="b"), act("jot", text="c"), "Final Answer: FAILED", "[]", "no"]
    run = boss(*later).resume(first.id, budget=Budget())
    assert pad.file.read_text() == "ab"
    assert "limit of 2 tool calls" in events(run, "tool_result")[2].text
    assert [call.tool for call in events(run, "tool_call")] == ["agent", "jot", "jot"]
    assert boss().replay(run.id).reason == run.reason


def test_a_tool_that_takes_the_context_is_run_again_only_as_far_as_it_must_be(make, tmp_path):
    entered, words = [], ["a", "b"]

    @tool(read_only=True)
    async def define(ctx: Context) -> list[str]:
        entered.append(1)
        return [(await ctx.ask(word)).content for word in words]

    def resumed(kind, nth, *replies):
        words[0] = "a"
        first = make(program("define()"), "A", "B", "done", tools=[define]).run("go")
        entered.clear()
        words[0] = "changed" if len(replies) == 3 else "a"
        run = make(*replies, tools=[define]).resume(cut_after(first, tmp_path, kind, nth))
        assert make(tools=[define]).replay(run.id).answer == "done"
        return events(run, "tool_result")[0].value, len(entered), run.usage.llm_calls

    assert resumed("tool_result", 1, "done") == (["A", "B"], 0, 4)
    assert resumed("model_reply", 2, "b2", "done") == (["A", "b2"], 1, 4)
    assert resumed("model_reply", 2, "a3", "b3", "done") == (["a3", "b3"], 1, 5)


def test_a_lost_environment_stops_a_plan_and_the_model_is_told(tmp_path):
    site = Site()

    def agent(model):
        return Agent(model, tools=[site], strategy="plan-execute", store=tmp_path)

    clicks = [step("click", target=name) for name in ("cart", "pay", "ok")]
    first = agent(Script(plan(*clicks), "done")).run("go")
    site.clicked.clear()
    model = Script(plan(step("click", target="home"), start=4), "done")
    run = agent(model).resume(cut_after(first, tmp_path, "tool_result"))
    assert (run.answer, site.clicked) == ("done", ["home"])
    lost = events(run, "tool_result")[1]
    assert (lost.facts["snapshot"], lost.error_kind) == ("page", "lost")
    assert (lost.text.endswith(".\n\nFront page, visit 2."), len(lost.images)) == (True, 1)
    assert "environment was lost" in model.last(0)
    assert (agent(Script()).replay(run.id).answer, site.opened) == ("done", 2)


def test_nothing_else_in_a_parallel_move_runs_on_a_lost_environment(serve, tmp_path):
    site = Site()
    move = completion(calls=[("look", {}), ("click", {"target": "a"}), ("click", {"target": "b"})])
    server = serve(move, "done", completion(calls=[("click", {"target": "c"})]), "done")
    agent = Agent(server.model, tools=[site], strategy="react", store=tmp_path)
    run = agent.resume(cut_after(agent.run("go"), tmp_path, "model_reply"))
    assert site.clicked == ["a", "b", "c"]
    assert [r.facts.get("lost") for r in events(run, "tool_result")] == [True, True, True, None]


def test_neither_a_caught_error_nor_a_tools_own_question_lets_old_steps_go_on_there(tmp_path):
    site = Site()

    async def model(messages):
        return replies.pop(0) if replies else "INFEASIBLE: enough"

    agent = Agent(model, tools=[site], store=tmp_path)
    clicks = "for name in ['cart', 'pay', 'ok']:\n try: click(name)\n except Exception: pass"
    replies = [program(clicks), "done"]
    first = agent.run("go")
    site.clicked.clear()
    replies = [program("click('home')"), "At home."]
    agent.resume(cut_after(first, tmp_path, "tool_result"))
    assert site.clicked == ["home"]

    @tool(read_only=True)
    async def muse(ctx: Context) -> str:
        return (await ctx.ask("Unrelated")).content

    async def blind(ctx, task):
        for name in ("look", "look", "muse", "look"):
            result = await ctx.call(name)
        return result.outcome

    agent = Agent(model, tools=[site, muse], strategy=blind, store=tmp_path)
    assert agent.resume(cut_after(agent.run("go"), tmp_path, "tool_result")).answer == "error"


def test_a_click_that_was_cut_short_pauses_before_the_loss_is_told(tmp_path):
    site, replies = Site(), [act("click", target="pay"), DONE, DONE]
    agent = Agent(Script(*replies), tools=[site], strategy="react", store=tmp_path)
    run_id = cut_after(agent.run("go"), tmp_path, "tool_call")
    assert agent.resume(run_id).status == "paused"
    run = agent.resume(run_id, unknown="retry")
    assert (site.clicked, events(run, "tool_result")[0].facts["lost"]) == (["pay"], True)
