"""A page as a tree of elements. Observations and grounders both read it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from planloop.util.values import shorten

FIELDS = frozenset({"textbox", "combobox", "slider", "file"})
TOGGLES = frozenset({"checkbox", "radio", "switch"})
CONTROLS = (
    FIELDS | TOGGLES | {"link", "button", "tab", "menuitem", "option", "treeitem", "clickable"}
)

_DROPDOWN = re.compile(
    r"drop-?down(?![-_]?(item|menu))|select(?!ed|able)|caret|(chevron|triangle)-down", re.I
)

#: Where the script finds an element again: its frame's document, and its number there.
Address = tuple[str, int]


@dataclass(eq=False, kw_only=True)
class Element:
    """A control, a piece of text, a picture, or a group of them.

    Attributes:
        role: Such as `button`, `link`, `textbox`, `clickable`, `img` or `text`.
        names: What it is called: its label, content, placeholder and tooltip, the best first.
        label: For a control, the text beside it.
        value: What a field holds.
        hints: Its id, classes and picture's file name, which tell what an icon means.
    """

    role: str = ""
    names: list[str] = field(default_factory=list)
    label: str = ""
    value: str = ""
    hints: str = ""
    #: The hints of the wrappers that hold nothing but it.
    outer: str = ""
    text: str = ""
    tag: str = ""
    #: Its outermost tag and first class, which the rows of one list share.
    shape: str = ""
    #: An input's type.
    kind: str = ""
    href: str = ""
    #: The same for buttons that send one form in one way.
    submits: str = ""
    states: list[str] = field(default_factory=list)
    options: list[str] | None = None
    #: Left, top, width and height in the viewport.
    box: list[int] = field(default_factory=lambda: [0, 0, 0, 0])
    address: Address = ("", 0)
    scrolled: int = 0
    block: bool = False
    #: Text that is a word of its own, though no space comes before it.
    apart: bool = False
    #: It shows only while the mouse is over something around it.
    hover: bool = False
    #: It, or something around it, listens for clicks.
    handled: bool = False
    #: Text that is already some control's name.
    labelling: bool = False
    covered: bool = False
    focused: bool = False
    modal: bool = False
    #: A dropdown made of ordinary elements.
    custom: bool = False
    #: One of a series: a row, a card, a list item or a section.
    is_item: bool = False
    #: Its place in the page, from the top.
    order: int = 0
    children: list["Element"] = field(default_factory=list, repr=False)
    parent: "Element | None" = field(default=None, repr=False)

    @property
    def name(self) -> str:
        return self.names[0] if self.names else ""

    @property
    def is_control(self) -> bool:
        return self.role in CONTROLS

    @property
    def is_icon(self) -> bool:
        if self.role in FIELDS or self.role == "text":
            return False
        shown = self.content if self.tag != "input" else self.name
        return not any(map(str.isalnum, shown)) or shown in ("x", "X")

    @cached_property
    def is_dropdown(self) -> bool:
        if self.role == "combobox" or not self.is_control or self.role in TOGGLES:
            return self.role == "combobox"
        drawn = " ".join(one.hints for one in self.walk())
        folds = "collapsed" in self.states or ("expanded" in self.states and self.tag != "summary")
        return folds or bool(_DROPDOWN.search(f"{drawn} {self.outer}"))

    @cached_property
    def leaves(self) -> int:
        """How many texts and controls it holds, a control with its name counting as one."""
        if self.role == "text" or (self.is_control and self.controls == 1):
            return int(not self.is_blank and not self.labelling)
        return sum(child.leaves for child in self.children)

    @property
    def is_blank(self) -> bool:
        return self.role == "break" or self.text == " "

    @property
    def root(self) -> "Element":
        return [self, *self.ancestors()][-1]

    def ancestors(self) -> Iterator["Element"]:
        at = self.parent
        while at:
            yield at
            at = at.parent

    def walk(self) -> Iterator["Element"]:
        """Itself and everything in it, in page order."""
        ahead = [self]
        while ahead:
            yield (at := ahead.pop())
            ahead += reversed(at.children)

    @cached_property
    def parts(self) -> list["Element"]:
        return [child for child in self.children if not child.is_blank]

    @cached_property
    def controls(self) -> int:
        """How many controls it is or holds."""
        return self.is_control + sum(child.controls for child in self.children)

    @cached_property
    def content(self) -> str:
        """Its visible text."""
        if self.role == "text":
            return self.text.strip()
        pieces = (
            f"{' ' if c.apart or c.block else ''}{c.text}{' ' if c.block else ''}"
            if c.role == "text"
            else f" {c.content} "
            for c in self.children
        )
        return " ".join("".join(pieces).split())

    @cached_property
    def item(self) -> "Element | None":
        """The nearest row or card around it that says more than its own name."""
        own = self.content
        return next((a for a in self.ancestors() if a.is_item and a.content != own), None)

    @property
    def row(self) -> str:
        """The text of the row or card that it sits in."""
        return self.item.content if self.item else ""

    @cached_property
    def title(self) -> str:
        """The words by which a person would tell this row from its neighbours."""
        inside = list(self.walk())
        headings = [one.content for one in inside if one.role == "heading"]
        texts = (one.text.strip() for one in inside if one.role == "text" and _says_something(one))
        return next(filter(None, headings), "") or next(texts, "")

    def __str__(self) -> str:
        name = self.name or self.label
        return f'{self.role} "{shorten(name, 100)}"' if name else f"{self.role} (no name)"


def _says_something(text: Element) -> bool:
    in_button = any(one.role == "button" for one in text.ancestors())
    return not in_button and any(character.isalnum() for character in text.text)


def is_header(row: Element) -> bool:
    if row.role != "row":
        return False
    # A head with one row is merged into that row, and leaves it its shape.
    in_head = row.kind == "header" or row.shape.startswith("thead")
    return in_head or all(cell.role == "header" for cell in row.parts)
