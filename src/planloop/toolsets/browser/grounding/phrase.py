"""Reads a target's words."""

import re
from dataclasses import dataclass, replace
from enum import StrEnum, auto
from functools import cached_property, lru_cache

from planloop.toolsets.browser.grounding import vocabulary
from planloop.toolsets.browser.grounding.exact import EXACT_QUOTE
from planloop.toolsets.browser.grounding.words import is_identifier, stems_of

_QUOTED = re.compile(
    rf"{EXACT_QUOTE.pattern}|"
    r"""(?<!\w)"(.+?)"(?!\w)|“(.+?)”|`(.+?)`|«\s*(.+?)\s*»|(?<!\w)['‘](.+?)['’](?!\w)|"([^"]+)\"""",
    re.DOTALL,
)
_NEXT_TO = re.compile(
    r"\b(next to|close to|adjacent to|to the (left|right) of|(left|right) of|associated with)\b",
    re.I,
)
_INSTRUCTION = re.compile(r"^\s*((double[ -])?click|press|tap|hover)( on| over)? (?=the )", re.I)
_OPEN_ENDED = re.compile(
    r"\b(?:that |which )?(start|begin|end)(?:s|ing|ning)? (?:with|in)\s*$", re.I
)
_NUMBERED = re.compile(r"(\d+)(st|nd|rd|th)")
_SYMBOL = re.compile(r"(?<![^\s(])([^\w\s(),.:;&/|\"'-]{1,2})\ufe0f?(?![^\s)])")


#: In a quotation, it stands for any text: the target said "starts with" or "ends with".
ANYTHING = "\uf8ff"


class Kind(StrEnum):
    WORD = auto()
    QUOTE = auto()
    #: A word that says what sort of thing an element is, or how it looks.
    LOOSE = auto()
    ROLE = auto()
    ORDINAL = auto()
    FILLER = auto()


@dataclass(frozen=True, eq=False)
class Term:
    """A word as its stem, or a whole quotation."""

    text: str
    kind: Kind
    #: 0 for the words about the element itself; each "for", "in" and the like starts the next.
    clause: int = 0
    #: It is an exact quotation.
    strict: bool = False
    capitalised: bool = False

    @property
    def is_exact(self) -> bool:
        """Whether it names one record, for which a look-alike will not do."""
        return self.kind is Kind.QUOTE or (self.kind is Kind.WORD and is_identifier(self.text))

    @property
    def is_telling(self) -> bool:
        return self.kind in (Kind.WORD, Kind.QUOTE)


@dataclass(frozen=True, eq=False)
class Phrase:
    words: str
    terms: tuple[Term, ...]

    @cached_property
    def stems(self) -> frozenset[str]:
        """Of the words that are not quoted."""
        return frozenset(term.text for term in self.terms if term.kind is not Kind.QUOTE)

    @cached_property
    def quotes(self) -> list[Term]:
        return [term for term in self.terms if term.kind is Kind.QUOTE]

    @cached_property
    def goes_by_role(self) -> bool:
        """Whether it gives the element no name, as in: the button for "Tea"."""
        return not any(term.clause == 0 and term.is_telling for term in self.terms)

    @cached_property
    def placed(self) -> list[Term]:
        """The terms that a page may be expected to say."""
        return [term for term in self.terms if term.is_telling or term.kind is Kind.LOOSE]

    def zone_of(self, term: Term) -> str:
        """`head` for the element's name, `clause` for its place, or else `purpose`."""
        if not term.clause:
            return "head"
        return "purpose" if term.clause <= self._purposes and not term.is_exact else "clause"

    @cached_property
    def _purposes(self) -> int:
        """How many clauses stand for a name, as in: the button to save the page."""
        first = next((term for term in self.terms if term.clause and term.is_telling), None)
        links = [t.text for t in self.terms if first and 0 < t.clause <= first.clause][:1]
        return first.clause if first and self.goes_by_role and links[0] in vocabulary.FOR else 0

    def after(self, term: Term) -> list[Term]:
        """The rest of its clause."""
        rest = self.terms[self.terms.index(term) + 1 :]
        return [t for t in rest if t.clause == term.clause and t.kind is not Kind.FILLER]

    def neighbours(self, term: Term) -> list[Term]:
        terms = [one for one in self.terms if one is term or one.text not in ("the", "a", "an")]
        at = terms.index(term)
        return [*terms[max(at - 1, 0) : at], *terms[at + 1 : at + 2]]


