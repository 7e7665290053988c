"""What a call changed, and what follows from that: repeats, consent, masking and waiting."""

import asyncio
import logging
import os
import time

import pytest

from planloop import Agent, Budget, Context, ToolError, ToolResult, tool
from planloop.trace.folder import read_trace
from tests.agent.support import file_of
from tests.support import Script, act, completion, events

DONE = "Final Answer: done"
PAY = act("pay", invoice="a")


class Bank:
    """Its `pay` charges, and then meets each of the faults in turn."""

    def __init__(self, *faults, **options):
        self.paid, self._faults = [], list(faults)
        self.tools = [tool(self.pay, **options)]

    async def pay(self, invoice: str, cents: int = 100):
        self.paid.append(invoice)
        fault = self._faults.pop(0) if self._faults else None
        if fault == "hang":
            await asyncio.sleep(20)
        if isinstance(fault, BaseException):
            raise fault
        return fault or "paid"


@pytest.fixture
def make(tmp_path):
    def agent(tools, *replies, **options):
        model = Script(*replies)
        made = Agent(model, **{"tools": tools, "strategy": "react", "store": tmp_path} | options)
        made.script = model
        return made

    return agent


def effects(run):
    return [(e.effect, e.error_kind) for e in events(run, "tool_result")]


@pytest.mark.parametrize(
    ("fault", "kind"),
    [
        (ConnectionError("reset"), "exception"),
        (KeyError("receipt"), "exception"),
        (SystemExit(1), "exception"),
        (asyncio.CancelledError(), "exception"),
        (ExceptionGroup("both", [ToolError("no"), OSError()]), "exception"),
        ("hang", "timeout"),
        (ToolResult(text="502", outcome="error"), "tool_error"),
    ],
)
@pytest.mark.parametrize("again", [PAY, act("pay", cents="100", invoice="a")])
def test_a_write_that_may_have_worked_is_not_made_again_without_consent(make, fault, kind, again):
    bank = Bank(fault, timeout=0.02 if fault == "hang" else None)
    agent = make(bank.tools, PAY, act("pay", invoice="b"), again)
    run = agent.run("go")
    assert (run.status, bank.paid) == ("paused", ["a", "b"])
    assert effects(run) == [("unknown", kind), ("done", None)]
    assert "may still have taken effect" in agent.script.last(1)


def test_with_no_store_the_repeat_is_refused(make):
    bank = Bank(OSError())
    run = make(bank.tools, PAY, PAY, DONE, store=None).run("go")
    assert (run.status, bank.paid) == ("finished", ["a"])
    assert effects(run) == [("unknown", "exception"), ("none", "repeat")]


def test_nor_is_it_made_again_in_the_same_move(serve, tmp_path):
    bank, server = Bank(OSError()), serve(completion(calls=[("pay", {"invoice": "a"})] * 2))
    agent = Agent(server.model, tools=bank.tools, strategy="react", store=tmp_path)
    run = agent.run("go")
    assert (run.status, bank.paid) == ("paused", ["a"])
    assert (agent.resume(run).status, bank.paid) == ("paused", ["a"])


@pytest.mark.parametrize(
    ("fault", "kind"),
    [
        (ToolError("The bank is shut."), "tool_error"),
        (ToolError("The bank is shut.", kind="shut"), "shut"),
        (ToolResult(text="The bank is shut.", outcome="error", effect="none"), "tool_error"),
    ],
)
def test_a_write_that_changed_nothing_may_be_made_again(make, caplog, fault, kind):
    agent = make(Bank(fault).tools, PAY, PAY, DONE)
    assert effects(agent.run("go")) == [("none", kind), ("done", None)]
    assert agent.script.last(1).endswith("Error: The bank is shut.")
    assert not caplog.records


def test_a_failed_read_and_a_call_that_never_ran_have_no_effect(make):
    bank = Bank(OSError(), read_only=True)

    async def strategy(ctx, task):
        for name, args in [*[("pay", {"invoice": "a"})] * 2, ("pay", {}), ("pya", {})]:
            await ctx.call(name, args)
        return len(ctx.writes)

    run = make(bank.tools, strategy=strategy).run("go")
    kinds = ["exception", None, "bad_arguments", "no_such_tool"]
    assert (run.answer, effects(run)) == (0, [("none", kind) for kind in kinds])


