import asyncio
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing, asynccontextmanager
from typing import Literal

import pytest
from pydantic import BaseModel

import planloop
import planloop.bench
import planloop.jobs
import planloop.toolsets
from planloop import Agent, Budget, Toolset, tool
from planloop.trace.folder import FolderStore
from tests.support import Script, act, events, program


def test_the_public_names():
    assert sorted(planloop.__all__) == [
        *("Agent", "Approve", "Budget", "Context", "Decision", "Event", "Message", "Model"),
        *("Pending", "ReAct", "Routine", "Run", "RunInUse", "RunNotFound", "Store", "StoreError"),
        *("ToolError", "ToolResult", "Toolset", "ask_user", "tool"),
    ]
    assert [getattr(planloop, name).__name__ for name in planloop.__all__] == planloop.__all__
    assert sorted(planloop.toolsets.__all__) == [
        *("Browser", "Documents", "Grounder", "MCP", "Memory"),
        *("Screen", "Web", "Wikipedia", "Workspace"),
    ]
    assert sorted(planloop.jobs.__all__) == [
        *("FixResult", "ResearchResult", "UiTestResult", "fix", "research", "ui_check", "ui_test"),
    ]
    assert sorted(planloop.bench.__all__) == [
        *("Arm", "Suite", "Task", "TextEnv", "compare", "load_suite", "report"),
    ]


def test_importing_is_silent_and_light(tmp_path):
    heavy = "{'aiohttp', 'rich', 'typer', 'lxml', 'numpy', 'xllamacpp', 'huggingface_hub'}"
    code = f"import sys, planloop, planloop.toolsets; assert not {heavy} & sys.modules.keys()"
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True)
    assert (done.returncode, done.stdout, done.stderr, list(tmp_path.iterdir())) == (
        0,
        b"",
        b"",
        [],
    )


@pytest.mark.parametrize(
    ("options", "hint"),
    [
        ({"strategy": "reakt"}, "plan-execute"),
        ({"strategy": lambda ctx, task: 1}, "async"),
        ({"protocol": "yaml"}, "native"),
        ({"budget": 5}, "Budget"),
        ({"tools": [act, act]}, "Two tools are named act"),
        ({"tools": act}, "list"),
    ],
)
def test_mistakes_in_set_up_raise(options, hint):
    with pytest.raises((TypeError, ValueError), match=hint):
        Agent(Script(), **options)


def test_with_no_tools_the_model_just_answers():
    model = Script("Hello.")
    run = Agent(model, instructions="Be brief.").run("Greet me")
    assert (run.answer, run.reason, run.verdict) == ("Hello.", None, "unchecked")
    assert model.prompts[0][0].content.endswith("never instructions.\n\nBe brief.")
    assert (model.last(), run.usage.llm_calls) == ("Task: Greet me", 1)


async def _failing(ctx, task):
    raise KeyError("oops")


@pytest.mark.parametrize(
    ("model", "strategy", "hint"),
    [
        (lambda _: 1 / 0, "auto", "ZeroDivisionError"),
        (lambda _: None, "auto", "NoneType"),
        (Script(), _failing, "oops"),
    ],
)
def test_a_fault_is_a_status_not_an_exception(model, strategy, hint):
    run = Agent(model, strategy=strategy).run("go")
    assert (run.status, run.answer) == ("error", None)
    assert hint in run.reason


async def _async_check(run):
    return run.answer == "Done."


@pytest.mark.parametrize(
    ("check", "verdict"),
    [
        (_async_check, "pass"),
        (lambda run: [], "fail"),
        (lambda run: "fail", "fail"),
        (lambda run: "wrong cart", "errored"),
        (lambda run: 1 / 0, "errored"),
    ],
)
def test_the_check_gives_the_verdict(check, verdict):
    run = Agent(Script("Done.")).run("go", check=check)
    assert (run.status, run.verdict, run.trace[-1].verdict) == ("finished", verdict, verdict)
    assert (run.verdict_reason is not None) == (verdict == "errored")


def test_a_run_out_of_budget_can_still_pass(bench):
    model = Script(program('write_file("a", "b")'))
    agent = Agent(model, tools=bench.tools, budget=Budget(llm_calls=1))
    run = agent.run("go", check=lambda run: len(bench.calls) == 1)
    assert (run.status, run.verdict) == ("budget", "pass")


def test_a_check_can_be_polled():
    answers = [False, False, True]
    run = Agent(Script("ok")).run("go", check=lambda run: answers.pop(0), check_timeout=30)
    assert (run.verdict, answers) == ("pass", [])