def position_of(term: Term) -> int:
    numbered = _NUMBERED.fullmatch(term.text)
    return int(numbered[1]) - 1 if numbered else vocabulary.ORDINALS[term.text]


@lru_cache(maxsize=256)
def read_phrase(words: str) -> Phrase:
    terms: list[Term] = []
    start, text = 0, _INSTRUCTION.sub("", words)
    for found in _QUOTED.finditer(text):
        before, quote = text[start : found.start()], next(filter(None, found.groups())).strip()
        quote = quote.replace("⟧⟧", "⟧") if found[1] else quote
        if open_ended := _OPEN_ENDED.search(before):
            before = before[: open_ended.start()]
            quote = ANYTHING + quote if open_ended[1].lower() == "end" else quote + ANYTHING
        strict = bool(found[1]) and not open_ended
        terms += [*_plain_terms(before), Term(quote, Kind.QUOTE, strict=strict)]
        start = found.end()
    terms += _plain_terms(text[start:])
    if not terms and text.strip():
        terms = [Term(text.strip(), Kind.QUOTE)]
    return Phrase(words, tuple(_in_clauses(terms)))


def _plain_terms(text: str) -> list[Term]:
    terms = []
    capitals = {stem for word in text.split() if word[0].isupper() for stem in stems_of(word)}
    for index, piece in enumerate(_SYMBOL.split(_NEXT_TO.sub("beside", text))):
        if index % 2:
            terms.append(Term(piece, Kind.QUOTE))
        else:
            terms += [Term(s, _kind_of(s), capitalised=s in capitals) for s in stems_of(piece)]
    return terms


def _kind_of(word: str) -> Kind:
    if word in vocabulary.FILLER:
        return Kind.FILLER
    if word in vocabulary.ROLES:
        return Kind.ROLE
    if word in vocabulary.ORDINALS or _NUMBERED.fullmatch(word):
        return Kind.ORDINAL
    return Kind.LOOSE if word in vocabulary.LOOSE else Kind.WORD


def _in_clauses(terms: list[Term]) -> list[Term]:
    placed, clause = list[Term](), 0
    for index, term in enumerate(terms):
        before, after = terms[index - 1] if index else None, next(iter(terms[index + 1 :]), None)
        kind = term.kind
        if kind is Kind.FILLER and term.text in vocabulary.LINKING:
            named = before is None or before.text == "the"
            if (
                named
                or after is None
                or (after.kind is Kind.ROLE and term.text in ("on", "to", "from"))
            ):
                kind = Kind.WORD  # "Turn on", "the About page"
            else:
                clause += 1
        elif term.text == "select" and before and before.text != "to" and _ends_clause(after):
            term, kind = replace(term, text="dropdown"), Kind.ROLE
        elif kind is Kind.ROLE and clause and not all(map(_is_a_look, placed)):
            kind = Kind.LOOSE  # another element's role, as in "beside the search field"
        elif kind is Kind.ROLE and before and (before.text, term.text) == ("radio", "button"):
            kind = Kind.FILLER
        placed.append(replace(term, kind=kind, clause=clause))
    return placed


def _is_a_look(term: Term) -> bool:
    """Whether it says nothing of which element is meant, as in: the handle of the slider."""
    return term.kind in (Kind.FILLER, Kind.LOOSE) and term.text not in vocabulary.SORTS


def _ends_clause(after: Term | None) -> bool:
    return after is None or after.text in vocabulary.LINKING or after.kind is Kind.ROLE
