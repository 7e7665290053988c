"""What a signature tells the model, which arguments it takes, and how it is cached."""

import enum
import functools
import gc
import weakref
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, NamedTuple, NotRequired, TypedDict, Unpack

import jsonschema
import pytest
from pydantic import AfterValidator, BaseModel, Field, StringConstraints
from typing_extensions import Doc

from planloop import Agent, tool
from planloop.core.tools import make_tool
from tests.core.test_tools import call
from tests.support import Script, program

if TYPE_CHECKING:
    from fractions import Fraction as Share

    from not_installed import Client, Report

    import planloop
    from planloop import Context
    from planloop import Context as Ctx

Code = Annotated[str, "an IATA code"]


class Priority(enum.IntEnum):
    LOW = 1
    HIGH = 2


class State(enum.Enum):
    PAID = "P"


class Address(BaseModel):
    city: Code
    floor: int = 0


@dataclass
class Leg:
    to: Code


class Spot(NamedTuple):
    x: int
    y: int


class Options(TypedDict):
    size: int
    note: NotRequired[str]


def taking(hint, returns=None):
    def f(x):
        return x

    f.__annotations__ = {"x": hint, "return": returns}
    return f


def prompt_of(function):
    model = Script("Done.")
    Agent(model, tools=[function]).run("Go")
    return model.prompts[0][0].content.splitlines()[-1]


@pytest.mark.parametrize(
    ("hint", "shown"),
    [
        (Code, "# x: an IATA code"),
        (Annotated[str, Doc("a name")], "# x: a name"),
        (Code | None, "x: str (an IATA code) | None"),
        (list[Code], "x: list[str (an IATA code)]"),
        (Leg, "{to: str (an IATA code)}"),
        (Priority, "f(x: 1 | 2) # x: 1 = LOW, 2 = HIGH"),
        (list[Priority], "list[1 | 2 (1 = LOW, 2 = HIGH)]"),
        (State, '"P" = PAID'),
        (dict[str, Address], "dict[str, {city: str (an IATA code), floor: int = 0}]"),
        (dict[Annotated[str, StringConstraints(pattern="^a")], Leg], "dict[str /^a/, {to: str"),
    ],
)
def test_the_model_is_shown_all_that_a_hint_says(hint, shown):
    assert shown in prompt_of(taking(hint))
    schema = make_tool(taking(hint)).parameters
    jsonschema.Draft202012Validator.check_schema(schema)
    assert "$ref" not in str(schema)


@pytest.mark.parametrize(
    ("hint", "shown"),
    [
        (Priority, "-> 1 | 2 (1 = LOW, 2 = HIGH)"),
        (Iterator[Spot], "-> list[{x: int, y: int}]"),
        ("Report", "f(x: int)"),
    ],
)
def test_return_types(hint, shown):
    assert prompt_of(taking(int, hint)).endswith(shown)


def test_null_is_the_default_where_it_is_no_value():
    def f(to: Address, note: str = None, limit: int = 10, tag: str | None = "a"):  # noqa: RUF013
        return [to.floor, note, limit, tag]

    nulls = {"note": None, "limit": None, "tag": None}
    assert call(f, {"to": {"city": "OSL", "floor": None}} | nulls).value == [0, None, 10, None]
    assert call(f, {"to": None}).error_kind == "bad_arguments"


@pytest.mark.parametrize(
    ("hint", "sent", "value"),
    [
        (list[int], "[1, 2]", [1, 2]),
        (list[str] | None, "['a']", ["a"]),
        (Address, '{"city": "OSL"}', {"city": "OSL", "floor": 0}),
        (list[Leg], ['{"to": "[1]"}'], [{"to": "[1]"}]),
        (Priority, "2", 2),
        (str | list[int], "[1, 2]", "[1, 2]"),
        (list[int], "[1, 2", None),
    ],
)
def test_json_in_a_string_is_decoded_where_no_text_fits(hint, sent, value):
    assert call(taking(hint), {"x": sent}).value == value


def test_starred_parameters():
    def label(item: int, *names: str, **weights: float):
        return [item, names, weights]

    def pack(**options: Unpack[Options]):
        return options

    assert "label(item: int, names?: list[str])" in prompt_of(label)
    assert call(label, {"item": 1, "names": ["a", "b"], "w": "2"}).value == [
        1,
        ["a", "b"],
        {"w": 2},
    ]
    assert call(label, {"item": 1, "w": "heavy"}).error_kind == "bad_arguments"
    assert "pack(size: int, note?: str)" in prompt_of(pack)
    assert call(pack, {"size": "1"}).value == {"size": 1}


def test_names_that_are_imported_only_for_type_checkers():
    async def plain(ctx: "Context", n: int) -> "Report": ...
    async def dotted(n: int, ctx: "planloop.Context | None" = None): ...
    async def renamed(ctx: "Ctx", n: "Share"): ...
    def query(client: "Client", n: int, tenant: "Client"): ...

    for function in (plain, dotted, renamed, functools.partial(query, object(), tenant=object())):
        assert list(make_tool(function).parameters["properties"]) == ["n"]
        assert call(function, {"n": 1}).outcome == "ok"


def test_a_default_with_no_json_form_hides_no_repeated_write():
    paid = []

    def pay(amount: int, ledger=object()):  # noqa: B008
        paid.append(amount)

    Agent(Script(program("pay(1)"), program("pay('1')"), "Paid."), tools=[pay]).run("Pay")
    assert paid == [1]


class Request:
    def __init__(self, user):
        self.user = user

    def method(self, n: int):
        return self.user


def tools_for(request):
    class Order(BaseModel):
        n: Annotated[int, AfterValidator(lambda n: [request.user, n])]

    def closure(n: Annotated[int, Field(ge=1)], user: str = request.user, own=request):
        return [user, own.user]

    def local(order: "Order"):
        return order.n

    request.tools = [closure, local, request.method]
    return list(map(make_tool, request.tools))


def test_closures_share_a_signature_and_nothing_else():
    first, second = tools_for(Request("ann")), tools_for(Request("bob"))
    assert first[0].validate.func.__self__ is second[0].validate.func.__self__
    assert second[0].parameters["properties"]["user"]["default"] == "bob"
    assert call(second[0], {"n": 1}).value == ["bob", "bob"]
    assert call(second[1], {"order": {"n": 1}}).value == ["bob", 1]
    assert call(second[2], {"n": 1}).value == "bob"


def test_the_cache_keeps_no_request_alive():
    request = Request("ann")
    gone = weakref.ref(request)
    tools_for(request)
    del request
    for _ in range(200):  # typing and pydantic have bounded caches of their own
        Annotated[int, object()]
    gc.collect()
    assert gone() is None


def test_a_changed_docstring_or_hint_is_not_served_from_the_cache():
    function = taking(int)
    make_tool(function)
    function.__doc__, function.__annotations__["x"] = "New.", str
    assert make_tool(tool(function)).listing == "- f(x: str): New."
