"""The elements that a target may mean, each with where the page says the target's terms."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from planloop.toolsets.browser.elements import FIELDS, TOGGLES, Element
from planloop.toolsets.browser.grounding.names import SAME, Names, Naming
from planloop.toolsets.browser.grounding.phrase import Kind, Phrase, Term
from planloop.toolsets.browser.grounding.surroundings import Place, Surroundings
from planloop.toolsets.browser.grounding.vocabulary import ROLES
from planloop.toolsets.browser.grounding.words import words_of

#: Doubts in which the target's own words speak against an element, and for another.
ONE_LINE, NOT_SO_EXACT = "one line only", "another is said to the letter"


@dataclass(eq=False)
class Candidate:
    element: Element
    naming: Naming
    #: How the element itself says terms that its best name does not.
    also: dict[Term, str]
    #: Something of it speaks of the target. The others are only ranked, for a model to pick from.
    is_likely: bool
    #: The target holds its name as it is written.
    is_to_the_letter: bool
    places: dict[Term, Place] = field(default_factory=dict)
    #: The terms that are said nearer to another element of its name.
    outdone: set[Term] = field(default_factory=set)
    features: tuple[str, ...] = ()

    @cached_property
    def said(self) -> frozenset[Term]:
        return frozenset(t for t in self.naming.says if t.is_telling or t.kind is Kind.LOOSE)

    @cached_property
    def explained(self) -> frozenset[Term]:
        around = (term for term, place in self.places.items() if place.is_around)
        return frozenset(t for t in (*self.said, *self.also, *around) if t.is_telling)

    @cached_property
    def is_whole(self) -> bool:
        return bool(self.naming.says) and all(map(str.isdigit, self.naming.unsaid))

    def accounts_for(self, term: Term) -> bool:
        place = self.places.get(term)
        return term in self.naming.says or term in self.also or bool(place and place.is_around)

    def is_twin_of(self, other: "Candidate") -> bool:
        """Whether the target has no word for a difference between them."""
        return self._likeness == other._likeness

    @cached_property
    def _likeness(self) -> object:
        whole = {t for t, place in self.places.items() if t.is_telling and place.whole}
        whole |= {term for term, how in self.also.items() if (term.text, how) == ("empty", "kind")}
        outdone = {term for term in self.outdone if term.is_telling}
        name = {t: self.naming.says[t] for t in self.said}, self.is_whole, self.is_to_the_letter
        sort = self.element.role, self.element.covered, ONE_LINE in self.features
        return sort, name, self.explained, whole, outdone


def candidates(phrase: Phrase, elements: Sequence[Element], *, every: bool) -> list[Candidate]:
    """With `every`, also the controls of which nothing speaks of the target."""
    if not elements:
        return []
    names, around = Names(phrase), Surroundings(phrase, elements[0].root)
    found = [_candidate(phrase, names, one) for one in elements]
    found = [one for one in found if one.is_likely or (every and one.element.is_control)]
    # For each term and name: the groups that hold a smaller one in which the term is said.
    wider: dict[tuple[Term, str, str], set[Element]] = defaultdict(set)
    said_whole = set()
    for one in found:
        for term in phrase.placed:
            if term not in one.naming.says:
                place = one.places[term] = around.place(one.element, term)
                key = term, one.element.role, one.naming.text
                wider[key].update(place.scope.ancestors() if place.scope else ())
                said_whole.update([key] * (place.whole and place.where == "row"))
    for one in found:
        for term, place in one.places.items():
            key = term, one.element.role, one.naming.text
            is_only_part = key in said_whole and not place.whole
            if place.scope and (place.scope in wider[key] or is_only_part):
                one.outdone.add(term)
    return found


def _candidate(phrase: Phrase, names: Names, element: Element) -> Candidate:
    best, *others = names.of(element) or [Naming()]
    also = names.markup(element) if element.role != "text" or best.says else {}
    for other in reversed(others):
        also |= {t: "second name" if h == SAME else "like name" for t, h in other.says.items()}
    likely = bool(best.says) or any(phrase.zone_of(term) != "clause" for term in also)
    if element.is_control:
        unnamed = element.role in FIELDS | TOGGLES or not element.names
        likely = likely or unnamed or phrase.goes_by_role or element.is_dropdown
    elif element.role == "img":
        likely |= any(t.kind is Kind.ROLE and "img" in ROLES[t.text][0] for t in phrase.terms)
    also = {term: how for term, how in also.items() if term not in best.says}
    name = best.text.strip(" :*")
    is_exact = bool(name) and name in phrase.words
    is_exact = is_exact and set(words_of(name)) <= set(words_of(phrase.words))
    return Candidate(element, best, also, likely, is_exact)
