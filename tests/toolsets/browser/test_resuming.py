"""A click that waits for approval is made after the resume, on the page that it was meant for."""

import re
from itertools import count

import pytest

from planloop import Agent, Approve
from planloop.toolsets import Browser
from planloop.util.files import cache_folder
from tests.support import Script, act, program
from tests.toolsets.browser.support import OFFLINE, Reply, redirect

SIGN_IN = "<form method=post action=/in><label>Code <input name=code></label><button>Enter</button>"
ORDER = """<p id=who></p><p>Total: {total}</p><p>Opened {age} minutes ago</p>{message}
<form method=post onsubmit="this.action = '/sent?note=' + note.value + '&fast=' + fast.checked">
<label>Note <input id=note></label><label><input type=checkbox id=fast> Express</label>
<button type=button onclick="sure.hidden = false">Order</button>
<p id=sure hidden><button>Confirm</button></p></form>
<script>who.textContent = localStorage.basket + " " + sessionStorage.step</script>"""
STEPS = """
type_text("Code", "{{code}}")
click("Enter")
click("Basket")
type_text("Note", "urgent")
check("Express")
click("Order")
click("Confirm")
finish("Ordered.")
"""
SECRET = "Harbor7&k+z"


@pytest.fixture
def shop(site):
    loads, site.total = count(), "$20"

    def basket(request):
        if "session=s3ss10n" not in request.headers.get("Cookie", ""):
            return redirect("/")
        age = next(loads)
        return ORDER.format(total=site.total, age=age, message="" if age else "<p>Welcome!</p>")

    home = f"""<a href=/basket>Basket</a><script>localStorage.basket = "b7"; sessionStorage.step = 2;
    localStorage.echo = sessionStorage.echo = {SECRET!r}; document.cookie = "e=" + escape({SECRET!r})
    </script>"""
    cookie = {"Set-Cookie": "session=s3ss10n; HttpOnly", "Location": "/home"}
    site.pages = {"/": SIGN_IN, "/in": Reply(status=303, headers=cookie), "/home": home}
    site.pages |= {"/basket": basket, "/sent": "Thanks"}
    return site


def agent_for(site, store, model, waits, **options):
    """Each has a browser of its own, as another process would."""
    browser = Browser(site.url, secrets={"code": SECRET}, args=OFFLINE)
    approve = lambda call: "pause" if re.search(waits, call.text) else True  # noqa: E731
    return Agent(model, tools=[browser], store=store, approve=approve, **options)


def sent(site):
    return [path for path in site.requests if path.startswith(("/sent", "/in"))]


def kept_pages():
    return list((cache_folder() / "paused").glob("*.json"))


@pytest.fixture(autouse=True)
def _own_cache(monkeypatch, tmp_path_factory):
    monkeypatch.setenv("PLANLOOP_CACHE", str(tmp_path_factory.mktemp("cache")))


def test_the_address_the_session_and_the_unsent_form_come_back(shop, tmp_path):
    model = Script(program(STEPS))
    paused = agent_for(shop, tmp_path, model, "Confirm").run("Order.")
    assert (paused.status, sent(shop)) == ("paused", ["/in"])
    (kept,) = kept_pages()
    assert "Harbor7" not in kept.read_text()
    assert not [f for f in tmp_path.rglob("*") if f.is_file() and b"s3ss10n" in f.read_bytes()]

    agent = agent_for(shop, tmp_path, model, "Confirm")
    assert agent.resume(paused.id).status == "paused"  # nobody has answered yet
    run = agent.resume(paused.id, approve=True)
    assert (run.answer, run.usage.llm_calls) == ("Ordered.", 1)
    assert (sent(shop), kept_pages()) == (["/in", "/sent?note=urgent&fast=true"], [])
    assert agent.replay(run.id).answer == "Ordered."


def test_a_run_can_pause_at_every_step(shop, tmp_path):
    agent = agent_for(shop, tmp_path, Script(program(STEPS)), "Express|Order|Confirm")
    run = agent.run("Order.")
    for _ in range(3):
        run = agent.resume(run, approve=True)
    assert (run.answer, sent(shop)) == ("Ordered.", ["/in", "/sent?note=urgent&fast=true"])


