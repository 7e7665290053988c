"""The short names, such as e7, by which a model points at a control."""

import re
from collections import Counter
from collections.abc import Mapping

from planloop.toolsets.browser.elements import Element
from planloop.toolsets.browser.grounding.exact import EXACT_QUOTE
from planloop.toolsets.browser.snapshot import Snapshot
from planloop.util.values import digest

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
        self.last = 0

    def of(self, snapshot: Snapshot) -> dict[Element, str]:
        if snapshot is not self._snapshot:
            self._snapshot, self._given = snapshot, {}
            for control, key in _keys(snapshot).items():
                if key not in self._numbers:
                    self.last = self._numbers[key] = self.last + 1
                self._given[control] = f"e{self._numbers[key]}"
        return self._given

    def was_given(self, reference: str) -> bool:
        return 0 < int(reference[1:]) <= self.last

    def portable(self, snapshot: Snapshot) -> dict[str, int]:
        """The page's references, by names that hold when it is loaded again."""
        given = self.of(snapshot)
        return {name: int(given[one][1:]) for one, name in _portable_names(snapshot).items()}

    def go_on_from(self, last: int) -> None:
        """Give out no number that an earlier browser of this run did."""
        self._numbers, self._snapshot, self.last = {}, None, max(last, self.last)

    def give_again(self, snapshot: Snapshot, portable: Mapping[str, int]) -> None:
        keys = _keys(snapshot)
        for control, name in _portable_names(snapshot).items():
            if name in portable:
                self._numbers[keys[control]] = portable[name]
        self._snapshot = None

    def find(self, snapshot: Snapshot, reference: str) -> Element | None:
        return next((e for e, given in self.of(snapshot).items() if given == reference), None)


def _keys(snapshot: Snapshot) -> dict[Element, object]:
    identities = {one: _identity(one) for one in snapshot.elements if one.is_control}
    counts = Counter(identities.values())
    return {
        one: key if counts[key] == 1 else (key, one.address, one.row)
        for one, key in identities.items()
    }


def _portable_names(snapshot: Snapshot) -> dict[Element, str]:
    """Controls that are alike go by their place among each other."""
    identities = {one: _identity(one)[1:] for one in snapshot.elements if one.is_control}
    counts, seen = Counter(identities.values()), Counter[tuple[str, ...]]()
    names = {}
    for one, key in identities.items():
        seen[key] += 1
        names[one] = digest([key, seen[key], counts[key]])[:16]
    return names


def _identity(control: Element) -> tuple[str, ...]:
    item = control.item
    name = "" if control.custom else control.name  # such a dropdown is named by its choice
    label = "" if control.names else control.label
    return control.address[0], control.role, name, label, item.title if item else ""
