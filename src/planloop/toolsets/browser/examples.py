"""Worked examples for a small model. Their sites are made up."""

from planloop.core.briefing import Example, ExampleStep
from planloop.toolsets.browser.observation import marked
from planloop.util.values import Json


def _step(tool: str, thought: str, result: str, **args: Json) -> ExampleStep:
    return ExampleStep(tool=tool, args=args, result=result, thought=thought)


def _page(*lines: str) -> str:
    return f"A browser is open.\n\n{marked(lines)}"


EXAMPLES = (
    Example(
        observation=_page('link "Prices" [e1] link "Contact" [e2]'),
        task="Click on Contact.",
        steps=[
            _step("click", "Contact is on the page.", 'Clicked link "Contact".', target="Contact")
        ],
        answer="Done.",
    ),
    Example(
        observation=_page('textbox "Search" [e1] button "Search" [e2] link "Loans (0)" [e3]'),
        task="Borrow the world atlas.",
        steps=[
            _step(
                "type_text",
                "No atlas is on the page, so I search for it.",
                'Typed. World Atlas button "Borrow" [e4]',
                target="Search",
                text="world atlas",
                submit=True,
            ),
            _step("click", "There it is.", "Clicked.", target="Borrow for world atlas"),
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