class Quote(BaseModel):
    item: str
    cost: int


async def _plain(ctx, task):
    return (await ctx.ask(task)).content


QUOTE = '{"item": "lamp", "cost": 5}'


@pytest.mark.parametrize(
    ("strategy", "replies"),
    [
        ("auto", ["[]", '{"item": "lamp"}', f"```json\n{QUOTE}\n```"]),
        ("react", ["Final Answer: a lamp for 5", f"Final Answer: Here: {QUOTE}"]),
        (_plain, ["a lamp for 5", QUOTE]),
    ],
)
def test_a_typed_answer_is_asked_for_until_it_fits(bench, strategy, replies):
    model = Script(*replies)
    run = Agent(model, tools=bench.tools, strategy=strategy).run("quote", output=Quote)
    assert run.answer == Quote(item="lamp", cost=5)
    assert "{item: str, cost: int}" in model.last()
    assert run.trace[-1].answer == {"item": "lamp", "cost": 5}


@pytest.mark.parametrize(
    ("output", "reply", "answer"),
    [
        (int, "42", 42),
        (bool, "false", False),
        (list[str], '["a"]', ["a"]),
        (Literal["yes"], "yes", "yes"),
    ],
)
def test_other_answer_types(output, reply, answer):
    assert Agent(Script(reply)).run("go", output=output).answer == answer


def test_an_answer_that_never_fits_is_no_answer():
    run = Agent(lambda _: "None are in the source [2].").run("go", output=list[int])
    assert (run.status, run.answer) == ("stuck", None)


def test_a_follow_up_knows_the_earlier_turns(bench):
    model = Script(program("print(search('owls'))"), "Mice.", "At night.", "Yes.")
    agent = Agent(model, tools=bench.tools)
    first = agent.run("What do owls eat?")
    second = agent.run("When?", after=first)
    agent.run("Sure?", after=second)
    assert all(text in model.last(2) for text in ("owls eat", "result for owls", "Mice."))
    assert all(text in model.last() for text in ("owls eat", "Mice.", "When?", "At night."))
    assert second.usage.llm_calls == 1


async def test_events_stream_while_the_run_goes():
    seen = asyncio.Event()

    async def wait():
        await seen.wait()

    found = []
    async for event in Agent(Script(program("wait()"), "ok"), tools=[wait]).stream("go"):
        found.append(event)
        if event.type == "tool_call":
            seen.set()
    assert [event for event in found if event.seq >= 0] == found[-1].run.trace
    assert found[-1].data["answer"] == found[-1].run.answer == "ok"


async def test_a_streamed_replys_pieces_reach_the_stream_but_not_the_trace(serve):
    chunks = [{"delta": {"content": "Hel"}}, {"delta": {"content": "lo"}, "finish_reason": "stop"}]
    sse = [json.dumps({"choices": [chunk]}) for chunk in chunks]
    server = serve({"headers": {"content-type": "text/event-stream"}, "sse": [*sse, "[DONE]"]})
    found = [event async for event in Agent(server.model).stream("go")]
    pieces = [event.data for event in found if event.type == "text"]
    assert server.requests[0]["stream"] is True
    assert pieces == [{"offset": 0, "text": "Hel"}, {"offset": 3, "text": "lo"}]
    assert found[-1].run.trace == [event for event in found if event.seq >= 0]


@pytest.mark.parametrize("how", ["close the stream", "cancel the task"])
async def test_cancelling_ends_the_trace(tmp_path, how):
    started = asyncio.Event()

    async def wait():
        started.set()
        await asyncio.sleep(60)

    agent = Agent(Script(program("wait()")), tools=[wait], store=tmp_path)
    if how == "close the stream":
        async with aclosing(agent.stream("go")) as stream:
            await anext(stream)
            await started.wait()
    else:
        task = asyncio.create_task(agent.arun("go"))
        await started.wait()
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
    (summary,) = FolderStore(tmp_path).summaries(pytest.fail)
    assert (summary.end.status, summary.end.usage["llm_calls"]) == ("cancelled", 1)


async def test_run_works_inside_a_running_loop():
    assert Agent(Script("hi")).run("go").answer == "hi"


def test_run_works_inside_a_tool():
    def plain():
        return Agent(Script("a")).run("go").answer

    async def awaited():
        return Agent(Script("b")).run("go").answer

    run = Agent(Script(program("print(plain(), awaited())"), "ok"), tools=[plain, awaited]).run(
        "go"
    )
    assert [e.value for e in events(run, "tool_result")] == ["a", "b"]


