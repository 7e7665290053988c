import socket
from dataclasses import replace

import pytest

from planloop import Budget, Message, Model
from planloop.core.model import Reply, Request
from planloop.core.tools import make_tool
from planloop.models.counts import CountCheck
from tests.models.wire import HELLO, KEY, ask, assert_case, assert_valid, react, sse
from tests.support import PNG, cases, completion, events


@pytest.mark.parametrize("case", cases("chat_replies.jsonl"), ids=lambda case: case["kind"])
def test_the_cases(case, serve, bench):
    assert_case("chat", case, serve, bench)


def test_streamed_reasoning_goes_back_as_whole_blocks(serve):
    kind = {"type": "reasoning.text", "index": 0}
    pieces = [kind | {"text": "Fir"}, kind | {"text": "st."}, kind | {"signature": "c2ln"}]
    chunks = [{"choices": [{"delta": {"reasoning_details": [piece]}}]} for piece in pieces]
    last = {"choices": [{"delta": {"content": "hi"}, "finish_reason": "stop"}]}
    server = serve(sse(*chunks, last))
    ask(server.model, [*HELLO, ask(server.model).message, Message("user", "more")])
    sent = server.requests[1]["messages"][1]["reasoning_details"]
    assert sent == [kind | {"text": "First.", "signature": "c2ln"}]


def test_a_history_with_images_repeated_ids_and_broken_arguments_stays_valid(serve):
    def look():
        return PNG

    broken = completion(calls=[("look", {})])
    broken["body"]["choices"][0]["message"]["tool_calls"][0]["function"]["arguments"] = '{"a": '
    server = serve(completion(calls=[("look", {})]), broken, completion(""), "done")
    run = react(server.model, [look])
    assert (run.answer, run.usage.tool_calls) == ("done", 1)
    assert_valid("chat", server.requests[-1])


def test_only_the_users_parameters_are_sent(serve):
    server = serve("hi")
    react(Model(server.model, params={"temperature": 0}))
    assert server.requests[0].keys() == {"model", "messages", "temperature"}
    assert "authorization" not in server.headers[0]


def test_usage_and_cost(serve):
    reply = completion("hi", usage=(1000, 100))
    reply["body"]["usage"]["prompt_tokens_details"] = {"cached_tokens": 800}
    usage = react(Model(serve(reply).model, price={"input": 2, "output": 10, "cached": 1})).usage
    assert (usage.input_tokens, usage.cached_tokens, usage.output_tokens) == (1000, 800, 100)
    assert usage.usd == pytest.approx(0.0022)


def test_what_was_not_reported_is_none(serve):
    usage = react(Model(serve(completion("hi", usage=None)).model, price=(1, 1))).usage
    assert (usage.input_tokens, usage.cached_tokens, usage.output_tokens, usage.usd) == (None,) * 4


@pytest.mark.parametrize("status", [401, 200])
def test_the_key_is_sent_and_is_in_no_trace_or_reason(serve, monkeypatch, tmp_path, status):
    monkeypatch.setenv("PLANLOOP_API_KEY", f"{KEY}\n")
    server = serve(
        {"status": status, "body": {"error": {"code": 401, "message": f"Bad key {KEY}"}}}
    )
    run = react(server.model, store=tmp_path)
    assert server.headers[0]["authorization"] == f"Bearer {KEY}"
    assert (run.status, len(server.requests)) == ("error", 1)
    assert "API key" in run.reason
    assert KEY not in (tmp_path / f"{run.id}.jsonl").read_text()


@pytest.mark.parametrize(
    "fault",
    [
        {"hang_up": True},
        {"body": "not json"},
        {"body": {"choices": [{"message": 5}]}},
        {"status": 500},
    ],
)
def test_a_passing_fault_is_tried_four_times(serve, fault):
    server = serve(fault)
    run = react(server.model)
    assert (run.status, len(server.requests)) == ("error", 4)


def test_a_wait_stays_inside_the_time_budget(serve):
    server = serve({"status": 429, "headers": {"retry-after": "100"}})
    assert react(server.model, budget=Budget(seconds=0.5)).status == "budget"


def test_a_redirect_is_not_followed(serve):
    elsewhere = serve("hi")
    location = f"http://127.0.0.1:{elsewhere.server_port}/v1/chat/completions"
    run = react(serve({"status": 307, "headers": {"location": location}}).model)
    assert (run.status, elsewhere.requests) == ("error", [])


def test_a_server_that_is_down_is_named(serve):
    with socket.socket() as unlistened:
        unlistened.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unlistened.getsockname()[1]}"
        run = react(f"chat:m@http://{address}/v1")
    assert run.status == "error"
    assert f"{address} could not be reached" in run.reason


@pytest.mark.parametrize(("tokens", "warned"), [(40, True), (300, False)])
def test_a_server_that_drops_the_tools_draws_a_warning(serve, bench, tokens, warned):
    run = react(serve(completion("hi", usage=(tokens, 1))).model, bench.tools)
    assert any("protocol" in event.text for event in events(run, "warning")) == warned


@pytest.mark.parametrize(("tokens", "warned"), [(1030, True), (1700, False)])
def test_a_picture_does_not_hide_that_the_tools_were_dropped(tokens, warned):
    def tool(query: str) -> str: ...

    tools = [replace(make_tool(tool), description="word " * 900)]
    request, warnings = Request(messages=[Message("user", "Look.", images=(b"",))], tools=tools), []
    CountCheck(warnings.append).check(
        request, Reply(message=Message("assistant", "hi"), input_tokens=tokens)
    )
    assert bool(warnings) == warned


@pytest.mark.parametrize("ending", ["/v1/", "/v1/chat/completions"])
def test_addresses_as_people_paste_them(serve, ending):
    server = serve("hi")
    react(f"chat:@org/m:7b@http://127.0.0.1:{server.server_port}{ending}")
    assert (server.paths, server.requests[0]["model"]) == (["/v1/chat/completions"], "@org/m:7b")


@pytest.mark.parametrize(
    ("spec", "options", "hint"),
    [
        ("gpt", {}, "chat:NAME@BASE_URL"),
        ("chat:m", {}, "chat:NAME@BASE_URL"),
        ("chat:m@http://me:secret@127.0.0.1/v1", {}, "PLANLOOP_API_KEY"),
        ("chat:m@http://127.0.0.1/v1", {"api_key": "a\nb"}, "line break"),
        ("chat:m@http://127.0.0.1/v1", {"params": {"messages": []}}, "set by planloop"),
        ("human", {"price": {"input": 1}}, "million tokens"),
        ("local:missing.gguf", {}, "no model file"),
        ("local:not a repo", {}, "HUB/REPO"),
    ],
)
def test_a_badly_named_model_is_refused_at_once(spec, options, hint):
    with pytest.raises(ValueError, match=hint):
        Model(spec, **options)
