"""Times the viewer in Chromium on a long run and a full store: `python benchmarks/viewer.py`.

The runs are scripted. Each figure is from a new server and a new page, with the files cached.
"""

import argparse
import json
import statistics
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

from planloop import Agent, Budget, tool
from planloop.toolsets.browser.engine import installed_chromium
from planloop.trace.folder import FolderStore, read_trace, stored_file
from planloop.viewer.page import saved_page
from planloop.viewer.server import Viewer

FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND , EXCLUDE 127.0.0.1",
]
ROW = "[role=option][aria-selected=true]"
# The script and the layout that a key costs. Waiting for a frame would only measure the display.
KEY_PRESSES = """() => Array.from({length: 200}, () => {
    const started = performance.now();
    document.body.dispatchEvent(new KeyboardEvent("keydown", {key: "k", bubbles: true}));
    document.body.offsetHeight;
    return performance.now() - started;
})"""

timings: dict[str, list[float]] = defaultdict(list)


@contextmanager
def timed(name: str) -> Iterator[None]:
    started = time.perf_counter()
    yield
    timings[name].append(1000 * (time.perf_counter() - started))


def record(folder: Path, steps: int) -> Path:
    """A ReAct run whose results have 2,000 characters each."""

    @tool(read_only=True)
    async def read(page: int) -> str:
        """Read a page."""
        return f"Line of page {page:06}\n" * 100

    calls = (f'Action: read\nAction Input: {{"page": {page}}}' for page in range(steps))

    async def model(_: object) -> str:
        return next(calls, "Final Answer: done")

    budget = Budget(llm_calls=None, tool_calls=None)
    run = Agent(model, tools=[read], strategy="react", budget=budget, store=folder).run("Read")
    file = folder / f"{run.id}.jsonl"
    records = [event.record for event in read_trace(file)]
    for one in records:  # a function reports no tokens, and the chart must have its bars
        if one["type"] == "model_reply":
            one |= {"input_tokens": 100 * one["seq"], "output_tokens": 20}
    file.write_text("".join(json.dumps(one) + "\n" for one in records))
    return file


def fill_store(folder: Path, runs: int) -> None:
    sample = record(folder, 5)
    text = sample.read_text()
    sample.unlink()
    for number in range(runs):
        copy = text.replace(sample.stem, f"run-{number}").replace('"Read"', f'"Read {number}."')
        (folder / f"run-{number}.jsonl").write_text(copy)


def drawn(page: Page, selector: str, text: str = "") -> None:
    found = "([where, text]) => document.querySelector(where)?.textContent.includes(text)"
    page.wait_for_function(found, arg=[selector, text])


def measure(page: Page, viewer: Viewer, long: list[Path], saved: Path) -> None:
    with timed("list, first view"):
        page.goto(viewer.url)
        drawn(page, "tbody a")
    with timed("list, reload"):
        page.reload()
        drawn(page, "tbody a")
    with timed("list, search"):
        page.fill("[type=search]", "read 77.")
        drawn(page, "tbody a", "77.")
    page.goto("about:blank")
    with timed("long run, open"):
        page.goto(f"{viewer.url}#/run/{long[0].stem}")
        drawn(page, ROW)
    page.press("[role=listbox]", "End")
    timings["long run, next step"] += page.evaluate(KEY_PRESSES)
    with timed("long run, filter"):
        page.fill("[type=search]", "000007")
        drawn(page, ".timeline .aside", "1 of")
    with timed("two long runs, compare"):
        page.goto(f"{viewer.url}#/compare/{long[0].stem}/{long[1].stem}")
        drawn(page, ".relation")
    with timed("long run, save as a file"):
        saved.write_bytes(saved_page(stored_file(long[0])))
    with timed("long run, open that file"):
        page.goto(saved.as_uri())
        drawn(page, ROW)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=1000)
    parser.add_argument("--runs", type=int, default=10_000)
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder, saved = Path(scratch, "runs"), Path(scratch, "run.html")
        fill_store(folder, options.runs)
        long = [record(folder, options.steps) for _ in range(2)]
        with sync_playwright() as playwright:
            program = installed_chromium()
            browser = playwright.chromium.launch(executable_path=program, args=FLAGS)
            for _ in range(options.repeats):
                with (
                    Viewer(FolderStore(folder)) as viewer,
                    browser.new_page(bypass_csp=True) as page,
                ):
                    threading.Thread(target=viewer.serve_forever, daemon=True).start()
                    measure(page, viewer, long, saved)
                    viewer.shutdown()
        sizes = [file.stat().st_size / 1e6 for file in (long[0], saved)]
    print(f"Scripted: {options.runs:,} stored runs, and a run of {options.steps:,} ReAct steps.")
    print("Its trace has {:.1f} MB, and its saved page {:.1f} MB.".format(*sizes))
    print(f"{'ms':28}{'median':>8}{'worst':>8}")
    for name, figures in timings.items():
        print(f"{name:28}{statistics.median(figures):8.0f}{max(figures):8.0f}")


if __name__ == "__main__":
    main()