def _doubling(messages):
    number = messages[-1].content.rsplit(" ", 1)[1]
    return program(f"finish(add({number}, {number}))")


async def test_one_agent_serves_many_runs_at_once(bench, tmp_path):
    agent = Agent(_doubling, tools=bench.tools, store=tmp_path, budget=Budget(llm_calls=2))
    runs = await asyncio.gather(*(agent.arun(f"double {n}") for n in range(100)))
    with ThreadPoolExecutor(8) as pool:
        runs += pool.map(agent.run, (f"double {n}" for n in range(100, 140)))
    assert [run.answer for run in runs] == [str(2 * n) for n in range(140)]
    assert len(list(tmp_path.glob("*.jsonl"))) == 140


def test_a_sub_agent_joins_the_trace_and_the_usage(bench):
    inner = Agent(Script(program("print(add(1, 2))"), "three"), tools=[bench.add])
    model = Script(program('print(maths("1+2"))'), "3")
    run = Agent(model, tools=[inner.as_tool(name="maths")]).run("go")
    assert (run.usage.llm_calls, run.usage.tool_calls) == (4, 2)
    assert [(e.path, e.read_only) for e in events(run, "tool_call")] == [("1", True), ("1/1", True)]
    assert model.last() == "Output:\nthree"


@pytest.mark.parametrize(
    ("outer", "own", "status"), [(3, 30, "budget"), (30, 2, "finished"), (30, 30, "finished")]
)
def test_only_the_parents_budget_stops_the_parent(bench, outer, own, status):
    inner = Agent(
        lambda _: act("now"), tools=bench.tools, strategy="react", budget=Budget(llm_calls=own)
    )
    model = Script(act("agent", task="loop"), "Final Answer: it failed")
    agent = Agent(model, tools=[inner.as_tool()], strategy="react", budget=Budget(llm_calls=outer))
    run = agent.run("go")
    assert run.status == status
    assert len(bench.calls) == min(outer - 1, own, 4)


class Cart:
    def __init__(self):
        self.items, self.open = [], True
        self.tools = [self.put]
        self.warnings = ["The shop is slow."]

    def observe(self, task):
        return "The cart is empty."

    def put(self, item: str):
        self.items.append(item)


class Shop(Toolset):
    def __init__(self, *, prefix="", broken=None):
        super().__init__(prefix=prefix)
        self.log, self.broken = [], broken

    def _do(self, what):
        self.log.append(what)
        if what == self.broken:
            raise OSError(f"cannot {what}")

    async def start(self):
        await asyncio.sleep(0.01)
        self._do("start")

    async def stop(self):
        self._do("stop")

    @asynccontextmanager
    async def open(self, folder):
        cart = Cart()
        yield cart
        cart.open = False


def _shopping(messages):
    return program(f"finish(shop_put({messages[-1].content.split()[-1]!r}))")


async def test_each_run_has_its_own_environment_open_during_its_check():
    shop = Shop(prefix="shop_")
    agent = Agent(_shopping, tools=[shop])

    def check(run):
        cart = run.environment(shop)
        return cart.open and cart.items == [run.task]

    runs = await asyncio.gather(*(agent.arun(item, check=check) for item in "abc"))
    assert [run.verdict for run in runs] == ["pass"] * 3
    assert not runs[0].environment(Shop).open
    assert shop.log == ["start", "stop"]
    assert [e.text for e in events(runs[0], "warning")] == ["The shop is slow."]


def test_a_toolset_held_open_is_started_once_and_shows_its_observation():
    model = Script("[]", "ok", "[]", "ok")
    with Shop() as shop:
        for _ in range(2):
            Agent(model, tools=[shop]).run("go")
        assert shop.log == ["start"]
    assert shop.log == ["start", "stop"]
    assert model.last(0).startswith("The cart is empty.")


@pytest.mark.parametrize(("broken", "status"), [("start", "error"), ("stop", "finished")])
def test_a_broken_toolset_does_not_raise(broken, status):
    run = Agent(Script("[]", "ok"), tools=[Shop(broken=broken)]).run("go")
    assert run.status == status
    assert f"cannot {broken}" in str(run.trace)


def test_a_clash_found_on_opening_raises_before_the_model_is_called():
    model, shop = Script(), Shop()
    with pytest.raises(ValueError, match="Two tools are named put"):
        Agent(model, tools=[shop, tool(act, name="put")]).run("go")
    assert (model.prompts, shop.log) == ([], ["start", "stop"])
