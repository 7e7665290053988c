"""Orders ISO dates and times. One that leaves out its zone or its hour has several readings."""

import re
from datetime import datetime, timedelta

from planloop.util.values import Json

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
