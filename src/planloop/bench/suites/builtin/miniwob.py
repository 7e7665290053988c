"""MiniWoB++: each task is one of its pages, and each repeat an episode with another seed."""

import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from planloop.bench.suites.builtin.packages import OFFLINE, Files, from_wheel, site
from planloop.bench.suites.environment import Stage, Trial
from planloop.bench.suites.tasks import Suite, Task
from planloop.core.run import Run
from planloop.toolsets import Browser
from planloop.toolsets.browser.toolset import overrides, require_playwright
from planloop.util.threads import in_thread

PACKAGE = "miniwob==1.1.0"

# The listener is added after the page has set its own `onload`, so it runs second.
_EPISODE_STARTER = b"""
<style>#reward-display, #sync-task-cover, #click-canvas { display: none !important; }</style>
<script>
window.addEventListener("load", () => {
  Math.seedrandom(Number(core.QueryString.seed ?? 0));
  core.EPISODE_MAX_TIME = 1e9;
  core.countdownTimer = () => {};  // Its ticks would keep the page from ever being still.
  core.startEpisodeReal();
});
</script>
"""
# A few tasks give an object, which also holds the goal's parts. Only its text is taken.
READ_GOAL = """(async () => {
  const isReady = () => document.readyState === "complete" && window.WOB_TASK_READY;
  for (let waited = 0; !isReady() && waited < 30000; waited += 50)
    await new Promise((resolve) => setTimeout(resolve, 50));
  const goal = core.getUtterance();
  return goal.utterance ?? goal;
})()"""
# Some tasks give their reward at the end of an animation. A run that left the page has none.
READ_REWARD = """(async () => {
  for (let waited = 0; !window.WOB_DONE_GLOBAL && waited < 1000; waited += 50)
    await new Promise((resolve) => setTimeout(resolve, 50));
  return window.WOB_DONE_GLOBAL ? WOB_RAW_REWARD_GLOBAL : null;
})()"""


def files() -> Path:
    return from_wheel(PACKAGE, "miniwob/html")


def path_of(task: str, seed: int) -> str:
    return f"/miniwob/{task}.html?seed={seed}"


class Episodes(Files):
    def do_GET(self) -> None:
        file = Path(self.translate_path(self.path))
        if not (file.match("miniwob/*.html") and file.is_file()):
            super().do_GET()
            return
        page = file.read_bytes().replace(b"</head>", _EPISODE_STARTER + b"</head>", 1)
        self.send_response(200)
        self.send_header("Content-Type", "text/html; charset=utf-8")
        self.send_header("Content-Length", str(len(page)))
        self.end_headers()
        self.wfile.write(page)


@dataclass(frozen=True, kw_only=True)
class Episode(Task):
    _graded_by = "the page's reward"

    @asynccontextmanager
    async def _stage(self, trial: Trial) -> AsyncIterator[Stage]:
        base = await trial.commons.shared(PACKAGE, partial(site, files, Episodes))
        start = base + path_of(self.id, trial.seed)
        browser = await trial.commons.browser(start, args=OFFLINE)

        def is_rewarded(run: Run) -> bool:
            page = run.environment(browser)
            is_its_own = page.url.partition("#")[0] == start  # and not an easier episode
            return bool(is_its_own and page.evaluate(READ_REWARD) == 1)

        goal = await _goal_at(browser, start)
        yield Stage(text=goal, tools=[browser], starts={browser: start}, checks=[is_rewarded])


async def _goal_at(browser: Browser, start: str) -> str:
    """A run needs its goal before it opens the page. The same seed gives the same goal again."""
    token = overrides.set({browser: {"url": start}})
    try:
        with tempfile.TemporaryDirectory(prefix="planloop-") as folder:
            page: Any
            async with browser.open(Path(folder)) as page:
                return str(await in_thread(page.evaluate, READ_GOAL))
    finally:
        overrides.reset(token)


def suite() -> Suite:
    require_playwright()
    names = sorted(page.stem for page in (files() / "miniwob").glob("*.html"))
    tasks = (Episode(id=name, task=f"The goal that the page {name} sets.") for name in names)
    return Suite(tasks, name="miniwob")
