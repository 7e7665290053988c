"""Addresses, names and schemas, with no server running."""

import subprocess
import sys

import pytest
from pydantic import ValidationError

from planloop.core.tools import Tool
from planloop.strategies.plan.plan import Step, check
from planloop.toolsets import MCP
from planloop.toolsets.mcp.tools import checker, inlined, valid_names
from planloop.util.lenient_json import Unreadable

SCHEMA = {
    "type": "object",
    "properties": {
        "count": {"type": "integer", "minimum": 1},
        "limit": {"anyOf": [{"$ref": "#/properties/count"}, {"type": "null"}]},
        "kind": {"type": "string", "enum": ["a", "b"]},
        "tree": {"anyOf": [{"$ref": "#/definitions/Tree"}, {"type": "null"}]},
    },
    "required": ["count"],
    "definitions": {
        "Tree": {
            "type": "object",
            "properties": {"title": {"type": "string"}, "left": {"$ref": "#/definitions/Tree"}},
            "required": ["title"],
        }
    },
}
TOOL = Tool(
    name="t",
    description="",
    parameters=inlined(SCHEMA),
    read_only=True,
    validate=checker(SCHEMA, inlined(SCHEMA)),
    function=print,
    is_async=False,
)


def test_references_are_inlined():
    assert TOOL.signature == (
        't(count: int >= 1, limit?: int >= 1 | null, kind?: "a" | "b", '
        "tree?: {title: str, left?: object} | null)"
    )


def test_types_that_all_refer_to_each_other_stay_small():
    every = {f"T{n}": {"$ref": f"#/$defs/T{n}"} for n in range(12)}
    kind = {"type": "object", "properties": every}
    assert len(str(inlined(kind | {"$defs": dict.fromkeys(every, kind)}))) < 100_000


@pytest.mark.parametrize(
    ("args", "expected"),
    [
        ({}, ("missing", ("count",), {})),
        ({"count": 1, "cuont": 2}, ("extra_forbidden", ("cuont",), 2)),
        ({"count": "many"}, ("int_type", ("count",), "many")),
        ({"count": 0}, ("schema_mismatch", ("count",), 0)),
        (
            {"count": 1, "tree": {"title": "", "left": {}}},
            ("missing", ("tree", "left", "title"), {}),
        ),
    ],
)
def test_problems_are_reported_as_pydantic_does(args, expected):
    with pytest.raises(ValidationError) as raised:
        TOOL.bind(args)
    assert [(p["type"], p["loc"], p["input"]) for p in raised.value.errors()] == [expected]


def test_what_loses_nothing_is_allowed():
    bound = TOOL.bind({"count": "3", "kind": None, "limit": None})
    assert bound == {"arguments": {"count": 3, "limit": None}}


def test_a_plan_may_hold_references_only_where_they_could_fit():
    def checked(**args):
        return check([Step("E2", TOOL, args)], finished=["E1"])

    assert checked(count="#E1", limit="#E1[n]", kind="#E1", tree={"title": "of #E1"})
    for wrong in ({"limit": "about #E1"}, {"tree": {"left": "#E1"}}, {"other": "#E1"}):
        with pytest.raises(Unreadable, match="Bad arguments"):
            checked(count="#E1", **wrong)


def test_a_schema_that_cannot_be_applied_leaves_it_to_the_server():
    schema = {"properties": {"a": {"pattern": r"\p{L}"}, "b": {"$ref": "other.json"}}}
    for args in ({"a": "x"}, {"b": 1}):
        assert checker(schema, inlined(schema))(args) == {"arguments": args}


def test_names():
    names = valid_names(["a.b", "a_b", "3d", "", "longer1", "longer2"], 6)
    assert names == {
        "a_b": "a_b",
        "a.b": "a_b_2",
        "3d": "_3d",
        "": "_",
        "longer1": "longer",
        "longer2": "long_2",
    }


@pytest.mark.parametrize(
    ("given", "shown"),
    [
        ("npx -y @scope/server@1.2 'my notes'", "npx -y @scope/server@1.2 'my notes'"),
        ("server --token abc --root /srv", "server --token '***' --root /srv"),
        ("server --api-key=abc", "server '--api-key=***'"),
        ("env PAT=abc server", "env 'PAT=***' server"),
        ("server -H 'Authorization: Bearer abc'", "server -H 'Authorization: ***'"),
        ("server postgres://me:pw@db/shop", "server 'postgres://***@db/shop'"),
        ("server from-the-shell", "server '***'"),
        ("https://example.com/mcp?k=abc", "https://example.com/mcp?***"),
        ("https://example.com/a1b2c3d4e5f6a7b8c9d0e1/mcp", "https://example.com/***/mcp"),
    ],
)
def test_secrets_are_hidden(given, shown, monkeypatch):
    monkeypatch.setenv("SOME_TOKEN", "from-the-shell")
    assert str(MCP(given)) == shown


@pytest.mark.parametrize(
    ("given", "options", "message"),
    [
        (" ", {}, "empty"),
        ("server 'open", {}, "closing quotation"),
        ("ws://example.com", {}, "http://HOST"),
        ("https://example.com", {"env": {"A": "b"}}, "headers="),
        ("https://example.com", {"headers": {"A": "b\n"}}, "line break"),
        ("server", {"headers": {"A": "b"}}, "env="),
        ("server", {"env": {"A": None}}, "takes text"),
        ("server", {"timeout": 0}, "more than 0"),
    ],
)
def test_mistakes_raise_at_once(given, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        MCP(given, **options)


def test_a_missing_extra_gives_the_install_line(monkeypatch):
    monkeypatch.setitem(sys.modules, "mcp", None)
    with pytest.raises(ImportError, match=r'pip install "\.\[mcp\]"'):
        MCP("server")


def test_the_sdk_is_imported_only_when_a_server_starts():
    code = "import sys; from planloop.toolsets import MCP; MCP('x'); print('mcp' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
