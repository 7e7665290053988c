"""What a step says that it changed, and programs over a browser."""

from tests.toolsets.browser.support import Reply, accept_socket
from tests.toolsets.support import failures, run_programs

PAGE = """<button onclick=hit(1)>Twin</button><button onclick=hit(2)>Twin</button>
<button disabled>Off</button><button>Dead</button><input aria-label=Fixed readonly>
<label>Size <select><option>small</select></label>
<label><input type=checkbox onclick="hit('box'); return false">Stubborn</label>
<label><input type=checkbox checked>Ready</label>
<button onclick="hit('export')">Export</button><a href="http://localhost:9/login">Away</a>"""


def test_a_failure_has_its_kind_and_its_true_effect(on, site):
    site.pages["/private"] = Reply("Who are you?", 401)
    expected = [
        (("click", '"Launch"'), "not_found", "none"),
        (("click", "Twin"), "ambiguous", "none"),
        (("click", "Off"), "disabled", "none"),
        (("click", "Dead"), "no_reaction", "none"),
        (("type_text", "Fixed", "x"), "unavailable", "none"),
        (("select", "Size", "huge"), "not_found", "none"),
        (("press", "Nokey"), "bad_arguments", "none"),
        (("wait", "Never", 0), "timeout", "none"),
        (("check", "Ready"), None, "none"),
        (("check", "Stubborn"), "no_reaction", "unknown"),
        (("check", "Stubborn"), "repeat", "none"),
        (("download", "Export"), "no_reaction", "unknown"),
        (("navigate", "http://localhost:9/login"), "refused", "none"),
        (("navigate", "/private"), "unauthorized", "done"),
        (("navigate", "/gone"), "not_found", "done"),
        (("navigate", "/gone"), "not_found", "done"),
    ]
    done = on(PAGE, *(step for step, *_ in expected), ask=None)
    assert [(r.error_kind, r.effect) for r in done.results] == [(k, e) for _, k, e in expected]
    assert all((r.effect == "unknown") == ("may still have" in r.text) for r in done.results)
    assert done.results[-4].facts["blocked"] == "http://localhost:9/login"
    assert done.last.facts["status"] == 404


def test_a_program_computes_on_every_line_that_matches(site, browser):
    rows = (f"<li>Invoice {n} is due: {n * 3} EUR {'.' * 60}" for n in range(100))
    site.pages["/"] = f"<ul>{''.join(rows)}</ul><button onclick=hit(note.value)>Pay</button>"
    site.pages["/"] += "<input id=note aria-label=Note>"
    run, model = run_programs(
        browser,
        r"""
        import re
        total = sum(int(amount) for amount in re.findall(r"due: (\d+)", read("due")))
        try:
            click('"Settle"')
        except ToolError as error:
            print(repr(read("zebra")), error)
        type_text("Note", str(total))
        """,
        'finish(click("Pay"))',
        check=lambda run: run.environment(browser).evaluate("hits") == ["14850"],
    )
    assert (run.verdict, run.answer[:20]) == ("pass", 'Clicked button "Pay"')
    assert failures(run) == [("not_found", "none")]
    assert "'' Nothing was done" in model.last()
    assert (model.last().count("<page>"), '= "14850"' in model.last()) == (1, True)


def test_a_result_says_whether_the_page_sent_more_than_a_safe_request(on, site):
    site.pages["/socket"] = accept_socket
    page = """<script>fetch('/seen', {method: 'POST'});
    const socket = new WebSocket(`ws://${location.host}/socket`);
    const post = () => void fetch('/save', {method: 'PUT'})</script>
    <button onclick="fetch('/look')">Send</button><button onclick=post()>Look</button>
    <button onclick="socket.send('x')">Talk</button>
    <button onclick="navigator.sendBeacon('/b')">Beacon</button>
    <label><input type=checkbox onclick="post(); return false">Stubborn</label>
    <form method=post action=/><button>Weiter</button></form>"""
    expected = [
        (("click", "Send"), "ok", False),
        (("click", "Look"), "ok", True),
        (("click", '"Nowhere"'), "error", False),
        (("click", "Talk"), "ok", True),
        (("click", "Beacon"), "ok", True),
        (("check", "Stubborn"), "error", True),
        (("click", "Weiter"), "ok", True),
    ]
    done = on(page, *(step for step, *_ in expected), ask=None)
    assert [(r.outcome, r.facts["sent"]) for r in done.results] == [e[1:] for e in expected]


def test_a_delayed_save_is_told_in_the_next_result(on):
    page = """<button onclick="this.innerText = 'Busy'; setTimeout(async () => {
    await fetch('/save', {method: 'POST'}); this.innerText = 'Saved'}, 2500)">Go</button>"""
    done = on(page, ("click", "Go"), ("wait", "Saved"), ("read",))
    assert sorted(result.facts["sent"] for result in done.results) == [False, False, True]
