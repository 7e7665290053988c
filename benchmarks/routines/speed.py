"""A routine beside a Playwright script that was written for the same task, on Django admin.

They take turns. Each has its browser open already, and starts each row in a fresh context.

Usage: python benchmarks/routines/speed.py [--rows 12]
"""

import argparse
import statistics
import sys
import tempfile
import time
from collections.abc import Callable

from common import OFFLINE, Site, admin_browser, django_admin, installed_chromium, resizing, sizes
from playwright.sync_api import Browser, sync_playwright

MOST = 2.0


def by_script(chromium: Browser, site: Site, server: str, size: str) -> None:
    with chromium.new_context(storage_state=site.login) as context:
        page = context.new_page()
        page.goto(f"{site.url}/admin/fleet/server/")
        page.locator("#searchbar").fill(server)
        page.locator("#searchbar").press("Enter")
        page.wait_for_url("**/?q=*")
        page.get_by_role("link", name=server, exact=True).click()
        page.get_by_label("Size:").select_option(size)
        page.get_by_role("button", name="Save", exact=True).click()
        page.get_by_text("was changed successfully").wait_for()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=12)
    rows = parser.parse_args().rows
    with (
        django_admin() as site,
        admin_browser(site) as browser,
        sync_playwright() as playwright,
        tempfile.TemporaryDirectory() as store,
    ):
        routine = resizing(browser)
        chromium = playwright.chromium.launch(executable_path=installed_chromium(), args=OFFLINE)
        ways: dict[str, Callable[[str, str], object]] = {
            "script": lambda server, size: by_script(chromium, site, server, size),
            "routine": lambda server, size: routine.run(
                {"server": server, "size": size}, tools=[browser], store=store
            ),
        }
        times: dict[str, list[float]] = {name: [] for name in ways}
        for row in range(rows + 1):
            for number, (name, way) in enumerate(ways.items()):
                server = f"srv-{200 + 2 * row + number}"
                size = "medium" if sizes(site)[server] == "large" else "large"
                started = time.perf_counter()
                way(server, size)
                times[name].append(time.perf_counter() - started)
                if sizes(site)[server] != size:
                    raise RuntimeError(f"The {name} did not resize {server}.")
    medians = {name: statistics.median(taken[1:]) for name, taken in times.items()}
    for name, (_, *taken) in times.items():  # the first row warms it up
        print(f"{name:<8} median {medians[name]:.2f} s, from {min(taken):.2f} to {max(taken):.2f}")
    ratio = medians["routine"] / medians["script"]
    print(f"The routine takes {ratio:.2f} times as long, over {rows} rows each.")
    return 0 if ratio <= MOST else 1


if __name__ == "__main__":
    sys.exit(main())
