"""`auto`: the model's plan is a Python program."""

import asyncio
import json
from datetime import date
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field

from planloop import Agent, Budget, Model, ToolError, ToolResult, tool
from planloop.strategies.program import source as sources
from tests.support import (
    PNG,
    ChatServer,
    Script,
    act,
    completion,
    events,
    plan,
    program,
    serving,
    step,
)


class Books:
    def __init__(self):
        self.paid, self.looked_up = [], []
        self.tools = [self.invoices, self.disputed, self.pay]

    @tool(read_only=True)
    def invoices(self, vendor: str) -> list[dict]:
        """A vendor's open invoices."""
        amounts = {"alder": [120, 900, 80, 300]}.get(vendor, [])
        return [{"id": f"i-{n}", "amount": amount} for n, amount in enumerate(amounts, 1)]

    @tool(read_only=True)
    def disputed(self, id: str) -> bool:
        """Whether an invoice is disputed."""
        self.looked_up.append(id)
        return id == "i-3"

    def pay(self, id: str, amount: int, note: str | None = None) -> str:
        """Pay an invoice."""
        if id == "i-9":
            raise ToolError("There is no i-9.")
        self.paid.append(id)
        return f"paid {id}"


PAY_SMALL = program("""
    for invoice in invoices("alder"):
        if invoice["amount"] < 500 and not disputed(invoice["id"]):
            pay(invoice["id"], invoice["amount"])
    finish("Paid.")
""")


def run_with(*replies, tools=None, run=None, **options):
    books, model = Books(), Script(*replies)
    agent = Agent(model, tools=books.tools if tools is None else tools, **options)
    return agent.run("Do it.", **(run or {})), books, model


def states(run):
    return [end.state for end in events(run, "program_end")]


def answer_of(source, **options):
    run, _, model = run_with(program(source), "failed", **options)
    assert states(run) == ["finished"], model.last()
    return run.answer


def test_a_task_that_needs_no_look_takes_one_model_call():
    run, books, _ = run_with(PAY_SMALL)
    assert (run.status, run.answer, books.paid) == ("finished", "Paid.", ["i-1", "i-4"])
    assert run.usage.llm_calls == 1
    lines = {(call.tool, call.program, call.line) for call in events(run, "tool_call")}
    assert lines == {("invoices", 1, 1), ("disputed", 1, 2), ("pay", 1, 3)}


def test_the_prompt_has_short_python_signatures():
    Day = Annotated[str, Field(description="As YYYY-MM-DD.")]

    @tool(read_only=True)
    def sales(day: Day, net: bool = True) -> dict[str, float] | None:
        """A day's sales, or null."""

    def close(day: Day, number: float | None = None): ...

    _, _, model = run_with("Hello.", tools=[sales, close])
    assert model.prompts[0][0].content.splitlines()[-2:] == [
        "sales(day: str, net: bool = True) -> dict[str, float] | None"
        " # A day's sales, or null. day: As YYYY-MM-DD.",
        "[write] close(day: str, number?: float) # day: as above",
    ]


@pytest.mark.parametrize(
    "reply",
    [
        "Which vendor do you mean?",
        "Call pay() when you like.",
        'I made one call:\n- pay("i-1", 1)\npay(ments) are done.',
        'The record is {"name": "pay", "kind": "verb"}.',
        "Run this:\n```sh\nls -l\n```",
        "42",
    ],
)
def test_prose_is_the_answer(reply):
    run, _, _ = run_with(reply)
    assert (run.status, run.answer, run.usage.llm_calls) == ("finished", reply, 1)


