"""Holds each sentence against the passages that it cites.

Numbers, dates and times are compared in a form that does not depend on their spelling.
"""

import re
import unicodedata
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import pairwise
from typing import Literal

from planloop.jobs.research.brief import Brief
from planloop.jobs.research.drafts import CODE, INVENTED, MARKS, Block, Draft, Kind, Marker
from planloop.jobs.research.entailment import Claim
from planloop.jobs.research.evidence import Passage
from planloop.toolsets.web.dates import date_in
from planloop.util.fulltext import words
from planloop.util.values import shorten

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

_Reading = tuple[tuple[set[Hashable], ...], set[Hashable]]
_QUOTED = re.compile(
    rf"{CODE}"
    r"|[\"“„]([^\"“”„]{1,2000})[\"”“]|«([^«»]{1,2000})»|「([^「」]{1,2000})」"
    r"|(?<!\w)['‘](?=\w)((?:[^'‘’]|(?<=\w)['’](?=\w)){1,1000})['’](?!\w)"
)
_SENTENCE_END = re.compile(
    rf"(?<!\b[A-Za-z])(?<!\b(?:Mr|Ms|Dr|St|No|vs))(?<!\b(?:Jan|Feb|Aug|Sep|Oct|Nov|Dec))"
    rf"[.!?][\"”’)]?(?:\s?[{MARKS}])*+\.?\s+(?![a-z])|[。！？][{MARKS}]*"
)
# An ellipsis or an editor's brackets stand for words that may differ.
_GAP = re.compile(r"…|\.\.\.|\[[^\[\]]{0,60}\]")
_MARK = re.compile(f"([{MARKS}])")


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


@dataclass(frozen=True)
class Problem:
    """Something in a section that its evidence does not bear out."""

    section: str
    kind: Literal["citation", "quotation", "number", "claim"]
    #: The quotation, number or sentence. Empty for a citation, which must not reach the report.
    text: str

    def __str__(self) -> str:
        if self.kind == "citation":
            return "a citation of something never retrieved was removed"
        if self.kind == "claim":
            return f"“{self.text}” does not follow from a passage cited for it"
        shown = f"“{self.text}”" if self.kind == "quotation" else self.text
        return f"the {self.kind} {shown} is not in a passage cited for it"


@dataclass(frozen=True)
class CheckedBlock:
    kind: Kind
    #: Text, with each citation where it stands and after each sentence its problems.
    #: A sentence that has none is followed by its claim, until that has been judged.
    pieces: list[str | Passage | Problem | Claim]


class Checker:
    def __init__(self, brief: Brief, draft: Draft) -> None:
        self._title, self._marker = draft.title, Marker(draft.passages)
        self._aside = draft.aside
        # What the user and the prompt said may be repeated: "Python 3.11", or the period covered.
        self._given = [brief.topic, *brief.sections]
        self._phrases = {p for text in self._given for f in figures(text) for p in f.phrases}
        days = support_in(f"{brief.today} {brief.since or ''}")
        self._days = {key for key in days if isinstance(key, tuple) and key[0] != "ordinal"}

    def problems_aside(self) -> list[Problem]:
        invented = INVENTED in self._marker.mark(self._aside)
        return [Problem(self._title, "citation", "")] if invented else []

    def check(self, blocks: Sequence[Block]) -> list[CheckedBlock]:
        marked = [self._marker.mark(_unemphasised(block.text)) for block in blocks]
        checked = []
        for index, block in enumerate(blocks):
            # A quotation is often cited by the line that leads into it, and a lead by its list.
            near = marked[index - 1 : index] if block.kind == "quotation" else []
            if block.kind == "heading" or marked[index].endswith(":"):
                near = marked[index + 1 :]
            quoted = block.kind == "quotation"
            pieces = self._pieces(marked[index], "".join(near), quoted)
            checked.append(CheckedBlock(block.kind, list(pieces)))
        return checked

    def _pieces(
        self, marked: str, near: str, quoted: bool
    ) -> Iterator[str | Passage | Problem | Claim]:
        sentences = [marked] if quoted else _sentences(marked)
        cited = [bool(_MARK.search(sentence)) for sentence in sentences]
        for index, sentence in enumerate(sentences):
            # With no citation of its own, a sentence goes by the next one, or else the last.
            order = [*range(index, len(sentences)), *range(index, -1, -1)]
            citing = next((sentences[other] for other in order if cited[other]), near)
            for part in _MARK.split(sentence):
                if _MARK.match(part):
                    yield from self._marker.cited(part)
                else:
                    yield part
            if INVENTED in sentence:
                yield Problem(self._title, "citation", "")
            text, passages = _MARK.sub(" ", sentence), self._marker.cited(citing)
            yield from (problems := self._problems(text, passages, quoted))
            if not problems and any(map(str.isalnum, text)):
                said = re.sub(r" (?=[.,;:!?](?: |$))", "", " ".join(text.split()))
                yield Claim(said, tuple(dict.fromkeys(passages)))

    def _problems(self, text: str, passages: Sequence[Passage], quoted: bool) -> list[Problem]:
        sources = [f"{passage.title} {passage.text}" for passage in dict.fromkeys(passages)]
        quotations = [one[one.lastindex] for one in _QUOTED.finditer(text) if one.lastindex]
        names = [passage.source for passage in passages]
        problems = [
            Problem(self._title, "quotation", shorten(" ".join(quotation.split()), 120))
            for quotation in quotations or ([text] if quoted else [])
            if not any(_quotes(quotation, source) for source in (*sources, *names, *self._given))
        ]
        support: set[Hashable] = self._days.union(*map(support_in, sources))
        for passage in passages:
            support |= support_in(f"{passage.date or ''} {date_in(passage.source) or ''}")
            if re.search(r"\w[./][a-z]", passage.source):  # the digits in a name claim nothing
                text = text.replace(passage.source, " ")
        problems += [
            Problem(self._title, "number", figure.written)
            for figure in figures(text)
            if not figure.is_in(support) and not figure.phrases & self._phrases
        ]
        return list(dict.fromkeys(problems))


def _unemphasised(text: str) -> str:
    return re.sub(rf"({CODE})|\*\*(\S[^*]{{0,500}})\*\*", lambda m: m[1] or m[2], text)


def _sentences(text: str) -> list[str]:
    """The text in pieces that join to give it back. A quotation is never split."""
    hidden = _QUOTED.sub(lambda m: "_" * (len(m[0]) - 2) + m[0][-2:], text)
    ends = [0, *(found.end() for found in _SENTENCE_END.finditer(hidden)), len(text)]
    return [text[start:end] for start, end in pairwise(ends) if start < end]


def _quotes(quotation: str, source: str) -> bool:
    """Whether the source has these words in this order, whatever their case and punctuation."""
    whole, at = f" {' '.join(words(source))} ", 0
    for part in filter(None, map(words, _GAP.split(quotation))):
        wanted = f" {' '.join(part)} "
        if (at := whole.find(wanted, at)) < 0:
            return False
        at += len(wanted) - 1
    return True
