"""`expect`: what it compares, and what it holds back."""

import pytest

from planloop import tool
from planloop.strategies.plan.conditions import Condition, NotComparable
from tests.strategies.desk import BROKEN, RESIZE, Desk
from tests.support import events, plan, step

APPROVED = {"part": "status", "equals": "approved"}


@pytest.fixture
def desk():
    return Desk()


@pytest.mark.parametrize("strategy", ["rewoo", "plan-execute"])
@pytest.mark.parametrize(("ticket", "writes"), [("T1", ["resize web 8"]), ("T2", []), ("T3", [])])
def test_a_write_runs_only_if_its_condition_holds(desk, strategy, ticket, writes):
    desk.run(plan(step("ticket", id=ticket, expect=APPROVED), RESIZE), "ok", strategy=strategy)
    assert desk.writes == writes
    assert ("NOT RUN" in desk.model.last()) == (not writes)


def check(ticket):
    return step("ticket", id=ticket, expect=APPROVED)


def tell(text, **more):
    return step("notify", text=text) | more


GUARDED = plan(check("2"), RESIZE)
REJECTED = check("T2")
EACH = step("ticket", for_each=["T2", "T1"], id="#item", expect=APPROVED)
TELL_EACH = step("notify", for_each=["T2", "T1"], text="#item")
ELSE = step("ticket", id="T2", expect={"part": "status", "not_equals": "approved"})


@pytest.mark.parametrize("strategy", ["rewoo", "plan-execute"])
@pytest.mark.parametrize(
    ("steps", "made"),
    [
        ([REJECTED, tell("T2"), check("T1"), tell("T1")], ["T1"]),
        ([check("T1"), tell("T1"), REJECTED, tell("T2")], ["T1"]),
        ([REJECTED, tell("T2"), check("T1"), tell("#E3[server]")], ["web"]),
        ([REJECTED, tell("T2"), tell("T1", only_if=[])], ["T1"]),
        ([REJECTED, check("T1"), tell("T2", only_if="#E1"), tell("T1", only_if=["E2"])], ["T1"]),
        ([REJECTED, ELSE, tell("T2", only_if=["E1"]), tell("no", only_if=["E2"])], ["no"]),
        ([EACH, TELL_EACH], ["T1"]),
        # Where the plan does not say, and its shape could mean "only if both", nothing runs.
        ([REJECTED, tell("T2"), tell("T1")], []),
        ([REJECTED, check("T1"), tell("T2"), tell("T1")], []),
        ([REJECTED, tell("T2"), check("T1"), tell("all")], []),
        ([REJECTED, tell("T2"), check("T1"), tell("#E1[server] #E3[server]")], []),
        ([REJECTED, tell("T2"), ELSE, tell("#E3[server]")], []),
        ([EACH, TELL_EACH | {"only_if": ["E1"]}], []),
        ([EACH, TELL_EACH | {"for_each": ["T1", "T2"]}], []),
    ],
)
def test_a_false_condition_holds_back_what_it_guards_and_the_answer_says_so(
    desk, strategy, steps, made
):
    run = desk.run(plan(*steps), "All done.", strategy=strategy)
    assert desk.writes == [f"notify {text}" for text in made]
    assert run.answer.startswith("All done.\n\nHeld back: notify(")
    assert 'Held back: notify(text="T2"), as the condition of E' in run.answer
    assert not any(f'notify(text="{text}")' in run.answer for text in made)


def test_an_item_that_is_not_there_is_held_back_alone(desk):
    each = EACH | {"for_each": ["T3", "T1"]}
    desk.run(plan(each, step("notify", for_each="#E1", text="#item[server]")), "ok")
    assert desk.writes == ["notify web"]


def test_an_argument_that_two_records_share_does_not_tie_them(desk):
    desk.tools.append(tool(lambda shop, item: item == "pen", name="has", read_only=True))
    desk.tools.append(tool(lambda shop, item: desk.notify(item), name="buy"))
    calls = [{"shop": "s", "item": item} for item in ("ink", "pen")]
    pairs = [(step("has", expect={"equals": True}, **a), step("buy", **a)) for a in calls]
    desk.run(plan(*pairs[0], *pairs[1]), "ok")
    assert desk.writes == ["notify pen"]


@pytest.mark.parametrize("second", [[check("T1"), tell("T1")], [tell("T1", only_if=[])]])
def test_a_new_plan_may_write_for_another_record(desk, second):
    run = desk.run(plan(REJECTED, tell("T2"), BROKEN), plan(*second, start=4), "ok")
    assert desk.writes == ["notify T1"]
    assert 'Held back: notify(text="T2")' in run.answer


def test_a_condition_that_has_come_true_lets_its_write_run(desk):
    levels = iter([0, 5])
    desk.tools.append(tool(lambda: next(levels), name="stock", read_only=True))
    steps = [step("stock", expect={"at_least": 1}), RESIZE]
    run = desk.run(plan(*steps, BROKEN), plan(*steps, start=4), "ok")
    assert (desk.writes, run.answer) == (["resize web 8"], "ok")


def test_beside_a_typed_answer_a_warning_says_what_was_held_back(desk):
    run = desk.run(plan(REJECTED, RESIZE), "0", output=int)
    assert run.answer == 0
    assert "Held back: resize(" in events(run, "warning")[0].text