@pytest.mark.parametrize(
    "reply",
    [
        plan(step("pay", id="i-1", amount=1)),
        "Here is my plan:\n```json\n" + plan(step("unheard_of", id="i-1"))[:-3],
        act("pay", id="i-1", amount=1),
        '<tool_call>{"name": "pay", "arguments": {"id": "i-1", "amount": 1}}</tool_call>',
        completion(calls=[("pay", {"id": "i-1", "amount": 1})]),
        completion(program('pay("i-1", 1)'), finish="length"),
        '```python\npay("i-1", 1)\n',
        'pay("i-1", 1)',
        'Like so:\n```\npay("i-1", 1)\n```',
        '```\npay("i-1", 1\n```',
        '```python pay("i-1", 1)```',
        '`pay("i-1", 1)`',
        'I will pay it:\npay("i-1", 1)\nfinish("Paid.")',
        program('pay("i-1", 1)') + "\nor\n" + program('pay("i-2", 1)'),
    ],
)
def test_what_is_neither_a_program_nor_prose_never_runs_and_is_never_the_answer(reply):
    books = Books()
    with serving(ChatServer([reply, "Sorry."])) as server:
        run = Agent(server.model, tools=books.tools).run("Do it.")
    assert (run.answer, books.paid, len(events(run, "rejected"))) == ("Sorry.", [], 1)
    assert server.requests[1]["messages"][-1]["content"].startswith("That reply was not used")


@pytest.mark.parametrize(
    "reply",
    [
        "First this.\r\n```Python\r\nx = 1\r\nfinish(x)\r\n```\r\nThen done.",
        "<think>```python\npay('i-1', 1)\n```</think>```py\nfinish(1)```",
        "~~~python\nfinish(1)\n~~~",
        '```python title="a.py"\nfinish(1)\n```',
        "1. Run:\n   ```python\n   x = 1\n   finish(x)\n   ```",
        '````python\nfence = """\n```\n"""\nfinish(1)\n````',
    ],
)
def test_a_program_is_found_however_it_is_wrapped(reply):
    run, books, _ = run_with(reply)
    assert (run.answer, books.paid) == ("1", [])


def test_the_model_looks_and_the_next_program_has_the_same_variables():
    look = program("""
        found = invoices("alder")
        def settle(one):
            return pay(one["id"], one["amount"])
        print(len(found), "found")
        found[0]
    """)
    run, books, model = run_with(look, program("finish(settle(found[1]))"))
    assert model.last().startswith("Output:\n4 found\n{'id': 'i-1', 'amount': 120}\n\n")
    assert (run.answer, books.paid) == ("paid i-2", ["i-2"])
    assert [(c.program, c.line) for c in events(run, "tool_call")] == [(1, 1), (1, 3)]


def test_an_empty_result_is_just_a_value():
    source = 'for one in invoices("birch"):\n    pay(one["id"], 1)\nfinish("None is open.")'
    run, books, _ = run_with(program(source))
    assert (run.answer, books.paid, run.usage.llm_calls) == ("None is open.", [], 1)


def test_a_failure_is_shown_with_its_line_the_output_and_the_writes():
    run, _, model = run_with(program('print("go")\npay("i-1", 5)\npay("i-9", 5)'), "Half.")
    assert model.last() == (
        "Output:\ngo\n\nError in line 3: ToolError: There is no i-9.\n\n"
        'Writes made:\n- pay(id="i-1", amount=5) -> paid i-1'
    )
    assert states(run) == ["raised"]


def test_a_failed_call_can_be_caught():
    source = 'try:\n    pay("i-9", 1)\nexcept ToolError as error:\n    finish(str(error))'
    assert answer_of(source) == "There is no i-9."


def test_finish_ends_the_run_at_once():
    source = (
        'try:\n    finish("early")\nexcept BaseException:\n    pass\nfinally:\n    pay("i-1", 1)'
    )
    run, books, _ = run_with(program(source))
    assert (run.answer, books.paid) == ("early", [])


def test_a_spent_budget_cannot_be_caught():
    source = 'while True:\n    try:\n        pay("i-1", 1)\n    except BaseException:\n        pass'
    run, books, _ = run_with(program(source), budget=Budget(tool_calls=3))
    assert (run.status, len(books.paid)) == ("budget", 3)


def test_finish_can_declare_the_task_infeasible():
    run, _, _ = run_with(program('finish("INFEASIBLE: no such vendor")'))
    assert run.status == "infeasible"


class Total(BaseModel):
    total: int
    due: date


