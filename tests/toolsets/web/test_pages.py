import gzip
import itertools
import time

import pytest

from planloop.toolsets import Web
from planloop.toolsets.web import cache
from planloop.util.files import cache_folder
from tests.support import PNG
from tests.toolsets.documents.support import pdf
from tests.toolsets.support import failures, run_programs
from tests.toolsets.web.support import read, reply, search, searx, use


def page_of(site, answer, **options):
    url = f"{site({'/p': answer}).url}/p"
    return read(Web(pages=[url], **options), url)


@pytest.mark.parametrize(
    ("answer", "text"),
    [
        ("<nav>Menu</nav><script>x()</script><p>The <b>text</b>.", "The text."),
        (reply(pdf("In a PDF"), content_type="application/octet-stream"), "In a PDF"),
        (reply("a <b> c", content_type="text/plain"), "a <b> c"),
        (reply("<p>Çağ".encode("cp1254"), content_type="text/html; charset=windows-1254"), "Çağ"),
        (reply(gzip.compress(b"<p>Packed"), content_encoding="gzip"), "Packed"),
    ],
)
def test_what_is_read(answer, text, site):
    assert page_of(site, answer).value == text


def dripping(asked):
    return reply(time.sleep(0.02) or b"x" for _ in itertools.count())


@pytest.mark.parametrize(
    ("answer", "options", "cause"),
    [
        (reply("<p>Not here", 404), {}, "HTTP 404"),
        (reply(PNG, content_type="image/png"), {}, "image/png"),
        (reply(pdf("x", encrypted=True), content_type="application/pdf"), {}, "password"),
        (reply("<p>Half", content_length="100"), {}, "broke off"),
        (reply("", 302, location="/p"), {}, "redirects more than 5"),
        (reply("", 302, location="file:///etc/hostname"), {}, "not an http"),
        (reply(itertools.repeat(b"x" * 9999)), {"max_bytes": 50_000}, "limit of 50,000"),
        (reply(gzip.compress(b"x" * 10**6), content_encoding="gzip"), {"max_bytes": 9000}, "limit"),
        (dripping, {"timeout": 0.2}, "over 0.2 seconds"),
    ],
)
def test_a_page_that_is_not_read_says_why(answer, options, cause, site):
    result = page_of(site, answer, **options)
    assert result.outcome == "error"
    assert cause in result.text


@pytest.mark.parametrize(
    ("header", "condition", "versions"),
    [
        ("etag", "if-none-match", ['"a"', '"b"']),
        ("last_modified", "if-modified-since", [f"{day} Mar 2026 10:00:00 GMT" for day in (2, 3)]),
    ],
)
def test_a_cached_page_is_revalidated_once_in_each_run(header, condition, versions, site):
    now, sent = {"version": versions[0], "text": "All is well", "status": 200}, []

    def page(asked):
        same = asked.headers.get(condition) == now["version"] and now["status"] == 200
        sent.append(304 if same else now["status"])
        return reply("" if same else now["text"], sent[-1], **{header: now["version"]})

    url = f"{site({'/p': page}).url}/p"
    with Web(pages=[url]) as web:
        assert [r.value for r in use(web, ("read", url), ("read", url))] == ["All is well"] * 2
        assert read(web, url).value == "All is well"
        now |= {"version": versions[1], "text": "An outage"}
        assert read(web, url).value == "An outage"
        (file,) = (cache_folder() / "web").iterdir()
        file.write_bytes(file.read_bytes()[:-3])
        assert read(web, url).value == "An outage"
        now["status"] = 500
        assert read(web, url).outcome == "error"
    assert sent == [200, 304, 200, 200, 500]


def test_the_cache_has_a_limit_and_heeds_no_store(site, monkeypatch):
    monkeypatch.setattr(cache, "MAX_CACHE_BYTES", 2500)
    page_of(site, reply("private", etag="1", cache_control="no-store"))
    assert not (cache_folder() / "web").exists()
    for _ in range(3):
        page_of(site, reply("x" * 1000, etag="1"))
    assert len(list((cache_folder() / "web").iterdir())) == 2