@pytest.mark.parametrize(("choice", "paid"), [("retry", ["a", "a"]), ("skip", ["a"])])
def test_the_user_says_whether_to_repeat_it_and_a_replay_agrees(make, choice, paid):
    bank = Bank(OSError())
    paused = make(bank.tools, PAY, PAY).run("go")
    assert make(bank.tools).replay(paused).status == "paused"
    assert make(bank.tools).resume(paused).status == "paused"
    run = make(bank.tools, DONE).resume(paused, unknown=choice)
    again = make(bank.tools).replay(run)
    assert (run.answer, again.answer, bank.paid) == ("done", "done", paid)


def test_a_repeat_that_was_skipped_stays_skipped(make):
    bank = Bank(OSError())
    paused = make(bank.tools, PAY, PAY).run("go")
    run = make(bank.tools, PAY, DONE).resume(paused, unknown="skip")
    assert (run.answer, bank.paid, effects(run)[-1]) == ("done", ["a"], ("none", "repeat"))


def test_consent_to_a_repeat_is_not_approval_nor_the_reverse(make):
    bank = Bank(OSError(), needs_approval=True)
    run = make(bank.tools, PAY).run("go")
    for said, replies in [({"approve": True}, [PAY]), ({"approve": True}, [])]:
        run = make(bank.tools, *replies).resume(run, **said)
        assert ("outcome is unknown" in run.reason, bank.paid) == (True, ["a"])
    run = make(bank.tools).resume(run, unknown="retry")
    assert ("waiting for approval" in run.reason, bank.paid) == (True, ["a"])
    run = make(bank.tools, DONE).resume(run, approve=True)
    assert (run.answer, bank.paid) == ("done", ["a", "a"])
    assert make(bank.tools).replay(run).answer == "done"


def test_an_approver_that_allows_everything_gives_no_consent(make):
    bank = Bank(OSError())
    run = make(bank.tools, PAY, PAY, approve=lambda call: True).run("go")
    assert (run.status, bank.paid) == ("paused", ["a"])


@pytest.mark.parametrize("later", [[PAY], [act("pay", invoice="b")] * 2])
def test_unknown_answers_only_the_pause_that_was_seen(make, later):
    bank = Bank(*[OSError()] * 3)
    paused = make(bank.tools, PAY, PAY).run("go")
    run = make(bank.tools, *later).resume(paused, unknown="retry")
    assert (run.status, len(bank.paid)) == ("paused", 1 + len(later))


def test_unknown_given_ahead_of_any_pause_is_no_consent(make):
    bank = Bank(OSError())
    stopped = make(bank.tools, PAY, budget=Budget(llm_calls=1)).run("go")
    run = make(bank.tools, PAY).resume(stopped, unknown="retry", budget=Budget())
    assert (run.status, bank.paid) == ("paused", ["a"])


def test_a_writes_start_is_synced_before_it_runs(make, tmp_path, monkeypatch):
    log, fsync = [], os.fsync

    def syncing(descriptor):
        fsync(descriptor)
        log.append(read_trace(next(tmp_path.glob("*.jsonl")))[-1].type)

    monkeypatch.setattr(os, "fsync", syncing)
    tools = [
        tool(lambda: log.append("read"), name="look", read_only=True),
        tool(lambda: log.append("write"), name="send"),
    ]
    make(tools, act("look"), act("send"), DONE).run("go")
    assert (log[0], set(log[1 : log.index("write")])) == ("read", {"tool_call"})


def test_a_write_whose_start_cannot_be_synced_does_not_run(make, monkeypatch):
    def failing(descriptor):
        raise OSError("the disk is gone")

    monkeypatch.setattr(os, "fsync", failing)
    bank = Bank()
    assert (make(bank.tools, PAY).run("go").status, bank.paid) == ("error", [])


ASK = act("agent", task="Pay a")


async def pay_then_raise(ctx, task):
    await ctx.call("pay", {"invoice": "a"})
    raise RuntimeError("a bug")


async def pay_then_hang(ctx, task):
    await ctx.call("pay", {"invoice": "a"})
    await asyncio.sleep(20)


def helper(tools, *replies, **options):
    return Agent(Script(*replies), tools=tools, **{"strategy": "react"} | options).as_tool()


