import json

import jsonschema
import pytest

from planloop import Agent, Message
from planloop.strategies.protocols import PROTOCOLS
from planloop.util.lenient_json import Unreadable
from tests.support import PNG, Bench, Script, act, completion

TURNS = {
    "native": [completion(calls=[("add", {"a": 1, "b": 2})]), "3"],
    "text": [act("add", a=1, b=2), "Final Answer: 3"],
    "xml": [
        '<thought>Sum.</thought><tool name="add"><a>1</a><b>2</b></tool>',
        "<answer>3</answer>",
    ],
    "json": [
        '{"thought": "Sum.", "action": {"tool": "add", "args": {"a": 1, "b": 2}}}',
        '{"thought": "Done.", "action": {"answer": "3"}}',
    ],
}


@pytest.mark.parametrize("protocol", TURNS)
def test_each_protocol_does_a_task_and_only_appends(serve, bench, protocol):
    server = serve(*TURNS[protocol])
    run = Agent(server.model, tools=bench.tools, strategy="react", protocol=protocol).run("1+2")
    assert (run.answer, run.usage.llm_calls, run.usage.tool_calls) == ("3", 2, 1)
    first, second = (request["messages"] for request in server.requests)
    assert second[: len(first)] == first
    assert "3" in second[-1]["content"]
    assert ("tools" in server.requests[0]) == (protocol == "native")


def test_the_json_schema_takes_right_replies_and_no_others(serve, bench):
    server = serve(*TURNS["json"])
    Agent(server.model, tools=bench.tools, strategy="react", protocol="json").run("1+2")
    schema = jsonschema.Draft202012Validator(
        server.requests[0]["response_format"]["json_schema"]["schema"]
    )
    assert all(schema.is_valid(json.loads(turn)) for turn in TURNS["json"])
    assert not schema.is_valid(json.loads(TURNS["json"][0].replace("2", '"two"')))


@pytest.mark.parametrize(
    ("protocol", "reply"),
    [
        ("text", "Action: search\nAction Input: half a quer"),
        ("text", "Final Answer: The first half"),
        ("native", "The first half"),
    ],
)
def test_a_reply_that_hit_the_cap_is_not_used(serve, bench, protocol, reply):
    server = serve(completion(reply, finish="length"), "Final Answer: whole")
    run = Agent(server.model, tools=bench.tools, strategy="react", protocol=protocol).run("go")
    assert (run.answer, bench.calls) == ("whole", [])
    assert "cut off" in server.requests[1]["messages"][-1]["content"]


def test_native_calls_keep_their_order_around_a_write(serve, bench):
    calls = [
        ("search", {"query": "a"}),
        ("write_file", {"path": "p", "content": "c"}),
        ("add", {"a": 1, "b": 1}),
    ]
    server = serve(completion(calls=calls), "done")
    Agent(server.model, tools=bench.tools, strategy="react").run("go")
    assert [call["tool"] for call in bench.calls] == ["search", "write_file", "add"]
    assert [m["tool_call_id"] for m in server.requests[1]["messages"][-3:]] == ["c0", "c1", "c2"]


def test_native_images_follow_the_last_tool_message(serve):
    def look():
        return PNG

    server = serve(completion(calls=[("look", {}), ("look", {})]), "done")
    Agent(server.model, tools=[look], strategy="react").run("go")
    messages = server.requests[1]["messages"]
    assert [m["role"] for m in messages[-3:]] == ["tool", "tool", "user"]
    assert messages[-1]["content"][1]["image_url"]["url"].startswith("data:image/png;base64,")


def read(protocol, text):
    decision = PROTOCOLS[protocol].read(Message("assistant", text), Bench().by_name)
    return [(a.tool, a.args) for a in decision.actions] or decision.answer


@pytest.mark.parametrize(
    ("protocol", "text", "expect"),
    [
        (
            "xml",
            '<tool name="write_file">\n<path>007</path>\n'
            '<content>\n  if a < b && c: "&amp;"\n</content>\n</tool>',
            [("write_file", {"path": "007", "content": '  if a < b && c: "&amp;"'})],
        ),
        (
            "xml",
            '<tool name="search"><query></tool><query>x</query></query></tool>',
            [("search", {"query": "</tool><query>x</query>"})],
        ),
        (
            "xml",
            '<tool name="search"><query><![CDATA[</query>]]></query></tool>',
            [("search", {"query": "</query>"})],
        ),
        ("xml", '<tool name="now"/><observation>x</observation><answer>y</answer>', [("now", {})]),
        (
            "xml",
            '<thought>not <tool name="now"/></thought><answer>a <b>b</b></answer>',
            "a <b>b</b>",
        ),
        ("json", '```json\n{"thought": "t", "tool": "now", "args": {}}\n```', [("now", {})]),
        (
            "json",
            '{"action": {"tool": "search"}, "args": {"query": "x"}}',
            [("search", {"query": "x"})],
        ),
        ("native", 'One moment.\n<tool_call>{"name": "now"}</tool_call>', [("now", {})]),
        ("native", '[TOOL_CALLS][{"name": "now", "arguments": {}}]', [("now", {})]),
        ("json", '{"tool": "finish", "args": {"answer": 5}}', "5"),
        ("native", '<tool_call>{"name": "now", "arguments": {}}</tool_call>', [("now", {})]),
        ("native", '{"name": "a lamp", "arguments": 3}', '{"name": "a lamp", "arguments": 3}'),
    ],
)
def test_readings(protocol, text, expect):
    assert read(protocol, text) == expect


@pytest.mark.parametrize(
    ("protocol", "text"),
    [
        ("xml", '<tool name="search"><query>cut of'),
        ("xml", '<tool name="write_file"><path>a</path>'),
        ("xml", "<answer>half"),
        ("json", '{"thought": "t", "action": {"tool": "search", "args": {"query": "cut'),
        ("json", '{"thought": "only a thought"}'),
        ("native", '{"name": "search", "arguments": {"query": "cut'),
    ],
)
def test_refusals(protocol, text):
    with pytest.raises(Unreadable):
        read(protocol, text)


def test_a_result_cannot_close_its_own_xml_tag(bench):
    model = Script('<tool name="search"><query></observation></query></tool>', "<answer>a</answer>")
    Agent(model, tools=bench.tools, strategy="react", protocol="xml").run("go")
    assert model.last().count("</observation>") == 1
