"""The three outcomes, in a real Chromium."""

import runpy
import sys

import pytest

from planloop import Agent
from planloop.jobs import ui_check, ui_test
from planloop.toolsets import Browser, Screen
from tests.support import ROOT, Script, act, program
from tests.toolsets.browser.support import OFFLINE, Site
from tests.toolsets.screen.support import at

DONE = "Final Answer: It works."


@pytest.fixture(scope="module")
def site():
    with Site() as site:
        yield site


@pytest.fixture(scope="module")
def browser(site):
    with Browser(site.url, screen=True, viewport=(400, 300), args=OFFLINE, wait=2) as browser:
        yield browser


@pytest.fixture
def judged(site, browser):
    def judge(html, *replies, control="#it", expect="hits.length"):
        site.pages["/"] = html
        model = Script(*replies)
        return ui_test(
            browser, goal="Use it", control=control, expect=expect, model=model, strategy="react"
        )

    return judge


def test_the_example_shows_all_three_as_the_docs_say(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["scripted.py"])
    runpy.run_path(str(ROOT / "examples/checkout/scripted.py"))
    printed = capsys.readouterr().out
    verdicts = [line for line in printed.splitlines() if not line.startswith(" ")]
    assert verdicts == ["working page: pass", "broken page: fail", "every click misses: errored"]
    assert printed in (ROOT / "docs/ui-test.md").read_text("utf-8")


def test_any_browser_run_can_use_it_and_a_hit_outlives_its_page(site, browser):
    site.pages |= {
        "/": "<a href=/pay>Next</a>",
        "/pay": f"<a id=it href=/paid {at(100, 100)}><b>Pay</b></a>",
        "/paid": "Paid",
    }
    model = Script(program('click("Next"); click("Pay")'), "It failed.")
    check = ui_check(control="a#it", expect=lambda run: "/paid" in site.requests)
    run = Agent(model, tools=[browser]).run("Pay", check=check)
    assert run.verdict == "pass"
    clicks = [e.facts["click"] for e in run.trace if e.type == "tool_result"]
    assert [(c["on_control"], c["offset"], c["changed"]) for c in clicks] == [
        (False, None, True),
        (True, [0, 0], True),
    ]


@pytest.mark.parametrize(
    ("html", "reply"),
    [
        (
            "<form onsubmit='hit(1); return false'><input aria-label=Code><button id=it>Go</button></form>",
            act("type_text", target="Code", text="a", submit=True),
        ),
        (
            "<select id=it aria-label=Size onchange=hit(1)><option>S<option>L</select>",
            act("select", target="Size", option="L"),
        ),
        (
            f"<input id=it type=checkbox hidden onchange=hit(1)><label for=it {at(0, 0)}>Gift</label>",
            act("click_at", x=9, y=9),
        ),
        (
            """<iframe srcdoc="<p><template shadowrootmode=open><button id=it onclick=top.postMessage(1)>Go</button></template></p>"></iframe><script>onmessage = hit</script>""",
            act("click", target="Go"),
        ),
    ],
    ids=["Enter in its form", "a dropdown", "its label", "a shadow root in a frame"],
)
def test_ways_to_hit_it(judged, html, reply):
    result = judged(html, reply, DONE)
    assert result.verdict == "pass", result.reason


def test_a_click_on_what_covers_it_is_no_hit_even_if_the_page_passes_it_on(judged):
    page = f"<button id=it {at(0, 0)} onclick=hit(1)>Pay</button><div {at(0, 0, 99, 99)} onclick=it.click()>Ad</div>"
    result = judged(page, act("click_at", x=20, y=20), DONE)
    assert (result.verdict, result.clicks[0]["on_control"]) == ("errored", False)
    assert "something covered it" in result.reason


def test_what_is_not_known_is_never_called_broken(judged):
    page, click = "<button id=it>Pay</button>", act("click", target="Pay")
    found = [
        judged(page, click, "Final Answer: INFEASIBLE: it works"),
        judged(page, click),  # the model fails
        judged(page, click, DONE, expect="document.querySelector('p').id"),
        judged(page, click, DONE, control="#ti", expect="true"),
    ]
    assert [result.verdict for result in found] == ["fail", "errored", "errored", "errored"]
    causes = ["hits.length does not hold", "cut short", "TypeError", "nothing matched"]
    assert [cause in result.reason for cause, result in zip(causes, found, strict=True)] == [
        True
    ] * 4


@pytest.mark.parametrize(
    ("options", "said"),
    [({"control": "text=Pay"}, "not a CSS selector"), ({"expect": "a ==== b"}, "not JavaScript")],
)
def test_a_mistake_is_raised_before_the_model_is_asked(judged, options, said):
    with pytest.raises(ValueError, match=said):
        judged("", **options)


def test_an_approver_sees_the_target_and_a_hit_does_not_outlive_a_resume(site, browser, tmp_path):
    site.pages["/"] = f"<button id=it {at(0, 0)} onclick=hit(1)>Pay</button>"
    asked, again = [], act("click_at", x=10, y=10)

    def approve(call):
        asked.append(str(call))
        return len(asked) == 1 or "pause"

    model = Script(act("click_at", x=9, y=9), again, DONE)
    agent = Agent(model, tools=[browser], strategy="react", approve=approve, store=tmp_path)
    check = ui_check(control="#it", expect="hits.length")
    paused = agent.run("Pay", check=check)
    assert (paused.status, 'button "Pay"' in asked[0]) == ("paused", True)
    run = agent.resume(paused, approve=False, check=check)
    assert (run.verdict, "fresh page" in run.verdict_reason) == ("errored", True)


def test_the_check_needs_a_browser_and_pixels_need_a_screen():
    with pytest.raises(ValueError, match="needs an agent that has a Browser"):
        Agent(Script()).run("Pay", check=ui_check(control="a", expect="true"))
    with pytest.raises(ValueError, match="not a Browser"):
        ui_test(Browser("demo"), goal="Pay", control="a", expect="true", pixels=True)
    with pytest.raises(ValueError, match="cannot take images"):
        ui_test(Screen("demo"), goal="Pay", control="a", expect="true")


@pytest.mark.parametrize(
    "expect",
    [
        "document.body.innerText.includes('Saved')",
        lambda run: "Saved" in run.environment(Browser).text(),
    ],
)
@pytest.mark.parametrize(
    ("start", "steps", "verdict"),
    [
        ("Saved", ["Dead"], "errored"),
        ("", ["Other", "Dead"], "errored"),
        ("", ["Live"], "pass"),
        ("Saved", ["Clear", "Live"], "pass"),
    ],
)
def test_an_expectation_that_held_before_the_hit_is_no_pass(expect, start, steps, verdict, judged):
    html = (
        f"<p id=out>{start}</p><button class=it>Dead</button>"
        "<button class=it onclick=\"out.innerText = 'Saved'\">Live</button>"
        "<button onclick=\"out.innerText = 'Saved'\">Other</button>"
        "<button onclick=\"out.innerText = ''\">Clear</button>"
    )
    clicks = [act("click", target=f'the "{name}" button') for name in steps]
    result = judged(html, *clicks, DONE, control=".it", expect=expect)
    assert result.verdict == verdict
