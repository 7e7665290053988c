"""What a program decided or worked out is kept, and what the model decided is said to be lost."""

import pytest

from planloop import Agent, Routine, ToolError, tool
from tests.routines.support import react
from tests.support import Script, program

TASK = "Pay the invoice of Alder"
ACCOUNTS = {
    "Alder": {"id": 71, "state": "open", "vip": True, "nick": "al", "bills": [{"amount": 120}]},
    "Birch": {"id": 85, "state": "held", "vip": False, "nick": "bi", "bills": [{"amount": 300}]},
}
FIRST = 'a = account("Alder")\n'


class Books:
    def __init__(self):
        self.paid = []
        self.tools = [self.account, self.pay]

    @tool(read_only=True)
    async def account(self, name: str, since: str = "") -> dict:
        return ACCOUNTS[name]

    async def pay(self, account_id: int, amount: int = 1, note: object = "") -> None:
        if amount == 0:
            raise ToolError("There is nothing to pay.")
        self.paid.append((account_id, amount, note))


def saved(*replies, **inputs):
    books = Books()
    model = Script(*(program(FIRST + replies[0]), *replies[1:]), "Done.")
    run = Agent(model, tools=books.tools).run(TASK)
    assert (run.status, len(books.paid) > 0) == ("finished", True), model.last()
    return Routine.from_run(run, inputs={"who": "Alder", **inputs})


def paid_for_birch(routine, model=None, **inputs):
    books = Books()
    routine.run({"who": "Birch", **inputs}, tools=books.tools, model=model)
    return books.paid


@pytest.mark.parametrize(
    ("source", "paid"),
    [
        ('pay(a["id"], a["bills"][0]["amount"])', [(85, 300, "")]),
        (
            'pay(note=f"Account {a[\'id\']} of Alder", account_id=a.get("id"))',
            [(85, 1, "Account 85 of Birch")],
        ),
        ('pay(a["id"], 120, "open")', [(85, 120, "open")]),
        ('pay(a["id"], 60 * 60)', [(85, 3600, "")]),
        ('for n in [3, 4]:\n  pay(a["id"], n)', [(85, 3, ""), (85, 4, "")]),
        ('def go(x):\n  pay(x["id"])\ngo(a)', [(85, 1, "")]),
        ('n = a["id"] + 1\nn = a["id"]\npay(n)\nn = n * 2', [(85, 1, "")]),
        ('try:\n  pay(a["id"])\nexcept ToolError as e:\n  print(e)', [(85, 1, "")]),
        ('pay(a["id"])\nif a["vip"]:\n  finish(len(a["bills"]))', [(85, 1, "")]),
    ],
)
def test_what_is_only_copied_is_kept(source, paid):
    routine = saved(source)
    assert (paid_for_birch(routine), routine.notes) == (paid, [])


@pytest.mark.parametrize(
    ("source", "paid"),
    [
        ('if a["state"] == "open":\n  pay(a["id"])', []),
        ('if a["state"] != "open":\n  finish("No.")\npay(a["id"])', []),
        ('pay(a["id"])\nif not a["vip"]:\n  pay(a["id"], 5)', [(85, 1, ""), (85, 5, "")]),
        ('assert a["vip"]\npay(a["id"])', []),
        ('[pay(a["id"], b["amount"]) for b in a["bills"]]', [(85, 300, "")]),
        ('pay(a["id"], 5 if a["vip"] else 9)', [(85, 9, "")]),
        ('try:\n  pay(a["id"], 0)\nexcept ToolError:\n  pass\npay(a["id"])', [(85, 1, "")]),
        ('pay(a["id"], sum(b["amount"] for b in a["bills"]) * 2)', [(85, 600, "")]),
        ('p = {"account_id": 5}\np["amount"] = len(a["nick"])\npay(**p)', [(5, 2, "")]),
        ('pay(a["id"], note="Alder"[:3])', [(85, 1, "Bir")]),
        (
            'pay(a["id"], note=["ALDER", "alder!", f"{a[\'id\']:03} Alder"])',
            [(85, 1, ["BIRCH", "birch!", "085 Birch"])],
        ),
        ('who = a["nick"]\npay(a["id"], note=who + "Alder")', [(85, 1, "biBirch")]),
    ],
)
def test_conditions_loops_and_arithmetic_are_kept(source, paid):
    routine = saved(source)
    assert (paid_for_birch(routine), routine.notes) == (paid, [])


def test_a_number_in_a_condition_may_be_an_input():
    routine = saved('if a["bills"][0]["amount"] < 200:\n  pay(a["id"])', most="200")
    assert [paid_for_birch(routine, most=n) for n in ("300", "301")] == [[], [(85, 1, "")]]


