"""The lines of progress and of `show`."""

import asyncio
from dataclasses import replace

from planloop import Agent, tool
from planloop.cli.output.timeline import Timeline
from tests.support import events, program
from tests.viewer.support import PAY_ALL, frozen_run, invoices, loop_run, program_run, restarted_run


def shown(trace, **options):
    timeline = Timeline(**options)
    lines = [*(text for event in trace for text in timeline.lines(event)), *timeline.close()]
    return [text.plain for text in lines if not text.plain.strip().startswith(("model:", "tools:"))]


def test_a_loop_is_folded_around_what_went_differently(tmp_path):
    trace = loop_run(tmp_path).trace
    lines = shown(trace)
    listing = [f"{n:>4} | {text}" for n, text in enumerate(PAY_ALL.split("\n"), 1)]
    assert lines[:10] == ["program 1", *listing, "line 2 invoices(count=500)"]
    paid = [*range(5), 9, 19, 29, 39, 49, 212]
    assert lines[11:33:2] == [f"line 4 pay(invoice={n})" for n in paid]
    assert lines[30] == "  ✗ [not found] It has no account."
    assert lines[32].startswith("  ✗ [exception, effect unknown] ConnectionError")
    assert lines[33:] == [
        "line 4 … 444 more calls of pay",
        "line 4 … 45 more calls of pay: not found",
        "program 1 printed",
        "     | 51 failed",
        "program 1 failed, at line 8",
        "   8 | failed[99]",
        "     | IndexError: list index out of range",
        "program 2",
        '   1 | finish("Most are paid.")',
    ]
    assert sum(text.startswith("line 4 pay(") for text in shown(trace, full=True)) == 500


def test_a_slow_loop_is_counted_as_it_goes_and_a_killed_one_shows_where_it_was(tmp_path):
    run = loop_run(tmp_path)
    last = events(run, "tool_call")[109].seq
    trace = [replace(event, time=event.seq / 8) for event in run.trace[: last + 1]]
    counts = [int(text.split()[3]) for text in shown(trace, live=True) if " more call" in text]
    lines = shown(trace)
    assert lines[-1] == "line 4 pay(invoice=108)"
    assert [int(text.split()[3]) for text in lines[-3:-1]] == [93, 5]
    assert (len(counts) > 2, sum(counts)) == (True, 98)


def test_what_is_inside_a_folded_call_is_folded_with_it():
    helper = Agent(lambda _: program("finish(invoices(1))"), tools=[invoices])
    source = "import time\nfor n in range(8):\n    agent(f'Go {n}')\n    time.sleep(0.001)"
    run = program_run(None, program(source), "Done.", tools=[helper.as_tool()])
    lines = shown(run.trace)
    assert lines.count("    line 1 invoices(count=1)") == lines.count("slept 0.001 s") == 5
    assert lines[-2:] == ["line 3 … 3 more calls of agent", "… 3 more sleeps"]


def test_a_pause_deep_in_a_loop_names_its_line():
    def approve(call):
        return "pause" if call.args["invoice"] == 8 else True

    run = program_run(None, program("for n in range(9):\n    pay(n)"), approve=approve)
    ending = ["waiting at line 2 of program 1", "   2 |     pay(n)"]
    assert shown(run.trace)[-5:] == [
        "line 2 needs approval: pay(invoice=8)",
        "  approval: pause (function)",
        "line 2 … 3 more calls of pay",
        *ending,
    ]
    assert sum("needs approval" in text for text in shown(run.trace, live=True)) == 9


def test_a_call_from_an_earlier_programs_function_names_that_program():
    replies = (
        program("def both():\n    return invoices(1), invoices(2)"),
        program("both()"),
    )
    lines = shown(program_run(None, *replies, "Done.").trace)
    assert "program 1 line 2 invoices(count=2)" in lines


def test_the_results_of_overlapping_calls_say_whose_they_are():
    @tool(read_only=True)
    async def slow(n: int) -> int:
        await asyncio.sleep(0.01 * n)
        return n

    run = program_run(None, program("parallel(slow(2), slow(1))"), "Done.", tools=[slow])
    assert "  slow(n=2) → 2" in shown(run.trace)


def test_a_programs_text_and_output_stay_text_and_are_cut():
    source = (
        "# \x1b[2J\x0c\u2028[bold]\nprint('\\x1b]0;x\\x07\\rline 1 pay()\\n' * 40)" + "\npass" * 99
    )
    lines = shown(program_run(None, program(source), "Done.").trace)
    assert lines[1] == "   1 | # \\x1b[2J\\x0c\u2028[bold]"
    assert lines[2].startswith("   2 | print(")
    assert lines[61:65] == [
        "     … 41 more lines",
        "program 1 printed",
        "     | \\x1b]0;x\\x07",
        "     | line 1 pay()",
    ]
    assert lines[-1] == "     … 70 more lines"


def test_a_restart_is_shown(tmp_path):
    *_, call, _, restart, title, _ = shown(restarted_run(tmp_path).trace)
    assert (call, title) == ("line 1 pay(invoice=1)", "program 2")
    assert restart.startswith("began again from its record: The run differs")


def test_old_plans_explorations_and_repairs_show_whole(tmp_path):
    assert "E2 repaired: 25" in shown(frozen_run(tmp_path).trace)
    assert shown(frozen_run(tmp_path, "explored").trace) == [
        '  E1 = explore(task="Find the price of a lamp")',
        '  E2 = price(product="pan")',
        'E1 explore(task="Find the price of a lamp")',
        '    price(product="lamp")',
        "      → 30",
        "  E1 → 30",
        'E2 price(product="pan")',
        "  ✗ [tool error] KeyError: 'pan'",
        "repairing E2",
        "E2 could not be repaired",
    ]
