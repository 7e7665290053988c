"""A page's tables and lists as records, for a program to loop over."""

from collections.abc import Iterator

from planloop.core.results import ErrorKind
from planloop.toolsets.browser.elements import FIELDS, TOGGLES, Element
from planloop.toolsets.browser.errors import Declined
from planloop.toolsets.browser.grounding.exact import as_compared
from planloop.toolsets.browser.observation import inert
from planloop.util.values import Json, JsonObject, shorten

_AROUND_THE_PAGE = ("navigation", "banner", "contentinfo")
_LISTED = 8


def value_of(element: Element) -> Json:
    if element.role in TOGGLES:
        return "checked" in element.states
    return element.value if element.role in FIELDS and not element.custom else element.content


def records_in(root: Element, words: str) -> list[JsonObject]:
    """Of the one table or list that has these words. Raises Declined."""
    wanted = as_compared(words)
    tables = [(one, _rows(one)) for one in root.walk() if one.role == "table"]
    lists = [(one, _items(one)) for one in root.walk() if one.role != "table" and _items(one)]
    lists = [pair for pair in lists if not _is_furniture(pair[0])]
    for options in (tables, lists):
        fitting = [pair for pair in options if wanted in as_compared(_words_of(pair[0]))]
        outer = {above for one, _ in fitting for above in one.ancestors()}
        if len(fitting := [pair for pair in fitting if pair[0] not in outer]) == 1:
            return fitting[0][1]
        if fitting:
            starts = "; ".join(f'"{shorten(_words_of(one), 80)}"' for one, _ in fitting[:_LISTED])
            raise Declined(
                f"{len(fitting)} tables or lists fit. Give words of one: {inert(starts)}.",
                ErrorKind.AMBIGUOUS,
            )
    raise Declined(f"No table or list has {shorten(words, 100)!r}.", ErrorKind.NOT_FOUND)


def _words_of(group: Element) -> str:
    """With the heading that stands just before it."""
    siblings = group.parent.parts if group.parent else []
    before = siblings[: siblings.index(group)][-1:] if group in siblings else []
    headings = (one.content for one in before if one.role == "heading")
    return " ".join([*headings, *group.names, group.content])


def _is_furniture(group: Element) -> bool:
    return any(one.role in (*_AROUND_THE_PAGE, "table") for one in (group, *group.ancestors()))


def _below(element: Element, *roles: str) -> Iterator[Element]:
    """The outermost with these roles, and none of a table inside it."""
    for child in element.children:
        if child.role in roles:
            yield child
        elif child.role != "table":
            yield from _below(child, *roles)


def _rows(table: Element) -> list[JsonObject]:
    rows = [list(_below(row, "cell", "header")) for row in _below(table, "row")]
    headings: list[str] = []
    while rows and all(cell.role == "header" or not cell.content for cell in rows[0]):
        headings = [cell.content for cell in rows.pop(0)]
    records = []
    for cells in rows:
        # A cell that spans columns would put every later one under the wrong name.
        names = headings if len(headings) == len(cells) else [""] * len(cells)
        keys = (n if n and names.count(n) == 1 else f"column {i}" for i, n in enumerate(names, 1))
        records.append(dict(zip(keys, map(_cell, cells), strict=True)))
    return records


def _cell(cell: Element) -> Json:
    fields = [one for one in cell.walk() if one.role in FIELDS | TOGGLES]
    return value_of(fields[0]) if len(fields) == 1 and not cell.content else cell.content


def _items(group: Element) -> list[JsonObject]:
    items = [one for one in group.parts if one.role in ("listitem", "article") or one.is_item]
    if len(items) < 2 - (group.role == "list") or any(one.role == "row" for one in items):
        return []
    return [
        {
            "title": item.title,
            "texts": [one.content for one in item.walk() if one.role == "text" and one.content],
        }
        for item in items
    ]
