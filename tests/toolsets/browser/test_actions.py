import re

import pytest

from planloop.toolsets import Browser
from planloop.toolsets.browser.errors import Problem
from planloop.toolsets.browser.gestures import as_entered, key_named
from tests.toolsets.browser.support import OFFLINE, Reply, side_by_side, visit

FORM = """<form onsubmit="hit(Object.fromEntries(new FormData(this))); return false">
<label>Name <input name=name value=old></label> <label>Notes <textarea name=notes></textarea></label>
<label>Day <input name=day type=date></label> <label>Code <input name=code maxlength=3></label>
<label>Size <select name=size><option>1 GB<option>11 GB<option>21 GB</select></label>
<label><input type=checkbox name=news checked> News</label>
<label><input type=checkbox name=terms style="display:none"> Terms</label>
<label><input type=radio name=plan value=pro> Pro</label><button>Send</button></form>"""


def test_a_form_is_filled_in(on):
    seen = on(
        FORM,
        ("type_text", "Notes", "one\ntwo 你好"),
        ("type_text", "Day", "5 March 2027"),
        ("type_text", "Code", "12345"),
        ("select", "Size", "11 gb"),
        ("check", "News", False),
        ("check", "Terms"),
        ("check", "Terms"),
        ("check", "Pro"),
        ("type_text", "Name", "Zoë <b>", True),
    )
    assert set(seen.outcomes) == {"ok"}
    assert "did not keep the text" in seen.results[2].text
    assert "already checked" in seen.results[6].text
    assert seen.found == [
        {"name": "Zoë <b>", "notes": "one\ntwo 你好", "day": "2027-03-05", "code": "123"}
        | {"size": "11 GB", "terms": "on", "plan": "pro"}
    ]


def test_an_option_that_is_not_there_is_not_guessed(on):
    seen = on(FORM, ("select", "Size", "2 GB"), ask="document.forms[0].size.value")
    assert "1 GB | 11 GB | 21 GB" in seen.last.text
    assert (seen.last.outcome, seen.found) == ("error", "1 GB")


def test_a_dropdown_of_ordinary_elements(on):
    page = """<a href=/red>Red</a><p>Colour <button role=combobox onclick="list.hidden = false">Pick</button>
    <ul id=list hidden><li role=option onclick="hit('red')">Red<li role=option>Blue</ul>"""
    assert on(page, ("select", "the Colour dropdown", "Red")).found == ["red"]


def test_mouse_and_keys(on):
    page = """<p ondblclick="hit('twice')">Title</p><p onmouseenter="hit('over')">Tip</p>
    <div draggable=true ondragstart="event.dataTransfer.setData('text', 'x')">Card</div>
    <div ondragover="event.preventDefault()" ondrop="hit('dropped')" style="margin:50px">Done</div>
    <script>onkeydown = (e) => e.key === "k" && hit(`k ${e.ctrlKey}`)</script>"""
    steps = (
        ("double_click", "Title"),
        ("drag", "Card", "Done"),
        ("press", "ctrl+K"),
        ("hover", "Tip"),
    )
    seen = on(page, *steps, ("press", "Banana"))
    assert [hit for hit in seen.found if hit != "over"] == ["twice", "dropped", "k true"]
    assert seen.found[-1] == "over"
    assert "is not a key" in seen.last.text


def test_frames_and_shadow_roots(on, site):
    site.pages["/inner"] = "<button onclick=\"parent.postMessage('framed')\">Inside</button>"
    page = """<iframe src=/inner></iframe><div id=host><b>Slotted</b></div><script>
    onmessage = (e) => hit(e.data);
    host.attachShadow({mode: "open"}).innerHTML = `<button onclick="hit('shadow')"><slot></slot></button>`
    </script>"""
    assert on(page, ("click", "Inside"), ("click", "Slotted")).found == ["framed", "shadow"]


