"""Pages on which the wrong thing is easy to hit or to let out, and pages as data."""

import json

import pytest

from planloop import Agent
from planloop.toolsets import Browser
from tests.support import program
from tests.toolsets.browser.support import OFFLINE, Site, visit

VALUES = "[...document.querySelectorAll('input')].map((one) => one.value)"


@pytest.mark.parametrize(
    "button",
    [
        """<button onmouseenter="this.innerText = 'Delete'" onclick=hit(1)>Cancel</button>""",
        """<input type=button value=Cancel onmouseover="value = 'Delete'" onmousedown=hit(1)>""",
        """<style>i, :hover > b {display: none} :hover > i {display: inline}</style>
        <button onclick=hit(1)><b>Cancel</b><i>Delete</i></button>""",
    ],
)
def test_a_control_that_changes_as_the_mouse_arrives_is_not_clicked(button, on):
    page = f"<p>{button}<p><button onclick=\"hit(2); innerText = 'Ok'\">Next</button>"
    seen = on(page, ("click", "Cancel"), ("click", "Next"))
    assert (seen.outcomes, seen.results[0].effect, seen.found) == (["error", "ok"], "none", [2])


def test_two_names_that_only_hold_the_word_are_a_tie(on):
    page = """<p><a href=#a onclick=hit(1)>Refund export is very slow today</a>
    <p><a href=#b onclick=hit(2)>Refund totals wrong</a>"""
    seen = on(page, ("click", "the Refund link"))
    assert (seen.last.error_kind, seen.found) == ("ambiguous", [])


@pytest.mark.parametrize("place", ["top: -9999px", "left: -9999px", "left: 9999px"])
def test_a_decoy_is_no_candidate(place, on):
    page = f"""<input aria-label=Email style="position: absolute; {place}">
    <input aria-label="Email address">"""
    assert on(page, ("type_text", "Email", "x"), ask=VALUES).found == ["", "x"]


def test_a_field_that_is_only_scrolled_away_is_one(on):
    page = """<div id=box style="height: 80px; overflow: auto"><input aria-label=Email>
    <p style="height: 9000px">Far</div><script>box.scrollTop = 8000</script>"""
    assert on(page, ("type_text", "Email", "x"), ask=VALUES).found == ["x"]


def test_of_two_labels_for_one_field_each_names_its_neighbour(on):
    page = "<p><label for=a>First</label> <input id=a><p><label for=a>Last</label> <input>"
    seen = on(page, ("type_text", "First", "x"), ("type_text", "Last", "y"), ask=VALUES)
    assert seen.found == ["x", "y"]


@pytest.mark.parametrize("secret", ["Harbor7&k+z", 'Häfen 7/"k€<z'])
def test_a_secret_is_hidden_however_the_page_escapes_it(secret, site):
    site.pages["/"] = """<input aria-label=Key id=key><button onclick=echo()>Go</button><p id=out>
    <script>function echo() {
      const all = [escape, encodeURI, encodeURIComponent, JSON.stringify, (v) => escape(escape(v))];
      const said = all.map((escaping) => escaping(key.value)).join(" ");
      out.innerText = document.title = said + " " + new Option(key.value).innerHTML;
      history.replaceState(null, "", "?k=" + escape(key.value));
      alert(said);
      Object.assign(document.createElement("a"), {href: "data:,x", download: key.value}).click();
    }</script>"""
    with Browser(site.url, secrets={"key": secret}, args=OFFLINE) as browser:
        seen = visit(browser, ("type_text", "Key", "{{key}}"), ("click", "Go"), ("read",))
    trace = json.dumps([event.record for event in seen.run.trace])
    assert ("arbor7" in trace, "fen" in trace, "?k={{key}}" in trace) == (False, False, True)


