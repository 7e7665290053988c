"""Reads a target's words."""

import re
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property, lru_cache

from planloop.toolsets.browser.grounding import vocabulary
from planloop.toolsets.browser.grounding.exact import EXACT_QUOTE
from planloop.toolsets.browser.grounding.words import is_identifier, stem, stems_of, words_of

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


class Kind(Enum):
    WORD = auto()
    QUOTE = auto()
    #: A word that the page need not account for.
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

    @property
    def is_exact(self) -> bool:
        """Whether it names one record, for which a look-alike will not do."""
        return self.kind is Kind.QUOTE or (self.kind is Kind.WORD and is_identifier(self.text))


@dataclass(frozen=True)
class Phrase:
    words: str
    terms: tuple[Term, ...]

    @cached_property
    def stems(self) -> frozenset[str]:
        return frozenset(stems_of(self.words))

    @cached_property
    def quotes(self) -> list[Term]:
        return [term for term in self.terms if term.kind is Kind.QUOTE]

    @cached_property
    def goes_by_role(self) -> bool:
        """Whether it gives the element no name, as in: the button for "Tea"."""
        return not any(t.clause == 0 and t.kind in (Kind.WORD, Kind.QUOTE) for t in self.terms)

    def is_common_noun(self, term: Term) -> bool:
        """Whether it is written as a sort of thing, and not as a name."""
        return bool(re.search(rf"\bthe (\w+ )?{re.escape(term.text[:-1])}", self.words))

    def ends_in_a_sort(self, term: Term) -> bool:
        """Whether it is the noun after a name, as in: the Today shortcut."""
        head = [one for one in self.terms if not one.clause and one.kind is not Kind.FILLER]
        named = re.search(rf"\b[Tt]he (\S+ )*[A-Z]\S* {re.escape(term.text[:-1])}", self.words)
        return bool(named and head[-1:] == [term] and term.text not in vocabulary.VERBS)

    def after(self, term: Term) -> list[Term]:
        """The rest of its clause."""
        rest = self.terms[self.terms.index(term) + 1 :]
        return [t for t in rest if t.clause == term.clause and t.kind is not Kind.FILLER]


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
    for index, piece in enumerate(_SYMBOL.split(_NEXT_TO.sub("beside", text))):
        stems = [piece] if index % 2 else map(stem, words_of(piece))
        terms += [Term(one, Kind.QUOTE if index % 2 else _kind_of(one)) for one in stems]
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
    placed, clause = [], 0
    for index, term in enumerate(terms):
        before, after = terms[index - 1] if index else None, next(iter(terms[index + 1 :]), None)
        kind = term.kind
        if kind is Kind.FILLER and term.text in vocabulary.LINKING:
            named = before is not None and before.text == "the"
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
        elif kind is Kind.ROLE and clause:
            kind = Kind.LOOSE  # another element's role, as in "beside the search field"
        elif kind is Kind.ROLE and before and (before.text, term.text) == ("radio", "button"):
            kind = Kind.FILLER
        elif kind is Kind.WORD and _is_apposition(term, before, after):
            kind = Kind.LOOSE
        placed.append(replace(term, kind=kind, clause=clause))
    head = [term for term in placed if not term.clause and term.kind is not Kind.FILLER]
    if name := _sort_as_name(head, alone=not clause):
        placed[placed.index(name)] = replace(name, kind=Kind.WORD)
    return placed


def _ends_clause(after: Term | None) -> bool:
    return after is None or after.text in vocabulary.LINKING or after.kind is Kind.ROLE


def _sort_as_name(head: list[Term], *, alone: bool) -> Term | None:
    """In "the title field", "title" is all that tells it from any other field."""
    if any(term.kind in (Kind.WORD, Kind.QUOTE) for term in head):
        return None
    last = next((term for term in reversed(head) if term.text in vocabulary.SORTS), None)
    following = head[head.index(last) + 1 :] if last else []
    if following:
        placed = head[0].kind is Kind.ORDINAL or not alone
        counted = last and last.text in vocabulary.SERIES and placed
        return last if following[0].kind is Kind.ROLE and not counted else None
    return last if alone and len(head) == 1 else None


def _is_apposition(term: Term, before: Term | None, after: Term | None) -> bool:
    """Whether it only says what sort of thing a name belongs to, as in: the user "ann"."""
    if term.text == "open" and after and after.text in {"menu", "dropdown", *vocabulary.DIALOGS}:
        return bool(before and before.text == "the")
    if term.text == "sort" and after and after.text == "by":
        return True  # a column's header does not say that it sorts
    if term.text in ("confirm", "confirmation"):
        return bool(after and after.text in vocabulary.DIALOGS)
    if term.text in vocabulary.LEADS_TO and after and after.kind is not Kind.ROLE:
        return (
            after.text == "the"
            or after.is_exact
            or bool(before and before.text in ("that", "to", "which"))
        )
    if term.text in vocabulary.VERBS - {"order", "report"} or is_identifier(term.text):
        return False
    if before and before.text == "the" and after and after.text in ("by", "from", "about"):
        return True
    if after and after.kind is Kind.FILLER and after.text in vocabulary.NAMING:
        return True
    if after and after.is_exact:
        return True
    return bool(before and before.is_exact and (after is None or after.kind is Kind.FILLER))
