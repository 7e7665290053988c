"""The short references that observations give to controls."""

import re
from collections import Counter

from planloop.toolsets.browser.elements import Element
from planloop.toolsets.browser.grounding.exact import EXACT_QUOTE
from planloop.toolsets.browser.snapshot import Snapshot

_REFERENCE = re.compile(r"\[?(?:ref[=: ] ?)?(e\d{1,9})\]?|.*\[(e\d{1,9})\].*", re.DOTALL)


def reference_in(target: str) -> str | None:
    found = _REFERENCE.fullmatch(EXACT_QUOTE.sub('""', target).strip())
    return found[1] or found[2] if found else None


class References:
    """A reference names a control by what it is, not by its DOM node.

    Frameworks both replace nodes and reuse them for other rows. So a reference follows a control
    through a redraw, and never passes to a different one, on this page or a later one.
    """

    def __init__(self) -> None:
        self._numbers: dict[object, int] = {}
        self._snapshot: Snapshot | None = None
        self._given: dict[Element, str] = {}

    def of(self, snapshot: Snapshot) -> dict[Element, str]:
        if snapshot is not self._snapshot:
            controls = [element for element in snapshot.elements if element.is_control]
            keys = [_identity(control) for control in controls]
            counts = Counter(keys)
            self._snapshot, self._given = snapshot, {}
            for control, key in zip(controls, keys, strict=True):
                unique = key if counts[key] == 1 else (key, control.address, control.row)
                number = self._numbers.setdefault(unique, len(self._numbers) + 1)
                self._given[control] = f"e{number}"
        return self._given

    def was_given(self, reference: str) -> bool:
        return 0 < int(reference[1:]) <= len(self._numbers)

    def find(self, snapshot: Snapshot, reference: str) -> Element | None:
        return next((e for e, given in self.of(snapshot).items() if given == reference), None)


def _identity(control: Element) -> tuple[str, ...]:
    item = control.item
    name = "" if control.custom else control.name  # such a dropdown is named by its choice
    label = "" if control.names else control.label
    return control.address[0], control.role, name, label, item.title if item else ""