def test_a_typed_answer_is_validated_and_a_misfit_goes_back():
    wrong = program('total = 7\npay("i-1", 7)\nfinish({"total": "many"})\npay("i-2", 7)')
    right = program('import datetime\nfinish({"total": total, "due": datetime.date(2026, 3, 1)})')
    run, books, model = run_with(wrong, right, run={"output": Total})
    assert (run.answer, books.paid) == (Total(total=7, due=date(2026, 3, 1)), ["i-1"])
    assert "due is missing" in model.last()


@pytest.mark.parametrize(
    ("last_line", "told"),
    [
        ("finish(", "SyntaxError"),
        ("finish(totl)", "name 'totl' is not defined"),
        ("[one for one in 'ab']; finish(one)", "name 'one' is not defined"),
        ("total += 1", "name 'total' is not defined"),
        ("print(late); late = 1", "name 'late' is not defined"),
        ("go = lambda i: pay(i, 1); next(go(i) for i in 'ab')", "make writes in a for loop"),
        ("next(explore(task) for task in 'ab')", "make writes in a for loop"),
        ("refund('i-1')", "name 'refund' is not defined"),
        ("pay('i-2')", "amount is missing"),
        ("pay('i-2', amout=x)", "there is no amout"),
        ("pay('i-2', 'lots')", "amount: Input should be a valid integer"),
        ("pay('i-2', 1, 'a', 'b')", "at most 3"),
        ("pay('i-2', 1, id='i-3')", "id is given twice"),
        ("finish()", "The arguments of finish are: answer"),
        ("import requests", "No module named 'requests'"),
        ("import json; json.parse('1')", "no attribute 'parse'"),
        ("open('secrets.txt')", "no files"),
        ("await disputed('i-1')", "async and await"),
        ("next(pay(i, 1) for i in ['i-2', 'i-3'])", "make writes in a for loop"),
        ("parallel([pay('i-2', 1), pay('i-3', 1)])", "Only reads can overlap"),
        ("for disputed in [1]: disputed('i-1')", "hides the function"),
        ("if (disputed := x): disputed('i-1'); 1\ndisputed('i-1')", "hides the function"),
        ("any(map(lambda i: pay(i, 1), 'ab'))", "make writes in a for loop"),
        ("map(pay, 'ab', [1, 2])", "make writes in a for loop"),
        ("collections.defaultdict(lambda: disputed('a'))", "defaultdict cannot call a tool"),
        ("from itertools import groupby; groupby('ab', key=disputed)", "groupby cannot call"),
        ("f = disputed; iter(f, True)", "iter cannot call a tool"),
    ],
)
def test_a_slip_in_the_last_line_is_found_before_the_first_write(last_line, told):
    run, books, model = run_with(program(f"x = 1\npay('i-1', x)\n{last_line}"), "Sorry.")
    assert (books.paid, states(run)) == ([], ["invalid"])
    assert model.last().startswith("Error in line 3: ")
    assert told in model.last()


def test_syntax_that_the_interpreter_lacks_is_found_before_the_first_write():
    _, books, model = run_with(program("pay('i-1', 1)\ndef each():\n    yield 1"), "Sorry.")
    assert books.paid == []
    assert "yield" in model.last()