@pytest.mark.parametrize(("space", "reached"), [("loopback", 3), ("public", 0)])
def test_a_public_page_cannot_reach_a_private_address(space, reached, site):
    with Site() as private:
        site.pages["/"] = f"""<p id=out><script>Promise.allSettled([
          fetch("{private.url}/a", {{mode: "no-cors"}}),
          fetch("{private.url}/b", {{mode: "no-cors", method: "POST"}}),
          Object.assign(new Image(), {{src: "{private.url}/c"}}).decode(),
        ]).then(() => out.innerText = "Tried")</script>"""
        flag = f"--ip-address-space-overrides=127.0.0.1:{site.server_port}={space}"
        with Browser(site.url, args=[*OFFLINE, flag]) as browser:
            assert visit(browser, ("wait", "Tried")).outcomes == ["ok"]
        assert len(private.requests) == reached


def test_tables_lists_and_fields_are_data(on):
    page = """<h2>Orders</h2><table><tr><th><th>Name<th>Price<th>Count
    <tr><td><input type=checkbox checked><td><a href=/1>Desk lamp</a><td>$58<td><input value=2>
    <tr><td><input type=checkbox><td>Kettle<td><td><input value=1>
    <tr><td colspan=3>Total<td>3</table>
    <h2>Staff</h2><table><tr><th>Name<tr><td>Ann</table>
    <ul><li><h3>Lamp</h3> <b>In stock</b><li><h3>Mug</h3> <b>Sold out</b></ul>
    <label>Town <input value=Oslo></label>"""
    asked = [("read_records", words) for words in ("Orders", "In stock", "Name", "Nothing")]
    orders, items, both, none, town = on(page, *asked, ("read_value", "Town")).results
    assert orders.value == [
        {"column 1": True, "Name": "Desk lamp", "Price": "$58", "Count": "2"},
        {"column 1": False, "Name": "Kettle", "Price": "", "Count": "1"},
        {"column 1": "Total", "column 2": "3"},
    ]
    assert items.value[1] == {"title": "Mug", "texts": ["Mug", "Sold out"]}
    assert (both.error_kind, none.error_kind, town.value) == ("ambiguous", "not_found", "Oslo")


def rows(*names):
    cells = (
        f"<tr><td><a href=/{n}>{name}</a><td><a href=/x{n}>Remove</a>"
        for n, name in enumerate(names)
    )
    return f"<table>{''.join(cells)}</table>"


@pytest.mark.parametrize(
    ("page", "step"),
    [
        (
            "<input id=wrong aria-label='Search shops'><h2>Orders</h2><input placeholder='total > 5'>",
            ("type_text", "the search box for orders", "x"),
        ),
        (
            "<p>Deleted “Night shift east”.</p>" + rows("Night shift", "Day shift"),
            ("click", 'the Remove link for "Night shift east"'),
        ),
        (rows("Night shift", "Day shift"), ("click", "the Remove link for Night shift east")),
        (
            "<a role=tab href=/wrong>Reports</a> <a role=tab href=/u>Users</a><button>🗑</button>",
            ("click", "the button to delete the selected reports"),
        ),
        (
            "<label>Phone number <input id=wrong></label><label>Town <input></label>",
            ("type_text", "the card number field", "x"),
        ),
        ("<a href=/wrong>Add to wish list</a> <a href=/c>Cart</a>", ("click", "Add to cart")),
    ],
)
def test_a_near_miss_is_left_alone(page, step, on, site):
    seen = on(page, step, ask="window.wrong?.value ?? ''")
    assert (seen.found, {"/wrong", "/0", "/x0"} & set(site.requests)) == ("", set())


def test_the_words_beside_a_field_are_its_name_to_read_and_text_to_point_at(on):
    page = """<p>Town</p><input value=Oslo><ul><li><input type=checkbox checked>
    <span ondblclick="hit('text')">Buy milk</span></ul>"""
    steps = ("read_value", "Town"), ("read_value", "Buy milk"), ("double_click", "Buy milk")
    seen = on(page, *steps)
    assert ([result.value for result in seen.results[:2]], seen.found) == (["Oslo", True], ["text"])


