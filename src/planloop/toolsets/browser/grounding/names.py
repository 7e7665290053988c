"""How much of a target an element accounts for by itself: by its names, its icon and its markup."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import lru_cache

from planloop.toolsets.browser.elements import FIELDS, TOGGLES, Element
from planloop.toolsets.browser.grounding.phrase import Kind, Phrase, Term
from planloop.toolsets.browser.grounding.quotes import EXACT, is_longer_name, match_quote
from planloop.toolsets.browser.grounding.vocabulary import (
    ANOTHER_FIELD,
    CHANGES_MEANING,
    FILLER,
    LOOSE,
    NOT_SUBMITTING,
    PICTURES,
    ROLES,
    SYNONYMS,
    VERBS,
)
from planloop.toolsets.browser.grounding.words import fold, forms_of, hint_stems, stems_of, words_of

_SYNONYM, _ICON, _MARKUP = 0.7, 0.75, 0.55
_WHOLE_NAME, _SAME_CASE = 0.7, 0.1
_MOST_PARTS = 12
_LOOKS = {"icon", "symbol", "arrow", "glyph", "bin", "trashcan"}
_SEARCHED_FOR = {"term", "query"}
_SEGMENTS = re.compile(r"\s[—–|·]\s")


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
    return {Kind.FILLER: 0.1, Kind.LOOSE: 0.85, Kind.ROLE: 0.5}.get(term.kind, 1.0)


@lru_cache(maxsize=64)
def clues_in(phrase: Phrase) -> re.Pattern[str]:
    """Matches every name that shares something with the target, and some that do not."""
    clues = set()
    for term in phrase.terms:
        if term.kind is not Kind.FILLER or len(phrase.terms) <= 3:
            words = {*(stems_of(term.text) or [fold(term.text)])}
            words |= {form for word in words for form in forms_of(word)}
            clues |= words.union(*(SYNONYMS.get(w, set()) | PICTURES.get(w, set()) for w in words))
    # Their starts are enough, as a name may have another ending or be written as two words.
    clues |= {word.lower()[0] for word in re.findall(r"\b[A-Z]{3,5}\b", phrase.words)}
    starts = {"mail" if clue == "email" else clue[:3] for clue in clues} - {""}
    return re.compile("|".join(map(re.escape, sorted(starts | {"to-do"}))))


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
    # A click on a wrapper is not a click on the buttons in it, so their names are not its own.
    wraps = element.role == "clickable" and element.controls > 1 and not element.is_dropdown
    for index, name in enumerate(element.names):
        if not (wraps and name.replace(" ", "") == element.content.replace(" ", "")):
            yield name, 0.95 if index else 1.0
    if element.role == "link" and len(segments := _SEGMENTS.split(element.name, 1)) > 1:
        yield from ((segment, 0.8) for segment in segments)
    # In a table, a cell's text is about its whole row, and so no nearer to one control.
    if element.label and not (
        element.role in TOGGLES and element.item and element.item.role == "row"
    ):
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
            elif (
                _is_symbol(term.text)
                and set(stems) <= PICTURES.get(fold(term.text), set())
                and stems
            ):
                naming.weights[term] = trust * _SYNONYM
                covered |= set(stems)
        elif term.text in stems and term.text not in covered:
            naming.weights[term] = trust
            covered.add(term.text)
        elif term.kind not in (Kind.FILLER, Kind.ORDINAL) and (
            alike := _alike(term.text, stems, in_full=element.role in FIELDS)
        ):
            naming.weights[term] = trust * _SYNONYM
            covered |= alike
    covered |= {stem for stem in stems if SYNONYMS.get(stem, set()) & covered & VERBS}
    left = {stem for stem in stems if stem not in covered and stem not in FILLER}
    if not any(t.kind is not Kind.FILLER for t in naming.weights) and (left or not covered):
        return None
    naming.whole = all(_goes_unsaid(stem, covered) for stem in left)
    if naming.whole:
        naming.bonus += _WHOLE_NAME * trust - 0.15 * bool(left - _SEARCHED_FOR)
        naming.bonus += _SAME_CASE * (name == phrase.words.strip())
        forms = zip(words_of(name), stems, strict=True)  # "Customers" is not "Customer"
        naming.bonus -= _SAME_CASE * any(
            s in phrase.stems and w not in words_of(phrase.words) for w, s in forms
        )
    elif (element.item and is_longer_name(name, phrase.stems)) or not _part_will_do(
        naming, left, covered, element
    ):
        return None
    return naming


def _alike(word: str, stems: Collection[str], *, in_full: bool = False) -> set[str]:
    """The words of a name that mean the same: a synonym, another form, or the word in full."""
    forms = {word, *forms_of(word)}
    same = forms.union(*(SYNONYMS.get(form, ()) for form in forms))
    if (
        len(word) >= 3
        and len(word) == len(stems)
        and word == "".join(stem[0] for stem in stems)
        and isinstance(stems, tuple)
    ):
        return set(stems)  # its initials
    if word.endswith("name") and (parts := {word.removesuffix("name"), "name"}) <= set(stems):
        return parts  # "Name your file", for the filename
    shortened = in_full and len(word) >= 3 and word.isalpha()
    # The other way round not for a verb: "Delete" must not be taken for "Deletions".
    longer = (
        {stem for stem in stems if len(word) > 5 and word in forms_of(stem)}
        if word not in VERBS
        else set()
    )
    return longer | {s for s in stems if s in same or (shortened and s.startswith(word))}


def _is_symbol(quote: str) -> bool:
    return quote in ("x", "X") or not any(map(str.isalnum, quote))


def _goes_unsaid(stem: str, covered: set[str]) -> bool:
    """A count beside a name, or the name's own word for its role."""
    is_count = stem.isdigit() and not any(other.isdigit() for other in covered)
    return (
        is_count
        or stem in _SEARCHED_FOR
        or stem in ("button", "link", "icon", "field", "tab", "required", "optional")
    )


