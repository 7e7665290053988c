"""What each API is sent."""

import json

import pytest

from planloop import Message, Model
from planloop.core.messages import ToolCall, image_text
from planloop.models.anthropic import strict_schema
from planloop.util.schemas import closed_object
from tests.models.wire import APIS, HELLO, ask, assert_valid, calls, react, says, spec
from tests.support import PNG

every_api = pytest.mark.parametrize("api", APIS)
SCHEMA = closed_object({"n": {"type": "integer", "minimum": 1}})


def sent(serve, kind, *args, params=None, **options):
    """The one request that this makes."""
    api = kind if kind in APIS else "chat"
    server = serve(says(api, "hi"))
    ask(Model(spec(kind, server), params=params), *args, **options)
    (request,) = server.requests
    assert_valid(api, request)
    return request


@pytest.mark.parametrize(
    ("api", "path", "needed"),
    [
        ("chat", "/v1/chat/completions", {"messages"}),
        ("responses", "/v1/responses", {"input"}),
        ("anthropic", "/v1/messages", {"messages", "max_tokens", "cache_control"}),
    ],
)
def test_only_the_users_parameters_are_added(serve, api, path, needed):
    server = serve(says(api, "hi"))
    params = {"service_tier": "auto", "tool_choice": "auto"}
    ask(Model(spec(api, server), params=params), stop=["Observation:"], grammar="root ::= x")
    assert server.paths == [path]
    assert server.requests[0].keys() == {"model", "service_tier"} | needed


@every_api
def test_a_request_with_every_option_fits_the_sdk(serve, bench, api):
    tools, messages = list(bench.by_name.values()), [Message("system", "Be brief."), *HELLO]
    options = {"schema": SCHEMA, "max_tokens": 99, "on_text": lambda offset, piece: None}
    request = sent(serve, api, messages, tools=tools, **options)
    assert (request["stream"], len(request["tools"])) == (True, 4)
    assert 99 in request.values()
    assert "json_schema" in json.dumps(request)


@every_api
@pytest.mark.parametrize("wrong", [{"colour": 1}, {"role": "nobody"}])
def test_the_check_against_the_sdk_sees_inside_a_request(serve, api, wrong):
    request = sent(serve, api)
    request["input" if api == "responses" else "messages"][0] |= wrong
    with pytest.raises((AssertionError, ValueError)):
        assert_valid(api, request)


@every_api
def test_a_tools_images_reach_the_model_and_the_history_only_grows(serve, api):
    def look():
        return PNG

    server = serve(calls(api, "look", {}), calls(api, "look", {}), says(api, "done"))
    assert react(spec(api, server), [look]).answer == "done"
    earlier, last = (r.get("input") or r["messages"] for r in server.requests[1:])
    assert last[: len(earlier)] == earlier
    assert json.dumps(last).count(image_text(PNG)) == 2
    assert_valid(api, server.requests[-1])


@every_api
def test_a_ragged_history_from_other_models_is_made_valid(serve, api):
    foreign = {"model": "other", "reasoning_content": "SIGNED", "extra_content": "SIGNED"}
    foreign |= {"blocks": [{"type": "thinking", "signature": "SIGNED"}], "output": ["SIGNED"]}
    made = (ToolCall("functions.a:0", "a b", "{broken", foreign), ToolCall("c2", "a", {}))
    history = [
        Message("system", "Be brief."),
        Message("assistant", "Hello."),
        Message("user", "", images=(PNG,)),
        Message("user", "A summary \ud800."),
        Message("assistant", " "),
        Message("assistant", tool_calls=made, opaque=foreign),
        Message("tool", "", tool_call_id="functions.a:0", is_error=True, images=(PNG,)),
        Message("tool", "", tool_call_id="c2"),
        Message("user", "Hurry."),
        Message("system", "Really."),
        Message("assistant", "Well", opaque=["SIGNED"]),
    ]
    request = sent(serve, api, [m for m in history if api == "chat" or "\ud800" not in m.content])
    written = json.dumps(request)
    assert "SIGNED" not in written
    assert all(said in written for said in ("Be brief.", "Hello.", "Hurry.", "Really.", "Well"))
    assert written.count(image_text(PNG)) == 2


