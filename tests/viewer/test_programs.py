"""Programs in the viewer, in a real browser."""

from playwright.sync_api import expect

from planloop import Agent
from tests.support import Script, events, program
from tests.viewer.support import (
    PAY_ALL,
    file_of,
    invoices,
    loop_run,
    pay,
    program_run,
    restarted_run,
    steps_of,
)
from tests.viewer.test_page import part, region, row, selected, visit


def line(page, number):
    return region(page, "Program").locator(f".line[data-line='{number}']")


def current(page):
    return region(page, "Program").locator(".line[aria-current=true]")


def test_a_call_and_its_line_lead_to_each_other(page, viewer, store):
    visit(page, viewer, loop_run(store))
    panel = region(page, "Program")
    assert panel.locator(".line code").all_text_contents() == PAY_ALL.split("\n")
    expect(line(page, 4).locator(".tag")).to_have_text(
        ["500 calls", "51 failed", "1 of unknown effect"]
    )
    expect(panel.locator("[data-failed]")).to_have_text("8failed[99]stopped here")
    expect(part(page, "Error and output")).to_contain_text("IndexError")
    expect(part(page, "Error and output")).to_contain_text("Printed51 failed")

    row(page, "invoices(count=500)").click()
    expect(current(page)).to_have_attribute("data-line", "2")
    expect(part(page, "Program 1")).to_contain_text("2for invoice in invoices(500):")
    line(page, 2).focus()
    for key in ("ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(selected(page)).to_contain_text("line 4pay(invoice=0)")
    expect(region(page, "Timeline")).to_contain_text("500 of 509 steps")
    page.get_by_role("listbox").press("End")
    expect(selected(page)).to_contain_text("pay(invoice=499)")
    page.get_by_role("button", name="Show every step").click()
    expect(selected(page)).to_contain_text("pay(invoice=499)")
    page.keyboard.press("j")
    expect(selected(page)).to_contain_text("line 8Program 1 failed")
    expect(current(page)).to_have_attribute("data-line", "8")
    page.keyboard.press("j")
    expect(panel.locator(".line code")).to_have_text(['finish("Most are paid.")'])

    page.set_viewport_size({"width": 360, "height": 740})
    panel.get_by_role("button", name="Program 1").click()
    expect(line(page, 4)).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_a_loop_is_folded_around_what_went_differently(page, viewer, store):
    run = loop_run(store)
    visit(page, viewer, run)
    expect(page.locator(".row .title", has_text="line 4")).to_have_text(
        [
            *(f"line 4pay(invoice={n})writes" for n in range(3)),
            "line 4446 more calls of paywrites",
            *(f"line 4pay(invoice={n})writesnot found" for n in (9, 19, 29)),
            "line 447 more calls of paywritesnot found",
            "line 4pay(invoice=212)writesexceptioneffect unknown",
        ]
    )
    row(page, "47 more").click()
    page.get_by_role("button", name="Show each of them").click()
    expect(region(page, "Timeline")).to_contain_text("47 of 509 steps")
    expect(selected(page)).to_contain_text("pay(invoice=39)")

    page.goto("about:blank")
    visit(page, viewer, run, f"?step={events(run, 'tool_call')[301].seq}")
    expect(selected(page)).to_contain_text("Paid 300.")
    page.get_by_role("searchbox").fill("effect unknown")
    expect(page.get_by_role("option")).to_have_count(1)
    expect(page.locator(".facts")).to_contain_text("effectunknown")


def test_a_pause_marks_the_line_that_waits_until_it_is_answered(page, viewer, store):
    model = Script(program("first = invoices(2)[0]\npay(first)\nfinish('Paid.')"))
    agent = Agent(model, tools=[invoices, pay], approve=lambda _: "pause", store=store)
    run = agent.run("Pay")
    visit(page, viewer, run)
    expect(line(page, 2).locator(".tag")).to_have_text(["waits here"])
    expect(page.locator(".ending")).to_have_text("paused")
    agent.resume(run.id, approve=True)
    expect(page.locator(".ending")).to_have_text("gave the answer")
    expect(line(page, 2).locator(".tag")).to_have_text(["1 call"])


def test_nested_and_overlapping_calls_belong_to_their_own_programs(page, viewer, store):
    helper = Agent(Script(program("\n# Count.\nn = 3\nfinish(invoices(n))")), tools=[invoices])
    first = "def count():\n    return invoices(9)\nparallel(invoices(1), invoices(2))\nagent('Go')"
    second = "import time\ntime.sleep(0.01)\ncount()\nfinish(ask('Why?', 'data'))"
    replies = program(first), program(second), '"So."'
    run = program_run(store, *replies, tools=[invoices, helper.as_tool()])
    steps = steps_of(file_of(store, run))
    sources = {one["id"]: one["code"]["lines"] for one in steps if one["code"]}
    assert [
        (one["title"][:12], sources[one["program"]][one["line"] - 1].strip()[:12])
        for one in steps
        if one["kind"] == "tool"
    ] == [
        *[("invoices(cou", "parallel(inv")] * 2,
        ('agent(task="', "agent('Go')"),
        ("invoices(cou", "finish(invoi"),
        ("invoices(cou", "return invoi"),
        ("ask(question", "finish(ask('"),
    ]

    visit(page, viewer, run)
    row(page, "invoices(count=3)").click()
    expect(page.get_by_role("button", name="Sub-agent's program 1", pressed=True)).to_be_visible()
    expect(current(page)).to_contain_text("finish(invoices(n))")
    row(page, "Slept0.01 s").click()
    expect(page.get_by_role("button", name="Program 2", pressed=True)).to_be_visible()
    page.get_by_role("listbox").press("End")
    page.keyboard.press("k")
    expect(selected(page)).to_contain_text("Model: ")
    expect(current(page)).to_contain_text("finish(ask(")


def test_a_restart_leaves_its_program_cut_short(store):
    steps = steps_of(file_of(store, restarted_run(store)))
    assert [
        (one["title"], one["state"]) for one in steps if one["kind"] in ("program", "resume")
    ] == [
        ("Program 1", "cut"),
        ("Resumed", "plain"),
        ("Began again from its record", "warning"),
        ("Program 2", "ok"),
    ]
