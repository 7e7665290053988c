"""Finding out why a run failed, and what it cost, in a real browser."""

import json

import pytest
from playwright.sync_api import expect

from planloop import Agent, Model
from tests.support import ChatServer, Script, act, completion, serving
from tests.viewer.support import TOOLS, append, cut_after, file_of, long_run, react_run
from tests.viewer.test_page import part, region, row, selected, tiles, visit


def scripted(store, *calls, task="Shop", **options):
    model = Script(*calls, "Final Answer: Done.")
    return Agent(model, tools=TOOLS, strategy="react", store=store, **options).run(
        task, check=lambda run: (False, "the cart holds a lamp")
    )


def served(store, *replies):
    with serving(ChatServer(replies)) as server:
        model = Model(server.model, price={"input": 2, "cached": 0.2, "output": 10})
        return Agent(model, tools=TOOLS, strategy="react", store=store).run("Shop")


def test_the_reason_and_the_step_are_on_the_first_screen(page, viewer, store):
    run = scripted(store, act("order", product="lamp"), act("price", product="lamp"))
    visit(page, viewer, run)
    why = region(page, "Why it failed")
    expect(why).to_be_in_viewport(ratio=1)
    expect(why).to_contain_text("the cart holds a lamp")
    expect(why).to_contain_text('order(product="lamp")')
    expect(selected(page)).to_contain_text("order(")
    visit(page, viewer, react_run(store, "kettle"))
    expect(why).to_have_count(0)


def test_dollars_and_cached_tokens_are_the_providers(page, viewer, store):
    first = completion(calls=[("price", {"product": "lamp"})], usage=(1000, 500))
    second = completion("Thirty.", usage=(5000, 10))
    second["body"]["usage"]["prompt_tokens_details"] = {"cached_tokens": 4000}
    visit(page, viewer, served(store, first, second))
    assert tiles(page)["Cost"] == "$0.0099"
    expect(page.locator(".plot text.dearest")).to_have_text("$0.0070")
    row(page, "Thirty.").click()
    expect(region(page, "Step")).to_contain_text("5,000 in (4,000 cached), 10 out")
    expect(region(page, "Step")).to_contain_text("$0.0029")


def test_a_copy_has_the_tools_and_the_calls(page, viewer, store):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    visit(page, viewer, served(store, completion(calls=[("price", {"product": "lamp"})]), "30"))

    def copied(name):
        part(page, name).get_by_role("button").first.click()
        return page.evaluate("navigator.clipboard.readText()")

    assert 'price(product="lamp")' in copied("Reply")
    assert json.loads(copied("Prompt"))["tools"][0]["name"] == "price"


def test_a_filter_finds_failures_and_prompts_and_escape_clears_it(page, viewer, store):
    visit(page, viewer, scripted(store, act("price", product="sofa"), instructions="Be frugal."))
    rows, search = page.get_by_role("option"), page.get_by_role("searchbox")
    every = rows.count()
    search.fill("failed tool sofa")
    expect(row(page, "price(")).to_be_visible()
    search.fill("model frugal")
    expect(rows.last).to_contain_text("Model:")
    search.press("Escape")
    expect(rows).to_have_count(every)


@pytest.mark.parametrize("words", ["failed", "frugal", "cart holds"])
def test_the_list_finds_failures_and_prompts_and_escape_clears_it(words, page, viewer, store):
    scripted(store, task="Buy one", instructions="Be frugal.")
    react_run(store, "kettle")
    page.goto(viewer.url)
    rows, search = page.locator("tbody tr"), page.get_by_role("searchbox")
    search.fill(words)
    expect(rows).to_have_count(1)
    expect(rows).to_contain_text("Buy one")
    search.press("Escape")
    expect(rows).to_have_count(2)


def test_only_calls_of_one_tool_are_paired(page, viewer, store):
    one = scripted(store, act("price", product="lamp"), act("order", product="lamp"))
    other = scripted(store, act("cheaper", lamp=1, kettle=2), act("order", product="kettle"))
    page.goto(f"{viewer.url}#/compare/{one.id}/{other.id}")
    names = page.get_by_role("option").filter(has=page.locator("[data-kind=tool]"))
    expect(names).to_have_count(3)
    expect(names.last.locator(".name")).to_contain_text(["lamp", "kettle"])


def test_a_click_is_not_lost_to_a_redraw(page, viewer, store):
    file = file_of(store, run := react_run(store))
    cut_after(file, "tool_result")
    visit(page, viewer, run)
    row(page, "price(").hover()
    page.mouse.down()
    append(file, ("", "warning", {"text": "Something new"}))
    expect(row(page, "Something new")).to_be_visible()
    page.mouse.up()
    expect(selected(page)).to_contain_text("price(")


def test_a_selected_step_has_its_details_in_view(page, viewer, store):
    page.set_viewport_size({"width": 1280, "height": 600})
    visit(page, viewer, long_run(store, 60))
    page.keyboard.press("j")
    expect(part(page, "Result")).to_be_in_viewport(ratio=1)


@pytest.mark.parametrize("way", ["back", "trail"])
def test_the_place_in_the_list_is_kept(way, page, viewer, store):
    for number in range(30):
        scripted(store, task=f"Task {number}")
    page.goto(viewer.url)
    page.get_by_role("button", name="Failed").click()
    last = page.get_by_role("link", name="Task 0", exact=True)
    last.click()
    expect(selected(page)).to_be_visible()
    page.go_back() if way == "back" else page.get_by_role("link", name="Runs").click()
    expect(last).to_be_in_viewport()
    expect(page.get_by_role("button", name="Failed")).to_have_attribute("aria-pressed", "true")


def test_a_trace_that_is_damaged_in_the_middle_is_listed_so(page, viewer, store):
    file = file_of(store, react_run(store, "kettle"))
    lines = file.read_bytes().splitlines(keepends=True)
    lines[4] = lines[4][:20] + b"\n"
    file.write_bytes(b"".join(lines))
    page.goto(viewer.url)
    expect(page.locator("tbody tr")).to_contain_text("Damaged")
    expect(page.get_by_text("Passed")).to_have_count(0)
