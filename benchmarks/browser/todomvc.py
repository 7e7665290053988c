"""One scripted plan in plain words, unchanged, on every TodoMVC app that works offline.

Usage: python benchmarks/browser/todomvc.py [APP ...] [-v] [--reference]

`--reference` does the same steps with plain Playwright and CSS selectors, on every app in the
package. Its results, and not planloop's, decide which apps count as working.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from packaged import OFFLINE, Front, plain_chromium, serve_todomvc
from playwright.sync_api import Error, Locator, Page
from scripted_runs import Step, first_fault, planner, step

from planloop import Agent, Run
from planloop.bench.suites.builtin.todomvc import READ_ITEMS, ROWS, SHOW_ALL, comes_to_show, files
from planloop.toolsets import Browser

#: The apps in which the reference does every stage.
WORKING = """
    agilityjs ampersand angularjs angularjs-perf angularjs_require ariatemplates atmajs backbone
    backbone_marionette backbone_marionette_require backbone_require batman canjs canjs_require
    chaplin-brunch closure componentjs dojo emberjs enyo_backbone epitome exoskeleton gwt kendo
    knockback knockoutjs maria mithril plastronjs polymer puremvc ractive rappidjs react
    react-backbone sammyjs serenadejs somajs somajs_require spine thorax thorax_lumbar
    troopjs_require typescript-angular vanillajs vue
""".split()  # noqa: SIM905
#: In these it does all but the filter, which is missing or broken. In lavaca_require the filter
#: works, but the grader cannot undo it to see the hidden item. In the rest it cannot add an item.
WITHOUT_FILTER = """
    angular-dart cujo dijon duel durandal extjs_deftjs flight knockoutjs_require lavaca_require
    olives typescript-backbone
""".split()  # noqa: SIM905
#: Where the built page is, for apps that do not keep it in their own folder.
BUILT_IN = {
    "angular-dart": "web/",
    "chaplin-brunch": "public/",
    "duel": "www/",
    "thorax_lumbar": "public/",
    "vanilladart": "build/web/",
}

MILK, DOG, RENT, CAT = "Buy milk", "Walk the dog", "Pay the rent", "Feed the cat"
TASK = (
    f'Add "{MILK}", "{DOG}" and "{RENT}". Complete "{DOG}", rename "{RENT}" to "{CAT}", '
    f'delete "{MILK}", and show only the active items.'
)
PATIENCE_SECONDS = 3

#: Each item on show, and whether it is completed.
Items = dict[str, bool]


def _row(page: Page, text: str) -> Locator:
    return page.locator(f"{ROWS}:visible", has_text=text).last


def _enter(field: Locator, text: str) -> None:
    """Type at a person's pace: some apps read the field only a moment after each key."""
    field.click()
    field.press("ControlOrMeta+A")
    field.press_sequentially(text, delay=20)
    field.page.wait_for_timeout(100)
    field.press("Enter")


def _add(page: Page) -> None:
    for text in (MILK, DOG, RENT):
        field = page.locator("input#new-todo, input[placeholder^='What needs']").first
        _enter(field, text)
        _row(page, text).wait_for()


def _complete(page: Page) -> None:
    _row(page, DOG).locator("input[type=checkbox]").click()


def _rename(page: Page) -> None:
    _row(page, RENT).locator("label").dblclick()
    _enter(page.locator(f"{ROWS} input:not([type=checkbox]):visible"), CAT)


def _delete(page: Page) -> None:
    _row(page, MILK).hover()
    _row(page, MILK).locator("[class*=destroy]").click()


def _filter(page: Page) -> None:
    page.locator("a:text-is('Active'):visible").click()


@dataclass(frozen=True)
class Stage:
    name: str
    steps: list[Step]
    reference: Callable[[Page], None]
    leaves: Items


STAGES = [
    Stage(
        "add",
        [
            step("type_text", target='the "What needs to be done?" field', text=text, submit=True)
            for text in (MILK, DOG, RENT)
        ],
        _add,
        {MILK: False, DOG: False, RENT: False},
    ),
    Stage(
        "complete",
        [step("check", target=f'the checkbox for "{DOG}"')],
        _complete,
        {MILK: False, DOG: True, RENT: False},
    ),
    Stage(
        "rename",
        [
            step("double_click", target=f'the "{RENT}" item'),
            step("type_text", target=f'the edit field for "{RENT}"', text=CAT, submit=True),
        ],
        _rename,
        {MILK: False, DOG: True, CAT: False},
    ),
    Stage(
        "delete",
        [step("click", target=f'the delete button for "{MILK}"')],
        _delete,
        {DOG: True, CAT: False},
    ),
    Stage("filter", [step("click", target='the "Active" filter')], _filter, {CAT: False}),
]


