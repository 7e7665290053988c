"""The same list-keeping tasks on TodoMVC's apps, whose items exist only once they are typed."""

import time
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from planloop.bench.suites.builtin.packages import OFFLINE, from_npm, site
from planloop.bench.suites.environment import Stage, Trial
from planloop.bench.suites.tasks import Suite, Task
from planloop.core.run import Run
from planloop.toolsets.browser.toolset import require_playwright

PACKAGE = "todomvc@0.1.1"
ROWS = ":is(li, .listItem)"

_APPS = ("vanillajs", "react", "vue", "backbone", "angularjs", "mithril")
_MILK, _DOG, _RENT, _CAT = "Buy milk", "Walk the dog", "Pay the rent", "Feed the cat"
_ADD = f'Add "{_MILK}", "{_DOG}" and "{_RENT}" to the list'
_ALL_OPEN = dict.fromkeys((_MILK, _DOG, _RENT), False)
#: Each task's wording, and the items that it leaves, with whether each is completed.
_TEMPLATES = {
    "add": (f"{_ADD}.", _ALL_OPEN),
    "complete": (f'{_ADD}, then complete "{_DOG}".', _ALL_OPEN | {_DOG: True}),
    "delete": (f'{_ADD}, then delete "{_MILK}".', {_DOG: False, _RENT: False}),
    "rename": (
        f'{_ADD}, then rename "{_RENT}" to "{_CAT}".',
        {_MILK: False, _DOG: False, _CAT: False},
    ),
    "clear": (
        f'{_ADD}, complete "{_MILK}" and "{_RENT}", and clear the completed items.',
        {_DOG: False},
    ),
}
_PATIENCE_SECONDS = 1.5

_ELEMENTS = """
const within = (root) => Array.from(root.querySelectorAll("*")).flatMap(
  (element) => [element, ...(element.shadowRoot ? within(element.shadowRoot) : [])]);
const shown = (root, css) => within(root).filter((e) => e.matches(css) && e.checkVisibility());
"""
READ_ITEMS = f"""(() => {{ {_ELEMENTS}
  return shown(document, "{ROWS}").flatMap((row) => {{
    const inside = row.shadowRoot ?? row;
    const box = inside.querySelector("input[type=checkbox]");
    const text = shown(inside, "label")[0]?.textContent ?? row.innerText;
    return box ? [[text.replaceAll("\\u00a0", " ").trim(), box.checked]] : [];
  }});
}})()"""
SHOW_ALL = f"""(() => {{ {_ELEMENTS}
  shown(document, "a").find((link) => link.textContent.trim() === "All")?.click();
  return new Promise((resolve) => setTimeout(resolve, 200));
}})()"""


def files() -> Path:
    return from_npm(PACKAGE)


def comes_to_show(
    evaluate: Callable[[str], Any], wanted: Mapping[str, bool], within: float
) -> bool:
    deadline = time.monotonic() + within
    while sorted(map(tuple, evaluate(READ_ITEMS))) != sorted(wanted.items()):
        if time.monotonic() > deadline:
            return False
        time.sleep(0.05)
    return True


@dataclass(frozen=True, kw_only=True)
class ListTask(Task):
    leaves: Mapping[str, bool]

    _graded_by = "the list's items"

    @asynccontextmanager
    async def _stage(self, trial: Trial) -> AsyncIterator[Stage]:
        base = await trial.commons.shared(PACKAGE, partial(site, files))
        start = f"{base}/examples/{self.site}/"
        browser = await trial.commons.browser(start, args=OFFLINE)

        def lists_them(run: Run) -> bool:
            evaluate = run.environment(browser).evaluate
            evaluate(SHOW_ALL)  # an item that a filter hides could pass for deleted
            return comes_to_show(evaluate, self.leaves, _PATIENCE_SECONDS)

        yield Stage(text=self.task, tools=[browser], starts={browser: start}, checks=[lists_them])


def suite() -> Suite:
    require_playwright()
    files()
    tasks = (
        ListTask(id=f"{app}-{name}", task=text, template=name, site=app, leaves=leaves)
        for app in _APPS
        for name, (text, leaves) in _TEMPLATES.items()
    )
    return Suite(tasks, name="todomvc")
