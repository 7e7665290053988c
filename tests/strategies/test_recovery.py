"""What `plan-execute` and `auto` do when a plan breaks, and what they may not do."""

import pytest

from planloop import Agent, tool
from planloop.strategies.plans.conditions import Condition, NotComparable
from tests.support import Script, act, events, plan, step

APPROVED = {"part": "status", "equals": "approved"}
GIVE_UP = "Final Answer: FAILED"


class Desk:
    def __init__(self):
        self.log = []
        self.sizes = {"web": 2, "db": 4}
        self.tools = [self.ticket, self.size, self.find, self.resize, self.notify]

    @tool(read_only=True)
    def ticket(self, id: str) -> dict | None:
        self.log.append(f"ticket {id}")
        statuses = {"T1": "Approved", "T2": "rejected", "T3": None}
        return statuses[id] and {"status": statuses[id], "server": "web"}

    @tool(read_only=True)
    def size(self, server: str) -> int:
        self.log.append(f"size {server}")
        return self.sizes[server]

    @tool(read_only=True)
    def find(self, text: str) -> str:
        self.log.append(f"find {text}")
        return {"site": "web", "notes": "The site runs on web, since May."}.get(text, "")

    def resize(self, server: str, size: int) -> None:
        self.sizes[server]
        self.log.append(f"resize {server} {size}")
        self.sizes[server] = size

    def notify(self, text: str = "hi") -> None:
        self.log.append(f"notify {text}")

    @property
    def writes(self):
        return [entry for entry in self.log if entry.startswith(("resize", "notify"))]

    def run(self, *replies, strategy="auto"):
        self.model = Script(*replies)
        run = Agent(self.model, tools=self.tools, strategy=strategy).run("the task")
        assert not self.model.replies, run.reason
        assert run.status != "error", run.reason
        return run


@pytest.fixture
def desk():
    return Desk()


RESIZE = step("resize", server="web", size=8)


def test_a_new_plan_sees_the_failure_and_uses_finished_results(desk):
    run = desk.run(
        plan(step("size", server="db"), step("notify"), step("resize", server="www", size="#E1")),
        plan(step("resize", server="web", size="#E1"), start=4),
        "done",
        strategy="plan-execute",
    )
    assert desk.log == ["size db", "notify hi", "resize web 4"]
    assert 'E1: size(server="db") = 4' in desk.model.last(1)
    assert "KeyError: 'www'" in desk.model.last(1)
    assert run.answer == "done"


@pytest.mark.parametrize("start", [1, 4])
def test_finished_steps_that_a_new_plan_restates_do_not_run_again(desk, start):
    def steps(first, server):
        read = step("size", server="web")
        return [read, step("notify", text=f"was #E{first}"), step("resize", server=server, size=8)]

    desk.run(
        plan(*steps(1, "www")),
        plan(*steps(start, "web"), start=start),
        "ok",
        strategy="plan-execute",
    )
    assert desk.log == ["size web", "notify was 2", "resize web 8"]


def test_a_write_is_known_again_when_its_defaults_are_spelt_out(desk):
    first = plan(step("notify"), step("size", server="www"))
    desk.run(first, plan(step("notify", text="hi")), "ok", strategy="plan-execute")
    assert desk.writes == ["notify hi"]


def test_reading_back_after_a_write_is_a_new_look(desk):
    read = step("size", server="web")
    desk.run(plan(read, RESIZE), "NEED: the new size", plan(read), "8")
    assert 'size(server="web") = 8' in desk.model.last()


def test_a_reused_id_does_not_carry_its_old_value(desk):
    again = plan(step("size", server="www"), step("resize", server="web", size="#E1"))
    first = plan(step("size", server="db"), step("size", server="x"))
    desk.run(first, again, "[]", "no", strategy="plan-execute")
    assert desk.writes == []


def test_planning_again_has_a_limit(desk):
    plans = [plan(step("size", server=f"s{n}")) for n in range(4)]
    run = desk.run(*plans, strategy="plan-execute")
    assert (run.status, run.answer) == ("stuck", None)
    assert "s3" in run.reason


def test_a_solver_that_is_never_satisfied_gives_no_answer(desk):
    run = desk.run(*["[]", "NEED: more"] * 4)
    assert (run.status, run.answer) == ("stuck", None)


@pytest.mark.parametrize("final", ["4", "It is four."])
def test_a_failed_step_is_repaired_and_the_plan_goes_on_with_its_typed_value(desk, final):
    run = desk.run(
        plan(
            step("notify"),
            step("size", server="database"),
            step("resize", server="web", size="#E2"),
        ),
        act("size", server="db"),
        f"Final Answer: {final}",
        "done",
    )
    assert desk.log == ["notify hi", "size database", "size db", "resize web 4"]
    assert [e.purpose for e in events(run, "model_request")] == [
        "plan",
        "repair",
        "repair",
        "solve",
    ]
    assert "KeyError" not in desk.model.last()


