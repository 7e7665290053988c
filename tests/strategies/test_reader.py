"""`read_all`, which is a plan's `extract` and a program's `ask`."""

import json
import re

import pytest

from planloop import Agent, Model
from planloop.core.model import ContextFull
from planloop.models.spec import FunctionBackend
from planloop.strategies.reader import MAX_PARTS, read_all
from tests.support import Script

FILLER = "Nothing of note was said that day.\n"


def read(model, data, schema=None, **options):
    found = []

    async def strategy(ctx, task):
        found.append(await read_all(ctx, task, data, schema))

    run = Agent(Model(model, **options), strategy=strategy).run("What are the prices?")
    assert run.status == "finished", run.reason
    assert found[0].effect == "none"
    return found[0], run.usage.llm_calls


def reader(answer):
    """A model that notes each price of a part, and answers from all the prices that it is shown."""

    def model(messages):
        text = messages[-1].content
        if "[Part" in text:
            return " ".join(re.findall(r"\$\d+", text.rpartition("[Part")[2])) or "-"
        return json.dumps(answer([int(price) for price in re.findall(r"\$(\d+)", text)]))

    return model


@pytest.fixture
def narrow(monkeypatch):
    """A model function has no window of its own, so give it one of 5,000 characters."""
    complete = FunctionBackend._complete

    async def limited(self, request):
        if len(request.messages[-1].content) > 5000:
            raise ContextFull("The prompt is too long.")
        return await complete(self, request)

    monkeypatch.setattr(FunctionBackend, "_complete", limited)


LONG = f"It costs $20.\n{FILLER * 220}Again $20.\n{FILLER * 220}Correction: $35.\n{FILLER}"


@pytest.mark.parametrize("options", [{}, {"context_tokens": 8000}])
def test_data_that_fits_the_context_is_one_call(options):
    result, calls = read(reader(lambda prices: prices[-1]), LONG, **options)
    assert (result.value, calls) == (35, 1)


@pytest.mark.parametrize("options", [{"context_tokens": 2000}, {"context_tokens": 9000}, {}])
@pytest.mark.parametrize(("answer", "value"), [(lambda p: p[-1], 35), (list, [20, 20, 35])])
def test_longer_data_is_read_to_its_end_and_in_order(narrow, options, answer, value):
    assert read(reader(answer), LONG, **options)[0].value == value


@pytest.mark.parametrize("gap", ["\n", ", ", " "])
def test_no_item_is_split_lost_or_doubled_at_a_border(gap):
    prices = [1000 + n % 7 for n in range(100)]
    text = gap.join(f"${price}{'.' * 37}" for price in prices)
    result, calls = read(reader(list), text, context_tokens=700)
    assert result.value == prices
    assert calls > 3


def test_data_that_is_too_long_fails_before_any_call():
    result, calls = read(Script(), FILLER * 200 * MAX_PARTS, context_tokens=2000)
    assert (result.error_kind, result.value, calls) == ("too_long", None, 0)


def test_notes_that_outgrow_the_context_give_no_answer_from_a_part(narrow):
    result, _ = read(reader(list), "$100 " * 2000)
    assert (result.error_kind, result.value) == ("too_long", None)


NUMBERS = {"type": "array", "items": {"type": "number"}}
PERSON = {"type": "object", "properties": {"age": {"type": "integer"}}, "required": ["age"]}


@pytest.mark.parametrize(
    ("schema", "replies", "value"),
    [
        (None, ["null"], None),
        (None, ["Unknown Pleasures"], "Unknown Pleasures"),
        (None, ['"We cannot find it"'], "We cannot find it"),
        (None, ["Le texte ne le dit pas.", "null"], None),
        (None, ["It is not mentioned.", "N/A", "null"], None),
        (None, ["1.10"], "1.10"),
        (None, ["From [1]:\n```json\n[1, 1]\n```"], [1, 1]),
        ({"type": "string"}, ["12"], "12"),
        ({"type": "boolean"}, ["1", '"no"', "false"], False),
        ({"type": "integer"}, ["true", "1.5", "0"], 0),
        ({"enum": ["low", "high"]}, ['"medium"', "high"], "high"),
        (NUMBERS, ["3", '[1, "2"]', "[1, 2.5]"], [1, 2.5]),
        (NUMBERS, ["[]"], []),
        (PERSON, ["{}", '{"age": "old"}', '{"age": 9}'], {"age": 9}),
        (PERSON, ["null"], None),
    ],
)
def test_a_reply_is_json_that_fits_or_words_copied_from_the_data(schema, replies, value):
    result, calls = read(Script(*replies), "Unknown Pleasures, version 1.10", schema)
    assert (result.value, result.error_kind, calls) == (value, None, len(replies))


def test_a_model_that_never_fits_fails_the_call_and_not_the_run():
    result, _ = read(Script("a", "b", "c"), "text", NUMBERS)
    assert (result.outcome, result.error_kind) == ("error", "misfit")


@pytest.mark.parametrize("data", [None, "", []])
def test_a_question_needs_no_data(data):
    assert read(Script("4"), data, {"type": "integer"})[0].value == 4
