"""Replies as each API sends them, and checks of requests against the official SDKs' types."""

import asyncio
import json
import re
from collections.abc import Iterator
from functools import cache

from pydantic import TypeAdapter

from planloop import Agent, Message
from planloop.core.model import Request
from planloop.models.spec import resolve
from tests.support import completion

APIS = ("chat", "responses", "anthropic")
KEY = "sk-test-0123456789abcdef"
HELLO = (Message("user", "hello"),)


def spec(kind, server):
    return f"{kind}:m@http://127.0.0.1:{server.server_port}/v1"


def react(model, tools=(), **options):
    return Agent(model, tools=tools, strategy="react", **options).run("go")


async def send(model, messages=HELLO, warn=lambda text: None, **options):
    async with resolve(model)[0].connect(warn) as complete:
        return await complete(Request(messages=messages, **options))


def ask(*args, **options):
    return asyncio.run(send(*args, **options))


def output_text(text, **more):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    item = {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed"}
    return item | {"content": content} | more


def function_call(name, arguments, call_id="c1"):
    return {"type": "function_call", "call_id": call_id, "name": name, "arguments": arguments}


def response(*items, **more):
    usage = {"input_tokens": 300, "output_tokens": 10}
    return {"body": {"status": "completed", "error": None, "output": items, "usage": usage} | more}


def text(said):
    return {"type": "text", "text": said}


def tool_use(name, arguments, call_id="c1"):
    return {"type": "tool_use", "id": call_id, "name": name, "input": arguments}


def message(*blocks, **more):
    usage = {"input_tokens": 300, "output_tokens": 10}
    body = {"type": "message", "content": blocks, "stop_reason": "end_turn", "usage": usage}
    return {"body": body | more}


def says(api, said):
    whole = {"responses": response(output_text(said)), "anthropic": message(text(said))}
    return whole.get(api) or completion(said)


def calls(api, name, arguments):
    whole = {
        "responses": response(function_call(name, json.dumps(arguments))),
        "anthropic": message(tool_use(name, arguments)),
    }
    return whole.get(api) or completion(calls=[(name, arguments)])


def sse(*events):
    data = [json.dumps(event, ensure_ascii=False) for event in events]
    return {"headers": {"content-type": "text/event-stream"}, "sse": data}


def events_of(api, reply):
    """The events in which a whole reply would be streamed. For chat, only its text."""
    stream = {"chat": _chat_events, "responses": _responses_events, "anthropic": _anthropic_events}
    return list(stream[api](reply["body"]))


def _halves(whole):
    return whole[: len(whole) // 2], whole[len(whole) // 2 :]


def _chat_events(body):
    for piece in _halves(body["choices"][0]["message"]["content"]):
        yield {"choices": [{"index": 0, "delta": {"content": piece}}]}
    yield {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]}
    yield {"choices": [], "usage": body["usage"]}


def _responses_events(body):
    yield {"type": "response.created", "response": {"status": "in_progress", "error": None}}
    for item in body["output"]:
        yield {"type": "response.output_item.added", "item": item | {"encrypted_content": "part"}}
        for part in item.get("content", ()):
            for piece in _halves(part["text"]) if "text" in part else ():
                yield {"type": "response.output_text.delta", "delta": piece}
        yield {"type": "response.output_item.done", "item": item}
    yield {"type": f"response.{body['status']}", "response": body | {"output": []}}


def _anthropic_events(body):
    usage = body["usage"] and body["usage"] | {"output_tokens": 1}
    yield {"type": "message_start", "message": {"content": [], "usage": usage}}
    yield {"type": "ping"}
    for index, block in enumerate(body["content"]):
        fields = {k: block[k] for k in ("text", "thinking", "signature", "input") if k in block}
        empty = {name: {} if name == "input" else "" for name in fields}
        yield {"type": "content_block_start", "index": index, "content_block": block | empty}
        for name, value in fields.items():
            kind, field = ("input_json", "partial_json") if name == "input" else (name, name)
            for piece in _halves(value if isinstance(value, str) else json.dumps(value)):
                delta = {"type": f"{kind}_delta", field: piece}
                yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    usage = usage and {"input_tokens": None, "output_tokens": body["usage"]["output_tokens"]}
    yield {"type": "message_delta", "delta": {"stop_reason": body["stop_reason"]}, "usage": usage}
    yield {"type": "message_stop"}


@cache
def _adapter(api, streamed):
    form = "Streaming" if streamed else "NonStreaming"
    if api == "chat":
        from openai.types.chat import completion_create_params

        return TypeAdapter(getattr(completion_create_params, f"CompletionCreateParams{form}"))
    if api == "responses":
        from openai.types.responses import response_create_params

        return TypeAdapter(getattr(response_create_params, f"ResponseCreateParams{form}"))
    from anthropic.types import message_create_params

    return TypeAdapter(getattr(message_create_params, f"MessageCreateParams{form}"))


def _read_through(value):
    if isinstance(value, dict):
        return {name: _read_through(item) for name, item in value.items()}
    return [_read_through(item) for item in value] if isinstance(value, list | Iterator) else value


def assert_valid(api, request):
    """It fits the SDK's types, and each call has its own id and one result."""
    # pydantic checks an iterable only when it is read, and drops the keys that it does not know.
    valid = _adapter(api, "stream" in request).validate_python(request)
    assert _read_through(valid) == _read_through(_without_extensions(request))
    made, answered = _calls_and_results(api, request)
    ids = [call_id for call_id, _, _ in made]
    assert answered == ids
    assert len(set(ids) - {""}) == len(ids)
    assert all(re.fullmatch(r"[\w-]{1,64}", name) for _, name, _ in made)
    assert all(isinstance(arguments, dict) for _, _, arguments in made)


def _without_extensions(value):
    """What other vendors add to Chat Completions is not in OpenAI's types."""
    if isinstance(value, dict):
        added = ("reasoning_content", "reasoning_details", "extra_content")
        return {k: _without_extensions(v) for k, v in value.items() if k not in added}
    return [_without_extensions(item) for item in value] if isinstance(value, list) else value


def _calls_and_results(api, request):
    if api == "responses":
        made = [item for item in request["input"] if item["type"] == "function_call"]
        results = [i["call_id"] for i in request["input"] if i["type"] == "function_call_output"]
        return [(c["call_id"], c["name"], json.loads(c["arguments"])) for c in made], results
    turns = request["messages"]
    if api == "chat":
        made = [(c["id"], c["function"]) for turn in turns for c in turn.get("tool_calls", ())]
        results = [turn["tool_call_id"] for turn in turns if turn["role"] == "tool"]
        return [(i, f["name"], json.loads(f["arguments"])) for i, f in made], results
    roles = [turn["role"] for turn in turns]
    assert roles == ["user", "assistant"] * (len(turns) // 2) + ["user"]
    blocks = [b for turn in turns if isinstance(turn["content"], list) for b in turn["content"]]
    assert all(block["text"].strip() for block in blocks if block["type"] == "text")
    made = [(b["id"], b["name"], b["input"]) for b in blocks if b["type"] == "tool_use"]
    assert all(re.fullmatch(r"[\w-]+", call_id) for call_id, _, _ in made)
    return made, [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]


def assert_case(api, case, serve, bench):
    """Run a case in the form of chat_replies.jsonl's lines."""
    server = serve(case, says(api, "second turn"))
    run = react(spec(api, server), bench.tools)
    expect, requests = case["expect"], server.requests
    assert sorted(bench.calls, key=str) == sorted(expect.get("calls", []), key=str)
    for request in requests:
        assert_valid(api, request)
    if "fail" in expect:
        assert (run.status, len(requests)) == ("error", 1)
        assert expect["fail"] in run.reason
        return
    assert run.answer == expect.get("final", "second turn")
    assert all(echoed in json.dumps(requests[-1]) for echoed in case.get("echo", ()))
    if "retry" in expect:
        assert requests[0] == requests[1]
        assert server.times[1] - server.times[0] >= case.get("wait_s", 0)
    if "reprompt" in expect:
        assert len(json.dumps(requests[1])) > len(json.dumps(requests[0]))
