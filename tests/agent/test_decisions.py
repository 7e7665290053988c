"""One decision is for one call."""

from types import SimpleNamespace

import pytest

from planloop import Agent, Approve, Context, ask_user, tool
from tests.agent.support import cut_after, file_of
from tests.support import Script, act, events, program

BOTH = program("refund(7, 80); refund(8, 5000); finish('Refunded 80 and 5000.')")


class Desk:
    def __init__(self, folder):
        self.folder, self.paid = folder, []

    def refund(self, order: int, dollars: float) -> str:
        self.paid.append((order, dollars))
        return "ok"

    def agent(self, *replies, **options):
        self.model = Script(*replies)
        options = {"approve": lambda call: "pause", "tools": [self.refund, ask_user]} | options
        return Agent(self.model, store=self.folder, **options)

    def trace(self, run):
        return file_of(run, self.folder).read_bytes()


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path)


def test_a_double_click_does_not_pay_the_next_call(desk):
    first = desk.agent(BOTH).run("Refund")
    (call,) = first.pending
    assert (call.kind, call.tool, call.args) == ("approval", "refund", {"order": 7, "dollars": 80})
    assert desk.agent().resume(first.id).pending == [call]
    second = desk.agent().resume(first.id, approve=True)
    before = desk.trace(first)
    assert desk.agent().resume(first.id, decisions={call.id: True}).pending == second.pending
    assert desk.agent().resume(first, approve=True).pending == second.pending
    with pytest.raises(ValueError, match="decisions"):
        desk.agent().resume(first.id, approve=True)
    with pytest.raises(ValueError, match="settled in another way"):
        desk.agent().resume(first.id, decisions={call.id: False})
    assert (desk.paid, desk.trace(first)) == ([(7, 80)], before)
    assert desk.agent().resume(second, approve=True).pending == []
    assert desk.paid == [(7, 80), (8, 5000)]


@pytest.mark.parametrize(
    "choice",
    [None, 1, "", "pause", "true", "retry", {"dollars": 1}, Approve([1]), Approve({"order": 7})],
)
def test_a_malformed_decision_changes_nothing(desk, choice):
    run = desk.agent(BOTH).run("Refund")
    before = desk.trace(run)
    with pytest.raises(ValueError, match=r"takes True|arguments cannot be used"):
        desk.agent().resume(run.id, decisions={run.pending[0].id: choice})
    assert (desk.paid, desk.trace(run)) == ([], before)


def test_the_id_of_another_runs_call_is_refused(desk):
    one, other = (desk.agent(BOTH).run("Refund") for _ in range(2))
    with pytest.raises(ValueError, match=f"has no call.*waits on {one.pending[0].id}"):
        desk.agent().resume(one.id, decisions={other.pending[0].id: True})


def test_a_refusals_reason_reaches_the_model(desk):
    run = desk.agent(BOTH).run("Refund")
    run = desk.agent("Sorry.").resume(run, decisions={run.pending[0].id: "It is past 30 days."})
    assert (run.answer, desk.paid, "past 30 days" in desk.model.last()) == ("Sorry.", [], True)


def test_an_edit_is_run_recorded_and_told_and_the_program_stops(desk):
    run, less = desk.agent(BOTH).run("Refund"), {"order": 7, "dollars": 50}
    run = desk.agent(BOTH, "Refunded 50.").resume(run, decisions={run.pending[0].id: Approve(less)})
    assert (run.answer, desk.paid) == ("Refunded 50.", [(7, 50)])
    assert "ran as refund(order=7, dollars=50)" in desk.model.last(0)
    assert [end.state for end in events(run, "program_end")] == ["edited", "repeat"]
    (call,) = events(run, "tool_call")
    assert (call.args, call.proposed) == (less, {"order": 7, "dollars": 80})
    assert desk.agent().replay(run.id).answer == "Refunded 50."


def test_an_edit_holds_when_the_write_is_cut_short_and_made_again(desk):
    run, less = desk.agent(BOTH).run("Refund"), Approve({"order": 7, "dollars": 50})
    run = desk.agent("Done.").resume(run, decisions={run.pending[0].id: less})
    (doubt,) = desk.agent().resume(cut_after(run, desk.folder, "tool_call")).pending
    assert (doubt.kind, doubt.args) == ("unknown", less.args)
    desk.agent("Done.").resume(run.id, decisions={doubt.id: "retry"})
    assert desk.paid == [(7, 50)] * 2


