"""One look at a tab: its frames as one tree, with its rows, cards and labels."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice, pairwise
from urllib.parse import urlsplit

from planloop.toolsets.browser.elements import FIELDS, TOGGLES, Address, Element
from planloop.util.values import JsonObject

_ITEM_ROLES = frozenset({"row", "listitem", "article"})
_NEVER_ITEMS = frozenset({"cell", "header", "text", "img", "heading", "break"})
_LONGEST_LABEL = 80


def find_items(root: Element) -> None:
    for table in [element for element in root.walk() if element.role == "table"]:
        _join_bodies(table)
    for group in [element for element in root.walk() if len(element.children) > 1]:
        if group.role != "row" and not group.is_control:
            _wrap_series(group)
        alike = defaultdict(list)
        for child in group.children:
            if child.role not in _NEVER_ITEMS and _is_composite(child):
                alike[child.shape or child.tag].append(child)
        for series in alike.values():
            for one, other in pairwise(series):
                if _built_alike(one, other):
                    one.is_item = other.is_item = True
    for element in root.walk():
        listed = (
            element.tag in ("li", "tr") and element.role != "text"
        )  # whatever role it was given
        element.is_item = element.is_item or listed or element.role in _ITEM_ROLES


def _join_bodies(table: Element) -> None:
    """A table's rows are one series, whichever head or body they are in."""
    for head in (part for part in table.children if part.tag == "thead"):
        for row in head.children:
            row.kind = "header"
    table.children = [
        row
        for part in table.children
        for row in (part.children if part.tag in ("thead", "tbody") else [part])
    ]
    for row in table.children:
        row.parent = table


def _is_composite(element: Element) -> bool:
    """More than a picture with its caption, or one field with its label."""
    texts = sum(one.role == "text" and not one.is_blank for one in islice(element.walk(), 60))
    return element.leaves > 1 or (element.role == "clickable" and texts > 1)


def _built_alike(one: Element, other: Element) -> bool:
    """Columns of a layout share a class too, but what they hold differs."""
    first, second = (
        {(e.role, e.tag) for e in islice(group.walk(), 1, 60) if e.tag} for group in (one, other)
    )
    return len(first & second) * 2 >= len(first | second) > 0


def _wrap_series(group: Element) -> None:
    """Give a group of its own to each section, line or repeated run in a flat list of children."""
    starts = _series_starts(group.children)
    if len(starts) < 2:
        return
    children = group.children[: starts[0]]
    for start, end in pairwise([*starts, len(group.children)]):
        members = group.children[start:end]
        first = next((member for member in members if not member.is_blank), None)
        if first:
            item = Element(
                shape="series", block=True, is_item=True, box=first.box, order=first.order
            )
            item.children, item.parent = members, group
            for member in members:
                member.parent = item
            children.append(item)
    group.children = children