@pytest.mark.parametrize(
    "failing",
    [
        lambda tools: helper(tools, PAY, budget=Budget(llm_calls=1)),
        lambda tools: helper(tools, PAY, *["hm"] * 4),
        lambda tools: helper(tools, PAY, "Final Answer: INFEASIBLE: no receipt"),
        lambda tools: helper(tools, PAY),
        lambda tools: helper(tools, strategy=pay_then_raise),
        lambda tools: helper([helper(tools, PAY, DONE)], ASK),
        lambda tools: tool(helper(tools, strategy=pay_then_hang), name="agent", timeout=0.5),
    ],
    ids=["budget", "stuck", "infeasible", "model", "exception", "nested", "timeout"],
)
def test_a_sub_agents_failure_lists_its_writes(make, failing):
    bank = Bank()
    agent = make([failing(bank.tools)], ASK, DONE)
    run = agent.run("go")
    assert agent.script.last().count('- pay(invoice="a") -> paid') == 1
    assert effects(run)[-1] in [("done", "agent"), ("unknown", "timeout")]
    assert (make([failing(bank.tools)]).replay(run).answer, bank.paid) == ("done", ["a"])


def test_so_does_the_failure_of_a_tool_that_calls_others(make):
    async def settle(ctx: Context):
        await ctx.call("pay", {"invoice": "a"})
        raise ToolError("There is no invoice b.")

    agent = make([settle, *Bank().tools], act("settle"), DONE)
    assert effects(agent.run("go"))[-1] == ("done", "tool_error")
    assert '- pay(invoice="a") -> paid' in agent.script.last()


def test_a_sub_agent_that_changed_nothing_has_no_effect(make):
    run = make([helper(Bank().tools)], ASK, DONE).run("go")
    assert effects(run) == [("none", "agent")]


@pytest.mark.parametrize("again", [ASK, PAY])
@pytest.mark.parametrize("fault", [OSError(), "hang"])
def test_a_sub_agents_write_of_unknown_effect_is_not_repeated_by_anyone(make, again, fault):
    bank = Bank(fault)
    replies = [PAY, PAY] if fault == "hang" else [PAY, DONE, PAY]
    tools = [
        tool(helper(bank.tools, *replies), name="agent", timeout=0.5 if fault == "hang" else 60)
    ]
    run = make([*tools, *bank.tools], ASK, again).run("go")
    assert (run.status, bank.paid) == ("paused", ["a"])
    assert (make([*tools, *bank.tools]).resume(run).status, bank.paid) == ("paused", ["a"])


@pytest.mark.parametrize(
    "wrap", [str, lambda text: f"Note: {text} Thanks.", lambda text: [{"body": text}]]
)
def test_a_write_that_holds_a_cut_value_is_refused(make, wrap):
    saved = []

    async def strategy(ctx, task):
        key = await ctx.call("key")
        return [(await ctx.call("save", {"data": wrap(v)})).effect for v in (key.text, key.value)]

    tools = [
        tool(lambda: "k" * 7000, name="key", read_only=True),
        tool(lambda data: saved.append(data), name="save"),
    ]
    assert make(tools, strategy=strategy).run("go").answer == ["none", "done"]
    assert saved == [wrap("k" * 7000)]


def test_a_long_error_is_cut_with_the_same_mark(make):
    agent = make(Bank(ToolError("Use the token " + "k" * 5000)).tools, PAY, DONE)
    agent.run("go")
    assert "kkk [Cut at character" in agent.script.last()


def in_seconds(seconds: float = 0.01):
    time.sleep(seconds)
    return "Waited."


def in_milliseconds(ms: int):
    time.sleep(ms / 1000)
    return "Waited."


def for_a_while():
    time.sleep(0.05)


async def through_the_context(ctx: Context, why: str):
    await ctx.sleep(0.001)


def polling(make, wait, args, **options):
    states = iter(["running"] * 5 + ["ready"])
    tools = [tool(lambda: next(states), name="status", read_only=True), tool(wait, name="wait")]
    replies = [*[act("status"), act("wait", **args)] * 5, act("status"), DONE]
    return make(tools, *replies, **options)


@pytest.mark.parametrize(
    ("wait", "args"),
    [
        (in_seconds, {"seconds": 0.01}),
        (in_seconds, {"seconds": "0.01"}),
        (in_seconds, {}),
        (in_milliseconds, {"ms": 25}),
        (for_a_while, {}),
        (through_the_context, {"why": "the build"}),
    ],
)
def test_a_run_can_poll_with_waits_between(make, wait, args):
    run = polling(make, wait, args).run("go")
    assert run.answer == "done"
    assert polling(make, wait, args).replay(run).answer == "done"