def test_nothing_found_is_empty_only_if_every_page_was_read(site):
    server = site({"/a": "<h1>Status</h1><p>An outage hit the database."})
    whole, part = Web(pages=[f"{server.url}/a"]), Web(pages=[f"{server.url}/{p}" for p in "ab"])
    assert (search(whole, "zebra").outcome, search(part, "zebra").outcome) == ("empty", "error")
    found = search(part, "outages")
    assert found.value[0]["text"] == "Status: An outage hit the database."
    assert "HTTP 404" in found.facts["failures"][0]


def test_since_leaves_out_pages_that_are_known_to_be_older(site):
    meta = '<meta property="article:published_time" content="{}T08:00:00Z"><p>An outage, {}'
    routes = {
        "/old": meta.format("2019-01-01", "old"),
        "/new": meta.format("2024-06-02", "new"),
        "/stale": reply("<p>An outage, stale", last_modified="Tue, 01 Jan 2019 10:00:00 GMT"),
        "/undated": "<p>An outage, undated",
    }
    server = site(routes)
    web = Web(pages=[server.url + path for path in routes], since="2024-06-01")
    found = search(web)
    assert {(hit["text"], hit["date"]) for hit in found.value} == {
        ("An outage, new", "2024-06-02"),
        ("An outage, undated", None),
    }
    assert (found.facts["older"], read(web, f"{server.url}/old").outcome) == (2, "empty")


def test_fetch_gives_the_passage_in_place_of_the_snippet(site):
    pages = site({"/a": "<p>" + "Filler text. " * 300 + "<h2>Cause</h2><p>The outage was DNS."})
    hits = [{"url": f"{pages.url}/{name}", "title": name, "content": "snippet"} for name in "ab"]
    engine = site({"/search": searx(*hits)})
    found = search(Web(f"searxng@{engine.url}", fetch=2, allow_private=[pages.host]))
    assert [hit["text"] for hit in found.value] == ["Cause: The outage was DNS.", "b: snippet"]


@pytest.mark.parametrize(
    ("options", "hint"),
    [
        ({"engine": "bing"}, "no search engine"),
        ({"engine": "brave"}, "BRAVE_API_KEY"),
        ({"engine": "tavily", "api_key": "a\r\nb"}, "no key has"),
        ({"engine": "searxng"}, "SEARXNG_URL"),
        ({"pages": []}, "1 to 50"),
        ({"pages": ["file:///a"]}, "http or https"),
        ({"pages": ["a.invalid"], "engine": "ddgs"}, "engine or pages"),
        ({"pages": ["a.invalid"], "since": "last week"}, "7d"),
        ({"pages": ["a.invalid"], "since": "2999-01-01"}, "future"),
        ({"pages": ["a.invalid"], "fetch": 9}, "0 to 5"),
        ({"pages": ["a.invalid"], "timeout": 0}, "more than 0"),
    ],
)
def test_mistakes_raise_at_once(options, hint):
    with pytest.raises(ValueError, match=hint):
        Web(**options)


def test_a_program_reads_each_hit(site):
    pages = site({"/a": "<p>It lasted 47 minutes.", "/b": reply("Gone", 404)})
    hits = ({"url": f"{pages.url}/{name}", "title": name} for name in "ab")
    engine = site({"/search": searx(*hits)})
    source = """
        texts = []
        for hit in search("outage"):
            try:
                texts.append(read(hit["source"]))
            except ToolError:
                texts.append(hit["title"])
        finish(" ".join(texts))
    """
    run, _ = run_programs(Web(f"searxng@{engine.url}", allow_private=pages.host), source)
    assert (run.answer, failures(run)) == ("It lasted 47 minutes. b", [("not_found", "none")])
