import gc
import itertools
import json
import tracemalloc

import pytest

from planloop import Agent, Budget, Model, ReAct, ToolResult, tool
from planloop.strategies.context_window import shared_out
from tests.support import PNG, Script, act, completion, events, plan, step

NO_LIMITS = Budget(llm_calls=None, tool_calls=None)
OVERFLOW = {
    "status": 400,
    "body": {"error": {"code": "context_length_exceeded", "message": "Long."}},
}


@tool(read_only=True)
def page(n: int) -> str:
    return f"page {n}: " + "words " * 150


class Reader:
    """Reads pages one by one, and writes a summary when it is asked for one."""

    def __init__(self, pages, name="page"):
        self.replies = iter([*(act(name, n=n) for n in range(pages)), "Final Answer: read"])
        self.summaries = itertools.count(1)
        self.prompts = []

    async def __call__(self, messages):
        if "Summarise those steps" in messages[-1].content:
            return f"summary {next(self.summaries)}"
        self.prompts.append(messages)
        return next(self.replies)


def test_a_filling_context_is_compacted_and_otherwise_only_appended_to():
    model = Reader(40)
    agent = Agent(
        Model(model, context_tokens=4000), tools=[page], strategy="react", budget=NO_LIMITS
    )
    run = agent.run("the task")
    compactions = len(events(run, "compaction"))
    pairs = list(itertools.pairwise(model.prompts))
    fresh = [(n, new) for n, (old, new) in enumerate(pairs) if new[: len(old)] != old]
    assert (run.answer, run.usage.tool_calls) == ("read", 40)
    assert 2 <= len(fresh) == compactions <= 6
    assert run.usage.llm_calls == 41 + compactions
    assert max(sum(len(m.content) for m in prompt) for prompt in model.prompts) < 4000 * 3
    for number, (last_page, prompt) in enumerate(fresh, 1):
        assert all(
            t in prompt[-1].content for t in ("the task", f"summary {number}", f"page {last_page}:")
        )


def test_the_providers_word_brings_a_fresh_history_without_signed_blocks(serve):
    steps = [completion(calls=[("page", {"n": n})]) for n in range(5)]
    for one in steps:
        one["body"]["choices"][0]["message"]["reasoning_content"] = "signed"
    server = serve(*steps, OVERFLOW, "the summary", "read")
    run = Agent(server.model, tools=[page], strategy="react").run("the task")
    refused, summarising, fresh = (json.dumps(r["messages"]) for r in server.requests[5:])
    assert (run.answer, run.usage.tool_calls) == ("read", 5)
    assert max(len(summarising), len(fresh)) < len(refused) * 0.6
    assert all(text in fresh for text in ("the task", "the summary", "page 4"))
    assert "signed" not in fresh
    assert server.requests[-1]["tools"] == server.requests[0]["tools"]


@pytest.mark.parametrize("strategy", ["react", ReAct()])
def test_a_prompt_that_never_fits_ends_as_an_error(serve, strategy):
    server = serve(*(completion(calls=[("page", {"n": n})]) for n in range(3)), OVERFLOW)
    run = Agent(server.model, tools=[page], strategy=strategy).run("go")
    assert run.status == "error"
    assert "context" in run.reason
    assert len(server.requests) < 10


@pytest.mark.parametrize("shown", [{"images": (PNG,)}, {"facts": {"snapshot": True}}])
def test_snapshots_that_pile_up_bring_a_compaction_and_only_the_last_stays(shown):
    def look(n: int):
        return ToolResult(f"view {n}.", **shown)

    model = Reader(12, "look")
    run = Agent(model, tools=[look], strategy="react").run("go")
    assert [e.reason for e in events(run, "compaction")] == ["snapshots have piled up"]
    fresh = model.prompts[9][-1]
    assert [n for n in range(9) if f"view {n}." in fresh.content] == [8]
    assert len(fresh.images) == len(shown.get("images", ()))