def test_one_form_sent_in_one_way_is_one_control(on, site):
    form = "<form action=/sent><button name=a value={}>Save</button><input><button name=a value=1>Save</button>"
    assert on(form.format(2), ("click", "Save")).outcomes == ["error"]
    on(form.format(1), ("click", "Save"), ask=None)
    assert [path for path in site.requests if "sent" in path] == ["/sent?a=1"]


def test_a_secret_that_the_page_echoes_reaches_no_request_and_no_file(site, tmp_path):
    secret, asked = "Zq7&k+ \"é<'%/\\xw9", []
    site.pages["/"] = """<label>Key <input id=key></label>
    <button onclick="history.pushState(0, '', '?a=' + escape(key.value) + '&b=' + encodeURIComponent(key.value));
      document.title = key.value; link.href = link.innerText = '/' + encodeURIComponent(key.value)">Echo</button>
    <button onclick="alert(key.value)">Alert</button>
    <button onclick="confirm(JSON.stringify(key.value))">Ask</button>
    <button onclick="Object.assign(document.createElement('a'), {href: 'data:,x', download: key.value + '.txt'}).click()">Get</button>
    <button onclick="location = 'http://localhost:1/' + encodeURIComponent(key.value)">Leave</button>
    <button onclick="throw new Error(key.value)">Throw</button> <a id=link href=/l>Old</a>"""
    steps = """
    type_text("Key", "{{key}}")
    for call in (
        lambda: click("Echo"), lambda: click("Alert"), lambda: click("Ask"), lambda: answer_dialog(False),
        lambda: download("Get"), lambda: click("Leave"), lambda: click("Throw"),
        lambda: click("something else"), lambda: read_value("Key"), read,
    ):
        try:
            print(call())
        except ToolError as error:
            print(error)
    """

    def model(messages):
        asked.append("\n".join(message.content for message in messages))
        return program(steps) if len(asked) == 1 else "none"

    browser = Browser(site.url, secrets={"key": secret}, args=OFFLINE)
    Agent(model, tools=[browser], store=tmp_path).run("Try the key.")
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    kept = [*asked, *map(str, files), *(path.read_text("utf-8") for path in files)]
    assert ("Which element is meant?" in asked[1], asked[-1].count("{{key}}") > 4) == (True, True)
    assert any(path.suffix == ".txt" for path in files)
    assert [text for text in kept if "Zq7" in text or "xw9" in text] == []


def test_a_control_that_waits_off_the_screen_for_its_row_to_be_hovered(on):
    style = ".acts {position: relative; left: -9999em} tr:hover .acts {position: static}"
    cells = (
        f"<tr><td>{name}<div class=acts><button onclick=hit('{name}')>Trash</button></div><td>new"
        for name in ("Tea", "Milk")
    )
    page = f"<style>{style}</style><table>{''.join(cells)}</table>"
    seen = on(page, ("click", 'the "Trash" button for "Milk"'))
    assert (seen.found, seen.opening.count("(on hover)")) == (["Milk"], 2)


def test_a_suggestion_under_a_field_is_not_the_field(on):
    hint = "<input readonly aria-label=Author style='position: absolute'>"
    page = f"<div>{hint}<input id=author style='position: relative'></div>"
    assert on(page, ("type_text", "the field", "x"), ask="author.value").found == "x"


def test_a_rows_title_is_not_another_link_of_that_row(on, site):
    cells = (
        f"<tr><td><a href=/edit{n}>{name}</a><div><a href=/trash{n} "
        f"aria-label='Move “{name}” to the Trash'>Trash</a></div><td>Published"
        for n, name in enumerate(["Spring swap", "Water is back"])
    )
    page = f"<table>{''.join(cells)}</table>"
    on(page, ("click", 'the "Trash" link for "Water is back"'), ask=None)
    assert [path for path in site.requests if path[-1].isdigit()] == ["/trash1"]
