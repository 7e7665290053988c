"""WebArena's three kinds of evaluation. No `func:` in a task's file is ever run as code."""

import html
import re
from collections import defaultdict
from typing import TYPE_CHECKING
from urllib.parse import parse_qsl, urlsplit

from planloop.bench.grading.answers import includes
from planloop.core.run import Run
from planloop.toolsets import Browser
from planloop.util.values import Json, JsonObject

if TYPE_CHECKING:
    from planloop.toolsets.browser.tools import OpenBrowser

_OR = " |OR| "
_POST_OF_LAST_PAGE = "func:reddit_get_post_url('__last_url__')"
_ROLE_OF_MEMBER = re.compile(r"func:gitlab_get_project_memeber_role\(__page__, '([^']*)'\)")
_READ_ROLE = """(account) => {
  const texts = (css) => Array.from(document.querySelectorAll(css), (one) => one.outerText);
  const row = texts("td[data-label='Account'] span.gl-avatar-labeled-sublabel").indexOf(account);
  return texts("td.col-max-role span")[row] ?? "";
}"""


def each(given: Json) -> list[str]:
    return [str(one) for one in given] if isinstance(given, list) else [str(given)]


def obstacles(rules: JsonObject) -> list[str]:
    helpers = {
        text.removeprefix("func:").partition("(")[0]
        for target in _targets(rules)
        for text in (target["url"], target["locator"])
        if text.startswith("func:")
        and not (text == _POST_OF_LAST_PAGE or _ROLE_OF_MEMBER.fullmatch(text))
    }
    needs = {True: "the shop's admin API", False: "a helper that planloop lacks"}
    return [f"it needs {needs[n.startswith('shopping_')]} ({n})" for n in sorted(helpers)]


def answer_fits(answer: str, wanted: JsonObject) -> bool:
    said = _cleaned(answer)
    phrases = each(wanted.get("must_include", []))
    if len(phrases) == 1 and len(_cleaned(phrases[0])) == 1:  # or 0 would be found in 10
        return includes(said, _cleaned(phrases[0])) and _fits(said, wanted)
    return _fits(said, wanted)


def site_fits(run: Run, *, rules: JsonObject) -> bool:
    page: OpenBrowser = run.environment(Browser)
    if "url_match" in rules["eval_types"] and not address_fits(page.url, rules["reference_url"]):
        return False
    return all(
        _fits(html.unescape(_content(page, target)), target["required_contents"])
        for target in _targets(rules)
    )


def address_fits(address: str, reference: str) -> bool:
    """It has to hold one reference's host and path, and a listed value for each parameter."""
    at, options = urlsplit(address), [urlsplit(url) for url in reference.split(_OR)]
    allowed, given = defaultdict[str, set[str]](set), parse_qsl(at.query.rstrip("/"))
    for name, value in (pair for url in options for pair in parse_qsl(url.query.rstrip("/"))):
        allowed[name].add(value)
    return any(
        (url.netloc + url.path).rstrip("/") in at.netloc + at.path for url in options
    ) and all(any((name, value) in given for value in values) for name, values in allowed.items())


def _targets(rules: JsonObject) -> list[JsonObject]:
    return list(rules["program_html"]) if "program_html" in rules["eval_types"] else []


def _cleaned(text: str) -> str:
    text = text.strip()
    is_quoted = len(text) > 1 and text[0] == text[-1] and text[0] in "'\""
    return (text[1:-1] if is_quoted else text).lower()


def _fits(text: str, wanted: JsonObject) -> bool:
    text = _cleaned(text)
    if "exact_match" in wanted and text != _cleaned(str(wanted["exact_match"])):
        return False
    return all(
        any(_cleaned(option) in text for option in phrase.split(_OR))
        for phrase in each(wanted.get("must_include", []))
    )


def _content(page: "OpenBrowser", target: JsonObject) -> str:
    url, locator = target["url"], target["locator"].strip()
    if url != "last":
        page._go(_post_of(page.url) if url == _POST_OF_LAST_PAGE else url)
    if member := _ROLE_OF_MEMBER.fullmatch(locator):
        return str(page.evaluate(_READ_ROLE, f"@{member[1]}"))
    for script in target.get("prep_actions", ()):
        page.evaluate(_forgiving(script))
    return str(page.evaluate(_forgiving(locator or "document.documentElement.outerHTML")))


def _forgiving(script: str) -> str:
    """An element that is not there means that the task was not done, not that grading broke."""
    return f"() => {{ try {{ return {script.strip().rstrip(';')}\n}} catch {{ return ''; }} }}"


def _post_of(address: str) -> str:
    """A forum's post, given the address of anything under it."""
    post = re.match(r"[^/]+//[^/]+/f/[^/?#]*/[^/?#]*", address)
    return f"{post[0]}/" if post else address
