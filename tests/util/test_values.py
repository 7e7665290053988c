"""A tool's value reaches a program whole, or the call fails and names the type."""

import collections
import enum
import io
import itertools
import sqlite3
import threading
import types
import uuid
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from decimal import Decimal
from email.message import Message
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import etree
from multidict import MultiDict
from pydantic import BaseModel, SecretStr, field_serializer

from planloop import Agent, tool
from planloop.util import values
from planloop.util.values import BINARY, Unconvertible, to_json
from tests.core.test_tools import call
from tests.support import Script, events, plan, program, step

RECORDS = [{"id": n, "note": f"{n} " + "long " * 30, "amount": n / 4} for n in range(80)]
SALES = pd.DataFrame({"city": ["Oslo", "Oslo", "Rome"], "kind": list("aba"), "n": [1, 2, 3]})
Point = collections.namedtuple("Point", "x y")


@dataclass
class Scan:
    name: str
    data: bytes


class Loose(BaseModel):
    data: bytes = b""
    anything: Any = None


class Masked(BaseModel):
    card: str
    key: SecretStr

    @field_serializer("card", when_used="json")
    def last_four(self, card):
        return card[-4:]


class Plain:
    def __init__(self, **fields):
        vars(self).update(fields)


class Slotted:
    __slots__ = ("a", "b")

    def __init__(self):
        self.a, self.b = 1, 2


class Level(enum.IntEnum):
    LOW = 1


def rows(query):
    connection = sqlite3.connect(":memory:")
    connection.row_factory = sqlite3.Row
    return connection.execute(query)


