import asyncio
import json
import subprocess
import sys

import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.sdk.trace.sampling import Decision, StaticSampler
from opentelemetry.semconv._incubating.attributes import gen_ai_attributes
from opentelemetry.trace import SpanKind, StatusCode

from planloop import Agent, Model, ToolError, tool
from planloop.runtime.recorder import with_spans
from planloop.trace.spans import CAPTURE_VARIABLE
from tests.support import ROOT, Script, act, completion, program
from tests.viewer.support import TOOLS, frozen_run, program_run, react_run


@pytest.fixture
def provider(monkeypatch):
    # The global provider can be set only once in a process.
    provider = TracerProvider(shutdown_on_exit=False)
    monkeypatch.setattr(trace, "get_tracer_provider", lambda: provider)
    monkeypatch.delenv(CAPTURE_VARIABLE, raising=False)
    return provider


@pytest.fixture
def spans(provider, caplog):
    exporter = InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    yield lambda: sorted(exporter.get_finished_spans(), key=lambda span: span.start_time)
    said = caplog.get_records("call")
    assert [record.message for record in said if record.name.startswith("opentelemetry")] == []


def tree(spans, parent=None):
    """Each span's name, then a list of those inside it."""
    found = []
    for span in spans:
        if (span.parent and span.parent.span_id) == parent:
            found += filter(None, [span.name, tree(spans, span.context.span_id)])
    return found


def test_a_run_follows_the_conventions(spans, serve):
    server = serve(completion(calls=[("price", {"product": "lamp"})]), "30")
    model = Model(server.model, params={"temperature": 0.5, "max_tokens": 99}, price=(1, 5))
    run = Agent(model, tools=TOOLS, strategy="react").run("Price a lamp", check=lambda _: True)
    assert tree(spans()) == ["invoke_agent", ["chat m", "execute_tool price", "chat m"]]
    whole, chat, call, _ = spans()
    assert [span.kind for span in (whole, chat)] == [SpanKind.INTERNAL, SpanKind.CLIENT]
    assert dict(chat.attributes) == {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "openai",
        "gen_ai.conversation.id": run.id,
        "gen_ai.request.model": "m",
        "gen_ai.request.temperature": 0.5,
        "gen_ai.request.max_tokens": 99,
        "gen_ai.response.finish_reasons": ("tool_call",),
        "gen_ai.usage.input_tokens": 300,
        "gen_ai.usage.output_tokens": 10,
        "server.address": "127.0.0.1",
        "server.port": server.server_port,
        "planloop.purpose": "step",
        "planloop.path": "0",
        "planloop.usd": pytest.approx(0.00035),
    }
    assert call.attributes["gen_ai.tool.name"] == "price"
    names = ("gen_ai.usage.input_tokens", "planloop.status", "planloop.verdict")
    assert [whole.attributes[name] for name in names] == [600, "finished", "pass"]
    assert whole.start_time <= chat.start_time <= chat.end_time <= call.start_time <= whole.end_time


def test_content_stays_out_by_default(spans, serve):
    def fail(text: str):
        raise ValueError(text)

    def refuse(text: str):
        raise ToolError(text, kind=f"a {text}")

    sources = ("secret()", "print('secret')\nfail('secret')", "refuse('secret')")
    replies = [*map(program, sources), "INFEASIBLE: secret"]
    Agent(Script(*replies), tools=[fail, refuse], instructions="secret").run("secret")
    replies = [act("my secret"), *[act("fail", text="secret")] * 3, "INFEASIBLE: secret"]
    Agent(Script(*replies), tools=[fail], strategy="react").run("secret")
    Agent(serve({"status": 400, "body": "secret"}).model).run("secret")
    Agent(Script("secret")).run("secret")
    assert "secret" not in "".join(span.to_json() for span in spans())
    errors = {
        s.attributes["error.type"] for s in spans() if s.status.status_code == StatusCode.ERROR
    }
    assert errors >= {"exception", "_OTHER", "model_error", "error"}


@pytest.mark.parametrize(
    ("setting", "captures"), [("true", True), ("SPAN_ONLY", True), ("EVENT_ONLY", False)]
)
def test_content_goes_in_when_asked_for(spans, serve, monkeypatch, setting, captures):
    monkeypatch.setenv(CAPTURE_VARIABLE, setting)
    server = serve(completion(calls=[("price", {"product": "lamp"})]), "Thirty \ud800")
    Agent(server.model, tools=TOOLS, strategy="react").run("Price a lamp")
    whole, _, call, chat = (span.attributes for span in spans())
    known = {value for name, value in vars(gen_ai_attributes).items() if name.startswith("GEN_AI")}
    assert {name for name in (*whole, *call, *chat) if name.startswith("gen_ai")} <= known
    assert ("gen_ai.input.messages" in chat) == captures
    if captures:
        _, task, asked, answered = json.loads(chat["gen_ai.input.messages"])
        assert "Price a lamp" in task["parts"][0]["content"]
        assert asked["parts"] == [
            {"type": "tool_call", "id": "c0", "name": "price", "arguments": {"product": "lamp"}}
        ]
        assert answered["parts"] == [{"type": "tool_call_response", "id": "c0", "response": "30"}]
        (reply,) = json.loads(chat["gen_ai.output.messages"].encode())
        assert reply["parts"] == [{"type": "text", "content": "Thirty \ud800"}]
        assert call["gen_ai.tool.call.result"] == "30"


