"""WebArena's tasks, on sites that the user hosts."""

import os
import re
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from planloop.bench.kits import Kit
from planloop.bench.published import each_task, webarena_rules
from planloop.bench.staging import Stage, Trial
from planloop.bench.tasks import IMPOSSIBLE, Suite, Task
from planloop.toolsets.browser.sites import site_of_start, with_scheme
from planloop.util.values import Json, JsonObject, dump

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
        fits = webarena_rules.answer_fits(answer, _references(self.rules))
        return None if fits else "The answer does not fit WebArena's reference."

    @asynccontextmanager
    async def _stage(self, trial: Trial) -> AsyncIterator[Stage]:
        yield Stage(text=self.task, checks=[partial(webarena_rules.site_fits, rules=self.rules)])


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
    obstacles += webarena_rules.obstacles(rules)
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
        judge=None if fuzzy in (None, IMPOSSIBLE) else "\n".join(webarena_rules.each(fuzzy)),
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
