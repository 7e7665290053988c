"""When a source is from, and the day that sources are wanted since."""

import re
from contextlib import suppress
from datetime import date, datetime, timedelta
from email.utils import parsedate_to_datetime

_ISO = re.compile(r"(?<!\d)\d{4}-\d\d-\d\d(?!\d)")
_AGO = re.compile(r"(\d{1,4}) ?(d|w|days?|weeks?)")
_META = re.compile(rb"<meta\s[^<>]{1,500}>", re.IGNORECASE)
_DATED = re.compile(
    rb"""=["']?(?:(?:article|og):(?:published|modified|updated)_time|date(?:published|modified)?"""
    rb"""|last-modified|dc(?:terms)?\.(?:date|modified))["'\s]""",
    re.IGNORECASE,
)
_LINKED_DATA = re.compile(rb'"date(?:Published|Modified)"\s*:\s*"[^"]{10,40}"')


def read_since(given: date | str | None) -> date | None:
    """A date, `2026-03-01`, or a time ago such as `7d` or `2w`."""
    if given is None:
        return None
    if not isinstance(given, date | str):
        raise TypeError(f"since takes a date or text, not {given!r}.")
    if isinstance(given, date):
        day = given.date() if isinstance(given, datetime) else given
    elif ago := _AGO.fullmatch(given.strip().lower()):
        day = date.today() - timedelta(days=int(ago[1]) * (7 if ago[2][0] == "w" else 1))
    else:
        try:
            day = date.fromisoformat(given.strip())
        except ValueError:
            raise ValueError(
                f"since takes a date such as 2026-03-01, or 7d or 2w, not {given!r}."
            ) from None
    if day > date.today():
        raise ValueError(f"since is {day}, which is in the future.")
    return day


def date_in(text: object) -> date | None:
    """The first ISO date in a text, or the date that it is in HTTP's form."""
    if not isinstance(text, str):
        return None
    with suppress(ValueError, OverflowError):
        found = _ISO.search(text)
        return date.fromisoformat(found[0]) if found else parsedate_to_datetime(text).date()
    return None


def declared_date(markup: bytes) -> date | None:
    """The latest day on which an HTML page says that it was published or changed."""
    tags = [tag for tag in _META.findall(markup) if _DATED.search(tag)]
    days = (date_in(said.decode("latin-1")) for said in tags + _LINKED_DATA.findall(markup))
    return max(filter(None, days), default=None)


def is_older(day: date | None, since: date | None) -> bool:
    """A source with no date is not known to be old, so it stays."""
    return bool(day and since and day < since)