@pytest.mark.parametrize(
    ("source", "answer"),
    [
        ("finish(next(i['id'] for i in invoices('alder') if i['amount'] > 500))", "i-2"),
        ("finish(next((i for i in [] if i), 'none'))", "none"),
        ("g = (n for n in [1, 2])\nnext(g)\nfinish(next(g))", "2"),
        ("finish(max(['i-1', 'i-3'], key=lambda id: disputed(id)))", "i-3"),
        (
            "finish(sorted(['i-1', 'i-3', 'i-2'], key=disputed, reverse=True))",
            '["i-3", "i-1", "i-2"]',
        ),
        ("finish([min([], default=0), min(3, 2), max('ab')])", '[0, 2, "b"]'),
        ("invoices = invoices(\n'alder')\nfinish(len(invoices))", "4"),
        ("é = 'é'\nfinish(parallel(disputed(i) for i in ['i-1', 'i-3']))", "[false, true]"),
        ("try:\n    import numpy\nexcept ImportError:\n    finish('without')", "without"),
        ("d = {'a': 1, 'b': 2}\nfinish(f'{max(d, key=d.get)}')", "b"),
        ("finish(list(map(str.strip, sorted(['b ', 'A '], key=str.lower))))", '["A", "b"]'),
        ("finish(re.sub('a', '', str(datetime.date(2026, 3, 1))))", "2026-03-01"),
        ("finish(', '.join(pay(i, 1) for i in 'ab'))", "paid a, paid b"),
        ("def f(pay: Any) -> List[int]: return pay(-1)\nfinish(f(abs))", "1"),
        ("try: n\nexcept NameError: n = 1\nfinish(n)", "1"),
        ("def f():\n    global n\n    n = m\nm = 1\nf()\nfinish(n)", "1"),
        ("[(n := i) for i in [1]]\nfinish([i for i in [n]])", "[1]"),
        ("id = type = list = _min = 1\nfinish(min([[id], [2]]))", "[1]"),
        ("finish(sum(time.time() > n for n in range(1100)))", "1100"),
        ("finish(parallel([invoices('alder').pop(), (1, 2)])[0]['id'])", "i-4"),
        ("finish(parallel(*invoices('alder'))[0]['id'])", "i-1"),
        ("finish(parallel({'a': disputed('i-3')}))", '{"a": true}'),
        ("def parallel(all): return all\nfinish(parallel([disputed('i-3')]))", "[true]"),
        ("f = pay\nfinish(f('i-1', amount=1))", "paid i-1"),
        ("finish(list(map(pay, ['i-1', 'i-2'], [1, 2])))", '["paid i-1", "paid i-2"]'),
        ("finish(next(filter(disputed, ['i-1', 'i-3'])))", "i-3"),
        ("def f(i): return disputed(i)\nfinish(parallel(map(f, ['i-3'])))", "[true]"),
        ("a = b = ['i-3', 'i-1']\na.sort(key=disputed)\nfinish(b)", '["i-1", "i-3"]'),
        (
            "a = [[1, 3]]\na[0].sort(key=lambda n: disputed(f'i-{n}'), reverse=1)\nfinish(a)",
            "[[3, 1]]",
        ),
        ("end, all = finish, parallel\nend(all(n for n in [{1}]))", "[[1]]"),
        ("f = invoices\ninvoices = f('alder')\nfinish(json.dumps(invoices[:0]))", "[]"),
        ("invoices = invoices('')\nfinish(json.dumps(invoices))", "[]"),
        ("finish(pay(**{'id': 'i-1', 'amount': 1}))", "paid i-1"),
    ],
)
def test_python_as_models_write_it(source, answer):
    assert answer_of(source) == answer


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("{'a': 1}.keys()", ["a"]),
        ("{'all': [{'a': 1}.items()]}", {"all": [[["a", 1]]]}),
        ("range(2)", [0, 1]),
        ("map(str, [1])", ["1"]),
        ("n for n in [1]", [1]),
        ("*[iter([1])]", [1]),
        # In the order of another process's hashes, a resume would not know the call.
        ("set('qwertyuiop')", list("qwertyuiop")),
    ],
)
def test_a_collection_reaches_a_tool_and_the_answer_as_a_list(written, value):
    echo = tool(lambda value: value, name="echo")
    assert json.loads(answer_of(f"finish({written})")) == value
    assert json.loads(answer_of(f"x = echo({written})\nfinish(x)", tools=[echo])) == value


@pytest.mark.parametrize(
    "source",
    [
        "pay(re.search('i', 'i'), 1)",
        "def id(): pass\npay(id=id, amount=1)",
        "finish([invoices])",
        "pay(parallel([lambda: disputed('a')])[0], 1)",
    ],
)
def test_what_is_not_data_never_passes_as_its_repr(source):
    run, books, model = run_with(program(source), "Sorry.")
    assert (run.answer, books.paid) == ("Sorry.", [])
    assert "TypeError" in model.last()


@pytest.mark.parametrize("call", ["f = echo\nx = f(value={1})", "[x] = map(echo, [range(1, 2)])"])
def test_a_tool_that_is_passed_on_still_gets_data(call):
    echo = tool(lambda value: value, name="echo", read_only=True)
    run = run_with(program(f"\n{call}\nfinish(x)"), tools=[echo])[0]
    assert [(one.args, one.line) for one in events(run, "tool_call")] == [({"value": [1]}, 1)]


