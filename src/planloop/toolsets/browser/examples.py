"""Worked examples for a small model. Their sites are made up."""

from planloop.core.examples import Example, ExampleStep
from planloop.core.values import Json


def _step(tool: str, result: str, **args: Json) -> ExampleStep:
    return ExampleStep(tool=tool, args=args, result=result, thought=f"Next I use {tool}.")


EXAMPLES = (
    Example(
        task='Enter "Oslo" as the city, choose Norway and press Save.',
        steps=[
            _step("type_text", "Typed.", target="city field", text="Oslo"),
            _step("select", "Selected.", target="dropdown", option="Norway"),
            _step("click", "Clicked.", target="Save"),
        ],
        answer="Done.",
    ),
    Example(
        task="Open the Contact page.",
        steps=[_step("click", "Clicked.", target="Contact")],
        answer="Done.",
    ),
    Example(
        task="Put a jazz album on the playlist.",
        steps=[
            _step("type_text", "Typed.", target="search field", text="jazz album", submit=True),
            _step("click", "Clicked.", target="Add to playlist for jazz album"),
        ],
        answer="Done.",
    ),
)