def test_navigating_and_tabs(on, site):
    site.pages |= {"/a": "<h1>Page A</h1>", "/b": Reply("<h1>Page B</h1>", delay=0.4)}
    seen = on(
        "<a href=/b target=_blank>Open B</a>",
        ("back",),
        ("navigate", "/a"),
        ("back",),
        ("click", "Open B"),
        ("switch_tab", 1),
        ("switch_tab", 2),
        ("close_tab",),
        ("navigate", "missing"),
        ask=None,
    )
    assert seen.outcomes == ["error", *["ok"] * 6, "error"]
    shown = [
        re.search("Page A|Page B|Open B|Not here", r.text.split("<page>")[1])[0]
        for r in seen.results
    ]
    assert shown == [
        "Open B",
        "Page A",
        "Open B",
        "Page B",
        "Open B",
        "Page B",
        "Open B",
        "Not here",
    ]
    assert "HTTP 404" in seen.last.text


ASKS = """<button onclick="confirm('Delete it?') && hit('deleted')">Delete</button>
<button onclick="hit(prompt('Name?'))">Rename</button><button onclick="alert('Saved')">Save</button>"""


def test_a_confirm_dialog_waits_for_the_agent(on):
    seen = on(
        ASKS,
        ("click", "Delete"),
        ("click", "Save"),
        ("read",),
        ("answer_dialog", False),
        ("click", "Rename"),
        ("answer_dialog", True, "Bo"),
        ("click", "Delete"),
        ("answer_dialog", True),
        ("click", "Save"),
    )
    assert '"Delete it?"' in seen.results[0].text
    assert seen.outcomes == ["ok", "error", "error", *["ok"] * 6]
    assert seen.found == ["Bo", "deleted"]
    assert '"Saved"' in seen.last.text


def test_a_dialog_left_open_is_not_accepted(on, site):
    on(
        """<button onclick="confirm('Sure?') && fetch('/gone')">Go</button>""",
        ("click", "Go"),
        ask=None,
    )
    assert "/gone" not in site.requests


LATE = [
    "fetch('/slow').then(show)",
    "setTimeout(show, 700)",
    "setTimeout(show, 2500)",
    "box.textContent = 'Loading…'; setTimeout(show, 2500)",
    "box.textContent = 'Soon'; setTimeout(show, 1500)",
]


def test_late_content_is_waited_for(site, browser):
    site.pages |= {"/": "Start", "/slow": Reply(delay=1)}

    def attempt(script):
        path = f"/{LATE.index(script)}"
        site.pages[path] = f"""<button onclick="{script}">Load</button><div id=box></div><script>
        const show = () => box.innerHTML = `<button onclick="hit('late')">Late</button>`</script>"""
        return visit(browser, ("navigate", path), ("click", "Load"), ("click", "Late")).found

    assert side_by_side(attempt, LATE) == {script: ["late"] for script in LATE}


def test_a_list_is_not_used_while_it_is_being_replaced(on, site):
    site.pages["/slow"] = Reply(delay=0.5)
    page = """<input aria-label=Search oninput="setTimeout(() => fetch('/slow').then(show), 200)">
    <div id=box><button onclick="hit('old')">Open</button></div><script>
    const show = () => box.innerHTML = `<button onclick="hit('new')">Open</button>`</script>"""
    assert on(page, ("type_text", "Search", "x"), ("click", "Open")).found == ["new"]


def test_a_page_that_never_rests_can_be_used(on, site):
    site.pages["/poll"] = Reply(delay=30)
    page = """<p id=clock></p><button onclick="hit('go')">Go</button><script>fetch("/poll");
    (function tick() { clock.textContent = Date.now(); requestAnimationFrame(tick) })()</script>"""
    assert on(page, ("click", "Go"), ("click", "Go")).found == ["go", "go"]


def test_an_action_that_changed_nothing_says_so(on, monkeypatch):
    monkeypatch.setattr("planloop.toolsets.browser.gestures._READY_MS", 500)
    page = """<button type=button>Dead</button><button onclick="fetch('/ping')">Ping</button>
    <button disabled>Off</button><p style="position:relative"><button>Under</button>
    <span style="position:absolute;inset:0">Cookie banner</span>"""
    seen = on(page, *(("click", name) for name in ("Dead", "Ping", "Off", "Under")))
    assert seen.outcomes == ["error", "ok", "error", "error"]
    assert all("Nothing changed" in result.text for result in seen.results[:2])
    assert "is disabled" in seen.results[2].text
    assert 'covered by "Cookie banner"' in seen.last.text


def test_wait_for_text(on):
    page = "<script>setTimeout(() => document.body.append('Ready'), 5000)</script><p>Working"
    assert on(page, ("wait", "Ready", 0.1), ("wait", "ready")).outcomes == ["error", "ok"]


