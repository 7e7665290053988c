"""What each step left behind that it should leave again, whichever record it is run for."""

import re
from collections.abc import Collection

from planloop.routines.compile.draft import Call, Draft, holds, leaves_of
from planloop.routines.format import browser
from planloop.routines.format.browser import TARGETS
from planloop.routines.format.helpers import shortfall
from planloop.routines.format.steps import Entry
from planloop.routines.format.templates import Values, inputs_in, slot, varies
from planloop.strategies.plan.conditions import NotComparable
from planloop.strategies.references import MissingPart
from planloop.util.values import JsonObject, as_text


class Trail:
    """The browser's pages in turn, as patterns."""

    def __init__(self, draft: Draft, start: str) -> None:
        self._draft = draft
        #: The segments that belong to the saved run's record.
        self._own: set[str] = set()
        self._path = browser.path_of(start)
        self.start = self._pattern(self._path)

    def leads_to(self, entry: Entry, url: str) -> str | None:
        """The pattern of the page that a step led to, if that is another page."""
        path, before = browser.path_of(url), self._path
        self._path = path
        chose = any(varies(entry.args.get(name)) for name in TARGETS)
        # A search for a record, or a new record's form, may end on the record's own page.
        names = bool(entry.args.get("submit") and varies(entry.args.get("text")))
        new = [segment for segment in path.split("/") if segment not in before.split("/")]
        self._own |= set(new if chose else new[1:] if names else ())
        return self._pattern(path) if path != before else None

    @property
    def here(self) -> str:
        return self._pattern(self._path)

    def _pattern(self, path: str) -> str:
        return "/".join("*" if self._varies(one) else one for one in path.split("/"))

    def _varies(self, segment: str) -> bool:
        letters = _letters(segment)
        values = (_letters(part) for one in self._draft.inputs.values() for part in one.split("/"))
        named = any(
            value and (value == letters or (len(value) > 3 and value in letters))
            for value in values
        )
        return segment in self._own or named or bool(re.search(r"[\d$#*]", segment))


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", text.casefold())


def shown_by(draft: Draft, call: Call) -> list[str]:
    """The inputs that a step put on its page, other than into a field."""
    lines = [line for line in browser.added_in(call.result) if '] = "' not in line]
    return [
        slot(name)
        for name, value in draft.inputs.items()
        if 2 < len(value) <= 40 and any(holds(line, value) for line in lines)
    ]


def conditions_on(
    draft: Draft, call: Call, entry: Entry, written: Collection[str]
) -> list[JsonObject]:
    """Where a result gave back an input of its own step, or of a write before it."""
    own, value, found = inputs_in(entry.args), call.result.value, []
    for path, leaf in leaves_of(value):
        name = draft.input_for(leaf)
        is_plain = all(isinstance(key, str) and re.fullmatch(r"[\w -]+", key) for key in path)
        # A boolean or a small number is all too likely to be equal by chance.
        by_chance = len(as_text(leaf)) < 3 or isinstance(leaf, bool)
        is_named = bool(path and name and (name in str(path[-1]) or str(path[-1]) in name))
        if name and name in (*own, *written) and is_plain and (is_named or not by_chance):
            part = {"part": ".".join(path)} if path else {}
            found.append((name, is_named, part | {"equals": slot(name)}))
    named = {name for name, is_named, _ in found if is_named}
    conditions = [one for name, is_named, one in found if is_named or name not in named]
    if isinstance(value, str) and call.read_only and not conditions:
        names = (n for n in written if n not in own and holds(value, draft.inputs[n]))
        conditions = [{"contains": slot(name)} for name in names]
    return [one for one in conditions if held(draft, one, value)]


def held(draft: Draft, written: JsonObject, value: object) -> bool:
    try:
        return not shortfall(value, Values(draft.inputs | draft.typed, draft.results).fill(written))
    except (MissingPart, NotComparable, KeyError):
        return False
