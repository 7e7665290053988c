import pytest

from planloop import Agent, ToolError, tool
from planloop.trace import events
from planloop.trace.index import CallSite, TraceIndex, error_kind_of
from tests.support import Script, act, program


def index_of(*trace):
    for seq, event in enumerate(trace):
        event.seq = seq
    return TraceIndex(trace)


def called(path, **fields):
    usual = {"hash": "a", "tool": "pay", "args": {}, "read_only": False, "counted": True}
    return events.ToolCalled(path=path, **usual | fields)


def returned(path, **fields):
    usual = {"tool": "pay", "outcome": "ok", "value": [1], "text": None, "images": [], "facts": {}}
    return events.ToolReturned(path=path, seconds=0, **usual | fields)


@tool(read_only=True)
def price(item: str) -> int:
    if item == "rug":
        raise ToolError("No rugs.", kind="not_found")
    return len(item)


def test_results_go_to_their_calls_in_whatever_order_they_come():
    index = index_of(*map(called, ("0.0", "0.1", "0.2")), returned("0.2"), returned("0.0"))
    assert [(call.seq, result.seq) for call, result in index.finished()] == [(2, 3), (0, 4)]
    assert [use.seqs for use in index.tool_uses] == [[0, 4], [1], [2, 3]]
    assert (index.model_call("0.0"), index.tool_use("9")) == (None, None)


def test_a_result_with_no_call_is_passed_over():
    assert index_of(returned("0")).finished() == []


def test_a_retry_keeps_the_attempt_that_was_cut_short():
    refused = returned("0", outcome="error", effect="none")
    index = index_of(called("0"), called("0", counted=False), refused)
    assert [use.effect for use in index.tool_uses] == ["unknown", "none"]
    assert (index.calls["0"].seqs, index.calls["0"].counted) == ([0, 2], True)


def test_another_call_at_the_same_address_starts_afresh():
    call = index_of(called("0"), called("0", hash="b", counted=False)).calls["0"]
    assert (call.seqs, call.counted) == ([1], False)


@pytest.mark.parametrize(
    ("call", "result", "effect", "kind"),
    [
        ({}, None, "unknown", None),
        ({"read_only": True}, None, "none", None),
        ({"counted": False}, None, "none", None),
        ({}, {}, "done", None),
        ({}, {"facts": {"skipped": True}}, "unknown", None),
        ({}, {"outcome": "error"}, "unknown", "tool_error"),
        ({}, {"outcome": "error", "facts": {"timed_out": True}}, "unknown", "timeout"),
        ({}, {"outcome": "error", "facts": {"refused": True}}, "none", "refused"),
        ({"counted": False}, {"outcome": "error", "facts": {"denied": True}}, "none", "denied"),
        ({}, {"outcome": "error", "effect": "none", "error_kind": "busy"}, "none", "busy"),
    ],
)
def test_an_effect_and_a_kind_are_worked_out_where_none_is_recorded(call, result, effect, kind):
    answers = [] if result is None else [returned("0", **result)]
    (use,) = index_of(called("0", **call), *answers).tool_uses
    assert (use.effect, use.answer and error_kind_of(use.answer)) == (effect, kind)


def test_a_result_is_a_copy():
    (use,) = index_of(called("0"), returned("0")).tool_uses
    use.result().value.clear()
    assert use.result().value == [1]


def test_inside_holds_calls_at_any_depth_and_no_neighbour():
    paths = ["1", "1/0", "1/0/0.1", "10", "10/0"]
    index = index_of(*map(called, paths))
    found = {path: [call.path for call in index.inside(path)] for path in ("", "1", "10/0")}
    assert found == {"": paths, "1": ["1/0", "1/0/0.1"], "10/0": []}


def test_a_call_waits_until_it_starts(tmp_path):
    model = Script(program("pay()"), "Paid.")
    pay = tool(lambda: None, name="pay")
    agent = Agent(model, tools=[pay], approve=lambda _: "pause", store=tmp_path)
    paused = agent.run("Pay")
    index = TraceIndex(paused.trace)
    assert [(call.tool, call.line) for call in index.waiting.values()] == [("pay", 1)]
    assert (index.tool_uses, index.question.tool) == ([], "pay")
    for event in agent.resume(paused.id, approve=True).trace[len(paused.trace) :]:
        index.take(event)
    assert (index.waiting, [use.effect for use in index.tool_uses]) == ({}, ["done"])


def test_each_prompt_is_put_back_together():
    model = Script(act("price", item="lamp"), act("price", item="rug"), "Final Answer: 4")
    trace = Agent(model, tools=[price], strategy="react").run("Price them").trace
    index = TraceIndex(trace)
    requests = [event for event in trace if isinstance(event, events.ModelRequested)]
    prompts = [index.prompt(request) for request in requests]
    assert [len(prompt) for prompt in prompts] == [2, 4, 6]
    assert [prompt[-1]["content"] for prompt in prompts] == [model.last(n) for n in range(3)]
    with pytest.raises(KeyError):
        TraceIndex(trace[requests[1].seq :]).prompt(requests[2])


def test_a_call_has_the_site_at_which_it_was_written():
    first = program("def cost(item):\n    return price(item)\ncost('pen')\ncost('rug')")
    second = program("cost('lamp')\nfinish(price('mat'))")
    index = TraceIndex(Agent(Script(first, second), tools=[price]).run("Price them").trace)
    one, two = index.programs
    assert [found.end.state for found in index.programs.values()] == ["raised", "finished"]
    sites = [index.site_of(use.start) for use in index.tool_uses]
    assert sites == [CallSite(one, 2, "price")] * 3 + [CallSite(two, 2, "price")]
    assert index.running_at("9") is None
