"""Worked examples for a small model. Their sites are made up."""

from collections.abc import Sequence

from planloop.core.examples import Example, ExampleStep
from planloop.core.values import Json
from planloop.toolsets.browser.grounding.vocabulary import FILLER, LOOSE, ROLES, VERBS
from planloop.toolsets.browser.grounding.words import stems_of
from planloop.toolsets.browser.observation import View, marked


def _step(tool: str, thought: str, result: str, **args: Json) -> ExampleStep:
    return ExampleStep(tool=tool, args=args, result=result, thought=thought)


def _page(*lines: str) -> str:
    return f"A browser is open.\n\n{marked(lines)}"


_ON_THE_PAGE = (
    Example(
        observation=_page('link "Prices" [e1] link "Contact" [e2]'),
        task="Click on Contact.",
        steps=[
            _step("click", "Contact is on the page.", 'Clicked link "Contact".', target="Contact")
        ],
        answer="Done.",
    ),
    Example(
        observation=_page(
            "City textbox [e1]",
            'combobox [e2] = "Peru" (options: Peru | Norway)',
            'checkbox "rain" [e3] checkbox "snow" [e4] button "Save" [e5]',
        ),
        task='Enter "Oslo" as the city, choose Norway, select snow and press Save.',
        steps=[
            _step("type_text", "First the city.", "Typed.", target="City", text="Oslo"),
            _step(
                "select",
                "Norway is in the dropdown.",
                "Selected.",
                target="dropdown",
                option="Norway",
            ),
            _step("check", "snow is a checkbox.", "Checked.", target="snow"),
            _step("click", "Only Save is left.", 'Clicked button "Save".', target="Save"),
        ],
        answer="Done.",
    ),
)


def _searching(task: str, thing: str, button: str, links: str) -> Example:
    return Example(
        observation=_page(f'textbox "Search" [e1] button "Search" [e2] {links}'),
        task=task,
        steps=[
            _step(
                "type_text",
                f"No {thing} is on the page, so I search for it.",
                f'Typed. {thing.title()} button "{button}" [e5]',
                target="Search",
                text=thing,
                submit=True,
            ),
            _step("click", "I have found it.", "Clicked.", target=f"{button} for {thing}"),
        ],
        answer="Done.",
    )


_BY_SEARCH = (
    _searching(
        "Put a jazz album in the queue", "jazz album", "Add to queue", 'link "Queue (0)" [e3]'
    ),
    _searching("Borrow the world atlas.", "world atlas", "Borrow", 'link "Loans" [e3]'),
    _searching(
        "Add a tomato soup to my menu", "tomato soup", "Add to menu", 'link "Menu (2)" [e3]'
    ),
)


def examples_for(task: str, view: View | None) -> Sequence[Example]:
    """A small model copies the pattern that it is shown, so it is shown only the one that fits."""
    if view is None:
        return _ON_THE_PAGE
    fields = [one for one in view.snapshot.elements if one.role == "textbox"]
    searches = (
        len(fields) == 1 and "search" in f"{fields[0]} {fields[0].hints} {fields[0].kind}".lower()
    )
    named = set(stems_of(task)) - FILLER - LOOSE - VERBS - set(ROLES)
    absent = named - set(stems_of(" ".join(view.texts)))
    return _BY_SEARCH if searches and len(absent) * 2 >= len(named) > 0 else _ON_THE_PAGE