def test_a_programs_calls_have_their_lines_effects_and_kinds_of_error(spans):
    source = "import time\npay(1)\ntime.sleep(0.01)\npay(9)"
    program_run(None, program(source), program("pay(212)"), "No.")
    names = ("planloop.program", "planloop.line", "planloop.effect", "error.type")
    calls = [span.attributes for span in spans() if span.name == "execute_tool pay"]
    assert [tuple(map(call.get, names)) for call in calls] == [
        (1, 2, "done", None),
        (1, 4, "none", "not_found"),
        (2, 1, "unknown", "exception"),
    ]
    noted = [(event.name, dict(event.attributes)) for event in spans()[0].events]
    ended = {"planloop.number": 1, "planloop.state": "raised", "planloop.line": 4}
    assert noted[0] == ("planloop.program", {"planloop.number": 1})
    assert ("planloop.sample", {"planloop.source": "sleep", "planloop.seconds": 0.01}) in noted
    assert ended.items() <= next(f for name, f in noted if name == "planloop.program_end").items()


def test_plans_and_repairs_are_span_events(spans, tmp_path):
    listen = with_spans(None)
    for event in frozen_run(tmp_path).trace:
        listen(event)
    assert [(event.name, dict(event.attributes)) for event in spans()[0].events] == [
        ("planloop.plan", {"planloop.number": 1}),
        ("planloop.repair_start", {"planloop.step": "E2"}),
        ("planloop.repair_end", {"planloop.step": "E2", "planloop.repaired": True}),
    ]


def test_spans_nest_with_the_programs_own(spans, provider):
    tracer = provider.get_tracer("test")

    @tool(read_only=True)
    def fetch(name: str) -> str:
        with tracer.start_as_current_span(name):
            return name

    inner = Agent(Script(program("parallel(fetch('a'), fetch('b'))"), "ab"), tools=[fetch])
    outer = Agent(Script(program("agent('Fetch')"), "ab"), tools=[inner.as_tool()])
    with tracer.start_as_current_span("request"):
        outer.run("Go")
    fetches = ["execute_tool fetch", ["a"], "execute_tool fetch", ["b"]]
    helper = ["execute_tool agent", ["invoke_agent", ["chat Script", *fetches, "chat Script"]]]
    assert tree(spans()) == ["request", ["invoke_agent", ["chat Script", *helper, "chat Script"]]]


async def test_calls_that_are_cut_short_are_ended(spans):
    both = asyncio.Barrier(3)

    @tool(read_only=True)
    async def hang(n: int):
        await both.wait()
        await asyncio.sleep(60)

    agent = Agent(Script(program("parallel(hang(1), hang(2))")), tools=[hang])

    async def run():
        try:
            await agent.arun("Hang")
        except asyncio.CancelledError:
            return trace.get_current_span()

    task = asyncio.create_task(run())
    await both.wait()
    task.cancel()
    assert await task is trace.INVALID_SPAN
    whole, _, *calls = spans()
    assert whole.attributes["planloop.status"] == "cancelled"
    assert [call.attributes["planloop.outcome"] for call in calls] == ["cut_short"] * 2
    assert [call.attributes["planloop.effect"] for call in calls] == ["none"] * 2


def test_a_resume_makes_spans_for_what_is_new_and_a_replay_none(spans, monkeypatch, tmp_path):
    monkeypatch.setenv(CAPTURE_VARIABLE, "true")
    model = Script(act("order", product="lamp"), "Final Answer: done")
    agent = Agent(model, tools=TOOLS, strategy="react", approve=lambda _: "pause", store=tmp_path)
    run = agent.resume(agent.run("Order a lamp").id, approve=True)
    assert agent.replay(run.id).answer == "done"
    assert tree(spans()) == [
        *("invoke_agent", ["chat Script"]),
        *("invoke_agent", ["execute_tool order", "chat Script"]),
    ]
    assert "Order a lamp" in spans()[-1].attributes["gen_ai.input.messages"]


def test_a_broken_sampler_does_not_end_the_run(provider, caplog):
    class Broken(StaticSampler):
        def should_sample(self, *args, **kwargs):
            raise OSError("no collector")

    provider.sampler = Broken(Decision.DROP)
    assert react_run(None, "kettle").verdict == "pass"
    assert caplog.messages.count("A span could not be made: OSError: no collector") == 1


def test_nothing_is_imported_until_a_provider_is_set():
    program = """
import sys
from planloop import Agent
run = lambda: Agent(lambda messages: "Final Answer: 1", strategy="react").run("One")
run()
assert not [name for name in sys.modules if name.startswith("opentelemetry")]
from opentelemetry import trace
run()
assert "planloop.trace.spans" not in sys.modules
exec(sys.argv[1])
run()
"""
    setting_up = (
        (ROOT / "docs" / "export.md").read_text("utf-8").split("```python\n")[1].split("```")[0]
    )
    done = subprocess.run(
        [sys.executable, "-c", program, setting_up], capture_output=True, text=True
    )
    assert (done.stderr, done.stdout.count('"name": "invoke_agent"')) == ("", 1)