def test_chat_joins_turns_of_one_role(serve):
    request = sent(serve, "chat", [*HELLO, Message("user", "again")])
    assert request["messages"] == [{"role": "user", "content": "hello\n\nagain"}]


@pytest.mark.parametrize(
    ("kind", "demanded", "cap"),
    [
        ("gemini", "skip_thought_signature_validator", "max_completion_tokens"),
        ("deepseek", "reasoning_content", "max_tokens"),
    ],
)
def test_a_preset_adds_what_its_vendor_demands_of_an_unsigned_call(serve, kind, demanded, cap):
    call = Message("assistant", tool_calls=(ToolCall("c1", "now", {}),))
    history = [*HELLO, call, Message("tool", "noon", tool_call_id="c1")]
    request = sent(serve, kind, history, max_tokens=50)
    assert demanded in json.dumps(request)
    assert request[cap] == 50
    assert demanded not in json.dumps(sent(serve, "chat", history))


@pytest.mark.parametrize(
    "caching", [{"type": "ephemeral"}, {"type": "ephemeral", "ttl": "1h"}, None]
)
def test_anthropic_caches_the_system_prompt_and_the_history(serve, caching):
    params = {} if caching == {"type": "ephemeral"} else {"cache_control": caching}
    request = sent(serve, "anthropic", [Message("system", "Be brief."), *HELLO], params=params)
    assert request.get("cache_control") == request["system"][0].get("cache_control") == caching


@pytest.mark.parametrize(
    ("params", "asked", "cap", "streamed"),
    [
        ({"max_tokens": 64000}, None, 64000, True),
        ({"max_tokens": 64000}, 500, 500, False),
        ({"max_tokens": 100}, 500, 100, False),
        ({"thinking": {"type": "enabled", "budget_tokens": 2000}}, 500, 2500, False),
    ],
)
def test_anthropics_cap(serve, params, asked, cap, streamed):
    request = sent(serve, "anthropic", params=params, max_tokens=asked)
    assert (request["max_tokens"], "stream" in request) == (cap, streamed)


@pytest.mark.parametrize(
    ("kind", "wrapped"), [("chat", False), ("gemini", True), ("responses", True)]
)
def test_a_schema_that_is_no_object_is_wrapped_where_it_must_be(serve, kind, wrapped):
    request = json.dumps(sent(serve, kind, schema={"type": "array"}))
    assert ("json_schema" in request, '"value"' in request) == (True, wrapped)


@every_api
def test_a_schema_that_is_refused_is_left_out_from_then_on(serve, api):
    refused = {"status": 400, "body": {"error": {"message": "This response_format is unavailable"}}}
    server = serve(refused, says(api, "hi"))
    model = Model(spec(api, server))
    assert [ask(model, schema=SCHEMA).message.content for _ in range(2)] == ["hi", "hi"]
    assert ["json_schema" in json.dumps(r) for r in server.requests] == [True, False, False]


def test_a_schema_is_closed_for_anthropic():
    item = {"type": "object", "properties": {"n": {"type": "integer", "minimum": 1}}}
    fitted = strict_schema({"type": "array", "items": {"oneOf": [item, {"const": 0}]}})
    bounded = {"n": {"type": "integer", "description": '{"minimum": 1}'}}
    closed = {"type": "object", "properties": bounded, "additionalProperties": False}
    assert fitted == {"type": "array", "items": {"anyOf": [closed, {"const": 0}]}}


@pytest.mark.parametrize("field", [{}, {"type": "object"}, {"type": "array"}])
def test_a_schema_that_closing_would_narrow_is_not_sent_to_anthropic(field):
    assert strict_schema(closed_object({"value": field})) is None