def _part_will_do(naming: Naming, left: set[str], covered: set[str], element: Element) -> bool:
    """Whether a part of a name stands for it. "Comment" does not for "Delete comment"."""
    if element.role in FIELDS:
        return not left & ANOTHER_FIELD and (len(left) < 8 or len(covered) > 1)
    if any(term.is_exact for term in naming.weights) and element.role in ("checkbox", "radio"):
        return True
    said = {term.text for term in naming.weights if term.kind in (Kind.WORD, Kind.QUOTE)}
    if element.role == "text":
        return len(left) <= 4 and any(term.kind is Kind.QUOTE for term in naming.weights)
    is_title = len(left) + len(covered) > 4 and len(covered - FILLER) > 1
    return bool(said) and (is_title or (not left & CHANGES_MEANING and len(left - LOOSE) <= 3))


def _add_markup(phrase: Phrase, element: Element, naming: Naming) -> None:
    icon = element.is_icon
    hints = hint_stems(f"{element.hints} {element.kind.replace('submit', '')}")
    if element.is_dropdown:
        hints |= hint_stems(element.outer)
    drawn = {*hints, *(fold(name).strip("\ufe0f") for name in element.names)}
    if icon:
        drawn |= hint_stems(element.outer) if not element.names else set(stems_of(element.name))
    # A named icon means what its name says, unless the target speaks of its looks.
    by_looks = (
        not _LOOKS.isdisjoint(phrase.stems) or phrase.stems & PICTURES.keys() - SYNONYMS.keys()
    )
    by_picture = icon and (
        by_looks or not any(map(str.isalpha, element.name[1:])) or naming.weights
    )
    speaks = icon or element.role in FIELDS or element.is_dropdown or not element.names
    for term in phrase.terms:
        if term in naming.weights or term.kind in (Kind.FILLER, Kind.ORDINAL):
            continue
        if term.text in ROLES and term.text not in ("toggle", "slider"):
            continue
        if term.text == element.kind == "submit" and NOT_SUBMITTING.isdisjoint(
            stems_of(element.name)
        ):
            naming.weights[term] = _MARKUP
            continue
        stems = (stems_of(term.text) or (term.text,)) if term.kind is Kind.QUOTE else (term.text,)
        if icon and all(stem in drawn for stem in stems):
            naming.weights[term] = _ICON + 0.1
        elif by_picture and len(stems) == 1 and PICTURES.get(stems[0], set()) & drawn:
            naming.weights[term] = _ICON
        elif (term.kind is not Kind.QUOTE or not element.names) and (speaks or naming.weights):
            loosely = naming.whole or (element.role in FIELDS and not naming.weights)
            marked = all(_alike(s, hints) if loosely else s in hints for s in stems)
            naming.weights |= {term: _MARKUP} if marked else {}
