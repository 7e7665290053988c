import asyncio
import threading
import time

import numpy
import pytest

from planloop import Agent, Budget, tool
from planloop.core import run as checking


async def pays(ctx, task):
    for name in ctx.tools:
        await ctx.call(name, {})
    return "Paid."


def checked(check, *tools, **options):
    return Agent(lambda messages: "", tools=tools, strategy=pays, **options).run("Pay", check=check)


def with_a_message(run):
    assert run.answer is None, "the cart is empty"


@pytest.mark.parametrize(
    ("check", "verdict", "reason"),
    [
        (lambda run: (False, "the cart is empty"), "fail", "the cart is empty"),
        (lambda run: [False, "the cart is empty"], "fail", "the cart is empty"),
        (lambda run: ([], "the cart is empty"), "fail", "the cart is empty"),
        (lambda run: (numpy.float64(1) > 2, "too low"), "fail", "too low"),
        (lambda run: (True, "one kettle"), "pass", "one kettle"),
        (lambda run: ("errored", "no database"), "errored", "no database"),
        (lambda run: (False, "at postgresql://ann:s3cret@db/x"), "fail", "at postgresql://ann:"),
        (with_a_message, "fail", "the cart is empty"),
        (lambda run: None, "fail", "The check returned None."),
        (lambda run: [True, False], "errored", "The check returned [True, False]"),
        (lambda run: (n > 1 for n in (1, 2)), "errored", "The check returned <generator"),
        (lambda run: (7, "a row of a table"), "pass", ""),
    ],
)
def test_a_check_gives_its_reason(check, verdict, reason):
    run = checked(check)
    assert run.verdict == verdict
    assert (run.verdict_reason or "").startswith(reason)
    assert "s3cret" not in str(run.trace[-1].record)


def test_an_assert_with_no_message_gives_its_line(tmp_path):
    (file := tmp_path / "own.py").write_text("def check(run):\n    assert run.answer == 'No'\n")
    exec(compile(file.read_text(), file, "exec"), names := {})
    assert checked(names["check"]).verdict_reason == "assert run.answer == 'No'"


@pytest.mark.parametrize("own_limit", [True, False])
def test_the_check_waits_for_a_write_that_timed_out(own_limit):
    paid = []

    @tool(timeout=0.05 if own_limit else 30)
    def pay():
        time.sleep(0.6)
        paid.append(5)

    budget = Budget(seconds=None if own_limit else 0.3)
    assert checked(lambda run: not paid, pay, budget=budget).verdict == "fail"


def test_no_verdict_is_given_while_a_write_may_still_land(monkeypatch):
    monkeypatch.setattr(checking, "LATE_WRITE_SECONDS", 0.05)
    over = threading.Event()

    class ReadTimeout(OSError):
        pass

    @tool(timeout=0.05)
    def hangs():
        over.wait(10)

    @tool(timeout=0.05)
    async def is_cancelled():
        await asyncio.sleep(10)

    def gives_up():
        raise ReadTimeout

    for write in (hangs, is_cancelled, gives_up):
        run = checked(lambda run: True, write)
        assert run.verdict == "errored"
        assert "timed out, and may still take effect" in run.verdict_reason
    over.set()


def test_a_read_that_timed_out_holds_back_no_verdict():
    @tool(read_only=True, timeout=0.05)
    async def look():
        await asyncio.sleep(10)

    assert checked(lambda run: True, look).verdict == "pass"