@pytest.mark.parametrize(
    ("source", "state"),
    [
        ("if 0:\n  {0}\nelif 0:\n  {0}\nelse:\n  {0}", "ended"),
        ("if 1:\n  if 1:\n    {0}\nelse: {0}", "ended"),
        ("try:\n  {0}\nexcept KeyError:\n  {0}\nexcept ToolError:\n  {0}", "ended"),
        ("if 1:\n  {0}\nelse:\n  {0}\n{0}", "invalid"),
        ("if 1:\n  {0}\n  {0}\nelse:\n  {0}", "invalid"),
        ("try:\n  {0}\n  1 / 0\nexcept:\n  {0}", "invalid"),
        ("for n in [0, 1]:\n  if n:\n    {0}\n  else:\n    {0}", "invalid"),
    ],
)
def test_a_variable_may_take_a_tools_name_where_no_call_can_follow(source, state):
    run = run_with(program(source.format("invoices = invoices('alder')")), "Done.")[0]
    assert states(run) == [state]


def test_a_lone_surrogate_passes_through_programs_unchanged(tmp_path):
    name = "caf\udce9.txt"

    def tidy() -> None:
        raise ToolError(f"{name} is locked.")

    tools = [tool(lambda: {name: [name]}, name="files", read_only=True), tidy]
    replies = program("[(a, [b])] = files().items()\nprint(a, len(b))"), program("tidy()")
    run, _, model = run_with(*replies, program("finish(b)"), tools=tools, store=tmp_path)
    first, second, _ = events(run, "program_end")
    assert (first.output, run.answer) == (f"{name} 8\n", name)
    assert f"{name} is locked." in second.error
    assert Agent(model, tools=tools, store=tmp_path).replay(run).answer == name


def test_the_event_loop_runs_on_while_a_program_is_checked(monkeypatch):
    async def main():
        loop, parse = asyncio.get_running_loop(), sources.parse

        def slow_parse(text):
            asyncio.run_coroutine_threadsafe(asyncio.sleep(0), loop).result(30)
            return parse(text)

        monkeypatch.setattr(sources, "parse", slow_parse)
        return await Agent(Script(program("finish(1)"))).arun("Do it.")

    assert asyncio.run(main()).answer == "1"


def test_an_earlier_programs_function_is_known_to_write():
    first = program("def settle(id): return pay(id, 1)")
    run, books, _ = run_with(first, program("next(settle(i) for i in 'ab')"), "No.")
    assert (states(run), books.paid) == (["ended", "invalid"], [])


def test_looks_that_share_a_read_are_not_going_round_in_circles():
    looks = [program(f"print(invoices('alder')[{n}])") for n in range(4)]
    assert run_with(*looks, "Seen.")[0].answer == "Seen."


def test_a_tool_is_callable_again_after_a_variable_took_its_name():
    first = program("invoices = invoices('alder')")
    run, _, _ = run_with(first, program("print(len(invoices))"), program("finish(invoices('x'))"))
    assert (events(run, "program_end")[1].output, run.answer) == ("4\n", "[]")


def test_names_that_python_cannot_write_or_that_are_taken():
    def named(name):
        return tool(lambda **given: f"{name} {given}", name=name, read_only=True)

    tools = [named(name) for name in ("get-user", "import", "finish", "open", "print")]
    source = "finish_([get_user(), import_(), finish(), open(a=1), print_()])"
    run, _, model = run_with(program(source), tools=tools)
    assert json.loads(run.answer) == [
        *("get-user {}", "import {}", "finish {}", "open {'a': 1}", "print {}")
    ]
    assert "finish_(answer)" in model.prompts[0][0].content


def test_a_program_gets_the_whole_value_and_the_model_a_marked_part():
    @tool(read_only=True)
    def rows() -> list[int]:
        return list(range(100_000))

    run, _, model = run_with(
        program("all = rows()\nprint(all)"), program("finish(sum(all))"), tools=[rows]
    )
    assert run.answer == "4999950000"
    assert len(model.last()) < 20_000
    assert "[0, 1, 2, 3, 4, '... 99995 more']" in model.last()


