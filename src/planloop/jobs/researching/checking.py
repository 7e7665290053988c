"""Holds each sentence against the passages that it cites."""

import re
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from planloop.jobs.researching.brief import Brief
from planloop.jobs.researching.citations import CODE, INVENTED, MARKS, Marker
from planloop.jobs.researching.drafts import Block, Draft, Kind
from planloop.jobs.researching.evidence import Passage
from planloop.jobs.researching.figures import figures, support_in
from planloop.toolsets.documents.terms import words
from planloop.toolsets.web.dates import date_in
from planloop.util.values import shorten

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
class Problem:
    """Something in a section that its evidence does not bear out."""

    section: str
    kind: Literal["citation", "quotation", "number"]
    #: The quotation or number. It is empty for a citation, which must not reach the report.
    text: str

    def __str__(self) -> str:
        if self.kind == "citation":
            return "a citation of something never retrieved was removed"
        shown = f"“{self.text}”" if self.kind == "quotation" else self.text
        return f"the {self.kind} {shown} is not in a passage cited for it"


@dataclass(frozen=True)
class CheckedBlock:
    kind: Kind
    #: Text, with each citation where it stands and each problem after its sentence.
    pieces: list[str | Passage | Problem]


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

    def _pieces(self, marked: str, near: str, quoted: bool) -> Iterator[str | Passage | Problem]:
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
            yield from self._problems(_MARK.sub(" ", sentence), self._marker.cited(citing), quoted)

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
