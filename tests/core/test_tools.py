import asyncio
import datetime
import enum
import functools
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, NotRequired, TypedDict

import jsonschema
import pytest
from pydantic import BaseModel, Field

from planloop import Agent, Context, ToolResult, tool
from planloop.core.tools import make_tool
from tests.support import PNG, Script, act, events, plan, program, step


class Size(enum.Enum):
    SMALL = "small"
    LARGE = "large"


class Address(BaseModel):
    title: str
    floor: int = Field(0, ge=0, description="From the ground")


def ship(item: str, size: Size, to: Address, count: int = 1) -> str:
    """Ship an item.

    Args:
        item: What to ship.
    """
    return f"{count} {size.name} {item} to {to.title}"


def call(function, args=None, name=None):
    """The result of one call through a real context."""
    results = []

    async def once(ctx, task):
        results.append(await ctx.call(name or next(iter(ctx.tools)), args))
        return "ok"

    run = Agent(Script(), tools=[function], strategy=once).run("go")
    assert run.status == "finished", run.reason
    return results[0]


def test_the_schema_comes_from_hints_and_docstring():
    made = make_tool(ship)
    jsonschema.Draft202012Validator.check_schema(made.parameters)
    fields = made.parameters["properties"]
    assert made.description == "Ship an item."
    assert made.parameters["required"] == ["item", "size", "to"]
    assert fields["item"] == {"type": "string", "description": "What to ship."}
    assert fields["size"]["enum"] == ["small", "large"]
    assert list(fields["to"]["properties"]) == ["title", "floor"]
    assert made.listing == (
        '- ship(item: str, size: "small" | "large", to: {title: str, floor: int >= 0 = 0 '
        "(From the ground)}, count: int = 1) -> str: Ship an item. item: What to ship."
    )


def test_arguments_arrive_as_their_types():
    result = call(ship, {"item": "lamp", "size": "large", "to": {"title": "depot"}, "count": "2"})
    assert (result.outcome, result.value) == ("ok", "2 LARGE lamp to depot")


def test_odd_signatures():
    def odd(first, /, schema: str, *rest, _id: int = Field(3, ge=1), **more):
        return [first, schema, _id, more]

    assert call(odd, {"first": [1], "schema": 5, "x": 2}).value == [[1], "5", 3, {"x": 2}]


def test_a_recursive_model_has_a_schema_without_references():
    class Node(BaseModel):
        children: list["Node"] = []

    def count(tree: Node) -> int:
        return 1 + sum(map(count, tree.children))

    assert "$ref" not in str(make_tool(count).parameters)
    assert call(count, {"tree": {"children": [{"children": [{}]}]}}).value == 3


def test_what_a_partial_fixes_is_out_of_the_models_reach():
    def query(text: str, tenant: str) -> str:
        return f"{tenant}:{text}"

    fixed = functools.partial(query, tenant="ours")
    assert call(fixed, {"text": "x"}).value == "ours:x"
    assert call(fixed, {"text": "x", "tenant": "theirs"}).outcome == "error"


def test_callable_objects_generators_and_renaming():
    class Counter:
        async def __call__(self, upto: Annotated[int, Field(le=5)]):
            return (n for n in range(upto))

    assert call(Counter(), {"upto": 3}, name="Counter").value == [0, 1, 2]
    assert call(tool(lambda: 7, name="seven"), name="seven").value == 7


def test_typed_dicts_static_methods_and_postponed_local_hints():
    class Line(TypedDict):
        size: Size
        note: NotRequired[str]

    class Orders:
        @tool(read_only=True)
        @staticmethod
        def first(lines: "list[Line] | None") -> "OnlyForTypeCheckers":  # noqa: F821
            return lines[0]["size"].name

    assert call(Orders().first, {"lines": [{"size": "small"}]}).value == "SMALL"


def test_a_default_is_the_functions_own_object():
    cart = []

    def put(item: str, into: list[str] = cart):
        into.append(item)

    call(put, {"item": "lamp"})
    assert cart == ["lamp"]


@pytest.mark.parametrize(
    "docstring",
    [
        "Drop it.\n\nArgs:\n    name: The table.\n\nThis is final.",
        "Drop it.\n\nArgs:\n    name: The table.\n\nNote:\n    This is final.",
        "Drop it.\n\nParameters\n----------\nname : str\n    The table.\n\n"
        "Notes\n-----\nThis is final.",
        "Drop it.\n\nThis is final.\n\n:param name: The table.",
    ],
)
def test_a_docstrings_warning_reaches_the_model(docstring):
    def drop(name: str): ...

    drop.__doc__ = docstring
    listing = make_tool(drop).listing
    assert listing.count("This is final.") == listing.count("The table.") == 1


def test_a_marked_function_is_still_the_function():
    @tool(read_only=True)
    def double(n: int) -> int:
        """Double it."""
        return n * 2

    assert double(4) == 8
    assert make_tool(double).read_only
    assert not make_tool(tool(double)).read_only


def test_results_become_json():
    @dataclass
    class Row:
        day: datetime.date
        size: Size
        file: Path
        ratio: float

    def row():
        return Row(datetime.date(2026, 1, 2), Size.SMALL, Path("a"), float("nan"))

    assert call(row).value == {"day": "2026-01-02", "size": "small", "file": "a", "ratio": None}


