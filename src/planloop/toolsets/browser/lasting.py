"""Words for an element that will find it again in another run, where a reference will not."""

from collections.abc import Iterator, Sequence

from planloop.toolsets.browser.elements import Element
from planloop.toolsets.browser.grounding.context import ContextGrounder
from planloop.toolsets.browser.grounding.words import hint_stems
from planloop.toolsets.browser.locating import ground

_NOUNS = {"textbox": "field", "combobox": "dropdown", "file": "field", "img": "image"}
_NOUNS |= dict.fromkeys(("clickable", "text", "option", "treeitem"), "")


def lasting_target(element: Element, action: str, elements: Sequence[Element]) -> str | None:
    grounder = ContextGrounder()
    forms = list(_forms(element))
    for words in forms:
        if ground(grounder, words, action, elements) == [element]:
            return words
    alike = ground(grounder, forms[0], action, elements)
    if element not in alike:
        return None
    number = alike.index(element) + 1
    ending = {1: "st", 2: "nd", 3: "rd"}.get(
        0 if number % 100 in (11, 12, 13) else number % 10, "th"
    )
    return forms[0].replace("the", f"the {number}{ending}", 1)


def _forms(element: Element) -> Iterator[str]:
    noun = _NOUNS.get(element.role, element.role)
    name = element.name or element.label
    heads = [f'the "{name}" {noun}'] if name else []
    if not any(map(str.isalnum, name)):
        hinted = [f"the {hint} {noun}" for hint in sorted(hint_stems(element.hints))[:4]]
        heads = [*hinted, *heads, f"the {noun}"]
    title = element.item.title if element.item else ""
    for head in map(str.strip, heads):
        # With its row first: on another day there may be more rows, or only a different one.
        if title and title != name and element.role not in ("textbox", "combobox"):
            yield f'{head} for "{title}"'
        yield head
        if title and title != name:
            yield f'{head} for "{title}"'
