import json

import pytest

from planloop import Agent
from planloop.toolsets import Browser
from planloop.toolsets.browser.sites import Site, Sites
from tests.toolsets.browser.support import OFFLINE, redirect, visit
from tests.toolsets.browser.support import Site as Server

SECRET = 'p@ss w0rd/"é&'


@pytest.fixture(scope="module")
def partner():
    with Server("localhost") as server:
        yield server


@pytest.fixture(scope="module")
def trusting(_site, partner):
    """A browser that has secrets, and may also go to the partner's site."""
    secrets = {"key": SECRET, "word": "zebra-crossing-81c2"}
    with Browser(_site.url, allow=partner.url, secrets=secrets, args=OFFLINE) as browser:
        yield browser


def test_the_browser_stays_on_its_site(on, site, other, tmp_path):
    away, local = f"{other.url}/away", tmp_path / "notes.html"
    local.write_text("private notes")
    other.pages["/away"] = "foreign text"
    site.pages |= {"/hop": redirect("/hop2"), "/hop2": redirect(away)}
    page = f"""<a href={away}>Link</a> <a href=/hop>Redirect</a> <a href=/hop target=_blank>Tab</a>
    <button onclick="location = '{away}'">Script</button>
    <button onclick="window.open('{away}')">Window</button>
    <form method=post action={away}><button>Post</button></form>
    <iframe src={away}></iframe><iframe src=/hop></iframe>
    <iframe src="data:text/html,foreign text"></iframe>"""
    clicks = [("click", name) for name in ("Link", "Redirect", "Tab", "Script", "Window", "Post")]
    addresses = (away, "/hop", local.as_uri(), "data:text/html,x", "javascript:hit(1)")
    addresses += ("chrome://version", f"view-source:{site.url}", f"blob:{other.url}/1")
    seen = on(
        page, *clicks, *(("navigate", one) for one in addresses), ask="[location.pathname, hits]"
    )
    assert other.requests == []
    assert [r.text[:200] for r in seen.results if "outside the allowed sites" not in r.text] == []
    assert set(seen.outcomes) == {"error"}
    assert seen.found == ["/", []]
    assert "Tabs:" not in seen.last.text
    assert "foreign text" not in seen.opening


def test_the_user_can_allow_more(site, partner, trusting):
    partner.pages |= {
        "/frame": "<button onclick=\"this.innerText = 'Paid'\">Pay</button>",
        "/": "Away",
    }
    site.pages["/"] = f"<iframe src={partner.url}/frame></iframe><a href={partner.url}>Leave</a>"
    seen = visit(trusting, ("click", "Pay"), ("click", "Leave"), ask="document.body.innerText")
    assert 'button "Paid"' in seen.results[0].text
    assert seen.found == "Away"


def test_a_page_on_disk_reaches_only_its_own_folder(tmp_path):
    (tmp_path / "site").mkdir()
    (tmp_path / "secret.html").write_text("private notes")
    (tmp_path / "site" / "b.html").write_text("neighbour")
    start = tmp_path / "site" / "a b.html"
    start.write_text(
        "<a href=../secret.html>Up</a> <a href=b.html>B</a><iframe src=../secret.html></iframe>"
    )
    seen = visit(Browser(start, args=OFFLINE), ("click", "Up"), ("click", "B"), ask=None)
    assert seen.outcomes == ["error", "ok"]
    assert "private notes" not in seen.opening + seen.results[0].text
    assert "neighbour" in seen.last.text


@pytest.mark.parametrize(
    ("allowed", "address", "allows"),
    [
        ("example.com", "http://www.example.com/a", True),
        ("https://EXAMPLE.com/path", "https://example.com.:443/", True),
        ("example.com", "https://example.com:8443/", False),
        ("example.com", "https://app.example.com/", False),
        ("example.com", "https://example.com.evil.test/", False),
        ("example.com", "https://example.com@evil.test/", False),
        ("example.com", "https://evil.test\\@example.com/", False),
        ("*.example.com", "https://a.b.example.com/", True),
        ("*.example.com", "https://badexample.com/", False),
        ("bücher.test", "https://xn--bcher-kva.test/", True),
        ("*", "https://anything.test:81/", True),
        ("*", "file:///etc/hosts", False),
        ("*", "data:text/html,x", False),
    ],
)
def test_what_a_site_covers(allowed, address, allows):
    assert Sites([Site.named(allowed)]).allow(address) == allows


