"""Checks with plain Playwright that each case's page loads and its selector matches what it should.

Usage: python benchmarks/browser/cases/check.py [SET ...]
"""

import json
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from playwright.sync_api import Browser, Page, sync_playwright

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parent))

import packaged  # noqa: E402
import sites  # noqa: E402

SITES = {
    "gitea": sites.gitea,
    "todomvc": packaged.serve_todomvc,
    "miniwob": packaged.serve_miniwob,
    "django_admin": sites.django_admin,
    "oscar": sites.oscar,
    "python_docs": sites.python_docs,
    "trac": sites.trac,
    "wagtail": sites.wagtail,
    "mediawiki": sites.mediawiki,
    "roundup": sites.roundup,
    "dokuwiki": sites.dokuwiki,
    "redmine": sites.redmine,
    "wordpress": sites.wordpress,
    "calibre_web": sites.calibre_web,
}
#: No grounder was fitted or changed to suit these.
HELD_OUT = ("redmine", "wordpress", "calibre_web")


def site_of(name: str) -> str:
    return name.removesuffix("_more")


SETS = {file.stem: SITES[site_of(file.stem)] for file in sorted(HERE.glob("*.jsonl"))}
FITS = {
    "click": "*",
    "type": "input, textarea, [contenteditable]",
    "select": "select, [role=combobox]",
    "check": "[type=checkbox], [type=radio]",
}


def fault(page: Page, case: dict) -> str | None:
    # Not a locator: the selectors must be standard CSS, without Playwright's additions.
    found = page.evaluate_handle("css => [...document.querySelectorAll(css)]", case["element"])
    if not found.evaluate("(all, css) => all.some(e => e.matches(css))", FITS[case["action"]]):
        return f"matches nothing to {case['action']}"
    elements = [handle.as_element() for handle in found.get_properties().values()]
    if any(element.is_visible() for element in elements):
        return None
    row = elements[0].evaluate_handle("e => e.parentElement.closest('li, tr, dt, h1, h2, h3')")
    if row.as_element() and row.as_element().is_visible():
        row.as_element().hover()
    return None if elements[0].is_visible() else "matches nothing visible"


def faults(chromium: Browser, url: str, login: Path | None, cases: list[dict]) -> Iterator[str]:
    pages = defaultdict(list)
    for case in cases:
        pages[case["page"], case.get("setup")].append(case)
    for (path, setup), group in pages.items():
        with chromium.new_context(storage_state=login) as context:
            page = context.new_page()
            if not page.goto(url + path).ok:
                yield f"{path} does not load"
            if setup:
                page.evaluate(setup)
            for case in group:
                if case["element"] and (problem := fault(page, case)):
                    yield f"{path}: {case['words']}: {case['element']} {problem}"


def main() -> int:
    failed = False
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(
            executable_path=sites.installed_chromium(), args=packaged.OFFLINE
        )
        for name in sys.argv[1:] or SETS:
            cases = list(map(json.loads, (HERE / f"{name}.jsonl").read_text().splitlines()))
            with SETS[name]() as site:
                url, login = (site, None) if isinstance(site, str) else (site.url, site.login)
                found = list(faults(chromium, url, login, cases))
            nulls = sum(case["element"] is None for case in cases)
            print(f"{name}: {len(cases)} cases, {nulls} with no element, {len(found)} faults")
            for problem in found:
                print(f"  {problem}")
            failed |= bool(found)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
