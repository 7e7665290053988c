"""The kinds of reply in chat_replies.jsonl, as the other two APIs would send them."""

import json

import pytest

from planloop import Message
from tests.models.wire import (
    HELLO,
    ask,
    assert_case,
    assert_valid,
    events_of,
    function_call,
    message,
    output_text,
    response,
    says,
    spec,
    sse,
    text,
    tool_use,
)
from tests.support import cases

CHAT = {case["kind"]: case for case in cases("chat_replies.jsonl")}
REASONING = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "c2VjcmV0"}
THINKING = {"type": "thinking", "thinking": "The date comes first.", "signature": "c2lnbmVk"}
REDACTED = {"type": "redacted_thinking", "data": "aGlkZGVu"}
CUT = '{"path": "s.txt", "content": "Once upon'
NOW = {"calls": [{"tool": "now", "args": {}}]}


def like(kind, reply, **more):
    return reply | {"kind": kind, "expect": CHAT[kind]["expect"]} | more


def same_text(api, kind):
    return like(kind, says(api, CHAT[kind]["body"]["choices"][0]["message"]["content"]))


def incomplete(reason, *items):
    return response(*items, status="incomplete", incomplete_details={"reason": reason})


def failure(status, kind, said, **more):
    body = {"type": "error", "error": {"type": kind, "message": said} | more}
    return {"status": status, "body": body}


def replies_of(api, call, whole):
    """The kinds that differ between the two APIs only in how a call is written."""
    return [
        like("empty-arguments", whole(call("now", ""))),
        like("object-arguments", whole(call("add", {"a": 2, "b": 3}))),
        like("missing-ids", whole(call("search", '{"query": "oak"}', None), call("now", "{}", ""))),
        same_text(api, "call-as-whole-content"),
        same_text(api, "call-quoted-in-prose"),
        like("missing-required-argument", whole(call("add", '{"a": 1}'))),
        like("unknown-tool", whole(call("to French.v2", '{"text": "hi"}'))),
        like(
            "stream-interleaved-usage-tail",
            whole(call("add", '{"a": 6, "b": 7}'), call("search", '{"query": "fir"}')),
        ),
    ]


RESPONSES = [
    *replies_of("responses", function_call, response),
    like(
        "reasoning-content",
        response(REASONING, output_text("Hm.", phase="commentary"), function_call("now", "{}")),
        echo=[json.dumps(REASONING), '"phase": "commentary"'],
    ),
    like("no-usage-empty-call-list", response(output_text("Nine."), usage=None)),
    like("length-mid-arguments", incomplete("max_output_tokens", function_call("write_file", CUT))),
    like("length-mid-arguments", incomplete("max_output_tokens", REASONING)),
    like("content-filter", incomplete("content_filter")),
    like("empty-choices", response()),
    like("200-with-passing-error", response(status="failed", error={"code": "server_error"})),
    like("400-context", response(status="failed", error={"code": "context_length_exceeded"})),
    response(status="failed", error={"code": "invalid_prompt", "message": "No."})
    | {"kind": "failed-for-good", "expect": {"fail": "rejected"}},
    response(output_text("", content=[{"type": "refusal", "refusal": "I will not."}]))
    | {"kind": "refusal", "expect": {"fail": "refused: I will not."}},
]
ANTHROPIC = [
    *replies_of("anthropic", tool_use, message),
    like(
        "reasoning-content",
        message(THINKING, REDACTED, text("\n"), tool_use("now", {})),
        echo=[json.dumps([THINKING, REDACTED, tool_use("now", {})])],
    ),
    like("no-usage-empty-call-list", message(text("Nine."), usage=None)),
    like("length-mid-arguments", message(tool_use("write_file", CUT), stop_reason="max_tokens")),
    like("content-filter", message(stop_reason="refusal"), expect={"fail": "refused"}),
    like("empty-choices", message(stop_reason=None)),
    like("400-context", message(text("So"), stop_reason="model_context_window_exceeded")),
    message() | {"kind": "empty-turn", "expect": {"reprompt": True}},
    message(tool_use("now", {}), stop_reason="schema_enforcement_failed")
    | {"kind": "schema-failed", "expect": {"retry": True}},
]
WHOLE = [("responses", case) for case in RESPONSES] + [("anthropic", case) for case in ANTHROPIC]


def midway(api, *ending):
    return like("stream-error-midway", sse(*events_of(api, says(api, "The total"))[:4], *ending))


HTTP = ("200-with-passing-error", "429-retry-after", "429-no-credit", "502-html", "400-context")
BUSY = failure(529, "overloaded_error", "Overloaded")
SPENT = {"details": {"error_code": "enforced_spend_limit_reached"}}
FAULTS = [
    *(("responses", CHAT[kind]) for kind in HTTP),
    ("responses", midway("responses", {"type": "error", "code": "server_error", "message": "Oh"})),
    ("responses", midway("responses")),
    ("anthropic", CHAT["502-html"]),
    ("anthropic", CHAT["429-retry-after"] | failure(429, "rate_limit_error", "Slow down")),
    ("anthropic", like("200-with-passing-error", BUSY | {"status": 200})),
    ("anthropic", like("429-no-credit", failure(429, "rate_limit_error", "Spent", **SPENT))),
    ("anthropic", like("429-no-credit", failure(400, "x", "Your credit balance is too low"))),
    ("anthropic", like("400-context", failure(400, "x", "prompt is too long: 9 tokens > 8"))),
    ("anthropic", midway("anthropic", BUSY["body"])),
    ("anthropic", midway("anthropic")),
]


def name(value):
    return value if isinstance(value, str) else value["kind"]


@pytest.mark.parametrize(("api", "case"), WHOLE + FAULTS, ids=name)
def test_the_cases(api, case, serve, bench):
    assert_case(api, case, serve, bench)


@pytest.mark.parametrize(("api", "case"), WHOLE, ids=name)
def test_the_cases_streamed(api, case, serve, bench):
    assert_case(api, case | sse(*events_of(api, case)), serve, bench)


def test_the_final_answer_takes_the_commentarys_place(serve):
    reply = response(output_text("Hm", phase="commentary"), output_text("42", phase="final_answer"))
    model, pieces = spec("responses", serve(sse(*events_of("responses", reply)))), []
    assert ask(model, on_text=lambda *piece: pieces.append(piece)).message.content == "42"
    assert pieces == [(0, "H"), (1, "m"), (0, "4"), (1, "2")]


@pytest.mark.parametrize(
    ("api", "reply", "kept"),
    [
        ("responses", response(REASONING, output_text("one two")), False),
        ("anthropic", message(THINKING, text("one two")), True),
    ],
)
def test_a_reply_that_a_strategy_edited_is_sent_as_edited(serve, api, reply, kept):
    server = serve(reply)
    edited = Message("assistant", "one", opaque=ask(spec(api, server)).message.opaque)
    ask(spec(api, server), [*HELLO, edited, *HELLO])
    sent = json.dumps(server.requests[1])
    assert_valid(api, server.requests[1])
    assert '"one"' in sent
    assert "one two" not in sent
    assert ("c2" in sent) == kept
