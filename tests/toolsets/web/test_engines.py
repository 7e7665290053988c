"""Each service against a mock of its documented replies."""

from datetime import date, timedelta

import pytest

from planloop.toolsets import Web
from planloop.toolsets.web.engines import Ddgs
from tests.toolsets.web.support import DDGSException, reply, search, searx, stub_ddgs

KEY = "key-of-the-test"
PATHS = {"searxng": "/search", "brave": "/res/v1/web/search", "tavily": "/search"}
HIT = {"url": "https://news.invalid/a", "title": "Down"}
SNIPPET = "An <strong>outage</strong> &amp; more"


def ask(site, engine, answer, query="outage", **options):
    server = site({PATHS[engine]: answer})
    return search(Web(f"{engine}@{server.url}", api_key=KEY, **options), query), server.asked


def brave_error(status, code, detail):
    error = {"id": "1", "status": status, "code": code, "detail": detail}
    return reply({"type": "ErrorResponse", "error": error}, status)


@pytest.mark.parametrize(
    ("engine", "answer"),
    [
        ("searxng", searx(HIT | {"content": SNIPPET}, HIT, {"url": "javascript:x"}, None)),
        ("brave", {"type": "search", "web": {"results": [HIT | {"description": SNIPPET}]}}),
        ("tavily", {"query": "outage", "results": [HIT | {"content": SNIPPET, "score": 0.9}]}),
    ],
)
def test_hits(engine, answer, site):
    result, (asked,) = ask(site, engine, answer)
    assert result.text == "[https://news.invalid/a] Down: An outage & more"
    assert asked.headers.get("x-subscription-token") == (KEY if engine == "brave" else None)
    assert asked.headers.get("authorization") == (f"Bearer {KEY}" if engine == "tavily" else None)
    assert (asked.query.get("q") or asked.body["query"]) == "outage"


@pytest.mark.parametrize(
    ("engine", "answer"),
    [("searxng", searx()), ("brave", {"type": "search", "query": {}}), ("tavily", {"results": []})],
)
def test_nothing_found_is_empty(engine, answer, site):
    assert ask(site, engine, answer)[0].outcome == "empty"


@pytest.mark.parametrize(
    ("engine", "answer", "cause"),
    [
        ("searxng", searx(failing=[["wiki", "timeout"]]), "wiki: timeout"),
        ("searxng", reply("Forbidden", 403), "search.formats"),
        ("searxng", reply("Too many requests", 429), "HTTP 429"),
        ("searxng", reply({"error": "No query"}, 400), "No query"),
        ("searxng", "<html>Are you human?", "not a list of search results"),
        ("brave", brave_error(422, "SUBSCRIPTION_TOKEN_INVALID", "Bad"), "BRAVE_API_KEY"),
        ("brave", brave_error(422, "VALIDATION", f"Bad count for {KEY}"), "Bad count for [key]"),
        ("brave", reply("", 302, location="/elsewhere"), "redirects to /elsewhere"),
        ("brave", "<html>Sign in", "not a list of search results"),
        ("tavily", reply({"detail": {"error": "Unauthorized"}}, 401), "TAVILY_API_KEY"),
        ("tavily", reply({"detail": {"error": "Plan limit"}}, 432), "Plan limit"),
        ("tavily", reply({}, 429, retry_after="3600"), "HTTP 429"),
    ],
)
def test_a_failure_is_never_empty(engine, answer, cause, site):
    result, _ = ask(site, engine, answer)
    assert result.outcome == "error"
    assert cause in result.text
    assert KEY not in result.text


def test_a_busy_service_is_asked_again(site):
    answers = [reply({}, 429, retry_after="0"), reply({}, 503), {"results": [HIT]}]
    assert ask(site, "tavily", lambda asked: answers.pop(0))[0].outcome == "ok"


def test_a_query_is_cut_to_what_services_take_and_holds_no_command(site):
    assert ask(site, "searxng", searx(), "!!g :fr it's!")[1][0].query["q"] == "g fr it's!"
    assert len(ask(site, "brave", {}, "word " * 90)[1][0].query["q"].split()) == 50
    assert len(ask(site, "tavily", {}, "x" * 900)[1][0].body["query"]) == 400


def test_since_is_sent_and_also_applied(site):
    today = date.today()
    old = {"web": {"results": [HIT | {"page_age": "2019-01-01T00:00:00"}]}}
    result, (asked,) = ask(site, "brave", old, since="1w")
    assert asked.query["freshness"] == f"{today - timedelta(7)}to{today}"
    assert (result.outcome, result.facts) == ("empty", {"older": 1})
    assert ask(site, "tavily", {}, since="7d")[1][0].body["time_range"] == "week"


def test_searxng_engines_that_know_no_dates_are_still_heard(site):
    def answer(asked):
        return searx() if "time_range" in asked.query else searx(HIT)

    result, asked = ask(site, "searxng", answer, since="7d")
    assert (result.outcome, [one.query.get("time_range") for one in asked]) == (
        "ok",
        ["month", None],
    )


def test_the_engine_is_the_first_that_is_set_up(monkeypatch):
    with pytest.raises(ImportError, match=r"\[research\]"):
        Web()
    stub_ddgs(monkeypatch, None)
    chosen = [str(Web())]
    for name in ("TAVILY_API_KEY", "BRAVE_API_KEY", "SEARXNG_URL"):
        monkeypatch.setenv(name, "http://searx.invalid/")
        chosen.append(str(Web()))
    assert chosen == ["ddgs", "tavily", "brave", "searxng@http://searx.invalid/"]


@pytest.mark.parametrize(
    ("answered", "raised", "outcome"),
    [
        (["outage"], "", "ok"),
        ([Ddgs.CONTROL], "No results found.", "empty"),
        ([], "No results found.", "error"),
        ([Ddgs.CONTROL], "timed out", "error"),
    ],
)
def test_ddgs_tells_no_results_from_being_blocked(answered, raised, outcome, monkeypatch):
    def text(query, *, timelimit, max_results):
        if query not in answered:
            raise DDGSException(raised)
        return [{"title": "Down", "href": HIT["url"], "body": "An outage"}]

    stub_ddgs(monkeypatch, text)
    assert search(Web("ddgs")).outcome == outcome
