"""The grounding cases, each with its page as the browser read it.

Usage: python benchmarks/browser/captured.py [SET ...]

Pages are read once and kept in the cache, until the cases or the page's scripts change.
"""

import json
import sys
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from cases.check import SETS, site_of
from packaged import OFFLINE
from sites.serving import cached

from planloop.toolsets import Browser
from planloop.toolsets.browser import scripts
from planloop.toolsets.browser.elements import Address, Element
from planloop.toolsets.browser.page import call
from planloop.toolsets.browser.snapshot import Snapshot, build
from planloop.util.threads import run_sync

ACCEPTABLE = f"""([addresses, css]) => addresses.filter((address) => {{
  const element = {scripts.HANDLE}.find(address);
  return element?.closest(css) || element?.control?.matches(css);
}})"""


@dataclass
class Case:
    site: str
    given: dict
    #: What the page's script reported.
    report: dict
    acceptable: set[Address]

    def snapshot(self) -> Snapshot:
        return build(self.report, {}, self.given["page"], None)

    def outcome(self, chosen: list[Element]) -> str:
        if len(chosen) == 1:
            return "right" if chosen[0].address in self.acceptable else "wrong"
        return "refused" if self.given["element"] else "right"


async def capture(url: str, login: Path | None, cases: list[dict]) -> list[dict]:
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
                right = [
                    page.evaluate(ACCEPTABLE, [addresses, css]) if (css := one["element"]) else []
                    for one in group
                ]
                found.append({"report": report, "cases": group, "acceptable": right})
    return found


def cases_of(name: str) -> list[Case]:
    file = Path(__file__).parent / "cases" / f"{name}.jsonl"

    def read_pages(folder: Path) -> None:
        cases = list(map(json.loads, file.read_text("utf-8").splitlines()))
        with SETS[name]() as site:
            url, login = (site, None) if isinstance(site, str) else (site.url, site.login)
            pages = run_sync(capture(url, login, cases))
        folder.mkdir()
        (folder / "pages.json").write_text(json.dumps(pages))

    readers = [Path(scripts.__file__).with_name(one) for one in ("describe.js", "walk.js")]
    kept = cached(f"pages-{name}", read_pages, file, *readers) / "pages.json"
    return [
        Case(site_of(name), given, page["report"], set(map(tuple, right)))
        for page in json.loads(kept.read_text())
        for given, right in zip(page["cases"], page["acceptable"], strict=True)
    ]


if __name__ == "__main__":
    for name in sys.argv[1:] or SETS:
        print(f"{name}: {len(cases_of(name))} cases", flush=True)
