"""Strategies over a browser, with a scripted model."""

import pytest

from planloop import Agent
from planloop.toolsets import Browser
from planloop.toolsets.browser.demo.check import check_for, wanted_by
from tests.support import plan, step
from tests.toolsets.browser.support import OFFLINE

TASK = "Put a wireless mouse in the cart"
SEARCH = step("type_text", target="the search box", text="mouse", submit=True)


@pytest.fixture(scope="module")
def shop():
    with Browser("demo", args=OFFLINE) as browser:
        yield browser


def click(target):
    return step("click", target=target)


def play(browser, *replies, check=None):
    left, prompts = list(replies), []

    def model(messages):
        prompts.append("\n".join(message.content for message in messages))
        return left.pop(0)

    run = Agent(model, tools=[browser], strategy="plan-execute").run(TASK, check=check)
    assert (run.status, left) == ("finished", []), run.reason
    return run, prompts


def test_a_plan_sees_the_first_page_and_its_solver_only_the_last(shop):
    steps = plan(SEARCH, click('"Add to cart" for "Wireless Mouse"'), click("the cart"))
    run, (planning, solving) = play(shop, steps, "Done.", check=check_for(TASK, shop))
    assert run.verdict == "pass"
    assert "Everything for a desk" in planning
    assert solving.count("<page>") == 1
    assert "Total: $24.50" in solving
    assert 'Clicked button "Add to cart" in "Wireless Mouse"' in solving


def test_the_demo_is_graded_on_the_cart_and_not_the_answer(shop):
    steps = plan(SEARCH, click("the first Add to cart"))
    assert play(shop, steps, "Done.", check=check_for(TASK, shop))[0].verdict == "fail"
    assert wanted_by("Add two wireless mice and a wireless mouse pad") == {
        "Wireless Mouse": 2,
        "Wireless Mouse Pad": 1,
    }
    assert check_for("What does a webcam cost?", shop) is None


def test_a_button_that_does_not_exist_is_planned_for_again_on_the_current_page(shop):
    steps = plan(SEARCH, click('"Buy now" for "Wireless Mouse"'), click("the cart"))
    again = plan(click("Add to cart for Wireless Mouse"), click("the cart"), start=4)
    run, prompts = play(shop, steps, again, "Done.", check=check_for(TASK, shop))
    assert run.verdict == "pass"
    assert prompts[1].partition("How things stand now")[2].count("<page>") == 1
    assert "Wired Mouse" in prompts[1]


PAGER = """<p id=n>Page 1</p><button onclick="hit(1); n.innerText = `Page ${hits.length + 1}`">Next</button>"""


@pytest.mark.parametrize(("first_id", "clicks"), [(2, 2), (1, 1)])
def test_a_new_plan_clicks_again_but_is_asked_about_a_step_that_it_restates(
    site, browser, first_id, clicks
):
    site.pages["/"] = PAGER
    again = plan(click("Next"), start=first_id)

    def check(run):
        return run.environment(browser).evaluate("hits.length") == clicks

    run, prompts = play(
        browser, plan(click("Next"), click('"Nowhere"')), again, "Done.", check=check
    )
    assert run.verdict == "pass"
    assert "Page 2" in prompts[1]
    assert ("an earlier plan has made click" in prompts[2]) == (clicks == 1)


def test_a_condition_on_the_page_bars_the_click(site, browser):
    site.pages["/"] = "<p>Status: rejected</p><button onclick=hit(1)>Resize</button>"
    steps = plan(step("read", query="status", expect={"contains": "approved"}), click("Resize"))

    def check(run):
        return run.environment(browser).evaluate("hits") == []

    assert play(browser, steps, "Not approved.", check=check)[0].verdict == "pass"
