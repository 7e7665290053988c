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


def _searching(task: str, thing: str, shown: str, button: str = "") -> Example:
    thought = f"No {thing} is on the page, so I search for it."
    found = f"Typed. {thing.title()} {shown}"
    steps = [_step("type_text", thought, found, target="Search", text=thing, submit=True)]
    if button:
        steps.append(_step("click", "There it is.", "Clicked.", target=f"{button} for {thing}"))
    # The link to the list is there so that the model learns that it does not add anything.
    place = f"{button.split()[-1].title()} (0)" if " " in button else "Home"
    page = _page(f'textbox "Search" [e1] button "Search" [e2] link "{place}" [e3]')
    return Example(observation=page, task=task, steps=steps, answer="Done." if button else shown)


_SEARCH_AND_ACT = [
    _searching(task, thing, f'button "{button}" [e4]', button)
    for task, thing, button in (
        ("Put a jazz album in the queue", "jazz album", "Add to queue"),
        ("Borrow the world atlas.", "world atlas", "Borrow"),
        ("Add a tomato soup to my menu", "tomato soup", "Add to menu"),
    )
]
_SEARCH_AND_READ = [
    _searching("How long is the jazz album?", "jazz album", "52 minutes"),
    _searching("Who drew the world atlas?", "world atlas", "Mercator"),
    _searching("What is in the tomato soup?", "tomato soup", "Tomato and basil"),
]
_NO_THING = FILLER | LOOSE | VERBS | set(ROLES) | {"put", "get", "click", "press", "what", "how"}


def examples_for(task: str, view: View | None) -> Sequence[Example]:
    """A small model copies the pattern that it is shown, so it is shown only the one that fits."""
    fields = [one for one in view.snapshot.elements if one.role == "textbox"] if view else []
    searches = len(fields) == 1 and "search" in f"{fields[0]} {fields[0].kind}".lower()
    if not (
        view and searches and set(stems_of(task)) - _NO_THING - set(stems_of(" ".join(view.texts)))
    ):
        return _ON_THE_PAGE
    return _SEARCH_AND_READ if task.rstrip().endswith("?") else _SEARCH_AND_ACT
