"""How often each grounder binds words to the right element, on real pages.

Usage: python benchmarks/browser/grounding.py [SITE ...] [--grounder NAME ...] [--pages DIR] [-v]

A case is right if the grounder picks an acceptable element, or picks none where none is right. It
is a wrong click if the grounder picks any other. What is left are needless refusals.
"""

import argparse
import json
import pickle
import statistics
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from cases.check import SITES
from packaged import OFFLINE

from planloop.toolsets import Browser
from planloop.toolsets.browser.elements import Address, Element
from planloop.toolsets.browser.grounding import GROUNDERS, words
from planloop.toolsets.browser.locator import ground, in_words
from planloop.toolsets.browser.page import call
from planloop.toolsets.browser.scripts import HANDLE
from planloop.toolsets.browser.snapshot import build
from planloop.util.threads import run_sync

TUNED_ON = (
    "gitea",
    "todomvc",
    "miniwob",
    "django_admin",
    "python_docs",
    "oscar",
    "trac",
    "wagtail",
)
ACCEPTABLE = f"""([addresses, css]) => addresses.filter((address) => {{
  const element = {HANDLE}.find(address);
  return element?.closest(css) || element?.control?.matches(css);
}})"""


@dataclass
class Case:
    site: str
    given: dict
    #: What the page's script reported.
    report: dict
    acceptable: set[Address]

    def elements(self) -> list[Element]:
        return build(self.report, {}, self.given["page"], None).elements


async def capture(name: str, url: str, login: Path | None, cases: list[dict]) -> list[Case]:
    pages, found = defaultdict(list), []
    for case in cases:
        pages[case["page"], case.get("setup")].append(case)
    async with Browser(url, login=login, args=OFFLINE) as browser:
        for (path, setup), group in pages.items():
            async with browser.open(Path()) as page:
                await page.navigate(url + path)
                if setup:
                    page.evaluate(setup)
                    await page.wait()
                frame = page._visit.tabs.page.main_frame
                report = json.loads(await page._thread.call(call(frame, "snapshot")))
                addresses = [list(one.address) for one in build(report, {}, "", None).elements]
                for case in group:
                    css = case["element"]
                    right = page.evaluate(ACCEPTABLE, [addresses, css]) if css else []
                    found.append(Case(name, case, report, set(map(tuple, right))))
    return found


def cases_of(name: str, kept_in: Path | None) -> list[Case]:
    kept = kept_in / f"{name}.pickle" if kept_in else None
    if kept and kept.exists():
        return pickle.loads(kept.read_bytes())
    lines = (Path(__file__).parent / "cases" / f"{name}.jsonl").read_text().splitlines()
    with SITES[name]() as site:
        url, login = (site, None) if isinstance(site, str) else (site.url, site.login)
        cases = run_sync(capture(name, url, login, list(map(json.loads, lines))))
    if kept:
        kept.parent.mkdir(parents=True, exist_ok=True)
        kept.write_bytes(pickle.dumps(cases))
    return cases


def judge(name: str, cases: list[Case], verbose: bool) -> Iterator[tuple[Case, str, float]]:
    grounder = GROUNDERS[name]()
    grounder.choose("load the model", "click", cases[0].elements())
    for case in cases:
        elements = case.elements()
        for cached in (words.fold, words.words_of, words.stems_of, words.hint_stems):
            cached.cache_clear()  # or later cases on a page would be quicker than a real step is
        started = time.perf_counter()
        chosen = ground(grounder, case.given["words"], case.given["action"], elements)
        seconds = time.perf_counter() - started
        if len(chosen) == 1:
            outcome = "right" if chosen[0].address in case.acceptable else "wrong"
        else:
            outcome = "refused" if case.given["element"] else "right"
        if verbose and outcome != "right":
            wanted = [one for one in elements if one.address in case.acceptable]
            print(f"{outcome:8}{case.given['page']} {case.given['action']}: {case.given['words']}")
            for label, some in (("chose", chosen), ("wanted", wanted)):
                print(f"{label:>14}", "; ".join(in_words(one) for one in some[:3]))
        yield case, outcome, seconds


def row(title: str, judged: list[tuple[Case, str, float]]) -> str:
    counts, size = Counter(outcome for _, outcome, _ in judged), len(judged)
    shares = (f"{counts[k]:4} {counts[k] / size:6.1%}" for k in ("right", "wrong", "refused"))
    median = statistics.median(seconds for *_, seconds in judged) * 1000
    return f"{title:24}{size:6}   {'   '.join(shares)}   {median:9.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sites", nargs="*", metavar="SITE", default=list(SITES))
    parser.add_argument("--grounder", nargs="+", choices=GROUNDERS, default=list(GROUNDERS))
    parser.add_argument("--pages", type=Path, help="keep the captured pages here, and reuse them")
    parser.add_argument("-v", "--verbose", action="store_true", help="show each case not right")
    options = parser.parse_args()
    sys.setrecursionlimit(10_000)
    cases = [case for site in options.sites for case in cases_of(site, options.pages)]
    lines = []
    for name in options.grounder:
        judged = list(judge(name, cases, options.verbose))
        groups = {site: {site} for site in options.sites}
        groups |= {"tuned on": set(TUNED_ON), "held out": set(SITES) - set(TUNED_ON), "all": SITES}
        for title, members in groups.items():
            if chosen := [one for one in judged if one[0].site in members]:
                lines.append(row(f"{name} {title}", chosen))
    print(f"{'':24} cases         right   wrong click       refused   median ms", *lines, sep="\n")


if __name__ == "__main__":
    main()