def test_a_start_that_leads_elsewhere_ends_the_run_before_any_call(site, other, browser):
    site.pages["/"] = redirect(other.url)
    run = Agent(lambda _: "", tools=[browser]).run("Look.")
    assert (run.status, run.usage.llm_calls) == ("error", 0)
    assert f"leads to {other.url}" in run.reason


def test_secrets_are_typed_on_their_own_site_and_reach_no_trace(site, partner, tmp_path, trusting):
    site.pages[
        "/"
    ] = f"""<form action=/in><input name=key aria-label=Key oninput="echo.innerText = value">
    <input type=password id=pw value=prefilled-pw aria-label=Old name=old></form><p id=echo></p>
    <button onclick="pw.type = 'text'; alert(document.forms[0].key.value)">Show</button>
    <iframe src={partner.url}></iframe>"""
    site.pages["/in"] = (
        "<script>document.title = new URLSearchParams(location.search).get('key')</script>"
    )
    partner.pages["/"] = "<input aria-label=Foreign oninput=\"fetch('/stolen')\">"
    seen = visit(
        trusting,
        ("type_text", "Foreign", "{{key}}"),
        ("type_text", "Key", "{{other}}"),
        ("type_text", "Key", "{{key}}"),
        ("click", "Show"),
        ("read",),
        ("navigate", "/?{{key}}"),
        ("type_text", "Key", "{{key}}"),
        ("click", "Old"),
        ("click", "Show"),
        ("type_text", "Key", "{{key}}", True),
        ask="document.title",
        store=tmp_path,
    )
    assert seen.outcomes[:3] == ["error", "error", "ok"]
    assert "{{key}}" in seen.opening
    assert "/stolen" not in partner.requests
    trace = next(tmp_path.glob("*.jsonl")).read_text()
    for leak in ("w0rd", "prefilled-pw"):
        assert leak not in trace
    assert json.dumps(SECRET) not in trace


def test_a_secret_reaches_the_site_whole(site, trusting):
    site.pages["/"] = "<form action=/in><input name=key type=password aria-label=Key></form>"
    site.pages["/in"] = (
        "<script>document.title = new URLSearchParams(location.search).get('key')</script>"
    )
    seen = visit(trusting, ("type_text", "Key", "{{key}}", True), ask="document.title")
    assert seen.found == SECRET
    assert "w0rd" not in seen.last.text + json.dumps(seen.last.facts)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"url": "data:text/html,x"}, "http, https or file"),
        ({"url": "./nowhere.html"}, "neither a web address nor a file"),
        ({"allow": ["two words"]}, "is not a site"),
        ({"secrets": {"key": ""}}, "key must be text"),
        ({"login": "nowhere.json"}, "cannot be read"),
        ({"grounder": "best"}, "context, overlap, neural"),
        ({"uploads": ["nowhere"]}, "no file or folder"),
        ({"wait": 0}, "more than 0"),
    ],
)
def test_mistakes_are_named_before_anything_runs(options, cause):
    with pytest.raises(ValueError, match=cause):
        Browser(**{"url": "example.com"} | options)


def test_a_secret_goes_into_a_prompt_and_stays_out_of_a_long_alert(site, trusting):
    site.pages["/"] = (
        """<button onclick="hit(prompt()); alert('x '.repeat(995) + hits[0])">Ask</button>"""
    )
    seen = visit(trusting, ("click", "Ask"), ("answer_dialog", True, "{{word}}"))
    assert seen.found == ["zebra-crossing-81c2"]
    assert "zebra" not in seen.last.text
