"""Pages on which the wrong thing is easy to hit or to let out, and pages as data."""

import json

import pytest

from planloop.toolsets import Browser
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
