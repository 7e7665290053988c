"""One look at a tab: what the script in each frame reported, joined into one tree."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from urllib.parse import urlsplit

from planloop.toolsets.browser.elements import Address, Element
from planloop.toolsets.browser.structure import find_items, find_labels
from planloop.util.values import JsonObject

#: Groups below this are merged into their parent, which keeps recursion within Python's limit.
_DEEPEST = 80
_TEXTS = ("text", "value", "hints", "outer", "href")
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