def test_a_solver_gets_what_fits_and_short_results_stay_whole(serve, bench):
    steps = [*(step("page", n=n) for n in range(10)), step("add", a=20, b=22)]
    server = serve(plan(*steps), OVERFLOW, "42")
    run = Agent(server.model, tools=[page, bench.add], strategy="rewoo").run("go")
    refused, fitted = (request["messages"][-1]["content"] for request in server.requests[1:])
    assert run.answer == "42"
    assert len(fitted) < len(refused) * 0.6
    assert all(text in fitted for text in ("page 0", "page 9", "= 42"))


def test_a_new_plan_is_asked_for_afresh_when_the_results_do_not_fit():
    model = Script(plan(*(step("page", n=n) for n in [*range(20), "#E1"])), "[]", "done")
    run = Agent(Model(model, context_tokens=2000), tools=[page], strategy="plan-execute").run("go")
    assert run.answer == "done"
    assert [len(prompt) for prompt in model.prompts] == [2] * 3
    assert max(len(prompt[-1].content) for prompt in model.prompts) < 2000 * 3


def test_room_is_shared_out_fairly():
    assert shared_out(["a" * 100, "b" * 5000, "c" * 900], 1100) == [
        "a" * 100,
        "b" * 465 + " [Cut at character 465 of 5000.]",
        "c" * 465 + " [Cut at character 465 of 900.]",
    ]
    assert shared_out(["a" * 100, "b" * 900], 1000) == ["a" * 100, "b" * 900]


def test_a_thousand_steps_keep_the_trace_and_the_memory_linear(bench, tmp_path):
    def cost(steps):
        replies = iter([*(act("add", a=n, b=1) for n in range(steps)), "Final Answer: ok"])

        async def model(messages):
            return next(replies)

        agent = Agent(model, tools=[bench.add], strategy="react", budget=NO_LIMITS, store=tmp_path)
        gc.collect()
        tracemalloc.start()
        run = agent.run("count")
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak, (tmp_path / f"{run.id}.jsonl").stat().st_size

    short, long = cost(250), cost(1000)
    assert long[0] < 4.5 * short[0]
    assert long[1] < 4.1 * short[1]


def test_finished_writes_outlive_a_summary_that_forgets_them():
    def pay(n: int): ...

    model = Reader(60, "pay")
    model.replies = (f"Thought: {'hm ' * 100}\n{reply}" for reply in model.replies)
    agent = Agent(
        Model(model, context_tokens=4000), tools=[pay], strategy="react", budget=NO_LIMITS
    )
    assert events(agent.run("go"), "compaction")
    last = " ".join(message.content for message in model.prompts[-1])
    assert [n for n in range(60) if f"n={n})" not in last and f'"n": {n}}}' not in last] == []


def test_long_instructions_do_not_bring_a_compaction_at_every_step():
    model, tiny = Reader(9), tool(lambda n: n, name="page")
    agent = Agent(
        Model(model, context_tokens=4096),
        tools=[tiny],
        strategy="react",
        instructions="word " * 2000,
    )
    assert agent.run("go").usage.llm_calls == 10


@pytest.mark.parametrize("strategy", ["react", ReAct(last_steps=2)])
def test_images_that_the_model_has_not_seen_are_all_shown(serve, strategy):
    photo = tool(lambda n: PNG + bytes([n]), name="photo", read_only=True)
    server = serve(completion(calls=[("photo", {"n": n}) for n in range(9)]), "seen")
    Agent(server.model, tools=[photo], strategy=strategy).run("go")
    assert json.dumps(server.requests[1]).count("data:image/png") == 9


@pytest.mark.parametrize("strategy", ["react", ReAct()])
def test_one_result_that_overflows_is_cut_and_can_be_read_on(serve, strategy):
    server = serve(completion(calls=[("page", {"n": 1})]), OVERFLOW, "read")
    assert Agent(server.model, tools=[page], strategy=strategy).run("go").answer == "read"
    assert "To read on, call read_more" in server.requests[-1]["messages"][-1]["content"]


def test_an_overflow_in_an_extract_fails_only_that_step(serve):
    first = plan(step("page", n=1), step("extract", source="#E1", question="What?"))
    server = serve(first, *[OVERFLOW] * 4, "[]", "done")
    assert Agent(server.model, tools=[page], strategy="plan-execute").run("go").answer == "done"
