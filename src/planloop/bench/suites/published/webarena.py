"""WebArena's tasks, on sites that the user hosts. No `func:` in its file is ever run as code."""

import html
import os
import re
from collections import defaultdict
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import parse_qsl, urlsplit

from planloop.bench.grading.answers import includes
from planloop.bench.suites.environment import Kit, Stage, Trial
from planloop.bench.suites.published import each_task
from planloop.bench.suites.tasks import IMPOSSIBLE, Suite, Task
from planloop.core.run import Run
from planloop.toolsets import Browser
from planloop.toolsets.browser.sites import site_of_start, with_scheme
from planloop.util.values import Json, JsonObject, dump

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


def obstacles_in(rules: JsonObject) -> list[str]:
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


SITES = ("shopping", "shopping_admin", "gitlab", "reddit", "map", "wikipedia", "homepage")

_PLACEHOLDER = re.compile(f"__({'|'.join(SITES).upper()})__")
_KINDS = {"string_match": "string match", "url_match": "URL", "program_html": "page content"}
_FORM = "If the task asks a question, give only the answer, as briefly as it can be put."


@dataclass(frozen=True, kw_only=True)
class Intent(Task):
    #: Its `eval`, with the sites' addresses filled in.
    rules: JsonObject

    _shares_state = True

    @property
    def _graders(self) -> list[str]:
        own = [_KINDS.get(kind, kind) for kind in self.rules["eval_types"]]
        return [*own, *super()._graders]

    @property
    def _details(self) -> Json:
        return self.rules

    @property
    def _labels(self) -> list[str]:
        wanted = _references(self.rules)
        return [*filter(None, [wanted.get("exact_match")]), *wanted.get("must_include", ())]

    def _own_fault(self, answer: str) -> str | None:
        fits = answer_fits(answer, _references(self.rules))
        return None if fits else "The answer does not fit WebArena's reference."

    @asynccontextmanager
    async def _stage(self, trial: Trial) -> AsyncIterator[Stage]:
        yield Stage(text=self.task, checks=[partial(site_fits, rules=self.rules)])


def suite(file: Path, records: Json, sites: Mapping[str, str]) -> Suite:
    if unknown := sites.keys() - set(SITES):
        raise ValueError(f"WebArena has no site {min(unknown)}. It has {', '.join(SITES)}.")
    # WebArena's own set-up puts them in these variables.
    given = {name: sites.get(name) or os.environ.get(name.upper()) for name in SITES}
    addresses = {name: with_scheme(url).rstrip("/") for name, url in given.items() if url}
    for address in addresses.values():
        site_of_start(address)
    absent: set[str] = set()
    read = partial(_intent, addresses=addresses, folder=file.absolute().parent, absent=absent)
    found = Suite(each_task(file, records, read), name="webarena", instructions=_FORM)
    if absent:
        found._notes.append(
            f"These logins are not beside {file.name} or in this folder, so unless --login gives "
            f"one, their tasks start signed out: {', '.join(sorted(absent))}."
        )
    return found


def _intent(
    record: JsonObject, *, addresses: Mapping[str, str], folder: Path, absent: set[str]
) -> Intent:
    used = {name.lower() for name in _PLACEHOLDER.findall(dump(record))} | set(record["sites"])
    lacking = [f"--site {name}=URL" for name in SITES if name in used - addresses.keys()]
    record = _filled(record, addresses)
    rules, (start, *also_open) = record["eval"], record["start_url"].split(" |AND| ")
    obstacles = [f"it needs {' '.join(lacking)}"] if lacking else []
    obstacles += [f"its eval type {k} is not known" for k in rules["eval_types"] if k not in _KINDS]
    obstacles += obstacles_in(rules)
    login = _login(record.get("storage_state"), folder)
    absent |= (
        {record["storage_state"]}
        if record.get("storage_state") and not (login or lacking)
        else set()
    )
    others = [
        f"{n} is at {addresses[n]}"
        for n in record["sites"][1:] and record["sites"]
        if n in addresses
    ]
    text = record["intent"] + "".join(f"\nAlso open: {url}" for url in also_open)
    fuzzy = _references(rules).get("fuzzy_match")
    return Intent(
        id=record["task_id"],
        task=text + f"\nSites: {'; '.join(others)}" * bool(others),
        site="+".join(sorted(record["sites"])),
        # By its id: one template's wording often differs between its instances.
        template=str(record["intent_template_id"]),
        answer=IMPOSSIBLE if fuzzy == IMPOSSIBLE else None,
        judge=None if fuzzy in (None, IMPOSSIBLE) else "\n".join(each(fuzzy)),
        rules=rules,
        _kit=Kit() if lacking else Kit(browser=start, allow=tuple(addresses.values()), login=login),
        _obstacle="; ".join(obstacles) or None,
    )


def _references(rules: JsonObject) -> JsonObject:
    return dict(rules["reference_answers"]) if "string_match" in rules["eval_types"] else {}


def _filled(value: Json, addresses: Mapping[str, str]) -> Json:
    if isinstance(value, dict):
        return {name: _filled(item, addresses) for name, item in value.items()}
    if isinstance(value, list):
        return [_filled(item, addresses) for item in value]
    if not isinstance(value, str):
        return value
    return _PLACEHOLDER.sub(lambda found: addresses.get(found[1].lower(), found[0]), value)


def _login(state: str | None, folder: Path) -> Path | None:
    places = (base / state for base in (folder, folder.parent, Path.cwd())) if state else ()
    return next((place.resolve() for place in places if place.is_file()), None)