@pytest.mark.parametrize(
    ("value", "read_only", "outcome"),
    [(v, True, "empty") for v in (None, "", " \n", [], {})]
    + [(v, True, "ok") for v in (0, False, 0.0, [0], "0")]
    + [(v, False, "ok") for v in (None, "", [], ToolResult(outcome="empty"))],
)
def test_only_a_read_can_be_empty(value, read_only, outcome):
    assert call(tool(lambda: value, name="get", read_only=read_only)).outcome == outcome


@pytest.mark.parametrize(
    ("name", "args", "hint"),
    [
        ("shipp", {}, "Did you mean ship?"),
        ("ship", {"item": "x", "size": "large"}, "to is missing"),
        ("ship", {"item": "x", "size": "huge", "to": {"title": "t"}}, "'small' or 'large'"),
        (
            "ship",
            {"item": "x", "size": "small", "to": {"title": "t"}, "rush": 1},
            "there is no rush",
        ),
        ("ship", {"item": 1.10, "size": "small", "to": {"title": "t"}}, "valid string"),
    ],
)
def test_a_bad_call_says_what_to_correct(name, args, hint):
    result = call(ship, args, name=name)
    assert result.outcome == "error"
    assert hint in result.text


@pytest.mark.parametrize(
    "error",
    [KeyError("k"), SystemExit(2), StopIteration(), asyncio.CancelledError(), TimeoutError()],
)
def test_whatever_a_tool_raises_is_an_observation(error):
    def plain():
        raise error

    async def awaited():
        raise error

    for function in (plain, awaited):
        result = call(function)
        assert (result.outcome, result.value) == ("error", None)
        assert type(error).__name__ in result.text


def test_time_outs_are_observations():
    release = threading.Event()

    async def slow():
        await asyncio.sleep(60)

    for function in (slow, lambda: release.wait(60)):
        assert "timed out after 0.05" in call(tool(function, name="slow", timeout=0.05)).text
    release.set()


def test_a_write_that_timed_out_is_not_run_again():
    started = []

    @tool(timeout=0.05)
    async def pay(amount: int = 1):
        started.append(1)
        await asyncio.sleep(60)

    model = Script(act("pay"), act("pay", amount="1"), "Final Answer: unsure")
    Agent(model, tools=[pay], strategy="react").run("pay")
    assert started == [1]
    assert "may have taken effect" in model.last()


def test_a_write_whose_result_cannot_be_kept_still_counts_as_done():
    def save():
        loop = []
        loop.append(loop)
        return loop

    assert call(save).outcome == "ok"
    assert call(tool(save, read_only=True)).outcome == "error"


@pytest.mark.parametrize("odd", [b"\xff\xfe", "name\udc80", {"k": ["\udc80"]}, {1: {2, 3}}])
def test_odd_results_reach_the_trace_file(odd, tmp_path):
    model = Script(act("get"), "Final Answer: ok")
    agent = Agent(model, tools=[tool(lambda: odd, name="get")], strategy="react", store=tmp_path)
    run = agent.run("go")
    assert events(run, "tool_result")[0].value
    assert "run_end" in (tmp_path / f"{run.id}.jsonl").read_text("utf-8")


def big() -> str:
    return "".join(f"{n:05}" for n in range(3000)) + "THE END"


def test_a_long_result_is_cut_and_can_be_read_on():
    reading = [act("read_more", result="r1", start=start) for start in (6000, 12000)]
    model = Script(act("big"), *reading, "Final Answer: ok")
    run = Agent(model, tools=[big], strategy="react").run("read it")
    assert len(model.last(1)) < 6200
    assert 'read_more with {"result": "r1", "start": 6000}' in model.last(1)
    assert model.last(2).startswith("Observation: 01200")
    assert model.last(3).endswith("THE END")
    assert run.usage.tool_calls == 1


def test_a_later_step_gets_the_whole_of_a_cut_result(bench):
    model = Script(plan(step("big"), step("write_file", path="p", content="#E1")), "done")
    Agent(model, tools=[big, *bench.tools], strategy="rewoo").run("save it")
    assert bench.calls[0]["args"]["content"] == big()
    assert len(model.last()) < 7000


@pytest.mark.parametrize(
    ("strategy", "first"),
    [("react", act("look")), ("rewoo", plan(step("look"))), ("auto", program("look()"))],
)
def test_an_image_reaches_the_model(strategy, first):
    model = Script(first, "Final Answer: a square")
    look = tool(lambda: PNG, name="look", read_only=True)
    run = Agent(model, tools=[look], strategy=strategy).run("look")
    assert model.prompts[-1][-1].images == (PNG,)
    assert len(events(run, "blob")) == 1


def test_the_context_is_hidden_from_the_schema():
    async def summarise(ctx: Context, text: Literal["a"]) -> str:
        return (await ctx.ask(f"Summarise {text}")).content

    assert list(make_tool(summarise).parameters["properties"]) == ["text"]
    model = Script(act("summarise", text="a"), "short", "Final Answer: short")
    run = Agent(model, tools=[summarise], strategy="react").run("go")
    assert [e.path for e in events(run, "model_reply")] == ["0", "1/0", "2"]


def _opaque(lock: threading.Event): ...
def _unresolved(x: "Missing"): ...  # noqa: F821


@pytest.mark.parametrize(
    ("bad", "hint"),
    [
        (lambda: 1, "name="),
        (_opaque, "no JSON form"),
        (_unresolved, "Missing"),
        ("search", "function"),
    ],
)
def test_what_cannot_be_a_tool_is_refused_at_once(bad, hint):
    with pytest.raises((TypeError, ValueError), match=hint):
        Agent(Script(), tools=[bad])
