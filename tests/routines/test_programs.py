"""What a program decided or worked out is kept, said to be lost, or refused."""

import pytest

from planloop import Agent, Routine, ToolError, tool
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


def paid_for_birch(routine, **inputs):
    books = Books()
    routine.run({"who": "Birch", **inputs}, tools=books.tools)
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
    ("source", "line"),
    [
        ('if a["state"] == "open":\n  pay(a["id"])', 1),
        ('if a["state"] != "open":\n  finish("No.")\npay(a["id"])', 1),
        ('pay(a["id"])\nif not a["vip"]:\n  pay(a["id"], 5)', 2),
        ('assert a["vip"]\npay(a["id"])', 1),
        ('a["vip"] and pay(a["id"])', 1),
        ('for bill in a["bills"]:\n  pay(a["id"], bill["amount"])', 1),
        ('[pay(a["id"], b["amount"]) for b in a["bills"]]', 1),
        ('n = 5\nif not a["vip"]:\n  n = 9\npay(a["id"], n)', 2),
        ('pay(a["id"], 5 if a["vip"] else 9)', 1),
        ('least = min(a["bills"], key=lambda b: b["amount"])\npay(a["id"], least["amount"])', 1),
        ('try:\n  pay(a["id"], 0)\nexcept ToolError:\n  pass\npay(a["id"])', 1),
        ('def go():\n  if not a["vip"]:\n    return\n  pay(a["id"])\ngo()', 2),
        ('pay(a["id"], note=a["state"].lower())', 1),
    ],
)
def test_a_branch_or_a_loop_is_said_to_be_lost(source, line):
    (note,) = saved(source).notes
    assert f"`{source.splitlines()[line - 1].strip()}` is not kept" in note


@pytest.mark.parametrize(
    ("source", "name"),
    [
        ('pay(a["id"], sum(b["amount"] for b in a["bills"]))', "amount"),
        ('t = 0\nfor b in a["bills"]:\n  t += b["amount"]\npay(a["id"], t)', "amount"),
        ('def net(x):\n  return x * 1\npay(a["id"], net(a["bills"][0]["amount"]))', "amount"),
        ('p = {"account_id": 5}\np["amount"] = len(a["bills"])\npay(**p)', "account_id"),
        ('pay(a["id"], note=a["vip"])', "note"),
        ('pay(a["id"], note=f"Hello {a[\'nick\']} of Alder")', "note"),
        ('import datetime\npay(a["id"], note=datetime.date.today().isoformat())', "note"),
        ('pay(a["id"], note="Alder"[:3])', "note"),
    ],
)
def test_a_write_of_what_was_worked_out_is_refused(source, name):
    with pytest.raises(ValueError, match=f"the program worked {name} out"):
        saved(source)


def test_what_was_worked_out_may_be_made_an_input():
    routine = saved('pay(a["id"], a["bills"][0]["amount"] * 2)', amount=240)
    assert paid_for_birch(routine, amount=7) == [(85, 7, "")]


def test_a_read_of_what_was_worked_out_is_noted():
    routine = saved('import datetime\npay(account("Alder", str(datetime.date.today()))["id"])')
    assert any("worked since out" in note for note in routine.notes)


def test_what_the_model_was_asked_is_copied_or_refused():
    routine = saved('pay(ask("Which id?", a, int))', "71")
    assert (paid_for_birch(routine), "ask(" in routine.notes[0]) == ([(85, 1, "")], True)
    with pytest.raises(ValueError, match="worked amount out"):
        saved('pay(a["id"], ask("How much?", a, int))', "99")


def test_a_later_program_is_read_with_the_earlier_ones():
    with pytest.raises(ValueError, match="worked amount out"):
        saved('half = a["bills"][0]["amount"] // 1\nprint(half)', program('pay(a["id"], half)'))
