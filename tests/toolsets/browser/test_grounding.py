import re

import pytest

from planloop.toolsets import Browser, Grounder
from planloop.toolsets.browser.grounding.quotes import match_quote
from tests.support import ROOT
from tests.toolsets.browser.support import OFFLINE, visit

CLICKS = "<script>addEventListener('click', (e) => {e.preventDefault(); hit(e.composedPath().find((at) => at.id)?.id)})</script>"


def row(name, button=True):
    control = f"<button id='del-{name}'>Delete</button>" if button else "locked"
    return f"<tr><td><input type=checkbox id='box-{name}'><td>{name}<td>{control}"


def card(name, key):
    return (
        f"<div class=card><h3><a id=see-{key} href=/{key}>{name}</a></h3><ul><li>In stock</ul>"
        f"<button id=add-{key}>Add to cart</button></div>"
    )


PAGE = f"""{CLICKS}
<style>.todo .x {{display: none}} .todo:hover .x {{display: inline-block}}</style>
<nav><a id=in href=/in>Sign in</a> <a id=issues href=/i>Issues <span>3</span></a>
<a id=gear href=/s><svg class=icon-cog width=16 height=16></svg></a></nav>
<table><tr><th><th>Server<th></tr>{row("srv-1040")}{row("srv-104")}{row("srv-7", False)}
{row("srv-2050")}</table>
<div>{card("Wireless Mouse Pad", "pad")}{card("Wireless Mouse", "mouse")}
{card("Desk Lamp Shade", "shade")}</div>
<ul><li class=todo><input type=checkbox id=milk><label>Buy milk</label><button id=x-milk class=x>×</button>
<li class=todo><input type=checkbox id=eggs><label>Buy milk and eggs</label><button id=x-eggs class=x>×</button></ul>
<div><h2>Billing</h2><p>Town</p><input id=bill><button id=save-b>Save</button>
<h2>Shipping</h2><p>Town</p><input id=ship><button id=save-s>Save</button></div>
<p><label>Last name <input id=last></label><p><input id=mail placeholder="E-mail address">
<p><input placeholder="Name your file"><a id=about href=/a>About</a>
<p><span id=bare>Archive</span> <button id=all>Remove all comments</button>
<button id=cafe>Café crème</button> <button id=zh>提交订单</button> <button id=up>Sign up</button>
<script>bare.addEventListener('click', () => {{}})</script>"""

RIGHT = {
    "Sign in": "in",
    "the log in link": "in",
    'the "Issues" tab': "issues",
    "the settings icon": "gear",
    'the Delete button for "srv-104"': "del-srv-104",
    "Delete srv-1040": "del-srv-1040",
    "the checkbox in the row for srv-7": "box-srv-7",
    "the Delete button in the second row": "del-srv-104",
    "the last Delete button": "del-srv-2050",
    "the second Add to cart": "add-mouse",
    '"Add to cart" for "Wireless Mouse"': "add-mouse",
    "Add to cart for wireless mouse pad": "add-pad",
    "Wireless Mouse": "see-mouse",
    'the checkbox for "Buy milk"': "milk",
    'the delete button for "Buy milk"': "x-milk",
    "the delete button next to “Buy milk and eggs”": "x-eggs",
    "the Town field under Shipping": "ship",
    "Save in the Billing section": "save-b",
    "the email field": "mail",
    "the About page": "about",
    "Archive": "bare",
    "cafe creme": "cafe",
    "提交订单": "zh",
}
NONE = [
    'the Delete button for "srv-205"',
    "Delete srv-10",
    'the Delete button for "srv-7"',
    "the Delete button in the third row",
    "Delete",
    "Save",
    '"Add to cart" for "Desk Lamp"',
    "Add to cart for Wireless Keyboard",
    "the fourth Add to cart",
    'the edit button for "Buy milk"',
    "Sign out",
    "comments",
    "the first name field",
    "the phone field",
    "Sign up in the dialog",
]


def test_words_bind_to_their_element(on):
    assert on(PAGE, *(("click", words) for words in RIGHT)).found == list(RIGHT.values())


def test_nothing_is_clicked_where_no_one_element_fits(on):
    seen = on(PAGE, *(("click", words) for words in NONE))
    assert [w for w, r in zip(NONE, seen.results, strict=True) if r.outcome != "error"] == []
    assert seen.found == []


def test_a_failure_lists_candidates_that_can_be_used(on):
    def first_listed(text):
        return "click", text.partition("They are: ")[2].partition(";")[0]

    seen = on(PAGE, ("click", "Delete"), first_listed, ("click", "Sign out"))
    assert 'button "Delete" in "srv-104"' in seen.results[0].text
    assert seen.found == ["del-srv-1040"]
    assert 'The nearest: link "Sign in"' in seen.last.text


