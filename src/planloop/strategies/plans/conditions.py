"""`expect`: a fixed comparison on a step's result. It is data, and is never evaluated as code."""

import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from decimal import Decimal

from planloop.core.window import clip
from planloop.strategies.plans import times
from planloop.strategies.plans.references import structured, substitute, take
from planloop.util.lenient_json import Unreadable
from planloop.util.values import Json, JsonObject, as_text, dump, is_blank


class NotComparable(Exception):
    """The result is of a kind that the comparison cannot judge."""


def _number(value: Json) -> Decimal | None:
    # No leading zeros: "007" is a code, and is not 7.
    text = as_text(value).strip()
    numeric = re.fullmatch(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]{1,3})?", text)
    return Decimal(text) if numeric else None


def _folded(value: Json) -> str:
    return " ".join(as_text(value).split()).casefold()


def _equals(found: Json, wanted: Json) -> bool:
    """Equality that forgives what a planner cannot know in advance: case, and "5" for 5."""
    if isinstance(found, list | dict) or isinstance(wanted, list | dict):
        if type(structured(found)) is not type(wanted):
            raise NotComparable('its parts must be compared one at a time: add "part"')
        return bool(structured(found) == wanted)
    if not (isinstance(found, str) and isinstance(wanted, str)) and _number(found) is not None:
        return _number(found) == _number(wanted)
    if _folded(found) == _folded(wanted):
        return True
    sides = found, wanted
    dated = all(map(times.starts_with_date, sides)) and any(map(times.is_time, sides))
    return dated and _of_times(operator.eq, found, wanted)


def _of_times(compare: Callable[[Json, Json], bool], found: Json, wanted: Json) -> bool:
    if not (times.is_time(found) and times.is_time(wanted)):
        raise NotComparable("only numbers and ISO dates and times can be compared so")
    outcomes = {compare(order, 0) for order in times.orders(found, wanted)}
    if len(outcomes) > 1:
        raise NotComparable(
            f"against {dump(wanted)} that depends on a zone or an hour which only one of them has"
        )
    return outcomes.pop()


def _contains(found: Json, wanted: Json) -> bool:
    """Membership for a list or an object's values; whole words for text."""
    if isinstance(found, list | dict):
        items = list(found.values()) if isinstance(found, dict) else found
        if isinstance(wanted, list | dict):
            return wanted in items
        return any(
            (_contains if isinstance(item, list | dict) else _equals)(item, wanted)
            for item in items
        )
    # "approved" is not in "unapproved" or "pre-approved", nor "srv-104" in "srv-1040".
    edge, text = "[a-z0-9_-]", _folded(found)
    words = rf"(?<!{edge}){re.escape(_folded(wanted))}(?!{edge})"
    if re.search(rf"(\b(not|never|no|cannot)|n't) (\w+ ){{0,2}}{words}", text):
        raise NotComparable("it has those words after a negation: extract the answer first")
    return bool(re.search(words, text))


def _ordering(compare: Callable[[Json, Json], bool]) -> Callable[[Json, Json], bool]:
    def holds(found: Json, wanted: Json) -> bool:
        if _number(found) is not None and _number(wanted) is not None:
            return compare(_number(found), _number(wanted))
        return _of_times(compare, found, wanted)

    return holds


COMPARISONS: dict[str, Callable[[Json, Json], bool]] = {
    "equals": _equals,
    "not_equals": lambda found, wanted: not _equals(found, wanted),
    "contains": _contains,
    "not_contains": lambda found, wanted: not _contains(found, wanted),
    "greater_than": _ordering(operator.gt),
    "less_than": _ordering(operator.lt),
    "at_least": _ordering(operator.ge),
    "at_most": _ordering(operator.le),
    "empty": lambda found, wanted: is_blank(found) == wanted,
}


@dataclass(frozen=True)
class Condition:
    """Comparisons that must all hold, of a result or of one part of it."""

    comparisons: JsonObject
    part: str | None = None

    @classmethod
    def read(cls, written: Json) -> "Condition":
        given = dict(written) if isinstance(written, dict) else {}
        part = given.pop("part", None)
        if not given or given.keys() - COMPARISONS.keys():
            raise Unreadable(
                '"expect" is an object such as {"part": "status", "equals": "ok"}, where "part" '
                f"is optional and the comparison is one of: {', '.join(COMPARISONS)}"
            )
        if not isinstance(given.get("empty", True), bool):
            raise Unreadable('"empty" takes true or false')
        if part is not None and (not isinstance(part, str | int) or "#" in str(part)):
            raise Unreadable(
                '"part" names a field of this step\'s own result; put "expect" on the step that '
                "reads the value"
            )
        return cls(given, None if part in (None, "") else str(part))

    @property
    def record(self) -> JsonObject:
        return ({"part": self.part} if self.part else {}) | self.comparisons

    def __str__(self) -> str:
        tests = (f"{name.replace('_', ' ')} {dump(v)}" for name, v in self.comparisons.items())
        return f"{self.part or 'the result'} {' and '.join(tests)}"

    def holds(self, value: Json, results: Mapping[str, Json]) -> bool:
        """Raises MissingPart or NotComparable when there is no telling."""
        comparisons = substitute(self.comparisons, results)
        if self.part and not is_blank(value):
            whole = structured(value)
            literal = isinstance(whole, dict) and self.part in whole
            for part in [self.part] if literal else re.findall(r"[^.\[\]]+", self.part):
                value = take(value, part, "the result")
        if is_blank(value):
            return all(_holds_of_nothing(value, *test) for test in comparisons.items())
        try:
            return all(COMPARISONS[name](value, wanted) for name, wanted in comparisons.items())
        except NotComparable as error:
            raise NotComparable(f"it is {clip(dump(value), 80)}, and {error}.") from None


def _holds_of_nothing(value: Json, name: str, wanted: Json) -> bool:
    """A record that is not there does not count as "anything but rejected"."""
    if name == "not_contains":
        return isinstance(value, list)
    return bool(wanted) if name == "empty" else name == "equals" and is_blank(wanted)
