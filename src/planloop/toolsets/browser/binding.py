"""What a grounder may bind a target to, and the words that will find an element in another run."""

from collections.abc import Iterator, Sequence

from planloop.toolsets.browser.elements import FIELDS, TOGGLES, Element
from planloop.toolsets.browser.grounding.base import Grounder
from planloop.toolsets.browser.grounding.context import ContextGrounder, distinct, does_the_same
from planloop.toolsets.browser.grounding.exact import as_compared, texts_in
from planloop.toolsets.browser.grounding.phrase import Kind, Term, read_phrase
from planloop.toolsets.browser.grounding.quotes import holding_quotes
from planloop.toolsets.browser.grounding.surroundings import is_record
from planloop.toolsets.browser.grounding.words import hint_stems

#: The action of reading a value. To a grounder it is `point`.
READ = "read"
_TAKES = {
    "type": {"textbox", "combobox", "slider"},
    "select": {"combobox", "button", "clickable", "link", "textbox", "menuitem"},
    "check": {"checkbox", "radio", "switch", "button", "clickable", "option"},
    "upload": {"file", "button", "clickable", "link"},
}


def can_take(action: str, element: Element) -> bool:
    if action == "type" and element.options is not None:
        return False
    return action not in _TAKES or element.role in _TAKES[action]


def usable(words: str, action: str, elements: Sequence[Element]) -> list[Element]:
    able = [one for one in elements if can_take(action, one)]
    # A control and the text beside it have the same words. The action tells which is meant.
    if action == READ:
        labels = {one.label for one in able if not one.names} - {""}
        return [e for e in able if e.role in FIELDS | TOGGLES or e.name.strip(" :*") not in labels]
    if action in ("point", "click") and all(t.kind != Kind.ROLE for t in read_phrase(words).terms):
        others = (e for e in able if e.role not in TOGGLES and (e.is_control or action == "point"))
        names = {one.name for one in others} - {""}
        return [e for e in able if e.role not in TOGGLES or names.isdisjoint((e.name, e.label))]
    if action == "type":  # a field that only shows a suggestion may lie under the real one
        boxes = [one.box for one in able if "readonly" not in one.states]
        return [one for one in able if "readonly" not in one.states or one.box not in boxes]
    # What is plainly made for the action goes first; the rest might only be drawn to look so.
    if action == "check" and any(one.role in TOGGLES for one in able):
        return [one for one in able if one.role in TOGGLES]
    if action == "select" and any(one.is_dropdown for one in able):
        return [one for one in able if one.is_dropdown or one.role == "textbox"]
    return able


def ground(
    grounder: Grounder, words: str, action: str, elements: Sequence[Element]
) -> list[Element]:
    """What the grounder chooses, held to the rule that quoted text matches as a whole."""
    chosen = grounder.choose(words, _as_told(action), usable(words, action, elements))
    return _held_to_quotes(words, chosen)


def shortlist(
    grounder: Grounder, words: str, action: str, elements: Sequence[Element]
) -> list[Element]:
    """What the model may pick from, held to the same rule."""
    listed = grounder.shortlist(words, _as_told(action), usable(words, action, elements))
    return _held_to_quotes(words, listed)


def _as_told(action: str) -> str:
    return "point" if action == READ else action


def _held_to_quotes(words: str, elements: Sequence[Element]) -> list[Element]:
    strict = [quote for quote in read_phrase(words).quotes if quote.strict]
    holding = holding_quotes(words, elements)
    return [one for one in holding if all(_is_exactly(one, quote) for quote in strict)]


def _is_exactly(element: Element, quote: Term) -> bool:
    """Whether the nearest place that mentions the quotation has it as a whole text."""
    wanted = as_compared(quote.text)
    scopes = [element, *element.ancestors()]
    if is_record(element.item):  # text outside a record does not speak for it
        scopes = [one for one in scopes if one is element or one.is_item]
    for scope in scopes:
        texts = set(texts_in(scope))
        if wanted in texts:
            return True
        # "Select srv-104" may name a row's checkbox, but a link's own name has to be right.
        is_named = not quote.clause and element.role not in TOGGLES
        decides = is_named or scope.is_item or not element.item
        if decides and any(wanted in text for text in texts):
            return False
    return False


_NOUNS = {"textbox": "field", "combobox": "dropdown", "file": "field", "img": "image"}
_NOUNS |= dict.fromkeys(("clickable", "text", "option", "treeitem"), "")


def lasting_target(element: Element, action: str, elements: Sequence[Element]) -> str | None:
    grounder, forms = ContextGrounder(), list(wordings(element))

    def is_found_by(words: str) -> bool:
        found = ground(grounder, words, action, elements)
        return len(found) == 1 and does_the_same(found[0], element)

    if lasting := next(filter(is_found_by, forms), None):
        return lasting
    named = [e for e in elements if (e.role, e.name) == (element.role, element.name)]
    tied = ground(grounder, forms[0], action, elements)
    plain = next((words for words in forms if ' for "' not in words), forms[0])
    counted = (
        words.replace("the", f"the {_ordinal(alike.index(element) + 1)}", 1)
        for words, alike in ((forms[0], tied), (plain, distinct(named)))
        if element in alike
    )
    return next(filter(is_found_by, counted), None)


def _ordinal(number: int) -> str:
    last = 0 if number % 100 in (11, 12, 13) else number % 10
    return f"{number}{('th', 'st', 'nd', 'rd')[last if last < 4 else 0]}"


def noun_for(element: Element) -> str:
    return _NOUNS.get(element.role, element.role)


def wordings(element: Element) -> Iterator[str]:
    noun = noun_for(element)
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
