"""What a cell's text means, and what a spreadsheet program may turn it into.

Such a program reads whatever looks like a number or a date, and writes it back in its own way.
"""

import re
from collections.abc import Hashable, Iterable, Iterator
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal
from itertools import combinations
from typing import TypeAlias

#: A cell's value under each convention that can read it: a decimal mark, or an order of a date.
Readings: TypeAlias = dict[str, str]

_GAPS = " '’\u00a0\u202f"
# The second form of groups is India's.
_WHOLE = r"[1-9]\d{{0,2}}(?:[{0}]\d{{3}})+|[1-9]\d?(?:[{0}]\d\d)+[{0}]\d{{3}}|\d{{1,30}}"
_NUMBERS = {
    mark: re.compile(rf"([+-]?)({_WHOLE.format(other + _GAPS)})(?:[{mark}](\d{{1,30}}))?", re.A)
    for mark, other in (".,", ",.")
}
_ISO_DATE = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)", re.A)
_DATE = re.compile(r"(\d\d?)[-/.] ?(\d\d?)[-/.] ?(\d{4}|\d\d)", re.A)
_NAMED_MONTHS = ("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")
_POWER = re.compile(r"-?\d(?:[.,](\d+))?e[+-]\d{1,3}", re.A | re.I)
#: What a spreadsheet shows for a formula that it cannot work out.
ERROR = re.compile(r"#(DIV/0!|N/A|NAME\?|NULL!|NUM!|REF!|VALUE!|SPILL!|CALC!)|Err:\d{3}")
_DAY_0 = date(1899, 12, 30).toordinal()


def as_number(text: str) -> Readings:
    found = ((mark, form.fullmatch(text.replace("−", "-"))) for mark, form in _NUMBERS.items())
    return {
        mark: one[1] + re.sub(r"\D", "", one[2]) + (f".{one[3]}" if one[3] else "")
        for mark, one in found
        if one
    }


def as_date(text: str) -> Readings:
    orders: dict[str, tuple[str, str, str]] = {}
    if found := _ISO_DATE.fullmatch(text):
        orders = dict.fromkeys(("day first", "month first"), (found[1], found[2], found[3]))
    elif found := _DATE.fullmatch(text):
        first, second, year = found.groups()
        year = year if len(year) == 4 else ("20" if year < "30" else "19") + year  # as Excel does
        orders = {"day first": (year, second, first)}
        orders |= {} if "." in text else {"month first": (year, first, second)}
    for form in () if orders or not text[-4:].isdecimal() else _NAMED_MONTHS:
        with suppress(ValueError):
            day = datetime.strptime(re.sub(r"[-,. ]+", " ", text), form).date()
            return dict.fromkeys(("day first", "month first"), day.isoformat())
    readings = {}
    for order, parts in orders.items():
        with suppress(ValueError):
            readings[order] = date(*map(int, parts)).isoformat()
    return readings


def convention_of(column: Iterable[Readings]) -> set[str]:
    """The conventions that some cell of a column can be read by, and by no other."""
    return {next(iter(readings)) for readings in column if len(readings) == 1}


def plain(text: str) -> Hashable:
    """The same for two spellings of one number, date or truth, each of which has one reading."""
    if len(numbers := set(map(Decimal, as_number(text).values()))) == 1:
        return numbers.pop()
    if len(dates := set(as_date(text).values())) == 1:
        return dates.pop()
    return text.lower() if text.lower() in ("true", "false") else text


def may_become(text: str) -> Iterator[Hashable]:
    """Marks, of which `may_have_been` gives one for whatever a spreadsheet makes of this text."""
    if not text.isascii():  # it may be saved in an encoding that lacks a letter, or read in one
        for old in ("ascii", "cp1252"):
            yield _folded(text.encode(old, "replace").decode(old))
            yield _folded(text.encode("utf-8", "replace").decode(old, "replace"))
        yield _folded(re.sub(r"[^\0-\x7f]", "?", text))
    yield _folded(text)
    if text.startswith(("=", "+", "-", "@")) and not as_number(text):
        yield "a formula's value"
    for number in _amounts(text):  # a format shows so many decimals, or so many digits
        yield from (f"{number:.{digits}f}" for digits in range(7))
        yield from (f"{number:.{digits}e}" for digits in range(15) if abs(number) >= 10**9)
        yield number
    yield from (Decimal(date.fromisoformat(d).toordinal() - _DAY_0) for d in as_date(text).values())
    word, parts = _date_parts(text)
    yield from [(word, parts)] if parts else ()
    # It may be given a year, or have its month named.
    yield from [("short", parts)] if parts and (word or len(parts) == 2) else ()
    yield from (("named", fewer) for fewer in _less_one(parts) if not word)
    yield from (("short", fewer) for fewer in _less_one(parts) if word)


def may_have_been(text: str) -> Iterator[Hashable]:
    yield _folded(text)
    if power := _POWER.fullmatch(text):
        yield f"{Decimal(text.replace(',', '.')):.{len(power[1] or '')}e}"
    numbers = list(_amounts(text))
    for number in numbers:
        yield from (number, f"{number:f}")
        yield from [f"{number:.14e}"] if abs(number) >= 10**15 else ()  # all that it keeps
    if numbers or text.startswith(("#", "Err:")):
        yield "a formula's value"
    word, parts = _date_parts("" if numbers else text)
    if parts:
        yield from ((word, parts), ("named", parts) if word else ("short", parts))
        yield from (("named" if word else "short", fewer) for fewer in _less_one(parts))


def _folded(text: str) -> tuple[str]:
    return (" ".join(text.replace("\ufffd", "?").casefold().split()).lstrip("'"),)


def _amounts(text: str) -> Iterator[Decimal]:
    """Its readings as a number, under any currency, percent sign or accountant's brackets."""
    bare = re.sub(r"[$€£¥₹%()]", "", text).strip()
    power = [bare] if re.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d\d?)?", bare, re.I) else []
    for number in map(Decimal, {*as_number(bare).values(), *power}):
        yield -number if "(" in text else number
        yield from [number / 100] if "%" in text else ()


def _date_parts(text: str) -> tuple[str, tuple[int, ...]]:
    """If it may be a date or a time, the start of its word and its first numbers, in order."""
    text = re.sub(r"(?i)(?<=[\d ])([ap]m|[tz]|utc)(?![a-z])", " ", text)
    words, digits = re.findall(r"[^\W\d_]+", text), re.findall(r"[0-9]+", text)
    if len(words) > 1 or len(words) + len(digits) < 2 or len(text) > 40:
        return "", ()
    numbers = [int(one) for one in digits[:3]]
    if re.match(r"\d+:", text):
        numbers = [numbers[0] % 12, numbers[1] if numbers[1:] else 0]
    elif any(99 < number < 1900 or number > 2099 for number in numbers):
        return "", ()
    return "".join(words)[:3].casefold(), tuple(sorted(number % 100 for number in numbers))


def _less_one(parts: tuple[int, ...]) -> Iterator[tuple[int, ...]]:
    return combinations(parts, len(parts) - 1) if len(parts) > 1 else iter(())