def test_an_empty_read_is_repaired_with_another_tool(desk):
    first = plan(step("find", text="homepage"), step("size", server="#E1"))
    desk.run(first, act("ticket", id="T1"), "Final Answer: web", "2")
    assert desk.log[-1] == "size web"


@pytest.mark.parametrize(
    "repair",
    [
        [GIVE_UP],
        ["Final Answer: I could not find it."],
        [act("size", server="db"), "Final Answer: There is no such thing."],
        ["hm"] * 4,
        [act("find", text="site"), "Final Answer: There is no homepage."],
        [act("notify", text="hello"), GIVE_UP],
        [act("find", text="homepage")] * 2,
        [act("find", text=text) for text in "abcd"],
    ],
)
def test_a_repair_with_no_result_leads_to_a_new_plan_and_its_words_are_not_data(desk, repair):
    run = desk.run(
        plan(step("find", text="homepage"), step("notify", text="#E1")), *repair, "[]", "no"
    )
    assert desk.writes == []
    assert [e.purpose for e in events(run, "model_request")][-2:] == ["plan", "solve"]


def test_a_read_that_stays_empty_is_an_answer_when_nothing_needs_its_value(desk):
    run = desk.run(plan(step("find", text="x"), step("notify")), "Final Answer: nothing", "none")
    assert (run.answer, desk.writes) == ("none", ["notify hi"])


def test_a_write_that_returns_nothing_is_not_repaired(desk):
    assert desk.run(plan(RESIZE), "done").usage.llm_calls == 2


def test_a_failed_write_is_not_repaired_by_saying_so(desk):
    first = plan(step("resize", server="www", size=8), step("notify"))
    desk.run(first, act("size", server="web"), "Final Answer: done", "[]", "no")
    assert desk.writes == []


def test_a_repair_neither_redoes_a_step_nor_runs_a_later_one(desk):
    desk.run(
        plan(step("notify", text="start"), step("resize", server="www", size=8), step("notify")),
        act("notify", text="start"),
        act("resize", server="web", size=8),
        act("notify"),
        "Final Answer: done",
        "done",
    )
    assert desk.writes == ["notify start", "resize web 8", "notify hi"]


def test_a_repair_makes_its_write_once(desk):
    again = act("resize", server="web", size=8)
    desk.run(plan(step("resize", server="www", size=8)), again, again, "Final Answer: ok", "done")
    assert desk.writes == ["resize web 8"]


def test_the_solver_sees_the_call_that_a_repair_really_made(desk):
    desk.run(plan(step("size", server="x")), act("size", server="db"), "Final Answer: 4", "4")
    assert 'E1: size(server="db") = 4' in desk.model.last()


@pytest.mark.parametrize("reply", ["NONE (it is absent)", "N/A", "The text does not mention one."])
def test_extracts_not_found_is_not_data(desk, reply):
    asking = step("extract", source="#E1", question="Who?")
    first = plan(step("find", text="notes"), asking, step("notify", text="#E2"))
    desk.run(first, reply, GIVE_UP, "[]", "no")
    assert desk.writes == []


def test_nothing_is_not_spliced_into_a_write(desk):
    first = plan(step("ticket", id="T3"), step("notify", text="#E1@example.org"))
    desk.run(first, "no", strategy="rewoo")
    assert desk.writes == []


@pytest.mark.parametrize("reply", [act("size", server="db"), plan(step("size", server="db"))])
def test_a_call_is_not_the_solvers_answer(desk, reply):
    assert desk.run("[]", reply, "four").answer == "four"


def test_only_the_failed_item_is_repaired(desk):
    each = step("resize", for_each=["db", "www", "db"], server="#item", size=1)
    desk.run(plan(each), act("resize", server="web", size=1), "Final Answer: ok", "done")
    assert desk.writes == ["resize db 1", "resize web 1", "resize db 1"]


def test_finished_items_do_not_run_again_in_a_new_plan(desk):
    plans = [
        plan(step("resize", for_each=["db", s], server="#item", size=1)) for s in ("www", "web")
    ]
    desk.run(*plans, "done", strategy="plan-execute")
    assert desk.writes == ["resize db 1", "resize web 1"]


@pytest.mark.parametrize("strategy", ["auto", "plan-execute"])
def test_extract_pulls_a_value_for_one_more_call(desk, strategy):
    steps = [
        step("find", text="notes"),
        step("extract", source="#E1", question="Which server?"),
        step("size", server="#E2"),
    ]
    run = desk.run(plan(*steps), "web", "2", strategy=strategy)
    assert "The site runs on web" in desk.model.last(1)
    assert (desk.log[-1], run.usage.tool_calls) == ("size web", 2)