def test_a_heading_about_the_search_does_not_speak_for_another_row(on):
    page = f"{CLICKS}<h1>Results for <b>srv-104</b></h1><table>{row('srv-1040')}</table>"
    assert on(page, ("click", 'Delete for "srv-104"')).found == []


def test_a_control_that_a_script_adds_on_hover_is_found(on):
    page = f"""{CLICKS}<ul><li>Tea<li>Milk</ul><script>
    for (const li of document.querySelectorAll("li")) {{
      li.onmouseenter = () => li.insertAdjacentHTML("beforeend", `<button id=${{li.innerText}}>🗑</button>`);
      li.onmouseleave = () => li.querySelector("button").remove();
    }}</script>"""
    assert on(page, ("click", 'the delete button for "Milk"')).found == ["Milk"]


def test_a_backdrop_does_not_take_the_click_of_its_button(on):
    page = f"""{CLICKS}<div id=backdrop onclick=void(0) style="position:fixed;inset:0"><div>
    <p>The file is empty.</p><button>Cancel</button> <button id=yes>Confirm</button></div></div>"""
    assert on(page, ("click", "Confirm in the dialog about the empty file")).found == ["yes"]


def test_an_open_dialog_takes_the_click(on):
    page = f"""{CLICKS}<button id=behind>Delete</button><dialog><button id=front>Delete</button>
    </dialog><script>document.querySelector("dialog").showModal()</script>"""
    seen = on(page, ("click", "Delete"))
    assert seen.found == ["front"]
    assert seen.opening.count("Delete") == 1


@pytest.mark.parametrize(
    ("quote", "text", "matches"),
    [
        ("srv-104", "SRV-104", True),
        ("srv-104", "Invoice for srv-104 (unpaid)", True),
        ("srv-104", "srv-1040", False),
        ("srv-104", "srv-104-old", False),
        ("srv-104", "old-srv-104", False),
        ("ann@x.org", "joann@x.org", False),
        ("1.1", "1.10", False),
        ("Inbox", "Inbox (2)", True),
        ("Lamp", "Lamp - $20", True),
        ("Lamp", "Lamp Shade", False),
        ("Lamp", "Floor Lamp", False),
        ("C", "C++", False),
        ("O'Neil", "O’Neil", True),
    ],
)
def test_quoted_text_matches_as_a_whole(quote, text, matches):
    assert bool(match_quote(quote, text)) == matches


class First(Grounder):
    def choose(self, words, action, elements):
        return [one for one in elements if one.role == "button"][:1]

    def worked(self, element, reaction):
        return False


def test_a_grounder_of_ones_own_is_still_held_to_quotations(site):
    site.pages["/"] = f"{CLICKS}<table>{row('srv-1040')}{row('srv-104')}</table>"
    browser = Browser(site.url, grounder=First(), args=OFFLINE)
    seen = visit(browser, ("click", 'Delete for "srv-104"'), ("click", "anything"))
    assert seen.found == ["del-srv-1040"]
    assert "no element fits" in seen.results[0].text
    assert "no effect" in seen.last.text


@pytest.mark.parametrize(
    ("name", "words", "hits"),
    [
        ("overlap", "the forgot password link", ["lost"]),
        ("context", "the password recovery link", []),
        pytest.param(
            "neural", "the password recovery link", ["lost"], marks=pytest.mark.real_model
        ),
    ],
)
def test_the_shipped_grounders(site, name, words, hits):
    site.pages["/"] = f"{CLICKS}<a id=lost href=/a>Forgot password?</a> <a href=/b>Pricing</a>"
    assert visit(Browser(site.url, grounder=name, args=OFFLINE), ("click", words)).found == hits


def test_the_laya_example_with_a_stand_in_for_its_model(site):
    class Router:
        def predict(self, state, questions):
            criteria = questions["q"]["criteria"]
            choice = next(
                key for key, text in criteria.items() if "button" in text and "srv-2" in text
            )
            return {"answers": {"q": {"choice": choice}}}

    names = {}
    exec(
        re.search(r"```python\n(.*?)```", (ROOT / "docs/grounding.md").read_text("utf-8"), re.S)[1],
        names,
    )
    site.pages["/"] = f"{CLICKS}<table>{row('srv-1')}{row('srv-2')}</table>"
    browser = Browser(site.url, grounder=names["LayaGrounder"](Router()), args=OFFLINE)
    assert visit(browser, ("click", "Delete srv-2")).found == ["del-srv-2"]
