"""`expect`: a fixed comparison on a step's result. It is data, and is never evaluated as code.

An ISO time that leaves out its zone or its hour has several readings, which must all agree.
"""

import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal

from planloop.core.window import clip
from planloop.strategies.references import structured, substitute, take
from planloop.util.lenient_json import Unreadable
from planloop.util.values import Json, JsonObject, as_text, dump, is_blank

_DATE = re.compile(r"\d{4}-\d\d-\d\d(?!\d)")
_TIME = re.compile(rf"{_DATE.pattern}([T ]\d\d:\d\d.*)?")
_WHOLE_DAY = timedelta(days=1) - timedelta.resolution
_WIDEST_ZONE = timedelta(hours=14)


def starts_with_date(value: Json) -> bool:
    return isinstance(value, str) and bool(_DATE.match(value.strip()))


def is_time(value: Json) -> bool:
    return _read(value) is not None


def orders(one: Json, other: Json) -> set[int]:
    """How two times may stand: -1 if the first is earlier, 0 if they are the same, 1 if later."""
    first, second = _read(one), _read(other)
    assert first is not None and second is not None
    (a, a_is_day), (b, b_is_day) = first, second
    zero = timedelta()
    # The first less the second, at the least and at the most.
    gap = a.replace(tzinfo=None) - b.replace(tzinfo=None)
    least = most = gap - (a.utcoffset() or zero) + (b.utcoffset() or zero)
    if (a.tzinfo is None) != (b.tzinfo is None):
        least, most = least - _WIDEST_ZONE, most + _WIDEST_ZONE
    # Beside a time, a date may mean its midnight or the whole day.
    before = _WHOLE_DAY if a_is_day and not b_is_day else zero
    after = _WHOLE_DAY if b_is_day and not a_is_day else zero
    possible = {-1: least < zero, 0: least <= after and most >= -before, 1: most > zero}
    return {order for order, may_be in possible.items() if may_be}


def _read(value: Json) -> tuple[datetime, bool] | None:
    """The time, and whether only its day is given."""
    text = value.strip().upper() if isinstance(value, str) else ""
    if not (found := _TIME.fullmatch(text)):
        return None
    try:
        return datetime.fromisoformat(re.sub(r" ?(UTC|GMT)$", "Z", text)), not found[1]
    except ValueError:
        return None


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
    dated = all(map(starts_with_date, sides)) and any(map(is_time, sides))
    return dated and _of_times(operator.eq, found, wanted)


def _of_times(compare: Callable[[Json, Json], bool], found: Json, wanted: Json) -> bool:
    if not (is_time(found) and is_time(wanted)):
        raise NotComparable("only numbers and ISO dates and times can be compared so")
    outcomes = {compare(order, 0) for order in orders(found, wanted)}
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