def test_a_branch_that_would_have_gone_back_to_the_model_is_no_success():
    routine = saved('if a["vip"]:\n  pay(a["id"])\n  finish("Paid")\nelse:\n  print("Not a VIP")')
    run = routine.run({"who": "Birch"}, tools=Books().tools)
    assert (run.status, "Not a VIP" in run.reason) == ("stuck", True)


def test_a_write_in_doubt_cannot_be_caught():
    routine = saved('try:\n  pay(a["id"])\nexcept ToolError:\n  pay(a["id"], 2)\nfinish("Ok")')
    tried = []

    def pay(account_id: int, amount: int = 1) -> None:
        tried.append(amount)
        raise ConnectionError

    batch = routine.map([{"who": "Birch"}], tools=[Books().account, pay])
    assert (batch.counts, tried) == ({"unknown": 1}, [1])


def test_an_ask_stays_a_model_call():
    routine, books = saved('pay(a["id"], ask("How much?", a, int))', "99"), Books()
    with pytest.raises(ValueError, match="asks a model"):
        routine.run({"who": "Birch"}, tools=books.tools)
    batch = routine.map([{"who": "Birch"}], tools=books.tools, model=Script("7"))
    assert (books.paid, batch.llm_calls) == ([(85, 7, "")], 1)


@pytest.mark.parametrize(
    "second",
    [
        'for b in a["bills"]:\n  pay(71, b["amount"])',
        'number = 71\nfor b in a["bills"]:\n  pay(number, b["amount"])',
        'pay(a["id"], a["bills"][0]["amount"])\n[][0]',
    ],
)
def test_after_a_look_a_copied_id_is_found_again_and_the_read_is_named(second, tmp_path):
    saved("print(a)", program(second)).save(tmp_path / "routine.yaml")
    routine = Routine.load(tmp_path / "routine.yaml")
    assert paid_for_birch(routine) == [(85, 300, "")]
    (note,) = routine.notes
    assert ("no longer guard anything" in note, 'account(name="Alder")' in note) == (True, True)


def test_a_program_that_broke_off_between_writes_is_refused():
    with pytest.raises(ValueError, match="does not repeat it"):
        saved('for n in [1, 0, 2]:\n  pay(a["id"], n)', program('pay(a["id"], 2)'))


GENERAL = 'a = account(who)\nif a["state"] == "open":\n  pay(a["id"], 120)\nfinish("Done")'


def decided_by_eye():
    calls = ("account", {"name": "Alder"}), ("pay", {"account_id": 71, "amount": 120})
    return react("Pay 120 to Alder if its account is open", Books().tools, *calls)


@pytest.mark.parametrize(
    ("wrong", "told"),
    [
        (GENERAL.replace("120", "12"), "Its next write was pay("),
        (GENERAL.replace("==", "!="), "It does not call pay("),
        (GENERAL.replace('a["id"]', "71"), "It spells out '71'"),
        (GENERAL.replace("who", '"Alder"'), "does not use who"),
        (GENERAL.replace("finish", 'pay(a["id"], 120)\nfinish'), "did not call pay("),
    ],
)
def test_a_general_program_is_taken_only_if_it_makes_the_same_calls(wrong, told):
    model = Script(program(wrong), program(GENERAL))
    routine = Routine.from_run(decided_by_eye(), inputs={"who": "Alder"}, model=model)
    assert told in model.last()
    assert (routine.notes, paid_for_birch(routine)) == ([], [])
    with pytest.raises(ValueError, match="wrote no program that repeats"):
        Routine.from_run(decided_by_eye(), inputs={"who": "Alder"}, model=lambda _: program(wrong))


def test_an_input_that_reached_only_the_answer_is_refused():
    with pytest.raises(ValueError, match="the input days would change nothing"):
        saved('pay(a["id"], note="2026-03-11")\nfinish("Due in 10 days")', days="10")


def test_a_date_that_the_model_worked_out_is_noted():
    (note,) = saved('pay(a["id"], note="2026-03-11")').notes
    assert "worked out 2026-03-11" in note


def test_a_row_whose_only_write_was_refused_is_not_done():
    source = 'try:\n  pay(a["id"], 7)\nexcept ToolError as e:\n  finish(str(e))\nfinish("Paid")'
    rows = [{"who": "Birch", "list": 0}, {"who": "Birch", "list": 2}]
    batch = saved(f"assert isinstance([], list)\n{source}", list=7).map(rows, tools=Books().tools)
    assert [row.outcome for row in batch.rows] == ["failed", "passed"]
