"""Large results, and many tools."""

import pytest

from planloop import Agent, tool
from tests.support import PNG, Script, completion, events, program


def size_of(model):
    return sum(len(message.content) for prompt in model.prompts for message in prompt)


def test_a_program_sums_records_of_which_the_model_sees_the_shape_and_a_few():
    @tool(read_only=True)
    def sales():
        rows = [{"id": n, "cents": 3, "note": None if n % 7 else "rush"} for n in range(20_000)]
        return {"rows": rows}

    summing = "finish(sum(row['cents'] for row in found['rows']))"
    model = Script(program("found = sales(); print(found)"), program(summing))
    assert Agent(model, tools=[sales]).run("Total?").answer == "60000"
    assert "sales gave {rows: list[{id: int, cents: int, note: str | None}]}" in model.last()
    assert ("'... 19995 more']}" in model.last(), len(model.last()) < 500) == (True, True)


def test_what_fits_is_printed_whole():
    model = Script(program("print(list(range(500)), (1, 2), sep='|')"), "Done.")
    Agent(model).run("Count")
    assert model.last().endswith(f"{list(range(500))}|(1, 2)")


def catalogue(count, paid):
    def pay_invoice(number: int) -> str:
        """Settle a supplier's bill."""
        paid.append(number)
        return "paid"

    filler = [
        tool(lambda item: item, name=f"area{n % 20}_thing{n}", description=f"Handles kind {n}.")
        for n in range(count - 1)
    ]
    return [*filler, pay_invoice]


def test_the_prompt_does_not_grow_with_the_catalogue():
    sizes, paid = [], []
    for count in (20, 500):
        model = Script(program("finish(pay_invoice(7))"))
        Agent(model, tools=catalogue(count, paid)).run("Pay invoice 7, and handle nothing else")
        assert "pay_invoice(number: int)" in model.prompts[0][0].content
        sizes.append(size_of(model))
    assert (paid, sizes[1] < 1.5 * sizes[0]) == ([7, 7], True)


def test_a_tool_that_is_not_listed_is_looked_up():
    model = Script(program("print(find_tools('bill'))"), program("finish(pay_invoice(7))"))
    agent = Agent(model, tools=catalogue(500, paid := []))
    run = agent.run("Square up 7")
    assert ("pay_invoice" in str(model.prompts[0]), "pay_invoice(number: int)" in model.last()) == (
        False,
        True,
    )
    assert (paid, agent.replay(run).answer) == ([7], "paid")


def test_a_native_call_reaches_it_through_one_tool_and_is_approved_as_itself(serve):
    using = completion(calls=[("use_tool", {"name": "pay_invoice", "arguments": {"number": 7}})])
    server, asked = serve(using, "Paid."), []
    options = {"strategy": "react", "approve": lambda call: asked.append(call.tool) or True}
    Agent(server.model, tools=catalogue(500, paid := []), **options).run("Square up 7")
    assert (paid, asked) == ([7], ["pay_invoice"])
    assert len(server.requests[0]["tools"]) < 20


@pytest.mark.parametrize("data", ["camera()", "read_attachment('a.png')", "'a.png'"])
def test_ask_sees_an_image(data):
    model = Script(program(f"finish(ask('Colour?', {data}))"), '"red"')
    camera = tool(lambda: PNG, name="camera", read_only=True)
    run = Agent(model, tools=[camera]).run("Look", attachments=[("a.png", PNG)])
    assert (run.answer, model.prompts[1][-1].images, len(events(run, "attachment"))) == (
        "red",
        (PNG,),
        1,
    )


@pytest.mark.parametrize(
    ("search", "answer", "tried"),
    [
        ("all(attempt(n) < 2 for n in range(5))", "false", [0, 1, 2]),
        ("all(attempt(n) < 9 for n in range(3) if n)", "true", [1, 2]),
        ("any(attempt(n) for n in range(5))", "true", [0, 1]),
        ("[any(twice(n) > m for n in (1, 2)) for m in (0, 9)]", "[true, false]", [1, 1, 2]),
    ],
)
def test_any_and_all_make_no_write_past_their_answer(search, answer, tried):
    made = []

    async def attempt(n: int) -> int:
        made.append(n)
        return n

    source = f"def twice(n):\n    return 2 * attempt(n)\nfinish({search})"
    run = Agent(Script(program(source)), tools=[attempt]).run("Try")
    assert (run.answer, made) == (answer, tried)