@pytest.mark.parametrize("mishap", ["another total", "no bookmark"])
def test_nothing_is_clicked_blindly_where_the_page_does_not_come_back(shop, tmp_path, mishap):
    model = Script(program(STEPS), "Half done.")
    agent = agent_for(shop, tmp_path, model, "Confirm")
    paused = agent.run("Order.")
    if mishap == "another total":
        shop.total = "$200"
    else:
        kept_pages()[0].unlink()
    run = agent.resume(paused.id, approve=True)
    assert (run.answer, sent(shop)) == ("Half done.", ["/in"])
    assert "lost" in model.last(1)


def test_a_reference_and_an_open_dialog_come_back(site, tmp_path):
    rows = "".join(
        f"<li>srv-{n} <button onclick=\"confirm('Sure?') && fetch('/sent{n}')\">Stop</button>"
        for n in (1, 2)
    )
    site.pages = {"/": "<a href=/list>Servers</a>", "/list": f"<ul>{rows}</ul>"}
    steps = [act("click", target=one) for one in ("e1", "e3")]
    model = Script(*steps, act("answer_dialog", accept=True), "Final Answer: Done")
    agent = agent_for(site, tmp_path, model, "Stop|Sure", strategy="react", protocol="text")
    run = agent.run("Stop srv-2.")
    for _ in range(2):
        assert (run.status, sent(site)) == ("paused", [])
        run = agent.resume(run, approve=True)
    assert (run.answer, sent(site)) == ("Done", ["/sent2"])


def test_a_step_that_is_taken_again_cannot_write(site, tmp_path):
    page = '<button onclick="{}">Open</button> <button>Next</button>'
    site.pages["/"] = page.format("this.textContent = 'Opened'")
    model = Script(program("click('Open'); click('Next')"), "Stopped.")
    agent = agent_for(site, tmp_path, model, "Next")
    paused = agent.run("Go.")
    site.pages["/"] = page.format("fetch('/sent', {method: 'POST'})")
    assert (agent.resume(paused.id, approve=True).answer, sent(site)) == ("Stopped.", [])


def resumed(site, store, steps, waits, change=lambda: None):
    agent = agent_for(site, store, Script(program(f"{steps}; finish('Done.')"), "Lost."), waits)
    paused = agent.run("Go.")
    change()
    return agent.resume(paused.id, approve=True).answer, sent(site)


def button(name, path):
    return f"<div><button onclick=\"fetch({path}, {{method: 'POST'}})\">{name}</button></div>"


def test_rows_that_changed_places_are_another_page(site, tmp_path):
    def show(*order):
        rows = (f"<tr><td>db<td>{one}<td>{button('Drop', repr('/sent/' + one))}" for one in order)
        site.pages["/"] = f"<table>{''.join(rows)}</table>"

    show("staging", "live")
    ended = resumed(site, tmp_path, "click('e1')", "Drop", lambda: show("live", "staging"))
    assert ended == ("Lost.", [])


def test_what_a_step_showed_may_not_be_gone(site, tmp_path):
    site.pages["/"] = f"""<button onclick="fetch('/q'); only.hidden = false">Archived</button>
    <table><tr><td>Project<td>alpha<tr id=only hidden><td>State<td>archived</table>
    <h2>Danger</h2>{button("Purge", "'/sent?all=' + only.hidden")}"""
    assert resumed(site, tmp_path, "click('Archived'); click('Purge')", "Purge") == ("Lost.", [])


@pytest.mark.parametrize(
    ("page", "step"),
    [
        ("<a href=/next>Go</a>", "click('Go')"),
        ("<label><input type=checkbox onchange=fetch('/sent')> Go</label>", "check('Go')"),
    ],
)
def test_coming_back_repeats_no_request_that_wrote(site, tmp_path, page, step):
    pay = button("Pay", "'/pay'")
    on_load = "<script>fetch('/sent', {method: 'POST'})</script>"
    site.pages = {"/": page + pay, "/next": on_load + pay}
    assert resumed(site, tmp_path, f"{step}; click('Pay')", "Pay")[1] == ["/sent"]


def test_a_step_is_taken_again_as_the_approver_changed_it(site, tmp_path):
    site.pages["/"] = "<label>Pin <input type=password id=pin></label>"
    site.pages["/"] += button("Save", "'/sent?' + pin.value")

    def approve(call):
        return Approve(args=call.args | {"text": "2222"}) if "text" in call.args else "pause"

    model = Script(program("type_text('Pin', '1111')"), program("click('Save'); finish(0)"))
    agent = Agent(model, tools=[Browser(site.url, args=OFFLINE)], store=tmp_path, approve=approve)
    agent.resume(agent.run("Set it.").id, approve=True)
    assert sent(site) == ["/sent?2222"]