def test_waiting_ends_with_the_budget_and_a_loop_that_does_not_wait_is_stuck(make):
    assert polling(make, in_seconds, {}, budget=Budget(tool_calls=9)).run("go").status == "budget"
    assert polling(make, lambda seconds: None, {"seconds": 30}).run("go").status == "stuck"

    async def oversleep(ctx, task):
        await ctx.sleep(60)

    assert make([], strategy=oversleep, budget=Budget(seconds=0.05)).run("go").status == "budget"


def test_the_clock_chance_and_waits_are_recorded(make, monkeypatch):
    bank, seen, waits, sleep = Bank(needs_approval=True), [], [], asyncio.sleep

    async def quick(seconds):
        waits.extend([seconds] if seconds >= 100 else [])
        await sleep(0)

    async def sample(ctx):
        return [(await ctx.now()).isoformat(), await ctx.random_seed(), await ctx.random_seed()]

    async def strategy(ctx, task):
        before = [await sample(ctx), *await ctx.gather(sample(ctx), sample(ctx))]
        seen.append(before)
        await ctx.sleep(100)
        await ctx.call("pay", {"invoice": str(before[0][1])})
        await ctx.sleep(200)
        return [*before, await sample(ctx)]

    monkeypatch.setattr(asyncio, "sleep", quick)
    agent = make(bank.tools, strategy=strategy)
    run = agent.resume(agent.run("go"), approve=True)
    assert agent.replay(run).answer == run.answer
    assert seen == [run.answer[:3]] * 3
    assert len({seed for _, *seeds in run.answer for seed in seeds}) == 8
    assert (waits, len(bank.paid)) == ([100, 200], 1)


SECRET = "hunter2-Xy9"


@pytest.mark.parametrize(
    "message",
    [
        f"could not reach postgresql://app:{SECRET}@db:5432/shop",
        f"redis://:{SECRET}@cache is down",
        f"mongodb+srv://app:p@ss/{SECRET}@cluster.example/x failed",
        f"amqp://me@corp.example:{SECRET}@mq refused",
        f"jdbc:oracle:thin:scott/{SECRET}@db:1521 refused",
        f"dial app:{SECRET}@tcp(db:3306)/shop",
        f"host=db user=app password={SECRET} dbname=shop",
        f"host=db password = '{SECRET} x'",
        f"Server=db;Uid=app;Pwd={SECRET};",
        f"401 for https://api.example/v1?api_key={SECRET}&q=1",
        f"headers: {{'Authorization': 'Bearer {SECRET}'}}",
        f"headers: {{'X-Api-Key': '{SECRET}'}}",
        f'{{"client_secret": "{SECRET}"}}',
        f"Command '['mysql', '--password', '{SECRET}']' failed",
        f"X-Auth-Token: {SECRET}",
    ],
)
def test_credentials_in_an_error_reach_neither_the_model_the_trace_nor_the_log(
    make, tmp_path, caplog, message
):
    agent = make(Bank(OSError(message)).tools, PAY, DONE)
    with caplog.at_level(logging.ERROR, "planloop"):
        run = agent.run("go")
    assert "***" in agent.script.last()
    assert "Traceback" in caplog.text
    assert SECRET not in agent.script.last() + file_of(run, tmp_path).read_text() + caplog.text


@pytest.mark.parametrize(
    "fault",
    [
        ToolError(f"mysql://app:{SECRET}@db is shut"),
        ToolResult(text=f"mysql://app:{SECRET}@db is shut", outcome="error"),
        OSError("The login for env-Zq81-secret failed"),
    ],
)
def test_however_the_error_is_reported(make, tmp_path, monkeypatch, fault):
    monkeypatch.setenv("SHOP_DB_PASSWORD", "env-Zq81-secret")
    run = make(Bank(fault).tools, PAY, DONE).run("go")
    stored = file_of(run, tmp_path).read_text()
    assert ("***" in stored, SECRET in stored, "Zq81" in stored) == (True, False, False)


@pytest.mark.parametrize(
    "message",
    [
        "http://localhost:8000/users/me@example.org is not there",
        "The password is too short, and the token has expired.",
        "Unexpected token: identifier",
        "ann@example.org has no key 'colour' at 10:30",
    ],
)
def test_other_errors_are_left_as_they_are(make, message):
    agent = make(Bank(ToolError(message)).tools, PAY, DONE)
    agent.run("go")
    assert agent.script.last().endswith(message)