def path_of(app: str) -> str:
    return f"/examples/{app}/{BUILT_IN.get(app, '')}"


def expect_items(evaluate: Callable[[str], Any], wanted: Items) -> None:
    if not comes_to_show(evaluate, wanted, PATIENCE_SECONDS):
        raise AssertionError(f"The list shows {evaluate(READ_ITEMS)}, not {wanted}.")


def grade(evaluate: Callable[[str], Any], stage: Stage) -> None:
    """Raise unless the page is as the stage should leave it."""
    expect_items(evaluate, stage.leaves)
    if stage.name == "filter":
        # An item that the filter hides could as well have been deleted.
        evaluate(SHOW_ALL)
        expect_items(evaluate, STAGES[-2].leaves)


def try_reference(page: Page, url: str) -> tuple[str, str] | None:
    """The first stage that CSS selectors cannot do, and why."""
    page.goto(url, wait_until="networkidle")  # Some apps lose what is typed straight after `load`.
    page.set_default_timeout(PATIENCE_SECONDS * 1000)
    for stage in STAGES:
        try:
            stage.reference(page)
            grade(page.evaluate, stage)
        except (Error, AssertionError) as error:
            return stage.name, " ".join(str(error).split())
    return None


def survey(apps: list[str], verbose: bool) -> None:
    working = []
    with serve_todomvc() as base, plain_chromium() as chromium:
        for app in apps:
            with chromium.new_context() as context:
                fault = try_reference(context.new_page(), base + path_of(app))
            if fault:
                print(f"{app:28} cannot {fault[0]}", fault[1] if verbose else "", flush=True)
            else:
                print(f"{app:28} works", flush=True)
                working.append(app)
    print(f"\nReference: {len(working)} of {len(apps)} apps work:", *working)


def try_plan(browser: Browser, stages: list[Stage]) -> str | None:
    """Why the plan failed, or None if it passed."""

    def check(run: Run) -> bool:
        if run.status == "finished":
            grade(run.environment(browser).evaluate, stages[-1])
        return run.status == "finished"

    model = planner([one for stage in stages for one in stage.steps])
    run = Agent(model, tools=[browser], strategy="auto", store=None).run(TASK, check=check)
    return None if run.verdict == "pass" else first_fault(run) or "Its check failed."


def measure(apps: list[str], verbose: bool) -> None:
    front = Front()
    passed = set()
    with serve_todomvc(front) as base, Browser(base, args=OFFLINE) as browser:
        for app in apps:
            front.path = path_of(app)
            cut_short = app in WITHOUT_FILTER
            fault = try_plan(browser, STAGES[:-1] if cut_short else STAGES)
            note = " (without the filter)" if cut_short else ""
            print(f"{app:28} {'fail' if fault else 'pass'}{note}", flush=True)
            if not fault:
                passed.add(app)
            elif verbose:
                print(f"    {fault}", flush=True)

    whole = set(apps) - set(WITHOUT_FILTER)
    print(f"\nScripted plan: {len(passed & whole)} of {len(whole)} working apps.")
    if partial := set(apps) - whole:
        print(
            f"Apart from those, {len(passed & partial)} of the {len(partial)} apps in which the "
            "reference cannot filter pass the plan without its last step."
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("apps", nargs="*", metavar="APP")
    parser.add_argument("-v", "--verbose", action="store_true", help="say why each failure failed")
    parser.add_argument("--reference", action="store_true", help="use CSS selectors, not planloop")
    options = parser.parse_args()
    packaged = sorted(path.name for path in (files() / "examples").iterdir())
    if unknown := sorted(set(options.apps) - set(packaged)):
        parser.error(f"The package has no app named {', '.join(unknown)}.")
    if options.reference:
        survey(options.apps or packaged, options.verbose)
    elif broken := sorted(set(options.apps) - {*WORKING, *WITHOUT_FILTER}):
        parser.error(f"These apps do not work even for the reference: {', '.join(broken)}.")
    else:
        measure(options.apps or [*WORKING, *WITHOUT_FILTER], options.verbose)


if __name__ == "__main__":
    main()