def test_extract_reads_past_the_window(desk):
    desk.tools.append(tool(lambda: "filler " * 1000 + "db, web", name="page", read_only=True))
    steps = [
        step("page"),
        step("extract", source="#E1", question="Which servers?"),
        step("size", for_each="#E2", server="#item"),
    ]
    desk.run(plan(*steps), "NONE", '["db", "web"]', "6")
    assert sorted(desk.log) == ["size db", "size web"]


def test_explore_leaves_a_part_to_react(desk):
    steps = [step("explore", task="Find the site's server"), step("size", server="#E1")]
    desk.run(plan(*steps), act("find", text="site"), "Final Answer: web", "2")
    assert desk.log == ["find site", "size web"]


def test_a_users_tool_keeps_a_built_in_name(desk):
    desk.tools.append(tool(desk.notify, name="extract"))
    desk.run(plan(step("extract", text="mine")), "ok")
    assert desk.writes == ["notify mine"]


@pytest.mark.parametrize("strategy", ["rewoo", "plan-execute", "auto"])
@pytest.mark.parametrize(("ticket", "writes"), [("T1", ["resize web 8"]), ("T2", []), ("T3", [])])
def test_a_write_runs_only_if_its_condition_holds(desk, strategy, ticket, writes):
    desk.run(plan(step("ticket", id=ticket, expect=APPROVED), RESIZE), "ok", strategy=strategy)
    assert desk.writes == writes
    assert ("NOT RUN" in desk.model.last()) == (not writes)


GUARDED = plan(step("ticket", id="2", expect=APPROVED), RESIZE)
REJECTED = step("ticket", id="T2", expect=APPROVED)
TRY_IT = act("resize", server="web", size=9)


@pytest.mark.parametrize(
    "replies",
    [
        [GUARDED, TRY_IT, act("ticket", id="T2"), 'Final Answer: {"status": "approved"}', "no"],
        [GUARDED, 'Final Answer: {"status": "approved"}', "[]", "no"],
        [GUARDED, GIVE_UP, plan(RESIZE), plan(REJECTED, RESIZE), "no"],
        [GUARDED, GIVE_UP, plan(step("explore", task="resize it")), "[]", "no"],
        [GUARDED, GIVE_UP, plan(step("size", server="db")), "NEED: it", plan(RESIZE), "[]", "no"],
        [GUARDED, GIVE_UP, plan(step("size", server="x")), TRY_IT, GIVE_UP, "[]", "no"],
        [GUARDED, act("ticket", id="T1"), "Final Answer: approved", "[]", "no"],
        [GUARDED, act("ticket", id="T2"), act("ticket", id="T1"), "Final Answer: ok", "no"],
        [
            GUARDED,
            GIVE_UP,
            plan(step("size", server="db", expect={"at_least": 1}), RESIZE),
            "[]",
            "no",
        ],
        [
            plan(step("ticket", id="2", expect=APPROVED), step("explore", task="do it")),
            GIVE_UP,
            plan(RESIZE),
            "[]",
            "no",
        ],
        [plan(step("ticket", for_each=[], id="#item", expect=APPROVED), RESIZE), "no"],
        [plan(step("ticket", id="T2"), RESIZE | {"expect": APPROVED}), "[]", "no"],
        [
            plan(
                step("size", server="db"),
                step("resize", server="x", size=1),
                REJECTED,
                step("resize", server="web", size="#E1"),
            ),
            TRY_IT,
            GIVE_UP,
            "[]",
            "no",
        ],
        [plan(REJECTED, RESIZE), "NEED: the resize", plan(RESIZE, start=3), "no"],
        [plan(REJECTED, step("explore", task="resize it")), "no"],
        [plan(REJECTED, step("size", server="x"), RESIZE), TRY_IT, GIVE_UP, "[]", "no"],
        [plan(step("size", server="x"), REJECTED, RESIZE), TRY_IT, GIVE_UP, "[]", "no"],
        [plan(step("explore", task="look"), REJECTED, RESIZE), TRY_IT, "Final Answer: ok", "no"],
        [plan(step("size", server="#E3"), REJECTED, RESIZE), "no"],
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


def test_a_repaired_condition_that_holds_lets_the_write_run(desk):
    first = plan(step("ticket", id="t-1", expect=APPROVED), RESIZE)
    desk.run(first, act("ticket", id="T1"), "Final Answer: found", "done")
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
    ],
)
def test_a_comparison_that_cannot_be_made_is_not_true(value, expect):
    with pytest.raises(NotComparable):
        Condition.read(expect).holds(value, {})
