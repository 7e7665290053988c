"""Puts a target that could not be bound to the model, with a short list of elements."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from urllib.parse import unquote, urlsplit

from planloop.core.choices import Choices
from planloop.toolsets.browser.elements import FIELDS, TOGGLES, Element
from planloop.toolsets.browser.grounding.phrase import read_phrase
from planloop.toolsets.browser.grounding.surroundings import column_of, is_record
from planloop.toolsets.browser.observation import inert, marked
from planloop.toolsets.browser.snapshot import Snapshot
from planloop.util.values import digest, shorten

#: About 400 tokens.
_ROOM = 1600
#: So many are told of in full, and the rest by their names.
_DETAILED = 10
#: Of elements with one name. The others are counted.
_MOST_ALIKE = 3
_VERBS = {"type": "type into", "select": "select in", "upload": "upload to", "point": "point at"}
_PARTS = {"navigation": "nav", "banner": "header", "contentinfo": "footer"}
_PARTS |= {"complementary": "sidebar", "dialog": "dialog", "menu": "menu"}

_WORD = re.compile(r"(?<![^\W_])[a-z]{3,14}(?![^\W_])")

_QUESTION = """\
A browser step is to {verb}: {words}
Which element is meant? It may be worded otherwise, or in another language. Reply with its number \
alone. Reply "none" if it is not listed, if only something similar is, or if several fit equally.
{listing}"""


def choices_for(
    argument: str,
    words: str,
    action: str,
    snapshot: Snapshot,
    ranked: Sequence[Element],
    target_of: Callable[[Element], str | None],
) -> tuple[Choices, list[Element]] | None:
    """The question, and the elements in the order of their numbers."""
    lines, listed, values, room = [], [], [], _ROOM
    for element, line in _described(ranked):
        if (room := room - len(line) - 4) < 0:
            break
        if value := target_of(element):
            listed.append(element)
            values.append(value)
            lines.append(inert(f"{len(listed)} {line}"))
    if not listed:
        return None
    page = inert(shorten(snapshot.title or urlsplit(snapshot.url).path, 80))
    verb, listing = _VERBS.get(action, action), marked([page, *lines])
    question = _QUESTION.format(verb=verb, words=" ".join(words.split()), listing=listing)
    keys = [_key(words, action, snapshot.url, one) for one in listed]
    return Choices(argument, question, values, keys), listed


def _described(ranked: Sequence[Element]) -> Iterator[tuple[Element, str]]:
    counts, seen, shown = Counter(map(_head, ranked)), Counter[str](), 0
    for element in ranked:
        head, in_full = _head(element), shown < _DETAILED
        if seen[head] >= (_MOST_ALIKE if in_full else 1) or not (in_full or element.is_control):
            continue
        seen[head] += 1
        shown += 1
        parts = [head, *(_details(element) if in_full or counts[head] > 1 else ())]
        if seen[head] == 1 and counts[head] > 1:
            parts.append(f"(1 of {counts[head]})")
        yield element, " ".join(parts)


def _head(element: Element) -> str:
    name = shorten(element.name or element.label, 50)
    role = element.kind if element.kind in ("password", "date", "multiline") else element.role
    if any(map(str.isalnum, name)):
        return f'{role} "{name}"'
    return f"{role} {name} <{shorten(' '.join(dict.fromkeys(element.hints.split())), 50)}>"


def _details(element: Element) -> Iterator[str]:
    name = element.name or element.label
    others = [one for one in (*element.names, element.label) if one and one not in name]
    if others and element.role != "text":
        yield f"({shorten(others[0], 40)})"
    if element.role in FIELDS and element.value:
        yield f'= "{shorten(element.value, 20)}"'
    item = element.item
    if item and is_record(item) and item.leaves > 1 and len(item.content) < 1000:
        yield f'in "{shorten(item.content.replace(element.content, "", 1).strip(), 60)}"'
    elif title := _heading_over(element):
        yield f'under "{shorten(title, 40)}"'
    if (element.role in FIELDS | TOGGLES or element.is_icon) and (column := column_of(element)):
        yield f'column "{shorten(column, 20)}"'
    if part := next((_PARTS[a.role] for a in element.ancestors() if a.role in _PARTS), None):
        yield f"[{part}]"
    if element.href.startswith("http") and not element.href.endswith("#"):
        # Its words alone, since an address may hold a session's token.
        yield "/" + "/".join(_WORD.findall(unquote(element.href.split("/", 3)[-1]))[-3:])


def _heading_over(element: Element) -> str:
    for scope in element.ancestors():
        if scope.controls > 30:
            break
        titles = [
            one.content
            for one in scope.walk()
            if (one.role == "heading" or one.tag == "legend") and one.order < element.order
        ]
        if titles:
            return titles[-1]
    return ""


def _key(words: str, action: str, url: str, element: Element) -> str:
    """The same in each round of a loop, in which only the quoted text and an id change.

    It is empty where the words may mean another element next time, as "the following page" does.
    """
    row = element.item.content if element.item and is_record(element.item) else ""
    name, is_quoted = _head(element), False
    for number, quote in enumerate(read_phrase(words).quotes):
        words, name = (one.replace(quote.text, f"\0{number}") for one in (words, name))
        if quote.text in row:
            row, is_quoted = f"\0{number}", True
    if not (is_quoted or element.role in FIELDS or element.kind == "submit"):
        return ""
    return digest([action, words, name, row, re.sub(r"\d+", "", urlsplit(url).path)])[:12]
