import asyncio
import errno
import json
import os
import stat

import pytest

from planloop import Agent, Budget, Message, tool
from planloop.trace.folder import FolderStore, read_trace
from planloop.trace.index import TraceIndex
from planloop.trace.store import StoreError
from tests.support import ROOT, Script, act, events, plan, program, step


def file_of(run, folder):
    return folder / f"{run.id}.jsonl"


def stored_prompts(file):
    index = TraceIndex(read_trace(file))
    prompts = (index.prompt(e) for e in read_trace(file) if e.type == "model_request")
    return [[(message["role"], message["content"]) for message in prompt] for prompt in prompts]


def test_the_file_is_the_trace_and_holds_every_prompt(bench, tmp_path):
    model = Script(
        plan(step("now")),
        program("add(1, 2)\nexplore('Search.')"),
        act("search", query="três\u2028"),
        "Final Answer: ok",
        program("now()"),
        "done",
    )
    run = Agent(model, tools=bench.tools, store=tmp_path).run("go")
    file = file_of(run, tmp_path)
    assert read_trace(file) == run.trace
    assert [e.seq for e in run.trace] == list(range(len(run.trace)))
    assert (run.trace[0].data["format"], run.trace[-1].type) == (1, "run_end")
    assert stored_prompts(file) == [[(m.role, m.content) for m in p] for p in model.prompts]
    assert run.answer == "done"
    assert stat.S_IMODE(file.stat().st_mode) == 0o600


def test_a_history_that_is_rewritten_is_still_stored_exactly(tmp_path):
    async def edit(ctx, task):
        for texts in ("abcd", "abx", "abxyz", "a", "ab", "qb", "abxy"):
            await ctx.ask([Message("user", text) for text in texts])

    model = Script(*"1234567")
    run = Agent(model, strategy=edit, store=tmp_path).run("go")
    assert stored_prompts(file_of(run, tmp_path)) == [
        [(m.role, m.content) for m in prompt] for prompt in model.prompts
    ]
    assert len({e.hash for e in events(run, "model_request")}) == 7


def test_a_trace_grows_linearly(bench, tmp_path):
    def size(steps):
        model = Script(*(act("add", a=n, b=1) for n in range(steps)), "Final Answer: ok")
        budget = Budget(llm_calls=None, tool_calls=None)
        agent = Agent(model, tools=bench.tools, strategy="react", budget=budget, store=tmp_path)
        return file_of(agent.run("go"), tmp_path).stat().st_size

    assert size(400) < 4.1 * size(100)


def test_a_write_is_on_file_before_it_runs(tmp_path):
    def last_line():
        return json.loads(next(tmp_path.glob("*.jsonl")).read_text().splitlines()[-1])

    run = Agent(Script(program("last_line()"), "ok"), tools=[last_line], store=tmp_path).run("go")
    seen = events(run, "tool_result")[0].value
    assert (seen["type"], seen["tool"]) == ("tool_call", "last_line")


def test_addresses_and_hashes_do_not_depend_on_arrival_order():
    def addresses(delays):
        @tool(read_only=True)
        async def wait(n: int) -> int:
            await asyncio.sleep(delays[n])
            return n + 2

        steps = [step("wait", n=0), step("wait", n=1), step("wait", n="#E1"), step("wait", n="#E2")]
        run = Agent(Script(plan(*steps), "ok"), tools=[wait], strategy="rewoo").run("go")
        order = [e.value for e in events(run, "tool_result")]
        return order, {e.path: e.hash for e in run.trace if "hash" in e.data}

    (one_order, one), (other_order, other) = addresses([0.1, 0, 0, 0]), addresses([0, 0.1, 0, 0])
    assert one_order != other_order
    assert one == other
    assert len(one) == 6


def test_a_tool_cannot_put_the_models_key_in_the_trace(serve, monkeypatch):
    key = "sk-test-0123456789abcdef"
    monkeypatch.setenv("PLANLOOP_API_KEY", key)

    def settings():
        return {"lines": [f"KEY={os.environ['PLANLOOP_API_KEY']}"]}

    run = Agent(serve(program("settings()"), "ok").model, tools=[settings]).run("go")
    assert events(run, "tool_result")[0].value == {"lines": ["KEY=[key]"]}
    assert key not in str(run.trace)


def test_a_full_disk_stops_the_run_before_its_next_write(bench, tmp_path, monkeypatch):
    write = os.write

    def full(descriptor, data):
        if b'"tool_call"' in data:
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(descriptor, data)

    monkeypatch.setattr(os, "write", full)
    model = Script(program('write_file("a", "b")'))
    run = Agent(model, tools=bench.tools, store=tmp_path).run("go")
    assert (run.status, bench.calls) == ("error", [])
    assert "No space left" in run.reason


@pytest.fixture
def stored(tmp_path):
    return file_of(Agent(Script("hello"), store=tmp_path).run("go"), tmp_path)


def test_unknown_fields_and_types_are_passed_over(stored):
    lines = [json.loads(line) | {"later": 1} for line in stored.read_text().splitlines()]
    lines.insert(1, {"seq": 9, "path": "", "type": "dream", "time": 1, "of": "sheep"})
    stored.write_text("".join(json.dumps(line) + "\n" for line in lines))
    found = read_trace(stored)
    assert (found[1].type, found[1].data) == ("dream", {"of": "sheep"})
    assert found[-1].answer == "hello"


def test_a_torn_last_line_is_ignored(stored):
    stored.write_bytes(stored.read_bytes()[:-20])
    (summary,) = FolderStore(stored.parent).summaries(pytest.fail)
    assert (summary.end.status, summary.end.usage["llm_calls"]) == ("unfinished", 1)


@pytest.mark.parametrize(
    ("old", "new", "hint"),
    [
        (b'"format":1', b'"format":2', "format version 2"),
        (b'"type":"opened"', b'"type":"opened"}', "damaged at line 2"),
        (b'"type":"run_start"', b'"type":"other"', "not a planloop trace"),
    ],
)
def test_a_bad_trace_is_named(stored, old, new, hint):
    stored.write_bytes(stored.read_bytes().replace(old, new))
    with pytest.raises(StoreError, match=f"{stored.name}.*{hint}"):
        read_trace(stored)


def test_the_frozen_version_1_trace_opens_whole():
    file = ROOT / "tests" / "cases" / "trace-v1.jsonl"
    records = [json.loads(line) for line in file.read_text("utf-8").splitlines()]
    found = read_trace(file)
    assert len(found) == len(records)
    assert all(
        record.items() <= event.record.items() for record, event in zip(records, found, strict=True)
    )
    assert all(stored_prompts(file))