def _series_starts(children: Sequence[Element]) -> list[int]:
    if not any(child.controls for child in children):
        return []
    headings = [(n, child.tag) for n, child in enumerate(children) if child.role == "heading"]
    for tag in sorted({tag for _, tag in headings}):
        if len(starts := [n for n, other in headings if other == tag]) > 1:
            return starts
    if (
        len(
            terms := [
                n
                for n, child in enumerate(children)
                if (child.shape or child.tag).partition(".")[0] == "dt"
            ]
        )
        > 1
    ):
        return terms
    breaks = [n + 1 for n, child in enumerate(children) if child.role == "break"]
    lines = [children[a:b] for a, b in pairwise([0, *breaks, len(children)])]
    if (
        sum(any(e.controls for e in line) and any(e.text.strip() for e in line) for line in lines)
        > 1
    ):
        return [0, *breaks]
    solid = [(n, child) for n, child in enumerate(children) if not child.is_blank]
    kinds = [(child.role, child.shape or child.tag) for _, child in solid]
    for skipped in range(3):  # a heading or a note may come before the series
        rest = kinds[skipped:]
        for period in range(2, min(6, len(rest) // 2) + 1):
            whole = len(rest) - len(rest) % period
            acts = any(child.controls for _, child in solid[skipped : skipped + period])
            if (
                acts
                and len(set(rest[:period])) > 1
                and rest[: whole - period] == rest[period:whole]
            ):
                return [n for n, _ in solid[skipped::period]]
    return []


def find_labels(root: Element) -> None:
    for element in root.walk():
        if element.role in TOGGLES and not element.names:
            element.label = _beside(element, 1) or _beside(element, -1)
        elif element.role in FIELDS:
            element.label = _beside(element, -1)


def _beside(control: Element, step: int) -> str:
    """The nearest short text on one side, with no other control between."""
    for neighbour in islice(_neighbours(control, step), 3):
        if any(e.role in FIELDS | TOGGLES or e.labelling for e in neighbour.walk()):
            return ""
        if neighbour.role == "button" and neighbour.tag != "label":
            return ""
        text = neighbour.content.strip(" :*")
        if any(character.isalnum() for character in text):
            is_prose = step < 0 and text.endswith(".") and len(text.split()) > 3
            return "" if is_prose or len(text) > _LONGEST_LABEL else text
    return ""


def _neighbours(control: Element, step: int) -> Iterator[Element]:
    at = control
    for parent in islice(control.ancestors(), 3):
        index = parent.parts.index(at)
        side = parent.parts[index + 1 :] if step > 0 else parent.parts[:index][::-1]
        yield from side
        if parent.is_item:
            return
        at = parent


#: Groups below this are merged into their parent, which keeps recursion within Python's limit.
_DEEPEST = 80
_TEXTS = ("text", "value", "hints", "outer", "href", "submits")
_LISTS = ("names", "options")
_FLAGS = (
    "block",
    "apart",
    "hover",
    "handled",
    "labelling",
    "covered",
    "focused",
    "modal",
    "custom",
)
_COPIED = frozenset(
    {*_TEXTS, *_LISTS, *_FLAGS, "tag", "shape", "kind", "states", "box", "scrolled"}
)


@dataclass(frozen=True, kw_only=True)
class Snapshot:
    root: Element = field(default_factory=Element)
    url: str = ""
    title: str = ""
    #: Identifies the top frame's document: it changes with each page that is loaded.
    document: str = ""
    height: int = 0
    scrolled: int = 0
    #: How often the frames' content has changed, visibly or not.
    changes: int = 0
    #: The page is too large to be read whole.
    cut: bool = False

    @cached_property
    def elements(self) -> list[Element]:
        """What can be acted on: controls, pictures, and text that is not a control's name."""
        found, ahead = [], [self.root]
        while ahead:
            at = ahead.pop()
            if at.is_control or at.role == "img" or (at.names and at.role == "text"):
                found.append(at)
            if at.role == "clickable" or not at.is_control or at.controls > 1:
                ahead += reversed(at.children)
        return found


def build(
    top: JsonObject,
    frames: Mapping[Address, JsonObject],
    url: str,
    hide: Callable[[str], str] | None,
) -> Snapshot:
    """Join the frames' reports, each under the address of the element that holds it.

    Args:
        hide: Takes secrets out of text, if the page shows any.
    """
    title = hide(top["title"]) if hide else top["title"]
    root = Element(block=True, hints=f"{title} {urlsplit(url).path}")
    ahead = [(raw, root, top["id"], 0, 0) for raw in reversed(top["children"])]
    order, modal = 0, None
    while ahead:
        raw, parent, document, offset, depth = ahead.pop()
        order += 1
        element = _element(raw, hide)
        element.address, element.parent, element.order = (document, raw.get("id", 0)), parent, order
        element.box[1] += offset
        element.submits = element.submits and f"{document} {element.submits}"
        parent.children.append(element)
        modal = element if element.modal else modal
        if element.role == "frame" and element.address in frames:
            raw, offset = frames[element.address], element.box[1]
            document = raw["id"]
        holder = element if depth < _DEEPEST else parent
        inside = reversed(raw.get("children", ()))
        ahead += [(child, holder, document, offset, depth + 1) for child in inside]
    if modal:  # nothing behind it can be used, but a list that it opened may lie outside it
        lists = [
            one
            for one in root.walk()
            if one.role in ("listbox", "menu") and one.order > modal.order
        ]
        root.children = [modal, *(one for one in lists if modal not in one.ancestors())]
        for kept in root.children:
            kept.parent = root
    find_items(root)
    find_labels(root)
    reports = [top, *frames.values()]
    return Snapshot(
        root=root,
        url=url,
        title=title,
        document=top["id"],
        height=top["height"],
        scrolled=top["scrolled"],
        changes=sum(report["changes"] for report in reports),
        cut=any(report["cut"] for report in reports),
    )


def _element(raw: JsonObject, hide: Callable[[str], str] | None) -> Element:
    given = {key: value for key, value in raw.items() if key in _COPIED}
    if hide:
        given |= {key: hide(given[key]) for key in _TEXTS if key in given}
        given |= {key: [hide(one) for one in given[key]] for key in _LISTS if key in given}
    element = Element(role=raw.get("role", "text"), **given)
    element.box = list(element.box)
    if element.role == "text" and element.text.strip() and not element.labelling:
        element.names = [element.text.strip()]
    return element