def test_files_go_up_only_from_where_the_user_allows(site, tmp_path):
    (tmp_path / "open").mkdir()
    (tmp_path / "open" / "cv é.txt").write_text("x")
    (tmp_path / "private.txt").write_text("x")
    (tmp_path / "open" / "link.txt").symlink_to(tmp_path / "private.txt")
    attachment = {"Content-Disposition": 'attachment; filename="../report.csv"'}
    site.pages["/report"] = Reply("a,b", headers=attachment, delay=0.3)
    site.pages["/"] = """<input type=file id=pick hidden onchange="hit(files[0].name)">
    <button onclick="pick.click()">Attach</button><a href=/report>Report</a>"""
    browser = Browser(site.url, uploads=tmp_path / "open", downloads=tmp_path / "got", args=OFFLINE)
    names = ("cv é.txt", "../private.txt", str(tmp_path / "private.txt"), "link.txt")
    downloads = ("download", "Report"), ("click", "Report"), ("download", "Attach")
    seen = visit(browser, *(("upload", "Attach", name) for name in names), *downloads)
    assert seen.outcomes == ["ok", "error", "error", "error", "ok", "ok", "error"]
    assert seen.found == ["cv é.txt"]
    saved = list((tmp_path / "got").iterdir())
    assert [path.read_text() for path in saved] == ["a,b", "a,b"]
    assert seen.results[4].value in map(str, saved)


def test_keys_and_dates_as_models_write_them():
    keys = ["enter", "ESC", "ctrl+A", "Shift+Tab", "page down", "ArrowLeft", "+", "F5"]
    named = ["Enter", "Escape", "Control+a", "Shift+Tab", "PageDown", "ArrowLeft", "+", "F5"]
    assert list(map(key_named, keys)) == named
    assert as_entered("12/25/2026", "date") == "2026-12-25"
    assert as_entered("2:05 PM", "time") == "14:05"
    with pytest.raises(Problem, match="YYYY-MM-DD"):
        as_entered("03/04/2026", "date")


def test_a_starved_browser_is_not_taken_for_a_hidden_element(on, monkeypatch):
    monkeypatch.setattr("planloop.toolsets.browser.gestures._READY_MS", 1)
    html = "<button onclick='this.after(hit(1))'>Go</button><a href=# onmouseover=hit(2)>Menu</a>"
    seen = on(html, ("click", "Go"), ("hover", "Menu"))
    assert (seen.outcomes, seen.found) == (["ok", "ok"], [1, 2])


SLOW_FIELDS = """<script>
function slowly(value) { const end = Date.now() + 300; while (Date.now() < end); hit(value) }
</script><input aria-label=Count type=number oninput=slowly(value)>
<select aria-label=Size onchange=slowly(value)><option>S<option>M<option disabled>L</select>"""


def test_a_slow_field_is_set_once_and_not_taken_for_a_hidden_one(on, monkeypatch):
    monkeypatch.setattr("planloop.toolsets.browser.gestures._READY_MS", 1)
    steps = ("type_text", "Count", "3"), ("select", "Size", "M"), ("select", "Size", "L")
    seen = on(SLOW_FIELDS, *steps)
    assert ([result.effect for result in seen.results], seen.found) == (
        ["done", "done", "none"],
        ["3", "M"],
    )


def test_a_field_that_outlasts_its_time_may_have_been_set(on, monkeypatch):
    monkeypatch.setattr("planloop.toolsets.browser.gestures._STARVED_MS", 100)
    seen = on(SLOW_FIELDS, ("type_text", "Count", "3"), ("select", "Size", "M"))
    assert [result.effect for result in seen.results] == ["unknown", "unknown"]


def test_an_element_that_keeps_moving_is_not_clicked(on, monkeypatch):
    monkeypatch.setattr("planloop.toolsets.browser.gestures._READY_MS", 1000)
    monkeypatch.setattr("planloop.toolsets.browser.gestures._STARVED_MS", 600_000)
    style = "@keyframes go {to {translate: 900px}} button {animation: go 1s linear infinite}"
    seen = on(f"<style>{style}</style><button onclick=hit(1)>Go</button>", ("click", "Go"))
    assert ("keeps moving" in seen.last.text, seen.found) == (True, [])
