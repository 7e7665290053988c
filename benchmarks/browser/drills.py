"""Examples for fitting that are made from the captured pages, and need no labels.

They teach the forms that the docs promise and that the browser records, and the near misses that
are rare among labelled cases, and costly.
"""

import random
from collections import defaultdict
from collections.abc import Iterator

from captured import Case

from planloop.toolsets.browser.binding import noun_for, wordings
from planloop.toolsets.browser.elements import TOGGLES, Element
from planloop.toolsets.browser.grounding.surroundings import is_record
from planloop.toolsets.browser.grounding.vocabulary import VERBS
from planloop.toolsets.browser.grounding.words import stems_of

PER_PAGE = 24
MADE_FOR = {"textbox": "type", "combobox": "select", "checkbox": "check", "radio": "check"}

#: Words, an action, a page's elements, and those of them that are right.
Drill = tuple[str, str, list[Element], set[Element]]


def drills(elements: list[Element], chance: random.Random) -> Iterator[Drill]:
    plain = [one for one in elements if len(one.name) < 60 and '"' not in one.name + one.label]
    said = {one: list(_ways_to_say(one)) for one in plain}
    by_sort = defaultdict(list)
    for one in filter(said.get, plain):
        by_sort[one.role, one.is_icon, is_record(one.item)].append(one)
    for _ in range(PER_PAGE if by_sort else 0):
        element = chance.choice(chance.choice(list(by_sort.values())))
        words = chance.choice(said[element])
        right = {one for one in said if words in said[one]}
        action = MADE_FOR.get(element.role, "click") if chance.random() < 0.7 else "click"
        if words.endswith(" item") or not element.is_control or chance.random() < 0.1:
            action = "point"
        else:
            right = {one for one in right if one.is_control}
        yield words, action, elements, right
    for words in _near_misses(plain, chance):
        yield words, "click", elements, set()


def _ways_to_say(element: Element) -> Iterator[str]:
    name, noun = element.name or element.label, noun_for(element)
    title = element.item.title if is_record(element.item) else ""
    is_word = any(map(str.isalpha, name))
    if element.role in ("text", "clickable", "link") and is_word and len(name) > 3:
        yield f'the "{name}" item'
    if not element.is_control:
        yield from [name, f'the "{name}"'] * (is_word and element.role == "text")
        return
    yield from (words for words in wordings(element) if words.strip() != "the")
    yield from [f"the {noun}"] * bool(noun)
    if is_word and len(name.split()) < 4:
        yield from (name, f"the {name.lower()} {noun or 'button'}")
    if not title or title == name or len(title) > 40 or '"' in title:
        return
    if element.role in TOGGLES:
        yield from (f'the {noun} for "{title}"', f"the {noun} in the row for {title}")
    elif is_word and set(stems_of(name)) & VERBS:
        yield from (f'{name} "{title}"', f"{name} for {title}")
    elif element.is_icon:
        for head in (words for words in wordings(element) if '"' not in words):
            if len(head.split()) > 1 + bool(noun):
                yield f'{head.removesuffix(noun).strip()} icon in the entry from "{title}"'


def _near_misses(elements: list[Element], chance: random.Random) -> Iterator[str]:
    buttons = [one for one in elements if one.role in ("button", "link") and one.name]
    names = [set(stems_of(one.name)) for one in elements if one.is_control]
    # What a button acts on does not name the button: "comments" is not "Remove all comments".
    objects = {
        words[-1]
        for one in buttons
        if 1 < len(words := one.name.split()) < 4 and set(stems_of(words[0])) & VERBS
        if sum(set(stems_of(words[-1])) <= name for name in names) == 1
    }
    yield from chance.sample(sorted(objects), min(len(objects), 2))
    if buttons and not any(one.role == "dialog" for one in buttons[0].root.walk()):
        yield f"{chance.choice(buttons).name} in the dialog"


def without(case: Case, row: bool, echo: bool) -> list[Element] | None:
    """The case's page without its right elements, or without their rows."""
    snapshot = case.snapshot()
    gone = [one for one in snapshot.elements if one.address in case.acceptable]
    if row:
        gone = [one.item for one in gone if is_record(one.item)]
        said = case.given["words"].lower()
        names = [t.text for one in gone for t in one.walk() if len(t.text) > 3]
        named = [name for name in names if name.strip().lower() in said]
        if len(named) < 2:
            return None
        if echo:  # as a message says that the record has been deleted
            note = Element(role="text", text=f'Done: "{max(named, key=len)}".', block=True)
            holder = gone[0].parent.parent or snapshot.root
            note.parent, holder.children = holder, [note, *holder.children]
    for one in gone:
        one.parent.children = [child for child in one.parent.children if child is not one]
    for one in snapshot.root.walk():
        for cached in ("content", "parts", "controls", "leaves", "item", "title"):
            vars(one).pop(cached, None)
    del vars(snapshot)["elements"]
    return snapshot.elements
