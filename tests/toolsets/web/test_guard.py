import pytest

from planloop.toolsets import Web
from planloop.toolsets.web import guard
from tests.toolsets.web.support import read, reply, search, searx

UNUSED_ENGINE = "searxng@http://engine.invalid"


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.1", "10.1.2.3", "172.16.0.1", "192.168.1.1"),
        *("169.254.169.254", "100.100.100.200", "0.0.0.0", "224.0.0.1"),
        *("255.255.255.255", "192.0.0.192", "168.63.129.16", "::1"),
        *("::", "fe80::1%eth0", "fd00:ec2::254", "fec0::1"),
        *("ff02::1", "::ffff:10.0.0.1", "::127.0.0.1", "64:ff9b::a00:1"),
        "2002:7f00:1::1",
    ],
)
def test_what_is_not_public(address):
    assert not guard.is_public(address)


@pytest.mark.parametrize("address", ["8.8.8.8", "2606:4700::1111", "64:ff9b::808:808"])
def test_what_is_public(address):
    assert guard.is_public(address)


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "127.1", "2130706433", "0x7f000001"])
def test_no_spelling_of_loopback_is_asked(host, site):
    inner = site({"/": "<p>secret"})
    result = read(Web(UNUSED_ENGINE), f"http://{host}:{inner.server_port}/")
    assert (result.outcome, inner.asked) == ("error", [])
    assert "private or loopback" in result.text


@pytest.mark.parametrize(
    "address", ["file:///etc/hostname", "ftp://a.invalid/", "http://me:pw@a.invalid/", "http://["]
)
def test_only_plain_web_addresses_are_read(address):
    assert "was not read" in read(Web(UNUSED_ENGINE), address).text


def test_the_user_allows_one_host_or_all(site):
    one, other = site({"/": "<p>one"}), site({"/": "<p>other"})
    web = Web(UNUSED_ENGINE, allow_private=[one.host])
    assert (read(web, one.url).value, read(web, other.url).outcome) == ("one", "error")
    assert read(Web(UNUSED_ENGINE, allow_private="*"), other.url).value == "other"


def test_a_given_page_may_move_on_its_host_but_not_to_another_private_one(site):
    inner = site({"/": "<p>secret outage"})
    routes = {"/old": reply("", 301, location="/new"), "/new": "<p>An outage."}
    outer = site(routes | {"/away": reply("", 302, location=inner.url)})
    assert search(Web(pages=[f"{outer.url}/old"])).value[0]["source"] == f"{outer.url}/new"
    refused = search(Web(pages=[f"{outer.url}/away"]))
    assert (refused.outcome, inner.asked) == ("error", [])
    assert search(Web(pages=[f"{outer.url}/away"], allow_private=[inner.host])).outcome == "ok"


def test_with_given_pages_nothing_else_is_read(site):
    server = site({"/status": "<p>Up.", "/admin": "<p>secret"})
    result = read(Web(pages=[f"{server.url}/status"]), f"{server.url}/admin")
    assert "Only the given pages" in result.text
    assert [asked.path for asked in server.asked] == ["/status"]


def test_a_hit_that_leads_to_a_private_host_keeps_its_snippet(site):
    routes = {"/page": "<p>secret outage"}
    engine = site(routes)
    routes["/search"] = searx({"url": f"{engine.url}/page", "title": "T", "content": "snippet"})
    assert search(Web(f"searxng@{engine.url}", fetch=1)).value[0]["text"] == "T: snippet"
    assert [asked.path for asked in engine.asked] == ["/search"]


def test_the_connection_goes_to_the_address_that_was_checked(site, monkeypatch):
    """The name resolves nowhere but in the guard, and loopback stands in for a public address."""
    server, looked_up = site({"/": "<p>Hello"}), []

    async def resolve(host, port):
        looked_up.append(host)
        return ["127.0.0.1"]

    monkeypatch.setattr(guard, "resolve", resolve)
    monkeypatch.setattr(guard, "is_public", lambda address: True)
    assert read(Web(UNUSED_ENGINE), f"http://news.invalid:{server.server_port}/").value == "Hello"
    assert looked_up == ["news.invalid"]
    assert server.asked[0].headers["host"] == f"news.invalid:{server.server_port}"


def test_one_private_address_among_several_refuses_the_host(site, monkeypatch):
    server = site({"/": "<p>Hello"})

    async def resolve(host, port):
        return ["127.0.0.1", "::1"]

    monkeypatch.setattr(guard, "resolve", resolve)
    monkeypatch.setattr(guard, "is_public", lambda address: address == "127.0.0.1")
    result = read(Web(UNUSED_ENGINE), f"http://news.invalid:{server.server_port}/")
    assert (result.outcome, server.asked) == ("error", [])


def test_a_proxy_carries_requests_but_does_not_lift_the_guard(site, monkeypatch):
    proxy = site({"/": "<p>Hello"})
    monkeypatch.setenv("http_proxy", proxy.url)
    monkeypatch.setenv("no_proxy", "")
    assert read(Web(UNUSED_ENGINE), "http://wiki.invalid/").outcome == "error"
    assert proxy.asked == []
    allowing = Web(UNUSED_ENGINE, allow_private=["wiki.invalid"])
    assert read(allowing, "http://wiki.invalid/").value == "Hello"