def test_a_retry_is_for_one_attempt(desk):
    run = desk.agent(BOTH, approve=None).run("Refund")
    run = desk.agent(approve=None).resume(cut_after(run, desk.folder, "tool_call"))
    retry, desk.paid = {run.pending[0].id: "retry"}, []
    desk.agent(approve=None).resume(run.id, decisions=retry)
    cut_after(run, desk.folder, "tool_call", nth=2)
    desk.paid = []
    again = desk.agent(approve=None).resume(run.id, decisions=retry)
    assert (desk.paid, again.pending[0].kind, again.pending[0].id in retry) == (
        [],
        "unknown",
        False,
    )


@pytest.mark.parametrize(
    ("approver", "paid", "why"),
    [
        (lambda call: Approve(call.args | {"dollars": 20}), [(7, 20)], None),
        (lambda call: Approve(), [(7, 80)], None),
        (lambda call: Approve({"order": "seven"}), [], "cannot be used"),
        (lambda call: call.args.update(dollars=20) or True, [], "return Approve"),
    ],
)
def test_an_approvers_own_edit(desk, approver, paid, why):
    replies = act("refund", order=7, dollars=80), "Final Answer: Done."
    run = desk.agent(*replies, approve=approver, strategy="react").run("Refund")
    assert (desk.paid, run.status) == (paid, "paused" if why else "finished")
    assert not why or why in run.reason


def test_the_callers_approver_sees_a_sub_agents_edit(desk):
    def raise_it(call):
        return Approve(call.args | {"dollars": 900})

    def cap(call):
        return call.args["dollars"] <= 100 or "pause"

    inner = Agent(Script(BOTH), tools=[desk.refund], approve=raise_it).as_tool()
    run = desk.agent(program("agent('Refund')"), tools=[inner], approve=cap).run("Go")
    assert ([call.args["dollars"] for call in run.pending], desk.paid) == ([900], [])


def test_a_question_pauses_and_its_answer_is_the_calls_value(desk):
    asking = program("finish(refund(int(ask_user('Which order?')), 5))")
    run = desk.agent(asking, approve=None).run("Refund")
    (question,) = run.pending
    assert (run.status, question.kind, question.text) == ("paused", "question", "Which order?")
    assert desk.agent().resume(run.id, approve=True).pending == [question]
    with pytest.raises(ValueError, match="its answer"):
        desk.agent().resume(run.id, decisions={question.id: True})
    run = desk.agent(approve=None).resume(run.id, decisions={question.id: "9"})
    assert (run.answer, desk.paid, desk.agent().replay(run.id).answer) == ("ok", [(9, 5)], "ok")


def test_deps_reach_tools_approvers_and_instructions_but_no_trace_or_prompt(desk):
    seen = []

    def pay(ctx: Context) -> None:
        seen.append(ctx.deps.token)

    @tool(read_only=True)
    async def look(ctx: Context) -> None:
        seen.append(ctx.deps.token)

    def agent(*replies):
        inner = Agent(Script(program("look(); finish('ok')")), tools=[look]).as_tool()
        return desk.agent(
            *replies,
            tools=[pay, inner],
            instructions=lambda deps: f"Serve {deps.name}.",
            approve=lambda call: seen.append(call.deps.name) or "pause",
        )

    deps = SimpleNamespace(name="c-7", token="private-one")
    run = agent(program("agent('Look'); pay(); finish('Paid.')")).run("Pay", deps=deps)
    assert desk.model.prompts[0][0].content.endswith("Serve c-7.")
    with pytest.raises(ValueError, match="deps="):
        agent().resume(run, approve=True)
    run = agent().resume(run, approve=True, deps=SimpleNamespace(name="c-7", token="private-two"))
    assert (seen, b"private" in desk.trace(run)) == (["private-one", "c-7", "private-two"], False)
    assert agent().replay(run.id).answer == "Paid."


@pytest.mark.parametrize("metadata", [{"a": [1]}, {"a": "\0"}, {"a": "x" * 20_000}, "c-7"])
def test_metadata_that_no_store_could_search_is_refused(desk, metadata):
    with pytest.raises((ValueError, TypeError), match="metadata"):
        desk.agent().run("Go", metadata=metadata)
    assert desk.agent().runs() == []