def test_an_earlier_programs_write_stops_the_program_until_the_model_chooses():
    first = program("pay('i-1', 5)\npay('i-1', 5)\n1 / 0")
    again = program("""
        kept = "yes"
        for id in ["i-2", "i-1", "i-4"]:
            try:
                pay(id, amount="5", note=None)
            except:
                pass
    """)
    meant = program("pay('i-1', 5, _again=True)\nfinish(kept)")
    run, books, model = run_with(first, again, meant)
    assert (books.paid, run.answer) == (["i-1", "i-1", "i-2", "i-1"], "yes")
    assert states(run) == ["raised", "repeat", "finished"]
    assert "Error in line 4: This write was made before" in model.last()


def test_a_write_that_changed_nothing_may_be_tried_again():
    run, _, _ = run_with(program("pay('i-9', 1)"), program("pay('i-9', 1)"), "No.")
    assert states(run) == ["raised", "raised"]


def test_a_retry_loop_does_not_repeat_a_write_of_unknown_effect(tmp_path):
    charged = []

    def charge(amount: int):
        charged.append(amount)
        raise ConnectionError("reset")

    retry = "for _ in range(3):\n    try:\n        charge(5)\n    except Exception:\n        pass"
    run, _, _ = run_with(program(retry), tools=[charge], store=tmp_path)
    assert (run.status, charged) == ("paused", [5])


def test_parallel_reads_overlap_and_keep_their_order():
    both_in = asyncio.Barrier(2)

    @tool(read_only=True, timeout=10)
    async def double(n: int) -> int:
        await both_in.wait()
        return n * 2

    source = (
        "a, b = parallel([double(1), double(2)])\nfinish(parallel([double(n) for n in [a, b]]))"
    )
    assert answer_of(source, tools=[double]) == "[4, 8]"


@pytest.mark.parametrize(
    ("kind", "replies", "value"),
    [
        ("bool", ["true"], True),
        ("list[int]", ['["a"]', "[1, 2]"], [1, 2]),
        ("['red', 'blue']", ['"green"', '"blue"'], "blue"),
        ("{'name': str, 'age': int}", ['{"name": "a", "age": 3}'], {"name": "a", "age": 3}),
        ("float | None", ["null"], None),
    ],
)
def test_ask_gives_a_value_of_the_stated_type(kind, replies, value):
    source = f"finish([ask('Which?', invoices('alder'), {kind})])"
    run, _, model = run_with(program(source), *replies)
    assert json.loads(run.answer) == [value]
    assert "i-4" in model.last(1)
    assert "pay(" not in str(model.prompts[1])


def test_ask_raises_rather_than_give_nothing_to_a_write():
    run, books, _ = run_with(program("pay(f\"{ask('Which?', 'text')}\", 1)"), "null", "No id.")
    assert (states(run), books.paid) == (["raised"], [])


def test_explore_hands_a_part_to_react_and_its_writes_count():
    replies = act("pay", id="i-1", amount=1), act("pay", id="i-2", amount=1), "Final Answer: both"
    first = program("pay('i-1', 1)\nprint(explore('Pay the rest.'))")
    run, books, model = run_with(first, *replies, program("pay('i-2', 1)"), "Done.")
    assert (books.paid, states(run)) == (["i-1", "i-2"], ["ended", "repeat"])
    assert model.last(-2).startswith("Output:\nboth")


def test_a_sub_agent_is_not_silently_given_the_same_task_again():
    books = Books()
    clerk = Agent(
        Script(act("pay", id="i-1", amount=1), "Final Answer: ok"),
        tools=books.tools,
        strategy="react",
    )
    asked = program("clerk('Pay i-1.')")
    run, _, model = run_with(asked, asked, "Done.", tools=[clerk.as_tool(name="clerk")])
    assert (books.paid, states(run)) == (["i-1"], ["ended", "repeat"])
    assert 'pay(id="i-1", amount=1)' in model.last(1)


def test_the_model_sees_the_latest_page_and_images():
    def turn(side: Literal["left", "right"]):
        return ToolResult("ok", text=f"The {side} page", images=(PNG,), facts={"snapshot": "book"})

    _, _, model = run_with(program("turn('left')\nturn('right')"), "Seen.", tools=[turn])
    assert model.last().endswith("Now:\nThe right page")
    assert model.prompts[-1][-1].images == (PNG,)


