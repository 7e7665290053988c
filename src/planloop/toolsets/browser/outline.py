"""Writes a page's tree as lines of text."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from planloop.toolsets.browser.elements import FIELDS, Element
from planloop.util.values import shorten

_LANDMARKS = {
    "navigation": "nav",
    "main": "main",
    "banner": "header",
    "contentinfo": "footer",
    "complementary": "sidebar",
    "form": "form",
    "dialog": "dialog",
    "alert": "alert",
    "table": "table",
    "menu": "menu",
    "listbox": "listbox",
    "frame": "frame",
}
_PLAIN_KINDS = ("", "text", "multiline", "search", "submit", "button", "checkbox", "radio", "file")
_LONGEST_ROW = 500
_LONGEST_GROUP = 140
_OPTIONS_SHOWN = 12
# Page text must not pass for a reference, or for the end of the page.
_OUR_MARKS = re.compile(r"\[(?=e\d+\])|<(?=/?page\b)", re.IGNORECASE)


@dataclass(frozen=True)
class Line:
    text: str
    depth: int
    #: What it was written from.
    element: Element

    def __str__(self) -> str:
        return " " * self.depth + self.text


def inert(text: str) -> str:
    return _OUR_MARKS.sub(r"\g<0> ", text)


class Outline:
    def __init__(self, root: Element, references: Mapping[Element, str]) -> None:
        self._references = references
        self.lines: list[Line] = []
        self._write(root, 0)

    def _write(self, group: Element, depth: int) -> None:
        if group.role in _LANDMARKS or group.is_control:
            self.lines.append(Line(f"{self._heading(group)}:", depth, group))
            depth += 1
        run: list[Element] = []
        for child in [*group.children, Element(role="break")]:
            whole = self._fits_a_line(child)
            if whole and not child.block and child.role != "break":
                run.append(child)
                continue
            self._add(run, depth)
            run = []
            if whole:
                self._add([child], depth)
            else:
                self._write(child, depth)

    def _add(self, run: Sequence[Element], depth: int) -> None:
        if text := " ".join(self._joined(run).split()).strip("| "):
            self.lines.append(Line(text, depth, next(e for e in run if not e.is_blank)))

    def _fits_a_line(self, element: Element) -> bool:
        if not element.children:
            return True
        if element.is_control or element.role == "heading":
            return len(element.content) <= _LONGEST_ROW
        if len(element.content) > (_LONGEST_ROW if element.is_item else _LONGEST_GROUP):
            return False
        inside = list(element.walk())
        if any(e.role in _LANDMARKS and not (e.role == "form" and element.is_item) for e in inside):
            return False
        # Links in a menu may share a line; rows, and a form's fields, each need their own.
        rows = sum(one.is_item and one.leaves > 1 for one in inside[1:])
        fields = sum(one.role in FIELDS for one in inside)
        if element.is_item:
            return rows <= 2 or element.role == "row"
        return rows == 0 and fields <= 1 and not any(one.role == "heading" for one in inside)

    def _joined(self, elements: Sequence[Element]) -> str:
        return "".join(map(self._inline, elements))

    def _inline(self, element: Element) -> str:
        if element.role == "text":
            text = "" if element.labelling else inert(element.text)
            return f" {text} " if element.block else f" {text}" if element.apart else text
        if element.is_control:
            if element.controls == 1 or element.role not in ("clickable", "combobox", "treeitem"):
                nested = [one for one in element.walk() if one.is_control and one is not element]
                others = [self._control(one) for one in nested if one.name != element.name]
                return f" {' '.join([self._control(element), *others])} "
            return f" {self._heading(element)}({self._joined(element.children).strip()}) "
        if element.role == "img":
            return f' img "{inert(shorten(element.name, 80))}" ' if element.name else " "
        if element.role == "frame":
            return f" {self._heading(element)} (empty, or from another site) "
        inner = self._joined(element.children)
        if element.role in ("cell", "header"):
            return f"{inner} | "
        return f" # {inner} " if element.role == "heading" else f" {inner} "

    def _heading(self, group: Element) -> str:
        if group.is_control:
            return f"{group.role} [{self._references.get(group, '')}]"
        name = f' "{inert(shorten(group.name, 80))}"' if group.name else ""
        return _LANDMARKS[group.role] + name

    def _control(self, control: Element) -> str:
        name = inert(shorten(control.name, _LONGEST_ROW))
        words = [control.role, f'"{name}"' if name else _guess(control)]
        if reference := self._references.get(control):
            words.append(f"[{reference}]")
        if control.value:
            words.append(f'= "{inert(shorten(" ".join(control.value.split()), 200))}"')
        notes = [] if control.kind in _PLAIN_KINDS else [control.kind]
        notes += control.states + ["on hover"] * control.hover
        if control.options:
            more = len(control.options) - _OPTIONS_SHOWN
            shown = [inert(shorten(option, 40)) for option in control.options[:_OPTIONS_SHOWN]]
            notes.append(f"options: {' | '.join(shown)}{f' and {more} more' if more > 0 else ''}")
        return " ".join(filter(None, [*words, f"({', '.join(notes)})" if notes else ""]))


def _guess(control: Element) -> str:
    """For a control with no name, the markup's own words for it."""
    if control.label:
        return ""
    words = dict.fromkeys(re.findall(r"[A-Za-z]{3,}", control.hints))
    telling = [word for word in words if word.lower() not in ("btn", "button", "icon", "svg")]
    return f"<{' '.join(telling[:3])}>" if telling else ""
