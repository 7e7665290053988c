"""Finds the numbers, dates and times in a text, each in a form that does not depend on spelling."""

import re
import unicodedata
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from decimal import Decimal

_MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"]
_MONTH = (
    r"\b(?:Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?"
    r"|Sep(?:t|tember)?|Oct(?:ober)?|Nov(?:ember)?|Dec(?:ember)?)\b"
)
_UNITS = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen
fifteen sixteen seventeen eighteen nineteen"""
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_WORDS = {word: value for value, word in enumerate(_UNITS.split())}
_WORDS |= {word: 10 * value for value, word in enumerate(_TENS.split(), 2)}
_SCALES = {"hundred": 2, "thousand": 3, "million": 6, "billion": 9, "trillion": 12}
_SHORT_SCALES = {"k": 3, "K": 3, "m": 6, "M": 6, "B": 9, "bn": 9}
_TH = "(?:st|nd|rd|th)"

_FIGURE = re.compile(
    r"(?<!\d)(?P<iso>\d{4}-\d\d-\d\d)(?!\d)"
    rf"|(?:(?<![\d:])(?P<day_first>\d\d?){_TH}? (?:of )?(?P<month_last>{_MONTH})(?! \d\d?(?![\d:]))"
    rf"|(?P<month_first>{_MONTH})\.? (?P<day_last>\d\d?){_TH}?(?![\d:]))"
    r"(?:,? (?P<year>\d{4})(?!\d))?"
    r"|(?<![\d.])(?P<clock>\d\d?(?::\d\d){1,2}(?!\d)|\d\d?(?= ?(?i:[ap]\.?m)\b))"
    r"(?: ?(?P<half>(?i:[ap]))\.?[mM]\b)?"
    r"|(?P<dotted>\d{1,9}(?:\.\d{1,9}){2,9})"
    r"|(?:(?P<minus>(?<![^\s(])[-−])?"
    r"(?P<digits>(?:\d{1,3}(?:[,\u202f]\d{3}){1,9}(?!\d)|\d{1,40})(?:\.\d{1,40})?)"
    rf"|(?i:\b(?P<word>(?:{_TENS.replace(' ', '|')})[ -](?:{'|'.join(_UNITS.split()[1:10])})"
    rf"|{'|'.join(_WORDS)})\b))"
    rf"(?:[ -](?P<scale>(?i:{'|'.join(_SCALES)}))\b|(?P<suffix>{_TH}|bn|[kKmMB])\b)?"
)


@dataclass(frozen=True)
class Figure:
    written: str
    #: It is supported by a text that offers all of any one of these.
    needs: tuple[set[Hashable], ...]
    #: What it offers as support. A date offers its year, but its month is not the number 12.
    offers: set[Hashable]
    #: Itself with the word before it, and with the word after it.
    phrases: set[Hashable]

    def is_in(self, support: set[Hashable]) -> bool:
        return any(needed <= support for needed in self.needs)


def figures(text: str) -> Iterator[Figure]:
    text = re.sub(r"[^\x00-\x7f\u202f]+", lambda run: unicodedata.normalize("NFKC", run[0]), text)
    for found in _FIGURE.finditer(text):
        read = _time if found["clock"] else _version if found["dotted"] else _number
        dated = found["iso"] or found["month_first"] or found["month_last"]
        needs, offers = (_date if dated else read)(found)
        before = re.findall(r"\w+", text[max(found.start() - 40, 0) : found.start()].lower())[-1:]
        after = re.findall(r"\w+", text[found.end() : found.end() + 40].lower())[:1]
        phrases: set[Hashable] = {(word, found[0]) for word in before}
        yield Figure(found[0], needs, offers, phrases | {(found[0], word) for word in after})


def support_in(text: str) -> set[Hashable]:
    return {key for figure in figures(text) for key in figure.offers}


_Reading = tuple[tuple[set[Hashable], ...], set[Hashable]]


def _date(found: re.Match[str]) -> _Reading:
    if found["iso"]:
        year, month, day = map(int, found["iso"].split("-"))
    else:
        year, day = int(found["year"] or 0), int(found["day_first"] or found["day_last"])
        month = _MONTHS.index((found["month_first"] or found["month_last"])[:3]) + 1
    whole, yearless = ("date", year, month, day), ("date", 0, month, day)
    offers: set[Hashable] = {whole, ("day", month, day), ("ordinal", day)}
    if not year:
        return ({("day", month, day)},), offers
    # The last is for a source that writes 20/12/2026.
    needs: tuple[set[Hashable], ...] = ({whole}, {yearless, ("year", year)}, {year, month, day})
    return needs, offers | {("year", year)}


def _time(found: re.Match[str]) -> _Reading:
    written, minute, second = [*map(int, found["clock"].split(":")), 0, 0][:3]
    hour = written % 12 + 12 * (found["half"] in "pP") if found["half"] else written
    offers: set[Hashable] = {("time", h, minute, s) for h in (hour, written) for s in (second, 0)}
    return ({("time", hour, minute, second)},), offers


def _version(found: re.Match[str]) -> _Reading:
    parts = found["dotted"].split(".")
    return ({found["dotted"]},), {found["dotted"], Decimal(".".join(parts[:2]))}


def _number(found: re.Match[str]) -> _Reading:
    if word := (found["word"] or "").lower():
        plain = Decimal(sum(_WORDS.get(part, 0) for part in re.split("[ -]", word)))
    else:
        plain = Decimal(re.sub("[,\u202f]", "", found["digits"]))
    value = plain.scaleb(_SCALES.get(found["scale"].lower(), 0)) if found["scale"] else plain
    # "5m" may be minutes, metres or millions.
    readings: set[Hashable] = {value}
    if found["suffix"] in _SHORT_SCALES:
        readings.add(value.scaleb(_SHORT_SCALES[found["suffix"]]))
    elif found["suffix"]:
        readings.add(("ordinal", value))
    if re.fullmatch(r"\d{4}", found[0]):
        readings.add(("year", value))
    if found["minus"]:
        return ({-value},), readings | {-value}
    if word in ("one", "zero") and not found["scale"]:  # more often a pronoun or a name
        return (set(),), readings
    return tuple({reading} for reading in readings), readings