def test_a_program_can_poll_a_slow_job():
    polls = iter(["running"] * 7 + ["done"])
    status = tool(lambda: next(polls), name="status", read_only=True)
    source = "import time\nwhile status() != 'done':\n    time.sleep(0.001)\nfinish('ready')"
    assert answer_of(source, tools=[status]) == "ready"


@pytest.mark.parametrize("reply", [program("print(1)"), program("finish("), plan(step("pay"))])
def test_going_round_in_circles_is_stuck(reply):
    run, _, _ = run_with(*[reply] * 9)
    assert (run.status, run.usage.llm_calls) == ("stuck", 4)


def test_examples_are_shown_as_programs_that_run():
    example = {
        "task": "Pay alder.",
        "steps": [
            {"tool": "invoices", "args": {"vendor": "alder"}, "result": [{"id": "i-1"}]},
            {"tool": "disputed", "args": {"id": "#E1[0][id]"}, "expect": {"equals": False}},
            {
                "tool": "pay",
                "for_each": "#E1",
                "args": {"id": "#item[id]", "amount": 1, "note": "for #item[id]"},
                "thought": "Pay each.",
                "result": ["paid"],
            },
        ],
        "answer": "Paid.",
    }
    _, _, model = run_with("Hello.", examples=[example])
    shown = model.prompts[0][2].content
    assert "# Pay each." in shown
    run, books, _ = run_with(shown, "Paid.")
    assert books.paid == ["i-1", "i-2", "i-3", "i-4"]
    assert events(run, "tool_call")[-1].args["note"] == "for i-4"


def test_a_long_conversation_is_compacted_and_keeps_its_writes_and_variables():
    books, prompts = Books(), []

    def reply(messages):
        prompts.append(messages)
        if "Summarise" in messages[-1].content:
            return "I printed some filler."
        turn = sum("Summarise" not in one[-1].content for one in prompts)
        if turn == 1:
            return program("kept = pay('i-1', 5)")
        return program(f"print('{turn} ' * 600)" if turn < 12 else "finish(kept)")

    run = Agent(Model(reply, context_tokens=3000), tools=books.tools).run("Do it.")
    assert (run.answer, bool(events(run, "compaction"))) == ("paid i-1", True)
    assert 'pay(id="i-1", amount=5) -> paid i-1' in prompts[-1][1].content


def test_a_pause_in_the_middle_of_a_loop_resumes_and_replays(tmp_path):
    books = Books()

    def agent(*replies):
        return Agent(Script(*replies), tools=books.tools, approve=lambda _: "pause", store=tmp_path)

    run = agent(PAY_SMALL).run("Pay.")
    assert (run.status, books.paid) == ("paused", [])
    run = agent().resume(run.id, approve=True)
    assert (run.status, books.paid) == ("paused", ["i-1"])
    run = agent().resume(run, approve=True)
    assert (run.answer, books.paid, run.usage.llm_calls) == ("Paid.", ["i-1", "i-4"], 1)
    assert (books.looked_up, len(events(run, "program"))) == (["i-1", "i-3", "i-4"], 1)
    assert agent().replay(run.id).answer == "Paid."
    assert books.paid == ["i-1", "i-4"]


def test_the_clock_and_random_numbers_are_the_same_in_a_resume_and_a_replay(tmp_path):
    source = program("""
        import datetime, random, time
        now = datetime.datetime.now()
        time.sleep(0.01)
        note = f"{now} {datetime.date.today()} {time.time()} {random.random()}"
        pay("i-1", 1, note)
        finish([note, abs(now.timestamp() - time.time()) < 600])
    """)
    books = Books()
    agent = Agent(Script(source), tools=books.tools, approve=lambda _: "pause", store=tmp_path)
    paused = agent.run("Pay.")
    run = agent.resume(paused.id, approve=True)
    assert json.loads(run.answer) == [events(paused, "approval_request")[0].args["note"], True]
    assert agent.replay(run.id).answer == run.answer
