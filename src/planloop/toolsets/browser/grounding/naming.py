"""How much of a target an element accounts for by itself: by its names, its icon and its markup."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from planloop.toolsets.browser.elements import FIELDS, Element
from planloop.toolsets.browser.grounding.phrase import Kind, Phrase, Term
from planloop.toolsets.browser.grounding.quoting import EXACT, match_quote
from planloop.toolsets.browser.grounding.vocabulary import (
    CHANGES_MEANING,
    FILLER,
    LOOSE,
    PICTURES,
    ROLES,
    SYNONYMS,
)
from planloop.toolsets.browser.grounding.words import fold, hint_stems, stems_of

_SYNONYM, _ICON, _MARKUP = 0.7, 0.75, 0.55
_WHOLE_NAME, _SAME_CASE = 1.0, 0.1
_MOST_PARTS = 12


@dataclass
class Naming:
    #: The terms that it accounts for, and how well.
    weights: dict[Term, float] = field(default_factory=dict)
    bonus: float = 0.0
    #: The target says all of one of its names.
    whole: bool = False

    @property
    def score(self) -> float:
        return self.bonus + sum(w * worth(term) for term, w in self.weights.items())


def worth(term: Term) -> float:
    if term.kind is Kind.QUOTE:
        return max(len(stems_of(term.text)), 1)
    return {Kind.FILLER: 0.1, Kind.LOOSE: 0.6, Kind.ROLE: 0.5}.get(term.kind, 1.0)


def name_match(phrase: Phrase, element: Element) -> Naming:
    """The best of its names, with whatever the others and its markup add."""
    found = [
        naming
        for text, trust in _names(element)
        if (naming := _against(phrase, element, text, trust))
    ]
    best = max(found, key=lambda naming: naming.score, default=Naming())
    for other in found:
        best.weights = {t: w * 0.9 for t, w in other.weights.items()} | best.weights
    _add_markup(phrase, element, best)
    return best


def _names(element: Element) -> Iterator[tuple[str, float]]:
    for index, name in enumerate(element.names):
        yield name, 0.95 if index else 1.0
    if element.label:
        yield element.label, 0.8 if element.names else 0.9
    if element.value and element.role in FIELDS:
        yield element.value[:200], 0.6
    # A tab's count, or a card's price, is a part that nobody says.
    parts = [one for one in element.walk() if one.role in ("text", "heading") and one.content]
    if element.is_control and 1 < len(parts) <= _MOST_PARTS:
        for part in parts:
            if not any(a.is_control for a in _between(part, element)):
                yield part.content, 0.85


def _between(inner: Element, outer: Element) -> Iterator[Element]:
    for ancestor in inner.ancestors():
        if ancestor is outer:
            return
        yield ancestor


def _against(phrase: Phrase, element: Element, name: str, trust: float) -> Naming | None:
    stems = stems_of(name)
    naming, covered = Naming(), set()
    for term in phrase.terms:
        if term.kind is Kind.QUOTE:
            if how := match_quote(term.text, name, phrase.stems):
                naming.weights[term] = trust
                covered |= set(stems if how == EXACT else stems_of(term.text))
                naming.bonus += _SAME_CASE * (term.text in name)
        elif term.text in stems and term.text not in covered:
            naming.weights[term] = trust
            covered.add(term.text)
        elif alike := SYNONYMS.get(term.text, set()).intersection(stems) - phrase.stems:
            naming.weights[term] = trust * _SYNONYM
            covered |= alike
    left = {stem for stem in stems if stem not in covered and stem not in FILLER}
    if not any(t.kind is not Kind.FILLER for t in naming.weights) and (left or not covered):
        return None
    naming.whole = all(_goes_unsaid(stem, covered) for stem in left)
    if naming.whole:
        naming.bonus += _WHOLE_NAME * trust - 0.15 * bool(left)
        naming.bonus += _SAME_CASE * (name == phrase.words.strip())
    elif not _part_will_do(naming, left, covered, element):
        return None
    return naming


def _goes_unsaid(stem: str, covered: set[str]) -> bool:
    """A count beside a name, or the name's own word for its role."""
    is_count = stem.isdigit() and not any(other.isdigit() for other in covered)
    return is_count or stem in ("button", "link", "icon", "field", "tab", "required", "optional")


def _part_will_do(naming: Naming, left: set[str], covered: set[str], element: Element) -> bool:
    """Whether a part of a name stands for it. "Comment" does not for "Delete comment"."""
    if element.role in FIELDS:
        return not left & {"first", "last", "confirm", "confirmation", "new", "old", "current"}
    if any(term.is_exact for term in naming.weights) and element.role in ("checkbox", "radio"):
        return True
    said = {term.text for term in naming.weights if term.kind in (Kind.WORD, Kind.QUOTE)}
    if element.role == "text":
        return any(term.kind is Kind.QUOTE for term in naming.weights)
    is_title = len(left) + len(covered) > 4 and len(covered - FILLER) > 1
    return bool(said) and (is_title or (not left & CHANGES_MEANING and len(left - LOOSE) <= 3))


def is_icon(element: Element) -> bool:
    if element.role in FIELDS or element.role == "text":
        return False
    shown = element.content if element.tag != "input" else element.name
    return not any(map(str.isalnum, shown)) or shown in ("x", "X")


def _add_markup(phrase: Phrase, element: Element, naming: Naming) -> None:
    icon = is_icon(element)
    hints = hint_stems(f"{element.hints} {element.kind}")
    drawn = {*hints, *(fold(name).strip("\ufe0f") for name in element.names)}
    if icon:
        drawn |= hint_stems(element.outer) if not element.names else set(stems_of(element.name))
    speaks = icon or element.role in FIELDS or not element.names
    for term in phrase.terms:
        if term in naming.weights or term.kind in (Kind.FILLER, Kind.ORDINAL):
            continue
        if term.text in ROLES and term.text != "toggle":
            continue
        stems = (stems_of(term.text) or (term.text,)) if term.kind is Kind.QUOTE else (term.text,)
        if icon and all(stem in drawn for stem in stems):
            naming.weights[term] = _ICON + 0.1
        elif icon and len(stems) == 1 and PICTURES.get(stems[0], set()) & drawn:
            naming.weights[term] = _ICON
        elif (term.kind is not Kind.QUOTE or not element.names) and (speaks or naming.weights):
            marked = all(stem in hints or SYNONYMS.get(stem, set()) & hints for stem in stems)
            naming.weights |= {term: _MARKUP} if marked else {}