@pytest.mark.parametrize(
    "replies",
    [
        [GUARDED, plan(RESIZE), plan(REJECTED, RESIZE), "no"],
        [GUARDED, plan(BROKEN), plan(RESIZE), "[]", "no"],
        [GUARDED, plan(step("size", server="db", expect={"at_least": 1}), RESIZE), "[]", "no"],
        [GUARDED, plan(RESIZE | {"only_if": ["E1"]}, start=3), "no"],
        [plan(step("ticket", for_each=[], id="#item", expect=APPROVED), RESIZE), "no"],
        [plan(step("ticket", id="T2"), RESIZE | {"expect": APPROVED}), "[]", "no"],
        [plan(step("ticket", id="T2"), RESIZE | {"only_if": ["E1"]}), "[]", "no"],
        [plan(step("resize", server="x", size=1), REJECTED, RESIZE), plan(RESIZE), "[]", "no"],
        [plan(REJECTED, RESIZE, BROKEN), plan(RESIZE), "no"],
        [plan(REJECTED, RESIZE, BROKEN), plan(step("resize", server="web", size=9)), "no"],
        [plan(REJECTED, RESIZE, BROKEN), plan(check("T1"), RESIZE), "no"],
        [plan(REJECTED, BROKEN, RESIZE), plan(tell("T2")), "no"],
        [plan(BROKEN, REJECTED, RESIZE), plan(RESIZE), "no"],
        [plan(step("size", server="#E3"), REJECTED, RESIZE), "no"],
        [plan(RESIZE | {"only_if": ["E2"]}, REJECTED), "no"],
        [plan(REJECTED, check("T1") | {"only_if": ["E1"]}, RESIZE | {"only_if": ["E2"]}), "no"],
        [
            plan(step("ticket", id="T2", expect={"part": "state", "not_equals": "x"}), RESIZE),
            "[]",
            "no",
        ],
    ],
)
def test_nothing_gets_round_a_condition(desk, replies):
    desk.run(*replies)
    assert desk.writes == []


def test_a_condition_that_a_new_plan_checks_lets_the_write_run(desk):
    desk.run(plan(check("t-1"), RESIZE), plan(check("T1"), RESIZE), "done")
    assert desk.writes == ["resize web 8"]


@pytest.mark.parametrize(
    ("value", "expect", "holds"),
    [
        ("Approved ", {"equals": "approved"}, True),
        ("not approved", {"equals": "approved"}, False),
        (5, {"equals": "5.0"}, True),
        ("007", {"equals": 7}, False),
        ("1.10", {"equals": "1.1"}, False),
        (True, {"equals": "true"}, True),
        (1, {"equals": True}, False),
        (0, {"empty": True}, False),
        ([], {"empty": True}, True),
        (None, {"not_equals": "rejected"}, False),
        ({"status": None}, {"part": "status", "not_equals": "rejected"}, False),
        ([], {"not_contains": "x"}, True),
        ("unapproved, pre-approved", {"contains": "approved"}, False),
        ("It is approved.", {"contains": "approved"}, True),
        ("状态：已批准", {"contains": "批准"}, True),
        (["srv-1040"], {"contains": "srv-104"}, False),
        ({"a": [{"b": 9}]}, {"part": "a[0].b", "at_least": 9, "less_than": "#E1"}, True),
        ("9", {"greater_than": "10"}, False),
        ("2026-03-01", {"at_most": "2026-12-01"}, True),
        ("2026-03-01T23:00:00-08:00", {"less_than": "2026-03-02T01:00:00Z"}, False),
        ("2026-03-01T23:00:00-08:00", {"equals": "2026-03-02T07:00:00Z"}, True),
        ("2026-03-02T12:30+05:30", {"not_equals": "2026-03-02 07:00:00 UTC"}, False),
        ("2026-03-01 23:00", {"greater_than": "2026-03-01T09:00:00"}, True),
        ("2026-03-01T09:00:00.5Z", {"greater_than": "2026-03-01T09:00:00Z"}, True),
        ("2026-03-01T23:59:59", {"less_than": "2026-03-02"}, True),
        ("2026-03-01T10:00", {"at_least": "2026-03-01"}, True),
        ("2026-03-01T10:00Z", {"less_than": "2026-03-09"}, True),
        ("0001-01-01T00:00+14:00", {"less_than": "9999-12-31"}, True),
        ("2026-03-01-a.log", {"equals": "2026-03-01-b.log"}, False),
    ],
)
def test_comparisons(value, expect, holds):
    assert Condition.read(expect).holds(value, {"E1": 10}) is holds


@pytest.mark.parametrize(
    ("value", "expect"),
    [
        ({"status": "rejected"}, {"not_equals": "rejected"}),
        ("many", {"at_least": 1}),
        ("It is not yet approved", {"contains": "approved"}),
        ("2026-03-01T23:00:00", {"less_than": "2026-03-02T01:00:00Z"}),
        ("2026-03-01T23:00:00-08:00", {"less_than": "2026-03-02"}),
        ("2026-03-01T10:00", {"at_most": "2026-03-01"}),
        ("2026-03-01T10:00", {"not_equals": "2026-03-01"}),
        ("2026-03-01 9:00 PM", {"less_than": "2026-03-01 10:00"}),
        ("2026-03-01 10:00 PST", {"not_equals": "2026-03-01T18:00Z"}),
        ("2026-13-45", {"at_least": "2026-03-01"}),
        ("01/03/2026", {"at_least": "02/01/2026"}),
    ],
)
def test_a_comparison_that_cannot_be_made_is_not_true(value, expect):
    with pytest.raises(NotComparable):
        Condition.read(expect).holds(value, {})