def read(make):
    return call(tool(make, name="get", read_only=True))


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (pd.DataFrame(RECORDS), RECORDS),
        (pl.DataFrame(RECORDS), RECORDS),
        (pa.Table.from_pylist(RECORDS), RECORDS),
        ({"page": [pa.RecordBatch.from_pylist(RECORDS)]}, {"page": [RECORDS]}),
        ([pl.Series([1, None]), pa.chunked_array([[1], [2]])], [[1, None], [1, 2]]),
        (SALES.groupby("city")[["n"]].sum(), [{"city": "Oslo", "n": 3}, {"city": "Rome", "n": 3}]),
        (SALES.set_index("city", drop=False)[2:], [{"city": "Rome", "kind": "a", "n": 3}]),
        (SALES[2:].groupby("city").agg({"n": ["sum"]}), [{"city": "Rome", "n,sum": 3}]),
        (pd.DataFrame({"n": [5]}, index=[101]), [{"index": 101, "n": 5}]),
        (pd.Series({"a": 1, "b": 2}), {"a": 1, "b": 2}),
        (SALES["n"], [1, 2, 3]),
        (SALES[:2].set_index("city")["n"], [{"city": "Oslo", "n": 1}, {"city": "Oslo", "n": 2}]),
        (SALES[2:].groupby(["city", "kind"]).size(), [{"city": "Rome", "kind": "a", "value": 1}]),
        ({"paid": pd.NaT}, {"paid": None}),
        ([pd.NA, np.nan, np.datetime64("NaT"), np.ma.masked], [None] * 4),
        (
            pd.DataFrame({"on": pd.to_datetime(["2026-03-01", None]), "n": [1.5, None]}),
            [{"on": "2026-03-01T00:00:00", "n": 1.5}, {"on": None, "n": None}],
        ),
        (pd.Series({pd.Period("2026-03"): pd.Timedelta(days=1)}), {"2026-03": "P1D"}),
        (np.array(["2026-03-01"], "datetime64[ns]"), ["2026-03-01T00:00:00.000000000"]),
        (np.array([(1, 2.5)], [("id", "i4"), ("n", "f8")]), [{"id": 1, "n": 2.5}]),
        ({np.int64(1): np.eye(2), "b": np.bool_(True)}, {"1": [[1, 0], [0, 1]], "b": True}),
        (rows("select 1 as id, 2 as ID").fetchall(), [{"id": 1, "ID": 2}]),
        (Point(1, 2), {"x": 1, "y": 2}),
        (
            Plain(id=1, at=types.SimpleNamespace(x=Slotted())),
            {"id": 1, "at": {"x": {"a": 1, "b": 2}}},
        ),
        (Scan("a.png", b"\xff\xfe"), {"name": "a.png", "data": f"{BINARY}//4="}),
        (Loose(data=b"\xff", anything=[pd.NaT]), {"data": f"{BINARY}/w==", "anything": [None]}),
        (Masked(card="12345678", key="k"), {"card": "5678", "key": "**********"}),
        ([collections.deque([1]), range(2), {3, 2}, {1: 4}.values()], [[1], [0, 1], [2, 3], [4]]),
        (collections.ChainMap({"a": Level.LOW}, {"b": io.StringIO("x")}), {"a": 1, "b": "x"}),
        ([Decimal("1.10"), float("inf"), timedelta(hours=1)], ["1.10", "Infinity", "PT1H"]),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_value_is_converted_whole(value, expected):
    assert read(lambda: value).value == expected


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (object(), "type object"),
        ({"deep": [threading.Lock()]}, "lock"),
        (Plain(id=1, _balance=5), "Plain"),
        (len, "builtin_function"),
        (Message(), "Message"),
        (etree.fromstring("<a><b/>text</a>"), "_Element"),
        (pl.DataFrame(RECORDS).lazy(), "LazyFrame"),
        ({1: "a", "1": "b"}, "both named '1'"),
        (MultiDict([("a", 1), ("a", 2)]), "both named 'a'"),
        (rows("select 1 as id, 2 as id").fetchall(), "both named 'id'"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "both named 'a'"),
        (pa.table([[1], [2]], names=["a", "a"]), "both named 'a'"),
        (np.broadcast_to(1, (10**6, 10**6)), "over the limit"),
        (["x" * 10**6] * 10**4, "over the limit"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_what_cannot_be_had_whole_fails_with_the_cause(value, cause):
    result = read(lambda: value)
    assert (result.outcome, result.value) == ("error", None)
    assert cause in result.text


def test_cyclic_and_endless_values(monkeypatch):
    monkeypatch.setattr(values, "MAX_ITEMS", 1000)
    monkeypatch.setattr(values, "MAX_PARTS", 10_000)
    node, doubled = Plain(), []
    node.parent = node
    for _ in range(60):
        doubled = [doubled, doubled]

    async def stream():
        while True:
            yield 1

    assert "contains itself" in read(lambda: node).text
    assert "over the limit of 10,000 values" in read(lambda: doubled).text
    endless = (itertools.count(), range(10**20))
    for make in (stream, lambda: {"rows": endless[0]}, lambda: Loose(anything=endless[1])):
        assert "gives over 1,000 items" in read(make).text
    assert call(stream).effect == "unknown"


def test_a_cursor_is_read_in_the_thread_that_made_it():
    def cursor(n: int):
        return rows(f"select {n} as n")

    def nested(n: int):
        return {"rows": (row["n"] for row in rows(f"select {n} as n"))}

    async def awaited(n: int):
        return cursor(n)

    source = """
        finish(parallel([cursor(n) for n in range(20)]) == [[{"n": n}] for n in range(20)]
            and parallel([nested(n) for n in range(20)]) == [{"rows": [n]} for n in range(20)]
            and awaited(1) == [{"n": 1}])
    """
    tools = [tool(one, read_only=True) for one in (cursor, nested, awaited)]
    assert Agent(Script(program(source)), tools=tools).run("Read").answer == "true"


@pytest.mark.parametrize(
    ("strategy", "first"),
    [
        ("auto", program("create()\nlink(create())")),
        ("rewoo", plan(step("create"), step("link", to="#E1"))),
    ],
)
def test_nothing_stands_in_for_a_writes_lost_value(strategy, first):
    linked = []
    tools = [tool(lambda: object(), name="create"), tool(lambda to: linked.append(to), name="link")]
    model = Script(first, "No.")
    run = Agent(model, tools=tools, strategy=strategy).run("Go")
    assert (linked, events(run, "tool_result")[0].effect) == ([], "done")
    assert "type object has no JSON form" in model.last()


def test_bytes_pass_from_one_tool_to_another():
    saved = []

    def save(data: bytes):
        saved.append(data)

    load = tool(lambda: Scan("a", bytes(range(256))), name="load")
    Agent(Script(program("save(load()['data']); finish('ok')")), tools=[load, save]).run("Copy")
    assert saved == [bytes(range(256))]


def _pairs(kind, plain=lambda value: value):
    return kind.map(lambda value: (value, plain(value)))


def _containers(parts):
    lists = st.lists(parts, max_size=4).map(lambda p: ([v for v, _ in p], [e for _, e in p]))
    dicts = st.dictionaries(st.text(), parts, max_size=4).map(
        lambda d: ({k: v for k, (v, _) in d.items()}, {k: e for k, (_, e) in d.items()})
    )
    return st.one_of(
        st.tuples(lists, st.sampled_from([list, tuple, iter, collections.deque])).map(
            lambda p: (p[1](p[0][0]), p[0][1])
        ),
        st.tuples(dicts, st.sampled_from([dict, types.MappingProxyType])).map(
            lambda p: (p[1](p[0][0]), p[0][1])
        ),
        parts.map(lambda p: (Scan(p[0], b"ok"), {"name": p[1], "data": "ok"})),
        parts.map(lambda p: (Plain(inner=p[0]), {"inner": p[1]})),
        parts.map(lambda p: (Point(p[0], 0), {"x": p[1], "y": 0})),
    )


_TABLES = st.lists(
    st.fixed_dictionaries({"id": st.integers(-(2**62), 2**62), "name": st.text()}), min_size=1
)
#: A value, and what it should be in a program.
_VALUES = st.recursive(
    _pairs(st.none() | st.booleans() | st.integers() | st.text())
    | _pairs(st.floats(allow_nan=False, allow_infinity=False))
    | _pairs(st.uuids() | st.decimals(places=2, min_value=0, max_value=99), str)
    | _pairs(st.dates() | st.datetimes(), lambda moment: moment.isoformat())
    | st.tuples(_TABLES, st.sampled_from([pd.DataFrame, pl.DataFrame, pa.Table.from_pylist])).map(
        lambda p: (p[1](p[0]), p[0])
    ),
    _containers,
    max_leaves=12,
)


@settings(max_examples=80, derandomize=True, deadline=None, database=None)
@given(_VALUES)
def test_a_value_survives_the_trip_to_a_program_and_back(pair):
    value, expected = pair
    got = []
    tools = [
        tool(lambda: [value], name="get", read_only=True),
        tool(lambda value: got.append(value), name="put"),
    ]
    Agent(Script(program("put(get()[0]); finish('ok')")), tools=tools).run("Copy")
    assert values.digest(got) == values.digest([expected])


def test_to_json_never_gives_a_values_text():
    assert to_json([uuid.UUID(int=0), date(2026, 3, 1), datetime(2026, 3, 1)])[1] == "2026-03-01"
    with pytest.raises(Unconvertible, match="ValueError"):
        to_json(ValueError("no"))
